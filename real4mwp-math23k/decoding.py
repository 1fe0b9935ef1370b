"""Batched, cached beam search that writes only well-formed prefix equations.

The beams of a problem are rows of queries over one cache: each sees the question and its own ancestors. So the cache
is never copied or reordered for them, and a step has only as many beams as are still worth following.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .layers import COPY, Live
from .masks import X_EQUATION, X_QUESTION, additive

PRUNE = 0.02  # a beam this much less likely than the problem's best is dropped
_ROOM = 32  # cache columns kept free for the equation; it grows if they run out


class Candidate(NamedTuple):
    ids: list[int]
    probability: float
    copied: list[Fraction]  # the values of the ids beyond the vocabulary


class Grammar(NamedTuple):
    """State 0 is between symbols; 1 and 2 are inside a spelled constant, before and after its point."""

    next_state: np.ndarray  # [state, id]; -1: not allowed
    change: np.ndarray  # [id]: to the number of operands still needed


@lru_cache(maxsize=8)
def grammar_of(roles: str) -> Grammar:
    moves = {"1": (0, -1, -1), "2": (0, -1, -1), "s": (0, -1, -1), "c": (0, -1, -1)}
    moves |= {"d": (1, 1, 2), "p": (-1, 2, -1), "l": (0, 0, 0)}
    change = np.array([{"2": 1, "s": -1, "c": -1, "l": -1}.get(role, 0) for role in roles])
    return Grammar(np.array([moves.get(role, (-1, -1, -1)) for role in roles]).T, change)


class DecoderCache:
    """Keys and values of a batch: [problems, X] in the representation module, [problems * K, Z + X] above it."""

    def __init__(self, model: Any, tokens: Tensor, analogues: Sequence[Sequence[Any]], weights: Any) -> None:
        self.model, self.length = model, 0
        self.k = k = max(1, *map(len, analogues))
        symbols, limit = len(model.config.symbol_roles), model.config.max_copied
        self.copied = [list(dict.fromkeys(v for z in found for v in z.copied))[:limit] for found in analogues]
        pairs = [(row, row * k + rank, z) for row, found in enumerate(analogues) for rank, z in enumerate(found)]
        states = model.runtime.analogue_states(model, [z for _, _, z in pairs]) if pairs else []
        self.start = start = max(map(len, states), default=0)

        z_copies, z_visible = np.zeros((len(tokens) * k, start), np.int64), np.zeros((len(tokens) * k, start), bool)
        shares = np.zeros((len(tokens), k), np.float32)
        shares[:, 0] = 1
        for row, pair, z in pairs:
            ids = z.equation[:, 1 + COPY].tolist()
            if z.copied:
                known = {value: symbols + index for index, value in enumerate(self.copied[row])}
                ids = [known.get(z.copied[index - symbols], 0) if index >= symbols else index for index in ids]
            z_copies[pair, len(z.question) : len(z.question) + len(ids)] = ids
            z_visible[pair, : len(z.question) + len(ids)] = True
            shares[row, pair % k] = weights[row][pair % k] if weights else 1 / len(analogues[row])

        self.shares = torch.from_numpy(shares).to(tokens.device)[..., None, None]
        self.z_mask = additive(torch.from_numpy(z_visible).to(tokens.device)[:, None], model.embeddings.words.weight)
        ids, features = tokens[..., 0], tokens[..., 1:]
        self.table = model.reasoning.symbol_table(ids, features, (ids > 0)[:, None]).repeat_interleave(k, 0)
        copies = torch.cat([torch.from_numpy(z_copies).to(ids.device), features[..., COPY].repeat_interleave(k, 0)], 1)
        self.copies = self.table.gather(-1, copies[:, None])

        columns, size = tokens.shape[1] + _ROOM, 2 * model.config.hidden_size
        self.lower = self.z_mask.new_empty(len(model.representation), len(tokens), columns, size)
        self.upper = self.z_mask.new_empty(len(model.analogy), len(tokens) * k, start + columns, size)
        self.upper[:, :, :start] = 0
        for (_, pair, _), state in zip(pairs, states, strict=True):
            self.upper[:, pair, : len(state)] = state.transpose(0, 1)

    def extend(
        self, tokens: Tensor, segments: Tensor, positions: Tensor, visible: Tensor, alive: np.ndarray, beams: int
    ) -> Tensor:
        """Append tokens to X; return the mean next-symbol distribution at the last `beams` of them, where `alive`."""
        model, k, begin = self.model, self.k, self.length
        self.length = end = begin + tokens.shape[1]
        if end > self.lower.shape[2]:
            self.lower, self.upper = (F.pad(part, (0, 0, 0, _ROOM + beams)) for part in (self.lower, self.upper))
        embedded = model.embeddings(tokens[..., 0], tokens[..., 1:], segments, positions)
        mask, live = additive(visible, embedded), Live(alive, tokens.device)
        hidden, embedded = live.gather(embedded), embedded[:, -beams:]
        for layer, cache in zip(model.representation, self.lower, strict=True):  # once, whatever K is
            cache[:, begin:end] = live.spread(layer.key_value(hidden))
            hidden = layer(hidden, mask, cache[:, :end], live)[0]
        if k > 1:
            hidden, embedded, mask = (part.repeat_interleave(k, 0) for part in (live.spread(hidden), embedded, mask))
            live = Live(alive.repeat(k, 0), tokens.device)
            hidden = live.gather(hidden)
        mask = torch.cat([self.z_mask.expand(-1, -1, mask.shape[2], -1), mask], -1)
        for left, layer, cache in zip(range(len(self.upper), 0, -1), model.analogy, self.upper, strict=True):
            cache[:, self.start + begin : self.start + end] = live.spread(layer.key_value(hidden))
            if left == 1 and beams < tokens.shape[1]:
                hidden, mask = live.spread(hidden)[:, -beams:].contiguous(), mask[:, :, -beams:].contiguous()
                live = Live()
            hidden, query = layer(hidden, mask, cache[:, : self.start + end], live)
        hidden = live.spread(hidden)
        keys = cache[:, : self.copies.shape[-1], : query.shape[-1]]
        probabilities = model.reasoning(hidden, embedded, query, keys, self.copies, self.table)
        return (probabilities.unflatten(0, (-1, k)) * self.shares).sum(1) if k > 1 else probabilities

    def keep(self, rows: Tensor) -> None:
        pairs = (rows[:, None] * self.k + torch.arange(self.k, device=rows.device)).flatten()
        self.lower, self.upper = self.lower.index_select(1, rows), self.upper.index_select(1, pairs)
        self.shares = self.shares[rows]
        self.z_mask, self.table, self.copies = self.z_mask[pairs], self.table[pairs], self.copies[pairs]


def _input_tokens(config: Any, tokens: np.ndarray, analogues: Sequence[Any], copied: Sequence[Any]) -> np.ndarray:
    """[problems, ids, 6]: the token that is fed back after each id is written."""
    symbols = len(config.symbol_roles)
    inputs = np.zeros((len(tokens), symbols + config.max_copied, 6), np.int64)
    inputs[:, :symbols, 0], inputs[:, :symbols, 1:3] = np.arange(symbols), config.symbol_features
    rows, columns = np.nonzero(tokens[..., 1 + COPY])
    inputs[rows, tokens[rows, columns, 0]] = tokens[rows, columns]
    for row, values in enumerate(copied):
        for z in analogues[row] if values else ():
            for token in z.equation[z.equation[:, 1 + COPY] >= symbols]:
                if (value := z.copied[token[1 + COPY] - symbols]) in values:
                    inputs[row, symbols + values.index(value)] = token
    return inputs


@torch.inference_mode()
def beam_search(
    model: Any, tokens: Tensor, analogues: Sequence[Sequence[Any]], weights: Any, width: int
) -> list[list[Candidate]]:
    """tokens: [problems, length, 6]. The search itself is in numpy: its arrays are too small to gain from torch."""
    config, device, (count, length, _) = model.config, model.device, tokens.shape
    grammar = grammar_of(config.symbol_roles + "c" * config.max_copied)
    cache = DecoderCache(model.runtime.network(model), tokens.to(device), analogues, weights)
    question = tokens.cpu().numpy()
    inputs = _input_tokens(config, question, analogues, cache.copied)

    def extend(*arrays: np.ndarray, alive: np.ndarray, beams: int) -> np.ndarray:
        new, segments, positions, visible = (torch.from_numpy(array).to(device) for array in arrays)
        return cache.extend(new, segments, positions, visible, alive, beams).cpu().numpy()

    # The question and [BOS] go through in one pass.
    first = np.concatenate([question, inputs[:, config.symbol_roles.index("b"), None]], 1)
    visible = np.repeat(first[:, None, :, 0] > 0, length + 1, 1)
    visible[:, :-1, -1] = False
    segments, positions = np.append(np.full(length, X_QUESTION), X_EQUATION), np.append(np.arange(length), 0)
    probabilities = extend(first, segments, positions, visible, alive=first[..., 0] > 0, beams=1)

    found: list[list[Candidate]] = [[] for _ in range(count)]
    problems, visible, written = np.arange(count), visible[:, -1:], np.zeros((count, 1, 0), np.int64)
    scores, needs, states = np.ones((count, 1)), np.ones((count, 1), np.int64), np.zeros((count, 1), np.int64)
    best, room = np.zeros(count), np.full(count, width)
    for step in range(1, config.max_equation_length + 1):
        allowed = grammar.next_state[states] >= 0
        if needs.max() + step >= config.max_equation_length:  # leave room to finish
            allowed &= needs[..., None] + grammar.change <= config.max_equation_length - step
            allowed &= (grammar.next_state[states] == 0) | (needs[..., None] + step < config.max_equation_length)
        flat = (scores[..., None] * probabilities * allowed).reshape(len(problems), -1)
        scores, top = (part.numpy() for part in torch.from_numpy(flat).topk(min(width, flat.shape[1])))
        rows, (parents, ids) = np.arange(len(problems))[:, None], np.divmod(top, probabilities.shape[-1])
        scores *= (scores > PRUNE * np.maximum(best, scores[:, 0])[:, None]) & (np.arange(top.shape[1]) < room[:, None])
        needs = needs[rows, parents] + grammar.change[ids]
        states = grammar.next_state[states[rows, parents], ids].clip(0)
        written = np.concatenate([written[rows, parents], ids[..., None]], -1)
        for row, beam in zip(*np.nonzero((needs == 0) & (scores > 0)), strict=True):
            score, problem = float(scores[row, beam]), problems[row]
            found[problem].append(Candidate(written[row, beam].tolist(), score, cache.copied[problem]))
            best[row], scores[row, beam] = max(best[row], score), 0
            room[row] -= 1

        alive = (scores > 0).sum(1)
        if not (beams := int(alive.max())):
            break
        if 4 * np.count_nonzero(alive) <= 3 * len(alive):  # worth the copy
            rows = np.flatnonzero(alive)[:, None]
            cache.keep(torch.from_numpy(rows[:, 0]).to(device))
            problems, best, room = problems[rows[:, 0]], best[rows[:, 0]], room[rows[:, 0]]
        order = rows, np.argsort(-scores[rows[:, 0]], kind="stable")[:, :beams]
        scores, needs, states, written = scores[order], needs[order], states[order], written[order]
        itself = np.broadcast_to(np.eye(beams, dtype=bool), (len(rows), beams, beams))
        visible = np.concatenate([visible[rows, parents[order]], itself], -1)
        new = inputs[problems[:, None], written[..., -1]]
        probabilities = extend(new, np.array([X_EQUATION]), np.array([step]), visible, alive=scores > 0, beams=beams)
    return [sorted(candidates, key=lambda candidate: -candidate.probability) for candidates in found]
