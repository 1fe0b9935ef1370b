import inspect
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from cli_fixtures import APPLES, write_lines

from hub.cards import MARK, make_card, read_results, record
from hub.checkpoints import load_model
from hub.installed import SHIPPED
from modeling_real import RealModel, storage
from modeling_real.bundle import code_files
from modeling_real.solving import UNSURE
from tokenization.symbols import MAX_QUANTITIES
from tokenization.tokenization_real import MAX_CHARACTERS, MAX_QUESTION_TOKENS

ROOT = Path(__file__).parents[1]


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def copy(checkpoint, tmp_path):
    return Path(shutil.copytree(checkpoint, tmp_path / "tiny"))


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_checkpoint_holds_this_release_s_code_and_card(name):
    folder, model = ROOT / name, load_model(ROOT / name, kind=None)
    classes = (type(model), type(model.tokenizer), model.pipeline_class)
    expected = code_files(*(Path(inspect.getfile(cls)) for cls in classes)) | {"README.md": make_card(folder, name)}
    found = {path.name: path.read_text("utf-8") for path in [*folder.glob("*.py"), folder / "README.md"]}
    stale = [file for file in expected.keys() | found.keys() if expected.get(file) != found.get(file)]
    assert not stale, f"run: real4mwp refresh {' '.join(SHIPPED)}"


def test_refresh_mends_code_and_touches_nothing_else(cli, copy):
    (copy / "app.py").write_text("# the user's")
    before = contents(copy)
    (copy / "solving.py").write_text("from .retired import old\n")
    (copy / "retired.py").write_text("old = 1\n")
    assert cli("refresh", copy).code == 0
    assert contents(copy) == before


def test_export_copies_the_checkpoint_and_not_the_run(cli, copy, tmp_path):
    expected = contents(copy)
    (copy / "training_state").mkdir()
    (copy / "training_state" / "progress.json").write_text("{}")
    assert cli("export", "out", "--model", copy).code == 0
    assert contents(tmp_path / "out") == expected
    assert "not empty" in cli("export", "out", "--model", copy).err
    assert cli("export", "out", "--model", copy, "--overwrite").code == cli("export", copy, "--model", copy).code == 0


@pytest.mark.parametrize("int8", [False, True])
def test_figures_last_as_long_as_the_weights(cli, model, tmp_path, int8):
    model.config.int8_storage = int8
    model.save_pretrained("a")
    bank = write_lines(tmp_path / "exam.jsonl", [{"question": APPLES, "answer": 42}])
    for _ in range(2):
        assert cli("eval", "--file", bank, "--model", "a", "--record").code == 0
    assert (tmp_path / "a" / "README.md").read_text("utf-8").count(
        "| exam | test | own memory | accuracy | 100.0%"
    ) == 1

    loaded = RealModel.from_pretrained("a")
    loaded.save_pretrained("b")
    assert read_results(tmp_path / "b") == read_results(tmp_path / "a") != {}
    with torch.no_grad():
        loaded.embeddings.norm.bias += 1
    loaded.save_pretrained("a")
    assert not (tmp_path / "a" / "results.json").exists()
    assert "100.0%" not in (tmp_path / "a" / "README.md").read_text("utf-8")


def test_a_card_of_one_s_own_is_kept_and_an_old_memory_is_not(model, copy):
    mine = (copy / "README.md").read_text("utf-8").replace(MARK, "")
    (copy / "README.md").write_text(mine, "utf-8")
    model.memory = None
    model.save_pretrained(copy)
    record(copy, data="Other data.")
    assert (copy / "README.md").read_text("utf-8") == mine
    assert RealModel.from_pretrained(copy).memory is None


def test_the_stated_limits_are_the_real_ones(copy):
    limits = [f"{MAX_CHARACTERS:,} characters", f"{MAX_QUESTION_TOKENS} tokens", f"{MAX_QUANTITIES} quantities"]
    for text in (make_card(copy, "tiny"), (ROOT / "docs" / "limits.md").read_text("utf-8")):
        assert all(limit in text for limit in [*limits, f"under {UNSURE}"])


def test_a_newer_or_damaged_checkpoint_gets_a_message(cli, copy):
    (copy / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert "is damaged" in cli("solve", APPLES, "--model", copy).err
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"format_version": storage.FORMAT_VERSION + 1}))
    assert "upgrade real4mwp" in cli("solve", APPLES, "--model", copy).err


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(("moment", "survivor"), [("_link_missing", "old"), ("_exchange", "old"), ("rmtree", "new")])
def test_a_kill_leaves_the_old_folder_or_the_new(tmp_path, moment, survivor):
    def save(version):
        with storage.atomic_folder(tmp_path / "saved") as folder:
            for name in ("weights", "memory"):
                (folder / name).write_text(version)

    save("old")
    (tmp_path / "saved" / "notes").write_text("mine")
    if not (child := os.fork()):
        try:
            setattr(shutil if moment == "rmtree" else storage, moment, lambda *_, **__: signal.raise_signal(9))
            save("new")
        finally:
            os._exit(0)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    assert contents(tmp_path / "saved") == {"weights": survivor.encode(), "memory": survivor.encode(), "notes": b"mine"}


def test_saving_into_the_working_directory_keeps_it(model, copy, monkeypatch):
    monkeypatch.chdir(copy)
    model.memory = None
    model.save_pretrained(".")
    assert Path("config.json").exists() and not Path("memory").exists()
    assert not list(copy.glob(".*"))
