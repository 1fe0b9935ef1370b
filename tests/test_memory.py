import json
import random
from concurrent.futures import ThreadPoolExecutor

import datasets
import pytest
import torch
import torch.nn.functional as F
from conftest import make_problems
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from modeling_real import Memory, Retriever, vector_index
from modeling_real.memory import Entry
from modeling_real.training import augmentation
from modeling_real.training.problems import copy_key, load_split, load_training_rows
from modeling_real.training.retrievers import train_word2vec, tune_on_equations
from modeling_real.training.word2vec import word_vectors
from modeling_real.vector_index import VectorIndex

MILES = {"question": "3英里是多少千米？", "equation": "x=3×1.609"}


def nearest(memory, text):
    return memory.recall([text], 1)[0][0]


def test_add_takes_effect_at_once_and_remove_undoes_it(model):
    before = nearest(model.memory, "8英里是多少千米？")
    assert model.memory.add([MILES]) == 1 and len(model.memory) == 22
    assert nearest(model.memory, "8英里是多少千米？")[:2] == (MILES["question"], "3*1.609")
    assert model.memory.remove([MILES]) == 1 and model.memory.remove("不在其中") == 0
    assert nearest(model.memory, "8英里是多少千米？")[:3] == before[:3]


@pytest.mark.parametrize("exact_up_to", [50_000, 10])
def test_what_was_taught_is_preferred_but_not_to_an_exact_match(model, monkeypatch, exact_up_to):
    monkeypatch.setattr(vector_index, "EXACT_UP_TO", exact_up_to)
    vectors = {"asked": [1.0, 0.0], "starter": [0.7, 0.51**0.5], "taught": [0.6, -0.8], "far": [-1.0, 0.0]}
    monkeypatch.setattr(Memory, "_encode", lambda _, texts: torch.tensor([vectors[text.split()[0]] for text in texts]))
    entries = [
        Entry(f"{name} 有{n}个东西", str(n), public=True) for n, name in enumerate(["starter", *["far"] * 11], 3)
    ]
    memory = Memory(model.memory.retriever, model.tokenizer, entries)
    memory.add({"question": "taught 有2个东西", "equation": "2*7"})
    for one in (memory, memory.filter(lambda entry: entry != entries[-1])):
        found = one.recall(["asked"], 2)[0]
        assert [(z.taught, round(z.score, 3)) for z in found] == [(True, 0.6), (False, 0.7)]
        assert not nearest(one, "starter").taught
    assert not nearest(memory.filter(lambda entry: not entry.public), "asked").taught  # a bank of one's own


def test_a_starter_problem_can_be_corrected(model):
    for entry in list(model.memory.entries):
        model.memory.add({"question": entry.question, "equation": "1+1"})
        assert nearest(model.memory, entry.question).equation == "1+1"


def test_the_newest_of_one_wording_is_recalled(model):
    model.memory.add([{"question": f"{n}英里是多少千米？", "equation": f"{n}*1.6"} for n in range(2, 40)])
    model.memory.add(MILES)
    assert [
        z.equation for z in model.memory.recall(["3英里是多少千米？"], 40)[0] if z.question == MILES["question"]
    ] == ["3*1.609"]
    assert nearest(model.memory, "77英里是多少千米？").equation == "3*1.609"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (MILES | {"equation": "3*"}, "not an arithmetic"),
        (MILES | {"answer": 5}, "gives 4.827, but the answer is 5"),
        (MILES | {"question": "没有数"}, "no quantity"),
        ({"question": "3个"}, '"equation"'),
    ],
)
def test_a_bad_problem_is_refused_with_its_cause(model, bad, cause):
    with pytest.raises(ValueError, match=f"problem 2 .*{cause}"):
        model.memory.add([MILES, bad])
    assert len(model.memory) == 21
    errors = []
    assert model.memory.add([bad, MILES], on_error=lambda position, *_: errors.append(position)) == 1 and errors == [0]


def test_an_emptied_memory_solves_saves_and_fills_again(model, tmp_path):
    model.memory.remove(list(model.memory))
    assert model.solve(["有40个，买7个，一共有多少个？"])[0]["analogues"] == []
    model.memory.save(tmp_path / "memory")
    memory = Memory.load(tmp_path / "memory", model.tokenizer)
    memory.add(MILES)
    assert nearest(memory, "有5个").question == MILES["question"]


def test_the_quick_encoder_is_the_sentence_transformer(model):
    retriever, texts = model.memory.retriever, [problem["question"] for problem in make_problems(7)]
    theirs = retriever.sentence_transformer.encode(texts, convert_to_tensor=True).float()
    torch.testing.assert_close(retriever.encode(texts), F.normalize(theirs), atol=3e-3, rtol=0)


