"""Draw more often the kinds of problem that the model still gets wrong."""

from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast
from torch import Tensor, nn

from ..masks import X_EQUATION

_FADING = 0.8  # what an epoch leaves of the earlier ones' evidence
_PRIOR = 0.5  # a kind starts with this many problems at its source's mean
_FLOOR = 0.03  # so that a kind that is known is still revised


class Focus(nn.Module):
    """Wraps the model, so that what it has seen is saved with the training state."""

    settled: Tensor
    recent: Tensor

    def __init__(self, model: Any, sources: np.ndarray, kinds: np.ndarray) -> None:
        super().__init__()
        self.model = model
        _, pairs, self.kinds = np.unique(sources * 2**32 + kinds, return_index=True, return_inverse=True)
        self.sources = sources[pairs]
        for name in ("settled", "recent"):  # for each kind: its problems, and their summed chance of being wrong
            self.register_buffer(name, torch.zeros(2, len(pairs)))

    def forward(self, kinds: Tensor, **batch: Any) -> Any:
        """`kinds` has one entry for each pair of the batch."""
        output = self.model(**batch)
        with torch.no_grad():
            at = batch["equation_index"]
            own = (batch["token_type_ids"].gather(1, at) == X_EQUATION) & (batch["label_weights"] > 0)
            # Against the best rival alone: label smoothing keeps every probability short of 1.
            gold = output.probabilities.gather(-1, labels := batch["labels"][..., None])[..., 0].clamp_min(1e-12)
            logs = (gold / (gold + output.probabilities.scatter(-1, labels, 0).amax(-1))).log() * own
            pairs = batch["pair_ids"].gather(1, at).flatten()
            wrong = 1 - logs.new_zeros(len(kinds) + 1).index_add_(0, pairs, logs.flatten())[1:].exp()
            self.recent.index_add_(1, kinds, torch.stack([torch.ones_like(wrong), wrong]))
        return output

    def settle(self) -> None:
        """Between epochs. Within one the chances do not change, so a resumed run draws the same rows."""
        self.settled.mul_(_FADING).add_(broadcast(self.recent))
        self.recent.zero_()

    def difficulty(self) -> np.ndarray:
        """Of each row."""
        seen, wrong = self.settled.cpu().numpy()
        means = (np.bincount(self.sources, wrong) + 1) / (np.bincount(self.sources, seen) + 2)
        return ((wrong + _PRIOR * means[self.sources]) / (seen + _PRIOR) + _FLOOR)[self.kinds]
