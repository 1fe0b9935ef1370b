"""A full push and reload. huggingface_hub reads its address at import, so both sides are processes of their own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cli_fixtures import APPLES, PRIVATE, write_lines
from conftest import make_problems
from fake_hub import fake_hub
from huggingface_hub import ModelCard

from hub.cards import record

ROOT = Path(__file__).parents[1]
TOKEN = "hf_" + "madeUpForThisTest"

PUBLISHER = f"""
import json, modeling_real
from run_real import main
from transformers import pipeline

solver = pipeline("math-word-problem", model="start", token={TOKEN!r})
solver.memory.add([{PRIVATE!r}])
solver.model.push_to_hub("me/whole", include_memory=True, private=True)
solver.model.push_to_hub("me/solver", include_memory=True)
solver.push_to_hub("me/solver")
solver.save_pretrained("saved")
assert main(["push", "me/tables", "--model", "tables"]) == 0
assert main(["export", "exported", "--model", "me/whole"]) == 0
training = "--train_file bank.jsonl --model_name_or_path start --num_train_epochs 1 --output_dir run"
assert main([*training.split(), "--push_to_hub", "--hub_model_id", "me/tuned"]) == 0
again = pipeline("math-word-problem", model="me/whole")
print(json.dumps([solver({PRIVATE["question"]!r}), again({PRIVATE["question"]!r}), len(solver.memory)]))
"""
STRANGER = f"""
import json, sys
for name in "modeling_real tokenization hub datasets evaluate sentence_transformers cn2an opencc".split():
    sys.modules[name] = None  # as if it were not installed
from transformers import AutoModel, AutoTokenizer, pipeline

def load(name, task="math-word-problem"):
    return pipeline(task, model=name, trust_remote_code=True)

results = {{name: load(name)({PRIVATE["question"]!r}) for name in ("me/whole", "saved", "exported", "run", "me/tuned")}}
model = AutoModel.from_pretrained("me/whole", trust_remote_code=True)
model.save_pretrained("resaved")
results["resaved"] = load("resaved")({PRIVATE["question"]!r})
model.push_to_hub("stranger/copy")
results["ids"] = AutoTokenizer.from_pretrained("stranger/copy", trust_remote_code=True)({APPLES!r})["input_ids"]
load("me/tables", "table-numerical-qa").save_pretrained("resaved-tables")
table = [["", "2021", "2020"], ["revenue", "120", "96"]]
results["table"] = load("resaved-tables", "table-numerical-qa")("what was the change in revenue?", table=table)
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def hub(checkpoint, table_checkpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    shutil.copytree(checkpoint, folder / "start")
    shutil.copytree(table_checkpoint, folder / "tables")
    (folder / "tables" / "notes.txt").write_text("not part of the checkpoint")
    record(folder / "start", [{"dataset": "Toy", "split": "test", "value": 0.875, "total": 8}], data="Seven frames.")
    write_lines(folder / "bank.jsonl", [*make_problems(14, seed=3), PRIVATE])
    with fake_hub(TOKEN) as server:

        def run(script, home, path):
            environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
            environment |= {"HF_ENDPOINT": server.url, "HF_TOKEN": TOKEN, "HF_HOME": str(folder / home)}
            environment |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONPATH": path}
            options = {"cwd": folder, "env": environment, "stdin": subprocess.DEVNULL, "text": True}
            done = subprocess.run([sys.executable, "-c", script], capture_output=True, **options)
            assert done.returncode == 0, done.stderr[-4000:]
            return json.loads(done.stdout.splitlines()[-1]), done.stderr

        (server.local, server.reloaded, server.memory_size), server.notices = run(PUBLISHER, "mine", str(ROOT))
        server.remote = run(STRANGER, "theirs", "")[0]
        server.folder = folder
        yield server


def holds(files, text):
    return [name for name, content in files.items() if str(text).encode() in content]


def test_a_pushed_checkpoint_gives_the_same_answer(hub):
    assert hub.reloaded == hub.local
    assert hub.local["analogues"][0]["question"] == PRIVATE["question"]


def test_every_kind_of_save_works_without_the_package(hub, model):
    for name in ("me/whole", "saved", "exported", "resaved"):
        assert hub.remote[name] == hub.local
    assert hub.remote["run"]["equation"] and hub.remote["me/tuned"]["equation"] and hub.remote["table"]["program"]
    assert hub.remote["ids"] == model.tokenizer(APPLES)["input_ids"]


def test_own_problems_are_uploaded_only_on_request(hub):
    assert holds(hub.commits["me/whole"][-1], PRIVATE["question"]) == ["memory/problems.jsonl"]
    assert "private" in json.dumps(hub.settings["me/whole"]) and "private" not in json.dumps(hub.settings["me/solver"])
    for files in (hub.commits["me/solver"][-1], hub.commits["stranger/copy"][-1], *hub.commits["me/tuned"][1:]):
        assert not holds(files, PRIVATE["question"])
        assert json.loads(files["memory/memory.json"])["size"] == 21
    assert "1 problems of the memory are your own and were not uploaded" in hub.notices
    assert hub.memory_size == 22


def test_nothing_local_is_uploaded(hub):
    for files in (files for commits in hub.commits.values() for files in commits):
        assert not [name for secret in (TOKEN, hub.folder.parent, ROOT, "bank.jsonl") for name in holds(files, secret)]
        assert not [name for name in files if name.startswith(("training", "prepared", "logs", "notes"))]


def test_the_card_has_the_figures_of_these_weights_only(hub):
    card = ModelCard(hub.commits["me/solver"][-1]["README.md"].decode())
    assert [(result.dataset_name, result.metric_value) for result in card.data.eval_results] == [("Toy", 87.5)]
    assert all(part in card.text for part in ('model="me/solver"', "Seven frames.", "21 solved problems", "## Limits"))
    _, during, final = hub.commits["me/tuned"]
    assert not holds(during, "Toy") and not holds(final, "Toy")
    assert ModelCard(final["README.md"].decode()).data.eval_results[0].dataset_split == "validation"
