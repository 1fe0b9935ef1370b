"""Model cards, written from what a checkpoint's folder holds.

`results.json` is `{"weights", "data", "license", "base_model", "results": [{"dataset", "split", "setting", "metric",
"value", "total"}]}`. `weights` is a hash, so figures never outlive the weights that they were measured on.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

RESULTS, CARD = "results.json", "README.md"
MARK = "<!-- Written by real4mwp. Delete this line to keep your edits when the checkpoint is saved again. -->"
_EXAMPLES = {
    "zh": "一件外套240元，打八折后是多少元？",
    "en": "Tom has 24 apples and gives away 9. How many are left?",
}
_SYSTEMS = {
    "real": {
        "task": "math-word-problem",
        "about": "A solver of arithmetic word problems. It recalls solved problems like the new one from its memory, "
        "writes an equation by analogy, and computes that equation exactly. The method is REAL (Huang et al., "
        '"Recall and Learn: A Memory-augmented Solver for Math Word Problems", Findings of EMNLP 2021).',
        "call": 'solver("{example}")  # answer, value, equation, steps, confidence, analogues',
        "limits": [
            "A problem has one numeric answer, and is in the language of the training data.",
            "Text over 1,000 characters, 256 tokens or 32 quantities is refused, as is text with no quantity.",
            "Answers can be wrong, most often where the equation is long or the wording is unlike the training data. "
            'One with a confidence under 0.7 has `"unsure": True`.',
        ],
    },
    "mgcc": {
        "task": "table-numerical-qa",
        "about": "Answers numerical questions about a table and the text around it. It retrieves the facts, writes a "
        "program, and runs it. The method is FinQANet (Chen et al., EMNLP 2021), trained with multi-granularity cell "
        "contrast (Ju et al., Journal of Software, 2025).",
        "call": 'table = [["", "2015", "2014"], ["Revenue", "1,250", "1,100"]]\n'
        'solver("What was the change in revenue from 2014 to 2015?", table=table)  # answer, program, evidence',
        "limits": [
            "Questions are in English, about one table and its text, and have a number or yes or no as their answer.",
            "Answers can be wrong: check the program and the evidence before you rely on one.",
        ],
    },
}
_TEMPLATE = """---
{metadata}
---
{mark}

# {name}

{about}

## Usage

```python
from transformers import pipeline

solver = pipeline("{task}", model="{name}", trust_remote_code=True)
{call}
```

With the real4mwp package installed, `import modeling_real` takes the place of `trust_remote_code=True`.

## Data

{data}

## Results

{results}

## Limits

{limits}
"""


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def weights_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.glob("*.safetensors")):
        with open(path, "rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def read_results(folder: Path) -> dict[str, Any]:
    """The folder's results.json; empty if there is none, or if it is about other weights."""
    about = _read(folder / RESULTS)
    return about if about and about.get("weights") == weights_hash(folder) else {}


def _table(results: list[dict[str, Any]]) -> str:
    lines = ["| Data set | Split | Setting | Measure | Result | Problems |", "|---|---|---|---|---:|---:|"]
    for row in results:
        names = [row["dataset"], row["split"], row.get("setting", ""), row.get("metric", "accuracy").replace("_", " ")]
        lines.append(f"| {' | '.join(names)} | {row['value']:.1%} | {row.get('total', '')} |")
    return "\n".join(lines) if results else "None have been recorded for these weights."


def _indexed(task: str, row: dict[str, Any]) -> EvalResult:
    metric = row.get("metric", "accuracy")
    return EvalResult(
        task_type=task,
        dataset_type=re.sub(r"\W+", "-", row["dataset"].lower()),
        dataset_name=row["dataset"],
        dataset_split=row["split"],
        metric_type=metric,
        metric_name=", ".join(filter(None, (metric.replace("_", " "), row.get("setting")))),
        metric_value=round(100 * row["value"], 2),
    )


def make_card(folder: Path, name: str, tags: Iterable[str] = ()) -> str:
    system, about = _SYSTEMS[_read(folder / "config.json")["model_type"]], read_results(folder)
    task, results = str(system["task"]), about.get("results", [])
    language = _read(folder / "tokenizer_config.json").get("language", "en")
    metadata = ModelCardData(
        language=language,
        license=about.get("license"),
        base_model=about.get("base_model"),
        library_name="transformers",
        tags=[task, "real4mwp", *tags],
        model_name=name.rpartition("/")[2] if results else None,
        eval_results=[_indexed(task, row) for row in results] or None,
    )
    data = about.get("data", "The training data was not recorded.")
    if memory := _read(folder / "memory" / "memory.json"):
        data += f"\n\nThe memory holds {memory['size']:,} solved problems. `solver.memory.add` extends it at once."
    return _TEMPLATE.format(
        metadata=metadata.to_yaml(),
        mark=MARK,
        name=name,
        about=system["about"],
        task=task,
        call=str(system["call"]).format(example=_EXAMPLES.get(language, _EXAMPLES["en"])),
        data=data,
        results=_table(results),
        limits="\n".join(f"- {limit}" for limit in system["limits"]),
    )


def describe(folder: Path, target: Path, measured: str | None = None) -> None:
    """Write the card into `folder`, which is about to become `target`; and `measured`, if it is about these weights."""
    if measured and json.loads(measured).get("weights") == weights_hash(folder):
        (folder / RESULTS).write_text(measured, "utf-8")
    if not (target / CARD).exists() or MARK.encode() in (target / CARD).read_bytes():
        (folder / CARD).write_text(make_card(folder, target.name), "utf-8")


def record(folder: str | Path, results: Iterable[Mapping[str, Any]] = (), **about: str) -> None:
    """Add figures, or `data`, `license` and `base_model`, to a checkpoint's results.json, and rewrite its card.

    A figure replaces an earlier one with the same data set, split, setting and metric.
    """
    folder = Path(folder).resolve()
    earlier = read_results(folder)
    rows = [{"setting": "", "metric": "accuracy", **row} for row in (*earlier.get("results", []), *results)]
    distinct = {(row["dataset"], row["split"], row["setting"], row["metric"]): row for row in rows}
    content = earlier | about | {"weights": weights_hash(folder), "results": list(distinct.values())}
    partial = folder / f"{RESULTS}.part"
    partial.write_text(json.dumps(content, ensure_ascii=False, indent=1) + "\n", "utf-8")
    partial.replace(folder / RESULTS)
    describe(folder, folder)
