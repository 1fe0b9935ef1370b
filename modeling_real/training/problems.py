"""The word-problem data sets by name, and their splits."""

import json
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tokenization.quantities import clean_text, find_quantities

from ..memory import text_key
from .curriculum import english
from .sources import data_text

DATASETS = ("math23k", "ape210k", "ape210k-unseen", "mawps", "svamp", "english-generated")
SPLITS = ("train", "validation", "test")
FOLDS = 5
_GENERATED = {"train": 12_000, "validation": 300, "test": 300}


class Problem(NamedTuple):
    id: str
    question: str
    equation: str = ""
    answer: str = ""


def copy_key(problem: Problem) -> str:
    return text_key(clean_text(problem.question))


def _objects(dataset: str, name: str, data_dir: str | None) -> Iterator[dict[str, Any]]:
    """A JSON list, JSON Lines, or objects back to back as Math23K has them."""
    text, decoder, gap, at = data_text(dataset, name, data_dir), json.JSONDecoder(), re.compile(r"\s*"), 0
    while (at := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        value, at = decoder.raw_decode(text, at)
        yield from value if isinstance(value, list) else [value]


def _read(dataset: str, name: str, data_dir: str | None) -> list[Problem]:
    rows = _objects(dataset, name, data_dir)
    if dataset == "mawps":
        return [Problem(str(r["iIndex"]), r["sQuestion"], r["lEquations"][0], str(r["lSolutions"][0])) for r in rows]
    if dataset == "svamp":
        texts = ((r, f"{r['Body'].rstrip('. ')}. {r['Question']}") for r in rows)
        return [Problem(r["ID"], text, r["Equation"], str(r["Answer"])) for r, text in texts]
    return [Problem(str(r["id"]), r["original_text"], r["equation"], str(r["ans"])) for r in rows]


def hold_out(problems: Sequence[Problem], seed: int = 0) -> tuple[list[Problem], list[Problem]]:
    """Training and validation rows: a tenth is held out, at most 1,000, and copies stay on one side."""
    keys = [copy_key(problem) for problem in problems]
    distinct = list(dict.fromkeys(keys))
    if len(distinct) < 2:
        raise ValueError(f"training needs at least 2 different usable problems; there are {len(distinct)}")
    held = set(random.Random(seed).sample(distinct, max(1, min(1000, len(distinct) // 10))))
    return (
        [problem for problem, key in zip(problems, keys, strict=True) if key not in held],
        [problem for problem, key in zip(problems, keys, strict=True) if key in held],
    )


def _fold(problems: list[Problem], fold: int, split: str) -> list[Problem]:
    if not 0 <= fold < FOLDS:
        raise ValueError(f"fold is {fold}; it must be from 0 to {FOLDS - 1}")
    if split == "test":
        return problems[fold::FOLDS]
    return hold_out([problem for index, problem in enumerate(problems) if index % FOLDS != fold])[split != "train"]


def _loose_key(problem: Problem) -> tuple[str, frozenset[Any]]:
    """The same for a problem and its Math23K spelling, in which numerals became digits and 是 became =."""
    values = frozenset(quantity.value for quantity in find_quantities(problem.question) if quantity.value > 4)
    return re.sub("[^\u4e00-\u9fff]|[一二三四五六七八九十两是为折多少几]", "", problem.question), values


def load_split(dataset: str, split: str, data_dir: str | None = None, fold: int | None = None) -> list[Problem]:
    """Every row of a split. SVAMP trains and validates on MAWPS; `ape210k-unseen` is Ape210K less Math23K."""
    if dataset not in DATASETS or split not in SPLITS:
        raise ValueError(f"no {split!r} split of {dataset!r}: data sets are {DATASETS}, splits are {SPLITS}")
    if fold is not None and dataset not in ("math23k", "mawps"):
        raise ValueError(f"{dataset} has no folds")
    if dataset == "english-generated":
        drawn = english.draw_problems(_GENERATED[split], seed=SPLITS.index(split))
        return [Problem(f"{split}-{index}", *row) for index, row in enumerate(drawn)]
    if dataset == "ape210k":
        return _read(dataset, f"{split.replace('validation', 'valid')}.ape.json", data_dir)
    if dataset == "ape210k-unseen":
        known = {_loose_key(problem) for part in SPLITS for problem in load_split("math23k", part, data_dir)}
        return [problem for problem in load_split("ape210k", split, data_dir) if _loose_key(problem) not in known]
    if dataset == "svamp" and split == "test":
        return _read(dataset, "SVAMP.json", data_dir)
    if dataset != "math23k":
        rows = _read("mawps", "mawps_single.json", data_dir)
        return hold_out(rows)[split != "train"] if dataset == "svamp" else _fold(rows, fold or 0, split)
    if fold is not None:
        rows = [problem for part in ("train", "test") for problem in _read(dataset, f"math23k_{part}.json", data_dir)]
        return _fold(rows, fold, split)
    if split == "test":
        return _read(dataset, "math23k_test.json", data_dir)
    held = set(Path(__file__).with_name("math23k_valid_ids.txt").read_text().split())
    return [row for row in _read(dataset, "math23k_train.json", data_dir) if (row.id in held) == (split != "train")]


def without_copies(problems: Sequence[Problem], held_out: Sequence[Problem], skipped: list[str]) -> list[Problem]:
    held = {copy_key(problem): problem.id for problem in held_out}
    copies = [held.get(copy_key(problem)) for problem in problems]
    skipped += [f"row {p.id}: a copy of held-out row {c}" for p, c in zip(problems, copies, strict=True) if c]
    return [problem for problem, copy in zip(problems, copies, strict=True) if not copy]


def load_training_rows(dataset: str, data_dir: str | None, fold: int | None, skipped: list[str]) -> list[Problem]:
    """The training split, less copies of validation and test rows: what a model learns from and a memory holds."""
    held = [problem for split in SPLITS[1:] for problem in load_split(dataset, split, data_dir, fold)]
    return without_copies(load_split(dataset, "train", data_dir, fold), held, skipped)
