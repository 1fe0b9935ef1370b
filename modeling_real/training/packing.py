"""Pack pairs [Z_q, Z_e, X_q, X_e] into rows of one fixed shape, with almost no padding."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from tokenization.symbols import COPIED
from tokenization.tokenization_real import COPY, ID

from ..masks import X_EQUATION, Z_EQUATION

EQUATION_SHARE = 4  # at most one position in this many is an equation's


class Pairs(NamedTuple):
    """Each pair's four parts as spans of one array of tokens. A problem's K pairs follow each other."""

    starts: np.ndarray  # [pairs, 4]
    lengths: np.ndarray  # [pairs, 4]; X_e without its last symbol, which is only a label
    rows: np.ndarray  # [pairs], ascending
    problems: np.ndarray  # [pairs], ascending
    weights: np.ndarray  # [pairs, 2]: of the labels of Z_e and of X_e


def cost(lengths: np.ndarray) -> np.ndarray:
    return np.maximum(lengths.sum(-1), EQUATION_SHARE * (lengths[..., Z_EQUATION] + lengths[..., X_EQUATION]))


def pack(costs: np.ndarray, rows: int, length: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Batches, as the items of each and their rows. Best fit, longest first; what is left over waits for the next."""
    batches, waiting, at = [], list[int](), 0
    sizes, totals = costs.tolist(), np.concatenate([[0], costs.cumsum()])
    if max(sizes, default=0) > length:
        raise ValueError(f"an item of {max(sizes)} tokens does not fit a row of {length}")
    while waiting or at < len(sizes):
        room = rows * length - sum(sizes[item] for item in waiting)
        end = max(at, min(int(totals.searchsorted(totals[at] + room)), len(sizes)))
        items, waiting, at = sorted([*waiting, *range(at, end)], key=sizes.__getitem__, reverse=True), [], end
        free, placed = [length * rows + row for row in range(rows)], []  # space left, and the row, in one number
        for item in items:
            if (index := bisect_left(free, sizes[item] * rows)) == rows:
                waiting.append(item)
            else:
                insort(free, (slot := free.pop(index)) - sizes[item] * rows)
                placed.append(slot % rows * len(sizes) + item)
        row_of, item_of = np.divmod(np.sort(placed), len(sizes))
        batches.append((item_of, row_of))
    return batches


def _rank_within(groups: np.ndarray) -> np.ndarray:
    """0, 1, 2, … within each run of an ascending array."""
    return np.arange(len(groups)) - groups.searchsorted(groups)


def collate(tokens: np.ndarray, pairs: Pairs, rows: int, length: int) -> dict[str, torch.Tensor]:
    """The arguments of `RealModel.forward`."""
    part = np.repeat(np.arange(pairs.lengths.size), pairs.lengths.ravel())
    positions, (pair, segments) = _rank_within(part), np.divmod(part, 4)
    source, row = pairs.starts.ravel()[part] + positions, pairs.rows[pair]
    column = _rank_within(row)

    def spread(values: np.ndarray, where: tuple[np.ndarray, np.ndarray], width: int) -> torch.Tensor:
        array = np.zeros((rows, width, *values.shape[1:]), np.float32 if values.dtype.kind == "f" else np.int64)
        array[where] = values
        return torch.from_numpy(array)

    taken = tokens[source]
    inputs = {"input_ids": taken[:, ID], "feature_ids": taken[:, 1:], "token_type_ids": segments}
    inputs |= {"position_ids": positions, "pair_ids": pair + 1}
    batch = {name: spread(values, (row, column), length) for name, values in inputs.items()}

    at = np.flatnonzero(segments % 2)
    pair, positions, analogical = pair[at], positions[at], segments[at] == X_EQUATION
    following = tokens[np.minimum(source[at] + 1, len(tokens) - 1)]
    # Z_e has no label after its last symbol, and cannot know a constant that has no id.
    known = analogical | ((positions + 1 < pairs.lengths[pair, Z_EQUATION]) & (following[:, ID] != COPIED))
    steps = np.where(analogical, pairs.problems[pair] * length + positions, -1 - at)
    outputs = {
        "equation_index": column[at],
        "labels": following[:, COPY] * known,
        "label_weights": pairs.weights[pair, analogical.astype(int)] * known,
        "step_ids": np.unique(steps, return_inverse=True)[1],
    }
    where = row[at], _rank_within(row[at])
    batch |= {name: spread(values, where, length // EQUATION_SHARE) for name, values in outputs.items()}
    return batch


def collate_problems(problems: Sequence[tuple[np.ndarray, np.ndarray, Sequence[Any]]]) -> dict[str, torch.Tensor]:
    """One row for each pair of (a reading's tokens, its encoded equation, its `Solved` analogues)."""
    parts, numbers, weights = list[np.ndarray](), [], []
    for number, (question, equation, analogues) in enumerate(problems):
        for z in analogues or [None]:
            parts += (
                [z.question, z.equation, question, equation] if z else [question[:0], question[:0], question, equation]
            )
            numbers.append(number)
            weights.append([1, 1 / max(len(analogues), 1)])
    lengths = np.array([len(part) for part in parts])
    starts, lengths = (lengths.cumsum() - lengths).reshape(-1, 4), lengths.reshape(-1, 4) - [0, 0, 0, 1]
    pairs = Pairs(starts, lengths, np.arange(len(starts)), np.array(numbers), np.array(weights, np.float32))
    return collate(np.concatenate(parts), pairs, len(starts), int(cost(lengths).max()))
