import math
import random

import pytest
import torch
from mgcc_fixtures import records, tiny_model
from transformers import AutoModel, AutoTokenizer, BertModel

from modeling_real.mgcc import program_decoder
from modeling_real.mgcc.analogues import QuestionMemory
from modeling_real.mgcc.batches import Collator
from modeling_real.mgcc.cell_contrast import QUESTION_ROLE, VIEW_ROLES, cell_contrast, contrastive_loss
from modeling_real.mgcc.configuration_mgcc import VIEWS
from modeling_real.mgcc.drills import make_drill
from modeling_real.mgcc.examples import contrast_labels, make_example, page_indexes, program_actions
from tokenization.facts import Page
from tokenization.programs import TABLE_OPERATORS, Step, execute, finqa_rows, format_program, parse_program
from tokenization.tokenization_mgcc import ROLES, SYMBOLS, WHOLE_ROW


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tmp_path_factory.mktemp("bert")


@pytest.fixture(scope="module")
def tiny(bert):
    return tiny_model(bert)


@pytest.fixture
def examples():
    return list(map(make_example, records(), page_indexes(records()), strict=True))


def encode(tokenizer, example):
    return tokenizer.encode_facts(example.query, [1, 2, 3], 7, 384)


def tensors(tokenizer, encodings):
    return {name: torch.from_numpy(array) for name, array in tokenizer.pad_encodings(encodings).items()}


def test_the_decoder_and_the_tokenizer_agree_on_the_symbols():
    names = ("END", "FIRST_OPERATOR", "GREATER", "FIRST_TABLE_OPERATOR", "NONE", "FIRST_RESULT", "FIRST_CONSTANT")
    assert [
        SYMBOLS[getattr(program_decoder, name)] for name in names
    ] == "EOF add greater table_sum none #0 const_1".split()
    assert (len(SYMBOLS), WHOLE_ROW) == (program_decoder.NUM_SYMBOLS, program_decoder.WHOLE_ROW)
    assert [ROLES[role] for role in ("separator", "row_name", "column_name", "value")] == [VIEW_ROLES[v] for v in VIEWS]
    assert ROLES["question"] == QUESTION_ROLE


def test_a_new_encoder_equals_its_bert(tiny, bert, examples):
    model, tokenizer = tiny
    batch = tensors(tokenizer, [encode(tokenizer, examples[0])])
    ids, segments = batch["input_ids"].clamp(max=20), batch["segments"]
    expected = BertModel.from_pretrained(bert)(ids, token_type_ids=(segments > 0).long()).last_hidden_state
    torch.testing.assert_close(model.encoder(model.encoder.embed(ids, batch["features"], segments), segments), expected)


def test_each_cell_has_its_own_separator_and_pointers_land_on_numbers(tiny, examples):
    tokenizer = tiny[1]
    encoding = tokenizer.encode_facts(examples[0].query, [2], 1, 384)
    tokens = tokenizer.convert_ids_to_tokens(encoding.input_ids.tolist())
    assert " ".join(tokens).endswith("? [SEP] the costs of 2021 is [NUM] [SEP] the costs of 2020 is [NUM] [SEP]")
    pointed = {(candidate.text, tokens[candidate.position]) for candidate in encoding.candidates}
    assert pointed == {
        ("2020", "2020"),
        ("2021", "2021"),
        ("-32", "[NUM]"),
        ("32", "[NUM]"),
        ("50", "[NUM]"),
        ("costs", "costs"),
    }


def test_gold_programs_and_drills_round_trip_through_actions(tiny, examples):
    tokenizer, rng = tiny[1], random.Random(0)
    drills = list(filter(None, (make_drill(examples[0].query.index, rng) for _ in range(60))))
    assert len({drill.program for drill in drills}) > 15
    for example in examples + drills:
        encoding = encode(tokenizer, example)
        actions = [choices[0] for choices in program_actions(example, encoding)[:-1]]
        reading = tokenizer.decode_program(actions, encoding, example.query.index.page)
        assert reading.result == execute(example.program, finqa_rows(records()[0]["table"]))


def test_a_loss_keeps_its_sign_within_its_row(tiny, examples):
    encoding = encode(tiny[1], examples[1])
    action = {candidate.text: number for number, candidate in enumerate(encoding.candidates, len(SYMBOLS))}
    page, subtract = examples[1].query.index.page, SYMBOLS.index("subtract")
    assert tiny[1].decode_program([subtract, action["32"], action["50"]], encoding, page).program == "subtract(-32, 50)"
    assert (
        tiny[1].decode_program([subtract, action["120"], action["32"]], encoding, page).program == "subtract(120, 32)"
    )


def test_an_untrained_decoder_writes_only_well_formed_programs(tiny, examples):
    model, tokenizer = tiny
    encodings = [encode(tokenizer, examples[0]), tokenizer.encode_facts(examples[3].query, [3], 1, 384)]
    for encoding, beams in zip(
        encodings, model.write_programs(**tensors(tokenizer, encodings), beam_size=300), strict=True
    ):
        assert len(beams) == 300
        names = [*SYMBOLS, *("ROW" if c.reading == WHOLE_ROW else c.text for c in encoding.candidates)]
        for actions, _ in beams:
            program = tuple(Step(*(names[a] for a in actions[i : i + 3])) for i in range(0, len(actions), 3))
            assert parse_program(format_program(program)) == program
            for number, (operator, *operands) in enumerate(program):
                assert (
                    (operands == ["ROW", "none"])
                    if operator in TABLE_OPERATORS
                    else not {"ROW", "none"} & set(operands)
                )
                assert all(int(operand[1:]) < number for operand in operands if operand.startswith("#"))
                assert operator != "greater" or number == len(program) - 1


