"""The configuration of `MGCCModel`."""

from dataclasses import field
from typing import Any

from transformers import PreTrainedConfig

VIEWS = ("sem", "row", "col", "value")


class MGCCConfig(PreTrainedConfig):
    model_type = "mgcc"

    # One encoder serves both models: the retriever reads its first `retriever_layers`, the generator all.
    vocab_size: int = 8000
    hidden_size: int = 384
    num_hidden_layers: int = 11
    retriever_layers: int = 6
    num_attention_heads: int = 12
    intermediate_size: int = 1536
    max_position_embeddings: int = 384
    layer_norm_eps: float = 1e-12
    dropout: float = 0.1
    feature_sizes: list[int] = field(default_factory=lambda: [8, 4, 64, 9, 21, 21, 17, 5, 6, 14, 5, 14, 5])

    decoder_size: int = 256
    decoder_heads: int = 4

    # L = generation_weight · L_g + (1 − generation_weight) · Σ L_view
    contrast_views: list[str] = field(default_factory=lambda: list(VIEWS))
    generation_weight: float = 0.9
    contrast_temperature: float = 0.1

    # Word overlap picks the rows and sentences that the retriever scores; the best `max_facts` go to the generator.
    max_rows: int = 24
    max_sentences: int = 14
    max_facts: int = 5
    beam_size: int = 4
    retrieval_prior: float = 0.3  # weight of a fact's log-probability in the logits of the numbers in it

    int8_storage: bool = False
    format_version: int = 1

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        # With the package installed, `pipeline` must not ask to trust the checkpoint's copy of the code.
        if not cls.__module__.startswith("transformers_modules"):
            config_dict = {key: value for key, value in config_dict.items() if key != "custom_pipelines"}
        return super().from_dict(config_dict, **kwargs)
