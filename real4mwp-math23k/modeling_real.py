"""REAL: recall a solved problem Z, then write the equation of the new problem X by analogy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .checkpoint import RealCheckpoint
from .configuration_real import RealConfig
from .decoding import Candidate, beam_search
from .encoders import configure, read_encoder, transfer
from .layers import COPY, RealEmbeddings, RealLayer, ReasoningModule
from .masks import X_EQUATION, Z_EQUATION, additive, analogy_mask, representation_mask
from .runtime import Runtime
from .solving import solve


@dataclass
class RealOutput(ModelOutput):
    loss: Tensor | None = None
    probabilities: Tensor | None = None  # [rows, equation positions, ids]: the next symbol, for each pair
    analogical_loss: Tensor | None = None
    inductive_loss: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None  # the embeddings', then each layer's; the last at equations only


class RealModel(RealCheckpoint, PreTrainedModel):
    """The representation, analogy and reasoning modules. The fourth module is `self.memory`."""

    config_class = RealConfig
    base_model_prefix = "real"

    def __init__(self, config: RealConfig) -> None:
        super().__init__(config)
        lower, total = config.num_representation_layers, config.num_hidden_layers
        if not 0 <= lower < total:
            raise ValueError(f"num_representation_layers is {lower}; it must be below num_hidden_layers, {total}")
        if not config.symbol_roles:
            raise ValueError("the config has no symbol_roles: build a new model with RealModel.from_encoder")
        self.embeddings = RealEmbeddings(config)
        self.representation = nn.ModuleList(RealLayer(config) for _ in range(lower))
        self.analogy = nn.ModuleList(RealLayer(config) for _ in range(total - lower))
        self.reasoning = ReasoningModule(config)
        self.runtime = Runtime()
        self.post_init()

    @classmethod
    def from_encoder(cls, name: str, tokenizer: Any, **config: Any) -> Self:
        """A new model from a BERT-style encoder or a REAL checkpoint, cut down to any smaller sizes in `config`."""
        source = read_encoder(name)
        model = cls(configure(source, tokenizer, config))
        model.load_state_dict(transfer(source, model.state_dict(), model.config, tokenizer))
        model.tokenizer = tokenizer
        return model

    def train(self, mode: bool = True) -> Self:
        self.runtime.clear()
        return super().train(mode)

    def forward(
        self,
        input_ids: Tensor,
        feature_ids: Tensor,
        token_type_ids: Tensor,
        position_ids: Tensor,
        pair_ids: Tensor,
        equation_index: Tensor,
        labels: Tensor | None = None,
        label_weights: Tensor | None = None,
        step_ids: Tensor | None = None,
        output_hidden_states: bool = False,
    ) -> RealOutput:
        """Teacher-forced, on rows that each hold several pairs [Z_q, Z_e, X_q, X_e]; `training.packing` builds them.

        The first five are [rows, length]. The others are [rows, equation positions]: where those stand; the next
        symbol; the weight of the pair's analogue (0: no label); and an id shared by the K pairs of one step of X.
        """
        hidden = embedded = self.embeddings(input_ids, feature_ids, token_type_ids, position_ids)
        states = [hidden]
        apart, together = representation_mask(token_type_ids, pair_ids), analogy_mask(token_type_ids, pair_ids)
        for layers, mask in ((self.representation, apart), (self.analogy[:-1], together)):
            bias = additive(mask, hidden)
            for layer in layers:
                hidden = layer(hidden, bias)[0]
                states.append(hidden)

        def at_equations(tensor: Tensor) -> Tensor:
            return tensor.gather(1, equation_index[..., None].expand(-1, -1, tensor.shape[-1]))

        # Nothing reads the last layer's output at the questions, so it is not computed there.
        last: Any = self.analogy[-1]
        visible = at_equations(together)
        key_value = last.key_value(hidden)
        hidden, query = last(at_equations(hidden), additive(visible, hidden), key_value)

        segments = token_type_ids.gather(1, equation_index)
        behind = segments[..., None] - token_type_ids[:, None]  # 1: its own question; 2: the analogue's equation
        table = self.reasoning.symbol_table(input_ids, feature_ids, visible & (behind == 1))
        copies = table.gather(-1, feature_ids[:, None, :, COPY] * (visible & ((behind == 1) | (behind == 2))))
        keys = key_value[..., : self.config.hidden_size]
        probabilities = self.reasoning(hidden, at_equations(embedded), query, keys, copies, table)
        losses = {} if labels is None else self._losses(probabilities, table, segments, labels, label_weights, step_ids)
        hidden_states = (*states, hidden) if output_hidden_states else None
        return RealOutput(probabilities=probabilities, hidden_states=hidden_states, **losses)

    def _losses(
        self, probabilities: Tensor, table: Tensor, segments: Tensor, labels: Tensor, weights: Any, step_ids: Any
    ) -> dict[str, Any]:
        """L = L_analogical + λ·L_inductive, each a mean over tokens."""
        gold = probabilities.gather(-1, labels[..., None])[..., 0]
        mixed = gold.new_zeros(gold.numel()).index_add(0, step_ids.flatten(), (weights * gold).flatten())
        losses = -mixed[step_ids].clamp_min(1e-12).log()
        if smoothing := self.config.label_smoothing:
            ids = torch.arange(len(self.config.symbol_roles), device=table.device)
            possible = F.pad((table[..., : len(ids)] == ids) & (ids > 0), (0, self.config.max_copied))
            uniform = -(probabilities.clamp_min(1e-12).log() * possible).sum(-1) / possible.sum(-1)
            losses = (1 - smoothing) * losses + smoothing * uniform
        analogical, inductive = (
            (losses * share).sum() / share.sum().clamp_min(1)
            for share in (weights * (segments == X_EQUATION), weights * (segments == Z_EQUATION))
        )
        loss = analogical + self.config.inductive_weight * inductive
        return {"loss": loss, "analogical_loss": analogical, "inductive_loss": inductive}

    def generate(
        self,
        input_ids: Tensor,
        feature_ids: Tensor,
        attention_mask: Tensor | None = None,
        analogues: Sequence[Sequence[Any]] | None = None,
        analogue_weights: Sequence[Sequence[float]] | None = None,
        num_beams: int | None = None,
    ) -> list[list[Candidate]]:
        """For each tokenized problem, its well-formed equations as ids, the likeliest first.

        `analogues` holds each problem's `tokenizer.read_solved(...)`; without it K = 0. Padding is told by its id, so
        `attention_mask` is not needed. `solve` does the recall, and ranks and explains the equations.
        """
        tokens = torch.cat([input_ids[..., None], feature_ids], -1).reshape(-1, input_ids.shape[-1], 6)
        analogues = analogues or [[]] * len(tokens)
        width = num_beams or self.config.beam_width
        return beam_search(self, tokens, analogues, analogue_weights, width)

    def solve(self, texts: Sequence[str], **options: Any) -> list[dict[str, Any]]:
        """One result for each text; one that cannot be solved has `"value": None` and an `"error"`.

        Options: `top_k`, `num_beams`, `batch_size`, and `memory` in place of the model's own.
        """
        return solve(self, texts, **options)
