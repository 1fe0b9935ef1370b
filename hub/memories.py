"""A memory from a `SOURCE`; and `real4mwp memory build`, `add` and `remove`."""

import hashlib
import json
import logging
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import cached_assets_path
from safetensors import SafetensorError

from modeling_real import Memory, Retriever
from modeling_real.checkpoint import MEMORY
from modeling_real.files import read_rows, read_solved_problems
from modeling_real.storage import FORMAT_VERSION
from modeling_real.training.problems import DATASETS, Problem, load_training_rows

from . import __version__
from .checkpoints import load_model
from .installed import refuse_installed

logger = logging.getLogger(__name__)


def report_skipped(source: object, skipped: Sequence[str]) -> None:
    for cause in skipped:
        logger.warning("%s: skipped %s", source, cause)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def _retriever(model: Any, problems: Sequence[Problem], name: str | None = None) -> Retriever:
    if name is None and model.memory is not None:
        return model.memory.retriever
    if name not in (None, "word2vec"):
        return Retriever.load(name)
    from modeling_real.training.retrievers import train_word2vec

    alphabet = [token for token in model.tokenizer.get_vocab() if len(token) == 1]
    return train_word2vec([model.tokenizer.clean(problem.question) for problem in problems], alphabet)


def _problems(source: str, args: Namespace, skipped: list[str]) -> list[Problem]:
    if source in DATASETS:
        fold = getattr(args, "fold", None) if source == getattr(args, "dataset", None) else None
        return load_training_rows(source, args.data_dir, fold, skipped)
    if (folder := _built(source)) is not None:
        return read_solved_problems(folder / "problems.jsonl", skipped)
    if not Path(source).exists() and source.isalnum():
        raise FileNotFoundError(f"{source} is not a file, a built memory, or a data set ({', '.join(DATASETS)})")
    # Where there is a file of problems to solve, --columns is about that one.
    return read_solved_problems(source, skipped, None if getattr(args, "file", None) else args.columns, args.encoding)


def _fill(memory: Memory, problems: Sequence[Problem], source: str, skipped: list[str]) -> int:
    rows = [problem._asdict() for problem in problems]
    added = memory.add(rows, on_error=lambda _, row, cause: skipped.append(f"row {row['id']}: {cause}"))
    report_skipped(source, skipped)
    if not added:
        raise ValueError(f"{source} has no problem that can be used")
    return added


def _built(source: str) -> Path | None:
    """The folder of a built memory, or of a checkpoint's."""
    return next((path for path in (Path(source), Path(source) / MEMORY) if (path / "memory.json").exists()), None)


def _load(folder: Path, model: Any) -> Memory:
    try:
        memory = Memory.load(folder, model.tokenizer)
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"the memory {folder} is damaged ({error}): build it again from its problems") from None
    if model.memory is not None and memory.retriever.fingerprint != model.memory.retriever.fingerprint:
        logger.warning(
            "%s was built with another encoder than this checkpoint's retriever. It recalls with its own, so the "
            "confidence may be off; `real4mwp memory build %s --output DIR` builds it again with the checkpoint's.",
            folder,
            folder,
        )
    return memory


def open_memory(args: Namespace, model: Any) -> Any:
    """The memory that `args.memory` names, or else the model's own. A data set's is built once, and cached."""
    source, skipped, cache = args.memory, list[str](), None
    if source is None:
        return model.memory
    if source not in DATASETS and (folder := _built(source)) is not None:
        return _load(folder, model)
    problems = _problems(source, args, skipped)
    retriever = _retriever(model, problems)
    if source in DATASETS:
        reading = [model.tokenizer.init_kwargs[key] for key in ("language", "constants", "normalise_equations")]
        key = _digest(__version__, FORMAT_VERSION, problems, retriever.fingerprint, reading, len(model.tokenizer))
        cache = Path(cached_assets_path("real4mwp", source, "memories")) / key
        if (cache / "memory.json").exists():
            return Memory.load(cache, model.tokenizer)
        logger.warning("Building the %s memory. This is done once.", source)
    memory = Memory(retriever, model.tokenizer)
    _fill(memory, problems, source, skipped)
    if cache:
        memory.save(cache)
    return memory


def _target(directory: str) -> Path:
    refuse_installed(directory)
    path = Path(directory)
    if (path / "config.json").exists():
        return path / MEMORY
    if path.exists() and not (path / "memory.json").exists() and (not path.is_dir() or any(path.iterdir())):
        raise FileExistsError(f"{directory} is not a built memory, a checkpoint or an empty folder: choose another")
    return path


def _model(args: Namespace, target: Path) -> Any:
    return load_model(args.model or (target.parent if (target.parent / "config.json").exists() else None))


def _lock(target: Path) -> FileLock:
    """Two commands that change one memory take turns, so that neither's change is lost."""
    return FileLock(Path(cached_assets_path("real4mwp", "locks")) / _digest(str(target.resolve())))


def build(args: Namespace) -> int:
    target, skipped = _target(args.output), list[str]()
    if (target / "memory.json").exists() and not args.overwrite:
        raise FileExistsError(f"{target} holds a memory: `memory add` extends it, and --overwrite replaces it")
    model, problems = _model(args, target), _problems(args.source, args, skipped)
    memory = Memory(_retriever(model, problems, args.retriever), model.tokenizer)
    _fill(memory, problems, args.source, skipped)
    with _lock(target):
        memory.save(target)
    print(f"{target}: {len(memory)} problems; {len(skipped)} rows skipped")
    return 0


def change(args: Namespace) -> int:
    """`add` or `remove`. A folder that does not exist yet starts as a copy of the checkpoint's memory."""
    adding, skipped = args.action == "add", list[str]()
    if bool(args.source) == bool(args.question) or (adding and bool(args.question) != bool(args.equation)):
        raise ValueError(f"give a file of problems, or --question{' with --equation' * adding}")
    target = _target(args.directory)
    model = _model(args, target)
    with _lock(target):
        memory = _load(target, model) if (target / "memory.json").exists() else model.memory
        if memory is None:
            raise ValueError("this checkpoint has no memory to start from: use `real4mwp memory build`")
        if not adding:
            rows = read_rows(args.source or [args.question], args.columns, args.encoding)
            if not (count := memory.remove([row.question for row in rows if row.question])):
                raise ValueError(f"{target} holds no problem with that wording")
        elif args.source:
            count = _fill(memory, _problems(args.source, args, skipped), args.source, skipped)
        else:
            count = memory.add({name: getattr(args, name) for name in ("question", "equation", "answer")})
        memory.save(target)
    done = f"{count} added, {len(skipped)} rows skipped" if adding else f"{count} removed"
    print(f"{target}: {len(memory)} problems; {done}")
    return 0
