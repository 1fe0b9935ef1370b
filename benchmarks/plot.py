"""Draw docs/experiments.png from what accuracy.py and experiments.py wrote: `python benchmarks/plot.py [RUNS]`.

It needs matplotlib, and leaves out the experiments that have not been run.
"""

import json
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from modeling_real.training.scoring import interval


def draw(axes: Any, title: str, counts: dict[str, tuple[int, int]]) -> None:
    for row, (right, total) in enumerate(counts.values()):
        axes.plot([100 * bound for bound in interval(right, total)], [row, row], color="tab:blue")
        axes.plot(100 * right / total, row, "o", color="tab:blue")
    axes.set_yticks(range(len(counts)), counts)
    axes.set_ylim(len(counts) - 0.5, -0.5)
    axes.set_title(title, fontsize=10)
    axes.grid(axis="x", alpha=0.3)


def main() -> None:
    runs = Path(sys.argv[1] if len(sys.argv) > 1 else "runs")

    def counts(name: str, key: str) -> dict[str, tuple[int, int]]:
        path = runs / f"{name}.json"
        results = json.loads(path.read_text()) if path.exists() else {}
        return {variant: (sum(marks[key]), len(marks[key])) for variant, marks in results.items()}

    lengths = json.loads((runs / "sets.json").read_text())["Math23K, Math23K memory"]["by_length"]
    panels = {
        "Analogues (validation)": counts("analogues", "full"),
        "Retriever (validation)": counts("retrievers", "full"),
        "Operators (test)": {n: (of["right"], of["total"]) for n, of in lengths.items() if of["total"] > 20},
        "Ablations (reduced, test)": counts("ablations", "test"),
        "Folds (reduced)": counts("folds", "test"),
        "English (test)": counts("english", "test"),
    }
    panels = {title: values for title, values in panels.items() if values}
    figure, grid = plt.subplots(1, len(panels), figsize=(3.2 * len(panels), 2.8), layout="constrained", squeeze=False)
    for axes, (title, values) in zip(grid.flat, panels.items(), strict=True):
        draw(axes, title, values)
    figure.supxlabel("Answer accuracy, %, with 95% intervals; Math23K unless named")
    figure.savefig(Path(__file__).parent.parent / "docs" / "experiments.png", dpi=90)


if __name__ == "__main__":
    main()
