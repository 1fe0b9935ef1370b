"""Answers: reading a stated one, writing one in the form asked for, and whether a value could be one."""

import math
import re
from collections.abc import Callable, Sequence
from fractions import Fraction

from .equation_parser import parse_equation
from .equations import Equation, EquationError, evaluate
from .quantities import Quantity, find_quantities, format_number
from .units import misfit, read_units

TOLERANCE = Fraction(1, 10**4)

_PERCENT = re.compile(
    r"百分之几|百分之多少|多少%|几%|[)_]%|百分[比数率]|(?<![频功效汇])率(?!提|降|比).{0,4}(多少|=|几|\(|_|$)|percent"
)
_FRACTION = re.compile("几分之几|分数|what fraction")
_COUNT = re.compile(r"(?:多少|几)(?:[名位人只本棵辆张条头台件支枝朵页匹盆盏把间座颗个](?!小时|月|百|十))")
_NEGATIVE = re.compile("温|℃|负|海拔|记[作为]|temperature")


def read_answer(text: str) -> Fraction:
    """The value of an answer: an expression, or one quantity with or without its unit."""
    try:
        return evaluate(parse_equation(text))
    except EquationError:
        if len(quantities := find_quantities(text)) == 1:
            return quantities[0].value
        raise EquationError(f"the answer {text[:40]!r} is not one number") from None


def check_answer(value: Fraction, answer: str) -> None:
    """Raise if an equation's value contradicts its stated answer. 3.33 for 10/3 is rounded, not wrong."""
    rounded = re.fullmatch(r"-?[0-9]+\.([0-9]{2,3})", answer.strip())
    allowed = Fraction(1, 2 * 10 ** len(rounded[1])) if rounded else TOLERANCE
    if abs(value - read_answer(answer)) > allowed:
        raise EquationError(f"the equation gives {format_number(value)}, but the answer is {answer}")


def _asked(text: str) -> str:
    """The clause that asks: the last with a question word, or else the last."""
    clauses = [clause for clause in re.split(r"[，,。;?!]|\.(?![0-9])", text.lower()) if clause.strip()] or [""]
    return next((clause for clause in reversed(clauses) if re.search("多少|几|求|how|what", clause)), clauses[-1])


def write_answer(value: Fraction, text: str, quantities: Sequence[Quantity]) -> str:
    """`value` as a person would answer `text`: 25% for 百分之几, 3/8 for 几分之几, 8折 for 几折."""
    asked, kinds = _asked(text), {quantity.kind for quantity in quantities}

    def decimal(number: Fraction) -> str:
        written = format_number(number)
        return format_number(round(number, 2)) if "/" in written else written

    if "几分之几" not in asked and _PERCENT.search(asked):
        return decimal(value * 100) + "%"
    if 0 < value < 1 and (unit := re.search("(?:几|多少)([折成])(?![人本])", asked)):
        return decimal(value * 10) + unit[1]
    if value.denominator > 10**6 and "/" in format_number(value):
        return f"{float(value):.10g}"
    if _FRACTION.search(asked) or ("fraction" in kinds and not kinds & {"decimal", "percent"}):
        return str(value)
    return format_number(value)


def is_plausible(value: Fraction, text: str) -> bool:
    """False for a negative amount, and for a count of people or things that is not whole."""
    if value < 0:
        return bool(_NEGATIVE.search(text))
    if value.denominator == 1:
        return True
    asked = _asked(text)
    return "平均" in asked or not _COUNT.search(asked)


def _places(value: Fraction) -> float:
    """How many decimal places write it; infinite for a recurring decimal."""
    return next((places for places in range(7) if 10**places % value.denominator == 0), math.inf)


def oddities(text: str, quantities: Sequence[Quantity]) -> Callable[[Equation, Fraction], dict[str, float]]:
    """For an equation and its value, the marks of a wrong one. A right one may have any of them, but less often."""
    asked, values, units = _asked(text), [quantity.value for quantity in quantities], read_units(text, quantities)
    ratio = bool(_PERCENT.search(asked) or _FRACTION.search(asked) or re.search("几[折成]", asked))
    given = max((_places(q.value) for q in quantities if q.kind in ("integer", "decimal")), default=0)

    def marks(equation: Equation, value: Fraction) -> dict[str, float]:
        places = _places(value)
        return {
            "unused": len({q.value for q in quantities if q.kind != "word"} - {1, *equation}),
            "echo": value in (0, *values),
            "not_whole": places > 0 and not ratio,
            "finer_than_given": given < places < math.inf and not ratio,
            "recurring": min(math.log(value.denominator), 7) if places == math.inf else 0,
            "ratio_over_one": ratio and value >= 1,
            "units": misfit(equation, units),
        }

    return marks
