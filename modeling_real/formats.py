"""File formats as streams of numbered records. `files.py` finds the problems in them."""

import csv
import gzip
import itertools
import json
import logging
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

logger = logging.getLogger(__name__)

# A row's number, as a spreadsheet or an editor shows it; and its cells by name, its text, or what is wrong with it.
Record = tuple[int, Any]
IsHeader = Callable[[Sequence[Any]], int]  # how many known columns a row names; 0 if none is of questions

HUB_PREFIX = "hf:"
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 50  # rows
_CHUNK = 2**16
_FENCE = re.compile(r"\s*```\w*\s*")  # left around text that was copied from a chat


class NoHeader(ValueError):
    """Its argument is the cells of the row that looks most like a header."""


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip()) or (isinstance(cell, float) and cell != cell)


def _is_filler(line: str) -> bool:
    return line.isspace() or bool(_FENCE.fullmatch(line))


def _names(header: Sequence[Any]) -> list[str]:
    names: list[str] = []
    for position, cell in enumerate(header, 1):
        name = f"column {position}" if is_blank(cell) else str(cell).strip()
        names.append(f"{name} (column {position})" if name in names else name)
    return names


def _likeness(cells: Any, is_header: IsHeader) -> tuple[int, int]:
    """A title such as 应用题 is a column's name too, but the header below it names more."""
    return (0, 0) if isinstance(cells, Exception) else (is_header(cells), sum(not is_blank(cell) for cell in cells))


def _under_header(rows: Iterable[Record], is_header: IsHeader) -> Iterator[Record]:
    """Rows of cells as mappings. Titles above the header, and the header's repeats, are passed over."""
    rows = iter(rows)
    head = list(itertools.islice(rows, _HEADER_WITHIN))
    first, header = max(head, key=lambda row: _likeness(row[1], is_header), default=(0, []))
    if not _likeness(header, is_header)[0]:
        raise NoHeader([] if isinstance(header, Exception) else [cell for cell in header if not is_blank(cell)])
    rows = itertools.chain(head[first:], rows)
    names = _names(header)
    for number, cells in rows:
        if isinstance(cells, Exception):
            yield number, cells
        elif all(map(is_blank, cells)) or _FENCE.fullmatch(str(cells[0])):
            continue
        elif not all(map(is_blank, cells[len(names) :])):
            yield number, ValueError(f"it has {len(cells)} cells for {len(names)} columns: put text in double quotes")
        elif [str(cell).strip("\ufeff ") for cell in cells] != [str(cell).strip() for cell in header]:
            columns = itertools.zip_longest(names, header, cells[: len(names)], fillvalue="")
            yield number, {name: cell for name, title, cell in columns if not (is_blank(title) and is_blank(cell))}


def _delimited_rows(lines: Iterator[str], delimiter: str) -> Iterator[Record]:
    """A quote that is never closed costs its own line only: the lines that it swallowed are read again."""
    waiting: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (line := waiting.popleft() if waiting else next(lines, None)) is not None:
            taken.append(line)
            yield line

    for number in itertools.count(1):
        taken.clear()
        try:
            yield number, next(csv.reader(feed(), delimiter=delimiter, strict=True, skipinitialspace=True))
        except StopIteration:
            return
        except csv.Error as error:
            waiting.extendleft(reversed(taken[1:]))
            yield number, ValueError(f"its double quotes do not pair up ({error})")


def _delimited(file: IO[str], is_header: IsHeader) -> Iterator[Record]:
    """The delimiter is the one that splits the header."""
    head = list(itertools.islice(file, _HEADER_WITHIN))

    def likeness(delimiter: str) -> tuple[int, int]:
        rows = _delimited_rows(iter(head), delimiter)
        return max((_likeness(cells, is_header) for _, cells in rows), default=(0, 0))

    delimiter = max(_DELIMITERS, key=likeness)
    if likeness(delimiter) == (1, 1) and not any(delimiter in line for line in head if is_header([line.strip()])):
        delimiter = "\x1f"  # one column: a comma is part of the text
    return _under_header(_delimited_rows(itertools.chain(head, file), delimiter), is_header)


