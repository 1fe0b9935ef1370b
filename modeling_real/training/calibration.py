"""Fit the confidence to how often answers are right, on problems that the model was not trained on."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F

from .problems import Problem
from .scoring import mark

_RIDGE = 1.0


def observe(problems: Sequence[Problem], results: Sequence[Any]) -> list[tuple[dict[str, float], bool]]:
    """Each `raw` result's evidence, and whether it is right. Any answer to a problem that has none is wrong."""
    marks = mark(problems, results)
    return [(result["evidence"], right) for result, right in zip(results, marks, strict=True) if "evidence" in result]


def calibrate(model: Any, observations: Sequence[tuple[dict[str, float], bool]]) -> None:
    """Set `model.config.calibration` by logistic regression on what `observe` returns."""
    if len({right for _, right in observations}) < 2:
        raise ValueError("calibration needs both right and wrong answers")
    names = list(observations[0][0])
    signs = torch.tensor([[evidence[name] for name in names] for evidence, _ in observations], dtype=torch.float64)
    rights = torch.tensor([right for _, right in observations], dtype=torch.float64)
    weights = torch.zeros(len(names), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        value = F.binary_cross_entropy_with_logits(signs @ weights, rights, reduction="sum")
        value = value + _RIDGE * weights.square().sum() / 2
        value.backward()
        return value

    optimizer.step(loss)
    model.config.calibration = {name: round(weight, 4) for name, weight in zip(names, weights.tolist(), strict=True)}
