"""The one training loop, on accelerate.

A run is a function of its settings: the order of an epoch, and the noise of a batch, are seeded by their position. So
a resumed run, or one spread over more processes, takes the same steps.
"""

import copy
import dataclasses
import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from safetensors.torch import load_file, load_model, save_file, save_model
from torch.utils.data import DataLoader, Dataset
from tqdm.auto import tqdm

from ..precision import has_bfloat16
from ..storage import FORMAT_VERSION, atomic_folder, check_format
from .settings import Settings
from .soap import Soap

STATE = "training_state"
RESULTS = "training_results.json"
_BETAS = (0.9, 0.98)
# The states of earlier releases do not name these.
_ONCE_FIXED = {"optimizer": "adamw", "focus": 0.0, "analogue_variation": 0.0, "word_links": False}
# These may differ when a run resumes.
_FREE = {
    "output_dir", "overwrite_output_dir", "data_dir", "checkpointing_minutes", "dataloader_num_workers", "report_to",
    "torch_compile", "push_to_hub", "hub_model_id", "preprocessing_num_workers", "mixed_precision",
}  # fmt: skip


class Task(Protocol):
    """What a system gives the loop. `model(**batch)` returns an output with a `loss`."""

    model: Any

    def plan(self, epoch: int) -> Sequence[Any]:
        """The batches of an epoch, in any form `collate` takes. They may depend on the epochs that have ended."""

    def end_epoch(self) -> None:
        """What this changes must be part of `model`'s state."""

    def collate(self, batch: Any, rng: np.random.Generator) -> dict[str, torch.Tensor]: ...

    def evaluate(self, model: Any) -> dict[str, float]:
        """Validation figures; the best `accuracy` is kept."""

    def save(self, model: Any, folder: Path) -> None: ...


class _Batches(Dataset[dict[str, torch.Tensor]]):
    """An epoch's batches, by their index in the run. They start again if the epoch has room for more."""

    def __init__(self, task: Task, epoch: int, first: int, seed: int) -> None:
        self.task, self.batches, self.first, self.seed = task, task.plan(epoch), first, seed

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        batch = self.batches[(index - self.first) % len(self.batches)]
        return self.task.collate(batch, np.random.default_rng([self.seed, index]))


def is_finished(output_dir: str | Path) -> bool:
    return (Path(output_dir) / RESULTS).exists()


def check_output_dir(settings: Settings) -> None:
    """Refuse to write over anything but the unfinished run with these settings."""
    output = Path(settings.output_dir)
    if settings.overwrite_output_dir:
        return
    progress = output / STATE / "progress.json"
    if is_finished(output) or ((output / "config.json").exists() and not progress.exists()):
        raise FileExistsError(f"{output} holds a finished run: choose another --output_dir, or --overwrite_output_dir")
    if progress.exists():
        saved = json.loads(progress.read_text())
        check_format(saved["format_version"], f"the training state in {output}")
        now, then = dataclasses.asdict(settings), saved["settings"]
        then = {key: value for key, value in _ONCE_FIXED.items() if key in now} | then
        if changed := [key for key, value in then.items() if key not in _FREE and now.get(key) != value]:
            raise FileExistsError(
                f"{output} holds an unfinished run with another {', '.join(changed)}: repeat its settings to resume "
                "it, choose another --output_dir, or pass --overwrite_output_dir"
            )


