"""Answer accuracy as an `evaluate` metric: `evaluate.load` takes the path of this file, or call `AnswerAccuracy()`."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import datasets
import evaluate

from modeling_real.training.scoring import interval, is_right


def _text(answer: Any) -> str:
    answer = answer["value"] if isinstance(answer, Mapping) else answer
    return format(Decimal(str(answer)), "f") if isinstance(answer, float) else "" if answer is None else str(answer)


class AnswerAccuracy(evaluate.Metric):
    """The share of predictions whose exact value is within 1e-4 of the reference's.

    Either is a number, an answer as people write it ("25%", "3/8") or an equation; a prediction may also be the
    pipeline's result. One that is `None` or cannot be read counts as wrong.
    """

    def _info(self) -> evaluate.MetricInfo:
        features = datasets.Features({"predictions": datasets.Value("string"), "references": datasets.Value("string")})
        return evaluate.MetricInfo(description=AnswerAccuracy.__doc__, citation="", features=features)

    def add(self, *, prediction: Any = None, reference: Any = None) -> None:
        """Add one prediction and its reference."""
        super().add(prediction=_text(prediction), reference=_text(reference))

    def add_batch(self, *, predictions: Any = (), references: Any = ()) -> None:
        """Add predictions and their references."""
        super().add_batch(predictions=list(map(_text, predictions)), references=list(map(_text, references)))

    def _compute(self, predictions: list[str], references: list[str]) -> dict[str, Any]:
        right, total = sum(map(is_right, predictions, references, strict=True)), len(references)
        return {"accuracy": right / max(total, 1), "right": right, "total": total, "interval": interval(right, total)}
