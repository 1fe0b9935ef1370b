"""Extra training questions, made by template from the training pages: changes, shares, sums, comparisons.

They cover the plain wordings that people use and FinQA has few of, and they keep a loss's minus sign.
"""

import random
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tokenization.fact_features import PageIndex, Query, is_day, last_year, sentence_years
from tokenization.facts import amount_of, canonical, is_number, number_value, year_of
from tokenization.programs import parse_program

from .examples import Example

# {x} is an item, {a} and {b} are years, {0} and {1} their amounts.
OVER_TIME = {
    "subtract({1}, {0}), divide(#0, {0})": [
        "what was the percentage change in {x} from {a} to {b}?",
        "by what percent did {x} grow between {a} and {b}?",
        "what is the growth rate of {x} in {b} compared with {a}?",
        "by what percentage did {x} change from {a} to {b}?",
        "% change in {x}, {a} to {b}",
        "what was the percent increase in {x} from {a} to {b}?",
    ],
    "subtract({1}, {0})": [
        "what was the change in {x} from {a} to {b}?",
        "by how much did {x} increase from {a} to {b}?",
        "how much did {x} increase from {a} to {b}?",
        "how much did {x} change between {a} and {b}?",
        "how much higher was {x} in {b} than in {a}?",
        "how much more {x} was there in {b} than in {a}?",
        "what is the difference between {x} in {b} and in {a}?",
    ],
    "subtract({0}, {1})": [
        "how much lower was {x} in {b} than in {a}?",
        "by how much did {x} fall from {a} to {b}?",
        "by how much did {x} decrease from {a} to {b}?",
    ],
    "add({0}, {1})": [
        "what was the total {x} in {a} and {b}?",
        "what is the sum of {x} for {b} and {a}?",
        "what was {x} in {a} and {b} combined?",
    ],
    "add({0}, {1}), divide(#0, const_2)": [
        "what was the average {x} in {a} and {b}?",
        "what is the mean of {x} for {b} and {a}?",
    ],
    "divide({1}, {0})": [
        "what is the ratio of {x} in {b} to {a}?",
        "how many times larger was {x} in {b} than in {a}?",
    ],
    "divide({0}, {1})": ["what was the ratio of {x} in {a} to {x} in {b}?"],
    "greater({1}, {0})": ["was {x} higher in {b} than in {a}?", "did {x} increase from {a} to {b}?"],
    "greater({0}, {1})": [
        "was {x} in {a} greater than in {b}?",
        "did {x} decrease from {a} to {b}?",
        "was {x} lower in {b} than in {a}?",
    ],
}
# {x} and {y} are items, {t} is " in 2015" or nothing.
BETWEEN_ITEMS = {
    "divide({0}, {1})": [
        "what is the ratio of {x} to {y}{t}?",
        "what was {x} as a percentage of {y}{t}?",
        "what was the {x} to {y} ratio{t}?",
        "what were {x} per {y}{t}?",
        "what percentage of {y}{t} is {x}?",
        "what percent of {y} was {x}{t}?",
        "what share of {y}{t} came from {x}?",
    ],
    "subtract({0}, {1})": [
        "what is the difference between {x} and {y}{t}?",
        "how much larger was {x} than {y}{t}?",
        "what is {x} minus {y}{t}?",
    ],
    "add({0}, {1})": [
        "what is the sum of {x} and {y}{t}?",
        "what were {x} and {y} combined{t}?",
        "what was the total of {x} and {y}{t}?",
    ],
    "greater({0}, {1})": ["was {x} greater than {y}{t}?", "did {x} exceed {y}{t}?"],
    "greater({1}, {0})": ["was {x} less than {y}{t}?"],
}
# {p} is " from 2013 to 2015" or the like.
WHOLE_ROWS = {
    "table_average": ["what was the average {x}{p}?"],
    "table_sum": ["what was the total {x}{p}?", "what is the sum of {x}{p}?"],
    "table_max": ["what was the highest {x}{p}?", "what is the maximum {x}{p}?", "what was the largest {x}{p}?"],
    "table_min": ["what was the lowest {x}{p}?", "what is the minimum {x}{p}?", "what was the smallest {x}{p}?"],
}
LOOK_UPS = ["what was {x}{t}?", "how much was {x}{t}?", "what were the {x}{t}?"]
_SUBJECT = re.compile(r"(?:the |our )?([a-z ]{6,60}?) (?:was|were|totaled|amounted to) (?:approximately )?\$")


class Figure(NamedTuple):
    item: str
    year: int
    amount: str
    unit: int
    column: int
    heading: str = ""  # the column's name, where no year tells the columns apart


def _key(figure: Figure) -> tuple[str, int, str]:
    return figure.item, figure.year, figure.heading


def _when(figure: Figure) -> str:
    return f" in {figure.year or figure.heading}" if figure.year or figure.heading else ""


def _name(text: str) -> str:
    words = re.sub(r"\( .*? \)", "", text).split()
    return " ".join(word for word in words if word.isalpha() or word in "&-")


