"""What the tests of the command line, the Hub and the page share."""

import json
from functools import partial
from typing import NamedTuple

import pytest
from huggingface_hub import cached_assets_path

import run_real

APPLES = "小明有30个苹果，又买来12个，一共有多少个？"
RICE = "商店有500千克大米，卖出20千克，还剩多少千克？"
PRIVATE = {"question": "欧阳锋养了64只蛤蟆，跑掉9只，还剩多少只？", "equation": "64-9"}


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(capsys, caplog, tmp_path, monkeypatch):
    """Run `real4mwp` in this process, in an empty folder and with an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hub.memories.cached_assets_path", partial(cached_assets_path, assets_dir=tmp_path / "cache"))

    def run(*arguments):
        capsys.readouterr()
        caplog.clear()
        try:
            code = run_real.main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        return Outcome(code, out, err + "\n".join(caplog.messages))

    return run


@pytest.fixture(scope="session")
def table_checkpoint(tmp_path_factory):
    from mgcc_fixtures import tiny_model

    model, model.tokenizer = tiny_model(tmp_path_factory.mktemp("table-encoder"))
    folder = tmp_path_factory.mktemp("table-checkpoint")
    model.save_pretrained(folder)
    return str(folder)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
    return path
