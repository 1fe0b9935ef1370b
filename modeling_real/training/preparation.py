"""Turn the settings' problems into a prepared folder: tokenizer, memories, and every training row with its analogues.

Training reads only that folder, and needs neither `datasets` nor the original files to do so.
"""

import json
import logging
import random
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tokenization.symbols import NO_ANSWER
from tokenization.tokenization_real import COPY, ID, RealTokenizer
from tokenization.vocabulary import build_tokenizer

from ..memory import Entry, Memory
from ..retriever import Retriever
from ..storage import FORMAT_VERSION, atomic_folder
from . import variations
from .alterations import alter
from .augmentation import augment
from .conversions import convert_units
from .curriculum import generators
from .problems import Problem, copy_key, hold_out, load_split, load_training_rows, without_copies
from .real_settings import RealSettings
from .retrievers import train_word2vec, tune_on_equations

logger = logging.getLogger(__name__)

SOURCES = (
    "problems",
    "starter",
    "rewritten",
    "reversed",
    "distorted",
    "curriculum",
    "unanswerable",
    "lessons",
    "examples",
    "altered",
    "composed",
    "converted",
)
_GENERATED = [source for source in SOURCES if source not in ("problems", "starter", "examples")]
# What the prepared data depends on.
DATA_SETTINGS = ("dataset", "train_file", "validation_file", "fold", "normalise_equations")
_ROWS_A_JOB = 2000
_STARTER_SIZE = 20_000  # a larger memory would not fit a checkpoint of 25 MB
NO_GROUP = -1
_LOOK_ALIKES = 0.2  # the share of lessons that must be ignored
_REVERSED_FIRST = 0.35  # one problem has few alterations, and each of its reversals has more
_FROM_TEMPLATES = {"curriculum": 1.0, "reversed": 0.3, "distorted": 0.3, "altered": 0.4, "converted": 0.5}
Row = tuple[str, int, str, str]  # source, group, question, equation


def _load(settings: RealSettings, skipped: list[str]) -> tuple[list[Problem], list[Problem]]:
    if settings.train_file is None:
        name = str(settings.dataset)
        train = load_training_rows(name, settings.data_dir, settings.fold, skipped)
        return train, load_split(name, "validation", settings.data_dir, settings.fold)
    from ..files import read_solved_problems

    train = read_solved_problems(settings.train_file, skipped, settings.columns, settings.encoding)
    if settings.validation_file is None:
        return hold_out(train, settings.seed)
    validation = read_solved_problems(settings.validation_file, skipped, settings.columns, settings.encoding)
    return without_copies(train, validation, skipped), validation


def _usable(problems: Sequence[Problem], tokenizer: RealTokenizer, skipped: list[str]) -> list[Problem]:
    kept = []
    for problem in problems:
        try:
            written = tokenizer.check_solved(problem.question, problem.equation, problem.answer)
            kept.append(problem._replace(question=problem.question.strip(), equation=written))
        except ValueError as error:
            skipped.append(f"row {problem.id}: {error}")
    return kept


def _write(source: str, bank: Sequence[Row], templates: bool, rng: random.Random) -> tuple[int, list[Row]]:
    """The kind, which the rows of one problem or question share; and one row, a lesson's two, or none this time."""
    if source == "lessons":
        lesson = (generators.draw_look_alike if rng.random() < _LOOK_ALIKES else generators.draw_lesson)(rng)
        return 0, [("examples", NO_GROUP, *lesson[0]), ("lessons", NO_GROUP, *lesson[1])] if lesson else []
    written: Any
    if source == "composed":
        kind, written = generators.draw_composed(rng)
        return kind, [(source, NO_GROUP, written[0], written[1])]
    if source == "unanswerable":
        kind, (block, written) = 0, generators.draw_unanswerable(rng)
    elif templates and rng.random() < _FROM_TEMPLATES.get(source, 0):
        position, written = generators.draw_problem(rng)
        kind, block = -1 - position, generators.questions()[position][0]
    else:
        block, (_, kind, *written) = None, rng.choice(bank)
    # Mostly it may not recall its own template: a problem in use never has so close an analogue.
    group = kind if block is None else -2 - block if rng.random() < 0.7 else NO_GROUP
    if source in ("altered", "distorted") and rng.random() < _REVERSED_FIRST:
        written = variations.reverse(written[0], written[1], rng) or written
    if change := {"altered": alter, "converted": convert_units, "reversed": variations.reverse}.get(source):
        written = change(written[0], written[1], rng)
    if not written:
        return kind, []
    if block is None and (source == "rewritten" or rng.random() < 0.5):
        written = variations.rewrite(written[0], written[1], rng)
    if source == "distorted":
        written = variations.distort(written[0], written[1], rng)
    return kind, [(source, group, written[0], written[1])]


