import json
from fractions import Fraction
from pathlib import Path

import cn2an
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokenization.answers import is_plausible, read_answer, write_answer
from tokenization.equation_parser import parse_equation
from tokenization.equations import evaluate
from tokenization.quantities import clean_text, find_quantities, format_number


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("运来2,400千克，卖出１８０．５千克", "2400 361/2"),
        ("分别是7,21,35和120,150，还有120，300", "7 21 35 120 150 120 300"),
        ("先打七五折，再打9折，或打8.5折；把纸对折2次", "3/4 9/10 17/20 2"),
        ("减产一成五，增产三成，2成人", "3/20 3/10 2"),
        ("用去5/6、(2/7)、九分之四、¾和一半", "5/6 2/7 4/9 3/4 1/2"),
        ("有2½、3又1/5、4(2/3)、7((3)/(10))和二又三分之一", "5/2 16/5 14/3 73/10 7/3"),
        ("百分之八十、12.5％、百分之百、3‰", "4/5 1/8 1 3/1000"),
        ("一万二千零五人，三点五米，两千米，十二千克，三百六，一亿二千万", "12005 7/2 2 12 360 120000000"),
        ("一个三角形，五年级第二天，星期三，四周种树，一共十棵", "4 10"),
        ("面积30cm²，12cm2，体积4m^3，5㎡，高3m2cm", "30 12 4 5 3 2"),
        ("从-8℃到2℃，70%-80%，10-4", "-8 2 7/10 4/5 10 4"),
        ("比是3：2，8:30出发，120/4的商，5/0", "3 2 8 30 120 4 5 0"),
        (
            "Someone often paid $12,000.25, two hundred and five, twenty-one, 1 1/2, 8 percent",
            "48001/4 205 21 3/2 2/25",
        ),
    ],
)
def test_forms(text, values):
    assert [str(quantity.value) for quantity in find_quantities(text)] == values.split()


def test_the_published_cases(data_dir):
    cases = Path(data_dir).parent / "cases" / "quantities.jsonl"
    if not cases.exists():
        pytest.skip("no cases beside the data")
    for case in map(json.loads, cases.read_text("utf-8").splitlines()):
        found = (str(quantity.value) for quantity in find_quantities(case["text"]))
        assert all(value in found for value in case["quantities"]), case


@given(st.integers(2, 10**11))
def test_chinese_numerals_agree_with_cn2an(number):
    assert [quantity.value for quantity in find_quantities(f"有{cn2an.an2cn(number)}个")] == [number]


@given(st.fractions(max_denominator=10**4).filter(lambda value: abs(value) < 10**15))
def test_a_formatted_number_reads_back(value):
    assert read_answer(format_number(value)) == value


@given(
    st.lists(
        st.sampled_from([*"0123456789./,()%-^ m又折成半点零一二两十百千万亿½²．٣ſ", "分之", "one", "hundred"])
    ).map("".join)
)
def test_fuzzed_text_gives_ordered_spans_that_show_their_value(text):
    try:
        quantities = find_quantities(text)
    except ValueError as error:
        assert "digits" in str(error)
        return
    edges = [edge for quantity in quantities for edge in (quantity.start, quantity.end)]
    assert edges == sorted(edges) and all(edge <= len(clean_text(text)) for edge in edges)
    assert all(evaluate(parse_equation(q.text)) == q.value for q in quantities if len(q.text) < 25)


def test_an_endless_number_is_refused():
    with pytest.raises(ValueError, match="longer than 30 digits"):
        find_quantities("有" + "9" * 5000 + "个")


@pytest.mark.parametrize(
    ("value", "text", "answer"),
    [
        ("1/4", "有40人，10人请假，请假的占百分之几？", "25%"),
        ("2/3", "有30人，到了20人，出勤率是多少？", "66.67%"),
        ("3/8", "有8个，吃了3个，吃了几分之几？", "3/8"),
        ("4/5", "原价50元，现价40元，打了几折？", "8折"),
        ("38", "有40人，出勤率是95%，到了多少人？", "38"),
        ("5/2", "10元买4支，每支多少元？", "2.5"),
        ("10/3", "10米分3段，每段几米？", "10/3"),
        ("3/4", "第一次用1/2吨，第二次用1/4吨，共用多少吨？", "3/4"),
    ],
)
def test_an_answer_has_the_form_asked_for(value, text, answer):
    assert write_answer(Fraction(value), text, find_quantities(text)) == answer


def test_plausibility():
    assert not is_plausible(Fraction(5, 2), "一共有多少人？") and is_plausible(Fraction(5, 2), "要多少个小时？")
    assert not is_plausible(Fraction(-2), "还剩多少元？") and is_plausible(Fraction(-2), "气温是多少？")


def test_a_long_decimal_is_shown_as_typed():
    assert [q.text for q in find_quantities("3.6666666666666665 feet, 0.123456789%")] == [
        "3.6666666666666665",
        "0.123456789%",
    ]
