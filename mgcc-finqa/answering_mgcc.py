"""From questions to programs: retrieve, generate, execute. No label is read here.

`tokenizer` is an `MGCCTokenizer`, and a `query` comes from its `query` method.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

Ranking = list[tuple[int, float]]  # (unit, logit), best first; a unit is a row or a sentence


class Answer(NamedTuple):
    program: str
    result: Any  # a Fraction, "yes" or "no"
    used: list[Any]  # the candidates pointed at
    confidence: float


def _batches(
    model: Any, tokenizer: Any, encodings: Sequence[Any]
) -> Iterator[tuple[list[int], dict[str, torch.Tensor]]]:
    order = sorted(range(len(encodings)), key=lambda index: len(encodings[index].input_ids))
    size = 8 if model.device.type == "cpu" else 256
    for start in range(0, len(order), size):
        indices = order[start : start + size]
        batch = tokenizer.pad_encodings([encodings[index] for index in indices])
        yield indices, {name: torch.from_numpy(array).to(model.device) for name, array in batch.items()}


@torch.inference_mode()
def retrieve(model: Any, tokenizer: Any, queries: Sequence[Any]) -> list[Ranking]:
    """Rank each page's rows and sentences for its question."""
    config = model.config
    owners, windows = [], []
    for owner, query in enumerate(queries):
        units = query.shortlist(config.max_rows, config.max_sentences)
        for window in tokenizer.encode_windows(query, units, config.max_position_embeddings):
            owners.append(owner)
            windows.append(window)
    scores: list[dict[int, float]] = [{} for _ in queries]
    for indices, batch in _batches(model, tokenizer, windows):
        logits = model.score_facts(batch["input_ids"], batch["features"], batch["segments"]).tolist()
        for index, row in zip(indices, logits, strict=True):
            page = scores[owners[index]]
            for piece, logit in zip(windows[index].pieces[1:], row[1:], strict=False):
                page[piece.unit] = max(logit, page.get(piece.unit, -math.inf))  # the header is in several windows
    return [sorted(page.items(), key=lambda item: (-item[1], item[0])) for page in scores]


@torch.inference_mode()
def generate(
    model: Any,
    tokenizer: Any,
    queries: Sequence[Any],
    rankings: Sequence[Ranking],
    analogues: Sequence[str] | None = None,
) -> list[Answer | None]:
    """Write programs from the best facts and run them. None where no program uses a number and has a value."""
    config = model.config
    encodings = [
        tokenizer.encode_facts(
            query, [unit for unit, _ in ranking], config.max_facts, config.max_position_embeddings, analogue
        )
        for query, ranking, analogue in zip(queries, rankings, analogues or [""] * len(queries), strict=True)
    ]
    answers: list[Answer | None] = [None] * len(queries)
    for indices, batch in _batches(model, tokenizer, encodings):
        bias = torch.zeros(batch["candidates"].shape[:2])
        for row, index in enumerate(indices):
            prior = _prior(rankings[index], encodings[index])
            bias[row, : len(prior)] = config.retrieval_prior * prior
        bias = bias.to(model.device)
        for index, beams in zip(
            indices, model.write_programs(**batch, beam_size=config.beam_size, bias=bias), strict=True
        ):
            answers[index] = _vote(tokenizer, beams, encodings[index], queries[index].index.page)
    return answers


def _prior(ranking: Ranking, encoding: Any) -> torch.Tensor:
    """For each candidate, how much less likely its fact is than the best one. The question's numbers lose nothing."""
    logits, best = dict(ranking), ranking[0][1] if ranking else 0.0
    scores = F.logsigmoid(
        torch.tensor([best, *(logits.get(candidate.unit, best) for candidate in encoding.candidates)])
    )
    return scores[1:] - scores[0]


def _vote(tokenizer: Any, beams: Sequence[tuple[list[int], float]], encoding: Any, page: Any) -> Answer | None:
    """Programs with the same result pool their probability, which is the answer's confidence."""
    votes: dict[Any, Answer] = {}
    for actions, score in beams:
        reading = tokenizer.decode_program(actions, encoding, page)
        if reading and reading.used and (isinstance(reading.result, str) or abs(reading.result) < 10**100):
            best = votes.get(reading.result, Answer(reading.program, reading.result, reading.used, 0.0))
            votes[reading.result] = best._replace(confidence=min(1.0, best.confidence + math.exp(score)))
        elif score > math.log(0.5):
            return None  # what was asked for has no value, and the runners-up answer some other question
    return max(votes.values(), key=lambda answer: answer.confidence, default=None)
