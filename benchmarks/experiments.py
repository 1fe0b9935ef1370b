"""The experiments that train: `python benchmarks/experiments.py ablations|folds|base-folds|english`.

Each prints a table and writes RUNS/NAME.json. A finished run is not trained again, and a killed one resumes.
"""

import argparse
import json
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch
import yaml

from hub.memories import open_memory
from modeling_real import RealModel
from modeling_real.training.loop import is_finished
from modeling_real.training.preparation import DATA_SETTINGS, prepare
from modeling_real.training.problems import load_split
from modeling_real.training.real_task import RealSettings, run
from modeling_real.training.scoring import interval, mark

RECIPES = Path(__file__).parent.parent / "recipes"
FOLDS = {f"fold-{fold}": {"fold": fold} for fold in range(5)}
EXPERIMENTS: dict[str, tuple[str, dict[str, dict[str, Any]]]] = {
    "ablations": (
        "math23k-reduced",
        {
            "full": {},
            "no-memory": {"use_memory": False},
            "no-copy-head": {"use_copy_head": False},
            "no-inductive-loss": {"inductive_weight": 0.0},
            "no-normalisation": {"normalise_equations": False},
            "word-links": {"word_links": True},
            "two-weighted-analogues": {"train_top_k": 2, "mixture_temperature": 0.1},
        },
    ),
    "folds": ("math23k-reduced", FOLDS),
    "base-folds": ("math23k-base-fold", FOLDS),
    "english": ("mawps", FOLDS | {"svamp": {"dataset": "svamp"}}),
}


def difference(marks: list[bool], others: list[bool]) -> tuple[float, float]:
    """The paired difference in accuracy, and the half-width of its 95% interval."""
    gaps = [int(first) - int(second) for first, second in zip(marks, others, strict=True)]
    mean = sum(gaps) / len(gaps)
    return mean, 1.96 * math.sqrt(sum((gap - mean) ** 2 for gap in gaps)) / len(gaps)


def describe(marks: list[bool]) -> str:
    low, high = interval(sum(marks), len(marks))
    return f"{100 * sum(marks) / len(marks):.1f} ({100 * low:.1f}–{100 * high:.1f})"


def memory_of(model: Any, dataset: str, data_dir: str | None, fold: int | None = None) -> Any:
    """The data set's training rows, as `--memory DATASET` gives them."""
    return open_memory(argparse.Namespace(memory=dataset, dataset=dataset, data_dir=data_dir, fold=fold), model)


def train_and_mark(settings: RealSettings, top_k: int | None) -> dict[str, list[bool]]:
    top_k = settings.train_top_k * settings.use_memory if top_k is None else top_k
    saved = Path(settings.output_dir) / f"marks-{top_k}.json"
    if not saved.exists():
        if not is_finished(settings.output_dir):
            run(settings)
        model = RealModel.from_pretrained(settings.output_dir).to("cuda" if torch.cuda.is_available() else "cpu")
        marks, model.memory = {}, memory_of(model, str(settings.dataset), settings.data_dir, settings.fold)
        for split in ("validation", "test"):
            problems = load_split(str(settings.dataset), split, settings.data_dir, settings.fold)
            marks[split] = mark(problems, model.solve([row.question for row in problems], top_k=top_k, raw=True))
        saved.write_text(json.dumps(marks))
    return json.loads(saved.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=EXPERIMENTS)
    parser.add_argument("--data_dir")
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time; several can share a GPU")
    parser.add_argument("--top_k", type=int, help="analogues to solve with (default: as in training)")
    parser.add_argument("--prepare_only", action="store_true", help="only augment the data, to train elsewhere")
    parser.add_argument("--set", default="{}", type=yaml.safe_load, help="settings to change, as a YAML mapping")
    args = parser.parse_args()

    recipe, variants = EXPERIMENTS[args.name]
    runs = {}
    if args.name == "english":  # one first stage serves every fold: it holds no row of a data set
        first = RealSettings.from_recipe(
            RECIPES / "english-generated.yaml", output_dir=str(args.runs / "english-generated")
        )
        if not is_finished(first.output_dir):
            run(first)
        args.set = {"model_name_or_path": first.output_dir} | args.set
    for name, changes in variants.items():
        settings = RealSettings.from_recipe(RECIPES / f"{recipe}.yaml", data_dir=args.data_dir, **changes | args.set)
        settings.output_dir = str(args.runs / args.name / name)
        data = "-".join(str(getattr(settings, key)) for key in DATA_SETTINGS if getattr(settings, key) is not None)
        settings.prepared_dir = str(args.runs / "prepared" / (f"{recipe}-{data}" + "-links" * settings.word_links))
        if not Path(settings.prepared_dir).exists():
            prepare(settings, Path(settings.prepared_dir))
        runs[name] = settings
    if args.prepare_only:
        return
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        results = dict(zip(runs, pool.map(train_and_mark, runs.values(), [args.top_k] * len(runs)), strict=True))
    (args.runs / f"{args.name}.json").write_text(json.dumps(results))

    if folds := [marks for name, marks in results.items() if name in FOLDS]:
        results["all folds"] = {split: [right for fold in folds for right in fold[split]] for split in folds[0]}
    print("| run | validation, % | test, % | against full, both splits |\n|---|---|---|---|")
    for name, marks in results.items():
        gap = ""
        if "full" in results and name != "full":
            mean, half = difference(*(run["validation"] + run["test"] for run in (marks, results["full"])))
            gap = f"{100 * mean:+.1f} ± {100 * half:.1f}"
        print(f"| {name} | {describe(marks['validation'])} | {describe(marks['test'])} | {gap} |")


if __name__ == "__main__":
    main()
