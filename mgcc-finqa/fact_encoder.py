"""A BERT encoder that also embeds the tokenizer's features, and can stop at any layer."""

from collections.abc import Mapping
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_mgcc import MGCCConfig

FEATURE_GAIN = 4.0  # features start at zero beside trained word vectors, and must catch up at the same learning rate


class EncoderLayer(nn.Module):
    def __init__(self, config: MGCCConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads = config.num_attention_heads
        self.query_key_value = nn.Linear(size, 3 * size)
        self.attention_output = nn.Linear(size, size)
        self.attention_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.intermediate = nn.Linear(size, config.intermediate_size)
        self.output = nn.Linear(config.intermediate_size, size)
        self.output_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, hidden: Tensor, mask: Tensor | None) -> Tensor:
        query, key, value = (
            part.transpose(1, 2) for part in self.query_key_value(hidden).unflatten(-1, (3, self.heads, -1)).unbind(2)
        )  # [batch, heads, length, head size]
        attended = F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
        hidden = self.attention_norm(hidden + self.dropout(self.attention_output(attended)))
        return self.output_norm(hidden + self.dropout(self.output(F.gelu(self.intermediate(hidden)))))


class FactEncoder(nn.Module):
    def __init__(self, config: MGCCConfig) -> None:
        super().__init__()
        self.feature_offsets = [0, *accumulate(config.feature_sizes)][:-1]
        self.words = nn.Embedding(config.vocab_size, config.hidden_size)
        self.positions = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.token_types = nn.Embedding(2, config.hidden_size)
        self.features = nn.Linear(sum(config.feature_sizes), config.hidden_size, bias=False)
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.dropout = nn.Dropout(config.dropout)
        self.layers = nn.ModuleList(EncoderLayer(config) for _ in range(config.num_hidden_layers))

    def embed(self, input_ids: Tensor, features: Tensor, segments: Tensor) -> Tensor:
        weight = self.features.weight
        offsets = torch.tensor(self.feature_offsets).to(features.device, non_blocking=True)
        active = weight.new_zeros(*input_ids.shape, weight.shape[1]).scatter_(2, features + offsets, FEATURE_GAIN)
        types = torch.where(segments[..., None] > 0, self.token_types.weight[1], self.token_types.weight[0])
        summed = self.words(input_ids) + self.positions.weight[: input_ids.shape[1]] + types + self.features(active)
        return self.dropout(self.norm(summed))

    def forward(self, hidden: Tensor, segments: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        """Run layers `start:stop` over [batch, length, hidden]."""
        mask = (segments >= 0)[:, None, None]
        for layer in list(self.layers)[start:stop]:
            hidden = layer(hidden, mask)
        return hidden

    @torch.no_grad()
    def load_bert(self, state: Mapping[str, Tensor], words: Tensor, first_position: int = 0) -> None:
        """Copy the lower layers of a `BertModel` or `RobertaModel`; `words` is the new vocabulary's embedding."""
        self.words.weight.copy_(words)
        self.positions.weight.copy_(
            state["embeddings.position_embeddings.weight"][first_position:][: len(self.positions.weight)]
        )
        self.token_types.weight.copy_(state["embeddings.token_type_embeddings.weight"].expand(2, -1))
        self.features.weight.zero_()
        sources = {"norm": ["embeddings.LayerNorm"]}
        for index in range(len(self.layers)):
            for ours, theirs in {
                "query_key_value": ["attention.self.query", "attention.self.key", "attention.self.value"],
                "attention_output": ["attention.output.dense"],
                "attention_norm": ["attention.output.LayerNorm"],
                "intermediate": ["intermediate.dense"],
                "output": ["output.dense"],
                "output_norm": ["output.LayerNorm"],
            }.items():
                sources[f"layers.{index}.{ours}"] = [f"encoder.layer.{index}.{name}" for name in theirs]
        for ours, theirs in sources.items():
            for kind in ("weight", "bias"):
                self.get_parameter(f"{ours}.{kind}").copy_(torch.cat([state[f"{name}.{kind}"] for name in theirs]))


def pool(hidden: Tensor, segments: Tensor, count: int) -> Tensor:
    """The mean state of each of segments `0..count-1`: [batch, count, hidden]. An empty segment gives zeros."""
    members = (segments[:, None] == torch.arange(count, device=segments.device)[:, None]).to(hidden.dtype)
    return members @ hidden / members.sum(2, keepdim=True).clamp(min=1)
