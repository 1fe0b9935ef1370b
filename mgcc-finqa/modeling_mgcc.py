"""The retriever and the program generator of FinQANet (Chen et al., 2021), on one encoder, trained with MGCC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .bundle import Bundle
from .answering_mgcc import Answer, generate, retrieve
from .cell_contrast import IGNORE, cell_contrast, contrastive_loss
from .configuration_mgcc import VIEWS, MGCCConfig
from .fact_encoder import FactEncoder, pool
from .program_decoder import FORBIDDEN, ProgramDecoder


@dataclass
class MGCCOutput(ModelOutput):
    loss: Tensor | None = None
    logits: Tensor | None = None  # [batch, actions written + 1, symbols + candidates], as log-probabilities
    generation_loss: Tensor | None = None
    retrieval_loss: Tensor | None = None
    contrast_losses: dict[str, Tensor] | None = None


class MGCCModel(Bundle, PreTrainedModel):
    config_class = MGCCConfig
    config: MGCCConfig

    def __init__(self, config: MGCCConfig) -> None:
        super().__init__(config)
        if unknown := set(config.contrast_views) - set(VIEWS):
            raise ValueError(f"unknown contrast views {sorted(unknown)}; choose among {list(VIEWS)}")
        if not 0 < config.retriever_layers <= config.num_hidden_layers:
            raise ValueError(
                f"retriever_layers is {config.retriever_layers}, but the encoder has {config.num_hidden_layers}"
            )
        self.encoder = FactEncoder(config)
        size = config.decoder_size // 2
        self.retriever = nn.Sequential(nn.Linear(config.hidden_size, size), nn.GELU(), nn.Linear(size, 1))
        self.decoder = ProgramDecoder(config)
        self.post_init()

    def _fact_logits(self, hidden: Tensor, segments: Tensor, count: int) -> Tensor:
        return self.retriever(pool(hidden, segments, count))[..., 0].float()

    def score_facts(self, input_ids: Tensor, features: Tensor, segments: Tensor) -> Tensor:
        """The retriever: for each segment of each window, the logit that it supports the answer."""
        hidden = self.encoder(
            self.encoder.embed(input_ids, features, segments), segments, stop=self.config.retriever_layers
        )
        return self._fact_logits(hidden, segments, int(segments.max()) + 1)

    def write_programs(
        self,
        input_ids: Tensor,
        features: Tensor,
        segments: Tensor,
        candidates: Tensor,
        beam_size: int,
        bias: Tensor | None = None,
    ) -> list[list[tuple[list[int], float]]]:
        """The generator: for each input its best programs, as actions with their log-probability."""
        hidden = self.encoder(self.encoder.embed(input_ids, features, segments), segments)
        with torch.autocast(hidden.device.type, enabled=False):
            return self.decoder.beam_search(
                self.decoder.remember(hidden.float(), segments, candidates), beam_size, bias
            )

    def answer(self, tokenizer: Any, queries: Sequence[Any]) -> list[Answer | None]:
        """Retrieve, generate and execute, for queries made by `tokenizer.query`."""
        return generate(self, tokenizer, queries, retrieve(self, tokenizer, queries))

    def forward(
        self,
        input_ids: Tensor,
        features: Tensor,
        segments: Tensor,
        candidates: Tensor,
        program_ids: Tensor,
        labels: Tensor | None = None,
        contrast_labels: Tensor | None = None,
        fact_index: Tensor | None = None,
        fact_labels: Tensor | None = None,
    ) -> MGCCOutput:
        """The first `len(program_ids)` rows are the generator's inputs. Any further rows are the retriever's windows.

        Args:
            program_ids: [batch, t], the actions written so far.
            labels: [batch, t + 1, actions], true for every right action; equal numbers are all right.
            contrast_labels: [batch, 4, segments]; see `cell_contrast`.
            fact_index: [pages, facts], where a page's facts are, as window · facts + segment.
            fact_labels: [pages, facts]: 1, 0 or -100.
        """
        config, batch = self.config, len(program_ids)
        hidden = self.encoder(self.encoder.embed(input_ids, features, segments), segments, stop=config.retriever_layers)
        retrieval_loss = None
        if fact_index is not None and fact_labels is not None:
            scores = self._fact_logits(hidden[batch:], segments[batch:], fact_index.shape[1]).flatten()[fact_index]
            binary = F.binary_cross_entropy_with_logits(scores, (fact_labels == 1).float(), reduction="none")
            retrieval_loss = (
                contrastive_loss(scores, fact_labels) + (binary * (fact_labels != IGNORE)).sum(1).mean()
            ) / 2

        segments = segments[:batch]
        hidden = self.encoder(hidden[:batch], segments, start=config.retriever_layers).float()
        with torch.autocast(hidden.device.type, enabled=False):
            logits = self.decoder(self.decoder.remember(hidden, segments, candidates[:batch]), program_ids[:, None])[
                :, 0
            ]
            if labels is None:
                return MGCCOutput(logits=logits, retrieval_loss=retrieval_loss)
            loss = generation_loss = (
                -(logits.masked_fill(~labels, FORBIDDEN).logsumexp(-1) * labels.any(-1)).sum(1).mean()
            )
            contrast = None
            if contrast_labels is not None and config.contrast_views:
                roles = features[:batch, :, 0]
                contrast = cell_contrast(
                    hidden, roles, segments, contrast_labels, config.contrast_views, config.contrast_temperature
                )
                loss = config.generation_weight * loss + (1 - config.generation_weight) * sum(contrast.values())
        if retrieval_loss is not None:
            loss = loss + retrieval_loss / 2
        return MGCCOutput(loss, logits, generation_loss, retrieval_loss, contrast)
