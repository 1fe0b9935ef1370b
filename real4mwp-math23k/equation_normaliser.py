"""One spelling for equations that differ only in order and grouping. The value never changes."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from .equations import Equation, apply, fold

_LAST = 10**6
_ONE = (Fraction(1),)


class _Node(NamedTuple):
    equation: Equation
    value: Fraction
    position: int  # of its earliest quantity in the text
    chain: str = ""  # "+" for a sum, "*" for a product
    parts: tuple[tuple[bool, _Node], ...] = ()  # (is subtracted or divides, term)


def _chain(name: str, parts: list[tuple[bool, _Node]], value: Fraction, repeated: list[Fraction]) -> _Node:
    for inverse, part in list(parts):
        # Two equal numbers of the text are different things, so they do not cancel.
        cancels = inverse and len(parts) > 2 and (False, part) in parts
        if cancels and not any(number in part.equation for number in repeated):
            parts.remove((True, part))
            parts.remove((False, part))
    if name == "*":
        parts = [part for part in parts if part[1].equation != _ONE]
    if all(inverse for inverse, _ in parts):
        neutral = Fraction(name == "*")
        parts.append((False, _Node((neutral,), neutral, _LAST)))
    parts.sort(key=lambda part: (part[1].position, part[0], len(part[1].equation), part[1].value))
    added = [index for index, (inverse, _) in enumerate(parts) if not inverse]
    first = added[0]
    if name == "+" and all(abs(part.value) <= 1 for _, part in parts):  # 1+20%, as it is taught
        first = next((index for index in added if parts[index][1].equation == _ONE), first)
    parts.insert(0, parts.pop(first))
    if len(parts) == 1:
        return parts[0][1]
    equation = parts[0][1].equation
    for inverse, part in parts[1:]:
        equation = ({"+": "-", "*": "/"}[name] if inverse else name, *equation, *part.equation)
    return _Node(equation, value, min(part.position for _, part in parts), name, tuple(parts))


def normalise(equation: Equation, values: Sequence[Fraction] = ()) -> Equation:
    """Put the operands of + and × in the order of `values` (the text's), constants last, and cancel `a+b-b`."""
    repeated = [value for index, value in enumerate(values) if value in values[:index]]

    def leaf(value: Fraction) -> _Node:
        return _Node((value,), value, values.index(value) if value != 1 and value in values else _LAST)

    def node(name: str, *operands: _Node) -> _Node:
        value = apply(name, *(operand.value for operand in operands))
        if name == "^" and len(operands[0].equation) == 1 and operands[1].equation in ((2,), (3,)):
            return _chain("*", [(False, operands[0])] * int(operands[1].value), value, repeated)
        if name not in ("+", "-", "*", "/"):
            written = (name, *(symbol for operand in operands for symbol in operand.equation))
            return _Node(written, value, min(operand.position for operand in operands))
        chain = "+" if name in "+-" else "*"
        parts = []
        for inverse, operand in zip((False, name != chain), operands, strict=True):
            # 300/(120/2) keeps its rate: 2/120*300 is no step a person takes.
            whole = operand.chain != chain or (inverse and chain == "*" and any(sign for sign, _ in operand.parts))
            parts += [(inverse, operand)] if whole else [(sign != inverse, part) for sign, part in operand.parts]
        return _chain(chain, parts, value, repeated)

    return fold(equation, leaf, node).equation
