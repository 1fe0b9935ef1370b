import csv
import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas
import pytest
from cli_fixtures import APPLES, PRIVATE, RICE, write_lines
from conftest import make_problems

from hub import solve_command
from hub.train_command import parse_settings
from modeling_real import Memory, RealModel
from modeling_real.mgcc.training import TableSettings
from modeling_real.training.real_settings import RealSettings

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def installed(checkpoint, monkeypatch):
    """The tiny checkpoint stands in for the shipped one."""
    monkeypatch.setattr("hub.installed.installed_checkpoint", lambda name: Path(checkpoint))


def imported(*arguments):
    command = [sys.executable, "-X", "importtime", ROOT / "run_real.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_no_torch():
    out, modules = imported("--help")
    assert "solve" in out and "argparse" in modules
    assert not modules & {"torch", "transformers", "numpy"}


def test_solving_imports_no_training_library(checkpoint):
    out, modules = imported("solve", APPLES, "--model", checkpoint)
    assert out.split()[0] == "42" and "torch" in modules
    assert not modules & {"datasets", "evaluate", "sentence_transformers", "gradio", "openpyxl"}


def test_solve_shows_the_working_and_marks_an_unsure_answer(cli, monkeypatch):
    for threshold, marked in ((0, False), (1.1, True)):
        monkeypatch.setattr("modeling_real.solving.UNSURE", threshold)
        code, out, _ = cli("solve", APPLES)
        assert code == 0 and out.split()[0] == "42" and "30+12" in out and "recalled" in out
        assert ("unsure" in out) == marked == cli("solve", APPLES, "--json").rows[0]["unsure"]
    assert len(cli("solve", APPLES, "--json", "--top_k", 3, "--num_beams", 1).rows[0]["analogues"]) == 3


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["solve", ""], 1, "empty"),
        (["solve", "还剩多少？"], 1, "no quantity"),
        (["solve", "Tom has 24 apples and eats 9. How many are left?"], 1, "reads Chinese"),
        (["solve", APPLES * 50], 1, "the limit is"),
        (["solve", APPLES, "--top_k", 99], 1, "top_k is 99"),
        (["solve", APPLES, "--model", "nowhere"], 1, "no checkpoint nowhere"),
        (["solve", APPLES, "--model", "."], 1, "no config.json"),
        (["solve", APPLES, "--memory", "math24k"], 1, "math23k"),
        (["solve", "--file", "missing.csv"], 1, "missing.csv: no such file"),
        (["solve", APPLES, "--output", "a.docx"], 1, ".xlsx"),
        (["eval", "--dataset", "math23k"], 1, "--data_dir"),
        (["eval", "--dataset", "gsm8k"], 1, "math23k"),
        (["ask", "What was 2 plus 2?"], 1, "--table"),
        (["train", "--push_to_hub"], 1, "--hub_model_id"),
        (["train", "--train_file", "missing.csv"], 1, "no such file"),
        (["--num_train_epochs", 0], 1, "above 0"),
        (["solve"], 2, "required"),
        (["solv", APPLES], 2, "invalid choice"),
        (["--learning_rat", 1], 2, "unrecognized"),
    ],
)
def test_an_ordinary_mistake_gets_a_message_and_a_code(cli, arguments, code, cause):
    outcome = cli(*arguments)
    assert (outcome.code, outcome.out) == (code, "")
    assert cause in outcome.err


def test_each_model_says_which_command_it_is_for(cli, checkpoint, table_checkpoint, tmp_path):
    (tmp_path / "t.csv").write_text(",2021,2020\nrevenue,120,96\n")
    question = ["ask", "what was the change in revenue?", "--table", "t.csv", "--json"]
    assert "real4mwp ask" in cli("solve", APPLES, "--model", table_checkpoint).err
    assert "real4mwp solve" in cli(*question, "--model", checkpoint).err
    assert cli(*question, "--model", table_checkpoint).rows[0]["program"]


def test_a_file_gives_one_json_line_a_row_in_order(cli, tmp_path, monkeypatch):
    monkeypatch.setitem(solve_command._ROWS_AT_ONCE, "cpu", 2)
    path = write_lines(tmp_path / "a.jsonl", [{"id": "x", "题目": RICE}, {"题目": "没有数"}, None, {"题目": APPLES}])
    outcome = cli("solve", "--file", path, "--json")
    assert [(row["row"], row["value"]) for row in outcome.rows] == [(1, 480), (2, None), (3, None), (4, 42)]
    assert outcome.rows[0]["id"] == "x" and "no quantity" in outcome.rows[1]["error"]
    assert outcome.code == 0 and "2 of 4 rows solved" in outcome.err
    assert cli("solve", "--file", write_lines(path, [{"题目": "没有数"}])).code == 1


