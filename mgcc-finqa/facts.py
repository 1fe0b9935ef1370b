"""A page of a report as facts: its sentences, its rows, and its cells as "the ROW of COLUMN is VALUE".

FinQA spells a page `$ -1234 ( 1234 )` and `5% ( 5 % )`, in lower case; a person writes `$(1,234)` and `5%`.
`canonical` maps both to one spelling, and every fact's text is built from it alone.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from .quantities import find_quantities

ROW_NAME, COLUMN_NAME, VALUE, SENTENCE = "row_name", "column_name", "value", "sentence"
FIRST_YEAR, LAST_YEAR = 1950, 2050
_MONTH_NAMES = "january february march april may june july august september october november december".split()
MONTHS = frozenset([*_MONTH_NAMES, *(name[:3] for name in _MONTH_NAMES), "sept"])
MAX_NAME_WORDS, MAX_COLUMN_WORDS, MAX_CELL_WORDS, MAX_SENTENCE_WORDS = 20, 10, 12, 110

_MONTH = "|".join(sorted(MONTHS))
_DIGITS = r"(?:\d+(?:\.\d+)?|\.\d+)"
_NUMBER = re.compile(rf"-?{_DIGITS}%?")
_WORD = re.compile(r"(?:(?<![\w%)])-)?(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)%?|[^\W\d_]+|\S")
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"[€£¥₹]", "$"),
        (r"[\u2010-\u2012\u2212]", "-"),
        (r"(?<!\w)\u2013(?=\$?\d)", "-"),
        (r"[\u2013\u2014]", " - "),
        (r"\u2019", "'"),
        (r"(?<=[a-z.]) 2019s\b", "'s"),  # FinQA prints some punctuation as its code point
        (r"\b201[cd]|[\u201c\u201d]", " "),
        (r"(?<=\d),(?=\d{3}(?!\d))", ""),
        (rf"(\b(?:{_MONTH})(?: ?\.)? [0-3]?\d)((?:19|20)\d\d)\b", r"\1 \2"),  # "december 312018"
        (r"% \( -?[\d.]* ?% \)", "%"),
        (rf"-({_DIGITS}) \( \1 \)", r"-\1"),
        (r"(?<=\d) %", "%"),
        (rf"\$ ?\( ?({_DIGITS}) ?\)", r"$ -\1"),
        (r"(?<![\w ])-\$ ?(?=\d)|(?<=[a-z:] )-\$(?=\d)", "$ -"),
    ]
]
# A cell that is one number, grouped in any country's way: 1 234, 1'234, 1,23,456, 1.234,50, 1.5E+06, 32-.
_CELL_NUMBER = re.compile(
    r"""^(?P<before>[($€£¥₹\ ]*)(?P<minus>-\ ?)?
    (?P<digits>(?P<decimal_comma>(?:\d{1,3}(?:[.\ ]\d{3})+|\d+),\d{1,2})
      | (?:\d{1,3}(?:[\ ']\d{3})+|\d{1,2}(?:,\d\d)+,\d{3}|\d+)(?:\.\d+)?(?P<power>[eE][-+]\d\d?)?)
    (?P<trailing_minus>-)?(?P<after>[)%€\ ]*)$""",
    re.VERBOSE | re.ASCII,
)
_SCALES = {"thousand": 3, "k": 3, "million": 6, "m": 6, "billion": 9, "b": 9, "bn": 9}
_SCALED = re.compile(rf"(\$ |)(-?{_DIGITS}) ({'|'.join(_SCALES)})", re.ASCII)
_BRACKETED = re.compile(rf"(\$ )?\( (\$ )?({_DIGITS})(%?) \)( %)?")
_EMPTY = re.compile(r"[-$%*. ]*|n / a|na|nm|n \. m \.|nan|none|nil")
_AMOUNT = re.compile(rf"(?:\$ )?(-?{_DIGITS}%?)(?: \( \w \)| \*| [x$]| (?:{'|'.join(_SCALES)}))*")
_SENTENCE_END = re.compile(
    r"(?<=[.!?])\s+(?=[A-Z“\"])|(?<= [.!?])\s+(?=[a-z])|(?<=[a-z%]{2}[.!?])\s+|\n\s*\n|\n(?=\s*[-•*] )"
)
_ABBREVIATION = re.compile(r"\b(?:inc|corp|co|ltd|no|vs|approx|mr|ms|dr|u\.s|jan|feb|aug|sept?|oct|nov|dec) ?\.$", re.I)


def canonical(text: str) -> str:
    """`text` as lower-case words with single spaces between; a number, with its sign and `%`, is one word."""
    text = " ".join(unicodedata.normalize("NFKC", text).lower().split())
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return " ".join(_WORD.findall(text))


def _plain_number(match: re.Match[str]) -> str:
    digits = match["digits"]
    if match["decimal_comma"]:
        digits = digits.replace(".", "").replace(",", ".")
    plain = format(Decimal(re.sub("[, ']", "", digits)), "f") if match["power"] else re.sub("[, ']", "", digits)
    return f"{match['before']}{'-' if match['minus'] or match['trailing_minus'] else ''}{plain}{match['after']}"


def _same_scale(cells: list[str]) -> list[str]:
    """Spell amounts out in full where a row mixes scales, as in "$ 1.2 million" beside "$ 900 thousand"."""
    found = [_SCALED.fullmatch(cell) for cell in cells]
    if len({_SCALES[match[3]] for match in found if match}) < 2:
        return cells
    return [
        f"{m[1]}{Decimal(m[2]).scaleb(_SCALES[m[3]]):f}" if m else cell for m, cell in zip(found, cells, strict=True)
    ]


def canonical_cell(cell: str) -> str:
    """Like `canonical`, but `(32)` is -32, and a dash or "n/a" is empty."""
    text = canonical(_CELL_NUMBER.sub(_plain_number, unicodedata.normalize("NFKC", cell).strip()))
    if match := _BRACKETED.fullmatch(text):
        return f"{'$ ' if match[1] or match[2] else ''}-{match[3]}{'%' if match[4] or match[5] else ''}"
    return "" if _EMPTY.fullmatch(text) else text


def is_number(word: str) -> bool:
    return len(word) <= 30 and word.isascii() and _NUMBER.fullmatch(word) is not None


def year_of(word: str) -> int:
    """The year that `word` could be, or 0."""
    return (
        int(word)
        if len(word) == 4 and word.isascii() and word.isdigit() and FIRST_YEAR <= int(word) <= LAST_YEAR
        else 0
    )


@lru_cache(maxsize=65536)
def number_value(word: str) -> Fraction:
    """The exact value of a word for which `is_number` holds; `%` divides by 100."""
    digits = word.lstrip("-")
    value = find_quantities("0" + digits if digits[0] == "." else digits)[0].value
    return -value if word[0] == "-" else value


def amount_of(cell: str) -> str | None:
    """The number in a canonical cell that holds one number and nothing else but units and footnote marks."""
    match = _AMOUNT.fullmatch(cell)
    return match[1] if match and is_number(match[1]) else None


def split_sentences(text: str) -> list[str]:
    sentences: list[str] = []
    for part in filter(None, (" ".join(part.split()) for part in _SENTENCE_END.split(text))):
        if sentences and _ABBREVIATION.search(sentences[-1][-12:]):
            sentences[-1] += " " + part
        else:
            sentences.append(part)
    return sentences


class Span(NamedTuple):
    """Characters `start:end` of a fact's text; `column` is the table column they come from, or -1."""

    role: str
    start: int
    end: int
    column: int = -1


@dataclass(frozen=True)
class Fact:
    key: str  # FinQA's label of the row or sentence: table_3, text_0
    text: str
    spans: tuple[Span, ...]
    row: int = -1
    column: int = -1

    @classmethod
    def of_text(cls, key: str, text: str, role: str = SENTENCE) -> Fact:
        return cls(key, text, (Span(role, 0, len(text)),))

    def span_text(self, role: str) -> str:
        return " ".join(self.text[span.start : span.end] for span in self.spans if span.role == role)


def _fact(key: str, parts: Sequence[str | tuple[str, str, int]], row: int = -1, column: int = -1) -> Fact:
    """Join template words (strings) and (role, text, column) parts, recording where the latter land."""
    text, spans = "", []
    for part in parts:
        words = part if isinstance(part, str) else part[1]
        if words:
            text += " " if text else ""
            if not isinstance(part, str):
                spans.append(Span(part[0], len(text), len(text) + len(words), part[2]))
            text += words
    return Fact(key, text, tuple(spans), row, column)


def _shorten(text: str, limit: int) -> str:
    """Cut from the middle: a long name ends with what tells it from its neighbours, such as the year."""
    words = text.split()
    return text if len(words) <= limit else " ".join(words[: limit // 2] + words[limit // 2 - limit :])


class Page:
    """A table, its first row the header, and the sentences around it. Both stay as given, to be quoted as evidence."""

    def __init__(self, table: Sequence[Sequence[str]] = (), sentences: Sequence[str] = (), title: str = "") -> None:
        self.width = max(map(len, table), default=0)
        self.table = [[*row, *[""] * (self.width - len(row))] for row in table] if self.width else []
        self.sentences = list(sentences)
        self.title = title
        self.transposed = False  # whether `table` is the given one turned on its side
        self.may_turn = False  # FinQA's programs name rows, so its tables stay as they are

    def turned(self) -> Page:
        """Columns as rows, since the table operators work along rows."""
        page = Page(list(zip(*self.table, strict=True)), self.sentences, self.title)
        page.transposed, page.may_turn = not self.transposed, self.may_turn
        return page

    @classmethod
    def from_finqa(cls, record: Mapping[str, Any]) -> Page:
        table, before, after = (record.get(key) or [] for key in ("table", "pre_text", "post_text"))
        if not isinstance(table, list) or not all(isinstance(part, list) for part in (*table, before, after)):
            raise ValueError("in FinQA's format `table` is a list of rows, and `pre_text` and `post_text` are lists")
        return cls(
            [["" if cell is None else str(cell) for cell in row] for row in table], list(map(str, before + after))
        )

    @cached_property
    def cells(self) -> list[list[str]]:
        return [[canonical(row[0]), *_same_scale(list(map(canonical_cell, row[1:])))] for row in self.table]

    @cached_property
    def has_header(self) -> bool:
        """False when the first row already holds amounts."""
        first = [cell for cell in self.cells[0][1:] if cell] if self.cells else []
        return not first or not all(amount_of(cell) and not year_of(cell) for cell in first)

    @cached_property
    def row_names(self) -> list[str]:
        return [_shorten(row[0], MAX_NAME_WORDS) for row in self.cells]

    @cached_property
    def column_names(self) -> list[str]:
        """Header cells, less the opening words that all share ("year ended december 31 ,")."""
        if not self.cells or not self.has_header:
            return [""] * self.width
        names = [cell.split() for cell in self.cells[0][1:]]
        while len(names) > 1 and all(len(name) > 1 and name[0] == names[0][0] for name in names):
            if year_of(names[0][0]):
                break
            names = [name[1:] for name in names]
        return ["", *(_shorten(" ".join(name), MAX_COLUMN_WORDS) for name in names)]

    def sentence_facts(self) -> list[Fact]:
        """One fact a sentence; a very long sentence gives several, under one key."""
        facts = []
        for index, sentence in enumerate(self.sentences):
            words = canonical(sentence).split()
            for start in range(0, len(words), MAX_SENTENCE_WORDS):
                facts.append(Fact.of_text(f"text_{index}", " ".join(words[start : start + MAX_SENTENCE_WORDS])))
        return facts

    def caption_fact(self) -> Fact:
        """The title and the header's first cell, which is where units are given."""
        corner = self.row_names[0] if self.cells and self.has_header else ""
        return Fact.of_text("table_0", _shorten(f"{canonical(self.title)} {corner}".strip(), MAX_NAME_WORDS))

    def row_fact(self, row: int, columns: Sequence[int] | None = None) -> Fact:
        """`ROW | VALUE | VALUE`. The retriever reads rows below the header, so column names are not repeated."""
        header = row == 0 and self.has_header
        parts: list[Any] = [(ROW_NAME, self.caption_fact().text if header else self.row_names[row], -1)]
        for column in range(1, self.width) if columns is None else columns:
            text = self.column_names[column] if header else _shorten(self.cells[row][column], MAX_CELL_WORDS)
            parts += ["|", (COLUMN_NAME if header else VALUE, text, column)]
        return _fact(f"table_{row}", parts, row)

    def cell_facts(self, row: int, columns: Sequence[int] | None = None) -> list[Fact]:
        """One fact for each filled cell of a row; the header row has none."""
        if row == 0 and self.has_header:
            return []
        facts = []
        for column in range(1, self.width) if columns is None else columns:
            if value := _shorten(self.cells[row][column], MAX_CELL_WORDS):
                name = self.column_names[column]
                parts: list[Any] = ["the", (ROW_NAME, self.row_names[row], -1), "of" if name else ""]
                parts += [(COLUMN_NAME, name, column), "is", (VALUE, value, column)]
                facts.append(_fact(f"table_{row}", parts, row, column))
        return facts

    def row_values(self, row: int) -> list[Fraction]:
        """A row's amounts, for the table operators: no empty cells, no words, no Total or Change column."""
        amounts = {column: amount for column in range(1, self.width) if (amount := amount_of(self.cells[row][column]))}
        plain = [column for column in amounts if not {"total", "change"} & set(self.column_names[column].split())]
        return [number_value(amounts[column]) for column in (plain if len(plain) > 1 else amounts)]
