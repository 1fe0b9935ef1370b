"""From text to a result: recall analogues, decode, rank the equations by their values, and state a confidence."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from fractions import Fraction
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .decoding import Candidate, beam_search
from .precision import choose_precision
from .runtime import pad_rows

IMPLAUSIBLE = 0.05  # what is left of the probability of a negative amount, or of half a person
UNSURE = 0.7  # below this confidence, people are told to check the answer
MAX_ANALOGUES, MAX_BEAMS = 16, 64
_BATCH_SIZE = {"cpu": 32, "cuda": 512}
_WINDOW = 32  # batches that are read and sorted by length together


class Ranked(NamedTuple):
    """A value, the likeliest equation that gives it, and the summed probability of all that do."""

    value: Fraction
    equation: tuple[Any, ...]
    probability: float


def rank(tokenizer: Any, reading: Any, candidates: Sequence[Candidate]) -> list[Ranked]:
    by_value: dict[Fraction, Ranked] = {}
    for ids, probability, copied in candidates:
        equation = tokenizer.decode_equation(ids, reading, copied)
        try:
            value = tokenizer.evaluate(equation)
            float(value)
        except (ValueError, OverflowError):
            continue
        earlier = by_value.get(value) or Ranked(value, equation, 0.0)
        share = 1 if tokenizer.is_plausible(value, reading.text) else IMPLAUSIBLE
        by_value[value] = Ranked(value, earlier.equation, earlier.probability + share * probability)
    return sorted(by_value.values(), key=lambda ranked: -ranked.probability)


def evidence(ranked: Sequence[Ranked], reading: Any) -> dict[str, float]:
    """What the confidence is a logistic function of; `config.calibration` holds the weights."""
    probability = min(max(ranked[0].probability, 1e-6), 1 - 1e-4)
    used = [symbol for symbol in ranked[0].equation if not isinstance(symbol, str)]
    given = [quantity.value for quantity in reading.quantities if quantity.kind != "word"]
    return {
        "bias": 1.0,
        "log_odds": math.log(probability / (1 - probability)),
        "rival": ranked[1].probability / probability if len(ranked) > 1 else 0.0,
        "unused": float(any(value not in used for value in given)),
        "length": math.log(len(used)),
    }


def _weights(scores: Sequence[float], temperature: float | None) -> list[float]:
    raw = [math.exp((score - max(scores)) / temperature) if temperature else 1.0 for score in scores]
    return [weight / sum(raw) for weight in raw]


def _result(model: Any, reading: Any, ranked: Sequence[Ranked], recalled: Sequence[Any], raw: bool) -> Any:
    if not ranked:
        return failure("found no equation that has a value")
    signs = evidence(ranked, reading)
    logit = sum(model.config.calibration.get(name, 0) * sign for name, sign in signs.items())
    confidence = round(1 / (1 + math.exp(-logit)), 4)
    return model.tokenizer.explain(ranked[0].equation, ranked[0].value, reading) | {
        "confidence": confidence,
        "unsure": confidence < UNSURE,
        "analogues": [{"question": z.question, "equation": z.equation, "score": round(z.score, 4)} for z in recalled],
        **({"evidence": signs, "exact": ranked[0].value} if raw else {}),
    }


def failure(cause: object) -> dict[str, Any]:
    return {"answer": None, "value": None, "error": str(cause)}


def _attention_for(model: Any) -> Any:
    """cuDNN's attention would be compiled again for every shape."""
    if model.device.type != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def solve(
    model: Any,
    texts: Sequence[str],
    top_k: int | None = None,
    num_beams: int | None = None,
    batch_size: int | None = None,
    memory: Any = None,
    raw: bool = False,
) -> list[dict[str, Any]]:
    config = model.config
    top_k = (config.num_analogues if config.use_memory else 0) if top_k is None else top_k
    num_beams = config.beam_width if num_beams is None else num_beams
    for name, value, least, most in (("top_k", top_k, 0, MAX_ANALOGUES), ("num_beams", num_beams, 1, MAX_BEAMS)):
        if not isinstance(value, int) or not least <= value <= most:
            raise ValueError(f"{name} is {value!r}; it must be a whole number from {least} to {most}")
    if isinstance(texts, str):
        raise TypeError("solve takes a list of texts")
    memory = model.memory if memory is None and top_k else memory
    batch_size = batch_size or _BATCH_SIZE.get(model.device.type, 32)

    results: dict[int, dict[str, Any]] = {}
    for begin in range(0, len(texts), _WINDOW * batch_size):
        readings = {}
        for index in range(begin, min(begin + _WINDOW * batch_size, len(texts))):
            try:
                readings[index] = model.tokenizer.read(texts[index])
            except ValueError as error:
                results[index] = failure(error)
        order = sorted(readings, key=lambda index: len(readings[index].tokens))
        recalled = [[] for _ in order] if memory is None else memory.recall([readings[i].text for i in order], top_k)
        for start in range(0, len(order), batch_size):
            batch, found = order[start : start + batch_size], recalled[start : start + batch_size]
            tokens = torch.from_numpy(pad_rows([readings[index].tokens for index in batch]))
            analogues = [[z.solved for z in row] for row in found]
            weights = [_weights([z.score for z in row], config.mixture_temperature) for row in found]
            with _attention_for(model):
                decoded = beam_search(model, tokens, analogues, weights, num_beams, choose_precision(model))
            for index, candidates, row in zip(batch, decoded, found, strict=True):
                ranked = rank(model.tokenizer, readings[index], candidates)
                results[index] = _result(model, readings[index], ranked, row, raw)
    return [results[index] for index in range(len(texts))]
