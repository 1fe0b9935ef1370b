"""What the networks are told about each token besides its id, and a word-overlap ranking of a page's facts.

Six thousand questions are too few for a small encoder to learn that "2015" is the later of the question's two years, or
that a cell is the sum of those above it. Such things are computed here and embedded, as in TAPAS.
"""

from __future__ import annotations

import math
import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

import numpy as np

from .facts import MONTHS, Fact, Page, amount_of, is_number, year_of

FEATURE_SIZES = {
    "role": 8,
    "match": 4,
    "shape": 64,
    "year": 9,
    "fact_fit": 21,
    "column_fit": 21,
    "place": 17,
    "total": 5,
    "size": 6,
    "fact_cue": 14,
    "fact_order": 5,
    "column_cue": 14,
    "column_order": 5,
}
MAX_COLUMNS, MAX_QUESTION_WORDS = 12, 64

_STOP_WORDS = frozenset(
    "a an and are as at be been by did do does during for from had has have how in is it its much of on or our s that "
    "the their there this to was we were what which with".split()
)
_CUES = {word: number for number, word in enumerate("of to from than and in for by per over".split(), 2)}
_CUES |= dict.fromkeys("is was were are did".split(), 12) | dict.fromkeys("with versus vs minus exceed".split(), 13)


@lru_cache(maxsize=65536)
def stem(word: str) -> int:
    """A hash shared by a word's inflections; 0 for punctuation and stop words."""
    if is_number(word):
        word = word.strip("-%")
        word = word.rstrip("0").rstrip(".") if "." in word else word
    elif word in _STOP_WORDS or not word.isalpha():
        return 0
    else:
        word = (word[:-3] + "y" if word.endswith("ies") else word).rstrip("s")
        word = word.removesuffix("ing").removesuffix("ed").removesuffix("e")[:7] if len(word) > 4 else word
    return zlib.crc32(word.encode()) + 1


def stems(text: str) -> frozenset[int]:
    return frozenset(map(stem, text.split())) - {0}


_AGGREGATES = stems("total sum average mean highest lowest largest smallest maximum minimum")
_CALCULATIONS = _AGGREGATES | stems("change difference ratio percent percentage")
_SPAN = re.compile(r"\b(?:from|between) (\d{4}) (?:to|and) (\d{4})\b")


def number_shape(word: str) -> int:
    """1 for a year; above that the count of digits, and whether there is a point, a percent sign, a minus."""
    if year_of(word):
        return 1
    digits = min(len(word.strip("-%").split(".")[0].lstrip("0")), 6)
    return 8 + 8 * digits + 4 * ("." in word) + 2 * word.endswith("%") + word.startswith("-")


def last_year(text: str) -> int:
    return next(filter(None, map(year_of, reversed(text.split()))), 0)


def is_day(words: Sequence[str], index: int) -> bool:
    before = [word for word in words[max(0, index - 2) : index] if word != "."]
    return len(words[index]) <= 2 and words[index].isdigit() and bool(before) and before[-1] in MONTHS


def sentence_years(words: Sequence[str]) -> list[int]:
    """For each word the year it is, or that it is an amount of ("$ 5 and $ 7 in 2014 and 2015 , respectively")."""
    result = [year_of(word) for word in words]
    years = [i for i, year in enumerate(result) if year]
    amounts = [i for i, word in enumerate(words) if not result[i] and is_number(word) and not is_day(words, i)]
    if not years:
        return result
    paired = "respectively" in words and len(amounts) % len(years) == 0
    for order, index in enumerate(amounts):
        after = [i for i in years if index < i <= index + 8]
        before = [i for i in years if i < index]
        result[index] = result[years[order % len(years)] if paired else (after or before[::-1] or years)[0]]
    return result


def size_ranks(words: Sequence[str | None]) -> list[int]:
    """Among some amounts: 1 the only one, 2 the largest, 3 the second, 4 any other, 5 the smallest; 0 for None."""
    sizes = [abs(float(word.rstrip("%"))) if word else None for word in words]
    order = sorted({size for size in sizes if size is not None}, reverse=True)
    ranks: dict[float | None, int] = {None: 0}
    if order:
        ranks |= {order[0]: 1} if len(order) == 1 else {order[1]: 3, order[0]: 2, order[-1]: 5}
    return [ranks.get(size, 4) for size in sizes]


