"""Where the shipped checkpoints are: inside the package when it came from a wheel, else in the root of the clone."""

import os
import re
from pathlib import Path

SOLVER, TABLES = "real4mwp-math23k", "mgcc-finqa"
SHIPPED = (SOLVER, TABLES)


def installed_checkpoint(name: str) -> Path:
    here = Path(__file__).resolve().parent
    packaged = here / "shipped" / name.replace("-", "_")
    return packaged if packaged.is_dir() else here.parent / name


def find_checkpoint(model: str | os.PathLike[str] | None, default: str = SOLVER) -> str:
    """A folder or a Hub id. A shipped checkpoint's name works anywhere."""
    name = str(model or default)
    if name in SHIPPED and not (model and os.path.isdir(name)):
        name = str(installed_checkpoint(name))
    if os.path.isdir(name):
        if not (Path(name) / "config.json").exists():
            raise FileNotFoundError(f"{name} is not a checkpoint: it has no config.json")
    elif not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name) or Path(name).parent.is_dir():
        raise FileNotFoundError(f"there is no checkpoint {name}: give a folder, or a Hub id such as owner/name")
    return name


def refuse_installed(path: str | os.PathLike[str]) -> None:
    for name in SHIPPED:
        if Path(path).resolve().is_relative_to(installed_checkpoint(name).resolve()):
            raise PermissionError(f"{path} belongs to the installed package: choose a folder of your own")
