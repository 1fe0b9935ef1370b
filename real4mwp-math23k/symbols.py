"""The first 256 ids of every REAL vocabulary: all that an equation can be written with, and a number's features."""

import math
from fractions import Fraction

from .equations import ARITY

PAD, UNK, CLS, SEP, MASK, BOS, NO_ANSWER, COPIED = range(8)
FIRST_OPERATOR, FIRST_SLOT, FIRST_DIGIT, POINT, FIRST_LAST_DIGIT, FIRST_CONSTANT = 8, 32, 64, 74, 75, 96
NUM_SYMBOLS = 256
NUM_KINDS, NUM_SIZES, NUM_RANKS = 16, 80, 40
MAX_QUANTITIES = FIRST_DIGIT - FIRST_SLOT
MAX_CONSTANTS = NUM_SYMBOLS - FIRST_CONSTANT
MAX_COPIED = 8  # constants without an id that one problem may take from its analogues

OPERATORS = list(ARITY)
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[BOS]", "[NO_ANSWER]", "[COPIED]"]
SLOT_TOKENS = [f"[N{index}]" for index in range(MAX_QUANTITIES)]
KINDS = ["text", "operator", "constant", "integer", "decimal", "fraction", "percent", "word", "discount"]

_EXACT = [*range(32), 60, 90, 100, 180, 360, 365, 1000, 10000, Fraction(1, 2), Fraction("3.14")]
_EXACT_SIZES = {Fraction(value).as_integer_ratio(): index for index, value in enumerate(_EXACT, 1)}


def symbol_tokens() -> list[str]:
    tokens = [f"[S{index}]" for index in range(NUM_SYMBOLS)]
    tokens[: len(SPECIAL_TOKENS)] = SPECIAL_TOKENS
    tokens[FIRST_OPERATOR : FIRST_OPERATOR + len(OPERATORS)] = [f"[{name}]" for name in OPERATORS]
    tokens[FIRST_SLOT:FIRST_DIGIT] = SLOT_TOKENS
    return tokens


def symbol_roles(num_constants: int) -> str:
    """One letter for each id, from which the network derives the grammar.

    `1`, `2`: an operator of that arity; `s`: a slot; `c`: a constant; `d`, `p`, `l`: a digit, the point and the last
    digit of a constant that is spelled out; `b`: the start; `n`: no answer; `-`: never written.
    """
    roles = ["-"] * NUM_SYMBOLS
    roles[BOS], roles[NO_ANSWER] = "b", "n"
    roles[FIRST_OPERATOR : FIRST_OPERATOR + len(OPERATORS)] = map(str, ARITY.values())
    roles[FIRST_SLOT : FIRST_LAST_DIGIT + 10] = "s" * MAX_QUANTITIES + "d" * 10 + "p" + "l" * 10
    roles[FIRST_CONSTANT : FIRST_CONSTANT + num_constants] = "c" * num_constants
    return "".join(roles)


def size_of(value: Fraction) -> int:
    """A class below `NUM_SIZES`: the value itself where it often has a meaning (7, 12, 60), else its magnitude."""
    above, below = ratio = value.as_integer_ratio()
    if exact := _EXACT_SIZES.get(ratio):
        return exact
    if above < 0:
        return 43
    if below == 1 and 1900 <= above <= 2050:
        return 44
    if above < below:
        return 45 + (above == 1)
    return 47 + 16 * (below > 1) + min(int(2 * math.log10(above // below)), 15)
