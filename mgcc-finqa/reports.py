"""A `Page` from a table as people hold it: a DataFrame, rows or records, with titles and a two-line header."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

from .facts import Page, amount_of, canonical_cell, split_sentences, year_of

MAX_TITLES, MAX_TURNED_ROWS = 8, 13


def _cell(value: Any) -> str:
    if value is None or str(value) in ("nan", "NaT", "<NA>"):
        return ""
    if isinstance(value, datetime.date):
        return f"{value:%B} {value.day}, {value.year}"
    if isinstance(value, Real) and not isinstance(value, Integral | Fraction):
        return format(Decimal(f"{float(str(value)):.15g}"), "f")  # neither 2015.0 nor 1e-05 nor 0.30000000000000004
    return " ".join(str(value).split())


def _rows(table: Any) -> list[list[Any]]:
    if hasattr(table, "columns") and hasattr(table, "itertuples"):
        if table.index.name is not None or list(table.index) != list(range(len(table))):
            # Integers left over from filtering are not labels, but years are.
            labels = any(not isinstance(label, Integral) or year_of(str(label)) for label in table.index)
            if labels or table.index.name is not None:
                table = table.reset_index(allow_duplicates=True, names=[name or "" for name in table.index.names])
        rows = [list(row) for row in table.itertuples(index=False)]
        if list(table.columns) == list(range(len(table.columns))):
            return rows
        levels = [name if isinstance(name, tuple) else (name,) for name in table.columns]
        return [[" ".join(_cell(n) for n in name if not str(n).startswith("Unnamed:")) for name in levels], *rows]
    if isinstance(table, Mapping) and all(_is_row(column) for column in table.values()):
        if len({len(column) for column in table.values()}) > 1:
            raise ValueError("the table's columns differ in length")
        return [list(table), *map(list, zip(*table.values(), strict=True))]
    items: list[Any] = list(table) if _is_row(table) else [None]
    if items and all(isinstance(row, Mapping) for row in items):
        names = list(dict.fromkeys(name for row in items for name in row))
        return [names, *([row.get(name) for name in names] for row in items)]
    if not all(map(_is_row, items)):
        raise TypeError("a table is a DataFrame, a list of rows, a list of dicts or a dict of columns")
    return [list(row) for row in items]


def _is_row(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _holds_amounts(row: Sequence[str]) -> bool:
    return any(amount_of(cell) and not year_of(cell) for cell in map(canonical_cell, row))


def _merge_header(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """A merged cell of the upper line is saved in its first column only, so it is carried to the right."""
    merged, carried = [f"{upper[0]} {lower[0]}".strip()], ""
    for above, below in zip(upper[1:], lower[1:], strict=True):
        carried = above or carried
        merged.append(f"{carried} {below}".strip())
    return merged


def _drop_empty_columns(rows: list[list[str]]) -> list[list[str]]:
    kept = [column for column in zip(*rows, strict=True) if any(cell not in ("", "$") for cell in column)]
    return [list(row) for row in zip(*kept, strict=True)]


def read_page(table: Any = None, text: str | Sequence[str] | None = None) -> Page:
    """`text` is running text, or a list of sentences or paragraphs."""
    parts = [] if text is None else [text] if isinstance(text, str) else text
    if not _is_row(parts) or not all(isinstance(part, str) for part in parts):
        raise TypeError("the text is a string or a list of strings")
    sentences = [sentence for part in parts for sentence in split_sentences(part)]

    rows = [
        row for row in ([_cell(value) for value in row] for row in _rows([] if table is None else table)) if any(row)
    ]
    width = max(map(len, rows), default=0)
    rows = _drop_empty_columns([row + [""] * (width - len(row)) for row in rows])
    titles: list[str] = []
    while len(titles) < MAX_TITLES and len(rows) > 1 and len(rows[0]) > 1 and sum(map(bool, rows[0])) == 1:
        if rows[0][1] and all(rows[1][1:]):
            break  # no title, but a header over the first column of amounts
        titles.append("".join(rows.pop(0)))
        rows = _drop_empty_columns(rows)
    if (
        len(rows) > 2
        and not rows[0][0]
        and not all(rows[0][1:])
        and all(rows[1][1:])
        and not _holds_amounts(rows[1][1:])
    ):
        rows[:2] = [_merge_header(rows[0], rows[1])]
    if rows and (
        len(rows[0]) == 1 or (len(rows) > 1 and rows[0][0] and all(_holds_amounts(row[:1]) for row in rows[1:]))
    ):
        rows = [["", *row] for row in rows]  # amounts from the first column on: the rows have no names
    page = Page(rows, sentences, " ".join(titles))
    page.may_turn = page.has_header and len(rows) > 2
    years_down = all(year_of(name.removeprefix("fy ")) for name in page.row_names[1:])
    return page.turned() if page.may_turn and years_down and len(rows) <= MAX_TURNED_ROWS else page
