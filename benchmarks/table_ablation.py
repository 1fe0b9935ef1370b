"""Train the generator with no contrast, each loss alone, all four, and with a recalled question; compare them on dev.

python benchmarks/table_ablation.py [--data_dir DIR] [--output_dir runs/ablation]

Finished runs are not repeated. Each difference is paired by question with the run it should be compared to.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from modeling_real.mgcc.scoring import margin
from modeling_real.mgcc.training import MARKS, TableSettings, run
from modeling_real.training.loop import is_finished

# name: (what it changes in the recipe, the run to compare with)
RUNS: dict[str, tuple[dict[str, Any], str]] = {
    "none": ({"contrast": "none"}, "none"),
    **{view: ({"contrast": view}, "none") for view in ("sem", "row", "col", "value")},
    "all": ({}, "none"),
    "recall": ({"recall_analogue": True}, "all"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", default=Path(__file__).parents[1] / "recipes" / "finqa-ablation.yaml")
    parser.add_argument("--data_dir")
    parser.add_argument("--output_dir", type=Path, default="runs/ablation")
    args = parser.parse_args()
    marks = {}
    for name, (changes, _) in RUNS.items():
        folder = args.output_dir / name
        if not is_finished(folder):
            run(TableSettings.from_recipe(args.recipe, data_dir=args.data_dir, output_dir=str(folder), **changes))
        marks[name] = json.loads((folder / MARKS).read_text())
    print("| Run | Execution accuracy | Difference |\n|---|---|---|")
    for name, (_, control) in RUNS.items():
        ours = marks[name]
        gains = [mark - other for mark, other in zip(ours, marks[control], strict=True)]
        gain = (
            f"{100 * sum(gains) / len(gains):+.1f} ± {100 * margin(gains):.1f} over {control}"
            if name != control
            else ""
        )
        print(f"| {name} | {100 * sum(ours) / len(ours):.1f} ± {100 * margin(ours):.1f} | {gain} |")


if __name__ == "__main__":
    main()
