"""Start REAL from a pre-trained encoder or from a larger REAL, whole or cut down."""

import re
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer

from .configuration_real import RealConfig

_SIZES = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size")
# Our names, and those of BERT's family and of DistilBERT.
_NAMES = {
    "query": "attention.self.query|attention.q_lin",
    "key": "attention.self.key|attention.k_lin",
    "value": "attention.self.value|attention.v_lin",
    "attention_output": "attention.output.dense|attention.out_lin",
    "attention_norm": "attention.output.LayerNorm|sa_layer_norm",
    "intermediate": "intermediate.dense|ffn.lin1",
    "output": "output.dense|ffn.lin2",
    "output_norm": "output.LayerNorm|output_layer_norm",
}


class Encoder(NamedTuple):
    config: dict[str, Any]
    shared: dict[str, Tensor]  # what is outside the layers, under our names
    layers: list[dict[str, Tensor]]
    vocabulary: dict[str, int]


def read_encoder(name: str) -> Encoder:
    config = AutoConfig.from_pretrained(name)
    if config.model_type == RealConfig.model_type:
        real = AutoModel.from_pretrained(name, dtype=torch.float32)
        shared = {key: part for key, part in real.state_dict().items() if key.startswith(("embeddings", "reasoning"))}
        layers = [layer.state_dict() for layer in (*real.representation, *real.analogy)]
        kept = (*_SIZES, "num_representation_layers", "layer_norm_eps", "calibration", "int8_storage", "beam_width")
        settings = {key: getattr(config, key) for key in (*kept, "fast_paths", "num_analogues", "mixture_temperature")}
        return Encoder(settings, shared, layers, real.tokenizer.get_vocab())

    model = AutoModel.from_pretrained(name, dtype=torch.float32)
    state = model.state_dict()
    layers = [{} for _ in range(config.num_hidden_layers)]
    for key, part in state.items():
        for ours, theirs in _NAMES.items():
            if match := re.fullmatch(rf"\w+\.layer\.(\d+)\.(?:{theirs})\.(weight|bias)", key):
                layers[int(match[1])][f"{ours}.{match[2]}"] = part
    words, positions = (state.get(f"embeddings.{table}_embeddings.weight") for table in ("word", "position"))
    if positions is None or words.shape[1] != config.hidden_size or len(layers[0]) != 2 * len(_NAMES):
        raise ValueError(f"{name} is a {config.model_type} model, not a BERT-style encoder")
    for layer in layers:
        for kind in ("weight", "bias"):
            layer[f"key_value.{kind}"] = torch.cat([layer.pop(f"key.{kind}"), layer.pop(f"value.{kind}")])
    first = getattr(model.embeddings, "padding_idx", -1) + 1  # RoBERTa's positions start after its padding id
    shared = {
        "embeddings.words.weight": words,
        "embeddings.positions.weight": positions[first:] + state.get("embeddings.token_type_embeddings.weight", [0])[0],
        **{f"embeddings.norm.{kind}": state[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")},
    }
    settings = {key: getattr(config, key) for key in _SIZES[:-1]}
    settings["intermediate_size"] = len(layers[0]["intermediate.bias"])
    settings["layer_norm_eps"] = getattr(config, "layer_norm_eps", 1e-12)
    return Encoder(settings, shared, layers, AutoTokenizer.from_pretrained(name).get_vocab())


def configure(source: Encoder, tokenizer: Any, wanted: dict[str, Any]) -> RealConfig:
    head = source.config["hidden_size"] // source.config["num_attention_heads"]
    values = source.config | wanted
    values["num_attention_heads"] = values["hidden_size"] // head
    if values["hidden_size"] % head or any(values[key] > source.config[key] for key in _SIZES):
        sizes = ", ".join(f"{key} {source.config[key]}" for key in _SIZES)
        raise ValueError(f"the encoder ({sizes}) can only be cut down, and hidden_size only in steps of {head}")
    if "num_representation_layers" not in values or wanted.keys() & {"num_hidden_layers"}:
        values["num_representation_layers"] = wanted.get("num_representation_layers", values["num_hidden_layers"] // 2)
    symbols = {"symbol_roles": tokenizer.symbol_roles, "symbol_features": tokenizer.symbol_features}
    return RealConfig(
        **values, **symbols, vocab_size=len(tokenizer), feature_sizes=[*map(len, tokenizer.plain_features)]
    )


def _strongest(scores: Tensor, count: int) -> Tensor:
    return scores.topk(count).indices.sort().values


def kept_channels(words: Tensor, norms: list[Tensor], count: int) -> Tensor:
    """The hidden channels that a narrower model keeps: those that carry most in the embeddings and the layers."""
    return _strongest(words.std(0) * torch.stack(norms).abs().mean(0), count)


def _cut_layer(layer: dict[str, Tensor], channels: Tensor, config: RealConfig) -> dict[str, Tensor]:
    """Keep the heads and neurons with the largest weights in and out."""
    head, size = config.hidden_size // config.num_attention_heads, len(layer["query.bias"])
    strength = layer["key_value.weight"][size:].norm(dim=1) * layer["attention_output.weight"].norm(dim=0)
    heads = _strongest(strength.view(-1, head).sum(1), config.num_attention_heads)
    inner = (heads[:, None] * head + torch.arange(head)).flatten()
    strength = layer["intermediate.weight"].norm(dim=1) * layer["output.weight"].norm(dim=0)
    neurons = _strongest(strength, config.intermediate_size)
    rows = {"query": inner, "key_value": torch.cat([inner, size + inner]), "intermediate": neurons}
    columns = {"attention_output": inner, "output": neurons}
    cut = {key: part[rows.get(key.split(".")[0], channels)] for key, part in layer.items()}
    return {k: part[:, columns.get(k.split(".")[0], channels)] if part.ndim > 1 else part for k, part in cut.items()}


def _word_vectors(source: Encoder, fresh: Tensor, channels: Tensor, tokenizer: Any) -> Tensor:
    """A token the encoder knows keeps its vector. A slot starts near the digits, an operator near its sign,
    and a Chinese word between its characters."""
    table = source.shared["embeddings.words.weight"][:, channels]
    digits = [source.vocabulary[str(number)] for number in range(10) if str(number) in source.vocabulary]
    vectors = fresh + (table[digits].mean(0) if digits else 0)
    for token, index in tokenizer.get_vocab().items():
        if token in source.vocabulary:
            vectors[index] = table[source.vocabulary[token]]
        elif re.fullmatch("[\u4e00-\u9fff]+", token) and all(char in source.vocabulary for char in token):
            vectors[index] = table[[source.vocabulary[char] for char in token]].sum(0) / len(token) ** 0.5
        elif (sign := source.vocabulary.get(token[1:-1] if token[0] == "[" else "[UNK]")) is not None:
            vectors[index] = fresh[index] + table[sign]
    return vectors


def transfer(source: Encoder, fresh: dict[str, Tensor], config: RealConfig, tokenizer: Any) -> dict[str, Tensor]:
    """The state of a new model: `fresh`, with all that the encoder can give."""
    norms = [layer["output_norm.weight"] for layer in source.layers]
    channels = kept_channels(source.shared["embeddings.words.weight"], norms, config.hidden_size)
    # The new embeddings start small, so that the encoder first sees what it was trained on.
    state = {key: part * 0.25 if key.startswith("embeddings") else part for key, part in fresh.items()}
    for key, part in source.shared.items():
        if key == "embeddings.words.weight":
            state[key] = _word_vectors(source, fresh[key], channels, tokenizer)
        elif key == "reasoning.gate.weight" and key in state:
            state[key] = part.view(2, -1)[:, channels].reshape(1, -1)
        elif key in state:
            part = part if key.startswith("reasoning") and part.ndim == 1 else part[..., channels]
            state[key][: len(part)] = part[: len(state[key])]
    for name, plain in zip(("kinds", "sizes", "ranks"), tokenizer.plain_features, strict=True):
        if 0 < len(source.shared.get(key := f"embeddings.{name}.weight", ())) < len(plain):
            state[key] = state[key][plain]  # word links are new to this REAL, and start by changing nothing
    # An encoder's lower layers stand alone; a trained REAL needs some of each module.
    count, lower = config.num_hidden_layers, config.num_representation_layers
    spread = len(source.layers) / count if "num_representation_layers" in source.config else 1
    for index in range(count):
        layer = source.layers[-1 if spread > 1 and index == count - 1 else int(index * spread)]
        prefix = f"representation.{index}" if index < lower else f"analogy.{index - lower}"
        state |= {f"{prefix}.{key}": part for key, part in _cut_layer(layer, channels, config).items()}
    return state
