"""From text to a result: recall analogues, decode, rank the equations by their values, and state a confidence."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from .decoding import beam_search
from .ranking import Ranked, evidence, follows, is_familiar, overrule, rank
from .runtime import pad_rows
from .transfer import transfer

UNSURE = 0.7  # below this confidence, people are told to check the answer
MAX_ANALOGUES, MAX_BEAMS = 16, 64
_BATCH_SIZE = {"cpu": 32, "cuda": 512}
_WINDOW = 32  # batches that are read and sorted by length together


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


def _computed(model: Any, reading: Any, equation: tuple[Any, ...], raw: bool) -> Any:
    """Bare arithmetic is parsed, not guessed."""
    result = _result(model, reading, rank(model.tokenizer, reading, [(equation, 1.0)]), [], raw)
    return result if "error" in result else result | {"confidence": 1.0, "unsure": False}


def failure(cause: object) -> dict[str, Any]:
    return {"answer": None, "value": None, "error": str(cause)}


def _attention_for(model: Any) -> Any:
    """cuDNN's attention would be compiled again for every shape."""
    if model.device.type != "cuda":
        return nullcontext()
    return sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def _decode(model: Any, readings: Sequence[Any], recalled: Sequence[Any], beams: int, batch_size: int) -> list[Any]:
    """Each reading's ranked values. Problems of like length share a batch."""
    tokenizer, ranked = model.tokenizer, {}
    order = sorted(range(len(readings)), key=lambda index: len(readings[index].tokens))
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        tokens = torch.from_numpy(pad_rows([readings[index].tokens for index in batch]))
        analogues = [[z.solved for z in recalled[index]] for index in batch]
        weights = [_weights([z.score for z in recalled[index]], model.config.mixture_temperature) for index in batch]
        with _attention_for(model):
            decoded = beam_search(model, tokens, analogues, weights, beams)
        for index, candidates in zip(batch, decoded, strict=True):
            equations = [(tokenizer.decode_equation(ids, readings[index], copied), p) for ids, p, copied in candidates]
            ranked[index] = rank(tokenizer, readings[index], equations)
    return [ranked[index] for index in range(len(readings))]


def _reason(model: Any, readings: Sequence[Any], recalled: Sequence[Any], beams: int, batch_size: int) -> list[Any]:
    """Decode; then settle two doubts by what the network makes of the analogue and of the problem, each unaided.

    A sibling's equation may give another value. And a lesson must not spread to a look-alike that needs none.
    """
    tokenizer, ranked = model.tokenizer, _decode(model, readings, recalled, beams, batch_size)
    disputed, sources, lessons = {}, {}, []
    for index, (reading, found, values) in enumerate(zip(readings, recalled, ranked, strict=True)):
        carried = transfer(tokenizer, found[0], reading) if found else None
        if carried and not (values and values[0].value == carried.value):
            disputed[index], sources[index] = carried, carried.source
        if found and found[0].taught:
            source = carried.source if carried else tokenizer.read(found[0].question)
            lesson = tokenizer.read_equation(found[0].equation, source)
            if index in disputed or (values and follows(values[0], reading, lesson)):
                sources[index] = source
                lessons.append(index)
    doubted = [*sources.values(), *(readings[index] for index in lessons)]
    unaided = _decode(model, doubted, [[]] * len(doubted), beams, batch_size)
    theirs = dict(zip(sources, unaided, strict=False))
    for index, carried in disputed.items():
        ranked[index] = overrule(tokenizer, ranked[index], carried, theirs[index])
    for index, alone in zip(lessons, unaided[len(sources) :], strict=True):
        if is_familiar(alone, readings[index], theirs[index], sources[index]):
            ranked[index] = alone
    return ranked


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
                reading = model.tokenizer.read(texts[index])
                if equation := model.tokenizer.read_exercise(reading.text, reading.quantities):
                    results[index] = _computed(model, reading, equation, raw)
                else:
                    readings[index] = reading
            except ValueError as error:
                results[index] = failure(error)
        read = list(readings.values())
        recalled = [[] for _ in read] if memory is None else memory.recall([reading.text for reading in read], top_k)
        ranked = _reason(model, read, recalled, num_beams, batch_size)
        for index, values, found in zip(readings, ranked, recalled, strict=True):
            results[index] = _result(model, readings[index], values, found, raw)
    return [results[index] for index in range(len(texts))]
