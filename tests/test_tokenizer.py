from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

import modeling_real  # noqa: F401
from modeling_real.training.problems import load_split
from modeling_real.training.scoring import is_right
from tokenization.symbols import UNK
from tokenization.tokenization_real import COPY, ID
from tokenization.vocabulary import build_tokenizer


@pytest.fixture(scope="module")
def tokenizer(checkpoint):
    return AutoTokenizer.from_pretrained(checkpoint)


def round_trip(tokenizer, question, written):
    reading = tokenizer.read(question)
    ids = tokenizer.encode_equation(tokenizer.read_equation(written, reading), reading)[1:, COPY]
    return tokenizer.value_of(tokenizer.decode_equation(ids.tolist(), reading))


def test_a_quantity_is_one_slot_and_typed_slots_are_text(tokenizer):
    tokens = tokenizer.convert_ids_to_tokens(tokenizer("买1,250本[N]打八折")["input_ids"])
    assert tokens == ["[CLS]", "买", "[N0]", "本", "[", "n", "]", "打", "[N1]", "[SEP]"]
    assert tokenizer.convert_ids_to_tokens(tokenizer("有[N7]个")["input_ids"]).count("[N7]") == 0


def test_spellings_of_one_problem_read_alike(tokenizer):
    plain = tokenizer.read("买了12个苹果，还剩几个？").tokens
    assert (tokenizer.read("\ufeff 買了１２個蘋果, 還剩幾個?\n").tokens == plain).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "empty"),
        (None, "is text"),
        ("小明有很多苹果，还剩多少？", "no quantity"),
        ("有3个" + "好" * 1000, "limit is 1000"),
        ("有3个" + "好" * 300, "limit is 256"),
        ("有" + "5个、" * 33, "limit is 32"),
        ("Tom has 3 apples and buys 4 more.", "reads Chinese"),
        ("У Маши было 3 яблока и 4 груши", "cannot read"),
        ("有3个\udcff", "undecodable"),
    ],
)
def test_what_cannot_be_a_problem_is_refused(tokenizer, text, cause):
    with pytest.raises(ValueError, match=cause):
        tokenizer.read(text)


@given(st.fractions(-(10**6), 10**6, max_denominator=1000))
def test_any_constant_survives(tokenizer, constant):
    assert round_trip(tokenizer, "有17个", f"17+({constant})") == 17 + constant
    assert round_trip(tokenizer, "有17个", f"17*{abs(float(constant)):.4f}") == 17 * Fraction(
        f"{abs(float(constant)):.4f}"
    )


def test_extending_keeps_every_id_and_adds_characters_and_constants(tokenizer):
    extended = build_tokenizer(tokenizer, [(f"有{count}块钯，重多少克？", f"{count}*31.1") for count in (4, 5)])
    assert tokenizer.get_vocab().items() <= extended.get_vocab().items()
    assert extended.constant_values == [*tokenizer.constant_values, Fraction("31.1")]
    assert UNK in tokenizer.read("有4块钯").tokens[:, ID] and UNK not in extended.read("有4块钯").tokens[:, ID]


@pytest.mark.parametrize(
    ("dataset", "splits", "share"),
    [("math23k", ("train", "validation", "test"), 0.998), ("ape210k", ("validation",), 0.99)],
)
def test_gold_equations_survive_and_give_the_gold_answer(tokenizer, data_dir, dataset, splits, share):
    rows, right = [row for split in splits for row in load_split(dataset, split, data_dir)], 0
    for row in rows:
        try:
            right += is_right(round_trip(tokenizer, row.question, row.equation), row.answer)
        except ValueError:
            continue
    assert len(rows) in (23162, 5000) and right / len(rows) >= share
