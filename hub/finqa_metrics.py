"""FinQA's measures as an `evaluate` metric: `evaluate.load` takes the path of this file, or call `FinQA()`."""

from typing import Any

import datasets
import evaluate

from modeling_real.mgcc.scoring import is_execution_correct, is_program_correct, recall_at

_TEXT = datasets.Value("string")
_CITATION = "Chen et al., FinQA: A Dataset of Numerical Reasoning over Financial Data, EMNLP 2021"


class FinQA(evaluate.Metric):
    """Execution accuracy, program accuracy and the retriever's recall, each over all questions.

    A prediction is `{"program": str, "retrieved": [fact keys, best first]}`, with an empty program for no answer.
    A reference is `{"program", "answer", "table", "facts"}`; `reference_of` makes one from a FinQA record.
    """

    def _info(self) -> evaluate.MetricInfo:
        keys = datasets.Sequence(_TEXT)
        reference = {"program": _TEXT, "answer": _TEXT, "table": datasets.Sequence(keys), "facts": keys}
        features = datasets.Features({"predictions": {"program": _TEXT, "retrieved": keys}, "references": reference})
        return evaluate.MetricInfo(description=FinQA.__doc__, citation=_CITATION, features=features)

    def _compute(self, predictions: Any, references: Any, k: tuple[int, ...] = (3, 5)) -> dict[str, float]:
        pairs = list(zip(predictions, references, strict=True))
        marks: dict[str, list[Any]] = {
            "execution_accuracy": [
                is_execution_correct(ours["program"], gold["table"], gold["answer"]) for ours, gold in pairs
            ],
            "program_accuracy": [is_program_correct(ours["program"], gold["program"]) for ours, gold in pairs],
        }
        marks |= {f"recall@{n}": [recall_at(n, ours["retrieved"], gold["facts"]) for ours, gold in pairs] for n in k}
        return {name: sum(values) / len(values) for name, values in marks.items()}


def reference_of(record: dict[str, Any]) -> dict[str, Any]:
    qa = record["qa"]
    return {
        "program": qa["program"],
        "answer": str(qa["exe_ans"]),
        "table": record["table"],
        "facts": list(qa["gold_inds"]),
    }