def make_accelerator(settings: Settings) -> Accelerator:
    precision = settings.mixed_precision or os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    gpu = torch.cuda.is_available() and os.environ.get("ACCELERATE_USE_CPU", "").lower() != "true"
    if settings.mixed_precision is None and precision == "no":
        precision = "bf16" if has_bfloat16(torch.device("cuda" if gpu else "cpu")) else "no"
    return Accelerator(
        cpu=not gpu and not torch.backends.mps.is_available(),
        mixed_precision=precision,
        log_with=settings.report_to.split(",") if settings.report_to else None,
        project_dir=str(Path(settings.output_dir) / "logs"),
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


def make_optimizer(model: Any, settings: Settings) -> torch.optim.Optimizer:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    matrices = [weight for weight in weights if weight.ndim > 1]
    decayed = {"params": matrices, "weight_decay": settings.weight_decay}
    vectors = {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0}
    if settings.optimizer == "adamw":
        return torch.optim.AdamW([decayed, vectors], settings.learning_rate, betas=_BETAS, fused=True)
    linear = {part.weight for part in model.modules() if isinstance(part, torch.nn.Linear)}
    rotated = decayed | {"params": [weight for weight in matrices if weight in linear], "rotate": True}
    tables = decayed | {"params": [weight for weight in matrices if weight not in linear]}
    return Soap([rotated, tables, vectors], settings.learning_rate, betas=_BETAS, fused=True)


class _Run:
    def __init__(self, task: Task, settings: Settings, on_best: Callable[[Path], None] | None) -> None:
        self.task, self.settings, self.on_best = task, settings, on_best
        self.accelerator = make_accelerator(settings)
        self.output = Path(settings.output_dir)
        self.per_step = self.accelerator.num_processes * settings.gradient_accumulation_steps
        self.model = task.model.to(self.accelerator.device)
        self.average = copy.deepcopy(self.model).requires_grad_(False) if settings.average_decay else self.model
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        pairs = zip(self.average.parameters(), self.model.parameters(), strict=True)
        self.averaged = [mean for mean, weight in pairs if weight.requires_grad]
        self.adam = make_optimizer(self.model, settings)
        self.wrapped, self.optimizer = self.accelerator.prepare(self.model, self.adam)
        self.progress: dict[str, Any] = {"format_version": FORMAT_VERSION, "step": 0, "seconds": 0.0, "history": []}

    def save_state(self) -> None:
        if not self.accelerator.is_main_process:
            return
        moments = {
            f"{index}.{name}": tensor
            for index, state in self.adam.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        scaler = self.accelerator.scaler.state_dict() if self.accelerator.scaler else None
        with atomic_folder(self.output / STATE) as folder:
            save_model(self.model, str(folder / "weights.safetensors"))
            if self.average is not self.model:
                save_model(self.average, str(folder / "average.safetensors"))
            save_file(moments, folder / "optimizer.safetensors")
            extra = {"settings": dataclasses.asdict(self.settings), "scaler": scaler}
            (folder / "progress.json").write_text(json.dumps(self.progress | extra, indent=1))

    def load_state(self) -> None:
        folder = self.output / STATE
        saved = json.loads((folder / "progress.json").read_text())
        self.progress = {key: saved[key] for key in self.progress}
        if saved["scaler"] and self.accelerator.scaler:
            self.accelerator.scaler.load_state_dict(saved["scaler"])
        load_model(self.model, folder / "weights.safetensors")
        if self.average is not self.model:
            load_model(self.average, folder / "average.safetensors")
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in load_file(folder / "optimizer.safetensors").items():
            state.setdefault(int(key.split(".")[0]), {})[key.split(".")[1]] = tensor.clone()
        self.adam.load_state_dict(self.adam.state_dict() | {"state": state})

    def update(self, total: int) -> None:
        settings, step = self.settings, self.progress["step"] + 1
        warmup = max(1, round(total * settings.warmup_ratio))
        for group in self.adam.param_groups:
            group["lr"] = settings.learning_rate * min(step / warmup, (total + 1 - step) / (total + 1 - warmup))
        self.accelerator.clip_grad_norm_(self.weights, settings.max_grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        if self.average is not self.model:
            with torch.no_grad():
                share = 1 - min(settings.average_decay, step / (step + 9))
                torch._foreach_lerp_(self.averaged, self.weights, share)  # type: ignore[arg-type]
        self.progress["step"] = step

    def validate(self, epoch: int, loss: float) -> None:
        if self.accelerator.is_main_process:
            with torch.compiler.set_stance("force_eager"):
                figures = self.task.evaluate(self.average.eval())
            history = self.progress["history"]
            best = all(figures["accuracy"] >= earlier["accuracy"] for earlier in history)
            when = {"epoch": epoch, "step": self.progress["step"], "seconds": round(self.progress["seconds"], 1)}
            history.append(when | {"loss": loss} | figures)
            self.accelerator.log(figures, step=self.progress["step"])
            tqdm.write(json.dumps({name: round(value, 4) for name, value in history[-1].items()}))
            if best:
                with atomic_folder(self.output) as folder:
                    self.task.save(self.average, folder)
                if self.on_best:
                    self.on_best(self.output)
            self.model.train()
        self.accelerator.wait_for_everyone()

    def schedule(self) -> list[int]:
        """The step at which each epoch ends, by its plan before any training."""
        settings, ends = self.settings, [0]
        limit = settings.max_train_steps
        while ends[-1] < limit if limit else len(ends) <= settings.num_train_epochs:
            if not (planned := len(self.task.plan(len(ends) - 1))):
                raise ValueError("there is nothing to train on")
            ends.append(ends[-1] - (-planned // self.per_step))
        return [*ends[1:-1], limit or ends[-1]]

    def batches(self, ends: list[int]) -> Iterator[tuple[int, dict[str, torch.Tensor]]]:
        """This process's batches from the current step on, each with its index in the run."""
        accelerator, per_step, workers = self.accelerator, self.per_step, self.settings.dataloader_num_workers
        for epoch, (first, end) in enumerate(itertools.pairwise([0, *ends])):
            if (step := self.progress["step"]) >= end:
                continue
            if epoch and step == first:
                self.task.end_epoch()
            indices = range(step * per_step + accelerator.process_index, end * per_step, accelerator.num_processes)
            loader = DataLoader(
                _Batches(self.task, epoch, first * per_step, self.settings.seed),
                batch_size=None,
                sampler=indices,
                num_workers=workers,
                # Any other way to start them copies the model and all the rows to each worker, every epoch.
                multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
                pin_memory=accelerator.device.type == "cuda",
            )
            yield from zip(indices, loader, strict=True)

    def fit(self) -> dict[str, Any]:
        settings, accelerator, ends = self.settings, self.accelerator, self.schedule()
        total, accumulate, processes = ends[-1], settings.gradient_accumulation_steps, accelerator.num_processes
        validations = {
            end: epoch for epoch, end in enumerate(ends, 1) if epoch % settings.eval_every_epochs == 0 or end == total
        }
        if settings.overwrite_output_dir or not (self.output / STATE).exists():
            accelerator.wait_for_everyone()
            self.save_state()  # marks the folder as this run's
            (self.output / RESULTS).unlink(missing_ok=True)
        else:
            self.load_state()
        accelerator.init_trackers("real4mwp", {k: v for k, v in dataclasses.asdict(settings).items() if v is not None})
        bar = tqdm(total=total, initial=self.progress["step"], disable=not accelerator.is_main_process, unit="step")
        saved_at = clock = time.monotonic()
        losses: list[torch.Tensor] = []
        on_cpu = accelerator.device.type == "cpu"
        generator = torch.default_generator if on_cpu else torch.get_device_module(accelerator.device)
        self.model.train()
        for index, batch in self.batches(ends):
            generator.manual_seed(settings.seed * 1_000_003 + index)  # dropout
            last = index // processes % accumulate == accumulate - 1
            with accelerator.no_sync(self.wrapped) if not last else torch.enable_grad():
                inputs = {name: tensor.to(accelerator.device, non_blocking=True) for name, tensor in batch.items()}
                loss = self.wrapped(**inputs).loss
                accelerator.backward(loss / accumulate)
            losses.append(loss.detach())
            if not last:
                continue
            self.update(total)
            bar.update()
            step, now = self.progress["step"], time.monotonic()
            self.progress["seconds"], clock = self.progress["seconds"] + now - clock, now
            if step % 50 == 0 or step in validations:  # reading a loss waits for the device
                mean, losses = torch.stack(losses).mean().item(), []
                if not np.isfinite(mean):
                    raise FloatingPointError(f"the loss is {mean} at step {step}: lower --learning_rate")
                bar.set_postfix(loss=f"{mean:.3f}", refresh=False)
                accelerator.log({"loss": mean}, step=step)
                if step in validations:
                    self.validate(validations[step], mean)
            if now - saved_at >= 60 * settings.checkpointing_minutes:
                self.save_state()
                saved_at = now
        bar.close()
        return self.finish()

    def finish(self) -> dict[str, Any]:
        history = self.progress["history"]
        results = {"best": max(history[::-1], key=lambda row: row["accuracy"], default=None), **self.progress}
        if self.accelerator.is_main_process:
            (self.output / RESULTS).write_text(json.dumps(results, indent=1))
            shutil.rmtree(self.output / STATE)
        self.accelerator.wait_for_everyone()
        for tracker in self.accelerator.trackers:
            tracker.finish()
        return results


def train(task: Task, settings: Settings, on_best: Callable[[Path], None] | None = None) -> dict[str, Any]:
    """Train `task.model`, keep the best checkpoint in `settings.output_dir`, and resume the run that is there."""
    check_output_dir(settings)
    return _Run(task, settings, on_best).fit()
