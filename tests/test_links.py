import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modeling_real import RealModel
from tokenization.tokenization_real import COPY, ID, KIND, RANK, SIZE
from tokenization.vocabulary import build_tokenizer

TEXT = "牛有24头，羊有60头，鸡有150只，羊比牛多多少头？"


@pytest.fixture(scope="module")
def plain(checkpoint):
    return RealModel.from_pretrained(checkpoint)


@pytest.fixture(scope="module")
def tokenizer(plain):
    return build_tokenizer(plain.tokenizer, [(TEXT, "60-24")], word_links=True)


def features(tokenizer, text, token):
    tokens = tokenizer.read(text).tokens
    return tokens[tokens[:, ID] == tokenizer.convert_tokens_to_ids(token)][0]


def test_a_word_is_linked_by_its_part_and_not_by_its_name(tokenizer):
    renamed = tokenizer.read(TEXT.replace("羊", "猪").replace("牛", "马")).tokens
    assert (renamed[:, KIND:] == tokenizer.read(TEXT).tokens[:, KIND:]).all()
    turned = TEXT.replace("羊比牛", "牛比羊")
    assert features(tokenizer, TEXT, "牛")[RANK] == features(tokenizer, turned, "羊")[RANK]
    assert features(tokenizer, TEXT, "牛")[RANK] != features(tokenizer, TEXT, "羊")[RANK]
    assert features(tokenizer, TEXT, "牛")[KIND] != features(tokenizer, TEXT, "鸡")[KIND]
    assert features(tokenizer, TEXT, "牛")[SIZE] != features(tokenizer, TEXT, "羊")[SIZE]


def test_a_quantity_knows_whether_its_unit_is_asked_for(tokenizer):
    first, second, third = (features(tokenizer, TEXT, f"[N{index}]")[KIND] for index in range(3))
    assert first == second != third


@given(st.lists(st.sampled_from([*"牛羊鸡鸭鹅猪马狗猫米元吨比是每，。？ ", "7", "0.5个", "两"]), max_size=60))
def test_links_refine_the_plain_features(plain, tokenizer, pieces):
    text = "".join(pieces[:9]) + " 3 " + "".join(pieces[9:])
    linked, bare = tokenizer.read(text).tokens, plain.tokenizer.read(text).tokens
    assert (linked[:, COPY:] == bare[:, COPY:]).all()
    for column, refined in zip((KIND, SIZE, RANK), tokenizer.plain_features, strict=True):
        assert [refined[index] for index in linked[:, column]] == bare[:, column].tolist()


def test_a_checkpoint_takes_on_links_without_changing_and_keeps_them(checkpoint, plain, tokenizer, tmp_path):
    linked = RealModel.from_encoder(checkpoint, tokenizer).eval()
    before, after = (model.solve([TEXT], top_k=0, raw=True)[0] for model in (plain, linked))
    assert after["equation"] == before["equation"] and after["evidence"] == pytest.approx(before["evidence"], abs=1e-4)
    linked.save_pretrained(tmp_path / "linked")
    extended = build_tokenizer(RealModel.from_pretrained(tmp_path / "linked").tokenizer, [(TEXT, "60-24")])
    assert (extended.read(TEXT).tokens == tokenizer.read(TEXT).tokens).all()


def test_a_checkpoint_from_before_links_opens(checkpoint, plain, tmp_path):
    old = shutil.copytree(checkpoint, tmp_path / "old")
    for name, key in (("config.json", "feature_sizes"), ("tokenizer_config.json", "word_links")):
        saved = json.loads((old / name).read_text("utf-8"))
        del saved[key]
        (old / name).write_text(json.dumps(saved), "utf-8")
    assert RealModel.from_pretrained(old).solve([TEXT]) == plain.solve([TEXT])
