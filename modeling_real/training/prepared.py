"""Read a prepared folder, and draw an epoch's problems and analogues from it."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokenization.tokenization_real import RealTokenizer

from ..memory import Memory
from ..storage import check_format
from .preparation import DATA_SETTINGS, NO_GROUP, SOURCES
from .problems import Problem
from .real_settings import RealSettings

_FROM_STARTER = 0.4  # the share of analogues taken from the starter memory, where there is one
_FROM_ANYWHERE = 0.15  # the share of sampled analogues that are irrelevant
_VARIANTS = ("curriculum", "reversed", "altered", "converted")


class Prepared:
    def __init__(self, folder: Path, settings: RealSettings) -> None:
        about = json.loads((folder / "prepared.json").read_text("utf-8"))
        check_format(about["format_version"], f"the prepared data {folder}")
        for key in DATA_SETTINGS:
            if getattr(settings, key) != about["settings"][key]:
                raise ValueError(
                    f"{folder} was prepared with {key} {about['settings'][key]}, not {getattr(settings, key)}"
                )
        self.about, self.settings = about, settings
        self.validation = [Problem(*row) for row in about["validation"]]
        self.tokenizer = RealTokenizer.from_pretrained(folder / "tokenizer")
        if settings.word_links and not self.tokenizer.init_kwargs.get("word_links"):
            raise ValueError(f"{folder} was prepared without word_links")
        names = [name for name in ("memory", "starter") if (folder / name).exists()]
        self.memories = {name: Memory.load(folder / name, self.tokenizer) for name in names}

        table = pa.ipc.open_file(pa.memory_map(str(folder / "rows.arrow"))).read_all()
        self.source = table["source"].to_numpy()
        self.groups = table["group"].to_numpy()
        self.kinds = table["kind"].to_numpy() if "kind" in table.column_names else self.groups  # 0.2 wrote no kinds
        self.rows = {name: np.flatnonzero(self.source == index) for index, name in enumerate(SOURCES)}

        def matrix(name: str) -> np.ndarray:
            return np.asarray(table[name].combine_chunks().flatten()).reshape(len(table), -1)

        # The problems are the first rows, and the starter memory's follow them.
        firsts = zip(names, (0, len(self.rows["problems"])), strict=False)
        self.near = np.stack([np.where(matrix(name) < 0, -1, matrix(name) + first) for name, first in firsts], 1)
        self.scores = np.stack([matrix(f"{name}_scores") for name in names], 1)
        if settings.train_top_k > self.near.shape[-1]:
            raise ValueError(f"{folder} holds {self.near.shape[-1]} analogues a row; train_top_k is more")

        parts, bounds, used = [], [], 0
        for name in ("question_tokens", "analogue_tokens", "target_tokens"):
            for chunk in table[name].chunks:
                offsets = np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1).astype(np.int64) // 12
                parts.append(np.frombuffer(chunk.buffers()[2], np.uint16, 6 * offsets[-1]).reshape(-1, 6))
                bounds.append(np.stack([used + offsets[:-1], np.diff(offsets)]))
                used += int(offsets[-1])
        self.tokens = np.concatenate(parts)
        self.starts, self.lengths = np.concatenate(bounds, 1).reshape(2, 3, -1)  # [question, analogue, target][row]

    def mixture(self) -> dict[str, int]:
        if self.settings.mixture is None:
            counts = {name: len(rows) for name, rows in self.rows.items() if name != "examples"}
            # A little of what a fine-tuned checkpoint knew keeps it from forgetting.
            return counts | {"starter": min(counts["starter"], counts["problems"])}
        if missing := [
            name for name, count in self.settings.mixture.items() if count and not len(self.rows.get(name, ()))
        ]:
            raise ValueError(
                f"the mixture asks for {', '.join(missing)}, which the prepared data lacks: see --generate"
            )
        return self.settings.mixture

    @cached_property
    def _variants(self) -> np.ndarray:
        """By group."""
        variants = np.concatenate([self.rows[name] for name in _VARIANTS])
        variants = variants[self.groups[variants] != NO_GROUP]
        return variants[np.argsort(self.groups[variants], kind="stable")]

    def _vary(self, rows: np.ndarray, chances: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """For each row, one that was generated from the same problem or template; the row itself if there is none."""
        if not len(variants := self._variants):
            return rows
        edges = np.append(0, np.cumsum(np.ones(len(variants)) if chances is None else chances[variants], dtype=float))
        groups, which = np.unique(self.groups[rows], return_inverse=True)
        first, end = (np.searchsorted(self.groups[variants], groups, side)[which] for side in ("left", "right"))
        picked = np.searchsorted(edges, rng.uniform(edges[first], edges[end]), "right") - 1
        return np.where(first < end, variants[np.minimum(picked, end - 1)], rows)

    def draw(self, epoch: int, chances: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An epoch's rows, shuffled; their analogues' rows [rows, K], -1 for none; and those analogues' weights.

        Each source's rows take turns, or are drawn by their `chances`.
        """
        settings, rng, drawn = self.settings, np.random.default_rng([self.settings.seed, epoch]), []
        for name, count in self.mixture().items():
            if count and (name != "distorted" or settings.teacher) and (name != "lessons" or settings.use_memory):
                own = self.rows[name]
                if chances is None:
                    order = np.random.default_rng(settings.seed).permutation(own)
                    drawn.append(order[np.arange(epoch * count, (epoch + 1) * count) % len(order)])
                else:
                    drawn.append(rng.choice(own, count, 2 * count > len(own), chances[own] / chances[own].sum()))
        rows = rng.permutation(np.concatenate(drawn))
        k, chance = settings.train_top_k, rng.random((4, len(rows), 1))

        memory = (chance[0] < _FROM_STARTER) * (self.near.shape[1] - 1)
        sampled = chance[1] < settings.analogue_sampling
        ranks = (np.arange(k) + sampled * rng.integers(1, 3, (len(rows), 1))) % self.near.shape[-1]
        analogues, scores = (part[rows[:, None], memory, ranks] for part in (self.near, self.scores))
        if settings.analogue_variation:
            varied = (analogues >= 0) & (rng.random(analogues.shape) < settings.analogue_variation)
            variants = self._vary(analogues, chances, rng)
            analogues = np.where(varied & (variants != rows[:, None]), variants, analogues)
        anywhere = np.concatenate([self.rows["problems"], self.rows["examples"][: len(self.rows["problems"])]])
        others = rng.choice(anywhere, analogues.shape)
        analogues = np.where(sampled & (chance[2] < _FROM_ANYWHERE) & (others != rows[:, None]), others, analogues)
        analogues[(chance[3, :, 0] < settings.analogue_dropout) | (not settings.use_memory)] = -1
        lessons = self.source[rows] == SOURCES.index("lessons")
        analogues[lessons] = rows[lessons, None] - 1
        weights = np.exp((scores - scores.max(-1, keepdims=True)) / (settings.mixture_temperature or np.inf))
        return rows, analogues, weights / weights.sum(-1, keepdims=True)
