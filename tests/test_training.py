import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import make_problems
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from modeling_real import RealModel
from modeling_real.training import packing
from modeling_real.training.calibration import calibrate
from modeling_real.training.preparation import prepare
from modeling_real.training.prepared import Prepared
from modeling_real.training.problems import Problem
from modeling_real.training.real_task import RealSettings, RealTask, run
from modeling_real.training.scoring import summarise
from tokenization.symbols import FIRST_OPERATOR
from tokenization.tokenization_real import COPY, ID

ROOT = Path(__file__).parent.parent
BAD_ROWS = [
    {"question": "有3个，又来4个，共几个？", "equation": "3+4", "answer": 9},
    {"question": "没有数", "equation": "1"},
]
# The imports fail, as on a machine that lacks the libraries.
SCRIPT = """
import json, sys
sys.modules.update(dict.fromkeys(["datasets", "evaluate"]))
from accelerate import PartialState
from modeling_real.training.real_task import RealSettings, run
run(RealSettings(**json.loads(sys.argv[1])))
assert PartialState().num_processes == 2
"""


@pytest.fixture(scope="module")
def common(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    rows = make_problems(140) + BAD_ROWS
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    values = {
        "train_file": str(folder / "rows.jsonl"),
        "prepared_dir": str(folder / "prepared"),
        "mixed_precision": "no",
    }
    values |= {"model_name_or_path": encoder, "learning_rate": 5e-3, "per_device_train_batch_size": 10}
    prepare(RealSettings(**values), folder / "prepared")
    return values


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


@pytest.fixture(scope="module")
def trained(common, tmp_path_factory):
    settings = RealSettings(
        **common, output_dir=str(tmp_path_factory.mktemp("run")), num_train_epochs=16, eval_every_epochs=4
    )
    return settings, run(settings)


def test_it_learns_keeps_the_best_epoch_and_names_unusable_rows(trained):
    settings, results = trained
    assert results["best"]["accuracy"] == max(row["accuracy"] for row in results["history"]) >= 0.9
    assert [cause.split(":")[0] for cause in results["skipped"]] == ["row 141", "row 142"]
    model = RealModel.from_pretrained(settings.output_dir)
    assert model.solve(["有50人去划船，每条船坐6人，至少要几条船？"])[0]["value"] == 9
    assert len(model.memory) == 126 and not any(entry.public for entry in model.memory.entries)


def test_a_finished_run_is_not_overwritten(trained):
    with pytest.raises(FileExistsError, match="finished run"):
        run(trained[0])


def test_no_problem_recalls_itself_or_a_validation_row(common):
    data = Prepared(Path(common["prepared_dir"]), RealSettings(**common))
    assert not {row.question for row in data.validation} & {entry.question for entry in data.memories["memory"].entries}
    for epoch in range(5):
        rows, analogues, _ = data.draw(epoch)
        assert sorted(rows) == list(range(126)) and (analogues[:, 0] != rows).all() and (analogues >= 0).mean() > 0.7


def test_a_varied_analogue_comes_from_the_same_problem(common, tmp_path):
    values = common | {"generate": {"reversed": 300}, "analogue_dropout": 0, "analogue_sampling": 0}
    prepare(RealSettings(**values), tmp_path / "data")
    plain, varied = (Prepared(tmp_path / "data", RealSettings(**values, analogue_variation=share)) for share in (0, 1))
    (rows, nearest, _), (same, variants, _) = plain.draw(0), varied.draw(0)
    assert (rows == same).all() and (plain.groups[nearest] == plain.groups[variants]).all()
    assert np.isin(variants, plain.rows["reversed"]).mean() > 0.3 and not np.isin(nearest, plain.rows["reversed"]).any()
    with pytest.raises(ValueError, match="without word_links"):
        Prepared(tmp_path / "data", RealSettings(**values, word_links=True))


@pytest.mark.parametrize(("optimizer", "focus", "stop"), [("adamw", 0, 20), ("soap", 1, 16), ("soap", 1, 20)])
def test_resuming_equals_an_unbroken_run(common, tmp_path, monkeypatch, optimizer, focus, stop):
    values = common | {"max_train_steps": 17, "checkpointing_minutes": 0, "average_decay": 0.9, "word_noise": 0.1}
    values |= {"gradient_accumulation_steps": 2, "optimizer": optimizer, "focus": focus}
    run(RealSettings(**values, output_dir=str(tmp_path / "whole")))
    collate, calls = RealTask.collate, []

    def failing(*args):
        calls.append(None)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return collate(*args)

    monkeypatch.setattr(RealTask, "collate", failing)
    with pytest.raises(KeyboardInterrupt):
        run(RealSettings(**values, output_dir=str(tmp_path / "broken")))
    if optimizer == "adamw":  # as 0.1 wrote it
        progress = json.loads((path := tmp_path / "broken" / "training_state" / "progress.json").read_text())
        for key in ("optimizer", "focus", "analogue_variation", "word_links"):
            del progress["settings"][key]
        path.write_text(json.dumps(progress))
        with pytest.raises(FileExistsError, match="another optimizer"):
            run(RealSettings(**values | {"optimizer": "soap"}, output_dir=str(tmp_path / "broken")))
    with pytest.raises(FileExistsError, match="another seed"):
        run(RealSettings(**values, seed=1, output_dir=str(tmp_path / "broken")))
    run(RealSettings(**values, output_dir=str(tmp_path / "broken")))
    assert len(calls) == stop + 2 * (17 - (stop - 1) // 2)
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), rtol=0, atol=0)


