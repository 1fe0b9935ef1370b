from dataclasses import field
from typing import Any

from transformers import PretrainedConfig

from .storage import FORMAT_VERSION


class RealConfig(PretrainedConfig):
    """The defaults are the paper's. `RealModel.from_encoder` fills in the sizes and the tokenizer's symbols."""

    model_type = "real"

    vocab_size: int = 21128
    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_representation_layers: int = 6  # the other layers are the analogy module
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    max_position_embeddings: int = 256
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.1
    initializer_range: float = 0.02

    # From the tokenizer: each output id's place in the grammar, and its kind and size.
    symbol_roles: str = ""
    symbol_features: list[list[int]] = field(default_factory=list)
    feature_sizes: list[int] = field(default_factory=lambda: [16, 80, 40])  # kinds, sizes, ranks; more with word links
    max_copied: int = 8
    max_equation_length: int = 59

    use_memory: bool = True
    use_copy_head: bool = True
    inductive_weight: float = 1.0  # λ
    label_smoothing: float = 0.1

    num_analogues: int = 1  # K
    mixture_temperature: float | None = None  # weight analogues by softmax(score / this), as REAL2 does; None: the mean
    beam_width: int = 4
    fast_paths: bool = True  # decode in lower precision where that is faster
    calibration: dict[str, float] = field(default_factory=lambda: {"log_odds": 1.0})

    int8_storage: bool = False
    format_version: int = FORMAT_VERSION

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        # With this entry `pipeline()` demands trust_remote_code even though the installed package has the task.
        if not cls.__module__.startswith("transformers_modules"):
            config_dict = {key: value for key, value in config_dict.items() if key != "custom_pipelines"}
        return super().from_dict(config_dict, **kwargs)