def _sum_marks(values: Sequence[float | None]) -> list[bool]:
    """Which values are the sum of the two or more just before them, or, for the first, of all after it."""
    marks = [False] * len(values)
    filled = [(index, value) for index, value in enumerate(values) if value]
    running = np.cumsum([0.0, *(value for _, value in filled)])
    for order, (index, value) in enumerate(filled):
        sums = running[order] - running[max(0, order - 30) : max(0, order - 1)]
        if order == 0 and len(filled) > 2:
            sums = running[-1:] - value
        marks[index] = bool((abs(sums - value) <= 1e-3 * abs(value)).any())
    return marks


def _fits(
    names: Sequence[frozenset[int]], scores: Sequence[float], question: frozenset[int], of_question: bool
) -> np.ndarray:
    """Buckets 1..20: the share of each name (or of the question) that is matched, and its rank among its kind."""
    best = sorted(set(scores), reverse=True)[:3]
    fits = np.zeros(len(names) + 1, dtype=np.int64)  # the last entry answers index -1
    for index, (name, score) in enumerate(zip(names, scores, strict=True)):
        share = len(name & question) / max(1, len(question if of_question else name))
        level = 4 if share == 1 else math.ceil(3 * share)
        fits[index] = 1 + 4 * level + (best.index(score) if score in best and share else 3)
    return fits


class PageIndex:
    """What is known of a page before any question. A *unit* is a row or a sentence: rows first, in page order."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.rows = len(page.table)
        self.sentences = page.sentence_facts()
        self.keys = [f"table_{row}" for row in range(self.rows)] + [fact.key for fact in self.sentences]
        self.stems = [stems(name) for name in page.row_names] + [stems(fact.text) for fact in self.sentences]
        self.cell_stems = [stems(" ".join(row[1:])) for row in page.cells]
        self.column_stems = [stems(name) for name in page.column_names]
        self.frequency = Counter(word for unit in self.stems + self.column_stems for word in unit)
        self.has_amount = [
            any(is_number(word) and not year_of(word) and not is_day(words, i) for i, word in enumerate(words))
            for words in (fact.text.split() for fact in self.sentences)
        ]
        self.encoded: dict[object, Any] = {}  # the tokenizer's cache, which lives as long as the page

    @cached_property
    def totals(self) -> np.ndarray:
        """[rows, columns]: 1, plus 1 if the cell sums its column, plus 2 if it sums its row."""
        grid = [
            [float(a.rstrip("%")) if (a := amount_of(cell)) else None for cell in row[1:]] for row in self.page.cells
        ]
        if self.page.has_header:
            grid[0] = [None] * len(grid[0])
        totals = np.ones((self.rows, self.page.width), dtype=np.int64)
        totals[:, 1:] += np.array([_sum_marks(column) for column in zip(*grid, strict=True)]).T
        totals[:, 1:] += 2 * np.array([_sum_marks(row) for row in grid])
        return totals

    @cached_property
    def sizes(self) -> np.ndarray:
        """[rows, columns]: each amount's `size_ranks` in its column."""
        grid = [[amount_of(cell) for cell in row] for row in self.page.cells]
        if self.page.has_header:
            grid[0] = [None] * len(grid[0])
        return np.array([size_ranks(column) for column in zip(*grid, strict=True)]).T

    def place(self, row: int, column: int) -> int:
        """First, second, inner or last, down and across."""
        top = int(self.page.has_header)
        down = 3 if row == self.rows - 1 else min(max(row - top, 0), 2)
        return 1 + 4 * down + (3 if column == self.page.width - 1 else min(max(column - 1, 0), 2))

    def sentence(self, unit: int) -> Fact:
        return self.sentences[unit - self.rows]


