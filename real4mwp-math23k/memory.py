"""The memory module: solved problems, recalled by the cosine of their vectors."""

import itertools
import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file, save_file

from .retriever import Retriever
from .storage import FORMAT_VERSION, atomic_folder, check_format
from .vector_index import FAVOUR, VectorIndex

_SPARE = 8  # neighbours fetched beyond K, to break ties and to stand in for any that are left out
_TIE = 1e-5  # scores that differ by less are equal


class Entry(NamedTuple):
    question: str
    equation: str
    public: bool = False  # only the project's starter problems are; the rest is not uploaded unless that is asked for


class Recalled(NamedTuple):
    question: str
    equation: str
    score: float
    solved: Any  # the tokenizer's `Solved`
    taught: bool = False  # added to the starter problems by the user


def text_key(text: str) -> str:
    """Equal for copies of a cleaned text that differ only in case, spacing and punctuation."""
    return re.sub(r"""[，。、,;?!“”"'()\s]+|\.(?![0-9])""", lambda gap: _gap(gap, text), text.lower())


def _gap(gap: re.Match[str], text: str) -> str:
    between_digits = text[max(gap.start() - 1, 0) : gap.start()].isdigit() and text[gap.end() : gap.end() + 1].isdigit()
    return " " if between_digits else ""


