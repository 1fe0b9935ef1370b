"""Load a checkpoint for a command; and `real4mwp export`, `refresh` and `push`."""

import shutil
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from huggingface_hub.utils import get_token
from safetensors import SafetensorError
from transformers import PreTrainedConfig
from transformers.utils import logging as transformers_logging

from modeling_real import MGCCModel, RealModel
from modeling_real.bundle import code_files
from modeling_real.storage import atomic_folder

from .cards import RESULTS, describe
from .installed import SHIPPED, SOLVER, find_checkpoint, refuse_installed

_MODELS: dict[str, Any] = {"real": RealModel, "mgcc": MGCCModel}
_OTHER_COMMAND = {"real": "solves word problems: use `real4mwp solve`", "mgcc": "reads tables: use `real4mwp ask`"}


def load_model(model: str | Path | None, kind: str | None = "real", gpu: bool = False) -> Any:
    """A checkpoint of this `kind`, or with `None` of either. Its own copy of the code is never run."""
    name = find_checkpoint(model)
    found = PreTrainedConfig.get_config_dict(name)[0].get("model_type")
    if found not in _MODELS:
        raise ValueError(f"{name} is not a real4mwp checkpoint (its type is {found}); an encoder must be trained first")
    if kind not in (None, found):
        raise ValueError(f"{name} {_OTHER_COMMAND[found]}")
    transformers_logging.disable_progress_bar()
    try:
        loaded = _MODELS[found].from_pretrained(name)
    except SafetensorError as error:
        raise ValueError(f"{name} is damaged ({error}): copy or download it again") from None
    if loaded.tokenizer is None:
        raise FileNotFoundError(f"{name} has no tokenizer: copy or download it again")
    return loaded.to("cuda") if gpu and torch.cuda.is_available() else loaded


def export(args: Namespace) -> int:
    """Copy a checkpoint, by default the shipped one that the folder is named after, or else the solver."""
    target = Path(args.directory)
    name = find_checkpoint(args.model, target.name if target.name in SHIPPED else SOLVER)
    source = Path(name if Path(name).is_dir() else snapshot_download(name))
    if source.resolve() != target.resolve():
        refuse_installed(target)
        if target.resolve().is_relative_to(source.resolve()):
            raise ValueError(f"{target} is inside the checkpoint that is to be copied")
        if target.is_dir() and any(target.iterdir()) and not args.overwrite:
            raise FileExistsError(f"{target} is not empty: choose another folder, or pass --overwrite")
        unwanted = shutil.ignore_patterns(".*", "__pycache__", "training_*", "prepared", "logs")
        with atomic_folder(target, drop=(RESULTS, "memory")) as folder:
            shutil.copytree(source, folder, ignore=unwanted, copy_function=shutil.copyfile, dirs_exist_ok=True)
    print(target)
    return 0


def refresh(args: Namespace) -> int:
    """Rewrite checkpoints' code and cards from this release. Weights, vocabulary and memory keep their bytes."""
    for target in (Path(directory).resolve() for directory in args.directories):
        model = load_model(target, kind=None)
        # Only files that the checkpoint's code imports are its own; a script of the user's stays.
        entries = [*target.glob("modeling_*.py"), *target.glob("tokenization_*.py"), *target.glob("*_pipeline.py")]
        with atomic_folder(target, drop=code_files(*entries)) as folder:
            shutil.copyfile(target / "config.json", folder / "config.json")
            model.save_code(folder)
        describe(target, target)
    return 0


def check_login() -> None:
    if not get_token():
        raise PermissionError("pushing needs a Hugging Face token: run `hf auth login`, or set HF_TOKEN")


def push(args: Namespace) -> int:
    check_login()
    model = load_model(args.model, kind=None)
    options = {name: getattr(args, name) for name in ("include_memory", "private", "revision", "commit_message")}
    print(model.push_to_hub(args.repo, **options).commit_url)
    return 0
