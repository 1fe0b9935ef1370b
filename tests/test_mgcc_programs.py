import os
from fractions import Fraction

import pytest

from modeling_real.mgcc.evaluation import load_finqa
from modeling_real.mgcc.scoring import is_execution_correct, is_program_correct, margin, recall_at
from tokenization.programs import ProgramError, execute, finqa_rows, format_program, parse_program, program_tokens

TABLE = [
    ["", "2021", "2020", "2019"],
    ["fees", "1", "1", "1"],
    ["gain ( loss ) , net", "$ -32 ( 32 )", "$ 50", "12"],
    ["fees", "4", "5", "9"],
    ["margin", "10% ( 10 % )", "20% ( 20 % )", "60% ( 60 % )"],
    ["notes", "n/a", "1", "2"],
]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("add(0.1, 0.2)", Fraction(3, 10)),
        ("subtract(120, 96), divide(#0, 96)", Fraction(1, 4)),
        ("multiply(1,500, 4%)", 60),
        ("multiply(-.5, const_m1)", Fraction(1, 2)),
        ("divide(const_1, const_2), exp(81, #0)", 9),
        ("greater(3, 2)", "yes"),
        ("greater(2, 2)", "no"),
        ("table_sum(gain ( loss ) , net, none)", 30),
        ("table_min(gain ( loss ) , net, none), add(#0, const_100)", 68),
        ("table_max(fees, none)", 9),  # the last row of that name
        ("table_average(margin, none)", Fraction(3, 10)),
    ],
)
def test_the_ten_operators(program, expected):
    steps = parse_program(program)
    assert execute(steps, finqa_rows(TABLE)) == expected
    assert format_program(steps) == program


@pytest.mark.parametrize(
    "program",
    [
        "",
        "add(1)",
        "modulo(1, 2)",
        "add(1, 2) and more",
        "add(#0, 1)",
        "add(one, 2)",
        "divide(1, 0)",
        "exp(9, 999999999)",
        "greater(2, 1), add(#0, 1)",
        "table_sum(absent, none)",
        "table_sum(notes, none)",
    ],
)
def test_a_program_without_a_value_is_an_error_and_a_wrong_answer(program):
    with pytest.raises(ProgramError):
        execute(parse_program(program), finqa_rows(TABLE))
    assert not is_execution_correct(program, TABLE, 3.0)


def test_predictions_are_written_as_finqa_reads_them():
    assert program_tokens(parse_program("subtract(7, 5), divide(#0, 5)")) == (
        ["subtract(", "7", "5", ")", "divide(", "#0", "5", ")", "EOF"]
    )


def test_execution_is_compared_at_five_decimals():
    assert is_execution_correct("divide(1, 3)", [], 0.33333)
    assert not is_execution_correct("divide(1, 3)", [], 0.3333)
    assert not is_execution_correct("divide(1, 3)", [], "yes")
    assert not is_execution_correct("greater(1, 0)", [], 1.0)


@pytest.mark.parametrize(
    ("predicted", "gold", "same"),
    [
        ("add(3, 2)", "add(2, 3)", True),
        ("divide(6, 4), divide(2, 4), subtract(#0, #1)", "subtract(6, 2), divide(#0, 4)", True),
        ("subtract(3, 2)", "subtract(2, 3)", False),
        ("add(2, 2)", "multiply(2, 2)", False),
        ("divide(5, 100)", "divide(5, const_100)", False),
        ("greater(3, 2)", "subtract(3, 2)", False),
        ("table_sum(a, none)", "table_max(a, none)", False),
        ("add(#3, 2)", "add(2, 3)", False),
    ],
)
def test_program_accuracy_is_symbolic(predicted, gold, same):
    assert is_program_correct(predicted, gold) is same


def test_recall_and_interval():
    assert recall_at(3, ["text_1", "text_1", "table_2", "text_4", "table_5"], {"text_4", "table_5"}) == 0.5
    assert margin([1] * 50 + [0] * 50) == pytest.approx(0.098)


@pytest.mark.skipif("REAL4MWP_DATA" not in os.environ, reason="needs FinQA")
@pytest.mark.parametrize(("split", "size"), [("train", 6251), ("dev", 883), ("test", 1147)])
def test_every_gold_program_gives_its_answer(split, size):
    records = load_finqa(split, os.environ["REAL4MWP_DATA"])
    assert sum(is_execution_correct(r["qa"]["program"], r["table"], r["qa"]["exe_ans"]) for r in records) == size
