"""The flags of a training run. A recipe is a YAML file of the same names; flags given on the command line win."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import yaml


def flag(default: Any, help: str) -> Any:
    return field(default=default, metadata={"help": help})


@dataclass
class Settings:
    """What both systems share."""

    dataset: str | None = flag(None, "a data set's name")
    data_dir: str | None = flag(None, "a folder that holds the data set's files, instead of downloading them")
    output_dir: str = flag("runs/real", "where the best checkpoint and the training state go")
    overwrite_output_dir: bool = flag(False, "start again even if output_dir holds a run")
    model_name_or_path: str = flag("google-bert/bert-base-chinese", "an encoder, or a checkpoint to fine-tune")
    num_train_epochs: int = flag(20, "passes over the data")
    max_train_steps: int | None = flag(None, "stop after this many optimiser steps, whatever num_train_epochs says")
    per_device_train_batch_size: int = flag(16, "the batch of one process")
    gradient_accumulation_steps: int = flag(1, "batches to one optimiser step")
    optimizer: str = flag("adamw", "adamw; or soap, whose steps cost more and learn more: use a batch of 64 or more")
    learning_rate: float = flag(1e-4, "the peak of a linear warm-up and decay")
    weight_decay: float = flag(0.01, "decoupled, on matrices only")
    warmup_ratio: float = flag(0.05, "the share of the steps that warms up")
    max_grad_norm: float = flag(1.0, "gradient clipping")
    average_decay: float = flag(0.0, "score and keep a moving average of the weights with this decay; 0 is off")
    eval_every_epochs: int = flag(1, "epochs between validations; the last epoch is always validated")
    checkpointing_minutes: float = flag(5.0, "time between saves of the state to resume from; 0 saves at every step")
    mixed_precision: str | None = flag(None, "no, bf16 or fp16; by default bf16 where the hardware has it")
    torch_compile: bool = flag(False, "compile the layers (needs a C++ compiler on a CPU)")
    dataloader_num_workers: int = flag(0, "processes that build batches")
    seed: int = flag(42, "the seed of everything random")
    report_to: str | None = flag(None, "accelerate's trackers, comma-separated: tensorboard, wandb, ...")
    push_to_hub: bool = flag(False, "push each new best checkpoint to hub_model_id")
    hub_model_id: str | None = flag(None, "owner/name")

    def __post_init__(self) -> None:
        if self.optimizer not in ("adamw", "soap"):
            raise ValueError(f"optimizer is {self.optimizer!r}; it must be adamw or soap")

    @classmethod
    def from_recipe(cls, recipe: str | Path | None, **overrides: Any) -> Self:
        values = read_recipe(recipe) | overrides
        if unknown := sorted(values.keys() - {entry.name for entry in fields(cls)}):
            raise ValueError(f"unknown training settings: {', '.join(unknown)}")
        return cls(**values)


def read_recipe(recipe: str | Path | None) -> dict[str, Any]:
    if recipe is None:
        return {}
    try:
        values = yaml.safe_load(Path(recipe).read_text("utf-8"))
    except yaml.YAMLError as error:
        raise ValueError(f"{recipe} is not valid YAML: {error}") from None
    if not isinstance(values, dict):
        raise ValueError(f"{recipe} must hold `name: value` lines")
    # YAML takes 2e-5 for text.
    return {key: float(value) if key.endswith("learning_rate") else value for key, value in values.items()}
