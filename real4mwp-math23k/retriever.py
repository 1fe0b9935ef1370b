"""The sentence-transformers model that turns a problem into the vector it is recalled by."""

import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load
from tokenizers import Tokenizer
from torch import Tensor

_TEXTS_A_PASS = 4096


def _sentence_transformer(name: str) -> Any:
    try:  # inside `try`, so that a checkpoint's remote code does not require the library
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise ImportError("this memory's retriever needs: pip install sentence-transformers") from None
    return SentenceTransformer(name, device="cpu")


class Retriever:
    """Holds the model's files. A mean of word vectors runs without sentence-transformers, which is slow to import."""

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files

    def __reduce__(self) -> tuple[Any, ...]:
        return Retriever, (self.files,)

    @classmethod
    def load(cls, source: Any) -> Retriever:
        """From a `SentenceTransformer`, its folder or its Hub id."""
        if isinstance(source, str | os.PathLike) and (Path(source) / "modules.json").exists():
            paths = {path.relative_to(source).as_posix(): path for path in sorted(Path(source).rglob("*"))}
            wanted = (name for name in paths if paths[name].is_file() and name[0] != "." and name != "README.md")
            return cls({name: paths[name].read_bytes() for name in wanted})
        model = _sentence_transformer(str(source)) if isinstance(source, str | os.PathLike) else source
        with tempfile.TemporaryDirectory() as folder:
            model.save(folder, create_model_card=False)
            return cls.load(folder)

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    @cached_property
    def fingerprint(self) -> str:
        """Of the weights and the vocabulary. Line ends do not count, since git may change them."""
        digest = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            if name.endswith((".safetensors", ".bin", "tokenizer.json")):
                digest.update(content.replace(b"\r\n", b"\n"))
        return digest.hexdigest()[:16]

    @cached_property
    def static(self) -> tuple[Tokenizer, Tensor] | None:
        modules = json.loads(self.files["modules.json"])
        if len(modules) > 1 or not modules[0]["type"].endswith("StaticEmbedding") or modules[0]["path"]:
            return None
        (weights,) = load(self.files["model.safetensors"]).values()
        return Tokenizer.from_str(self.files["tokenizer.json"].decode()), weights.float()

    @cached_property
    def sentence_transformer(self) -> Any:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            self.save(Path(folder))
            return _sentence_transformer(folder)

    def _encode(self, texts: list[str]) -> Tensor:
        if self.static is None:
            return self.sentence_transformer.encode(texts, convert_to_tensor=True, show_progress_bar=False).float()
        tokenizer, weights = self.static
        rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts, add_special_tokens=False)]
        ids = torch.tensor(list(itertools.chain.from_iterable(rows)), dtype=torch.long)
        return F.embedding_bag(ids, weights, torch.tensor([0, *itertools.accumulate(map(len, rows[:-1]))]))

    def encode(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors of one or more texts, rounded as they are stored, so that saving changes no score."""
        starts = range(0, len(texts), _TEXTS_A_PASS)
        parts = [F.normalize(self._encode(list(texts[start : start + _TEXTS_A_PASS]))).half() for start in starts]
        return torch.cat(parts).float()
