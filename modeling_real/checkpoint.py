"""A REAL checkpoint is the network, its tokenizer and its memory, saved and loaded as one."""

import os
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from .memory import Memory
from .storage import HUB_OPTIONS, Int8Storage, atomic_folder

MEMORY = "memory"


class RealCheckpoint(Int8Storage):
    tokenizer: Any = None
    memory: Any = None

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        hub = {key: kwargs[key] for key in HUB_OPTIONS if kwargs.get(key) is not None}
        loaded = super().from_pretrained(name, *args, **kwargs)
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        inner = Path(hub.pop("subfolder", ""))
        if not os.path.isdir(name):
            name = snapshot_download(str(name), allow_patterns=[(inner / "*").as_posix()], **hub)
        folder = Path(name) / inner
        if (folder / "tokenizer_config.json").exists():
            remote = cls.__module__.startswith("transformers_modules")  # then the user has already trusted this code
            model.tokenizer = AutoTokenizer.from_pretrained(folder, config=model.config, trust_remote_code=remote)
        if (folder / MEMORY / "memory.json").exists():
            model.memory = Memory.load(folder / MEMORY, model.tokenizer)
        return loaded

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Atomic: a kill at any moment leaves the old checkpoint or the new one."""
        with atomic_folder(save_directory) as folder:
            super().save_pretrained(folder, **kwargs)
            if self.tokenizer is not None:
                self.tokenizer.save_pretrained(folder)
            if self.memory is not None:
                self.memory.save(folder / MEMORY)
