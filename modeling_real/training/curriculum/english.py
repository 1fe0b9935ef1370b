"""English problems from the templates in `templates/english`, to train on before a small English data set."""

import random
import re

from .language import Block, all_blocks

_NUMERALS = "two three four five six seven eight nine ten eleven twelve".split()


def write_problem(block: Block, index: int, rng: random.Random) -> tuple[str, str]:
    story, asked, equation = block.write(index, rng)
    text = " ".join(f"{story} {asked}".split())
    if rng.random() < 0.1:
        text = re.sub(r"(?<= )([2-9]|1[0-2])(?= [a-z])", lambda number: _NUMERALS[int(number[0]) - 2], text)
    return re.sub(r"(?:^|(?<=[.?!] ))[a-z]", lambda letter: letter[0].upper(), text), equation


def draw_problems(count: int, seed: int) -> list[tuple[str, str]]:
    """(question, equation), with every question of every block equally likely."""
    rng = random.Random(seed)
    questions = [(block, index) for block in all_blocks("english") for index in range(len(block.questions))]
    return [write_problem(*rng.choice(questions), rng) for _ in range(count)]