def _encode(kind: int, rows: Sequence[Row], tokenizer: RealTokenizer) -> list[dict[str, Any]]:
    """Each row's question, and its equation as a target and as an analogue. A lesson copies from the row before."""
    encoded, copied = [], tuple[Any, ...]()
    for source, group, question, written in rows:
        reading = tokenizer.read(question)
        equation = tokenizer.read_equation(written, reading) if written else ()
        solved = tokenizer.as_analogue(equation, reading)
        target = solved.equation
        if solved.copied:
            target = tokenizer.encode_equation(equation, reading, copied if source == "lessons" else ())
        elif not written:
            target = np.concatenate([target, target])
            target[1, [ID, COPY]] = NO_ANSWER
        copied = solved.copied
        parts = {"question_tokens": solved.question, "target_tokens": target, "analogue_tokens": solved.equation}
        about: dict[str, Any] = {"source": SOURCES.index(source), "group": group, "kind": kind}
        about |= {"question": question, "equation": written}
        encoded.append(about | {name: tokens.astype(np.uint16).tobytes() for name, tokens in parts.items()})
    return encoded


def _run_job(job: dict[str, list[Any]], given: Sequence[Row], bank: Sequence[Row], tokenizer: Any, seed: int) -> Any:
    (source,), (start,), (count,) = job["job"], job["start"], job["count"]
    rng, rows = random.Random(f"{seed} {source} {start}"), []
    if source == "given":
        rows = [row for one in given[start : start + count] for row in _encode(one[1], [one], tokenizer)]
    for _ in range(0 if rows else 50 * count):
        try:
            rows += _encode(*_write(source, bank, len(given) > len(bank), rng), tokenizer)
        except ValueError:  # such as a division by zero among the drawn numbers
            continue
        if len(rows) >= count * (1 + (source == "lessons")):
            break
    if not rows:
        raise ValueError(f"no {source} rows can be written from these problems")
    return {name: [row[name] for row in rows] for name in rows[0]}


def _starter_rows(seed: int) -> Iterator[Row]:
    rng = random.Random(seed)
    count = len(generators.questions())
    for position in sorted(rng.sample(range(count), min(count, _STARTER_SIZE))):
        try:
            block, written = generators.starter_problem(position, rng)
        except ValueError:  # its conditions were not met in this many draws
            continue
        yield "starter", -2 - block, *written


def equation_template(memory: Memory, entry: Entry) -> bytes:
    return bytes(memory.tokenizer.read_solved(entry.question, entry.equation).equation[:, ID].astype(np.uint8))


def tuned(memory: Memory, seed: int = 0) -> Retriever:
    """The memory's retriever, trained on the memory's own equations."""
    texts = [memory.tokenizer.clean(entry.question) for entry in memory.entries]
    templates = [equation_template(memory, entry) for entry in memory.entries]
    return tune_on_equations(memory.retriever, texts, templates, seed=seed)