def test_rows_are_read_only_as_they_are_needed(model, monkeypatch):
    monkeypatch.setitem(solve_command._ROWS_AT_ONCE, "cpu", 4)
    rows = (solve_command.Row(number, {}, APPLES) for number in range(100))
    assert next(solve_command.solve_rows(model, rows))[1]["value"] == 42
    assert next(rows).number == 4


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.jsonl", "out.json", "out.parquet"])
def test_output_keeps_the_columns_of_the_input(cli, tmp_path, name):
    rows = [{"n": 1, "question": APPLES, "答案": "四十二"}, {"n": 2, "question": "没有数", "note": "晚"}]
    assert cli("solve", "--file", write_lines(tmp_path / "in.jsonl", rows), "--output", name)[:2] == (0, "")
    readers = {"csv": pandas.read_csv, "tsv": pandas.read_table, "json": pandas.read_json}
    readers |= {"xlsx": lambda path: pandas.read_excel(path, engine="openpyxl")}
    readers |= {"jsonl": lambda path: pandas.read_json(path, lines=True), "parquet": pandas.read_parquet}
    first, second = readers[name.split(".")[1]](tmp_path / name).to_dict("records")
    assert (first["n"], first["答案"], float(first["predicted_answer"]), first["value"]) == (1, "四十二", 42, 42)
    assert second["note"] == "晚" and "no quantity" in second["error"] and pandas.isna(second["value"])


def test_text_stays_text_in_a_spreadsheet(cli, tmp_path):
    row = {"question": RICE.replace("500", "30"), "note": "=1+1", "change": "-5", "code": "007\x01"}
    for name in ("out.csv", "out.xlsx"):
        cli("solve", "--file", write_lines(tmp_path / "in.jsonl", [row]), "--output", name)
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        (written,) = csv.DictReader(file)
    assert (written["note"], written["change"], written["equation"]) == ("'=1+1", "-5", "'30-20")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [(cell.value[:4], cell.data_type) for cell in cells[1:4]] == [("=1+1", "s"), ("-5", "s"), ("007\ufffd", "s")]
    assert cli("eval", "--file", "out.csv", "--json").rows[0]["right"] == 1


def test_output_never_harms_a_file(cli, tmp_path, monkeypatch):
    path = write_lines(tmp_path / "in.jsonl", [{"question": APPLES}] * 2)
    (tmp_path / "link.jsonl").symlink_to(path)
    assert "never overwritten" in cli("solve", "--file", path, "--output", "link.jsonl").err

    def interrupted(model, rows, **options):
        yield next(rows), {"value": 1.0}
        raise KeyboardInterrupt

    monkeypatch.setattr(solve_command, "solve_rows", interrupted)
    (tmp_path / "out.csv").write_text("earlier")
    assert cli("solve", "--file", path, "--output", "out.csv").code == 130
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert {entry.name for entry in tmp_path.iterdir()} == {"in.jsonl", "link.jsonl", "out.csv"}


def test_eval_counts_every_row_that_has_an_answer(cli, tmp_path):
    rows = [{"question": APPLES, "answer": "42个", "equation": "30+12"}, {"question": RICE, "answer": 1}]
    rows += [{"question": "没有数", "answer": 1}, {"question": RICE}, make_problems(1)[0]]
    outcome = cli("eval", "--file", write_lines(tmp_path / "a.jsonl", rows), "--json", "--output", "marks.jsonl")
    (figures,) = outcome.rows
    assert [figures[key] for key in ("right", "total", "unsolved", "skipped", "in_memory")] == [2, 4, 1, 1, 1]
    assert figures["by_length"]["1"]["accuracy"] == 1 and "skipped row 4" in outcome.err
    assert list(pandas.read_json(tmp_path / "marks.jsonl", lines=True)["right"]) == [True, False, False, True]
    assert "50.0%" in cli("eval", "--file", "a.jsonl").out


def test_a_data_set_s_memory_is_built_once_and_holds_no_held_out_row(cli, tmp_path):
    def publish(train):
        for name, problems in {"train": train, "test": [{"question": APPLES, "equation": "30+12"}]}.items():
            rows = [
                {"id": f"{name}{n}", "original_text": p["question"], "ans": "", **p} for n, p in enumerate(problems)
            ]
            write_lines(tmp_path / f"math23k_{name}.json", rows)

    command = ["eval", "--dataset", "math23k", "--data_dir", ".", "--memory", "math23k", "--json"]
    publish([*make_problems(7, seed=5), {"question": APPLES, "equation": "30+12"}])
    first, second = cli(*command), cli(*command)
    assert "Building" in first.err and "copy of held-out row" in first.err and "Building" not in second.err
    assert first.rows == second.rows and (first.rows[0]["right"], first.rows[0]["in_memory"]) == (1, 0)
    publish(make_problems(7, seed=6))
    assert "Building" in cli(*command).err


