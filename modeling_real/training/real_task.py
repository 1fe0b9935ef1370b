"""Train REAL: what the shared loop needs to know of it, and the run from settings to checkpoint."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokenization.symbols import MASK, NUM_SYMBOLS

from ..memory import Memory
from ..modeling_real import RealModel
from . import packing
from .distillation import Distiller, state_weight
from .focus import Focus
from .loop import STATE, check_output_dir, make_accelerator, train
from .preparation import SOURCES, prepare
from .prepared import Prepared
from .real_settings import RealSettings
from .scoring import score

ROW_LENGTH = 256  # for each analogue; room for two or three pairs, while attention stays cheap
_CONFIG = (
    "num_hidden_layers", "num_representation_layers", "hidden_size", "intermediate_size", "hidden_dropout_prob",
    "use_memory", "use_copy_head", "inductive_weight", "label_smoothing", "int8_storage", "mixture_temperature",
)  # fmt: skip


def _real(model: Any) -> Any:
    return next(module for module in model.modules() if isinstance(module, RealModel))


class RealTask:
    def __init__(self, data: Prepared, settings: RealSettings) -> None:
        self.data, self.settings = data, settings
        torch.manual_seed(settings.seed)
        config = {key: getattr(settings, key) for key in _CONFIG if getattr(settings, key) is not None}
        real = RealModel.from_encoder(settings.teacher or settings.model_name_or_path, data.tokenizer, **config)
        teacher = RealModel.from_pretrained(settings.teacher) if settings.teacher else None
        self.model: Any = Distiller(real, teacher, settings.torch_compile) if teacher else real
        if settings.focus:
            self.model = Focus(self.model, data.source, data.kinds)
        for network in filter(None, (real, teacher)) if settings.torch_compile else ():
            for module in (network.embeddings, *network.representation, *network.analogy):
                module.compile(dynamic=False)

        rows, analogues, _ = data.draw(0)
        alone = packing.cost(self._spans(np.arange(len(data.source)), np.full((len(data.source), 1), -1))[1]).max()
        self.length = max(ROW_LENGTH, -(-int(alone) // 64) * 64) * settings.train_top_k
        tokens = packing.cost(self._spans(rows, analogues)[1]).sum(-1).mean() * settings.per_device_train_batch_size
        self.rows = max(1, round(tokens / self.length))

    def _spans(self, rows: np.ndarray, analogues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Starts and lengths of the four parts, [rows, K, 4]."""
        own = np.broadcast_to(rows[:, None], analogues.shape)
        parts = ((0, analogues), (1, analogues), (0, own), (2, own))
        starts, lengths = (
            np.stack([table[part] for part in parts], -1) for table in (self.data.starts, self.data.lengths)
        )
        lengths[..., :2] *= analogues[..., None] >= 0
        lengths[..., 3] -= 1
        return starts, lengths

    def end_epoch(self) -> None:
        if self.settings.focus:
            self.model.settle()

    def plan(self, epoch: int) -> list[tuple[np.ndarray, ...]]:
        chances, self.epoch = None, epoch
        if self.settings.focus:  # a long equation is wrong more often, and also weighs more in the loss
            chances = self.model.difficulty() ** self.settings.focus / self.data.lengths[2] ** 0.5
        rows, analogues, weights = self.data.draw(epoch, chances)
        analogues[packing.cost(self._spans(rows, analogues)[1]) > self.length // self.settings.train_top_k] = -1
        batches = packing.pack(packing.cost(self._spans(rows, analogues)[1]).sum(-1), self.rows, self.length)
        return [(rows[items], analogues[items], weights[items], places) for items, places in batches]

    def collate(self, batch: tuple[np.ndarray, ...], rng: np.random.Generator) -> dict[str, torch.Tensor]:
        (rows, analogues, weights, places), source = batch, self.data.source
        k, (starts, lengths) = analogues.shape[1], self._spans(rows, analogues)
        # A lesson's rule is made up, so it cannot be induced from its text.
        labelled = (
            source[analogues] != SOURCES.index("examples"),
            weights * (source[rows, None] != SOURCES.index("distorted")),
        )
        pairs = packing.Pairs(
            starts.reshape(-1, 4),
            lengths.reshape(-1, 4),
            places.repeat(k),
            np.arange(len(rows)).repeat(k),
            np.stack(labelled, -1).reshape(-1, 2),
        )
        inputs = packing.collate(self.data.tokens, pairs, self.rows, self.length)
        if self.settings.teacher:
            # No equation stands first in a row, so index 0 is padding.
            inputs["taught"] = (inputs["equation_index"] > 0).float()
            inputs["state_weight"] = torch.tensor(state_weight(self.epoch / max(self.settings.num_train_epochs - 1, 1)))
        if self.settings.focus:
            inputs["kinds"] = torch.from_numpy(self.model.kinds[rows].repeat(k))
        if self.settings.word_noise:
            ids = inputs["input_ids"].numpy().reshape(-1)
            words = np.flatnonzero(ids >= NUM_SYMBOLS)
            hit = words[rng.random(len(words)) < self.settings.word_noise]
            rare = rng.integers(NUM_SYMBOLS, len(self.data.tokenizer), len(hit))
            ids[hit] = np.choose(rng.integers(0, 3, len(hit)), [MASK, ids[rng.choice(words, len(hit))], rare])
        return inputs

    def evaluate(self, model: Any) -> dict[str, float]:
        real = _real(model)
        return {"accuracy": score(real, self.data.validation, memory=self.data.memories["memory"])["accuracy"]}

    def save(self, model: Any, folder: Path) -> None:
        """The memory is the problems trained on. A starter memory replaces a data set's, and joins a user's own."""
        real, memories = _real(model), self.data.memories
        real.memory = memories.get("starter", memories["memory"])
        if "starter" in memories and self.data.about["settings"]["train_file"]:
            entries = memories["starter"].entries + memories["memory"].entries
            real.memory = Memory(real.memory.retriever, real.tokenizer, entries)
        real.save_pretrained(folder)


def run(settings: RealSettings, on_best: Callable[[Path], None] | None = None) -> dict[str, Any]:
    """Prepare the data unless that is done, train, and leave the best checkpoint in `settings.output_dir`."""
    check_output_dir(settings)
    folder = Path(settings.prepared_dir or Path(settings.output_dir) / "prepared")
    resuming = (Path(settings.output_dir) / STATE).exists() and not settings.overwrite_output_dir
    accelerator = make_accelerator(settings)
    if accelerator.is_main_process and not (
        (folder / "prepared.json").exists() and (resuming or settings.prepared_dir)
    ):
        prepare(settings, folder)
    accelerator.wait_for_everyone()
    data = Prepared(folder, settings)
    results = train(RealTask(data, settings), settings, on_best)
    if accelerator.is_main_process and not settings.prepared_dir:
        shutil.rmtree(folder, ignore_errors=True)  # it holds the rows, which do not belong in a checkpoint
    return results | {"skipped": data.about["skipped"]}
