import pandas as pd
import pytest

from tokenization.fact_features import PageIndex, Query, sentence_years
from tokenization.facts import Page, canonical, canonical_cell, split_sentences
from tokenization.reports import read_page

ROWS = [["", "2021", "2020"], ["Revenue", "$1,200", "$960"], ["Net income", "(32)", "50"], ["Other", "—", "4.5%"]]


@pytest.mark.parametrize(
    ("person", "finqa"),
    [
        ("Sales were $5,735.2 million, up 4.5%.", "sales were $ 5735.2 million , up 4.5% ( 4.5 % ) ."),
        ("A loss of $(32) (in Millions)", "a loss of $ -32 ( 32 ) ( in millions )"),
        ("The company’s debt at December 31 2018", "the company 2019s debt at december 312018"),
        ("fell to −7", "fell to -7 ( 7 )"),
    ],
)
def test_a_persons_spelling_and_finqas_agree(person, finqa):
    assert canonical(person) == canonical(finqa)


def test_numbers_survive():
    assert canonical("some 132000 users in 2014-2015, or .5%") == "some 132000 users in 2014 - 2015 , or .5%"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("(32)", "-32"),
        ("$ (1,234.5)", "$ -1234.5"),
        ("($7)", "$ -7"),
        ("-$7", "$ -7"),
        ("(2.5)%", "-2.5%"),
        ("(2.5%)", "-2.5%"),
        ("12 (1)", "12 ( 1 )"),
        ("€1.234,50", "$ 1234.50"),
        ("1\u202f234", "1234"),
        ("₹1,23,456", "$ 123456"),
        ("1.5E+06", "1500000"),
        ("32-", "-32"),
        ("1,234", "1234"),
        ("—", ""),
        ("$ -", ""),
        ("N/A", ""),
    ],
)
def test_cells(cell, expected):
    assert canonical_cell(cell) == expected


def test_cell_facts_keep_their_spans():
    page = Page(ROWS)
    first, second = page.cell_facts(2)
    assert (first.key, first.text) == ("table_2", "the net income of 2021 is -32")
    assert [second.span_text(role) for role in ("row_name", "column_name", "value")] == ["net income", "2020", "50"]
    assert [fact.column for fact in page.cell_facts(3)] == [2]
    assert page.row_fact(1).text == "revenue | $ 1200 | $ 960"
    assert page.row_values(2) == [-32, 50]


def test_a_table_without_a_header_keeps_its_first_row():
    assert Page([["Cash", "$5"], ["Debt", "7"]]).cell_facts(0)[0].text == "the cash is $ 5"


def test_sentences_are_numbered_across_the_table():
    page = Page.from_finqa({"pre_text": ["a .", "b ."], "post_text": ["c ."], "table": []})
    assert [fact.key for fact in page.sentence_facts()] == ["text_0", "text_1", "text_2"]
    assert split_sentences("Acme Inc. Europe earned $1.5 million. It grew.\n\nNotes") == (
        ["Acme Inc. Europe earned $1.5 million.", "It grew.", "Notes"]
    )


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        [["Acme results"], [], [None, "", ""], *ROWS],
        [[None, *row] for row in [["Acme results", "", ""], *ROWS]],
        pd.DataFrame(ROWS[1:], columns=["Unnamed: 0", 2021, 2020.0]),
        pd.DataFrame(ROWS),
        pd.DataFrame([row[1:] for row in ROWS[1:]], columns=[2021, 2020], index=[row[0] for row in ROWS[1:]]),
        [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]],
        {column[0]: list(column[1:]) for column in zip(*ROWS, strict=True)},
    ],
)
def test_tables_as_people_hold_them(table):
    assert read_page(table).table == ROWS


def test_titles_and_two_line_headers():
    page = read_page([["Sales", "", ""], ["", "Europe", ""], ["Item", "2021", "2020"], ["Tea", 1e-5, float("nan")]])
    assert page.title == "Sales"
    assert page.table == [["Item", "Europe 2021", "Europe 2020"], ["Tea", "0.00001", ""]]


def test_years_down_the_side_are_put_across():
    assert read_page(pd.DataFrame({"Year": [2020, 2021], "Sales": [5, 7]})).row_values(1) == [5, 7]


def test_mixed_scales_are_spelt_out():
    assert Page([["", "a", "b"], ["Tea", "$1.2 million", "$900K"]]).row_values(1) == [1_200_000, 900_000]


def test_a_total_column_is_not_summed_again():
    assert Page([["", "Q1", "Q2", "Total"], ["Tea", "5", "7", "12"]]).row_values(1) == [5, 7]


@pytest.mark.parametrize("table", [5, ["a", "b"], {"a": 1}])
def test_what_is_no_table_is_refused(table):
    with pytest.raises(TypeError, match="a table is"):
        read_page(table)


def test_amounts_find_their_years_and_totals_are_marked():
    words = canonical("Fees were $5 and $7 at June 30, 2020 and 2021, respectively").split()
    years = dict(zip(words, sentence_years(words), strict=True))
    assert (years["5"], years["7"], years["30"]) == (2020, 2021, 0)
    assert PageIndex(Page([["", "x"], ["a", "2"], ["b", "3"], ["c", "5"]])).totals[1:, 1].tolist() == [1, 1, 2]


def test_a_long_table_is_cut_to_a_shortlist():
    rows = [["", "2021"], *([f"Store {number}", str(number)] for number in range(1000, 2000))]
    units = Query("sales of store 1700", PageIndex(Page(rows))).shortlist(5, 5)
    assert len(units) <= 6
    assert {0, 701} <= set(units)
