"""`real4mwp ask` and `real4mwp eval --dataset finqa`."""

import gzip
import json
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modeling_real.formats import open_text, read_table
from modeling_real.mgcc.answering_mgcc import generate, retrieve
from modeling_real.mgcc.evaluation import load_finqa, make_queries, ranked_keys
from modeling_real.mgcc.scoring import margin
from tokenization.programs import END, parse_program, program_tokens

from . import cards
from .checkpoints import load_model
from .installed import TABLES, find_checkpoint, installed_checkpoint
from .table_pipeline import TableNumericalQAPipeline


def load_table_pipeline(model: str | Path | None = None, device: int | str | None = None) -> TableNumericalQAPipeline:
    return TableNumericalQAPipeline(load_model(model or installed_checkpoint(TABLES), "mgcc"), device=device)


def _read_text(path: str, encoding: str | None) -> str:
    if path.endswith(".gz"):
        return gzip.decompress(Path(path).read_bytes()).decode(encoding or "utf-8-sig")
    with open_text(Path(path), encoding) as file:
        return file.read()


def _read_records(path: str, encoding: str | None) -> list[Any]:
    """A JSON list, one JSON object, or JSON Lines."""
    text = _read_text(path, encoding)
    try:
        records = json.loads(text)
    except json.JSONDecodeError as error:
        try:
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
        except json.JSONDecodeError:
            raise ValueError(f"{path} is not JSON in FinQA's format: {error}") from None
    return records if isinstance(records, list) else [records]


def _describe(result: dict[str, Any]) -> str:
    if "error" in result:
        return f"error: {result['error']}"
    lines = [result["answer"], f"  program     {result['program']}"]
    lines += [f"  {'' if number else 'evidence':<12}{item['text']}" for number, item in enumerate(result["evidence"])]
    return "\n".join([*lines, f"  confidence  {result['confidence']:.2f}"])


def ask(args: Namespace) -> int:
    """Answer `args.question` from `args.table` and `args.text` (files), or every record of `args.file`."""
    if args.file and (args.question or args.table or args.text):
        raise ValueError("--file holds its own questions and pages: give no question, --table or --text with it")
    if not args.file and not (args.question and (args.table or args.text)):
        raise ValueError("give a question with --table, --text or both; or --file with records in FinQA's format")
    encoding = getattr(args, "encoding", None)
    items = _read_records(str(args.file), encoding) if args.file else [args.question]
    text = _read_text(str(args.text), encoding) if args.text else None
    table = read_table(args.table, encoding) if args.table else None
    results = load_table_pipeline(args.model)(items, table=table, text=text)
    if not args.file and not args.json and "error" in results[0]:
        raise ValueError(results[0]["error"])
    for number, (item, result) in enumerate(zip(items, results, strict=True), 1):
        name = {"id": item["id"]} if isinstance(item, dict) and "id" in item else {}
        label = f"{name.get('id', number)}: " if args.file else ""
        print(json.dumps(name | result, ensure_ascii=False) if args.json else label + _describe(result))
    return int(not args.file and "error" in results[0])


def predict(pipeline: TableNumericalQAPipeline, records: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Retrieval, then generation, as two `datasets.map` steps. Neither reads a label."""
    from datasets import Dataset

    model, tokenizer, queries = pipeline.model, pipeline.tokenizer, make_queries(records)

    def rank(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        rankings = retrieve(model, tokenizer, [queries[number] for number in batch["number"]])
        return {
            "units": [[unit for unit, _ in ranking] for ranking in rankings],
            "logits": [[logit for _, logit in ranking] for ranking in rankings],
            "retrieved": [
                ranked_keys(queries[n], ranking) for n, ranking in zip(batch["number"], rankings, strict=True)
            ],
        }

    def write(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        rankings = [list(zip(*row, strict=True)) for row in zip(batch["units"], batch["logits"], strict=True)]
        answers = generate(model, tokenizer, [queries[number] for number in batch["number"]], rankings)
        return {"program": [answer.program if answer else "" for answer in answers]}

    rows = Dataset.from_dict({"number": list(range(len(records)))})
    for name, step in (("Retrieving", rank), ("Generating", write)):
        # Naming the fingerprint spares `datasets` hashing the model; nothing is cached.
        rows = rows.map(step, batched=True, batch_size=128, desc=name, new_fingerprint=name)
    return rows.select_columns(["program", "retrieved"]).to_list()


def evaluate_finqa(args: Namespace) -> int:
    """Score `args.model` on `args.split`. `args.output` receives the predictions in FinQA's own format."""
    from .finqa_metrics import FinQA, reference_of

    split, output = args.split or "test", getattr(args, "output", None)
    limit, recording = getattr(args, "max_eval_samples", None), getattr(args, "record", False)
    if recording and (limit or not args.model or not Path(find_checkpoint(args.model)).is_dir()):
        raise ValueError("--record needs a whole split, and a folder as --model")
    if output and Path(output).suffix != ".json":
        raise ValueError(f"FinQA's predictions are JSON: --output must end in .json, not {Path(output).name}")
    records = load_finqa(split, args.data_dir)[:limit]
    if output:
        Path(output).touch()  # fail before the minutes of work, not after
    predictions = predict(load_table_pipeline(args.model), records)
    if output:
        programs = [program_tokens(parse_program(row["program"])) if row["program"] else [END] for row in predictions]
        rows = [{"id": record["id"], "predicted": tokens} for record, tokens in zip(records, programs, strict=True)]
        Path(output).write_text(json.dumps(rows, indent=1), "utf-8")
    scores = FinQA(keep_in_memory=True).compute(predictions=predictions, references=list(map(reference_of, records)))
    if recording:
        about = {"dataset": "finqa", "split": split, "total": len(records)}
        cards.record(
            find_checkpoint(args.model), [about | {"metric": name, "value": value} for name, value in scores.items()]
        )
    right = round(scores["execution_accuracy"] * len(records))
    spread = margin([1] * right + [0] * (len(records) - right))
    if args.json:
        print(json.dumps({"dataset": "finqa", "split": split, "questions": len(records), **scores, "margin": spread}))
    else:
        print(f"FinQA {split}, {len(records)} questions")
        for name, score in scores.items():
            print(
                f"  {name.replace('_', ' '):<20}{100 * score:5.1f}%"
                + f" ± {100 * spread:.1f}" * (name == "execution_accuracy")
            )
    return 0
