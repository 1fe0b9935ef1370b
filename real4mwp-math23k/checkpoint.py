"""A REAL checkpoint also holds the memory."""

from pathlib import Path
from typing import Any

from .bundle import Bundle
from .memory import Memory

MEMORY = "memory"


class RealCheckpoint(Bundle):
    memory: Any = None

    def load_parts(self, folder: Path) -> None:
        super().load_parts(folder)
        if (folder / MEMORY / "memory.json").exists():
            self.memory = Memory.load(folder / MEMORY, self.tokenizer)

    def save_parts(self, folder: Path) -> None:
        super().save_parts(folder)
        if self.memory is not None:
            self.memory.save(folder / MEMORY)
