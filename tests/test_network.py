import copy
from fractions import Fraction

import pytest
import torch
from conftest import make_problems
from transformers import AutoModel, AutoTokenizer, BertModel

from modeling_real import RealModel, runtime
from modeling_real.masks import additive, analogy_mask, representation_mask
from modeling_real.training.packing import collate_problems
from tokenization.equations import fold
from tokenization.symbols import FIRST_CONSTANT, FIRST_SLOT, NUM_SYMBOLS
from tokenization.vocabulary import build_tokenizer

TEXTS = [problem["question"] for problem in make_problems(7, seed=5)] + ["3加3再加1是多少？", "5英里是多少千米？"]
MILES = ("2英里是多少千米？", "2*1.609")
# Z_q Z_q Z_e Z_e X_q X_q X_e X_e
REPRESENTATION = ["11000000", "11000000", "11100000", "11110000", "00001100", "00001100", "00001110", "00001111"]
ANALOGY = ["11000000", "11000000", "11100000", "11110000", "11111100", "11111100", "11111110", "11111111"]


def analogues(model, k):
    solved = [MILES, ("每盒有12支铅笔，5盒一共有多少支？", "12*5"), ("3磅4盎司是多少克？", "3*453.6+4*28.35")]
    return [model.tokenizer.read_solved(*pair) for pair in solved[:k]]


def batch_of(model, text, equation, found):
    reading = model.tokenizer.read(text)
    encoded = model.tokenizer.encode_equation(model.tokenizer.read_equation(equation, reading), reading)
    return collate_problems([(reading.tokens, encoded, found)])


@pytest.mark.parametrize(("mask", "expected"), [(representation_mask, REPRESENTATION), (analogy_mask, ANALOGY)])
def test_masks_cell_by_cell(mask, expected):
    segments = torch.tensor([[0, 0, 1, 1, 2, 2, 3, 3] * 2])
    cells = mask(segments, torch.tensor([[1] * 8 + [2] * 8]))[0]
    rows = ["".join(str(int(cell)) for cell in row) for row in cells]
    assert rows == [row + "0" * 8 for row in expected] + ["0" * 8 + row for row in expected]


def test_layers_are_the_encoders(encoder, model):
    model = RealModel.from_encoder(encoder, model.tokenizer).eval()
    bert, hidden = BertModel.from_pretrained(encoder), torch.randn(2, 7, 39)
    theirs, ours = bert.encoder(hidden).last_hidden_state, hidden
    for layer in (*model.representation, *model.analogy):
        ours = layer(ours, additive(torch.ones(2, 7, 7, dtype=torch.bool), ours))[0]
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_an_encoder_is_cut_down_but_not_up(encoder, model):
    small = RealModel.from_encoder(encoder, model.tokenizer, num_hidden_layers=2, hidden_size=26, intermediate_size=11)
    assert small.analogy[0].intermediate.weight.shape == (11, 26) and len(small.representation) == 1
    assert small.eval().generate(**model.tokenizer(TEXTS[0], return_tensors="pt"))[0]
    with pytest.raises(ValueError, match="only be cut down"):
        RealModel.from_encoder(encoder, model.tokenizer, num_hidden_layers=5)


def test_an_encoder_that_cannot_read_the_language_is_refused(encoder):
    with pytest.raises(ValueError, match="cannot read the data's language"):
        build_tokenizer(AutoTokenizer.from_pretrained(encoder), [("Mia has 3 apples and buys 4 more.", "3+4")])


def test_a_later_token_changes_no_earlier_output(model):
    batch = batch_of(model, "长是40米，宽是7米，周长是多少？", "(40+7)*2", analogues(model, 1))
    before = model(**batch).probabilities[0]
    places = [index for index in batch["equation_index"][0].tolist() if index]
    for rank, place in enumerate(places):
        changed = copy.deepcopy(batch)
        changed["input_ids"][0, place] = FIRST_CONSTANT + 5
        after = model(**changed).probabilities[0]
        assert torch.equal(after[:rank], before[:rank]) and not torch.equal(after[rank], before[rank])


