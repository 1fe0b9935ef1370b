from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from modeling_real import RealModel
from modeling_real.memory import Recalled
from modeling_real.ranking import is_familiar, overrule, rank
from modeling_real.transfer import transfer
from tokenization.units import misfit, read_units

SHARING = "把84个苹果平均分给7个班，每班分多少个？"
GAME = "在游戏里挖到7块水晶和12块铁矿，得多少分？", "7*50+12*15"


@pytest.fixture(scope="module")
def tokenizer(checkpoint):
    return RealModel.from_pretrained(checkpoint).tokenizer


def ranked(tokenizer, text, equations):
    reading = tokenizer.read(text)
    return rank(tokenizer, reading, [(tokenizer.read_equation(e, reading), p) for e, p in equations.items()])


def carry(tokenizer, question, equation, text, taught=False):
    analogue = Recalled(question, equation, 1.0, tokenizer.read_solved(question, equation), taught)
    return transfer(tokenizer, analogue, tokenizer.read(text))


@pytest.mark.parametrize(
    ("text", "equations", "value"),
    [
        (SHARING, {"84+7": 0.4, "84/7": 0.3, "84/7/7*7": 0.2}, 12),  # equal values add up
        ("一根绳子长84米，平均剪成7段，每段多长？", {"7/84": 0.6, "84/7": 0.3}, 12),
        ("有84个，用掉7个，又买来5个，现在有多少个？", {"84-7": 0.5, "84-7+5": 0.4}, 82),
        ("女生20人，全班50人，女生占百分之几？", {"50/20": 0.5, "20/50": 0.4}, Fraction(2, 5)),
        ("有20箱苹果，每箱30千克，卖了10千克，还剩多少千克？", {"(20-10)*30": 0.6, "20*30-10": 0.3}, 590),
        ("3小时行100千米，每小时行多少千米？", {"100/3": 0.95, "100*3": 0.03}, Fraction(100, 3)),  # sure beats odd
    ],
)
def test_an_odd_value_loses_only_a_close_call(tokenizer, text, equations, value):
    found = ranked(tokenizer, text, equations)
    assert found[0].value == value and sum(one.probability for one in found) == pytest.approx(sum(equations.values()))


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("每小时行60千米，行300千米要几小时？", "300/60", "300*60"),
        ("一支笔5元，买8支付50元，找回多少元？", "50-5*8", "50-5-8"),
        ("面积是35平方厘米，高7厘米，底是多少厘米？", "35/7", "35*7"),
        ("绳长12米，用去3/4，还剩多少米？", "12*(1-3/4)", "12-3/4"),
        ("绳长12米，用去3/4米，还剩多少米？", "12-3/4", "12*(1-3/4)"),
        ("路长60米，每5米一棵树，两端都栽，要几棵？", "60/5+1", "60*5+1"),
        ("女生20人，全班50人，女生占百分之几？", "20/50", "50-20"),
    ],
)
def test_a_wrong_equation_fits_the_units_worse(tokenizer, text, right, wrong):
    reading = tokenizer.read(text)
    units = read_units(reading.text, reading.quantities)
    fits = [misfit(tokenizer.read_equation(written, reading), units) for written in (right, wrong)]
    assert fits[0] == 0 < fits[1]


@given(st.lists(st.sampled_from("米元吨天人箱本只棵张条台"), min_size=2, unique=True))
def test_a_product_of_rates_has_the_unit_that_is_left(tokenizer, names):
    rates = [f"每{below}比作{n}{above}，" for n, (below, above) in enumerate(zip(names, names[1:], strict=False), 31)]
    reading = tokenizer.read(f"有30{names[0]}，{''.join(rates)}共多少{names[-1]}？")
    equation = tokenizer.read_equation("*".join(map(str, range(30, 30 + len(names)))), reading)
    assert misfit(equation, read_units(reading.text, reading.quantities)) == 0


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("计算：24+63+52+17+49+81+74+38+95=", 493),
        ("3^2×5等于多少？", 45),
        ("（1/2＋1/4）÷3＝（ ）。", 0.25),
        ("解方程：3x+5=20", 5),
        ("求12.5%*8的值", 1),
    ],
)
def test_bare_arithmetic_is_computed_exactly(model, text, value):
    (result,) = model.solve([text])
    assert (result["value"], result["confidence"], result["unsure"], result["analogues"]) == (value, 1, False, [])


