"""Problems put together at random from single facts, so that only reading solves them: no story implies an equation."""

import random
import re
import zlib

from tokenization.equation_parser import parse_expression
from tokenization.equations import count_operators, evaluate
from tokenization.quantities import find_quantities

from ..language import choose
from .comparisons import comparison
from .parts import parts
from .rates import go_on, replan, together
from .stocks import changes, purchase

MAX_OPERATORS = 5
FAMILIES = {comparison: 50, purchase: 13, changes: 8, parts: 15, replan: 5, go_on: 5, together: 4}


def compose(rng: random.Random) -> tuple[int, tuple[str, str]]:
    """A problem, and a number that it shares with those of its structure. Raises `ValueError` for an unfit draw."""
    facts, question, equation = (family := rng.choices([*FAMILIES], [*FAMILIES.values()])[0])(rng)
    text = choose("".join(fact + rng.choice("，，，。") for fact in facts) + question + "？", rng)
    values, parsed = [quantity.value for quantity in find_quantities(text)], parse_expression(equation)
    values.append(answer := evaluate(parsed))
    if len(set(values)) < len(values) or count_operators(parsed) - text.count("(") > MAX_OPERATORS or answer <= 0:
        raise ValueError("ambiguous, too long or trivial")
    return zlib.crc32(f"{family.__name__}{len(values)}{re.sub('[0-9.%]+', '', equation)}{'比' in question}".encode()), (
        text,
        equation,
    )
