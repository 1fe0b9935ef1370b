"""Examples as padded training batches: the generator's inputs first, then the retriever's windows."""

import random
from collections.abc import Sequence

import numpy as np
import torch

from tokenization.facts import FIRST_YEAR, LAST_YEAR
from tokenization.tokenization_mgcc import SYMBOLS, Encoding, MGCCTokenizer

from .cell_contrast import IGNORE
from .configuration_mgcc import VIEWS, MGCCConfig
from .examples import Example, contrast_labels, operand_sizes, program_actions, unit_sizes

LENGTH_MULTIPLE = 32  # few distinct shapes keep kernels cached
MIN_LENGTH = 256  # room for the longest question and the longest fact
MAX_YEAR_SHIFT = 8
FACT_COUNTS = (3, 9)  # fewer and more than in use


class Collator:
    def __init__(self, tokenizer: MGCCTokenizer, config: MGCCConfig, word_dropout: float) -> None:
        self.tokenizer, self.config, self.word_dropout = tokenizer, config, word_dropout
        self.mask_id = tokenizer.mask_token_id
        spelt = {year: tokenizer.word_ids_of(str(year)) for year in range(FIRST_YEAR, LAST_YEAR + 1)}
        years = {year: ids[0] for year, ids in spelt.items() if len(ids) == 1}
        # [shift, token]: the token of the year that much later, or -1 if that year has none.
        self.shifted = np.tile(np.arange(config.vocab_size), (2 * MAX_YEAR_SHIFT + 1, 1))
        for shift, table in enumerate(self.shifted, -MAX_YEAR_SHIFT):
            table[list(years.values())] = [years.get(year + shift, -1) for year in years]
        self.number_id = tokenizer.convert_tokens_to_ids("[NUM]")

    def _generator_input(self, example: Example, length: int, rng: random.Random) -> Encoding:
        """The gold facts among distractors, which are drawn afresh each time from those that overlap the question."""
        query = example.query
        rows, top = query.index.rows, query.scores.max() or 1.0
        row_bonus = rng.gauss(0.4 if example.gold[0] < rows else -0.1, 0.4)
        others = [unit for unit in range(len(query.scores)) if unit not in example.gold]
        others.sort(key=lambda unit: -(query.scores[unit] / top + row_bonus * (unit < rows) + rng.gauss(0, 0.2)))
        count = max(len(example.gold), rng.randint(*FACT_COUNTS))
        return self.tokenizer.encode_facts(query, example.gold + others, count, length, example.analogue)

    def _windows(self, example: Example, length: int, rng: random.Random) -> tuple[list[Encoding], dict[int, int]]:
        """A page's windows, and each unit's label. A unit that repeats an operand is no negative."""
        query, config = example.query, self.config
        units = query.shortlist(config.max_rows, rng.randint(config.max_sentences // 2, config.max_sentences + 4))
        units = sorted({*units, *example.gold})
        operands = {
            size for size in operand_sizes(example.program) if size.denominator > 1 or 30 < size < 1950 or size > 2050
        }
        labels = {
            unit: 1 if unit in example.gold else IGNORE if operands & self._sizes(example, unit) else 0
            for unit in units
        }
        return self.tokenizer.encode_windows(query, units, length), labels

    @staticmethod
    def _sizes(example: Example, unit: int) -> set:
        index = example.query.index
        if ("sizes", unit) not in index.encoded:
            index.encoded["sizes", unit] = unit_sizes(index, unit)
        return index.encoded["sizes", unit]

    def _augment(self, batch: dict[str, np.ndarray], rng: random.Random) -> None:
        """Move all of a row's years by the same amount, and hide some words; their features stay."""
        ids, random_numbers = batch["input_ids"], np.random.default_rng(rng.getrandbits(64))
        ids = self.shifted[random_numbers.integers(len(self.shifted), size=(len(ids), 1)), ids]
        ids[ids < 0] = self.number_id
        is_word = (batch["features"][..., 1] > 0) & (batch["features"][..., 2] == 0)
        ids[is_word & (random_numbers.random(ids.shape) < self.word_dropout)] = self.mask_id
        batch["input_ids"] = ids

    def __call__(
        self, examples: Sequence[Example], pages: Sequence[Example], rng: random.Random
    ) -> dict[str, torch.Tensor]:
        """`examples` train the generator, and `pages` the retriever."""
        # Most inputs are far shorter than the limit, so most batches get a lower one, which saves padding.
        limit = max(MIN_LENGTH, self.config.max_position_embeddings - rng.choice([0, 64, 128]))
        encodings = [self._generator_input(example, limit, rng) for example in examples]
        targets = [
            program_actions(example, encoding) or [] for example, encoding in zip(examples, encodings, strict=True)
        ]
        retrieval = [self._windows(example, limit, rng) for example in pages]
        windows = [window for page, _ in retrieval for window in page]
        batch = self.tokenizer.pad_encodings(encodings + windows, LENGTH_MULTIPLE)
        for name in ("input_ids", "features", "segments"):
            batch[name] = np.ascontiguousarray(batch[name][:, : self.config.max_position_embeddings])
        self._augment(batch, rng)

        length = max(4, *map(len, targets))
        batch["program_ids"] = np.zeros((len(examples), length - 1), dtype=np.int64)
        batch["labels"] = np.zeros((len(examples), length, len(SYMBOLS) + batch["candidates"].shape[1]), dtype=bool)
        for row, places in enumerate(targets):
            for place, actions in enumerate(places):
                batch["labels"][row, place, actions] = True
            batch["program_ids"][row, : max(0, len(places) - 1)] = [rng.choice(actions) for actions in places[:-1]]

        if self.config.contrast_views:
            cells = np.full((len(examples), len(VIEWS), max(len(encoding.pieces) for encoding in encodings)), IGNORE)
            for row, (encoding, places) in enumerate(zip(encodings, targets, strict=True)):
                for view, labels in enumerate(contrast_labels(encoding, places, rng)):
                    cells[row, view, list(labels)] = list(labels.values())
            batch["contrast_labels"] = cells
        if windows:
            batch["fact_index"], batch["fact_labels"] = _fact_targets(retrieval)
        return {name: torch.from_numpy(array) for name, array in batch.items()}


def _fact_targets(retrieval: Sequence[tuple[list[Encoding], dict[int, int]]]) -> tuple[np.ndarray, np.ndarray]:
    width = max(sum(len(window.pieces) for window in windows) for windows, _ in retrieval)
    index, labels = np.zeros((len(retrieval), width), dtype=np.int64), np.full((len(retrieval), width), IGNORE)
    number = 0
    for row, (windows, unit_labels) in enumerate(retrieval):
        places: dict[int, int] = {}
        for window in windows:
            for segment, piece in enumerate(window.pieces[1:], 1):
                places.setdefault(piece.unit, number * width + segment)
            number += 1
        index[row, : len(places)] = list(places.values())
        labels[row, : len(places)] = [unit_labels[unit] for unit in places]
    return index, labels
