"""End-to-end evaluation on FinQA's records. The models see the question and the page, and no label."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenization.fact_features import Query
from tokenization.facts import canonical

from ..training.sources import data_text
from .answering_mgcc import Answer, Ranking
from .examples import Record, page_indexes
from .scoring import is_execution_correct, recall_at

SPLITS = {"train": "train", "dev": "dev", "valid": "dev", "validation": "dev", "test": "test"}


def load_finqa(split: str, data_dir: str | Path | None = None) -> list[dict[str, Any]]:
    if split not in SPLITS:
        raise ValueError(f"FinQA has no split {split!r}; choose train, dev or test")
    return json.loads(data_text("finqa", f"{SPLITS[split]}.json", data_dir))


def make_queries(records: Sequence[Record]) -> list[Query]:
    pairs = zip(records, page_indexes(records), strict=True)
    return [Query(canonical(record["qa"]["question"]), index) for record, index in pairs]


def ranked_keys(query: Query, ranking: Ranking) -> list[str]:
    return list(dict.fromkeys(query.index.keys[unit] for unit, _ in ranking))


def execution_marks(records: Sequence[Record], answers: Sequence[Answer | None]) -> list[bool]:
    """One mark a question; a question without an answer is wrong."""
    return [
        answer is not None and is_execution_correct(answer.program, record["table"], record["qa"]["exe_ans"])
        for record, answer in zip(records, answers, strict=True)
    ]


def mean_recall(k: int, records: Sequence[Record], queries: Sequence[Query], rankings: Sequence[Ranking]) -> float:
    triples = zip(records, queries, rankings, strict=True)
    return sum(
        recall_at(k, ranked_keys(query, ranking), record["qa"]["gold_inds"]) for record, query, ranking in triples
    ) / len(records)
