"""The `table-numerical-qa` pipeline: a question, a table and text in; an answer, its program and its evidence out."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .base_pipeline import CheckpointPipeline

TASK = "table-numerical-qa"
_ASKS_PERCENT = re.compile(r"percent|%|\b(?:growth|rate|portion|proportion|share of|margin|return|roi)\b")


def format_answer(question: str, program: str, result: Any) -> str:
    """`result` as a person writes it: 0.125 is "12.5%" if a percentage was asked for or only percentages were used."""
    if isinstance(result, str):
        return result
    ratio = "divide(" in program and not re.search(r"divide\(#\d, const_\d+\)$|const_100\)$", program)
    literals = re.findall(r"(?<=[( ])-?[\d.]+%?(?=[,)])", program)
    percent_only = bool(literals) and all(literal.endswith("%") for literal in literals) and not ratio
    percent = percent_only or (ratio and bool(_ASKS_PERCENT.search(question.lower())))
    number = float(result) * (100 if percent else 1)
    digits = f"{number:,.{2 if percent or abs(number) >= 100 else 4}f}".rstrip("0").rstrip(".")
    return (f"{number:.3g}" if abs(number) < 0.01 else digits) + "%" * percent


def _evidence(query: Any, used: Sequence[Any]) -> list[dict[str, Any]]:
    """The cells and sentences that the program's numbers come from, as they were given."""
    index, page = query.index, query.index.page
    evidence: dict[tuple[int, int], dict[str, Any]] = {}
    for candidate in used:
        unit = candidate.unit
        if unit >= index.rows:
            key = index.keys[unit]
            evidence[unit, -1] = {"fact": key, "text": page.sentences[int(key.removeprefix("text_"))]}
        elif unit >= 0:
            row = page.table[unit]
            for column in (
                [candidate.column] if candidate.column > 0 else [c for c in range(1, page.width) if page.cells[unit][c]]
            ):
                names = [row[0], page.table[0][column] if page.has_header else ""][:: -1 if page.transposed else 1]
                evidence[unit, column] = {
                    "fact": f"table_{column if page.transposed else unit}",
                    "text": f"{', '.join(filter(None, names))}: {row[column]}".removeprefix(": "),
                    "row": names[0],
                    "column": names[1],
                    "cell": row[column],
                }
    return list(evidence.values())


def read_table(path: str | os.PathLike[str]) -> list[list[Any]]:
    try:  # inside `try`, so that a checkpoint's remote code does not require the package
        from modeling_real import formats
    except ImportError:
        raise ImportError("reading a table's file needs the real4mwp package: pass a DataFrame or rows") from None
    return formats.read_table(path)


class TableNumericalQAPipeline(CheckpointPipeline):
    """Answer numerical questions about a table and the text around it.

    ```python
    qa = pipeline("table-numerical-qa", model="mgcc-finqa")
    qa("What was the change in revenue from 2014 to 2015?", table="report.csv", text="...")
    ```

    `table` is a DataFrame, rows, records, or the path of a CSV or Excel file; `text` is a string or a list of strings.
    The first argument is a question, a dict with `question`, `table` and `text`, a FinQA record, or a list of these.
    A single question that cannot be answered raises `ValueError`; in a list it gives `"value": None` and an `"error"`.
    """

    task_name = TASK

    def __call__(self, question: Any = None, table: Any = None, text: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        if unknown := sorted(set(kwargs) - {"batch_size", "num_workers"}):
            raise TypeError(f"unexpected arguments {unknown}; the pipeline takes question, table and text")
        single = question is None or isinstance(question, str | Mapping)
        shared = None if table is None and text is None else self._page(table, text)
        prepared = []
        for item in [question] if single else question:
            try:
                prepared.append(self.preprocess(item, page=shared))
            except (ValueError, TypeError, OSError) as error:
                if single:
                    raise
                prepared.append(error)
        queries = [query for query in prepared if not isinstance(query, Exception)]
        outputs = iter(self._forward(queries))
        results = [
            _failure(query) if isinstance(query, Exception) else self.postprocess(next(outputs)) for query in prepared
        ]
        if single and "error" in results[0]:
            raise ValueError(results[0]["error"])
        return results[0] if single else results

    def _sanitize_parameters(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        return {}, {}, {}

    def _page(self, table: Any, text: Any) -> Any:
        return self.tokenizer.read_page(read_table(table) if isinstance(table, str | os.PathLike) else table, text)

    def preprocess(self, item: Any, page: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
        question = item
        if isinstance(item, Mapping):
            question = item["qa"].get("question") if isinstance(item.get("qa"), Mapping) else item.get("question")
            if "pre_text" in item or "post_text" in item:
                page = self.tokenizer.read_finqa_page(item)
            elif item.get("table") is not None or item.get("text") is not None:
                page = self._page(item.get("table"), item.get("text"))
        if not isinstance(question, str) or not question.strip():
            raise ValueError("the question is missing or empty")
        if page is None:
            raise ValueError("give a table, a text, or both, to answer from")
        query = self.tokenizer.query(question, page)
        if reason := query.unanswerable():
            raise ValueError(f"no usable number: {reason}")
        return query

    def _forward(self, queries: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        return list(zip(queries, self.model.answer(self.tokenizer, queries), strict=True))

    def postprocess(self, output: Any, **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        query, answer = output
        if answer is None:
            return _failure("no usable number: a figure that the calculation needs is missing, or it divides by zero")
        return {
            "answer": format_answer(query.question, answer.program, answer.result),
            "value": answer.result if isinstance(answer.result, str) else float(answer.result),
            "program": answer.program,
            "evidence": _evidence(query, answer.used),
            "confidence": round(answer.confidence, 4),
        }


def _failure(error: object) -> dict[str, Any]:
    return {"answer": None, "value": None, "program": None, "evidence": [], "confidence": 0.0, "error": str(error)}