class Query:
    """A canonical question against a page: the overlap of every unit and column with it. Linear in the page."""

    def __init__(self, question: str, index: PageIndex) -> None:
        self.question, self.index = question, index
        self.whole_rows = False  # whether only the table operators can answer
        self.years = sorted({year for word in question.split() if (year := year_of(word))})
        asked = stems(question)
        weights = {word: math.log(1 + len(index.stems) / (index.frequency[word] + 0.5)) for word in asked}

        words = question.split()[:MAX_QUESTION_WORDS]
        self._weights, self._content = weights, [(i, stem(word)) for i, word in enumerate(words) if stem(word)]
        self._cues = list(accumulate((_CUES.get(word, 0) for word in words), lambda old, new: new or old, initial=1))

        def overlap(words: frozenset[int]) -> float:
            return sum(weights[word] for word in sorted(words & asked))

        rows = index.rows
        scores = [overlap(unit) for unit in index.stems]
        columns = [overlap(name) for name in index.column_stems]
        row_fits = _fits(index.stems[:rows], scores[:rows], asked, of_question=False)[:-1]
        self.unit_fit = np.concatenate([row_fits, _fits(index.stems[rows:], scores[rows:], asked, of_question=True)])
        self.column_fit = _fits(index.column_stems, columns, asked, of_question=False)
        self.columns: tuple[int, ...] | None = None
        if len(columns) > MAX_COLUMNS + 1:
            self.columns = tuple(sorted(sorted(range(1, len(columns)), key=lambda c: -columns[c])[:MAX_COLUMNS]))

        self.scores = np.array(scores, dtype=np.float64)
        for row in range(rows):
            name = index.stems[row]
            self.scores[row] += overlap(index.cell_stems[row] - name) / 2 + len(name & asked) / max(1, len(name))
            self.scores[row] += 2 * (stem("total") in name) + (row in (1, rows - 1))
        self.scores[rows:] *= [1.0 if has_amount else 0.3 for has_amount in index.has_amount]
        self.scores[rows:] += 2 * np.array(index.has_amount)

    def shortlist(self, max_rows: int, max_sentences: int) -> list[int]:
        """The units worth a network's time, in page order. The first row is always among them."""
        rows = self.index.rows
        order = np.argsort(-self.scores, kind="stable")
        chosen = [*order[order < rows][:max_rows], *order[order >= rows][:max_sentences]]
        return sorted({int(unit) for unit in chosen} | ({0} if rows else set()))

    def mentions(self, names: Mapping[int, frozenset[int]], count: int) -> np.ndarray:
        """Where the question mentions each name, which settles the order of operands in "the ratio of A to B".

        Returns [count + 1, 2]: the word that leads up to the mention (of, to, from, …), and whether the mention is
        the only one (1), the first (2), between others (3) or the last (4). Unnamed rows, and row -1, are zero.
        """
        found = {}
        for key, name in names.items():
            best, run, start = (0.0, 0), 0.0, 0
            for position, word in self._content:
                start, run = position if not run else start, run + self._weights[word] if word in name else 0.0
                best = (run, start) if run > best[0] else best
            if best[0]:
                found[key] = best
        strongest = sorted(found.values(), reverse=True)[:3]
        starts = [start for weight, start in strongest if weight >= strongest[0][0] / 3]
        result = np.zeros((count + 1, 2), dtype=np.int64)
        for key, (_, start) in found.items():
            before, after = start > min(starts), start < max(starts)
            result[key] = self._cues[start], (3 if after else 4) if before else (2 if after else 1)
        return result

    def spans_a_column(self) -> bool:
        """Whether it asks for the total, average or extreme of one column, and names no row or sentence."""
        index, asked = self.index, stems(self.question)
        columns = [name for name in index.column_stems if name & asked]
        if len(columns) != 1 or not asked & _AGGREGATES or asked & (_CALCULATIONS - _AGGREGATES - columns[0]):
            return False
        rows = frozenset().union(*index.stems[1 : index.rows], *index.cell_stems[1:])
        elsewhere = rows.union(*index.stems[index.rows :])
        return stem("total") not in rows and not elsewhere & (asked - columns[0] - _AGGREGATES)

    def unanswerable(self) -> str | None:
        """Why the page plainly cannot answer the question, if so."""
        index, asked = self.index, stems(self.question)
        rows = index.page.cells[int(index.page.has_header) :]
        if not any(index.has_amount) and not any(
            is_number(word) for row in rows for cell in row[1:] for word in cell.split()
        ):
            return "the table and the text hold no amounts"
        known = set(index.frequency).union(*index.cell_stems, stems(index.page.caption_fact().text))
        if index.rows:
            known |= stems(" ".join(index.page.cells[0]))
        if not asked & (known | _CALCULATIONS):
            return "the question names nothing that is on the page"
        dated = any(year_of(word) for name in index.page.column_names + index.page.row_names for word in name.split())
        span = _SPAN.search(self.question)
        if dated and span and (absent := [year for year in span.groups() if stem(year) not in known]):
            return f"the page has no figures for {' or '.join(absent)}"
        return None

    def year_relation(self, years: np.ndarray) -> np.ndarray:
        """How each year stands to those of the question; 0 where there is no year."""
        if not self.years:
            return np.where(years > 0, 1, 0)
        first, last = self.years[0], self.years[-1]
        cases = [years == 0, (years == first) & (first == last), years == first, years == last]
        cases += [(years > first) & (years < last), years == first - 1, years == last + 1]
        return np.select(cases, [0, 2, 3, 4, 5, 6, 7], default=8)