def _figures(index: PageIndex) -> list[Figure]:
    """The amounts that an item and a year identify. Either side of the table may hold the years, or neither."""
    page, figures = index.page, []
    for row in range(int(page.has_header), index.rows):
        for column in range(1, page.width):
            amount = amount_of(page.cells[row][column])
            down, across = page.row_names[row], page.column_names[column]
            if amount and amount not in ("2013", "2014"):  # FinQA's spelling of a dash
                if last_year(across) or not last_year(down):
                    heading = across if page.width > 2 and not last_year(across) else ""
                    figures.append(Figure(_name(down), last_year(across), amount, row, column, heading))
                else:
                    figures.append(Figure(_name(across), last_year(down), amount, row, column))
    for unit, fact in enumerate(index.sentences, index.rows):
        if subject := _SUBJECT.match(fact.text):
            words = fact.text.split()
            for i, (word, year) in enumerate(zip(words, sentence_years(words), strict=True)):
                if year and is_number(word) and not year_of(word) and not is_day(words, i):
                    figures.append(Figure(subject[1], year, word, unit, -1))
    keys = Counter(_key(figure) for figure in figures)
    return [figure for figure in figures if figure.item and keys[_key(figure)] == 1]


def _series_drill(series: Sequence[Figure], index: PageIndex, rng: random.Random) -> tuple[str, str]:
    whole = (
        len({figure.unit for figure in series}) == 1 and len(series) == index.page.width - 1 and series[0].column > 0
    )
    operator = rng.choice(list(WHOLE_ROWS) if whole else ["table_average", "table_sum"])
    periods = [f" from {series[0].year} to {series[-1].year}", f" over {series[0].year}-{series[-1].year}"]
    period = rng.choice(periods + [" over the period", " across all years", ""] * whole)
    question = rng.choice(WHOLE_ROWS[operator]).format(x=series[0].item, p=period)
    if whole:
        return question, f"{operator}({index.page.table[series[0].unit][0]}, none)"
    return question, _sum(series, average=operator == "table_average")


def _sum(figures: Sequence[Figure], average: bool) -> str:
    steps = [f"add({f'#{k - 1}' if k else figures[0].amount}, {figure.amount})" for k, figure in enumerate(figures[1:])]
    return ", ".join(steps + [f"divide(#{len(steps) - 1}, const_{len(figures)})"] * average)


def _undated_drill(
    first: Figure, figures: Sequence[Figure], index: PageIndex, rng: random.Random
) -> tuple[str, str, list[Figure]] | None:
    """Columns such as Q1 and Q2 take the place of years; or a short column without a total is summed."""
    page = index.page
    column = [f for f in figures if f.column == first.column]
    name = _name(page.column_names[first.column])
    if (
        name
        and 3 <= len(column) == index.rows - 1 <= 5
        and not any("total" in f.item for f in column)
        and (index.totals[:, first.column] % 2).all()
    ):
        average = rng.random() < 0.5
        return (
            f"what is the {'average' if average else 'total'} {name}{rng.choice(['', ' overall', ' across all'])}?",
            _sum(column, average),
            column,
        )
    row = [f for f in figures if f.unit == first.unit and f.heading]
    if len(row) < 2:
        return None
    used = sorted(rng.sample(row, 2), key=lambda f: f.column)[:: rng.choice([1, 1, -1])]
    program, question = rng.choice([(program, q) for program, questions in OVER_TIME.items() for q in questions])
    return (
        question.format(x=first.item, a=used[0].heading, b=used[1].heading),
        program.format(used[0].amount, used[1].amount),
        used,
    )


def make_drill(index: PageIndex, rng: random.Random) -> Example | None:
    """A random question on this page, or None if the page has nothing to ask about."""
    if "figures" not in index.encoded:
        index.encoded["figures"] = _figures(index)
    figures: list[Figure] = index.encoded["figures"]
    if not figures:
        return None
    first = rng.choice(figures)
    series = sorted((f for f in figures if f.item == first.item and f.year and first.year), key=lambda f: f.year)
    peers = [f for f in figures if f.year == first.year and f is not first and f.column > 0 and first.column > 0]
    peers = [f for f in peers if f.item != first.item and (f.column == first.column or f.unit == first.unit)]
    draw = rng.random()
    if draw > 0.96:  # every program has a step, so a figure that is only looked up is multiplied by one
        used, program = [first], f"multiply({first.amount}, const_1)"
        question = rng.choice(LOOK_UPS).format(x=first.item, t=_when(first))
    elif len(series) >= 3 and draw < 0.22:
        length = min(5, rng.choice([len(series), rng.randint(3, len(series))]))
        used = series[rng.randint(0, len(series) - length) :][:length]
        question, program = _series_drill(used, index, rng)
    elif not first.year and draw < 0.45 and (drill := _undated_drill(first, figures, index, rng)):
        question, program, used = drill
    elif len(series) > 1 and (draw < 0.7 or not peers):
        used = sorted(rng.sample(series, 2), key=lambda f: f.year)
        program, question = rng.choice([(program, q) for program, questions in OVER_TIME.items() for q in questions])
        question = question.format(x=first.item, a=used[0].year, b=used[1].year)
        program = program.format(used[0].amount, used[1].amount)
    elif peers:
        used = [first, rng.choice(peers)]
        program, question = rng.choice(
            [(program, q) for program, questions in BETWEEN_ITEMS.items() for q in questions]
        )
        if "share" in question or "percent" in question:  # a part is smaller than its whole
            used.sort(key=lambda figure: abs(number_value(figure.amount)))
        question = question.format(x=used[0].item, y=used[1].item, t=_when(first))
        program = program.format(used[0].amount, used[1].amount)
    else:
        return None
    return Example(Query(canonical(question), index), parse_program(program), sorted({figure.unit for figure in used}))