def test_focus_draws_the_problems_that_were_wrong(common, trained):
    settings = RealSettings(
        **common | {"model_name_or_path": trained[0].output_dir}, focus=1, mixture={"problems": 600}
    )
    task = RealTask(data := Prepared(Path(common["prepared_dir"]), settings), settings)
    for start in data.starts[2, :10]:  # ten labels are spoiled: + and - change places, and so on
        data.tokens[start + 1, [ID, COPY]] = FIRST_OPERATOR + (data.tokens[start + 1, ID] - FIRST_OPERATOR + 1) % 4

    def share(epoch):
        return np.mean(np.concatenate([batch[0] for batch in task.plan(epoch)]) < 10)

    before = share(1)
    for batch in task.plan(0):
        task.model(**task.collate(batch, None))
    assert share(1) == before < 0.12
    task.end_epoch()
    assert share(1) > 0.25


def test_word_tokens_shorten_texts_and_outlast_fine_tuning(common, trained, tmp_path):
    text, name = "有50人去划船，每条船坐6人，至少要几条船？", trained[0].output_dir
    lengths = [len(RealModel.from_pretrained(name).tokenizer.read(text).tokens)]
    for words in (40, 0):
        changes = {"model_name_or_path": name, "prepared_dir": None, "learning_rate": 2e-3, "word_tokens": words}
        name = str(tmp_path / str(words))
        run(RealSettings(**common | changes, num_train_epochs=6 if words else 1, eval_every_epochs=6, output_dir=name))
        lengths.append(len((model := RealModel.from_pretrained(name)).tokenizer.read(text).tokens))
    assert lengths[0] > lengths[1] == lengths[2] and model.solve([text])[0]["value"] == 9


