"""Order a problem's equations by their values, and gather what the confidence in the best is computed from."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from .transfer import Transfer

IMPLAUSIBLE = 0.05  # what is left of the probability of a negative amount, or of half a person
FAMILIAR, SAME = 0.85, 0.1  # the probabilities at which the network is sure, and takes two problems for one kind
# How much each of the tokenizer's `oddities` lowers an equation's log odds against its rivals. These are a conditional
# logit fitted on validation data, rounded.
PENALTIES = {
    "unused": 1.5,
    "echo": 1.7,
    "not_whole": 1.0,
    "finer_than_given": 1.7,
    "recurring": 0.9,
    "ratio_over_one": 1.7,
    "units": 1.6,
}


class Ranked(NamedTuple):
    """A value, the likeliest equation that gives it, and the summed probability of all that do."""

    value: Fraction
    equation: tuple[Any, ...]
    probability: float
    oddity: float
    carried: bool = False  # over from the analogue, against the network


def rank(tokenizer: Any, reading: Any, equations: Sequence[tuple[tuple[Any, ...], float]]) -> list[Ranked]:
    """`equations` come with their probabilities, the likeliest first. Oddities only move probability between rivals."""
    by_value: dict[Fraction, Ranked] = {}
    oddities = tokenizer.oddities(reading.text, reading.quantities)
    for equation, probability in equations:
        if (value := tokenizer.value_of(equation)) is None:
            continue
        if (earlier := by_value.get(value)) is None:
            marks = oddities(equation, value)
            earlier = Ranked(value, equation, 0.0, sum(PENALTIES[name] * mark for name, mark in marks.items()))
        share = 1 if tokenizer.is_plausible(value, reading.text) else IMPLAUSIBLE
        by_value[value] = earlier._replace(probability=earlier.probability + share * probability)
    odds = [one._replace(probability=one.probability * math.exp(-one.oddity)) for one in by_value.values()]
    scale = sum(one.probability for one in by_value.values()) / (sum(one.probability for one in odds) or 1)
    return sorted((one._replace(probability=scale * one.probability) for one in odds), key=lambda one: -one.probability)


def overrule(
    tokenizer: Any, ranked: Sequence[Ranked], carried: Transfer, unaided: Sequence[Ranked]
) -> Sequence[Ranked]:
    """Put the carried equation first if the network, `unaided`, fails on the analogue: then that has taught it news."""
    # On the new numbers, so that a value that was right by chance does not count.
    values = [tokenizer.value_of(tuple(carried.numbers.get(s, s) for s in one.equation)) for one in unaided]
    known = sum(one.probability for one, value in zip(unaided, values, strict=True) if value == carried.value)
    if known >= (0.5 if carried.overlap >= 0.9 else 0.05):
        return ranked
    halved = [one._replace(probability=one.probability / 2) for one in ranked]
    probability = 0.5 + sum(one.probability for one in halved if one.value == carried.value)
    first = Ranked(carried.value, carried.equation, probability, 0.0, carried=True)
    return [first, *(one for one in halved if one.value != carried.value)]


def _shape(equation: tuple[Any, ...], reading: Any) -> list[Any]:
    given = [quantity.value for quantity in reading.quantities]
    return [None if symbol in given else symbol for symbol in equation]


def follows(best: Ranked, reading: Any, lesson: Sequence[Any]) -> bool:
    """Whether the answer has one of a taught equation's constants."""
    return any(isinstance(s, Fraction) and s != 1 and s in lesson for s in _shape(best.equation, reading))


def is_familiar(alone: Sequence[Ranked], reading: Any, theirs: Sequence[Ranked], source: Any) -> bool:
    """Whether the network is sure of a problem unaided, and does not take the analogue for the same kind."""
    if not alone or alone[0].probability < FAMILIAR or alone[0].oddity >= PENALTIES["unused"]:
        return False
    shape = _shape(alone[0].equation, reading)
    return sum(one.probability for one in theirs if _shape(one.equation, source) == shape) < SAME


def evidence(ranked: Sequence[Ranked], reading: Any) -> dict[str, float]:
    """What the confidence is a logistic function of; `config.calibration` holds the weights."""
    probability = min(max(ranked[0].probability, 1e-6), 1 - 1e-4)
    used = [symbol for symbol in ranked[0].equation if not isinstance(symbol, str)]
    given = [quantity.value for quantity in reading.quantities if quantity.kind != "word"]
    return {
        "bias": 1.0,
        "log_odds": math.log(probability / (1 - probability)),
        "rival": ranked[1].probability / probability if len(ranked) > 1 else 0.0,
        "unused": float(any(value not in used for value in given)),
        "length": math.log(len(used)),
        "oddity": ranked[0].oddity,
        "carried": float(ranked[0].carried),
    }
