import json
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import evaluate
import pytest
from mgcc_fixtures import records, save_bert
from transformers import RobertaConfig, RobertaModel, RobertaTokenizer

from hub import finqa_metrics
from hub.table_commands import ask, evaluate_finqa, load_table_pipeline, predict
from hub.table_pipeline import format_answer
from modeling_real.mgcc.training import TableSettings, run
from tokenization.programs import execute, parse_program


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finqa")
    for split in ("train", "dev"):
        (folder / f"{split}.json").write_text(json.dumps(records()))
    return TableSettings(
        data_dir=str(folder),
        model_name_or_path=save_bert(folder / "bert"),
        output_dir=str(folder / "run"),
        per_device_train_batch_size=4,
        max_train_steps=120,
        eval_every_epochs=1000,
        learning_rate=4e-3,
        drill_share=0.0,
        word_dropout=0.0,
        vocab_size=200,
        mixed_precision="no",
        int8_storage=True,
    )


@pytest.fixture(scope="module")
def trained(settings):
    assert run(settings)["best"]["accuracy"] == 1.0
    return settings.output_dir


def test_eval_scores_the_saved_checkpoint_and_writes_finqas_format(trained, settings, tmp_path, capsys):
    output = tmp_path / "predictions.json"
    capsys.readouterr()
    evaluate_finqa(Namespace(model=trained, data_dir=settings.data_dir, split="dev", json=True, output=output))
    scores = json.loads(capsys.readouterr().out)
    assert [scores[name] for name in ("questions", "execution_accuracy", "program_accuracy", "recall@3")] == [
        4,
        1,
        1,
        1,
    ]
    assert json.loads(output.read_text())[0] == {"id": "q0", "predicted": ["subtract(", "120", "96", ")", "EOF"]}


def test_the_metric_loads_from_its_file_and_counts_unanswered_questions():
    metric = evaluate.load(finqa_metrics.__file__)
    predictions = [{"program": "subtract(120, 96)", "retrieved": ["table_1"]}, {"program": "", "retrieved": []}]
    scores = metric.compute(predictions=predictions, references=[finqa_metrics.reference_of(r) for r in records()[:2]])
    assert scores == dict.fromkeys(["execution_accuracy", "program_accuracy", "recall@3", "recall@5"], 0.5)


def test_ask_answers_a_file_row_by_row(trained, tmp_path, capsys):
    (tmp_path / "pages.json").write_text(json.dumps([records()[0], {"id": "bad", "pre_text": "?"}, 7, records()[1]]))
    ask(Namespace(model=trained, file=tmp_path / "pages.json", question=None, table=None, text=None, json=True))
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [(row["value"], "error" in row) for row in rows] == [(24, False), (None, True), (None, True), (-82, False)]
    assert [item["cell"] for item in rows[3]["evidence"]] == ["-32 ( 32 )", "50"]


@pytest.mark.parametrize(
    ("question", "page", "message"),
    [
        ("What was the total?", {"text": "We like tea."}, "no usable number"),
        ("What was the total?", {"table": [["", "2021"], ["Revenue", "n/a"]]}, "no usable number"),
        ("Who is the chairman?", {"text": "Rent was $14."}, "names nothing"),
        ("Change in revenue from 1998 to 1999?", {"table": records()[0]["table"]}, "no figures for 1998 or 1999"),
        (" ", {"text": "Rent was $14."}, "question is missing"),
        ("What was the total?", {}, "give a table"),
    ],
)
def test_what_cannot_be_answered_is_a_clear_error(trained, question, page, message):
    with pytest.raises(ValueError, match=message):
        load_table_pipeline(trained)(question, **page)


@pytest.mark.parametrize(
    ("question", "program", "answer"),
    [
        ("percentage change?", "subtract(9, 8), divide(#0, 8)", "12.5%"),
        ("ratio of a to b?", "divide(1, 8)", "0.125"),
        ("average growth rate?", "add(3, 4), divide(#0, const_2)", "3.5"),
        ("change in margin?", "subtract(4%, 5.5%)", "-1.5%"),
        ("total?", "add(1000, 200)", "1,200"),
        ("change?", "subtract(2, 2)", "0"),
    ],
)
def test_answers_are_written_as_people_write_them(question, program, answer):
    assert format_answer(question, program, execute(parse_program(program))) == answer


def test_prediction_needs_no_label(trained):
    bare = [{**record, "qa": {"question": record["qa"]["question"]}} for record in records()]
    assert [row["program"] for row in predict(load_table_pipeline(trained), bare)] == [
        r["qa"]["program"] for r in records()
    ]


def test_fine_tuning_starts_from_the_checkpoint(trained, settings, tmp_path):
    again = replace(
        settings, model_name_or_path=trained, output_dir=str(tmp_path), max_train_steps=1, learning_rate=1e-6
    )
    assert run(replace(again, int8_storage=False, retriever=trained, contrast="none"))["best"]["accuracy"] == 1.0


def test_a_roberta_encoder_trains_with_recalled_questions(settings, tmp_path):
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "Ġ", *map(chr, range(33, 127))]
    RobertaTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=[]).save_pretrained(
        tmp_path / "roberta"
    )
    shape = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 7}
    RobertaModel(RobertaConfig(vocab_size=len(tokens), type_vocab_size=1, **shape)).save_pretrained(
        tmp_path / "roberta"
    )
    changes = {"vocab_size": 0, "max_train_steps": 2, "recall_analogue": True, "drill_share": 0.5}
    results = run(
        replace(settings, model_name_or_path=str(tmp_path / "roberta"), output_dir=str(tmp_path / "run"), **changes)
    )
    assert results["step"] == 2
    assert 0 < results["best"]["loss"] < 100


def test_bad_settings_and_records_are_named(settings, tmp_path):
    settings = replace(settings, output_dir=str(tmp_path / "run"))
    with pytest.raises(ValueError, match="unknown contrast views"):
        run(replace(settings, contrast="rows"))
    (tmp_path / "own.json").write_text(json.dumps([{"table": [], "qa": {"question": "?"}}]))
    with pytest.raises(ValueError, match="record 1 of"):
        run(replace(settings, train_file=str(tmp_path / "own.json")))


@pytest.mark.parametrize("name", ["minilm", "ablation", "roberta-base"])
def test_recipes_hold_known_settings(name):
    assert TableSettings.from_recipe(Path(__file__).parents[1] / "recipes" / f"finqa-{name}.yaml").dataset == "finqa"
