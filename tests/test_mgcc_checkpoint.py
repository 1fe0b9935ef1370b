"""The shipped checkpoint, on a model-written page that is spelt as a person would spell it."""

import csv
from pathlib import Path

import pandas as pd
import pytest
from transformers import pipeline

import modeling_real  # noqa: F401

CHECKPOINT = Path(__file__).parents[1] / "mgcc-finqa"
TABLE = [
    ["Acme Corp. income statement", "", "", ""],
    ["(in millions)", "2015", "2014", "2013"],
    ["Revenue", "$1,250", "$1,000", "$900"],
    ["Cost of sales", "700", "600", "560"],
    ["Research and development", "41", "38", "—"],
    ["Net income (loss)", "(32)", "50", "75"],
]
TEXT = "The company opened 12 stores. Rent expense was $14.5 million in 2015, up from $11.6 million in 2014."
CHANGE = "What was the percentage change in revenue from 2014 to 2015?"


@pytest.fixture(scope="module")
def qa():
    return pipeline("table-numerical-qa", model=str(CHECKPOINT))


def test_it_fits_in_25_megabytes():
    assert sum(path.stat().st_size for path in CHECKPOINT.iterdir() if path.is_file()) <= 25_000_000


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (CHANGE, "25%"),
        ("What was the change in net income from 2014 to 2015?", "-82"),
        ("What was the average revenue from 2013 to 2015?", "1,050"),
        ("What was cost of sales as a percentage of revenue in 2014?", "60%"),
        ("Was revenue higher in 2015 than in 2014?", "yes"),
        ("What was the percentage increase in rent expense from 2014 to 2015?", "25%"),
    ],
)
def test_plain_questions(qa, question, answer):
    assert qa(question, table=TABLE, text=TEXT)["answer"] == answer


def test_rows_frames_files_and_finqas_spelling_agree(qa, tmp_path):
    expected = qa(CHANGE, table=TABLE)
    assert (expected["value"], expected["program"]) == (0.25, "subtract(1250, 1000), divide(#0, 1000)")
    assert [item["text"] for item in expected["evidence"]] == ["Revenue, 2015: $1,250", "Revenue, 2014: $1,000"]
    with open(tmp_path / "report.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(TABLE)
    pd.DataFrame(TABLE).to_excel(tmp_path / "report.xlsx", header=False, index=False)
    for table in (tmp_path / "report.csv", str(tmp_path / "report.xlsx"), pd.read_csv(tmp_path / "report.csv")):
        assert qa(question=CHANGE, table=table) == expected
    spelt = {"$1,250": "$ 1250", "$1,000": "$ 1000", "(32)": "-32 ( 32 )", "—": "-", "(in millions)": "( in millions )"}
    finqa = qa(CHANGE.lower(), table=[[spelt.get(cell, cell.lower()) for cell in row] for row in TABLE])
    assert finqa["confidence"] == expected["confidence"]


def test_years_down_the_side(qa):
    result = qa(
        "What were the highest sales?", table={"Year": [2020, 2021, 2022], "Sales": [12, 19, 15], "Staff": [40, 48, 55]}
    )
    assert result["value"] == 19
    assert result["evidence"][1] == {
        "fact": "table_2",
        "text": "2021, Sales: 19",
        "row": "2021",
        "column": "Sales",
        "cell": "19",
    }


def test_a_column_is_summed(qa):
    table = {"Item": [f"Part {n}" for n in range(20)], "Price": list(range(100, 120))}
    assert qa("What is the total price?", table=table)["value"] == 2190


@pytest.mark.parametrize("earlier", ["—", "0"])
def test_no_answer_is_made_up_from_an_empty_cell_or_a_zero(qa, earlier):
    with pytest.raises(ValueError, match="no usable number"):
        qa(CHANGE, table=[["", "2015", "2014"], ["Revenue", "500", earlier]])


def test_a_row_is_found_among_a_thousand(qa):
    table = [["", "2021", "2020"], *([f"Store {n}", f"${7 * n + 900:,}", f"${5 * n + 800:,}"] for n in range(1000))]
    assert qa("What was the change for store 700 from 2020 to 2021?", table=table)["value"] == 1500
