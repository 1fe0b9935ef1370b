"""Equations as prefix tuples of operators and exact numbers: evaluate them, and show them to people."""

import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction

from .quantities import format_number

Symbol = str | Fraction
Equation = tuple[Symbol, ...]

MAX_EXPONENT = 1000
MAX_BITS = 2048


class EquationError(ValueError):
    """An equation that cannot be read or has no value."""


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    bits = max(base.numerator.bit_length(), base.denominator.bit_length()) - 1
    if abs(exponent) > MAX_EXPONENT or bits * abs(exponent) > MAX_BITS:
        raise EquationError(f"result too large: an exponent is at most {MAX_EXPONENT}, a result {MAX_BITS} bits")
    if exponent.denominator == 1:
        return base**exponent.numerator
    if base < 0:
        raise EquationError("root of a negative number")
    if not base:
        return base ** (1 if exponent > 0 else -1)
    import sympy

    if exponent.denominator <= MAX_EXPONENT:
        above, below = (sympy.integer_nthroot(part, exponent.denominator) for part in base.as_integer_ratio())
        if above[1] and below[1]:
            return Fraction(int(above[0]), int(below[0])) ** exponent.numerator
    return Fraction(str(sympy.Float(sympy.Rational(base), 20) ** sympy.Float(sympy.Rational(exponent), 20)))


def _whole(value: Fraction) -> int:
    if value.denominator != 1:
        raise EquationError(f"{format_number(value)} is not a whole number")
    return value.numerator


def _round(value: Fraction, places: Fraction) -> Fraction:
    """Halves round away from zero, as at school."""
    scale = _power(Fraction(10), Fraction(_whole(places)))
    return math.floor(abs(value) * scale + Fraction(1, 2)) / scale * (-1 if value < 0 else 1)


_FUNCTIONS: dict[str, Callable[..., Fraction | int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
    "ceil": math.ceil,
    "floor": math.floor,
    "mod": operator.mod,
    "gcd": lambda a, b: math.gcd(_whole(a), _whole(b)),
    "lcm": lambda a, b: math.lcm(_whole(a), _whole(b)),
    "max": max,
    "min": min,
    "round": _round,
}
ARITY = {name: 1 if name in ("ceil", "floor") else 2 for name in _FUNCTIONS}
PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}


def apply(name: str, *operands: Fraction) -> Fraction:
    """One exact operation. Only an irrational root is rounded, to 20 digits."""
    try:
        result = _FUNCTIONS[name](*operands)
    except ZeroDivisionError:
        raise EquationError("division by zero") from None
    if max(result.numerator.bit_length(), result.denominator.bit_length()) > MAX_BITS:
        raise EquationError(f"result too large: more than {MAX_BITS} bits")
    return Fraction(result) if isinstance(result, int) else result


def fold[T](equation: Equation, leaf: Callable[..., T], node: Callable[..., T]) -> T:
    """Reduce an equation from left to right: `leaf(operand)` for each operand, `node(operator, *results)` above."""
    pending: list[tuple[str, list[T]]] = []
    for index, symbol in enumerate(equation, 1):
        if isinstance(symbol, str) and symbol in ARITY:
            pending.append((symbol, []))
            continue
        result = leaf(symbol)
        while pending and len(pending[-1][1]) + 1 == ARITY[pending[-1][0]]:
            name, operands = pending.pop()
            result = node(name, *operands, result)
        if pending:
            pending[-1][1].append(result)
        elif index == len(equation):
            return result
        else:
            break
    raise EquationError("operators and operands do not pair up")


def evaluate(equation: Equation) -> Fraction:
    return fold(equation, lambda value: value, apply)


def count_operators(equation: Equation) -> int:
    return sum(isinstance(symbol, str) for symbol in equation)


def _show(value: Fraction, shown: Mapping[Fraction, str]) -> tuple[str, int]:
    text = shown.get(value)
    if text is None:
        text = format_number(value)
        text = f"({text})" if "/" in text or "-" in text else text
    return text, 4


def _join(name: str, *operands: tuple[str, int]) -> tuple[str, int]:
    if name not in PRECEDENCE:
        bare = (text[1:-1] if level == 4 and text[0] + text[-1] == "()" else text for text, level in operands)
        return f"{name}({', '.join(bare)})", 4
    (left, left_level), (right, right_level), level = *operands, PRECEDENCE[name]
    left = f"({left})" if left_level < level + (name == "^") else left
    right = f"({right})" if right_level <= level else right
    return left + name + right, level


def to_infix(equation: Equation, shown: Mapping[Fraction, str] | None = None) -> str:
    """The equation as people write it; `shown` gives the problem's own spelling of its numbers."""
    return fold(equation, lambda value: _show(value, shown or {}), _join)[0]


def to_steps(equation: Equation, shown: Mapping[Fraction, str] | None = None) -> list[str]:
    """One line for each operation, in the order of working: `240*0.8 = 192`."""
    steps: list[str] = []
    spelling = shown or {}
    fractions = any("/" in text for text in spelling.values())

    def node(name: str, *operands: tuple[Fraction, tuple[str, int]]) -> tuple[Fraction, tuple[str, int]]:
        value = apply(name, *(operand[0] for operand in operands))
        result = str(value) if fractions and abs(value) < 1 else format_number(value)
        line = f"{_join(name, *(operand[1] for operand in operands))[0]} = {result}"
        if line not in steps:
            steps.append(line)
        return value, (f"({result})" if "/" in result or "-" in result else result, 4)

    fold(equation, lambda value: (value, _show(value, spelling)), node)
    return steps
