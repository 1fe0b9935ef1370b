"""Carry an analogue's equation over to a sibling: a problem in nearly the same words, with other numbers."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from .layers import COPY

# The share of their words that two texts must have in common. An equation with a constant that its text lacks states
# a fact, such as a rate or a formula, and that holds in looser wording too. So does what a user took care to teach.
SIBLING, SIBLING_WITH_FACT = 0.8, 0.6
TAUGHT, TAUGHT_WITH_FACT = 0.6, 0.4
_WORD = re.compile(r"[a-z]+|[^\W\d_]")
_SIGN = re.compile("[-+*×÷^]|/(?![\u4e00-\u9fff])")
_ASKS = re.compile("(?s).*(?:多少|几)(?!钱)(.*)")
_CLAUSE_END = re.compile("[，,。.、;?!]")
_BEFORE, _AFTER = (1.5, 1.0, 0.7, 0.4), (2.0, 2.5, 2.5, 0.8)  # a word's weight, by its distance


class Transfer(NamedTuple):
    equation: tuple[Any, ...]
    value: Fraction
    overlap: float
    source: Any  # the analogue's reading
    numbers: dict[Fraction, Fraction]  # the new for each of the analogue's


def _gaps(reading: Any) -> list[str]:
    """The text before, between and after the quantities."""
    edges = [0, *(edge for quantity in reading.quantities for edge in (quantity.start, quantity.end)), None]
    return [reading.text[start:end].lower() for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _overlap(first: Any, second: Any) -> float:
    ours, theirs = (Counter(_WORD.findall(" ".join(_gaps(reading)))) for reading in (first, second))
    return 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1)


def _contexts(reading: Any) -> list[Counter[tuple[bool, str]]]:
    """For each quantity, the weighted words on either side of it in its clause."""

    def side(after: bool, words: Sequence[str], weights: Sequence[float]) -> dict[tuple[bool, str], Any]:
        return {(after, word): weight for word, weight in reversed(list(zip(words, weights, strict=False)))}

    gaps = [[_WORD.findall(clause) for clause in _CLAUSE_END.split(gap)] for gap in _gaps(reading)]
    pairs = zip(gaps, gaps[1:], strict=False)
    return [Counter(side(False, left[-1][::-1], _BEFORE) | side(True, right[0], _AFTER)) for left, right in pairs]


def _align(source: Any, reading: Any) -> list[int]:
    """For each quantity of `source`, the one that plays its part in `reading`. Pairs swap while that fits better."""
    ours = _contexts(reading)
    scores = np.array([[(theirs & context).total() for context in ours] for theirs in _contexts(source)], float)
    for i, j in np.ndindex(*scores.shape):
        z, x = source.quantities[i], reading.quantities[j]
        scores[i, j] += (z.value == x.value) + 0.5 * (z.kind == x.kind) + 0.5 * (i == j)
    count, scores = len(scores), np.pad(scores, [(0, len(ours) - len(scores)), (0, 0)])  # the rest play no part
    places, before = list(range(len(scores))), None
    while places != before:
        before = places.copy()
        for i, j in itertools.combinations(range(len(places)), 2):
            if scores[i, places[j]] + scores[j, places[i]] > scores[i, places[i]] + scores[j, places[j]] + 1e-9:
                places[i], places[j] = places[j], places[i]
    return places[:count]


def _unit(gap: str) -> set[str]:
    """The word that a gap starts with, if any; 3个小时 are 3小时."""
    return {word[0]} if (word := _WORD.match(re.sub("^个(?=小时|月|星期)", "", gap.lstrip()))) else set()


def _asked(reading: Any) -> str:
    """The text after the last question word."""
    return asks[1] if (asks := _ASKS.match(reading.text)) else ""


def _asks_for_given(asking: Any, giving: Any) -> bool:
    """Whether one text asks for the unit of the other's only quantity, and not for that of its own."""
    unit = _CLAUSE_END.split(_asked(asking))[0].strip().lower()
    ours, theirs = (_gaps(one)[1].lstrip().startswith(unit) for one in (asking, giving))
    return len(giving.quantities) == 1 and theirs and not ours


def _match(source: Any, reading: Any, equation: tuple[Any, ...]) -> dict[Fraction, Fraction] | None:
    """The new value for each old one; None where the two texts differ in a way that would change the equation."""
    theirs, ours = _gaps(source), _gaps(reading)
    if _SIGN.findall("".join(theirs)) != _SIGN.findall("".join(ours)):
        return None
    if len(_unit(_asked(source)) | _unit(_asked(reading))) > 1:
        return None
    matched: dict[Fraction, Fraction] = {}
    percents: dict[Fraction, Fraction] = {}  # an equation may write 80% as 80/100
    places = _align(source, reading)
    # A number more is no part of the sum only if it counts something else.
    spare = [_unit(gap) for at, gap in enumerate(ours[1:]) if at not in places]
    if any(not unit or unit == _unit(gap) for unit in spare for gap in theirs[1:]):
        return None
    for (index, z), at in zip(enumerate(source.quantities), places, strict=True):
        x, units = reading.quantities[at], _unit(theirs[index + 1]) | _unit(ours[at + 1])
        doubtful = matched.setdefault(z.value, x.value) != x.value
        if z.value in equation and (doubtful or len(units) > 1):
            return None
        if z.kind == x.kind == "percent" and 100 * z.value not in (1, 100):
            percents[100 * z.value] = 100 * x.value
    return percents | matched


def transfer(tokenizer: Any, analogue: Any, reading: Any) -> Transfer | None:
    """The analogue's equation on the numbers of `reading`; None if they are no siblings, or it gives no answer."""
    spare = len(reading.quantities) - np.count_nonzero(analogue.solved.question[:, 1 + COPY])
    if not 0 <= spare <= analogue.taught:
        return None
    source = tokenizer.read(analogue.question)
    plain, with_fact = (TAUGHT, TAUGHT_WITH_FACT) if analogue.taught else (SIBLING, SIBLING_WITH_FACT)
    if (overlap := _overlap(source, reading)) < with_fact:
        return None
    equation = tokenizer.read_equation(analogue.equation, source)
    if analogue.taught and _asks_for_given(source, reading) and _asks_for_given(reading, source):  # the way back
        back = tokenizer.invert(equation, source.quantities[0].value, reading.quantities[0].value)
        value = tokenizer.value_of(back) if back else None
        return None if value is None else Transfer(back, value, overlap, source, {})
    if (matched := _match(source, reading, equation)) is None:
        return None
    constants = {symbol for symbol in equation if not isinstance(symbol, str)} - matched.keys() - {1}
    if overlap < plain and not constants:
        return None
    carried = tuple(matched.get(symbol, symbol) for symbol in equation)
    if (value := tokenizer.value_of(carried)) is None:
        return None
    plausible = tokenizer.is_plausible(value, reading.text) or carried == equation
    return Transfer(carried, value, overlap, source, matched) if plausible else None
