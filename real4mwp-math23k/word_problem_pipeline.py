"""The `math-word-problem` pipeline."""

from collections.abc import Iterable, Mapping
from typing import Any

from .base_pipeline import CheckpointPipeline

_OPTIONS = ("top_k", "num_beams", "batch_size", "memory")


class MathWordProblemPipeline(CheckpointPipeline):
    """Solve word problems. One pipeline may serve several threads.

    ```python
    solver = pipeline("math-word-problem", model="real4mwp-math23k")
    solver("一件外套240元，打八折后是多少元？")
    ```

    A problem is a text, or a mapping with a `"question"`. One problem gives a dict, and raises `ValueError` if it
    cannot be solved. Several give a list, in which such a problem has `"value": None` and an `"error"`.
    Options: `top_k`, `num_beams`, `batch_size`, and `memory` in place of the pipeline's own.
    """

    task_name = "math-word-problem"

    @property
    def memory(self) -> Any:
        """`add` and `remove` take effect at once, and touch no file until the pipeline or the memory is saved."""
        return self.model.memory

    @memory.setter
    def memory(self, memory: Any) -> None:
        self.model.memory = memory

    def __call__(self, problems: Any, **options: Any) -> Any:
        if unknown := sorted(options.keys() - {*_OPTIONS, "num_workers"}):
            raise TypeError(f"unexpected options {', '.join(unknown)}; the pipeline takes {', '.join(_OPTIONS)}")
        options = {"batch_size": self._batch_size, **self._forward_params, **self._sanitize_parameters(**options)[1]}
        if hasattr(problems, "iloc") and hasattr(problems, "columns"):  # iterating a DataFrame gives its column names
            problems = problems.to_dict("records")
        # The model batches by length itself, which the base class's loop over single items would undo.
        if isinstance(problems, str | bytes | Mapping) or not (
            isinstance(problems, Iterable) or hasattr(problems, "__getitem__")
        ):
            return self.postprocess(self._forward([self.preprocess(problems)], **options)[0])
        return self._forward([self.preprocess(problem) for problem in problems], **options)

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {name: kwargs[name] for name in _OPTIONS if name in kwargs}, {}

    def preprocess(self, problem: Any) -> Any:
        return problem.get("question", problem) if isinstance(problem, Mapping) else problem

    def _forward(self, texts: list[Any], **options: Any) -> list[dict[str, Any]]:
        return self.model.solve(texts, **options)

    def postprocess(self, result: dict[str, Any]) -> dict[str, Any]:
        if result["value"] is None:
            raise ValueError(result["error"])
        return result
