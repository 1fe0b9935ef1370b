"""What decoding derives from the weights and keeps between calls. It is bounded, and dropped when they change."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .layers import Live
from .masks import Z_EQUATION, Z_QUESTION, additive, analogy_mask
from .precision import choose_precision, convert

CACHE_BYTES = {"cpu": 192 * 2**20, "cuda": 4 * 2**30}
_TOKENS_A_PASS = {"cpu": 512, "cuda": 2**16}
_BULK = ("embeddings", "representation", "analogy")


def pad_rows(rows: Sequence[np.ndarray]) -> np.ndarray:
    padded = np.zeros((len(rows), max(map(len, rows)), *rows[0].shape[1:]), np.int64)
    for index, row in enumerate(rows):
        padded[index, : len(row)] = row
    return padded


def _encode(model: Any, analogues: Sequence[Any]) -> list[Tensor]:
    """Each analogue's keys and values in the analogy module, [length, layers, 2 * size]. Z never sees X."""
    rows = [np.concatenate([analogue.question, analogue.equation]) for analogue in analogues]
    padded = pad_rows(rows)
    tokens, live = torch.from_numpy(padded).to(model.device), Live(padded[..., 0] > 0, model.device)
    starts = tokens.new_tensor([len(analogue.question) for analogue in analogues])[:, None]
    order, real = torch.arange(tokens.shape[1], device=tokens.device), tokens[..., 0] > 0
    segments = torch.where(order < starts, Z_QUESTION, Z_EQUATION)
    hidden = model.embeddings(tokens[..., 0], tokens[..., 1:], segments, (order - starts * segments) * real)
    mask = additive(analogy_mask(segments, real), hidden)  # on Z alone the two masks agree
    hidden, states = live.gather(hidden), []
    for layer in model.representation:
        hidden = layer(hidden, mask, None, live)[0]
    for layer in model.analogy:
        states.append(live.spread(layer.key_value(hidden)))
        if len(states) < len(model.analogy):
            hidden = layer(hidden, mask, states[-1], live)[0]
    stacked = torch.stack(states, 2)
    return [stacked[index, : len(row)].clone() for index, row in enumerate(rows)]


class Runtime:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._states: OrderedDict[bytes, Tensor] = OrderedDict()
        self._bytes = 0
        self._stamp: Any = None
        self._network: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Runtime, ()  # a copy of a model starts empty

    def clear(self) -> None:
        with self._lock:
            self._states.clear()
            self._bytes, self._stamp, self._network = 0, None, None

    def network(self, model: Any) -> Any:
        """The model's parts, in the precision that suits its device."""
        precision = choose_precision(model)
        stamp = [(part.data_ptr(), 0 if part.is_inference() else part._version) for part in model.parameters()]
        with self._lock:
            if (precision, stamp) != self._stamp:
                self.clear()
                network = self._in(precision, model)
                network.for_analogues = self._in("int8", model) if precision == "float16" else None
                self._stamp, self._network = (precision, stamp), network
            return self._network

    def _in(self, precision: str, model: Any) -> Any:
        parts = {name: getattr(model, name) for name in (*_BULK, "reasoning", "config", "device")}
        parts |= {name: convert(parts[name], precision) for name in _BULK if precision != "float32"}
        return SimpleNamespace(**parts, runtime=self)

    def analogue_states(self, model: Any, analogues: Sequence[Any]) -> list[Tensor]:
        """The key of a cached state is the analogue's tokens, so no change to a memory can make it stale."""
        keys = [z.question.tobytes() + z.equation.tobytes() for z in analogues]
        device = "cuda" if model.device.type == "cuda" else "cpu"
        with self._lock:
            missing = {key: analogue for key, analogue in zip(keys, analogues, strict=True) if key not in self._states}
            waiting = sorted(missing, key=len, reverse=True)
            while waiting:
                longest = missing[waiting[0]]
                count = max(1, _TOKENS_A_PASS[device] // (len(longest.question) + len(longest.equation)))
                chunk, waiting = waiting[:count], waiting[count:]
                encoded = _encode(model.for_analogues or model, [missing[key] for key in chunk])
                for key, state in zip(chunk, encoded, strict=True):
                    self._states[key] = state
                    self._bytes += state.nbytes
            for key in keys:
                self._states.move_to_end(key)
            states = [self._states[key] for key in keys]
            while self._bytes > CACHE_BYTES[device]:
                self._bytes -= self._states.popitem(last=False)[1].nbytes
            return states
