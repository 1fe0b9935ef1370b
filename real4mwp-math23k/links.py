"""Features that tie a problem's words together: what the question repeats, what recurs, and whose number is whose.

A small network is slow to learn such matching by itself, above all for words that it has seldom seen.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .symbols import FIRST_SLOT, KINDS, MAX_QUANTITIES, NUM_KINDS, NUM_RANKS, NUM_SIZES

_ALONE, _ASKED_NEW, _ASKED_AGAIN, _SINGLED_OUT, _ECHOED, _RECURRING = _ECHOES = range(6)
_SIDES, _THINGS, _UNITS = 3, 8, 6
_NEAR = {-1: 1, -2: 2, -3: 3, 1: 4, 2: 5}  # a word's place, by its distance from its quantity
_FAR_BEFORE, _FAR_AFTER, _OPENING, _PLACES = range(6, 10)
_FIRST_NUMBER = NUM_KINDS + len(_ECHOES) * _SIDES
# The links take ids after the plain kinds, sizes and ranks. For each id, the plain one that it refines.
REFINED = (
    [*range(NUM_KINDS), *[0] * len(_ECHOES) * _SIDES, *[*range(len(KINDS))] * 2 * _UNITS],
    [*range(NUM_SIZES), *[0] * MAX_QUANTITIES],
    [*range(NUM_RANKS), *[0] * _THINGS * _PLACES],
)
_GRAMMAR = set("的了是有比多少每共一个和与在还要第这那占为又再用把从到几之分数倍、:=()")


class Marks(NamedTuple):
    """The ids of the tokens that give a text its structure."""

    stops: frozenset[int]
    questions: frozenset[int]
    pivots: frozenset[int]  # between the two sides of a comparison
    each: frozenset[int]
    grammar: frozenset[int]


def find_marks(vocabulary: Mapping[str, int]) -> Marks:
    grammar = [token for token in vocabulary if set(token) <= _GRAMMAR]
    groups = "，。？,.?;!", "？?", [*"比是占于", "than", "as"], ["每", "each", "per"], grammar
    return Marks(*(frozenset(vocabulary[token] for token in group if token in vocabulary) for group in groups))


def _clauses(ids: Sequence[int], slots: Sequence[int], marks: Marks) -> list[range]:
    """The positions of each clause; the one that asks is first. Without punctuation, what follows the numbers asks."""
    edges = [0, *(at for at, token in enumerate(ids) if token in marks.stops), len(ids) - 1]
    clauses = [range(start + 1, end) for start, end in zip(edges, edges[1:], strict=False) if end > start + 1]
    if len(clauses) == 1 and (cut := slots[-1] + 2) in clauses[0]:
        clauses = [range(clauses[0].start, cut), range(cut, clauses[0].stop)]
    asking = [index for index, clause in enumerate(clauses) if ids[clause.stop] in marks.questions]
    return [clauses.pop(asking[-1] if asking else -1), *clauses]


def _number_units(ids: Sequence[int], slots: Sequence[int], asking: range, marks: Marks) -> dict[int, int]:
    """For each token that follows a quantity: 1 or 2 if the question names it, last or earlier; else from 3 on."""
    units = [ids[at + 1] for at in slots if ids[at + 1] not in marks.stops and at + 2 < len(ids)]
    asked = dict.fromkeys(ids[at] for at in reversed(asking) if ids[at] in units)
    others = dict.fromkeys(unit for unit in units if unit not in asked)
    numbered = {unit: min(count, 2) for count, unit in enumerate(asked, 1)}
    return numbered | {unit: min(count, _UNITS - 1) for count, unit in enumerate(others, 3)}


def link(ids: Sequence[int], numbers: Mapping[int, tuple[int, int, int]], marks: Marks) -> list[tuple[int, int, int]]:
    """The kind, size and rank of each token, from [CLS] to [SEP]. `numbers` has the plain ones, by position.

    A word's kind says in which clauses it recurs, and on which side of a comparison it is. Its size names its
    clause's quantity. Its rank says how far off that is, and numbers the things that recur, the question's first.
    A quantity's kind also tells its unit from the others, and whether it is an amount "each".
    """
    slots = list(numbers)
    clauses, where = _clauses(ids, slots, marks), dict[int, int]()  # a bit for each clause that has the token
    for index, clause in enumerate(clauses):
        for token in ids[clause.start : clause.stop]:
            where[token] = where.get(token, 0) | 1 << index
    units = _number_units(ids, slots, clauses[0], marks)
    everywhere = (1 << len(clauses)) - 1 if len(clauses) > 2 else 0
    features, things, count = [(0, 0, 0)] * len(ids), dict[int, int](), 0
    for index, clause in enumerate(clauses):
        own, previous, each = [at for at in slots if at in clause], 0, False
        side = int(not marks.pivots.isdisjoint(ids[clause.start : clause.stop]))
        for at in clause:
            if at in numbers:
                kind, size, rank = numbers[at]
                variant = 2 * units.get(ids[at + 1], 0) + each
                features[at], previous = (_FIRST_NUMBER + variant * len(KINDS) + kind, size, rank), 0
                continue
            token = ids[at]
            side, each = 2 if token in marks.pivots else side, each or token in marks.each
            if not (others := where[token] & ~(1 << index)):
                echo = _ALONE if index else _ASKED_NEW
            else:
                echo = (
                    _ASKED_AGAIN
                    if not index
                    else _SINGLED_OUT
                    if others == 1
                    else _ECHOED
                    if others & 1
                    else _RECURRING
                )
            if others and not (
                token in things or token in units or token in marks.grammar or where[token] == everywhere
            ):
                count += where[token] != previous  # neighbours that recur together are one thing
                things[token], previous = count if count < _THINGS else 0, where[token]
            else:
                previous = 0
            while len(own) > 1 and own[0] < at - 1:
                del own[0]
            place = _NEAR.get(at - own[0], _FAR_AFTER if at > own[0] else _FAR_BEFORE) if own else 0
            place = _OPENING if at == clause.start and place in (0, _FAR_BEFORE) else place
            features[at] = (
                NUM_KINDS + side * len(_ECHOES) + echo,
                NUM_SIZES + ids[own[0]] - FIRST_SLOT if own else 0,
                NUM_RANKS + place * _THINGS + things.get(token, 0),
            )
    return features
