"""FinQA's programs: `subtract(5829, 5735), divide(#0, 5735)`. Parsing, printing and exact execution."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

from .equations import apply
from .facts import is_number, number_value

ARITHMETIC = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "exp": "^"}
TABLE_OPERATORS = ("table_sum", "table_average", "table_max", "table_min")
OPERATORS = (*ARITHMETIC, "greater", *TABLE_OPERATORS)
CONSTANTS = {
    **{f"const_{n}": Fraction(n) for n in (*range(1, 11), 100, 1000, 10**4, 10**5, 10**6, 10**7, 10**9)},
    "const_m1": Fraction(-1),
}
END = "EOF"

_NAMES = "|".join(OPERATORS)
# A row name may hold commas and brackets, so a step ends only where the next one, or the program, does.
_STEP = re.compile(rf"\s*({_NAMES})\((.*?), ?([^,()]*)\)\s*(?:,(?=\s*(?:{_NAMES})\()|$)", re.S)

Result = Fraction | str  # `greater` gives "yes" or "no"
RowReader = Callable[[str], Sequence[Fraction]]


class ProgramError(ValueError):
    """A program that is ill-formed or has no value."""


class Step(NamedTuple):
    operator: str
    first: str
    second: str


Program = tuple[Step, ...]


def parse_program(text: str) -> Program:
    steps: list[Step] = []
    position = 0
    while position < len(text) or not steps:
        match = _STEP.match(text, position)
        if match is None:
            raise ProgramError(f"expected a step such as 'add(1, 2)' at character {position} of {text!r}")
        steps.append(Step(match[1], match[2].strip(), match[3].strip()))
        position = match.end()
    return tuple(steps)


def format_program(program: Program) -> str:
    return ", ".join(f"{operator}({first}, {second})" for operator, first, second in program)


def program_tokens(program: Program) -> list[str]:
    """The form that FinQA's evaluator reads: `["subtract(", "5829", "5735", ")", "EOF"]`."""
    return [token for operator, first, second in program for token in (f"{operator}(", first, second, ")")] + [END]


def operand_value(operand: str) -> Fraction:
    """The value of a number or constant. Commas are dropped and `%` divides by 100."""
    if operand in CONSTANTS:
        return CONSTANTS[operand]
    word = operand.removeprefix("const_").replace(",", "").replace(" ", "")
    if not is_number(word):
        raise ProgramError(f"{operand!r} is not a number")
    return number_value(word)


def finqa_rows(table: Sequence[Sequence[str]]) -> RowReader:
    """FinQA's reading of a row: the last of that name, every cell a number once `$` and `( … )` are gone."""

    def read(name: str) -> list[Fraction]:
        for row in reversed(table):
            if row and row[0].strip() == name:
                return [operand_value(cell.replace("$", "").split("(")[0]) for cell in row[1:]]
        raise ProgramError(f"the table has no row named {name!r}")

    return read


def _aggregate(operator: str, values: Sequence[Fraction]) -> Fraction:
    if not values:
        raise ProgramError(f"{operator} of a row without numbers")
    total = sum(values, Fraction(0))
    return dict(zip(TABLE_OPERATORS, (total, total / len(values), max(values), min(values)), strict=True))[operator]


def _operand(text: str, results: Sequence[Result]) -> Fraction:
    if not text.startswith("#"):
        return operand_value(text)
    if not text[1:].isdecimal() or int(text[1:]) >= len(results):
        raise ProgramError(f"{text} is not the result of an earlier step")
    value = results[int(text[1:])]
    if isinstance(value, str):
        raise ProgramError(f"{text} is {value!r}, not a number")
    return value


def execute(program: Program, rows: RowReader | None = None) -> Result:
    """The last step's result. Raises `ProgramError` for a division by zero, an unknown row and the like."""
    results: list[Result] = []
    for operator, first, second in program:
        if operator in TABLE_OPERATORS:
            results.append(_aggregate(operator, (rows or finqa_rows([]))(first)))
            continue
        left, right = _operand(first, results), _operand(second, results)
        if operator == "greater":
            results.append("yes" if left > right else "no")
            continue
        try:
            results.append(apply(ARITHMETIC[operator], left, right))
        except (ArithmeticError, ValueError) as error:
            raise ProgramError(f"{operator}({first}, {second}) has no value: {error}") from error
    if not results:
        raise ProgramError("the program is empty")
    return results[-1]


def matches_answer(result: Result, answer: float | str) -> bool:
    """FinQA's test: equal after rounding to five decimals. On an exact tie its floats may round either way."""
    if isinstance(result, str) or answer in ("yes", "no"):
        return result == answer
    try:
        tie = (result * 10**5).denominator == 2 and abs(result - Fraction(str(answer))) == Fraction(1, 200000)
        # Beyond 1e9 a float no longer holds five decimals.
        return tie or abs(round(float(result), 5) - float(answer)) <= 1e-15 * abs(float(answer))
    except OverflowError:
        return False