def _text(file: IO[str], is_header: IsHeader) -> Iterator[Record]:
    """A problem a line; but spreadsheets save their tab-separated tables as .txt too."""
    head = list(itertools.islice(file, 5))
    lines: Any = itertools.chain(head, file)
    if any("\t" in line and is_header(line.split("\t")) for line in head):
        return _delimited(lines, is_header)
    numbered = ((number, line.strip()) for number, line in enumerate(lines, 1) if not _is_filler(line))
    return ((n, line) for n, line in numbered if n > len(head) or re.search("[0-9]", line) or not is_header([line]))


def _json_lines(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if not _is_filler(line) and (line := line.strip("\ufeff, \t\r\n")):
            try:
                yield number, json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                yield number, ValueError(f"it is not valid JSON ({getattr(error, 'msg', 'too large or too deep')})")


def _json_values(text: str, file: IO[str]) -> Iterator[Record]:
    """The items of a list, or objects back to back as Math23K has them, without holding the whole file."""
    decoder, gap, at = json.JSONDecoder(strict=False), re.compile(r"[\s,`\[\]]*"), 0
    open_lists = 0
    for number in itertools.count(1):
        while True:
            between = gap.match(text, at)[0]  # type: ignore[index]
            at, open_lists = at + len(between), open_lists + between.count("[") - between.count("]")
            try:
                value, at = decoder.raw_decode(text, at)
                break
            except (ValueError, RecursionError) as error:
                if more := file.read(max(_CHUNK, len(text) - at)):
                    text, at = text[at:] + more, 0
                elif at == len(text):
                    if open_lists:
                        raise ValueError(f"it is cut short: its list does not end after item {number - 1}") from None
                    return
                else:
                    raise ValueError(f"item {number} is not valid JSON ({getattr(error, 'msg', error)})") from None
        yield number, value


def _unwrapped(value: Any, is_header: IsHeader) -> list[Any] | None:
    """The rows of an object that holds a whole table: `{"data": [...]}`, or columns as `datasets` and pandas write."""
    if not isinstance(value, dict) or not value:
        return None
    if not is_header(list(value)):
        lists = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
        return lists[0] if len(lists) == 1 else None
    if not all(isinstance(column, list | dict) for column in value.values()):
        return None
    columns = [column.values() if isinstance(column, dict) else column for column in value.values()]
    return [dict(zip(value, cells, strict=True)) for cells in itertools.zip_longest(*columns)]


def _json(file: IO[str], is_header: IsHeader, by_line: bool) -> Iterator[Record]:
    """The first line tells JSON Lines from JSON, since either is found under either name."""
    head = [file.readline(_CHUNK)]
    while _is_filler(head[-1]):
        head.append(file.readline(_CHUNK))
    first = head[-1].strip()
    if first.startswith("[") or first == "{" or not (by_line or first.endswith("}")):
        records = _json_values(head[-1], file)
    else:
        head[-1] += "" if head[-1].endswith(("\n", "\r")) else file.readline()
        records = _json_lines(itertools.chain(head, file))
    start = list(itertools.islice(records, 2))
    rows = _unwrapped(start[0][1], is_header) if len(start) == 1 else None
    return itertools.chain(start, records) if rows is None else enumerate(rows, 1)


def _sheets(path: Path) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with open(path, "rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        return {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in sheets}
    except CalamineError as error:
        raise ValueError(f"it is not a workbook that can be read ({error})") from None


def _first_sheet(path: Path, is_header: IsHeader) -> list[list[Any]]:
    sheets = _sheets(path)
    found = [name for name, rows in sheets.items() if any(map(is_header, rows[:_HEADER_WITHIN]))]
    if found[1:]:
        logger.warning("%s: only the sheet %r is read, not %s", path, found[0], ", ".join(map(repr, found[1:])))
    return sheets[found[0]] if found else max(sheets.values(), key=len)


def _spreadsheet(path: Path, is_header: IsHeader) -> Iterator[Record]:
    rows = _first_sheet(path, is_header)
    # A workbook has no integers: 7 is stored as 7.0.
    whole = ([int(c) if isinstance(c, float) and c.is_integer() else c for c in cells] for cells in rows)
    return _under_header(enumerate(whole, 1), is_header)


def _parquet(path: Path) -> Iterator[Mapping[str, Any]]:
    import pyarrow.parquet as parquet

    with parquet.ParquetFile(path) as file:
        for batch in file.iter_batches(1024):
            yield from batch.to_pylist()


def _data_set(source: str) -> Any:
    """A folder written by `save_to_disk`, or `hf:NAME` for `load_dataset`; either may end in `:SPLIT`."""
    import datasets

    name, split = source.removeprefix(HUB_PREFIX), ""
    if not os.path.isdir(name) and ":" in name:
        name, split = name.rsplit(":", 1)
    data = datasets.load_dataset(name) if source.startswith(HUB_PREFIX) else datasets.load_from_disk(name)
    if not isinstance(data, Mapping):
        return data
    if split not in data and (split or len(data) > 1):
        raise ValueError(f"name one of its splits ({', '.join(data)}) after a colon, as in {name}:{next(iter(data))}")
    return data[split or next(iter(data))]


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    codec = "utf-8-sig" if (encoding or "utf8").lower().replace("-", "") == "utf8" else encoding
    try:
        "".encode(codec or "")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a text encoding; try gbk, big5 or utf-16") from None
    try:
        with opener(path, "rt", encoding=codec) as file:
            yield file
    except UnicodeError:
        raise ValueError(
            f"it is not {encoding or 'UTF-8'} text. Name its encoding: --encoding gbk for a CSV from Chinese Excel, "
            '--encoding utf-16 for "Unicode text"'
        ) from None
    except (EOFError, gzip.BadGzipFile) as error:
        raise ValueError(f"it is not a whole gzip file ({error})") from None


def _decoded(path: Path, suffix: str, encoding: str | None, is_header: IsHeader) -> Iterator[Record]:
    with open_text(path, encoding) as file:
        if suffix in (".csv", ".tsv"):
            yield from _delimited(file, is_header)
        elif suffix in (".json", ".jsonl", ".ndjson"):
            yield from _json(file, is_header, by_line=suffix != ".json")
        else:
            yield from _text(file, is_header)


def read_records(source: Any, encoding: str | None, is_header: IsHeader) -> Iterator[Record]:
    """`source` is a file, a `datasets` set or its name, a DataFrame, or any rows."""
    if hasattr(source, "to_dict") and hasattr(source, "iloc"):
        source = source.to_dict("records")
    if not isinstance(source, str | os.PathLike):
        return enumerate(source, 1)
    name, path = str(source), Path(source)
    if not path.is_file() and (name.startswith(HUB_PREFIX) or path.is_dir() or os.path.isdir(name.rpartition(":")[0])):
        return enumerate(_data_set(name), 1)
    if not path.exists():
        raise FileNotFoundError(f"{source}: no such file")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in SPREADSHEETS:
        return _spreadsheet(path, is_header)
    if suffix == ".parquet":
        return enumerate(_parquet(path), 1)
    if suffix not in ("", ".txt", ".text", ".csv", ".tsv", ".json", ".jsonl", ".ndjson"):
        raise ValueError(f"{suffix} files cannot be read; use .csv, .tsv, .xlsx, .xls, .json, .jsonl, .parquet or .txt")
    return _decoded(path, suffix, encoding, is_header)


def split_table(text: str) -> list[list[str]]:
    """The cells of a table that is pasted or saved as text. Commas come last, since amounts hold them too."""
    lines = re.sub(r"\Asep=.\n", "", text).splitlines(keepends=True)
    filled = [line for line in lines if line.strip()]
    delimiter = next((mark for mark in "\t;|" if 2 * sum(mark in line for line in filled) >= len(filled)), ",")
    rows = []
    for number, cells in _delimited_rows(iter(lines), delimiter):
        if isinstance(cells, Exception):
            raise ValueError(f"row {number}: {cells}")
        if not (delimiter == "|" and re.fullmatch("[-: ]+", "".join(cells))):  # Markdown's rule
            rows.append(cells)
    return rows


def read_table(path: str | os.PathLike[str], encoding: str | None = None) -> list[list[Any]]:
    """All the cells of a CSV, a TSV or a workbook's first table, for the table system."""
    try:
        if Path(path).suffix.lower() in SPREADSHEETS:
            return _first_sheet(Path(path), lambda cells: not all(map(is_blank, cells)))
        with open_text(Path(path), encoding) as file:
            return split_table(file.read())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