@pytest.mark.parametrize("page", [Page(), Page([], ["we like tea ."])])
def test_facts_without_numbers_give_no_answer(tiny, page):
    model, tokenizer = tiny
    query = tokenizer.query("what was the total?", page)
    assert model.answer(tokenizer, [query]) == [None]
    beams = model.write_programs(**tensors(tokenizer, [tokenizer.encode_facts(query, [], 5, 384)]), beam_size=9)[0]
    assert [len(actions) % 3 for actions, _ in beams] == [0] * 9


def test_search_scores_equal_teacher_forcing_whatever_the_padding(tiny, examples):
    model, tokenizer = tiny
    short, long = tokenizer.encode_facts(examples[0].query, [1], 1, 384), encode(tokenizer, examples[0])
    for actions, score in model.write_programs(**tensors(tokenizer, [short, long]), beam_size=3)[0]:
        logits = model(**tensors(tokenizer, [short]), program_ids=torch.tensor([actions])).logits[0]
        assert logits[range(len(actions) + 1), [*actions, 0]].sum().item() == pytest.approx(score, abs=1e-4)


def test_contrastive_loss_on_paper():
    # Positives 2 and 1, negatives 0 and 1. The second row has no negatives and costs nothing.
    scores, labels = torch.tensor([[2.0, 1, 0, 1, 9]] * 2), torch.tensor([[1, 1, 0, 0, -100], [1, 1, -100, -100, -100]])
    e = math.e
    expected = -math.log(e**2 / (e**2 + 1 + e)) - math.log(e / (e + 1 + e))
    assert contrastive_loss(scores, labels).item() == pytest.approx(expected / 2)


def test_the_four_views_on_paper():
    # The question's mean is (1, 0). Cosines of the supporting cell, then the distractor:
    # row 1, 0; column 0.6, 0.8; value 0, -1; [SEP] 0.8, 0.8. With tau = 0.5 each loss is log(1 + e^(2 (neg - pos))).
    hidden = [[1, 1], [1, -1], [2, 3], [2, -3], [3, 4], [0, 5], [4, 3], [0, 2], [4, 3], [-2, 0], [8, -6]]
    roles = [1, 1, 3, 3, 4, 5, 7, 3, 4, 5, 7]
    segments = [0, 0, 1, 1, 1, 1, 1, 2, 2, 2, 2]
    labels = torch.tensor([[[-100, 1, 0]] * 4])
    losses = cell_contrast(
        torch.tensor([hidden]).float(), torch.tensor([roles]), torch.tensor([segments]), labels, VIEWS, 0.5
    )
    expected = {"sem": 0.693147, "row": 0.126928, "col": 0.913015, "value": 0.126928}
    assert {view: loss.item() for view, loss in losses.items()} == pytest.approx(expected, abs=1e-5)


def test_a_distractor_that_shares_a_name_is_no_negative_in_that_view(tiny, examples):
    encoding = encode(tiny[1], examples[0])  # segments 1 to 4: revenue 2021, revenue 2020, costs 2021, costs 2020
    action = next(n for n, candidate in enumerate(encoding.candidates, len(SYMBOLS)) if candidate.text == "120")
    sem, row, column, value = contrast_labels(encoding, [[action]], random.Random(0))
    assert sem == value == {1: 1, 2: 0, 3: 0, 4: 0}
    assert (row, column) == ({1: 1, 3: 0, 4: 0}, {1: 1, 2: 0, 4: 0})


@pytest.mark.parametrize("views", [[], ["sem"], ["row"], ["col"], ["value"], list(VIEWS)])
def test_each_view_can_be_switched(tiny, examples, monkeypatch, views):
    model, tokenizer = tiny
    monkeypatch.setattr(model.config, "contrast_views", views)
    output = model(**Collator(tokenizer, model.config, 0.0)(examples, examples[:2], random.Random(0)))
    losses = output.contrast_losses or {}
    assert list(losses) == views
    generator = 0.9 * output.generation_loss + 0.1 * sum(losses.values()) if views else output.generation_loss
    torch.testing.assert_close(output.loss, generator + output.retrieval_loss / 2)


def test_recall_never_takes_a_question_from_the_same_page(examples):
    other = make_example(records()[3], page_indexes(records())[0])
    assert QuestionMemory([*examples, other]).recall(examples[0].query) == (
        "add first second ; divide result constant 2 : what was the average rent ?"
    )


def test_auto_classes_round_trip(tiny, examples, tmp_path):
    model, tokenizer = tiny
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    queries = [example.query for example in examples]
    loaded = AutoModel.from_pretrained(tmp_path).answer(AutoTokenizer.from_pretrained(tmp_path), queries)
    assert loaded == model.answer(tokenizer, queries)
    assert any(loaded)
