import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_installed_package_solves_offline_outside_the_checkout(tmp_path):
    source, site, elsewhere = (tmp_path / name for name in ("source", "site", "elsewhere"))
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "runs"))
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)  # by way of a wheel

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}

    for package in ("tokenization", "modeling_real"):
        assert files(site / package) == files(source / package)
    for name in ("real4mwp-math23k", "mgcc-finqa"):
        assert files(site / "hub" / "shipped" / name.replace("-", "_")) == files(source / name)
    shutil.rmtree(source)

    script = """
import run_real
assert run_real.main(["solve", "小明有30个苹果，又买来12个，一共有多少个？"]) == 0
assert run_real.main(["export", "real4mwp-math23k"]) == 0
from transformers import AutoModel, pipeline
print(len(AutoModel.from_pretrained("real4mwp-math23k").memory), pipeline("math-word-problem").model.name_or_path)
"""
    elsewhere.mkdir()
    environment = os.environ | {"PYTHONPATH": str(site), "HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1"}
    lines = subprocess.check_output(
        [sys.executable, "-c", script], cwd=elsewhere, env=environment, text=True
    ).splitlines()
    size, folder = lines[-1].split(maxsplit=1)
    assert lines[0] == "42" and int(size) > 0 and Path(folder).is_relative_to(site)
    assert (site / "bin" / "real4mwp").exists()
