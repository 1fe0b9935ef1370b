"""`real4mwp train` and `real4mwp prepare`. Their flags are the fields of the system's settings."""

import dataclasses
import json
import logging
import os
import typing
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from transformers import PreTrainedConfig

from modeling_real.mgcc import training as table_training
from modeling_real.training import real_task
from modeling_real.training.preparation import prepare
from modeling_real.training.real_settings import RealSettings
from modeling_real.training.settings import read_recipe

from .cards import record
from .checkpoints import check_login, load_model
from .installed import SHIPPED, SOLVER, find_checkpoint, refuse_installed

logger = logging.getLogger(__name__)

# Gentle, and with noisy words: a few hundred rows are otherwise learned by heart, and their siblings missed.
FINE_TUNING = {"num_train_epochs": 4, "learning_rate": 5e-5, "word_noise": 0.2}
# A fine-tuned checkpoint keeps these, since its confidence was calibrated with them.
_INHERITED = ("use_memory", "use_copy_head", "label_smoothing", "hidden_dropout_prob")
_POSITIVE = (
    "num_train_epochs", "max_train_steps", "per_device_train_batch_size", "gradient_accumulation_steps",
    "eval_every_epochs", "learning_rate", "train_top_k", "preprocessing_num_workers",
)  # fmt: skip


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "yes", "1", "false", "no", "0"):
        raise ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() in ("true", "yes", "1")


def _counts(text: str) -> dict[str, int]:
    try:
        return {name.strip(): int(count) for name, count in (pair.split("=") for pair in text.split(",") if pair)}
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not of the form name=100,other=200") from None


def _add_flags(parser: ArgumentParser, settings: Any) -> None:
    hints = typing.get_type_hints(settings)
    for field in dataclasses.fields(settings):
        kind = next(iter(typing.get_args(hints[field.name])), hints[field.name])
        default = "" if field.default is None else f" (default: {field.default})"
        flag, text = f"--{field.name}", (field.metadata.get("help", "") + default).replace("%", "%%")
        if kind is bool:
            parser.add_argument(flag, type=_truth, nargs="?", const=True, metavar="BOOL", help=text)
            parser.add_argument(f"--no_{field.name}", dest=field.name, action="store_false", default=None)
        elif typing.get_origin(kind) is dict:
            parser.add_argument(flag, type=_counts, metavar="A=1,B=2", help=text)
        else:
            parser.add_argument(flag, type=kind, metavar=kind.__name__.upper(), help=text)


def _check(values: dict[str, Any], settings: Any) -> None:
    """A recipe's values have not been through the parser."""
    hints = typing.get_type_hints(settings)
    for name, value in values.items():
        kinds = [typing.get_origin(kind) or kind for kind in typing.get_args(hints[name]) or [hints[name]]]
        if not isinstance(value, (*kinds, *[int] * (float in kinds))):
            raise ValueError(f"{name} is {value!r}; it must be of type {kinds[0].__name__}")
        if name in _POSITIVE and value is not None and values[name] <= 0:
            raise ValueError(f"{name} is {value}; it must be above 0")


def _start(values: dict[str, Any]) -> dict[str, Any]:
    """One's own file, with no model named, fine-tunes the shipped checkpoint."""
    name = values.get("model_name_or_path") or (SOLVER if values.get("train_file") else None)
    if name is None or (name not in SHIPPED and not os.path.isdir(name) and not values.get("train_file")):
        return values
    name = find_checkpoint(name) if name in SHIPPED else name
    config = PreTrainedConfig.get_config_dict(name)[0]
    tuning = config.get("model_type") == "real" and not values.get("teacher")
    defaults = FINE_TUNING | {key: config[key] for key in _INHERITED if key in config} if tuning else {}
    return defaults | values | {"model_name_or_path": name}


