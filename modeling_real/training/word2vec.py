"""word2vec (Mikolov et al., 2013): a word is told from sampled others by the mean of its neighbours' vectors."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_WINDOW = 5
_NEGATIVES, _SHARED = 5, 64  # a batch shares its negative samples, which together weigh as much as five
_FREQUENT = 1e-3  # words above this share of the text are often skipped


def _examples(words: Tensor, texts: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """For each word, its neighbours and their weights: those of its own text, within a window of random width."""
    steps = torch.cat([torch.arange(-_WINDOW, 0), torch.arange(1, _WINDOW + 1)])
    at = torch.arange(len(words))[:, None] + steps
    inside = at.clamp(0, len(words) - 1)
    width = torch.randint(1, _WINDOW + 1, (len(words), 1), generator=generator)
    near = (at == inside) & (texts[inside] == texts[:, None]) & (steps.abs() <= width)
    return words[inside], near / near.sum(1, keepdim=True).clamp_min(1)


@torch.enable_grad()
def word_vectors(texts: Sequence[Sequence[int]], vocabulary: int, size: int, epochs: int, seed: int) -> Tensor:
    """[vocabulary, size], from texts as ids."""
    generator = torch.Generator().manual_seed(seed)
    words = torch.from_numpy(np.concatenate(texts)).long()
    text_of = torch.arange(len(texts)).repeat_interleave(torch.tensor([len(text) for text in texts]))
    counts = words.bincount(minlength=vocabulary).float()
    rarity = _FREQUENT * len(words) / counts[words]
    vectors = (torch.randn(vocabulary, size, generator=generator) / size).requires_grad_()
    outputs = torch.zeros(vocabulary, size, requires_grad=True)
    optimizer = torch.optim.Adam([vectors, outputs], fused=True)
    batch_size = min(8192, max(256, len(words) // 64))  # a small text needs enough steps too
    for epoch in range(epochs):
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - epoch / epochs)
        kept = torch.rand(len(words), generator=generator) < rarity.sqrt() + rarity
        targets = words[kept]
        neighbours, weights = _examples(targets, text_of[kept], generator)
        for batch in torch.randperm(len(targets), generator=generator).split(batch_size):
            context = F.embedding_bag(neighbours[batch], vectors, mode="sum", per_sample_weights=weights[batch])
            others = torch.multinomial(counts**0.75, _SHARED, replacement=True, generator=generator)
            right = F.logsigmoid((context * F.embedding(targets[batch], outputs)).sum(1)).mean()
            wrong = F.logsigmoid(-context @ F.embedding(others, outputs).T).mean()
            optimizer.zero_grad()
            (-right - _NEGATIVES * wrong).backward()
            optimizer.step()
    return vectors.detach()