class Memory:
    """Safe to use from several threads. Changes stay in this object until `save`."""

    def __init__(self, retriever: Retriever, tokenizer: Any, entries: Iterable[Entry] = (), index: Any = None) -> None:
        self.retriever, self.tokenizer = retriever, tokenizer
        self.entries = list(entries)
        self.index = VectorIndex(torch.empty(0, 0)) if index is None else index
        if index is None and self.entries:
            self.index.add(self._encode([entry.question for entry in self.entries]))
        # What is added to the starter problems is preferred to them: the network knows those already.
        self._starter = sum(1 for _ in itertools.takewhile(lambda entry: entry.public, self.entries)) or None
        self._lock = threading.RLock()
        self._solved = lru_cache(maxsize=2**15)(self._read)

    def __reduce__(self) -> tuple[Any, ...]:
        return Memory, (self.retriever, self.tokenizer, self.entries, self.index)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[dict[str, str]]:
        return ({"question": entry.question, "equation": entry.equation} for entry in list(self.entries))

    def _is_taught(self, row: int) -> bool:
        return self._starter is not None and row >= self._starter

    def _encode(self, questions: Sequence[str]) -> torch.Tensor:
        return self.retriever.encode([self.tokenizer.clean(question) for question in questions])

    def _read(self, entry: Entry) -> Any:
        try:
            return self.tokenizer.read_solved(entry.question, entry.equation)
        except ValueError as error:
            raise ValueError(f"this checkpoint cannot use the memory's {entry.question[:40]!r}: {error}") from None

    def _check(self, problem: Any) -> Entry:
        if not isinstance(problem, Mapping) or problem.get("question") is None or problem.get("equation") is None:
            raise ValueError('a solved problem is a mapping with a "question" and an "equation"')
        answer = problem.get("answer")
        written = self.tokenizer.check_solved(
            problem["question"], str(problem["equation"]), None if answer is None else str(answer)
        )
        return Entry(problem["question"].strip(), written)

    def add(self, problems: Any, on_error: Callable[[int, Any, str], None] | None = None) -> int:
        """Add `{"question", "equation"}` mappings, each with an optional `"answer"` to check; return how many.

        One bad problem refuses them all, unless `on_error(position, problem, cause)` is given: then it is skipped.
        Of problems with the same wording the newest is recalled first, so adding one again corrects it.
        """
        entries = []
        for position, problem in enumerate([problems] if isinstance(problems, Mapping | str) else problems):
            try:
                entries.append(self._check(problem))
            except ValueError as error:
                if on_error is None:
                    raise ValueError(f"problem {position + 1} was refused, and nothing was added: {error}") from None
                on_error(position, problem, str(error))
        if entries:
            vectors = self._encode([entry.question for entry in entries])
            with self._lock:
                self.index.add(vectors)
                self.entries += entries
        return len(entries)

    def remove(self, problems: Any) -> int:
        """Remove the problems with these questions (texts, or mappings with a `"question"`); return how many."""
        problems = [problems] if isinstance(problems, Mapping | str) else problems
        unwanted = {(problem if isinstance(problem, str) else problem["question"]).strip() for problem in problems}
        with self._lock:
            kept = self.filter(lambda entry: entry.question not in unwanted)
            removed = len(self) - len(kept)
            self.entries, self.index, self._starter = kept.entries, kept.index, kept._starter
        return removed

    def filter(self, keep: Callable[[Entry], bool] = lambda entry: True) -> Memory:
        """An independent memory of the entries that `keep` accepts; by default a copy."""
        with self._lock:
            rows = [row for row, entry in enumerate(self.entries) if keep(entry)]
            index = self.index.subset(torch.tensor(rows, dtype=torch.long))
            return Memory(self.retriever, self.tokenizer, [self.entries[row] for row in rows], index)

    def search(self, questions: Sequence[str], k: int, skip_copies: bool = False) -> list[list[tuple[int, float]]]:
        """For each question, the rows and scores of its `k` nearest entries; with `skip_copies`, not itself."""
        if not (k and questions and self.entries):
            return [[] for _ in questions]
        vectors = self._encode(questions)
        with self._lock:
            scores, rows = self.index.search(vectors, k + _SPARE, self._starter)
            near = list(zip(rows.tolist(), scores.tolist(), strict=True))
            crowded = (scores[:, 0] - scores[:, -1] < _TIE).nonzero()[:, 0]  # more ties than were fetched
            for part in crowded.split(512) if len(crowded) and len(self) > k + _SPARE else ():
                scores, rows = self.index.search(vectors[part], 64 * _SPARE, self._starter)
                ends = (scores[:, :1] - scores < _TIE).sum(1) + k + _SPARE
                for at, (index, end) in enumerate(zip(part.tolist(), ends.tolist(), strict=True)):
                    near[index] = rows[at, :end].tolist(), scores[at, :end].tolist()
            found = ([(row, score) for row, score in zip(*pair, strict=True) if row >= 0] for pair in near)
            return [self._choose(*asked, k, skip_copies) for asked in zip(questions, found, strict=True)]

    def _choose(self, question: str, found: list[Any], k: int, skip_copies: bool) -> list[tuple[int, float]]:
        def key(text: str) -> str:
            return text_key(self.tokenizer.clean(text))

        own = key(question) if skip_copies else ""
        tied = sorted((pair for pair in found if found[0][1] - pair[1] < _TIE), reverse=True)  # the newest first
        distinct: dict[str, tuple[int, float]] = {}
        for row, score in tied + found[len(tied) :]:
            text = self.entries[row].question
            if not (own and score >= 0.9 and (text == question or key(text) == own)):
                cosine = score ** (1 / FAVOUR) if self._is_taught(row) else score
                distinct.setdefault(text, (row, min(cosine, 1.0)))
            if len(distinct) == k:
                break
        return list(distinct.values())

    def recall(self, questions: Sequence[str], k: int) -> list[list[Recalled]]:
        with self._lock:
            found = [
                [(self.entries[row], score, self._is_taught(row)) for row, score in near]
                for near in self.search(questions, k)
            ]
        return [
            [Recalled(z.question, z.equation, score, self._solved(z), taught) for z, score, taught in near]
            for near in found
        ]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Atomic: a kill at any moment leaves the old memory or the new one."""
        with self._lock, atomic_folder(folder) as fresh:
            about = {"format_version": FORMAT_VERSION, "size": len(self), "retriever": self.retriever.fingerprint}
            (fresh / "memory.json").write_text(json.dumps(about, indent=1) + "\n")
            with open(fresh / "problems.jsonl", "w", encoding="utf-8", newline="\n") as file:
                file.writelines(json.dumps(entry._asdict(), ensure_ascii=False) + "\n" for entry in self.entries)
            tensors = {
                "vectors": self.index.vectors.half(),
                "centroids": self.index.centroids,
                "cells": self.index.cells,
            }
            save_file({name: part for name, part in tensors.items() if part is not None}, fresh / "index.safetensors")
            self.retriever.save(fresh / "retriever")

    @classmethod
    def load(cls, folder: str | os.PathLike[str], tokenizer: Any) -> Memory:
        """A memory carries the retriever that built it."""
        path = Path(folder)
        if not (path / "memory.json").exists():
            raise FileNotFoundError(f"{folder} is not a built memory: it has no memory.json")
        about = json.loads((path / "memory.json").read_text())
        check_format(about["format_version"], f"the memory {folder}")
        if not (path / "retriever" / "modules.json").exists():
            raise FileNotFoundError(f"the memory {folder} has lost its retriever/ folder")
        retriever = Retriever.load(path / "retriever")
        if retriever.fingerprint != about["retriever"]:
            raise ValueError(
                f"the memory {folder} was built with another encoder ({about['retriever']}) than the one in its "
                f"retriever/ folder ({retriever.fingerprint}): build it again from its problems.jsonl"
            )
        with open(path / "problems.jsonl", encoding="utf-8") as file:
            entries = [Entry(**json.loads(line)) for line in file]
        tensors = load_file(path / "index.safetensors")
        if not len(entries) == len(tensors["vectors"]) == about["size"]:
            raise ValueError(
                f"the memory {folder} has {len(entries)} problems for {about['size']} vectors: build it again"
            )
        return cls(retriever, tokenizer, entries, VectorIndex(tensors.pop("vectors").float(), **tensors))
