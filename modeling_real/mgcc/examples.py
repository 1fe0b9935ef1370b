"""FinQA's records as training examples, and a gold program as the decoder's actions."""

import json
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from tokenization.fact_features import PageIndex, Query
from tokenization.facts import Page, canonical, is_number, number_value
from tokenization.programs import CONSTANTS, TABLE_OPERATORS, Program, ProgramError, Step, operand_value, parse_program
from tokenization.tokenization_mgcc import MAX_STEPS, NO_PERCENT, SYMBOLS, WHOLE_ROW, Encoding

Record = Mapping[str, Any]


@dataclass
class Example:
    query: Query
    program: Program
    gold: list[int]  # the supporting units
    analogue: str | None = None


def page_indexes(records: Iterable[Record]) -> list[PageIndex]:
    """One index a record, shared between the questions on the same page."""
    known: dict[str, PageIndex] = {}
    indexes = []
    for record in records:
        page = Page.from_finqa(record)
        key = json.dumps([page.table, page.sentences])
        if key not in known:
            known[key] = PageIndex(page)
        indexes.append(known[key])
    return indexes


def _is_literal(operator: str, operand: str) -> bool:
    return operator not in TABLE_OPERATORS and not operand.startswith("#")


def operand_sizes(program: Program) -> set[Fraction]:
    """The magnitudes of the numbers that a program takes from the page."""
    literals = [operand for step in program for operand in step[1:] if _is_literal(step.operator, operand)]
    return {abs(operand_value(operand)) for operand in literals if operand not in CONSTANTS}


def unit_sizes(index: PageIndex, unit: int) -> set[Fraction]:
    text = " ".join(index.page.cells[unit]) if unit < index.rows else index.sentence(unit).text
    return {abs(number_value(form)) for word in text.split() if is_number(word) for form in (word, word.rstrip("%"))}


def _has_stray_constant(example: Example) -> bool:
    """Some of FinQA's averages read `add(#1, const_3), divide(#2, const_2)`. They would teach a wrong formula."""
    added = {operand for step in example.program if step.operator in ("add", "subtract") for operand in step[1:]}
    stray = {CONSTANTS[operand] for operand in added & CONSTANTS.keys()} - {1, 100}
    return bool(stray) and bool(stray.difference(*(unit_sizes(example.query.index, unit) for unit in example.gold)))


def make_example(record: Record, index: PageIndex) -> Example | None:
    """None for a record that cannot be learnt from. Of `gold_inds` only the keys are read."""
    qa = record["qa"]
    query = Query(canonical(qa["question"]), index)
    gold = [unit for unit, key in enumerate(index.keys) if key in qa["gold_inds"]]
    try:
        program = parse_program(qa["program"])
        operands = operand_sizes(program)
    except ProgramError:
        return None
    # The labels often leave out the first row of a table that has no header.
    missing = operands.difference(*(unit_sizes(index, unit) for unit in gold))
    if index.rows and not index.page.has_header and missing & unit_sizes(index, 0):
        gold = [0, *gold]
    # A percentage is a plain ratio, as in nine of FinQA's programs in ten.
    if (
        len(program) > 1
        and program[-2].operator == "divide"
        and program[-1] == ("multiply", f"#{len(program) - 2}", "const_100")
    ):
        program = program[:-1]
    example = Example(query, program, gold)
    return example if gold and len(program) <= MAX_STEPS and not _has_stray_constant(example) else None


def _operand_actions(step: Step, operand: str, example: Example, encoding: Encoding) -> list[int]:
    """Every action that stands for `operand`."""
    candidates = list(enumerate(encoding.candidates, len(SYMBOLS)))
    if step.operator in TABLE_OPERATORS and operand is step.first:
        return [action for action, c in candidates if c.reading == WHOLE_ROW and c.text == operand][-1:]
    if not _is_literal(step.operator, operand):
        return [SYMBOLS.index(operand)] if operand in SYMBOLS else []
    value = operand_value(operand)
    equal = [(action, c) for action, c in candidates if c.reading != WHOLE_ROW and number_value(c.text) == value]
    constants = [SYMBOLS.index(name) for name, constant in CONSTANTS.items() if constant == value]
    supported = [action for action, c in equal if c.unit < 0 or c.unit in example.gold]
    if constants:
        return supported + (constants if operand in CONSTANTS or not supported else [])
    # A long number found twice is one figure printed twice; a short one is a coincidence.
    distinctive = len(operand.replace(".", "").strip("-%0")) >= 3
    return [a for a, c in equal if a in supported or not supported or (distinctive and not c.reading & NO_PERCENT)]


def _order_operands(steps: list[list[list[int]]], program: Program) -> None:
    """Put the operands of sums and products in one order: results, the page's numbers as they come, constants."""

    def order(actions: list[int]) -> tuple[int, int]:
        first = actions[0]
        return (1 if first >= len(SYMBOLS) else 0 if SYMBOLS[first].startswith("#") else 2, first)

    for step, (operator, _, _) in zip(steps, program, strict=True):
        if operator in ("add", "multiply"):
            step[1:] = sorted(step[1:], key=order)
    chain = [(0, 1), (0, 2)] if program[0].operator == "add" else []
    for k in range(1, len(program)):
        reused = sum(step[1:].count(f"#{k - 1}") for step in program) != 1
        if not chain or reused or program[k].operator != "add" or steps[k][1] != [SYMBOLS.index(f"#{k - 1}")]:
            break
        if order(steps[k][2])[0] == 0:
            break
        chain.append((k, 2))
    for (k, slot), actions in zip(chain, sorted((steps[k][slot] for k, slot in chain), key=order), strict=True):
        steps[k][slot] = actions


def program_actions(example: Example, encoding: Encoding) -> list[list[int]] | None:
    """For each place of the program, its end included, the right actions. None if an operand is not in the input."""
    steps = [
        [[SYMBOLS.index(step.operator)], *(_operand_actions(step, operand, example, encoding) for operand in step[1:])]
        for step in example.program
    ]
    if not all(actions for step in steps for actions in step):
        return None
    _order_operands(steps, example.program)
    return [actions for step in steps for actions in step] + [[0]]


def contrast_labels(encoding: Encoding, targets: Sequence[Sequence[int]], rng: random.Random) -> list[dict[int, int]]:
    """For each view, segment → 1 (supporting cell) or 0 (distractor): at most 20 and 10, sampled.

    The supporting cells hold the program's operands. A distractor that reads the same as one of them in a view
    (the same row name, say) is left out of that view.
    """
    pointed = [
        encoding.candidates[action - len(SYMBOLS)]
        for actions in targets
        for action in actions
        if action >= len(SYMBOLS)
    ]
    places = {(c.unit, c.column) for c in pointed if c.column >= 0}
    whole_rows = {c.unit for c in pointed if c.reading == WHOLE_ROW}
    cells = {segment: piece.fact for segment, piece in enumerate(encoding.pieces) if piece.fact.column >= 0}
    supporting = [s for s, cell in cells.items() if (cell.row, cell.column) in places or cell.row in whole_rows]
    labels = []
    for role in (None, "row_name", "column_name", "value"):
        texts = {s: cell.span_text(role) if role else cell.text for s, cell in cells.items()} if supporting else {}
        positives = [s for s in supporting if texts[s]]
        taken = {texts[s] for s in supporting} | {""}
        negatives = [s for s, text in texts.items() if text not in taken]
        labels.append(
            dict.fromkeys(rng.sample(positives, min(20, len(positives))), 1)
            | dict.fromkeys(rng.sample(negatives, min(10, len(negatives))), 0)
        )
    return labels
