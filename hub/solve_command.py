"""`real4mwp solve`."""

import itertools
import json
import logging
import os
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import Any

from modeling_real.files import Row, read_rows
from modeling_real.solving import failure

from .checkpoints import load_model
from .memories import open_memory
from .output import check_output, column_types, write_results

logger = logging.getLogger(__name__)

_ROWS_AT_ONCE = {"cpu": 1024, "cuda": 2**15}  # enough to sort by length; memory does not grow with the file
Solved = tuple[Row, dict[str, Any]]


def solving_options(args: Namespace, model: Any) -> dict[str, Any]:
    options = {name: getattr(args, name) for name in ("top_k", "num_beams", "batch_size")}
    return options | {"memory": open_memory(args, model)}


def solve_rows(model: Any, rows: Iterable[Row], **options: Any) -> Iterator[Solved]:
    rows = iter(rows)
    while chunk := list(itertools.islice(rows, _ROWS_AT_ONCE.get(model.device.type, 1024))):
        results = iter(model.solve([row.question for row in chunk if not row.error], **options))
        yield from ((row, failure(row.error) if row.error else next(results)) for row in chunk)


def _in_full(result: dict[str, Any]) -> str:
    lines = [result["answer"] + "  (unsure: check this answer)" * result["unsure"]]
    parts = {
        "equation": [result["equation"]],
        "steps": result["steps"] if len(result["steps"]) > 1 else [],
        "confidence": [f"{result['confidence']:.2f}"],
        "recalled": [f"{z['question']}  {z['equation']}  (similarity {z['score']:.2f})" for z in result["analogues"]],
    }
    lines += [f"  {'' if n else name:<12}{text}" for name, texts in parts.items() for n, text in enumerate(texts)]
    return "\n".join(lines)


def _in_a_line(row: Row, result: dict[str, Any]) -> str:
    if result["value"] is None:
        return f"row {row.number}: error: {result['error']}"
    confidence = f"{result['confidence']:.2f}" + ", unsure" * result["unsure"]
    return f"row {row.number}: {result['answer']}  = {result['equation']}  (confidence {confidence})"


def _shown(solved: Iterable[Solved], args: Namespace, counts: Counter[str]) -> Iterator[Solved]:
    for row, result in solved:
        failed = result["value"] is None
        counts.update(rows=1, failed=failed, unsure=result.get("unsure", False))
        if args.json:
            known = {"row": row.number, **{key: row.cells[key] for key in ("id",) if key in row.cells}}
            about = known | {"question": row.question} if args.file else {}
            print(json.dumps(about | result, ensure_ascii=False, default=str))
        elif not args.file:
            if failed:
                raise ValueError(result["error"])
            print(_in_full(result))
        elif not args.output:
            print(_in_a_line(row, result))
        elif failed:
            logger.warning("%s", _in_a_line(row, result))
        yield row, result


def solve(args: Namespace) -> int:
    """Exits with 1 if no problem was solved. A file's bad rows are reported one by one, and cost no other row."""

    def rows() -> Iterator[Row]:
        if args.file:
            return read_rows(args.file, args.columns, args.encoding)
        return iter([Row(1, {"question": args.text}, args.text)])

    if args.text and os.path.isfile(args.text):
        raise ValueError(f"{args.text} is a file: use --file {args.text}")
    if args.output:
        check_output(args.output, args.file, args.memory)
    columns = column_types(rows()) if args.output else {}
    model, counts = load_model(args.model, gpu=bool(args.file)), Counter[str]()
    solved = _shown(solve_rows(model, rows(), **solving_options(args, model)), args, counts)
    if args.output:
        write_results(args.output, columns, solved)
    else:
        deque(solved, maxlen=0)
    if args.file:
        summary = "%d of %d rows solved, %d of them unsure; %d with an error"
        logger.warning(summary, counts["rows"] - counts["failed"], counts["rows"], counts["unsure"], counts["failed"])
    return int(counts["failed"] == counts["rows"])
