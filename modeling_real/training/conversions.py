"""Ask for the answer in another unit, or give an amount in one, with the equation to match."""

import random
import re
from fractions import Fraction

from tokenization.equation_parser import parse_equation
from tokenization.equations import Equation, evaluate
from tokenization.quantities import clean_text, find_quantities, format_number

from .variations import Written, write

_STEPS = (  # the larger unit, the smaller, and how many of these make one of those
    "千米/米/1000 米/厘米/100 米/分米/10 分米/厘米/10 厘米/毫米/10 吨/千克/1000 千克/克/1000 元/角/10 万元/元/10000 "
    "小时/分钟/60 分钟/秒/60 升/毫升/1000 升/立方厘米/1000 立方米/升/1000 立方米/立方分米/1000 立方分米/立方厘米/1000 "
    "公顷/平方米/10000 平方米/平方分米/100 平方分米/平方厘米/100 平方米/平方厘米/10000"
)
_PAIRS = [(large, small, Fraction(count)) for large, small, count in (step.split("/") for step in _STEPS.split())]
_UNIT = "|".join(sorted({unit for pair in _PAIRS for unit in pair[:2]}, key=lambda unit: (-len(unit), unit)))
_ASKED = re.compile(f"(?:多少|几)({_UNIT})(?=[\u4e00-\u9fff]{{0,2}}[?。]?$)(?!每|钟|钱)")
_GIVEN = re.compile(f"({_UNIT})(?![0-9/每钟钱半])")


def _others(unit: str) -> list[tuple[str, str, Fraction]]:
    """The neighbouring units, each with the operator and the number that convert `unit` to it."""
    smaller = [(small, "*", count) for large, small, count in _PAIRS if large == unit]
    return smaller + [(large, "/", count) for large, small, count in _PAIRS if small == unit]


def _is_usual(value: Fraction, unit: str) -> bool:
    """Whether people would write this amount in this unit."""
    most = {"角": 50, "分米": 100, "毫米": 200, "分钟": 200, "秒": 200, "厘米": 900}.get(unit, 20000)
    return Fraction(1, 5) <= value <= most and 100 % value.denominator == 0


def convert_units(text: str, written: str, rng: random.Random) -> Written | None:
    """None if the problem has no unit to change, or converts or rounds already."""
    text = clean_text(text)
    quantities = find_quantities(text)
    equation, values = parse_equation(written, quantities), [quantity.value for quantity in quantities]
    if {"ceil", "floor", "round", *(count for _, _, count in _PAIRS)} & {*equation} or re.search("保留|精确", text):
        return None
    options: list[tuple[str, Equation]] = []
    if asked := _ASKED.search(text):
        for unit, sign, count in _others(asked[1]):
            if _is_usual(evaluate(changed := (sign, *equation, count)), unit):
                options += 3 * [(text[: asked.start(1)] + unit + text[asked.end(1) :], changed)]
    for value, kind, start, end, _ in quantities:
        given = _GIVEN.match(text, end)
        alone = values.count(value) == 1 and not re.search(f"(?:{_UNIT}|[每第到至~、-])$", text[:start])
        # The old unit must remain, to tell the answer's. 1 and 2 also stand in equations as constants.
        remains = given and re.findall(_UNIT, re.sub("[平立]方", "", text)).count(re.sub("[平立]方", "", given[1])) > 1
        if given and remains and alone and kind in ("integer", "decimal") and value in {*equation} - {1, 2}:
            for unit, sign, count in _others(given[1]):
                new = evaluate((sign, value, count))
                back = ("/" if sign == "*" else "*", new, count)
                if _is_usual(new, unit) and new not in (*values, *equation, count):
                    changed = tuple(s for symbol in equation for s in (back if symbol == value else (symbol,)))
                    options.append((text[:start] + format_number(new) + unit + text[given.end() :], changed))
    if not options:
        return None
    text, changed = rng.choice(options)
    return text, write(changed, find_quantities(text))
