"""The one reader of people's problem files, for `solve`, `eval`, `train` and `memory`."""

import datetime
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from .formats import NoHeader, is_blank, read_records
from .training.problems import Problem

# Of several that a file has, the earliest in each list is taken.
NAMES = {
    "question": "question original_text problem sQuestion question_text word_problem "
    "题目 问题 题干 应用题 试题 题目内容 題目 問題 題幹 text",
    "equation": "equation lEquations formula expression 算式 方程 方程式 列式 表达式 公式 等式 表達式",
    "answer": "answer ans lSolutions final_answer 答案 参考答案 标准答案 正确答案 參考答案 得数 结果 結果 result",
}
_LOOK_AHEAD = 50  # rows in which a missing column may still turn up


class Row(NamedTuple):
    number: int  # as a spreadsheet or an editor shows it
    cells: Mapping[str, Any]  # all the input's columns
    question: str = ""
    equation: str = ""
    answer: str = ""
    error: str | None = None


def _key(name: Any) -> str:
    """Case, width, spacing, a plural and a note in brackets do not matter in a column's name."""
    plain = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"(?<=.)\((?!column \d).*\)\s*$|[\W_]", "", plain).removesuffix("s")


class _Columns:
    """Which of a file's columns holds the question, the equation and the answer."""

    def __init__(self, mapping: str | Mapping[str, str] | None) -> None:
        if isinstance(mapping, str):
            mapping = dict(pair.partition("=")[::2] for pair in re.split(r"[,，](?=\s*\w+\s*=)", mapping))
        self.given = {role.strip(): name.strip() for role, name in (mapping or {}).items()}
        if self.given.keys() - NAMES.keys() or not all(self.given.values()):
            raise ValueError("--columns names the question, equation or answer column: question=Text,answer=Result")
        taken = set(map(_key, self.given.values()))
        self.keys = {
            role: [key for key in map(_key, names.split()) if key not in taken] for role, names in NAMES.items()
        }
        self.keys |= {role: [_key(name)] for role, name in self.given.items()}
        self.find = lru_cache(maxsize=64)(self._find)

    def _find(self, names: tuple[Any, ...]) -> dict[str, Any]:
        by_key = {_key(name): name for name in reversed(names)}
        found = {role: [by_key[key] for key in keys if key in by_key] for role, keys in self.keys.items()}
        return {
            role: self.given[role] if self.given.get(role) in names else hits[0] for role, hits in found.items() if hits
        }

    def is_header(self, cells: Sequence[Any]) -> int:
        found = self.find(tuple(cells))
        return len(found) * ("question" in found)

    def missing(self, role: str, names: Iterable[Any]) -> ValueError:
        seen = ", ".join(repr(str(name)[:30]) for name in itertools.islice(names, 12)) or "nothing"
        wanted = repr(self.given[role]) if role in self.given else f"of {role}s"
        return ValueError(
            f"it has no column {wanted} (found {seen}). Name it in a header, or with --columns {role}=NAME"
        )


def known_columns(names: Iterable[str]) -> dict[str, Any]:
    """For each of question, equation and answer, the one of `names` that would be read as it."""
    return _Columns(None).find(tuple(names))


def _text(role: str, cell: Any) -> str:
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if is_blank(cell):
        return ""
    if isinstance(cell, str):
        if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A", cell.strip()):
            raise ValueError(f"the {role} is the spreadsheet error {cell}")
        # An apostrophe keeps a cell text in a spreadsheet; `--output` writes it too.
        return re.sub(r"^'(?=[-=+@0-9])", "", cell.strip())
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta):
        raise ValueError(f"the {role} is the date or time {cell}: format the column as text, and type it again")
    if isinstance(cell, bool) or not isinstance(cell, int | float | Decimal):
        raise ValueError(f"the {role} is a {type(cell).__name__}, not text")
    return format(Decimal(f"{cell:.15g}"), "f") if isinstance(cell, float) else str(cell)


def _row(number: int, record: Any, columns: _Columns, solved: bool) -> Row:
    if isinstance(record, Exception):
        return Row(number, {}, error=str(record))
    if isinstance(record, str):
        return Row(number, {"question": record}, record.strip())
    if not isinstance(record, Mapping):
        return Row(number, {}, error=f"it is {str(record)[:30]}, not a problem's text or an object with a question")
    found = columns.find(tuple(record))
    try:
        texts = {role: _text(role, record[name]) for role, name in found.items() if solved or role == "question"}
    except ValueError as error:
        return Row(number, record, error=str(error))
    if (body := record.get("Body")) and isinstance(body, str) and texts.get("question"):  # SVAMP's layout
        texts["question"] = f"{body.rstrip('. ')}. {texts['question']}"
    return Row(number, record, **texts, error=None if texts.get("question") else "it has no question")


def read_rows(
    source: Any, columns: str | Mapping[str, str] | None = None, encoding: str | None = None, need: Sequence[str] = ()
) -> Iterator[Row]:
    """Stream the rows of a file or a `datasets` set. A bad row has an `error`; a bad file raises `ValueError`.

    With `need`, the file must also have one of those columns, and equations and answers are read.
    """
    finder = _Columns(columns)
    label = str(source) if isinstance(source, str | os.PathLike) else "the data set"
    try:
        records = read_records(source, encoding, finder.is_header)
        rows = (_row(number, record, finder, bool(need)) for number, record in records)
        head = list(itertools.islice(rows, _LOOK_AHEAD))
        if not any(row.cells for row in head):
            raise ValueError(f"row {head[0].number}: {head[0].error}" if head else "it holds no problems")
        names = dict.fromkeys(name for row in head for name in row.cells)
        for roles in (["question"], need, *([role] for role in finder.given)):
            if roles and finder.find(tuple(names)).keys().isdisjoint(roles):
                raise finder.missing(roles[0], names)
        yield from itertools.chain(head, rows)
    except NoHeader as error:
        cause = finder.missing("question", error.args[0]) if error.args[0] else "it holds no problems"
        raise ValueError(f"{label}: {cause}") from None
    except ValueError as error:
        raise ValueError(f"{label}: {error}") from None


def read_solved_problems(
    path: Any, skipped: list[str], columns: str | Mapping[str, str] | None = None, encoding: str | None = None
) -> list[Problem]:
    """The problems that have an equation, with their row numbers as ids. The other rows are named in `skipped`."""
    problems = []
    for row in read_rows(path, columns, encoding, need=["equation"]):
        if row.error or not row.equation:
            skipped.append(f"row {row.number}: {row.error or 'it has no equation'}")
        else:
            problems.append(Problem(str(row.number), row.question, row.equation, row.answer))
    return problems