def test_the_analogue_never_sees_the_problem_but_the_problem_sees_it(model):
    first, second, alone = (
        model(**batch_of(model, text, "40+7", analogues(model, k)), output_hidden_states=True)
        for text, k in (("有40个，买7个，有多少？", 1), ("有40只，来7只，共几只？", 1), ("有40个，买7个，有多少？", 0))
    )
    torch.testing.assert_close(first.probabilities[0, :4], second.probabilities[0, :4])
    start = sum(map(len, analogues(model, 1)[0][:2]))
    torch.testing.assert_close(first.hidden_states[2][0, start : start + 9], alone.hidden_states[2][0, :9])
    assert not torch.allclose(first.hidden_states[3][0, start : start + 9], alone.hidden_states[3][0, :9], atol=1e-3)


@pytest.mark.parametrize("gate", [-50.0, 0.0, 50.0])
def test_the_distribution_sums_to_one(model, gate):
    model.reasoning.gate.bias.data.fill_(gate)
    batch = batch_of(model, "有40个，又买40个，用掉7个，还有多少？", "40+40-7", analogues(model, 1))
    problem = (batch["token_type_ids"].gather(1, batch["equation_index"]) == 3)[0]
    probabilities = model(**batch).probabilities[0, problem]
    torch.testing.assert_close(probabilities.sum(-1), torch.ones(5))
    # The second 40 is the first, and there is no fourth quantity.
    assert probabilities[:, [0, FIRST_SLOT + 1, FIRST_SLOT + 3]].sum() == 0
    if gate < 0:  # only copying: the two quantities, and the analogue's * and 1.609
        assert set((probabilities.sum(0) > 1e-9).nonzero()[:, 0].tolist()) == {
            10,
            FIRST_SLOT,
            FIRST_SLOT + 2,
            NUM_SYMBOLS,
        }


def test_the_loss_is_the_two_likelihoods(model):
    model.config.label_smoothing, model.config.inductive_weight = 0.0, 0.7
    found = analogues(model, 3)[1:2] + [model.tokenizer.read_solved("有9个，用掉4个，剩几个？", "9-4")]
    batch = batch_of(model, "有40个，买7个，有多少？", "40+7", found)
    output = model(**batch)
    gold = output.probabilities.gather(-1, batch["labels"][..., None])[..., 0]  # [BOS] * a b of Z_e, then X_e
    torch.testing.assert_close(output.inductive_loss, -gold[:, :3].log().mean())
    torch.testing.assert_close(output.analogical_loss, -gold[:, 4:7].mean(0).log().mean())
    torch.testing.assert_close(output.loss, output.analogical_loss + 0.7 * output.inductive_loss)


@pytest.mark.parametrize("k", [0, 1, 2])
@pytest.mark.parametrize("beams", [1, 5])
def test_cached_equals_uncached(model, k, beams):
    model.config.label_smoothing, tokenizer, found = 0.0, model.tokenizer, analogues(model, k)
    decoded = model.generate(**tokenizer(TEXTS, return_tensors="pt"), analogues=[found] * len(TEXTS), num_beams=beams)
    compared = 0
    for text, candidates in zip(TEXTS, decoded, strict=True):
        reading = tokenizer.read(text)
        assert 1 <= len(candidates) <= beams
        for ids, probability, copied in candidates:
            encoded = tokenizer.encode_equation(tokenizer.decode_equation(ids, reading, copied), reading, copied)
            if encoded[1:, 4].tolist() == ids:  # else it spelled a constant that has an id
                loss = model(**collate_problems([(reading.tokens, encoded, found)])).analogical_loss
                assert (-loss * len(ids)).exp().item() == pytest.approx(probability, rel=2e-3)
                compared += len(ids) > 1
    assert compared >= 3


@pytest.mark.parametrize("top_k", [0, 1, 3])
def test_batched_equals_single(model, top_k):
    for together, text in zip(model.solve(TEXTS, top_k=top_k), TEXTS, strict=True):
        (alone,) = model.solve([text], top_k=top_k)
        assert together["equation"] == alone["equation"] and len(alone["analogues"]) == top_k
        assert together["confidence"] == pytest.approx(alone["confidence"], abs=2e-4)


