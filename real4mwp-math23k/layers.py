"""The blocks of the network. Training and every way of decoding run these same modules."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_real import RealConfig

# The columns of `feature_ids`: see the tokenizer.
KIND, SIZE, RANK, COPY, ALIAS = range(5)


class RealEmbeddings(nn.Module):
    """BERT's, with four segments, and with the kind, size and rank of a number."""

    def __init__(self, config: RealConfig) -> None:
        super().__init__()
        self.words = nn.Embedding(config.vocab_size, config.hidden_size)
        self.positions = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.segments = nn.Embedding(4, config.hidden_size)
        self.kinds, self.sizes, self.ranks = (nn.Embedding(rows, config.hidden_size) for rows in config.feature_sizes)
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = config.hidden_dropout_prob

    def forward(self, input_ids: Tensor, feature_ids: Tensor, segments: Tensor, positions: Tensor) -> Tensor:
        hidden = self.words(input_ids) + self.positions(positions) + self.segments(segments)
        hidden = hidden + self.kinds(feature_ids[..., KIND]) + self.sizes(feature_ids[..., SIZE])
        return F.dropout(self.norm(hidden + self.ranks(feature_ids[..., RANK])), self.dropout, self.training)


class Live:
    """The positions of a [batch, rows] grid that are not padding or a dropped beam. Only they enter matrix products."""

    def __init__(self, live: np.ndarray | None = None, device: torch.device | None = None) -> None:
        self.shape, self.index = (0, 0), None
        if live is not None and np.count_nonzero(live) < 0.95 * live.size:  # worth the copies
            self.shape, self.index = live.shape, torch.from_numpy(np.flatnonzero(live)).to(device)

    def gather(self, grid: Tensor) -> Tensor:
        return grid if self.index is None else grid.flatten(0, 1).index_select(0, self.index)

    def spread(self, packed: Tensor) -> Tensor:
        if self.index is None:
            return packed
        grid = packed.new_zeros(*self.shape, packed.shape[-1])
        grid.flatten(0, 1).index_copy_(0, self.index, packed)
        return grid


_ALL = Live()


class RealLayer(nn.Module):
    """A BERT layer whose keys and values may come from a cache."""

    def __init__(self, config: RealConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.query = nn.Linear(size, size)
        self.key_value = nn.Linear(size, 2 * size)
        self.attention_output = nn.Linear(size, size)
        self.attention_norm = nn.LayerNorm(size, config.layer_norm_eps)
        self.intermediate = nn.Linear(size, config.intermediate_size)
        self.output = nn.Linear(config.intermediate_size, size)
        self.output_norm = nn.LayerNorm(size, config.layer_norm_eps)
        self.heads, self.dropout = config.num_attention_heads, config.hidden_dropout_prob

    def forward(
        self, hidden: Tensor, mask: Tensor, key_value: Tensor | None = None, live: Live = _ALL
    ) -> tuple[Tensor, Tensor]:
        """hidden: `live.gather` of [batch, rows, size]; key_value: [batch, columns, 2 * size].

        Returns the output, shaped as `hidden`, and the queries, [batch, rows, size].
        """
        query = live.spread(self.query(hidden))
        batch, rows, size = query.shape
        key_value = live.spread(self.key_value(hidden)) if key_value is None else key_value
        key, value = key_value.unflatten(-1, (2, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
        heads = F.scaled_dot_product_attention(
            query.view(batch, rows, self.heads, -1).transpose(1, 2), key, value, mask
        )
        attended = self.attention_output(live.gather(heads.transpose(1, 2).reshape(batch, rows, size)))
        hidden = self.attention_norm(hidden + self._drop(attended))
        return self.output_norm(hidden + self._drop(self.output(F.gelu(self.intermediate(hidden))))), query

    def _drop(self, hidden: Tensor) -> Tensor:
        return F.dropout(hidden, self.dropout) if self.training and self.dropout else hidden


class ReasoningModule(nn.Module):
    """The pointer-generator: p = g·softmax(vocabulary) + (1 − g)·copy.

    It copies the problem's quantities, and the symbols of the analogue's equation. The latter is how a constant that
    has no id gets written: it takes one of the `max_copied` ids after the vocabulary.
    """

    def __init__(self, config: RealConfig) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = nn.Linear(config.hidden_size, len(config.symbol_roles))
        self.gate = nn.Linear(2 * config.hidden_size, 1) if config.use_copy_head else None
        self._fixed: dict[tuple[str, torch.device], Tensor] = {}

    def symbol_table(self, input_ids: Tensor, feature_ids: Tensor, own_question: Tensor) -> Tensor:
        """[batch, rows, ids]: the id that each id counts as in this problem, or 0 if it cannot be written.

        Quantities of equal value, and a constant of that value, are one operand, so their probabilities add up.
        """
        roles = self.config.symbol_roles + "c" * self.config.max_copied
        if (fixed := self._fixed.get((roles, input_ids.device))) is None:
            fixed = input_ids.new_tensor([0 if role in "-bs" else index for index, role in enumerate(roles)])
            self._fixed = {(roles, input_ids.device): fixed}
        operands = feature_ids[:, None, :, COPY] * own_question
        table = fixed.repeat(*own_question.shape[:2], 1)
        table.scatter_(-1, input_ids[:, None] * (operands > 0), operands)
        aliases = feature_ids[:, None, :, ALIAS] * own_question
        return table.scatter_(-1, aliases, operands * (aliases > 0))

    def forward(
        self, hidden: Tensor, embedded: Tensor, query: Tensor, keys: Tensor, copies: Tensor, table: Tensor
    ) -> Tensor:
        """Returns [batch, rows, ids]. `copies` [batch, rows, columns] is what copying a column writes, or 0."""
        symbols = self.vocabulary.out_features
        hidden, embedded = hidden.to(self.vocabulary.weight.dtype), embedded.to(self.vocabulary.weight.dtype)
        table = table.expand(-1, hidden.shape[1], -1)
        logits = self.vocabulary(hidden).float().masked_fill(table[..., :symbols] == 0, -torch.inf)
        generated, mixed = logits.softmax(-1), torch.zeros(table.shape, device=hidden.device)
        if self.gate is not None:
            gate = self.gate(torch.cat([hidden, embedded], -1)).float().sigmoid()
            # The sum of the heads' scores is the product of the whole query and the whole key.
            scores = (query @ keys.transpose(1, 2)).float() * query.shape[-1] ** -0.5
            copies = copies.expand_as(scores)
            copied = scores.masked_fill(copies == 0, -1e9).softmax(-1)
            generated, mixed = gate * generated, mixed.scatter_add(-1, copies, (1 - gate) * copied)
        return mixed.scatter_add(-1, table[..., :symbols], generated)
