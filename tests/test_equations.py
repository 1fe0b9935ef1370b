import json
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tokenization.equation_normaliser import normalise
from tokenization.equation_parser import parse_equation
from tokenization.equations import EquationError, evaluate, to_infix, to_steps
from tokenization.quantities import find_quantities

VALUES = [Fraction(text) for text in ("7", "3", "2/5", "3", "12.5", "1", "2", "-4", "0")]
LEAVES = st.sampled_from(VALUES).map(lambda value: (value,))
EQUATIONS = st.recursive(
    LEAVES,
    lambda inner: (
        st.tuples(st.sampled_from([*"++--**//", "mod", "max"]), inner, inner).map(lambda n: (n[0], *n[1], *n[2]))
        | inner.map(lambda operand: ("ceil", *operand))
        | inner.map(lambda operand: ("^", *operand, Fraction(2)))
    ),
    max_leaves=9,
)


def value_of(equation):
    try:
        return evaluate(equation)
    except EquationError:
        assume(False)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("x=36/15%", "240"),
        ("5-2(1/3)*2", "1/3"),
        ("4((1)/(6))+1又1/2", "17/3"),
        ("(1/4)%", "1/400"),
        ("Y = 8 : 2 × {1 + [3 ÷ 3]}", "8"),
        ("-2^2+2**-1", "-7/2"),
        ("3^2^2", "81"),
        ("3(2+1)(4)", "36"),
        ("２，５００÷（４＋１）", "500"),
        ("7x6", "42"),
        ("6*7=x", "42"),
        ("x=6*7=42", "42"),
        ("30-2x=4", "13"),
        ("5x-3=2x+9", "4"),
        ("x/2+x/3=10", "12"),
        ("ceil(50/6)+floor(7/2)+mod(17,5)", "14"),
        ("lcm(4,6,10)-gcd(12,180)", "48"),
        ("round(2.345,2)+sqrt(9/4)", "77/20"),
        ("2π", "157/25"),
    ],
)
def test_forms(text, value):
    assert evaluate(parse_equation(text)) == Fraction(value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "empty"),
        ("5/(3-3)", "division by zero"),
        ("0^-1", "division by zero"),
        ("(1+2", "unbalanced"),
        ("3+", "not an arithmetic"),
        ("5米", "not an arithmetic"),
        ("__import__('os')", "not an arithmetic"),
        ("x+y=3", "one unknown"),
        ("x*x=4", "not linear"),
        ("2+2=5", "not equal"),
        ("7^7^7^7", "too large"),
        ("(" * 40 + "1" + ")" * 40, "nested"),
        ("-" * 900 + "1", "nested"),
        ("+".join("1" * 300), "more than 200"),
        ("1" * 2000, "longer"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(EquationError, match=cause):
        parse_equation(text)


def test_the_published_cases(data_dir):
    cases = Path(data_dir).parent / "cases" / "equations.jsonl"
    if not cases.exists():
        pytest.skip("no cases beside the data")
    for case in map(json.loads, cases.read_text("utf-8").splitlines()):
        if "value" in case:
            assert evaluate(parse_equation(case["equation"])) == Fraction(case["value"]), case
        else:
            with pytest.raises(EquationError):
                parse_equation(case["equation"])


@pytest.mark.parametrize(
    ("text", "value"), [("240*3/4", 180), ("240/3/4", 20), ("2^3/4", 2), ("3/4^2", "3/16"), ("3/4%", 75)]
)
def test_the_problems_fraction_is_one_number_only_where_that_keeps_the_value(text, value):
    equation = parse_equation(text, find_quantities("240的3/4"))
    assert evaluate(equation) == Fraction(value) and (Fraction(3, 4) in equation) == (value == 180)


@pytest.mark.parametrize(
    ("text", "normal"),
    [("3+7", "7+3"), ("2*(3+7)", "(7+3)*2"), ("7+5-5", "7"), ("7-(3+5)", "7-3-5"), ("7*(0.2+1)*100%", "7*(1+0.2)")],
)
def test_normal_forms(text, normal):
    assert to_infix(normalise(parse_equation(text), [Fraction(n) for n in ("7", "3", "5", "0.2")])) == normal


@given(EQUATIONS, st.permutations(VALUES))
def test_normalising_keeps_the_value(equation, order):
    value = value_of(equation)
    assert evaluate(normalise(equation, order[:6])) == value


@given(EQUATIONS)
def test_infix_reads_back_and_every_step_is_true(equation):
    value = value_of(equation)
    assert evaluate(parse_equation(to_infix(equation), find_quantities("2/5"))) == value
    for step in to_steps(equation):
        left, right = step.split(" = ")
        assume(len(step) < 40)
        assert evaluate(parse_equation(left)) == evaluate(parse_equation(right))


@given(
    st.lists(st.sampled_from([*"0129.+-*/^%()[],=xe_ :又٣²", "ceil(", "round(", "gcd(", "sqrt("]), max_size=25).map(
        "".join
    )
)
def test_fuzzed_equations_have_a_value_or_are_refused(text):
    try:
        equation = parse_equation(text, find_quantities("1/2"))
    except EquationError as error:
        assert str(error)
    else:
        assert isinstance(evaluate(equation), Fraction)
