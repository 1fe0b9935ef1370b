"""Recall as a batched, cached `datasets.map` step."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..memory import Memory


def _recall(batch: dict[str, list[Any]], memory: Memory, k: int, groups: Any, column: str, forked: bool) -> Any:
    if forked:
        torch.set_num_threads(1)
    if groups is None:
        found = memory.search(batch["question"], k, skip_copies=True)
    else:
        wide = zip(memory.search(batch["question"], k + 4), batch["group"], strict=True)
        found = [[(row, score) for row, score in near if groups[row] != group][:k] for near, group in wide]
    padded = [near + [(-1, -1.0)] * (k - len(near)) for near in found]
    return {
        column: [[row for row, _ in near] for near in padded],
        f"{column}_scores": [[score for _, score in near] for near in padded],
    }


def augment(
    dataset: Any,
    memory: Memory,
    k: int = 1,
    groups: Sequence[int] | None = None,
    column: str = "analogues",
    num_proc: int | None = None,
    cache_dir: str | Path | None = None,
) -> Any:
    """Add to each row the `memory.entries` rows nearest its `question` (-1 where there are too few), and their scores.

    No problem recalls itself or a copy of itself. With `groups`, one for each entry, a row instead recalls no entry
    of its own `group`. The result is cached under the data set, the memory's content and `k`.
    """
    import datasets

    digest = hashlib.sha256(repr((dataset._fingerprint, memory.retriever.fingerprint, k, column, groups)).encode())
    for entry in memory.entries:
        digest.update(entry.question.encode() + b"\0")
    fingerprint = digest.hexdigest()[:32]
    folder = Path(cache_dir or Path(datasets.config.HF_DATASETS_CACHE) / "real4mwp")
    folder.mkdir(parents=True, exist_ok=True)
    return dataset.map(
        _recall,
        fn_kwargs={"memory": memory, "k": k, "groups": groups, "column": column, "forked": bool(num_proc)},
        batched=True,
        batch_size=8192,
        num_proc=num_proc,
        new_fingerprint=fingerprint,
        cache_file_name=str(folder / f"{fingerprint}.arrow"),
        desc="Recalling analogues",
    )
