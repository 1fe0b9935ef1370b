"""Dimensional analysis of an equation, from the measure words of its problem: 元 + 千克 is seldom right.

People leave much unsaid ("一支5元" is 元 per 支), so a number has several readings, and each has a cost.
"""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from .equations import Equation, fold
from .quantities import Quantity

# A dimension is an integer with a digit for each kind of unit, so that multiplying units is adding. None fits any.
Readings = dict[int | None, int]  # dimension: cost
_UNSAID, _MISMATCH, _WORST = 1, 2, 4
_MOST_READINGS = 32  # a long product would otherwise have millions

_LENGTH = "千米|公里|厘米|分米|毫米|米|[kcdm]?m(?![a-z])"
_POWERS = {
    rf"立方(?:{_LENGTH})?|(?:{_LENGTH})\^?3|毫?升|ml": 3,
    rf"平方(?:{_LENGTH})?|(?:{_LENGTH})\^?2|公顷|亩": 2,
    _LENGTH: 1,
}
_OTHERS = (
    "吨|千克|公斤|克|斤|k?g(?![a-z])",
    "美?元|角|块?钱",
    "个?(?:小时|星期|月)|(?<![)%])时间?|分钟|(?<=每)分|秒|天|周|年(?!级)",
    "[人名位]|个(?:人|同学|学生|小?朋友|工人)",
    "个?班",
    "个?箱",
    "个?筐",
    "辆|车",
    *"个只本棵张条台件支页盆间袋盒瓶排行组套桶包次岁头朵块根",
)
_DIMENSIONS = [*_POWERS.values(), *(32**place for place in range(1, len(_OTHERS) + 1))]
_UNIT = re.compile(f" ?[万亿]?(?:{'|'.join(f'({words})' for words in (*_POWERS, *_OTHERS))})", re.IGNORECASE)
_CLAUSE_END = re.compile("[，,。;?!]")
_EACH = re.compile("每一?|(?<![0-9.第这同])[一1]|/")
_LEAVES_UNSAID = re.compile("比|各|平均|单价|票价|速度|分别")
_ASKS = re.compile("多少(?!少)|(?<!之)几(?!分之)")
_ASKS_RATIO = re.compile("分之几(?![米吨千小])|多少[%倍]|几[倍折成%]")


class Units(NamedTuple):
    given: dict[Fraction, Readings]
    asked: Readings


def _unit(text: str, at: int) -> int | None:
    match = _UNIT.match(text, at)
    return _DIMENSIONS[(match.lastindex or 0) - 1] if match else None


def _cheapest(readings: Iterable[tuple[int | None, int]]) -> Readings:
    kept: Readings = {}
    for dimension, cost in sorted(readings, key=lambda reading: reading[1]):
        if cost < _WORST and len(kept) < _MOST_READINGS:
            kept.setdefault(dimension, cost)
    return kept


def _readings(text: str, start: int, end: int, unit: int | None, present: set[int]) -> Readings:
    """`unit`, over the units of the problem that its clause names with 每 or 一, or over one that it leaves unsaid."""
    if unit is None:
        return {None: 0}
    before, after = _CLAUSE_END.split(text[:start])[-1], _CLAUSE_END.split(text[end:], 1)[0]
    clause = f"{before}#{after}"
    named = {
        below: match[0][0] == "每" and match.end() <= len(before) and not re.search("[0-9]", before[match.end() :])
        for match in _EACH.finditer(clause)
        if (below := _unit(clause, match.end())) in present - {unit} and below
    }
    stated = unit - sum(below for below, sure in named.items() if sure)
    unsaid = 0 if _LEAVES_UNSAID.search(clause) else _UNSAID
    others = [(stated - below, 0 if below in named else unsaid) for below in present - {unit} if unit or below in named]
    return _cheapest([(stated, 0), (unit - sum(named), 0), (unit, _UNSAID), *others])


def read_units(text: str, quantities: Sequence[Quantity]) -> Units:
    units = [_unit(text, quantity.end) for quantity in quantities]
    asks = [] if (ratio := _ASKS_RATIO.search(text)) else list(_ASKS.finditer(text))
    asked = _unit(text, asks[0].end()) if len(asks) == 1 else None
    present, given = {unit for unit in (*units, asked) if unit}, dict[Fraction, Readings]()
    for (value, kind, start, end, _), unit in zip(quantities, units, strict=True):
        if unit is None and (
            kind in ("fraction", "percent", "discount") or {":", "倍"} & set(text[start - 1 : end + 1])
        ):
            unit = None if "利率" in text else 0
        readings = _readings(text, start, end, unit, present) | ({0: 0} if value in (1, 2) else {})  # also constants
        given[value] = _cheapest([*given.get(value, {}).items(), *readings.items()])
    return Units(given, _readings(text, *asks[0].span(), asked, present) if asked else {0 if ratio else None: 0})


def _added(first: Readings, second: Readings) -> Readings:
    return _cheapest(
        (kept, ours + theirs + _MISMATCH * (None not in (a, b) and a != b))
        for a, ours in first.items()
        for b, theirs in second.items()
        for kept in {a, b} - {None} or {None}
    )


def misfit(equation: Equation, units: Units) -> int:
    """0 if the units work out as they are written; 1 for each that is unsaid and 2 for each mismatch, up to 4."""
    constant: Readings = {0: 0}

    def node(name: str, *operands: Readings) -> Readings:
        first, second = operands[0], operands[-1]
        if name in ("+", "-"):  # the 1 of "one tree more" has its neighbour's unit
            return second if first is constant else first if second is constant else _added(first, second)
        if name not in ("*", "/"):
            return first if name in ("ceil", "floor", "round") else {None: 0}
        return _cheapest(
            (None if a is None or b is None else a + b if name == "*" else a - b, ours + theirs)
            for a, ours in first.items()
            for b, theirs in second.items()
        )

    result = fold(equation, lambda value: constant if value == 1 else units.given.get(value, constant), node)
    return min(_added(result, units.asked).values(), default=_WORST)
