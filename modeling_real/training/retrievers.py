"""Train the memory's retriever: the paper's mean of word2vec vectors, or those vectors tuned on equations."""

from collections.abc import Hashable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

from ..retriever import Retriever
from .word2vec import word_vectors

SIZE = 128
_WORDS = 3000  # beyond single characters
_RARITY = 0.25  # a word vector's length is its inverse document frequency to this power


def _word_tokenizer(texts: Sequence[str], alphabet: Sequence[str]) -> Tokenizer:
    """Frequent runs of characters stand in for words. Numbers are masked, since an analogue has other ones."""
    tokenizer = Tokenizer(models.BPE(unk_token="[UNK]"))
    masks = {r"\(?[0-9]+/[0-9]+\)?": "§", r"[0-9.]*[0-9]%": "¶", r"[0-9]+(\.[0-9]+)?": "#", r"[,.?!;。、]": " "}
    replacements = [normalizers.Replace(Regex(pattern), mask) for pattern, mask in masks.items()]
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase(), *replacements])
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    characters = sorted({*alphabet, *"".join(texts)})
    longest = 12 if 2 * sum(text.isascii() for text in texts) > len(texts) else 4
    trainer = trainers.BpeTrainer(
        vocab_size=len(characters) + _WORDS,
        min_frequency=5,
        special_tokens=["[UNK]"],
        initial_alphabet=characters,
        max_token_length=longest,
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def _as_retriever(tokenizer: Tokenizer, weights: torch.Tensor) -> Retriever:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    module = StaticEmbedding(tokenizer, embedding_weights=weights.detach().half())
    return Retriever.load(SentenceTransformer(modules=[module], device="cpu"))


def _whiten(vectors: torch.Tensor) -> torch.Tensor:
    """word2vec crowds rare words into a few directions, where 英里 cannot be told from 英亩."""
    vectors = F.normalize(vectors.double())
    spread, axes = torch.linalg.eigh(vectors.T @ vectors)
    return (vectors @ axes * spread.clamp_min(1e-6).rsqrt()).float()


def train_word2vec(texts: Sequence[str], alphabet: Sequence[str] = (), seed: int = 0) -> Retriever:
    """Characters of `alphabet` that the texts lack keep a random vector, so they still match themselves."""
    tokenizer = _word_tokenizer(texts, alphabet)
    rows, size = [encoding.ids for encoding in tokenizer.encode_batch(list(texts))], tokenizer.get_vocab_size()
    vectors = word_vectors(rows, size, SIZE, min(30, max(3, 200_000 // len(texts))), seed)
    counts = torch.from_numpy(np.bincount([i for row in rows for i in row], minlength=size))
    weights, known = torch.randn(size, SIZE, generator=torch.Generator().manual_seed(seed)), counts >= 5
    # Without what all words share, cosines spread over their whole range.
    weights[known] = _whiten((vectors - counts / counts.sum() @ vectors)[known])
    uses = np.bincount([i for row in rows for i in set(row)], minlength=size)
    rarity = torch.from_numpy(np.log((len(texts) + 2) / (uses + 1))).float()
    weights = F.normalize(weights) * rarity[:, None] ** _RARITY
    weights[tokenizer.token_to_id("[UNK]")] = 0
    return _as_retriever(tokenizer, weights)


def tune_on_equations(
    start: Retriever, texts: Sequence[str], templates: Sequence[Hashable], epochs: int = 4, seed: int = 0
) -> Retriever:
    """Pull a problem's nearest neighbours towards those whose equation has the same template."""
    if start.static is None:
        raise ValueError("only a mean of word vectors can be tuned here; use sentence-transformers' trainer")
    tokenizer, initial = start.static
    rows = [torch.tensor(encoding.ids, dtype=torch.long) for encoding in tokenizer.encode_batch(list(texts))]
    ids, offsets = torch.cat(rows), torch.tensor([0, *map(len, rows[:-1])]).cumsum(0)
    numbers: dict[Hashable, int] = {}
    labels = torch.tensor([numbers.setdefault(template, len(numbers)) for template in templates])
    shift, gain = torch.zeros_like(initial, requires_grad=True), torch.zeros(len(initial), 1, requires_grad=True)
    mixing = torch.eye(initial.shape[1], requires_grad=True)
    groups = [{"params": [shift], "lr": 0.01 * initial.std().item()}, {"params": [gain], "lr": 0.01}]
    optimizer = torch.optim.Adam([*groups, {"params": [mixing], "lr": 0.002}])
    generator = torch.Generator().manual_seed(seed)

    def weights() -> torch.Tensor:
        return (initial + shift) @ mixing * gain.exp()

    for _ in range(epochs):
        for batch in torch.randperm(len(rows), generator=generator).split(1024):
            vectors = F.normalize(F.embedding_bag(ids, weights(), offsets))
            scores = (vectors[batch] @ vectors.T).scatter(1, batch[:, None], -1.0)
            best, near = scores.topk(min(64, len(rows)))
            same = labels[near] == labels[batch, None]
            likely = ((20 * best).softmax(-1) * same).sum(-1)
            optimizer.zero_grad()
            (-(likely + 0.02).log().mean()).backward()
            optimizer.step()
    return _as_retriever(tokenizer, weights())