def test_bare_arithmetic_without_a_value_names_the_cause(model):
    assert [result["error"] for result in model.solve(["5÷0=", "(3+4*2="])] == [
        "division by zero",
        "unbalanced bracket",
    ]


@given(st.integers(100, 999), st.integers(16, 49), st.booleans())
def test_quantities_are_matched_by_their_words_in_any_order(tokenizer, crystals, ore, swapped):
    parts = [f"{crystals}块水晶", f"{ore}块铁矿"][:: -1 if swapped else 1]
    carried = carry(tokenizer, *GAME, f"玩游戏时，小凯挖到了{parts[0]}和{parts[1]}，他得多少分？")
    assert carried.value == crystals * 50 + ore * 15


def test_a_percentage_written_over_100_is_no_constant(tokenizer):
    assert carry(tokenizer, "60的35%是多少？", "60*35/100", "40的80%是多少？").value == 32


@pytest.mark.parametrize(
    ("example", "text"),
    [
        (GAME, SHARING),
        (GAME, "在游戏里挖到7块水晶，得多少分？"),
        (("3英里是多少千米？", "3*1.609"), "8千米是多少英尺？"),
        (("停车5小时，应付多少元？", "8+5*3.5"), "停车3小时，应是多少分钟？"),
        (("3英里是多少千米？", "3*1.609"), "3英里加4英里是多少千米？"),
        (("计算12+34*56是多少？", "12+34*56"), "计算12*34+56是多少？"),
        ((GAME[0].replace("12", "7"), "7*50+7*15"), GAME[0]),  # which 7 is which?
    ],
)
def test_nothing_is_carried_to_another_kind_of_problem(tokenizer, example, text):
    assert carry(tokenizer, *example, text, taught=True) is None


def test_a_taught_equation_passes_over_a_number_that_counts_something_else(tokenizer):
    example, text = ("酒吧卖出6品脱啤酒，合多少毫升？", "6*568"), "给27号住户送来4品脱牛奶，合多少毫升？"
    assert carry(tokenizer, *example, text, taught=True).value == 4 * 568 and carry(tokenizer, *example, text) is None


def test_a_taught_conversion_is_carried_the_other_way(tokenizer):
    carried = carry(tokenizer, "77华氏度是多少摄氏度？", "(77-32)/1.8", "30摄氏度是多少华氏度？", taught=True)
    assert carried.value == 86


def test_a_look_alike_is_familiar_only_if_the_network_tells_it_from_the_lesson(tokenizer):
    lesson, text = "一件衣服200元，会员价是多少元？", "一件衣服80元，买3件是多少元？"

    def familiar(ours, theirs):
        sides = [
            (ranked(tokenizer, one, found), tokenizer.read(one)) for one, found in ((text, ours), (lesson, theirs))
        ]
        return is_familiar(*sides[0], *sides[1])

    assert familiar({"80*3": 0.99}, {"200/2": 0.9})
    assert not familiar({"80*3": 0.4}, {"200/2": 0.9}) and not familiar({"80*3": 0.99}, {"200*200": 0.9})


def test_an_analogue_that_the_network_knows_does_not_overrule_it(tokenizer):
    fewer, more = "甲有30个，乙比甲少8个，乙有多少个？", "甲有50个，乙比甲多9个，乙有多少个？"
    carried, ours = carry(tokenizer, fewer, "30-8", more), ranked(tokenizer, more, {"50+9": 0.9})
    assert overrule(tokenizer, ours, carried, ranked(tokenizer, fewer, {"30-8": 0.9}))[0].value == 59
    assert overrule(tokenizer, ours, carried, ranked(tokenizer, fewer, {"30*8": 0.9}))[0].value == 41


def test_a_network_that_was_never_trained_to_be_taught_follows_a_sibling(model):
    sibling = "在游戏里挖到20块铁矿和9块水晶，得多少分？"
    model.memory.add(dict(zip(("question", "equation"), GAME, strict=True)))
    assert model.solve([sibling])[0]["equation"] == "9*50+20*15"
    assert model.solve([sibling], top_k=0)[0]["value"] != 750
