"""How checkpoints lie on disk: a format version, int8 weights, and folders that are replaced whole or not at all."""

import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from transformers.utils import cached_file

FORMAT_VERSION = 1
WEIGHTS = "model.safetensors"
HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
_SCALE = ".int8_scale"


def check_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} has format {version}, and this release reads up to {FORMAT_VERSION}: upgrade real4mwp"
        )


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one system call, where the system has one (the standard library has no binding)."""
    paths = os.fsencode(first), os.fsencode(second)
    if sys.platform == "linux" and (call := getattr(ctypes.CDLL(None), "renameat2", None)):
        return bool(call(-100, paths[0], -100, paths[1], 2) == 0)  # AT_FDCWD, RENAME_EXCHANGE
    if sys.platform == "darwin":
        return bool(ctypes.CDLL(None).renamex_np(*paths, 2) == 0)  # RENAME_SWAP
    return False


def _link_missing(source: Path, target: Path, drop: Collection[str]) -> None:
    def link(old: str, new: str) -> None:
        try:
            os.link(old, new, follow_symlinks=False)
        except OSError:
            shutil.copy2(old, new, follow_symlinks=False)

    for entry in source.iterdir():
        if entry.name in drop or os.path.lexists(target / entry.name):
            continue
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, target / entry.name, symlinks=True, copy_function=link)
        else:
            link(str(entry), str(target / entry.name))


@contextmanager
def atomic_folder(path: str | os.PathLike[str], drop: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder to fill. Its entries then replace those of `path` at once; others stay, but for `drop`."""
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise NotADirectoryError(f"{path} is a file, not a folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    # A folder that is a mount point or the working directory cannot be swapped: its entries are replaced one by one.
    in_place = os.path.ismount(target) or Path.cwd().is_relative_to(target)
    scratch = Path(tempfile.mkdtemp(prefix=f".{target.name}-", dir=target if in_place else target.parent))
    try:
        fresh = scratch / "new"
        fresh.mkdir()
        yield fresh
        if in_place:
            for name in drop:
                if (target / name).exists() and not (fresh / name).exists():
                    (target / name).rename(scratch / f"old-{name}")
            for entry in fresh.iterdir():
                _replace(entry, target / entry.name, scratch / f"old-{entry.name}")
        else:
            if target.exists():
                _link_missing(target, fresh, drop)
                shutil.copymode(target, fresh)
            _replace(fresh, target, scratch / "old")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _replace(fresh: Path, target: Path, aside: Path) -> None:
    if target.is_dir() and fresh.is_dir():
        if _exchange(fresh, target):
            return
        target.rename(aside)
        try:
            fresh.rename(target)
        except BaseException:
            aside.rename(target)
            raise
    else:
        fresh.replace(target)


def to_int8(state: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Large matrices as int8 with one scale a row. Doing this again after `from_int8` changes nothing."""
    packed = {}
    for name, tensor in state.items():
        tensor = tensor.detach().cpu().contiguous()
        if tensor.is_floating_point() and tensor.ndim == 2 and tensor.numel() >= 2**14:
            # A scale of few bits makes 127 * scale exact, hence the round trip.
            scale = (tensor.float().abs().amax(1, keepdim=True).clamp_min(1e-12) / 127).bfloat16()
            tensor = (tensor.float() / scale.float()).round().clamp(-127, 127).to(torch.int8)
            packed[name + _SCALE] = scale
        packed[name] = tensor
    return packed


def from_int8(packed: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {
        name: tensor.float().mul_(packed[name + _SCALE]) if name + _SCALE in packed else tensor
        for name, tensor in packed.items()
        if not name.endswith(_SCALE)
    }


class Int8Storage:
    """Put before `PreTrainedModel`: with `config.int8_storage` the weights are saved as int8 and load as float32."""

    config: Any

    def save_pretrained(self, save_directory: str | os.PathLike[str], **kwargs: Any) -> None:
        super().save_pretrained(save_directory, **kwargs)  # type: ignore[misc]
        if self.config.int8_storage:
            weights = Path(save_directory) / WEIGHTS
            save_file(to_int8(load_file(weights)), weights.with_suffix(".tmp"), {"format": "pt"})
            weights.with_suffix(".tmp").replace(weights)

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        hub = {key: kwargs[key] for key in HUB_OPTIONS if kwargs.get(key) is not None}
        config = kwargs.get("config") or cls.config_class.from_pretrained(name, **hub)  # type: ignore[attr-defined]
        check_format(getattr(config, "format_version", FORMAT_VERSION), f"the checkpoint {name}")
        if not config.int8_storage:
            return super().from_pretrained(name, *args, **kwargs)  # type: ignore[misc]
        kwargs |= {"config": config, "state_dict": from_int8(load_file(cached_file(name, WEIGHTS, **hub)))}
        loaded = super().from_pretrained(None, *args, **kwargs)  # type: ignore[misc]
        model = loaded[0] if isinstance(loaded, tuple) else loaded
        model.name_or_path = model.config.name_or_path = str(name)
        return loaded
