"""A checkpoint of either system holds all that it needs: weights, tokenizer, a card, and the code that runs them."""

import inspect
import json
import os
import re
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer
from transformers.dynamic_module_utils import get_class_from_dynamic_module

from .storage import HUB_OPTIONS, Int8Storage, atomic_folder

RESULTS = "results.json"
_RELATIVE_IMPORT = re.compile(r"(?m)^(\s*)from (\.+)(\w+) import")


def code_files(*entries: Path) -> dict[str, str]:
    """These files and all that they import relatively, by name. In a checkpoint they lie side by side."""
    files: dict[str, str] = {}
    waiting = list(entries)
    while waiting:
        if (path := waiting.pop()).name not in files and path.exists():
            code = path.read_text("utf-8")
            files[path.name] = _RELATIVE_IMPORT.sub(r"\1from .\3 import", code)
            waiting += [path.parents[len(dots) - 1] / f"{name}.py" for _, dots, name in _RELATIVE_IMPORT.findall(code)]
    return files


def _reference(cls: type) -> str:
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"


class Bundle(Int8Storage):
    """Put before `PreTrainedModel`. Cards and pushing are the pipeline's, since remote code cannot import `hub`."""

    config_class: Any
    pipeline_class: Any = None  # set by the package, or else found in the checkpoint
    tokenizer: Any = None
    measured: str | None = None  # the checkpoint's results.json

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        hub = {key: kwargs[key] for key in HUB_OPTIONS if kwargs.get(key) is not None}
        loaded = super().from_pretrained(name, *args, **kwargs)
        inner = Path(hub.pop("subfolder", ""))
        if not os.path.isdir(name):
            name = snapshot_download(str(name), allow_patterns=[(inner / "*").as_posix()], **hub)
        (loaded[0] if isinstance(loaded, tuple) else loaded).load_parts(Path(name) / inner)
        return loaded

    def load_parts(self, folder: Path) -> None:
        remote = type(self).__module__.startswith("transformers_modules")  # then the user has already trusted this code
        if (folder / "tokenizer_config.json").exists():
            self.tokenizer = AutoTokenizer.from_pretrained(folder, config=self.config, trust_remote_code=remote)
        if (folder / RESULTS).exists():
            self.measured = (folder / RESULTS).read_text("utf-8")
        for task in getattr(self.config, "custom_pipelines", {}).values() if remote else ():
            self.pipeline_class = get_class_from_dynamic_module(task["impl"], str(folder))

    def save_parts(self, folder: Path) -> None:
        if self.tokenizer is not None:
            self.tokenizer.save_pretrained(folder)

    def save_code(self, folder: Path) -> None:
        """Copy the code, and name it in the folder's config, for `trust_remote_code=True`."""
        classes = [type(self), self.config_class, self.pipeline_class, self.tokenizer and type(self.tokenizer)]
        for name, code in code_files(*(Path(inspect.getfile(cls)) for cls in classes if cls)).items():
            (folder / name).write_text(code, "utf-8", newline="\n")
        config = json.loads((folder / "config.json").read_text("utf-8"))
        config["auto_map"] = {"AutoConfig": _reference(self.config_class), "AutoModel": _reference(type(self))}
        task = {"impl": _reference(self.pipeline_class), "pt": ["AutoModel"], "type": "text"}
        config["custom_pipelines"] = {self.pipeline_class.task_name: task}
        (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n", "utf-8")

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        """Atomic: a kill at any moment leaves the old checkpoint or the new one."""
        target, push = Path(save_directory).resolve(), kwargs.pop("push_to_hub", False)
        pushing = {key: kwargs.pop(key) for key in ("repo_id", "private", "token", "commit_message") if key in kwargs}
        with atomic_folder(target, drop=(RESULTS, "memory")) as folder:
            super().save_pretrained(folder, **kwargs)
            self.save_parts(folder)
            self.save_code(folder)
            self.pipeline_class.describe(folder, target, self.measured)
        if push:
            self.push_to_hub(pushing.pop("repo_id", target.name), **pushing)

    def push_to_hub(self, repo_id: str, **options: Any) -> Any:
        """Upload a complete checkpoint. Problems that you gave the memory stay here unless `include_memory=True`."""
        return self.pipeline_class.publish(self, repo_id, **options)
