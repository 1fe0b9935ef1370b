"""`real4mwp eval`."""

import json
import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from modeling_real.files import Row, read_rows
from modeling_real.training.problems import DATASETS, Problem, copy_key, load_split
from modeling_real.training.scoring import SURE, mark, summarise
from tokenization.answers import read_answer

from .cards import record
from .checkpoints import load_model
from .installed import find_checkpoint
from .memories import report_skipped
from .output import check_output, column_types, write_results
from .solve_command import solve_rows, solving_options

logger = logging.getLogger(__name__)


def _labelled(args: Namespace, skipped: list[str]) -> list[Row]:
    """A file's rows that have a question, and an answer or an equation to score against."""
    rows = []
    for row in read_rows(args.file, args.columns, args.encoding, need=["answer", "equation"]):
        try:
            if row.error or not (row.answer or row.equation):
                raise ValueError(row.error or "it has no answer and no equation")
            read_answer(row.answer or row.equation)
            rows.append(row)
        except ValueError as error:
            skipped.append(f"row {row.number}: {error}")
    report_skipped(args.file, skipped)
    if not rows:
        raise ValueError(f"{args.file} has no row that can be scored")
    return rows


def _line(label: str, figures: dict[str, Any]) -> str:
    low, high = figures["interval"]
    counts = f"{figures['right']}/{figures['total']}"
    return f"  {label:<20}{figures['accuracy']:>6.1%}  {counts:>11}  (95% interval {low:.1%} to {high:.1%})"


def _report(title: str, figures: dict[str, Any]) -> str:
    lines = [title, _line("accuracy", figures)]
    for length, part in figures["by_length"].items():
        label = {"unknown": "no gold equation", "1": "1 operator"}.get(length, f"{length} operators")
        lines += [_line(label, part)] if part["total"] < figures["total"] or length != "unknown" else []
    lines += [_line(f"confidence >= {SURE}", figures["confident"])] if figures["confident"]["total"] else []
    return "\n".join([*lines, f"  {figures['unsolved']} refused, and counted as wrong; {figures['skipped']} skipped"])


def _setting(args: Namespace) -> str:
    """For the card, so with no path in it."""
    memory = f"{args.memory} memory" if args.memory in DATASETS else "another memory" if args.memory else "own memory"
    others = [
        f"{name} {value}" for name in ("fold", "top_k", "num_beams") if (value := getattr(args, name)) is not None
    ]
    return ", ".join([memory, *others])


def evaluate(args: Namespace) -> int:
    if args.dataset == "finqa":
        from .table_commands import evaluate_finqa

        for name in ("memory", "top_k", "num_beams", "fold"):
            if getattr(args, name):
                raise ValueError(f"--{name} is for word problems, not for finqa")
        return evaluate_finqa(args)
    if args.output:
        check_output(args.output, args.file, args.memory)
    if args.record and (args.max_eval_samples or not Path(find_checkpoint(args.model)).is_dir() or not args.model):
        raise ValueError("--record needs a whole split or file, and a folder as --model")
    split, skipped = {"dev": "validation", "valid": "validation"}.get(args.split, args.split), list[str]()
    if args.file:
        rows = _labelled(args, skipped)
    else:
        published = load_split(args.dataset, split, args.data_dir, args.fold)
        rows = [Row(number, problem._asdict(), *problem[1:]) for number, problem in enumerate(published, 1)]
    rows = rows[: args.max_eval_samples]
    problems = [Problem(str(row.number), row.question, row.equation, row.answer) for row in rows]

    model = load_model(args.model, gpu=True)
    options = solving_options(args, model)
    known = {copy_key(Problem("", entry["question"])) for entry in options["memory"] or ()}
    if in_memory := sum(copy_key(problem) in known for problem in problems):
        logger.warning("The memory holds %d of these problems, which flatters the accuracy.", in_memory)
    results = [result for _, result in solve_rows(model, rows, raw=True, **options)]
    figures = summarise(problems, results) | {"skipped": len(skipped), "in_memory": in_memory}

    if args.output:
        marked = [result | {"right": right} for result, right in zip(results, mark(problems, results), strict=True)]
        write_results(args.output, column_types(rows), zip(rows, marked, strict=True), right=bool)
    about = {"dataset": args.dataset or Path(args.file).stem, "split": split, "setting": _setting(args)}
    if args.record:
        record(find_checkpoint(args.model), [about | {"value": figures["accuracy"], "total": figures["total"]}])
    title = f"{args.file or f'{args.dataset} {split}'}, {about['setting']}"
    print(json.dumps(about | figures, ensure_ascii=False) if args.json else _report(title, figures))
    return 0