def test_any_sentence_transformer_can_recall(model, encoder, tmp_path):
    retriever = Retriever.load(SentenceTransformer(modules=[Transformer(encoder), Pooling(39)], device="cpu"))
    Memory(retriever, model.tokenizer, model.memory.entries).save(tmp_path / "memory")
    memory, entry = Memory.load(tmp_path / "memory", model.tokenizer), model.memory.entries[4]
    (found,) = model.solve([entry.question], memory=memory)[0]["analogues"]
    assert retriever.static is None and found["question"][:3] == entry.question[:3] and found["score"] > 0.999


def test_another_encoder_or_a_newer_format_is_detected(model, tmp_path):
    model.memory.save(tmp_path)
    train_word2vec([problem["question"] for problem in make_problems(9)], seed=1).save(tmp_path / "retriever")
    with pytest.raises(ValueError, match="built with another encoder"):
        Memory.load(tmp_path, model.tokenizer)
    (tmp_path / "memory.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match="upgrade real4mwp"):
        Memory.load(tmp_path, model.tokenizer)


def test_words_that_keep_the_same_company_get_like_vectors():
    rng = random.Random(0)
    texts = [[rng.randrange(50) + 50 * topic for _ in range(12)] for topic in (0, 1) for _ in range(500)]
    vectors = word_vectors(texts, 100, 16, epochs=30, seed=1)
    assert torch.equal(vectors, word_vectors(texts, 100, 16, epochs=30, seed=1))
    vectors = F.normalize(vectors)
    assert torch.equal((vectors @ vectors.T).fill_diagonal_(-1).argmax(1) // 50, torch.arange(100) // 50)


@pytest.mark.parametrize("texts", [["3"], ["有3个", "有3个"], ["。", "a 3 b"]])
def test_the_smallest_corpus_still_gives_a_retriever(texts):
    assert train_word2vec(texts).encode(texts[-1:]).norm().item() == pytest.approx(1, abs=1e-2)


def test_tuning_brings_like_equations_together():
    # The verb decides the equation, and the many nouns hide that from word2vec.
    texts = [f"{noun}有9个{noun}，{verb}3个{noun}" for noun in "鸡鸭鹅猪牛羊马狗猫兔鱼虾" for verb in "来走"]
    start, labels = train_word2vec(texts), torch.arange(len(texts)) % 2

    def agreement(retriever):
        vectors = retriever.encode(texts)
        return (labels[(vectors @ vectors.T).fill_diagonal_(-1).argmax(1)] == labels).float().mean()

    assert agreement(tune_on_equations(start, texts, labels.tolist(), epochs=150)) > agreement(start) + 0.4


def test_augmenting_skips_copies_and_is_cached(model, tmp_path, monkeypatch):
    own = model.memory.entries[0].question
    memory = Memory(
        model.memory.retriever, model.tokenizer, [*model.memory.entries, Entry(own.replace("，", ", "), "1")]
    )
    rows = datasets.Dataset.from_dict({"question": [own]})
    found = augmentation.augment(rows, memory, 2, cache_dir=tmp_path)[0]["analogues"]
    assert sorted(found) == [7, 14]
    with monkeypatch.context() as patch:
        patch.setattr(Memory, "search", None)
        assert augmentation.augment(rows, memory, 2, cache_dir=tmp_path)[0]["analogues"] == found
    memory.add({"question": "小明有4个苹果，又买来5个，一共有多少个？", "equation": "4+5"})
    assert 22 in augmentation.augment(rows, memory, 2, cache_dir=tmp_path)[0]["analogues"]


@pytest.mark.parametrize("fold", [None, 3])
def test_no_held_out_row_is_trained_on_or_recalled(data_dir, fold):
    skipped = []
    train = load_training_rows("math23k", data_dir, fold, skipped)
    held = [row for split in ("validation", "test") for row in load_split("math23k", split, data_dir, fold)]
    assert len(train) + len(skipped) + len(held) == 23162
    assert not set(map(copy_key, train)) & set(map(copy_key, held))


def test_a_large_index_finds_the_neighbours_and_grows_without_rebuilding(monkeypatch):
    monkeypatch.setattr(vector_index, "EXACT_UP_TO", 500)
    generator = torch.Generator().manual_seed(0)
    vectors = F.normalize(
        torch.randn(50, 13, generator=generator).repeat(60, 1) + 0.3 * torch.randn(3000, 13, generator=generator)
    )
    index = VectorIndex(torch.empty(0, 0))
    index.add(vectors[:2900])
    centroids = index.centroids
    index.add(vectors[2900:])
    assert index.centroids is centroids is not None
    exact = (vectors[::7] @ vectors.T).topk(3).indices
    assert (index.search(vectors[::7], 3)[1] == exact).float().mean() > 0.98
    assert index.subset(torch.arange(1000, 3000)).search(vectors[2950:2951], 1)[1].item() == 1950


def test_threads_solve_while_the_memory_changes(model):
    texts = [problem["question"] for problem in make_problems(14, seed=3)]
    expected = [result["equation"] for result in model.solve(texts)]

    def work(text):
        model.memory.add(MILES)
        (result,) = model.solve([text])
        model.memory.remove(MILES)
        return result["equation"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, texts * 2)) == expected * 2
