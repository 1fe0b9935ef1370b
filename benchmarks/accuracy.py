"""The experiments on a trained checkpoint: `python benchmarks/accuracy.py sets|analogues|retrievers|calibrate`.

sets        every problem set, by equation length, and how right the confident answers are
analogues   K = 0 to 4, as the mean and as the weighted mixture
retrievers  word2vec against the retriever that is trained on equations
calibrate   fit the confidence on the validation sets, and save it into the checkpoint
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from experiments import describe, difference, memory_of

from modeling_real import Memory, RealModel
from modeling_real.memory import Entry
from modeling_real.training.calibration import calibrate, observe
from modeling_real.training.preparation import tuned
from modeling_real.training.problems import Problem, load_split
from modeling_real.training.retrievers import train_word2vec
from modeling_real.training.scoring import SURE, mark, summarise

PROBLEMS = Path(__file__).parent / "problems"


def written_rows(name: str, split: str) -> list[dict[str, Any]]:
    rows = map(json.loads, (PROBLEMS / f"{name}.jsonl").read_text("utf-8").splitlines())
    return [row for row in rows if row["split"] == split]


def written(name: str, split: str) -> list[Problem]:
    rows = written_rows(name, split)
    return [Problem(row["id"], row["question"], row.get("equation", ""), row.get("answer", "")) for row in rows]


def solve(model: Any, problems: list[Problem], **options: Any) -> list[dict[str, Any]]:
    return model.solve([problem.question for problem in problems], raw=True, **options)


def solve_taught(model: Any, split: str, **options: Any) -> list[dict[str, Any]]:
    """Each sibling, with only its own example added to the starter memory."""
    results = []
    for row in written_rows("taught", split):
        memory = model.memory.filter()
        memory.add(row["example"], on_error=lambda *_: None)
        results += model.solve([row["question"]], raw=True, memory=memory, **options)
    return results


def sets(model: Any, args: argparse.Namespace) -> dict[str, Any]:
    math23k, taught = load_split("math23k", args.split, args.data_dir), written("taught", args.split)
    summaries = {
        "Math23K, Math23K memory": summarise(
            math23k, solve(model, math23k, memory=memory_of(model, "math23k", args.data_dir))
        ),
        "Math23K, starter memory": summarise(math23k, solve(model, math23k)),
        "taught by one example": summarise(taught, solve_taught(model, args.split)),
        "the same, untaught": summarise(taught, solve(model, taught)),
    }
    others = {name: written(name, args.split) for name in ("everyday", "workbook", "unanswerable")}
    if args.split == "test":  # Ape210K is only ever a final check
        others["Ape210K less Math23K"] = load_split("ape210k-unseen", "validation", args.data_dir)
    summaries |= {name: summarise(problems, solve(model, problems)) for name, problems in others.items()}
    print(
        f"| set | rows | accuracy, % | confidence ≥ {SURE}: share | right | by operators |\n|---|---|---|---|---|---|"
    )
    for name, summary in summaries.items():
        (low, high), sure = summary["interval"], summary["confident"]
        lengths = ", ".join(f"{length}: {part['accuracy']:.1%}" for length, part in summary["by_length"].items())
        print(
            f"| {name} | {summary['total']} | {100 * summary['accuracy']:.1f} ({100 * low:.1f}–{100 * high:.1f}) "
            f"| {sure['total'] / summary['total']:.1%} | {sure['accuracy']:.1%} | {lengths} |"
        )
    return summaries


def _compare(model: Any, args: argparse.Namespace, variants: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Each variant's marks on Math23K with either memory, and on the model-written sets; gaps are to the first."""
    math23k = load_split("math23k", args.split, args.data_dir)
    natural = written("everyday", args.split) + written("workbook", args.split)
    results: dict[str, dict[str, list[bool]]] = {}
    print("| | Math23K, its memory | Math23K, starter memory | everyday and workbook | taught |\n|---|---|---|---|---|")
    for name, variant in variants.items():
        model.config.mixture_temperature, model.memory, top_k = variant["temperature"], variant["starter"], variant["k"]
        results[name] = {
            "full": mark(math23k, solve(model, math23k, top_k=top_k, memory=variant["full"])),
            "starter": mark(math23k, solve(model, math23k, top_k=top_k)),
            "natural": mark(natural, solve(model, natural, top_k=top_k)),
            "taught": mark(written("taught", args.split), solve_taught(model, args.split, top_k=top_k)),
        }
        gaps = {key: difference(marks, next(iter(results.values()))[key]) for key, marks in results[name].items()}
        cells = (
            f"{describe(results[name][key])}, {100 * mean:+.1f} ± {100 * half:.1f}"
            for key, (mean, half) in gaps.items()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return results


def analogues(model: Any, args: argparse.Namespace) -> dict[str, Any]:
    memories = {"starter": model.memory, "full": memory_of(model, "math23k", args.data_dir)}
    variants = {f"K = {k}": {"k": k, "temperature": None} for k in range(5)}
    variants |= {f"K = {k}, weighted": {"k": k, "temperature": args.temperature} for k in range(2, 5)}
    return _compare(model, args, {name: variant | memories for name, variant in variants.items()})


def retrievers(model: Any, args: argparse.Namespace) -> dict[str, Any]:
    tokenizer = model.tokenizer
    entries: dict[str, list[Entry]] = {
        "full": memory_of(model, "math23k", args.data_dir).entries,
        "starter": model.memory.entries,
    }
    both = entries["full"] + entries["starter"]
    alphabet = [token for token in tokenizer.get_vocab() if len(token) == 1]
    word2vec = train_word2vec([tokenizer.clean(entry.question) for entry in both], alphabet, seed=42)
    variants = {
        name: {"k": 1, "temperature": None} | {key: Memory(retriever, tokenizer, rows) for key, rows in entries.items()}
        for name, retriever in (("word2vec", word2vec), ("trained", tuned(Memory(word2vec, tokenizer, both))))
    }
    return _compare(model, args, variants)


def fit_confidence(model: Any, args: argparse.Namespace) -> dict[str, Any]:
    math23k = load_split("math23k", "validation", args.data_dir)
    natural = [
        row for name in ("everyday", "workbook", "unanswerable", "taught") for row in written(name, "validation")
    ]
    observations = observe(math23k, solve(model, math23k, memory=memory_of(model, "math23k", args.data_dir)))
    observations += observe(written("taught", "validation"), solve_taught(model, "validation"))
    calibrate(model, observations + observe(math23k + natural, solve(model, math23k + natural)))
    model.save_pretrained(args.model)
    print(model.config.calibration)
    return dict(model.config.calibration)


def main() -> None:
    commands = {"sets": sets, "analogues": analogues, "retrievers": retrievers, "calibrate": fit_confidence}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=commands)
    parser.add_argument("--model", default="real4mwp-math23k")
    parser.add_argument("--split", default="validation", choices=("validation", "test"))
    parser.add_argument("--data_dir")
    parser.add_argument("--temperature", type=float, default=0.05, help="of the weighted mixture")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where NAME.json is written")
    args = parser.parse_args()
    model = RealModel.from_pretrained(args.model).to("cuda" if torch.cuda.is_available() else "cpu")
    results = commands[args.name](model, args)
    args.runs.mkdir(parents=True, exist_ok=True)
    (args.runs / f"{args.name}.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main()
