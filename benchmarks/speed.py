"""Time real4mwp beside its baselines in one run: `python benchmarks/speed.py [PART ...]`.

The parts are solving, base, training, startup, memory, files and gpu.
Every measurement has a fresh process, whose peak memory is reported. The problems are Math23K's validation split.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import baselines
import numpy as np
import torch
from baselines import median_ms, seconds
from huggingface_hub import cached_assets_path
from transformers import pipeline

from modeling_real import Memory, RealConfig, RealModel
from modeling_real.memory import Entry
from modeling_real.training.augmentation import augment
from modeling_real.training.curriculum import generators
from modeling_real.training.preparation import prepare
from modeling_real.training.prepared import Prepared
from modeling_real.training.problems import load_split
from modeling_real.training.real_task import RealSettings, RealTask, train

ROOT = Path(__file__).parent.parent
Row = tuple[str, str, str, float]  # what, the figure, the target, peak megabytes


def _with_peak(function: Callable[..., dict[str, float]], *args: Any) -> dict[str, float]:
    figures = function(*args)
    status = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()) if sys.platform == "linux" else None
    return figures | {"mb": int(status[1]) / 1024 if status else resource.getrusage(0).ru_maxrss / 2**20}


def isolated(function: Callable[..., dict[str, float]], *args: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *args).result()


def time_solver(name: str, texts: list[str], singles: int) -> dict[str, float]:
    """No problem is solved twice with its analogue still cached."""
    solver = pipeline("math-word-problem", model=name)
    figures = {"ms": median_ms(solver, texts[: singles + 5])}
    solver.model.runtime.clear()
    return figures | {"per_second": len(texts) / seconds(lambda: solver(texts))}


def time_variants(name: str, texts: list[str]) -> dict[str, float]:
    solver = pipeline("math-word-problem", model=name, device="cpu")
    model, ordered, few = solver.model, sorted(texts, key=len), texts[:45]
    figures = {"short": median_ms(solver, ordered[:55]), "long": median_ms(solver, ordered[-55:])}
    figures["generate"] = median_ms(lambda text: model.generate(**model.tokenizer(text, return_tensors="pt")), few)
    for k in (1, 4):
        solver(few, top_k=k)
        figures[f"k{k}"] = median_ms(lambda text, k=k: solver(text, top_k=k), few)
    return figures


def solving(args: argparse.Namespace, texts: list[str]) -> Iterator[Row]:
    bare, ours = isolated(baselines.bare_pass, texts), isolated(time_solver, args.model, texts, 100)
    yield "B", f"{bare['ms']:.1f} ms; {bare['per_second']:.1f} a second", "", bare["mb"]
    yield "pipeline, one at a time", f"{ours['ms']:.1f} ms: {bare['ms'] / ours['ms']:.1f}× B", "2×", ours["mb"]
    ratio = ours["per_second"] / bare["per_second"]
    yield f"pipeline, {len(texts)} problems", f"{ours['per_second']:.0f} a second: {ratio:.1f}× B", "4×", ours["mb"]
    more = isolated(time_variants, args.model, texts)
    yield "the shortest and longest problems", f"{more['short']:.1f} and {more['long']:.1f} ms", "", more["mb"]
    yield "`model.generate`, K = 0", f"{more['generate']:.1f} ms", "", more["mb"]
    yield (
        "K = 4 against K = 1, cached",
        f"{more['k4']:.1f} ms: {more['k4'] / more['k1']:.2f}×",
        "at most 2×",
        more["mb"],
    )


def time_base_size(name: str, texts: list[str]) -> dict[str, float]:
    """An untrained network would write nonsense of any length. So a whole BERT does all the work of each step, and
    its next-symbol distributions are then replaced by those that the trained checkpoint gave."""
    trained, recorded = RealModel.from_pretrained(name), deque[torch.Tensor]()
    base = RealModel.from_encoder(baselines.BERT, trained.tokenizer).eval()
    base.memory, trained.config.beam_width = trained.memory, base.config.beam_width
    trained.reasoning.register_forward_hook(lambda *call: recorded.append(call[-1]))
    base.reasoning.register_forward_hook(lambda *_: recorded.popleft())
    for model in (trained, base):
        solver = pipeline("math-word-problem", model=model, device="cpu")
        figures = {"ms": median_ms(solver, texts[:45])}
        model.runtime.clear()
        solver(texts[0])  # packs the weights again
        figures["per_second"] = len(texts) / seconds(lambda solver=solver: solver(texts))
    return figures


def base(args: argparse.Namespace, texts: list[str]) -> Iterator[Row]:
    authors, ours = isolated(baselines.authors_solving), isolated(time_base_size, args.model, texts[:300])
    yield "A, solving", f"{authors['ms']:.0f} ms", "", authors["mb"]
    yield "base size, one at a time", f"{ours['ms']:.0f} ms: {authors['ms'] / ours['ms']:.0f}× A", "100×", ours["mb"]
    ratio = authors["ms"] * ours["per_second"] / 1000
    yield "base size, 300 problems", f"{ours['per_second']:.1f} a second: {ratio:.0f}× A", "100×", ours["mb"]


class _TimedTask(RealTask):
    """Counts the real tokens of the steps after the first two, and neither validates nor saves."""

    steps: list[tuple[float, int, int, int]]

    def collate(self, batch: Any, rng: np.random.Generator) -> dict[str, torch.Tensor]:
        inputs = super().collate(batch, rng)
        counts = (int((inputs[name] > 0).sum()) for name in ("pair_ids", "equation_index"))
        self.steps.append((time.perf_counter(), len(batch[0]), *counts))
        return inputs

    def evaluate(self, model: Any) -> dict[str, float]:
        return {"accuracy": 0.0}

    def save(self, model: Any, folder: Path) -> None:
        pass


def time_training(settings: RealSettings) -> dict[str, float]:
    task = _TimedTask(Prepared(Path(str(settings.prepared_dir)), settings), settings)
    task.steps = []
    train(task, settings)
    problems, tokens, equations = np.array(task.steps[2:-1])[:, 1:].sum(0)
    config, elapsed = task.model.config, task.steps[-1][0] - task.steps[2][0]
    key_value = 2 * config.hidden_size**2
    layer = 2 * key_value + 2 * config.hidden_size * config.intermediate_size
    products = tokens * ((config.num_hidden_layers - 1) * layer + key_value) + equations * (layer - key_value)
    return {"per_second": problems / elapsed, "gflops": 6 * products / elapsed / 1e9}


def training(args: argparse.Namespace, texts: list[str]) -> Iterator[Row]:
    rate, authors = isolated(baselines.matrix_rate), isolated(baselines.authors_training)
    yield "matrix products", f"{rate['gflops']:.0f} GFLOP/s", "", rate["mb"]
    yield "A, training", f"{authors['per_second']:.2f} a second", "", authors["mb"]
    config = RealConfig.from_pretrained(args.model)
    shipped = {key: getattr(config, key) for key in ("num_hidden_layers", "hidden_size", "intermediate_size")}
    shipped["max_train_steps"] = 23
    with tempfile.TemporaryDirectory() as folder:
        common = {"data_dir": args.data_dir, "prepared_dir": f"{folder}/data", "per_device_train_batch_size": 32}
        prepare(RealSettings(**common), Path(folder) / "data")
        for name, sizes in (("base", {"max_train_steps": 5}), ("shipped", shipped)):
            ours = isolated(time_training, RealSettings(**common, **sizes, output_dir=f"{folder}/{name}"))
            faster, share = ours["per_second"] / authors["per_second"], ours["gflops"] / rate["gflops"]
            ratios = f"{faster:.0f}× A, {share:.0%} of the rate"
            target = "40×, 50%" if name == "base" else "50%"
            yield f"{name} size, training", f"{ours['per_second']:.1f} a second: {ratios}", target, ours["mb"]


def process(*command: str) -> tuple[float, float]:
    """Seconds and peak megabytes. A small process starts it, since a child's peak begins at its parent's size."""
    watcher = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    watcher += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", watcher, sys.executable, *command], capture_output=True, check=True)
    return time.perf_counter() - start, int(done.stdout) / (1024 if sys.platform == "linux" else 2**20)


def startup(args: argparse.Namespace, texts: list[str]) -> Iterator[Row]:
    command, environment = str(ROOT / "run_real.py"), os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imports = subprocess.run([sys.executable, command, "--help"], capture_output=True, env=environment).stderr
    took, peak = process(command, "--help")
    yield "`real4mwp --help`", f"{took:.2f} s, {'imports' if b' torch' in imports else 'no'} torch", "no torch", peak
    both = [("-c", "from transformers import PreTrainedModel"), (command, "solve", texts[0], "--model", args.model)]
    runs = [[process(*one) for one in both] for _ in range(5)]
    floor, ours = (statistics.median(run[index][0] for run in runs) for index in (0, 1))
    yield "`real4mwp solve TEXT`", f"{ours:.2f} s: {ours / floor:.2f}× the import", "1.15×, 1 GB", runs[-1][1][1]
    took, peak = process(
        command, "eval", "--dataset", "math23k", "--split", "validation", "--model", args.model, *args.data
    )
    yield "`real4mwp eval`, 1000 rows", f"{took:.1f} s", "", peak


def generated(count: int) -> list[dict[str, str]]:
    """Drawing them takes minutes and is not timed, so they are kept."""
    path = Path(cached_assets_path("real4mwp", "benchmarks")) / f"generated-{count}.json"
    if not path.exists():
        rng, rows = random.Random(0), []
        while len(rows) < count:
            with contextlib.suppress(ValueError):
                rows.append(dict(zip(("question", "equation"), generators.draw_problem(rng)[1], strict=True)))
        path.write_text(json.dumps(rows))
    return json.loads(path.read_text())


def time_memory(name: str, texts: list[str], size: int) -> dict[str, float]:
    import datasets

    model, rows = RealModel.from_pretrained(name), generated(min(size, 200_000))
    memory, figures = Memory(model.memory.retriever, model.tokenizer), {}
    if size <= len(rows):
        figures["build"] = seconds(lambda: memory.add(rows, on_error=lambda *_: None))
        with tempfile.TemporaryDirectory() as cache:
            dataset = datasets.Dataset.from_list(rows)
            figures["neighbours"] = seconds(lambda: augment(dataset, memory, 4, cache_dir=cache))
    else:  # the same problems under other lead-ins; checking them again would only take ten times as long
        leads = [text[:4] for text in texts[: size // len(rows)]]
        entries = [Entry(f"{lead}，{row['question']}", row["equation"]) for lead in leads for row in rows]
        start = time.perf_counter()
        memory = Memory(memory.retriever, model.tokenizer, entries)
        figures["build"] = time.perf_counter() - start
    figures["query"] = median_ms(lambda text: memory.search([text], 1), texts[:205])
    exact = memory.retriever.encode([model.tokenizer.clean(text) for text in texts[:100]]).split(10)
    best = torch.cat([(part @ memory.index.vectors.T).amax(1) for part in exact])
    found = torch.tensor([near[0][1] for near in memory.search(texts[:100], 1)])
    return figures | {"exact": (found > best - 1e-4).float().mean().item(), "add": median_ms(memory.add, rows[:55])}


def memory(args: argparse.Namespace, texts: list[str]) -> Iterator[Row]:
    generated(200_000)  # here, so that drawing them is not in a peak
    for size, target in ((200_000, "180 s, 5 ms, 2 GB"), (2_000_000, "")):
        ours = isolated(time_memory, args.model, texts, size)
        built = (
            f"checked and built in {ours['build']:.0f} s, every row's neighbours in {ours.get('neighbours', 0):.0f} s"
        )
        built = built if "neighbours" in ours else f"indexed in {ours['build']:.0f} s"
        used = f"query {ours['query']:.1f} ms ({ours['exact']:.0%} find the exact nearest), add {ours['add']:.1f} ms"
        yield f"memory of {size:,}", f"{built}; {used}", target, ours["mb"]


def files(args: argparse.Namespace, texts: list[str]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for times in (1, 10):
            (path := Path(folder) / "problems.txt").write_text("\n".join(texts * times), "utf-8")
            took, peak = process(
                str(ROOT / "run_real.py"), "solve", "--file", str(path), "--json", "--model", args.model
            )
            yield f"`solve --file`, {len(texts) * times} rows", f"{took:.1f} s", "linear, flat memory", peak


def time_share(name: str, texts: list[str], ready: Any) -> tuple[float, float]:
    """One of several processes on one GPU: when it began and ended."""
    torch.set_num_threads(1)
    solver = pipeline("math-word-problem", model=name)
    solver(texts[:200])
    ready.wait()
    start = time.time()
    solver(texts)
    return start, time.time()


def gpu(args: argparse.Namespace, texts: list[str]) -> Iterator[Row]:
    ours, card = isolated(time_solver, args.model, texts * 3, 100), torch.cuda.get_device_name()
    yield f"pipeline on {card}", f"{ours['ms']:.1f} ms; {ours['per_second']:.0f} a second", "", ours["mb"]
    count, spawn = os.cpu_count() or 1, multiprocessing.get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(count, spawn) as pool:
        ready = manager.Barrier(count, timeout=120)
        shares = [pool.submit(time_share, args.model, texts * 3, ready) for _ in range(count)]
        starts, ends = zip(*(share.result() for share in shares), strict=True)
    rate = count * len(texts) * 3 / (max(ends) - min(starts))
    yield f"{count} pipelines on it, a process each", f"{rate:.0f} a second", "10,000 a second", ours["mb"] * count


def main() -> None:
    parts = {part.__name__: part for part in (solving, base, training, startup, memory, files, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["gpu"] if torch.cuda.is_available() else list(parts)[:-1])
    parser.add_argument("--model", default=str(ROOT / "real4mwp-math23k"))
    parser.add_argument("--data_dir")
    args = parser.parse_args()
    args.data = ["--data_dir", args.data_dir] if args.data_dir else []
    texts = [row.question for row in load_split("math23k", "validation", args.data_dir)]
    print("| what | measured | target | peak memory |\n|---|---|---|---|")
    for name in args.parts:
        for what, figure, target, peak in parts[name](args, texts):
            print(f"| {what} | {figure} | {target} | {peak:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
