"""Answer accuracy: the exact value of the prediction against the row's answer, within 1e-4. Every row counts."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from tokenization.answers import TOLERANCE, read_answer
from tokenization.equation_parser import parse_equation
from tokenization.equations import count_operators
from tokenization.quantities import find_quantities

from .problems import Problem

SURE = 0.9


def is_right(prediction: Fraction | float | str | None, answer: str) -> bool:
    """A prediction is a value, or an answer or equation as text. What cannot be read, on either side, is wrong."""
    try:
        value = read_answer(prediction) if isinstance(prediction, str) else prediction
        return value is not None and abs(Fraction(value) - read_answer(answer)) <= TOLERANCE
    except ValueError:
        return False


def interval(right: int, total: int) -> list[float]:
    """Wilson's 95% interval."""
    z = 1.96
    middle = (right + z * z / 2) / (total + z * z)
    half = z * math.sqrt(right * (total - right) / max(total, 1) + z * z / 4) / (total + z * z)
    return [round(max(middle - half, 0.0), 4), round(min(middle + half, 1.0), 4)]


def _length(problem: Problem) -> str:
    try:
        count = count_operators(parse_equation(problem.equation, find_quantities(problem.question)))
    except ValueError:
        return "unknown"
    return "4+" if count >= 4 else str(count)


def _figures(marks: Sequence[bool]) -> dict[str, Any]:
    right, total = sum(marks), len(marks)
    return {"accuracy": right / max(total, 1), "right": right, "total": total, "interval": interval(right, total)}


def mark(problems: Sequence[Problem], results: Sequence[dict[str, Any]]) -> list[bool]:
    pairs = zip(problems, results, strict=True)
    return [is_right(result.get("exact", result["value"]), row.answer or row.equation) for row, result in pairs]


def summarise(problems: Sequence[Problem], results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Accuracy overall, by the gold equation's number of operators, and among answers with confidence ≥ 0.9."""
    marks, lengths = mark(problems, results), [_length(problem) for problem in problems]
    by_length = {
        length: _figures([right for right, other in zip(marks, lengths, strict=True) if other == length])
        for length in sorted(set(lengths))
    }
    sure = [right for right, result in zip(marks, results, strict=True) if result.get("confidence", 0) >= SURE]
    unsolved = sum(result["value"] is None for result in results)
    return _figures(marks) | {"unsolved": unsolved, "by_length": by_length, "confident": _figures(sure)}


def score(model: Any, problems: Sequence[Problem], **options: Any) -> dict[str, Any]:
    """Solve `problems` with `model.solve`'s options, and summarise."""
    return summarise(problems, model.solve([problem.question for problem in problems], raw=True, **options))
