"""Nearest neighbours by inner product: exact for a small memory, by inverted lists for a large one."""

import math

import torch
from torch import Tensor

EXACT_UP_TO = 50_000
PROBES = 12
FAVOUR = 0.5  # a favoured row's score is its inner product to this power: an exact match elsewhere still wins
_SCORES_A_PASS = 2**22


class VectorIndex:
    def __init__(self, vectors: Tensor, centroids: Tensor | None = None, cells: Tensor | None = None) -> None:
        self._buffer, self._size = vectors, len(vectors)
        self.centroids, self.cells = centroids, cells
        self._members: list[Tensor] = []
        self._group()

    def __len__(self) -> int:
        return self._size

    @property
    def vectors(self) -> Tensor:
        return self._buffer[: self._size]

    def _group(self) -> None:
        if self.centroids is not None and self.cells is not None:
            sizes = self.cells.bincount(minlength=len(self.centroids)).tolist()
            self._members = list(self.cells.argsort(stable=True).split(sizes))

    def _cluster(self) -> None:
        count = round(math.sqrt(self._size))
        sample = self.vectors[torch.randperm(self._size, generator=torch.Generator().manual_seed(0))[: 64 * count]]
        centroids = sample[:count]
        for _ in range(8):
            cells = _top(sample, centroids, 1)[1][:, 0]
            centroids = torch.nn.functional.normalize((1e-3 * centroids).index_add_(0, cells, sample))
        self.centroids, self.cells = centroids, _top(self.vectors, centroids, 1)[1][:, 0]
        self._group()

    def add(self, vectors: Tensor) -> None:
        start, end = self._size, self._size + len(vectors)
        if not start:
            self._buffer = vectors
        else:
            if end > len(self._buffer):
                grown = vectors.new_empty(end + end // 8, vectors.shape[1])
                grown[:start], self._buffer = self.vectors, grown
            self._buffer[start:end] = vectors
        self._size = end
        if self.centroids is None or self.cells is None or end > 4 * len(self.centroids) ** 2:
            if end > EXACT_UP_TO:
                self._cluster()
            return
        cells = _top(vectors, self.centroids, 1)[1][:, 0]
        self.cells = torch.cat([self.cells, cells])
        for cell in cells.unique().tolist():
            self._members[cell] = torch.cat([self._members[cell], start + (cells == cell).nonzero()[:, 0]])

    def subset(self, rows: Tensor) -> VectorIndex:
        if self.cells is None or len(rows) <= EXACT_UP_TO:
            return VectorIndex(self.vectors[rows])
        return VectorIndex(self.vectors[rows], self.centroids, self.cells[rows])

    def search(self, queries: Tensor, k: int, favoured: int | None = None) -> tuple[Tensor, Tensor]:
        """Scores and rows, [queries, at most k], best first; -1 is no row. Rows from `favoured` on are favoured."""
        if self.centroids is None:
            return _top(queries, self.vectors, k, favoured)
        probed = _top(queries, self.centroids, PROBES)[1].flatten()
        scores, rows = torch.full((len(probed), k), -torch.inf), torch.full((len(probed), k), -1)
        cells, counts = probed.unique(return_counts=True)
        for cell, asking in zip(cells.tolist(), probed.argsort().split(counts.tolist()), strict=True):
            members = self._members[cell]
            first = None if favoured is None else int(torch.searchsorted(members, favoured))
            best, found = _top(queries[asking // PROBES], self.vectors.index_select(0, members), k, first)
            scores[asking, : best.shape[1]], rows[asking, : best.shape[1]] = best, members[found]
        best, found = scores.view(len(queries), -1).topk(k)
        return best, rows.view(len(queries), -1).gather(1, found)


def _top(queries: Tensor, vectors: Tensor, k: int, favoured: int | None = None) -> tuple[Tensor, Tensor]:
    parts = []
    for chunk in queries.split(max(1, _SCORES_A_PASS // max(1, len(vectors)))):
        scores = chunk @ vectors.T
        if favoured is not None and favoured < len(vectors):
            own = scores[:, favoured:]
            own.copy_(torch.maximum(own, own.clamp(min=0) ** FAVOUR))  # rounding can take an exact match over 1
        parts.append(scores.topk(min(k, len(vectors))))
    return torch.cat([part[0] for part in parts]), torch.cat([part[1] for part in parts])