def test_two_processes_take_the_step_of_one_and_need_no_datasets(common, tmp_path):
    values = common | {"max_train_steps": 2}
    run(RealSettings(**values, gradient_accumulation_steps=2, output_dir=str(tmp_path / "one")))
    run(RealSettings(**values, output_dir=str(tmp_path / "half")))
    (tmp_path / "script.py").write_text(SCRIPT)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1"]
    command += [
        f"--master_port={port}",
        tmp_path / "script.py",
        json.dumps(values | {"output_dir": str(tmp_path / "two")}),
    ]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "PYTHONPATH": str(ROOT)}
    environment |= {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr

    def distance(first, second):
        other = weights(tmp_path / second)
        return sum((part - other[name]).abs().sum() for name, part in weights(tmp_path / first).items())

    assert distance("one", "two") < distance("one", "half") / 100


@pytest.mark.parametrize(
    "switch",
    [
        {"use_memory": False},
        {"use_copy_head": False},
        {"inductive_weight": 0.0},
        {"train_top_k": 2, "mixture_temperature": 0.1},
    ],
)
def test_each_ablation_trains_and_is_saved(common, tmp_path, switch):
    run(RealSettings(**common | switch, max_train_steps=2, output_dir=str(tmp_path)))
    model = RealModel.from_pretrained(tmp_path)
    assert all(getattr(model.config, key, value) == value for key, value in switch.items())
    assert len(model.solve(["有40个，买7个，一共有多少个？"])[0]["analogues"]) == model.config.use_memory


def test_a_student_is_distilled_from_its_teacher(common, trained, tmp_path):
    sizes = {"num_hidden_layers": 2, "hidden_size": 26, "num_train_epochs": 10, "eval_every_epochs": 5}
    results = run(RealSettings(**common, **sizes, teacher=trained[0].output_dir, output_dir=str(tmp_path)))
    assert results["best"]["accuracy"] >= 0.7 and RealModel.from_pretrained(tmp_path).config.hidden_size == 26


def test_a_student_prepares_new_data_with_its_teachers_tokenizer(common, trained, tmp_path):
    rows = [{"question": f"鲲鹏飞了{n}里，合多少舍？", "equation": f"{n}/30.5"} for n in range(40, 60)]
    (own := tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, rows)))
    changes = {"train_file": str(own), "validation_file": None, "prepared_dir": None}
    changes |= {"preprocessing_num_workers": 2, "dataloader_num_workers": 1, "generate": {"rewritten": 20}}
    run(RealSettings(**common | changes, teacher=trained[0].output_dir, output_dir=str(tmp_path), max_train_steps=2))
    student, teacher = (RealModel.from_pretrained(name).tokenizer for name in (tmp_path, trained[0].output_dir))
    assert student.get_vocab() == teacher.get_vocab() and student.constant_values == teacher.constant_values


@given(st.lists(st.integers(1, 64), max_size=200), st.integers(1, 5))
def test_packing_places_every_item_once_within_its_row(costs, rows):
    batches = packing.pack(np.array(costs, dtype=int), rows, 64)
    assert sorted(item for items, _ in batches for item in items) == list(range(len(costs)))
    assert all(
        np.bincount(places, np.array(costs)[items]).max() <= 64 and places.max() < rows for items, places in batches
    )


def test_packing_does_not_change_the_loss(common):
    settings = RealSettings(**common, hidden_dropout_prob=0.0)
    task = RealTask(Prepared(Path(common["prepared_dir"]), settings), settings)
    *items, places = task.plan(0)[0]
    packed = task.model(**task.collate((*items, places), None)).loss
    task.rows = len(places)
    assert len(set(places)) < len(places)
    torch.testing.assert_close(task.model(**task.collate((*items, np.arange(len(places))), None)).loss, packed)


def test_every_row_counts_in_the_score():
    rows = [Problem("1", "3和4", "3+4", "7.0"), Problem("2", "3和4", "3*4-1", "11"), Problem("3", "?", "x=", "(1/4)")]
    summary = summarise(
        rows, [{"value": 7.00001, "confidence": 0.95}, {"value": 11.01, "confidence": 0.5}, {"value": None}]
    )
    assert (summary["right"], summary["total"], summary["unsolved"], summary["confident"]["total"]) == (1, 3, 1, 1)
    assert {length: part["right"] for length, part in summary["by_length"].items()} == {"1": 1, "2": 0, "unknown": 0}


def test_calibration_recovers_the_true_odds(model):
    rng = np.random.default_rng(0)
    signs = rng.normal(size=4000)
    rights = rng.random(4000) < 1 / (1 + np.exp(1 - 0.5 * signs))
    calibrate(
        model, [({"bias": 1.0, "log_odds": sign}, bool(right)) for sign, right in zip(signs, rights, strict=True)]
    )
    assert model.config.calibration == pytest.approx({"bias": -1, "log_odds": 0.5}, abs=0.1)