def prepare(settings: RealSettings, folder: Path) -> None:
    import datasets

    generate, skipped = settings.generate or {}, list[str]()
    if unknown := generate.keys() - set(_GENERATED):
        raise ValueError(f"cannot generate {', '.join(sorted(unknown))}; the sources are {', '.join(_GENERATED)}")
    train, validation = _load(settings, skipped)
    name = settings.teacher or settings.model_name_or_path
    earlier = AutoModel.from_pretrained(name) if AutoConfig.from_pretrained(name).model_type == "real" else None
    starter = list(_starter_rows(settings.seed)) if "curriculum" in generate else []
    inherited = earlier.memory.entries if earlier and earlier.memory and not starter else []
    starter += [("starter", NO_GROUP, entry.question, entry.equation) for entry in inherited]

    texts = [(problem.question, problem.equation) for problem in train] + [row[2:] for row in starter if not inherited]
    tokenizer = earlier.tokenizer if earlier else AutoTokenizer.from_pretrained(name)
    if not (earlier and settings.teacher):  # a student reads and writes exactly what its teacher does
        reading = settings.prune_vocabulary, settings.normalise_equations, settings.word_tokens, settings.word_links
        tokenizer = build_tokenizer(tokenizer, texts, *reading)
    train = _usable(train, tokenizer, skipped)
    for cause in skipped:
        logger.warning("not trained on: %s", cause)
    logger.warning("%d rows to train on, %d to validate on, %d not used", len(train), len(validation), len(skipped))
    if not train:
        raise ValueError("none of the training rows can be used; the first: " + "".join(skipped[:1]))
    numbered = [Problem(str(index), *row[2:]) for index, row in enumerate(starter)]
    kept = _usable(without_copies(numbered, [*validation, *train], []), tokenizer, [])
    starter = [(*starter[int(problem.id)][:2], problem.question, problem.equation) for problem in kept]
    public = [inherited[int(problem.id)].public if inherited else True for problem in kept]
    groups: dict[str, int] = {}
    bank = [("problems", groups.setdefault(copy_key(p), len(groups)), p.question, p.equation) for p in train]
    if inherited:
        starter = [("starter", -2 - index, *row[2:]) for index, row in enumerate(starter)]

    if settings.retriever not in (None, "word2vec", "trained"):
        retriever = Retriever.load(settings.retriever)
    elif earlier and earlier.memory is not None and settings.retriever is None:
        retriever = earlier.memory.retriever
    else:
        alphabet = [token for token in tokenizer.get_vocab() if len(token) == 1]
        retriever = train_word2vec([tokenizer.clean(row[2]) for row in bank + starter], alphabet, settings.seed)
    memories = {"memory": Memory(retriever, tokenizer, [Entry(*row[2:]) for row in bank])}
    if starter:
        entries = [Entry(*row[2:], shared) for row, shared in zip(starter, public, strict=True)]
        memories["starter"] = Memory(retriever, tokenizer, entries)

    jobs = [
        {"job": source, "start": start, "count": min(_ROWS_A_JOB, count - start)}
        for source, count in {"given": len(bank) + len(starter), **generate}.items()
        for start in range(0, count, _ROWS_A_JOB)
    ]
    given = -(-(len(bank) + len(starter)) // _ROWS_A_JOB)
    jobs[given:] = random.Random(0).sample(jobs[given:], len(jobs) - given)  # an even load for the workers
    workers = min(settings.preprocessing_num_workers, len(jobs))
    options: dict[str, Any] = {"num_proc": workers if workers > 1 else None}
    with atomic_folder(folder) as fresh, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        rows = datasets.Dataset.from_list(jobs).map(
            _run_job,
            fn_kwargs={"given": bank + starter, "bank": bank, "tokenizer": tokenizer, "seed": settings.seed},
            batched=True,
            batch_size=1,
            remove_columns=["job", "start", "count"],
            new_fingerprint="rows",
            cache_file_name=f"{scratch}/rows.arrow",
            desc="Writing and encoding",
            **options,
        )
        for (column, memory), own in zip(memories.items(), (bank, starter), strict=False):
            k = max(3, settings.train_top_k)
            rows = augment(rows, memory, k, [row[1] for row in own], column, cache_dir=scratch, **options)
        table = rows.data.table.combine_chunks()
        with pa.ipc.new_file(str(fresh / "rows.arrow"), table.schema) as writer:
            writer.write_table(table)

        if settings.retriever == "trained":
            # The rows above keep word2vec's analogues: a retriever does better on what it was trained on than in use,
            # and the solver would learn to trust it too much.
            retriever = tuned(Memory(retriever, tokenizer, [e for m in memories.values() for e in m.entries]))
            memories = {column: Memory(retriever, tokenizer, memory.entries) for column, memory in memories.items()}
        for column, memory in memories.items():
            memory.save(fresh / column)
        tokenizer.save_pretrained(fresh / "tokenizer")
        about = {"format_version": FORMAT_VERSION, "settings": {key: getattr(settings, key) for key in DATA_SETTINGS}}
        about |= {"skipped": skipped, "validation": validation}
        (fresh / "prepared.json").write_text(json.dumps(about, ensure_ascii=False, indent=1), "utf-8")
