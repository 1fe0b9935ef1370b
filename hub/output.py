"""`--output`: the input's columns and then the results, streamed to a file that appears whole or not at all."""

import csv
import itertools
import json
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from modeling_real.files import Row, known_columns

RESULT_TYPES = {"answer": str, "value": float, "equation": str, "steps": str, "confidence": float, "unsure": bool}
Types = dict[str, type]
Records = Iterable[dict[str, Any]]

_FORMULA = re.compile(r"\s*(?![-+]?[0-9.]+%?$)[-=+@]")
_DATE = re.compile(r"[0-9]+([-/:][0-9]+){1,2}")  # a spreadsheet takes 3/8 for the 8th of March
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SHEET_ROWS = 2**20


def _flat(cell: Any) -> Any:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else cell


def _delimited(path: Path, types: Types, records: Records, ours: set[str]) -> None:
    def as_text(name: str, cell: Any) -> Any:
        risky = isinstance(cell, str) and (_FORMULA.match(cell) or (name in ours and _DATE.fullmatch(cell)))
        return f"'{cell}" if risky else _flat(cell)

    # Without the byte-order mark, Excel takes the file for the local code page.
    with open(path, "w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, "excel-tab" if path.suffix == ".tsv" else "excel")
        writer.writerow(as_text("", name) for name in types)
        writer.writerows([as_text(name, record.get(name)) for name in types] for record in records)


def _json(path: Path, types: Types, records: Records, ours: set[str]) -> None:
    start, between, end = ("[\n", ",\n", "\n]\n") if path.suffix == ".json" else ("", "\n", "\n")
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for before, record in zip(itertools.chain([start], itertools.repeat(between)), records, strict=False):
            file.write(before + json.dumps(record, ensure_ascii=False, default=str))
        file.write(end)


def _workbook(path: Path, types: Types, records: Records, ours: set[str]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")

    def cell(value: Any) -> Any:
        if value is None or isinstance(value, bool | float) or (isinstance(value, int) and abs(value) < 10**15):
            return value
        text = WriteOnlyCell(sheet, _NOT_XML.sub("\ufffd", str(_flat(value))))
        text.data_type, text.number_format = "s", "@"  # never a formula, even after it is edited
        return text

    sheet.append([cell(name) for name in types])
    for count, record in enumerate(records, 2):
        if count > _SHEET_ROWS:
            raise ValueError(f"a sheet holds {_SHEET_ROWS:,} rows: write .csv or .parquet")
        sheet.append([cell(record.get(name)) for name in types])
    book.save(path)


def _parquet(path: Path, types: Types, records: Records, ours: set[str]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as parquet

    def cell(value: Any, kind: type) -> Any:
        if value is None or kind is not str:
            return value
        return str(_flat(value)).encode(errors="backslashreplace").decode()

    arrow = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema({name: arrow[kind] for name, kind in types.items()})
    rows = ({name: cell(record.get(name), kind) for name, kind in types.items()} for record in records)
    with parquet.ParquetWriter(path, schema) as writer:
        while batch := list(itertools.islice(rows, 4096)):
            writer.write_table(pa.Table.from_pylist(batch, schema))


_WRITERS: dict[str, Callable[[Path, Types, Records, set[str]], None]] = {
    ".csv": _delimited,
    ".tsv": _delimited,
    ".xlsx": _workbook,
    ".jsonl": _json,
    ".json": _json,
    ".parquet": _parquet,
}


def check_output(output: str, *inputs: str | None) -> None:
    """Refuse before the work, not after it."""
    path = Path(output)
    if path.exists() and any(name and os.path.exists(name) and path.samefile(name) for name in inputs):
        raise FileExistsError(f"--output {output} is also the input, which is never overwritten: choose another name")
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise ValueError(f"--output must be a file that ends in one of {', '.join(_WRITERS)}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"--output {output}: there is no folder {path.parent}")


def column_types(rows: Iterable[Row]) -> Types:
    """Every column that any row has. One whose cells are not all numbers, or all truth values, is text."""
    seen: dict[str, set[type]] = {}
    for row in rows:
        for name, cell in row.cells.items():
            huge = isinstance(cell, int) and abs(cell) > 2**53
            seen.setdefault(str(name), set()).update(() if cell is None else [str if huge else type(cell)])
    plain: dict[frozenset[type], type] = {frozenset([kind]): kind for kind in (int, float, bool)}
    plain[frozenset([int, float])] = float
    return {name: plain.get(frozenset(kinds), str) for name, kinds in seen.items()}


def write_results(output: str, columns: Types, solved: Iterable[tuple[Row, Mapping[str, Any]]], **more: type) -> None:
    """A result that the input has a column for gets `predicted_` before it, so that it is never read back as gold."""
    results, taken = RESULT_TYPES | more | {"error": str}, {*map(str.casefold, columns), *known_columns(columns)}
    titles = {}
    for name in results:
        titles[name] = next(title for n in itertools.count() if (title := "predicted_" * n + name) not in taken)

    def records() -> Iterator[dict[str, Any]]:
        for row, result in solved:
            cells = {str(k): None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.cells.items()}
            result = {**result, "steps": "; ".join(result.get("steps", ())) or None}
            yield cells | {title: result.get(name) for name, title in titles.items()}

    path = Path(output).resolve()
    types = columns | {titles[name]: kind for name, kind in results.items()}
    with tempfile.TemporaryDirectory(prefix=f".{path.name}-", dir=path.parent) as scratch:
        partial = Path(scratch) / f"partial{Path(output).suffix.lower()}"
        _WRITERS[partial.suffix](partial, types, records(), set(titles.values()))
        partial.replace(path)