def test_memory_build_add_and_remove(cli, checkpoint, model, tmp_path):
    def recalled(source):
        return cli("solve", PRIVATE["question"], "--memory", source, "--json").rows[0]["analogues"][0]["question"]

    bad = [{"question": APPLES, "equation": "30+"}, {"question": APPLES, "equation": "30+12", "answer": 43}]
    bank = write_lines(tmp_path / "bank.jsonl", [*bad, PRIVATE])
    code, out, err = cli("memory", "build", bank, "--output", "built")
    assert code == 0 and "1 problems; 2 rows skipped" in out and "row 1" in err and "the answer is 43" in err
    assert recalled("built") == recalled(bank) == PRIVATE["question"]
    assert "--overwrite" in cli("memory", "build", bank, "--output", "built").err

    assert "22 problems" in cli("memory", "add", "mine", bank).out
    assert "23 problems" in cli("memory", "add", "mine", "--question", RICE, "--equation", "500-20").out
    assert "gives 520" in cli("memory", "add", "mine", "--question", RICE, "--equation", "500+20", "--answer", 480).err
    assert "22 problems" in cli("memory", "remove", "mine", "--question", PRIVATE["question"]).out
    assert recalled("mine") != PRIVATE["question"]

    assert "installed package" in cli("memory", "add", checkpoint, bank).err
    assert len(Memory.load(Path(checkpoint) / "memory", model.tokenizer)) == 21


def test_a_memory_of_another_encoder_is_said_to_be_one(cli, tmp_path):
    bank = write_lines(tmp_path / "bank.jsonl", make_problems(14, seed=3))
    cli("memory", "build", bank, "--output", "other", "--retriever", "word2vec")
    assert "another encoder" in cli("solve", APPLES, "--memory", "other").err
    cli("memory", "build", "other", "--output", "again")
    assert cli("solve", APPLES, "--memory", "again")[::2] == (0, "")
    (tmp_path / "again" / "index.safetensors").write_text("")
    assert "is damaged" in cli("solve", APPLES, "--memory", "again").err


def test_flags_win_over_the_recipe(tmp_path):
    recipe = tmp_path / "a.yaml"
    recipe.write_text("learning_rate: 2e-5\nseed: 1\nuse_copy_head: false\nint8_storage: true\n")
    flags = "--seed 2 --no_use_memory --use_copy_head --int8_storage false --generate curriculum=5,lessons=7"
    settings = parse_settings(["--recipe", str(recipe), *flags.split()])[0]
    changed = {"seed": 2, "use_memory": False, "int8_storage": False, "generate": {"curriculum": 5, "lessons": 7}}
    assert settings == RealSettings(learning_rate=2e-5, **changed)
    assert parse_settings([])[0] == RealSettings()
    recipe.write_text("dataset: finqa\n")
    assert parse_settings(["--recipe", str(recipe)])[0] == TableSettings()
    for line, cause in (("sede: 1", "unknown training settings: sede"), ("seed: many", "must be of type int")):
        recipe.write_text(line)
        with pytest.raises(ValueError, match=cause):
            parse_settings(["--recipe", str(recipe)])


@pytest.mark.parametrize("recipe", sorted((ROOT / "recipes").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_parses(recipe):
    assert parse_settings(["--recipe", str(recipe), "--seed", "7"])[0].seed == 7


def test_a_file_alone_fine_tunes_the_installed_checkpoint(cli, tmp_path):
    rows = [{"question": f"饕餮每天吃{n}个包子，一旬零一周吃多少个？", "equation": f"{n}*17"} for n in range(20, 60)]
    command = ["--train_file", write_lines(tmp_path / "own.jsonl", rows), "--output_dir", "tuned"]
    assert cli(*command, "--learning_rate", 1e-2, "--num_train_epochs", 20, "--eval_every_epochs", 10).code == 0
    assert (
        cli("solve", "饕餮每天吃70个包子，一旬零一周吃多少个？", "--model", "tuned", "--json").rows[0]["value"] == 1190
    )
    tuned = RealModel.from_pretrained(tmp_path / "tuned")
    assert sum(entry.public for entry in tuned.memory.entries) == 21 < len(tuned.memory)
    assert "custom_pipelines" in json.loads((tmp_path / "tuned" / "config.json").read_text())
    assert "own problems | validation" in (tmp_path / "tuned" / "README.md").read_text("utf-8")
    assert "finished run" in cli(*command).err


def test_prepared_data_trains_without_its_file(cli, tmp_path):
    bank = write_lines(tmp_path / "own.jsonl", make_problems(14, seed=3))
    assert cli("prepare", "--train_file", bank, "--prepared_dir", "data").code == 0
    bank.unlink()
    options = ["--train_file", bank, "--max_train_steps", 1, "--output_dir", "run"]
    assert cli("train", "--prepared_dir", "data", *options).code == 0
    assert cli("solve", APPLES, "--model", "run", "--json").rows[0]["value"] == 42
