"""What the families of composed problems share. A wording has `[x|y]` choices, X for a party and # for an amount."""

import random
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from tokenization.equation_parser import parse_expression
from tokenization.equations import evaluate

from ..language import TEMPLATES

ASK = "[多少|多少|几]"
UNDO = str.maketrans("+-", "-+")


class Composed(NamedTuple):
    facts: list[str]
    question: str
    equation: str


@cache
def scenes(name: str) -> list[list[str]]:
    lines = (TEMPLATES / "scenes" / f"{name}.txt").read_text("utf-8").splitlines()
    return [line.split(";") for line in lines if not line.startswith("#")]


def value_of(expression: str) -> Fraction:
    return evaluate(parse_expression(expression))


def whole_amount(expression: str) -> int:
    if (value := value_of(expression)) <= 0 or value.denominator > 1:
        raise ValueError("not a whole amount")
    return int(value)


def say(wording: str, party: str, amount: object, unit: str) -> str:
    return wording.replace("X", party).replace("#", f"{amount}{unit}")


def draw_size(rng: random.Random) -> int:
    """An amount that many shares divide."""
    return rng.randint(2, 12) * rng.choice([2, 3, 4, 5, 6, 8, 10, 12, 20, 30, 60])


def draw_share(rng: random.Random) -> str:
    if rng.random() < 0.4:
        return f"{rng.choice([10, 15, 20, 25, 30, 40, 50, 60, 75, 80])}%"
    below = rng.choice([3, 4, 5, 6, 7, 8, 9, 10])
    return f"({Fraction(rng.randrange(1, below), below)})"
