"""FinQA's three measures, as plain functions of one question."""

import math
import operator
from collections.abc import Collection, Sequence
from typing import Any

from tokenization.programs import (
    TABLE_OPERATORS,
    Program,
    ProgramError,
    execute,
    finqa_rows,
    matches_answer,
    parse_program,
)

_FUNCTIONS: dict[str, Any] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "exp": pow,
}


def is_execution_correct(predicted: str, table: Sequence[Sequence[str]], answer: float | str) -> bool:
    """The program is run again by FinQA's rules. An empty or broken one is wrong."""
    try:
        return matches_answer(execute(parse_program(predicted), finqa_rows(table)), answer)
    except ProgramError:
        return False


def _expression(program: Program) -> tuple[bool, Any]:
    """Whether the program ends in a comparison, and its last value over one symbol for each distinct operand string."""
    import sympy

    results: dict[str, Any] = {}
    for number, (name, first, second) in enumerate(program):
        if name in TABLE_OPERATORS:
            value = sympy.Symbol(f"{name}({first})")
        else:
            left, right = (results[text] if text.startswith("#") else sympy.Symbol(text) for text in (first, second))
            value = _FUNCTIONS.get(name, operator.sub)(left, right)
        results[f"#{number}"] = value
    return program[-1].operator == "greater", value


def is_program_correct(predicted: str, gold: str) -> bool:
    """Equal after symbolic simplification: `add(a, b)` is `add(b, a)`, but `100` is not `const_100`."""
    import sympy

    try:
        ours, theirs = parse_program(predicted), parse_program(gold)
        (compares, left), (gold_compares, right) = _expression(ours), _expression(theirs)
    except ProgramError, KeyError:
        return False
    known = {operand for step in theirs for operand in step[1:]}
    if compares != gold_compares or any(o not in known and not o.startswith("#") for step in ours for o in step[1:]):
        return False
    return bool(left == right or sympy.cancel(left - right) == 0)


def recall_at(k: int, retrieved: Sequence[str], gold: Collection[str]) -> float:
    """The share of the gold facts among the first `k` distinct ones retrieved."""
    return len(set(list(dict.fromkeys(retrieved))[:k]) & set(gold)) / len(set(gold)) if gold else 0.0


def margin(values: Sequence[float]) -> float:
    """Half the width of the 95% interval of a mean. Given per-question differences, it compares two systems."""
    mean = sum(values) / len(values)
    return 1.96 * math.sqrt(sum((value - mean) ** 2 for value in values)) / len(values)