@pytest.mark.parametrize("favoured", [slice(8, 12), slice(13, 15), slice(64, 75), slice(0, 256)])
def test_only_well_formed_equations_are_written(model, favoured):
    model.config.max_equation_length = 13
    model.reasoning.gate.bias.data.fill_(20)
    model.reasoning.vocabulary.bias.data[favoured] += 12
    for text, candidates in zip(TEXTS, model.generate(**model.tokenizer(TEXTS, return_tensors="pt")), strict=True):
        assert candidates
        for ids, _, copied in candidates:
            equation = model.tokenizer.decode_equation(ids, model.tokenizer.read(text), copied)
            assert len(ids) <= 13 and fold(equation, lambda _: 1, lambda _, *sizes: 1 + sum(sizes)) == len(equation)


def test_each_analogues_constants_can_be_copied(model):
    model.reasoning.gate.bias.data.fill_(-50)
    model.analogy[-1].query.weight.data.zero_()
    model.config.max_equation_length = 1
    inputs = model.tokenizer(TEXTS[-1], return_tensors="pt")
    (candidates,) = model.generate(**inputs, analogues=[analogues(model, 3)], num_beams=8)
    reading = model.tokenizer.read(TEXTS[-1])
    written = {model.tokenizer.decode_equation(ids, reading, copied)[0] for ids, _, copied in candidates}
    assert written == {Fraction(text) for text in ("5", "1.609", "453.6", "28.35")}


@pytest.mark.parametrize("int8", [False, True])
def test_save_and_load_give_identical_answers(model, tmp_path, int8):
    model.config.int8_storage = int8
    if int8:  # rounding happens once
        model.save_pretrained(tmp_path / "rounded")
        model = AutoModel.from_pretrained(tmp_path / "rounded")
    model.memory.add({"question": MILES[0], "equation": MILES[1]})
    model.save_pretrained(tmp_path / "saved")
    assert AutoModel.from_pretrained(tmp_path / "saved").solve(TEXTS, top_k=2) == model.solve(TEXTS, top_k=2)


def test_the_cache_is_bounded_and_follows_the_weights(model, checkpoint, monkeypatch):
    monkeypatch.setitem(runtime.CACHE_BYTES, "cpu", 60_000)
    before = model.solve(TEXTS, raw=True)
    assert 0 < sum(state.nbytes for state in model.runtime._states.values()) <= 60_000
    fresh = RealModel.from_pretrained(checkpoint)
    with torch.no_grad():
        for network in (model, fresh):
            network.representation[0].output.weight.mul_(-1)
    after = model.solve(TEXTS, raw=True)
    assert after != before
    for cached, uncached in zip(after, fresh.solve(TEXTS, raw=True), strict=True):
        assert cached["evidence"] == pytest.approx(uncached["evidence"], abs=1e-3)


def test_without_the_copy_head_slots_are_still_written(encoder, model):
    plain = RealModel.from_encoder(encoder, model.tokenizer, use_copy_head=False).eval()
    output = plain(**batch_of(plain, "有40个，买7个，有多少？", "40+7", analogues(plain, 1)))
    assert output.probabilities[0, 4:7, FIRST_SLOT].min() > 0 == output.probabilities[..., NUM_SYMBOLS:].sum()


@pytest.mark.parametrize(("name", "tolerance"), [("float16", 0.02), ("bfloat16", 0.15)])
def test_a_fast_path_gives_the_same_answers_and_follows_the_weights(model, monkeypatch, name, tolerance):
    plain, model.config.fast_paths = model.solve(TEXTS[:7], raw=True), True
    if name != "bfloat16" and runtime.choose_precision(model) == "float32":
        pytest.skip("this processor has no such kernels")
    monkeypatch.setattr(runtime, "choose_precision", lambda _: name)
    fast = model.solve(TEXTS[:7], raw=True)
    assert fast != plain and model.dtype == torch.float32
    for ours, theirs in zip(fast, plain, strict=True):
        assert ours["value"] == theirs["value"] and ours["confidence"] == pytest.approx(
            theirs["confidence"], abs=tolerance
        )
    with torch.no_grad():
        model.analogy[-1].output.weight.mul_(-1)
    assert model.solve(TEXTS[:7], raw=True) != fast