def parse_settings(argv: Sequence[str], command: str = "train") -> tuple[Any, Namespace]:
    first = ArgumentParser(add_help=False, allow_abbrev=False)
    first.add_argument("--recipe", metavar="FILE", help="a YAML file of these settings; flags win over it")
    known = ArgumentParser(parents=[first], add_help=False, allow_abbrev=False)
    known.add_argument("--dataset")
    early = known.parse_known_args(argv)[0]
    recipe = read_recipe(early.recipe)
    tables = (early.dataset or recipe.get("dataset")) == "finqa"
    kind: Any = table_training.TableSettings if tables else RealSettings

    about = "With no flags, trains on Math23K. With --train_file alone, fine-tunes the shipped checkpoint."
    about += " `--dataset finqa --help` lists the table system's flags. --no_NAME switches a BOOL off."
    parser = ArgumentParser(f"real4mwp {command}", description=about, parents=[first], allow_abbrev=False)
    _add_flags(parser, kind)
    parser.add_argument("--hub_private_repo", action="store_true", help="create hub_model_id as private")
    parser.add_argument("--include_memory", action="store_true", help="push your own problems with the memory")
    args = parser.parse_args(argv)
    names = {field.name for field in dataclasses.fields(kind)}
    values = recipe | {name: value for name, value in vars(args).items() if name in names and value is not None}
    kind.from_recipe(None, **values)  # names any unknown setting
    _check(values, kind)
    if not tables:
        values = _start(values)
    elif values.get("model_name_or_path") in SHIPPED:
        values["model_name_or_path"] = find_checkpoint(values["model_name_or_path"])
    return kind(**values), args


def _pusher(settings: Any, args: Namespace) -> Callable[[Path], None]:
    if not settings.hub_model_id:
        raise ValueError("--push_to_hub needs --hub_model_id owner/name")
    check_login()
    HfApi().create_repo(settings.hub_model_id, private=args.hub_private_repo or None, exist_ok=True)  # fail early

    def push(folder: Path) -> None:
        load_model(folder, kind=None).push_to_hub(settings.hub_model_id, include_memory=args.include_memory)

    return push


def _tolerant(push: Callable[[Path], None]) -> Callable[[Path], None]:
    def attempt(folder: Path) -> None:
        try:
            push(folder)
        except Exception as error:  # a network that is down must not end hours of training
            logger.warning("This checkpoint was not pushed, and training goes on: %s", error)

    return attempt


def _record(settings: Any, accuracy: float) -> None:
    """The card gets no path, so no file's name, and no folder as its base model."""
    dataset = "own problems" if settings.train_file else settings.dataset or "math23k"
    about = {"data": "Trained on its author's own problems." if settings.train_file else f"Trained on {dataset}."}
    if not os.path.exists(settings.model_name_or_path) and not getattr(settings, "teacher", None):
        about["base_model"] = settings.model_name_or_path
    row = {"dataset": dataset, "split": "validation", "setting": "best epoch, as scored in training", "value": accuracy}
    record(settings.output_dir, [row], **about)


def train(argv: Sequence[str]) -> int:
    settings, args = parse_settings(argv)
    refuse_installed(settings.output_dir)
    push = _pusher(settings, args) if settings.push_to_hub else None
    run: Any = real_task.run if isinstance(settings, RealSettings) else table_training.run
    results = run(settings, _tolerant(push) if push else None)
    if os.environ.get("RANK", "0") == "0":
        _record(settings, results["best"]["accuracy"])
        if push:
            push(Path(settings.output_dir))
        print(f"The best checkpoint is in {settings.output_dir}: {json.dumps(results['best'])}")
    return 0


def prepare_data(argv: Sequence[str]) -> int:
    settings, _ = parse_settings(argv, "prepare")
    if not isinstance(settings, RealSettings):
        raise ValueError("the table system has no data to prepare")
    if not settings.prepared_dir:
        raise ValueError("give --prepared_dir: the folder to write, which `train --prepared_dir` then reads")
    folder = Path(settings.prepared_dir)
    if folder.is_dir() and any(folder.iterdir()) and not settings.overwrite_output_dir:
        raise FileExistsError(f"{folder} is not empty: choose another --prepared_dir, or --overwrite_output_dir")
    prepare(settings, folder)
    print(folder)
    return 0
