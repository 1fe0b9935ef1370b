"""Start an `MGCCModel` and its tokenizer from a pre-trained BERT or RoBERTa."""

import json
import string
from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch
from tokenizers import AddedToken, Tokenizer
from transformers import AutoModel, AutoTokenizer

from tokenization.fact_features import FEATURE_SIZES
from tokenization.facts import FIRST_YEAR, LAST_YEAR, is_number
from tokenization.tokenization_mgcc import NUMBER_TOKEN, MGCCTokenizer

from .configuration_mgcc import MGCCConfig
from .modeling_mgcc import MGCCModel


def _prune(source: Any, texts: Iterable[str], size: int) -> tuple[Tokenizer, list[int]]:
    """Keep the word pieces in most `texts`, and every letter, so that any other word can still be spelt."""
    state = json.loads(source.backend_tokenizer.to_str())
    if state["model"]["type"] != "WordPiece":
        raise ValueError(
            f"only a WordPiece vocabulary can be pruned, not {state['model']['type']}: set vocab_size to 0"
        )
    vocabulary = state["model"]["vocab"]
    words = Counter(word for text in texts for word in set(text.split()) if not is_number(word))
    counts: Counter[str] = Counter()
    for word, encoding in zip(
        words, source.backend_tokenizer.encode_batch(list(words), add_special_tokens=False), strict=True
    ):
        counts.update(dict.fromkeys(encoding.tokens, words[word]))
    needed = [*source.all_special_tokens, *string.printable, *(f"##{letter}" for letter in string.ascii_lowercase)]
    needed += map(str, [*range(32), *range(FIRST_YEAR, LAST_YEAR + 1)])
    kept = [
        token for token in dict.fromkeys(needed + [token for token, _ in counts.most_common()]) if token in vocabulary
    ]
    kept = sorted(kept[:size], key=vocabulary.get)
    state["model"]["vocab"] = {token: index for index, token in enumerate(kept)}
    state["added_tokens"], state["post_processor"] = [], None
    return Tokenizer.from_str(json.dumps(state)), [vocabulary[token] for token in kept]


def from_encoder(
    name: str, texts: Iterable[str], vocab_size: int = 0, **config: Any
) -> tuple[MGCCModel, MGCCTokenizer]:
    """`vocab_size` 0 keeps the whole vocabulary; `config` sets fields of `MGCCConfig`."""
    source, bert = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name, dtype=torch.float32)
    if bert.config.model_type not in ("bert", "roberta"):
        raise ValueError(f"{name} is a {bert.config.model_type} model; the encoder must be a BERT or a RoBERTa")
    if config.setdefault("num_hidden_layers", bert.config.num_hidden_layers) > bert.config.num_hidden_layers:
        raise ValueError(
            f"{config['num_hidden_layers']} layers were asked for, but {name} has {bert.config.num_hidden_layers}"
        )
    backend, rows = Tokenizer.from_str(source.backend_tokenizer.to_str()), list(range(len(source)))
    if vocab_size:
        backend, rows = _prune(source, texts, vocab_size - 1)
    backend.no_padding()
    backend.no_truncation()
    backend.add_tokens([AddedToken(NUMBER_TOKEN, normalized=False)])
    special = {f"{kind}_token": str(getattr(source, f"{kind}_token")) for kind in ("cls", "sep", "pad", "unk", "mask")}
    tokenizer = MGCCTokenizer(tokenizer_object=backend, **special)

    embeddings = bert.get_input_embeddings().weight.detach()
    numbers = [source.encode(f" {number}", add_special_tokens=False)[0] for number in range(32, 300)]
    words = torch.cat([embeddings[rows], embeddings[numbers].mean(0, keepdim=True)])
    shape = {
        key: getattr(bert.config, key)
        for key in ("hidden_size", "num_attention_heads", "intermediate_size", "layer_norm_eps")
    }
    model = MGCCModel(MGCCConfig(vocab_size=len(words), feature_sizes=list(FEATURE_SIZES.values()), **shape, **config))
    model.encoder.load_bert(bert.state_dict(), words, first_position=2 if bert.config.model_type == "roberta" else 0)
    return model, tokenizer
