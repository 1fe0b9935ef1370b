"""Read template files, and draw problems from their blocks."""

import math
import operator
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from pathlib import Path

from tokenization.equation_parser import parse_expression
from tokenization.equations import Equation, EquationError, evaluate, to_infix
from tokenization.quantities import format_number

from .wording import NAMES, write_discount, write_fraction, write_tenths

TEMPLATES = Path(__file__).parent / "templates"
NO_ANSWER = "none"

_CHOICE = re.compile(r"\[([^][]*)\]")
_FIELD = re.compile(r"\{([A-Za-z]\w*(?:\.\d+)?)\}")
_NAME = re.compile(r"[a-z]\w*(?:\.\d+)?\b(?!\()")
_RANGE = re.compile(r"(pct)?([\d.]+?)\.\.([\d.]+)(?:\*([\d.]+))?")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, "!=": operator.ne, "==": operator.eq}
_COMPARISONS |= {">": operator.gt, "<": operator.lt}
_LETTERS = "abcdfghijklmnopqrstuvwyz"
_MAX_DRAWS = 300


@cache
def _compile(expression: str) -> tuple[Equation, dict[str, str]]:
    """Parse once, with each variable as one letter."""
    letters: dict[str, str] = {}
    text = _NAME.sub(lambda name: letters.setdefault(name[0], _LETTERS[len(letters)]), expression)
    return parse_expression(text), {letter: name for name, letter in letters.items()}


@cache
def _range(spec: str) -> tuple[bool, int, int, Fraction] | None:
    if not (match := _RANGE.fullmatch(spec)):
        return None
    percent, low, high, multiple = match.groups()
    places = 10 ** max(len(bound.partition(".")[2]) for bound in (low, high))
    step = Fraction(multiple or 1) / places / (100 if percent else 1)
    return bool(percent), int(Fraction(low) * places), int(Fraction(high) * places), step


@dataclass
class Draw:
    """One choice of a block's variables: how each is printed, and the values of those that are numbers."""

    texts: dict[str, str] = field(default_factory=dict)
    values: dict[str, Fraction] = field(default_factory=dict)
    shown: dict[Fraction, str] = field(default_factory=dict)
    entries: dict[str, str] = field(default_factory=dict)
    roughness: int = 0

    def set(self, name: str, value: Fraction, text: str = "", shown: str = "") -> None:
        self.values[name], self.texts[name] = value, text or format_number(value)
        if shown:
            self.shown[value] = shown

    def set_entry(self, name: str, entry: str) -> None:
        self.entries[name] = entry
        parts = [entry] if re.fullmatch(r"\d+/\d+", entry) else entry.split("/")
        for index, text in enumerate(parts):
            for key in (f"{name}.{index}", name) if index == 0 else (f"{name}.{index}",):
                self.texts[key] = text
                if re.fullmatch(r"\d+([./]\d+)?%?", text):
                    self.values[key] = Fraction(text.rstrip("%")) / (100 if "%" in text else 1)

    def fill(self, text: str) -> str:
        return _FIELD.sub(lambda match: self.texts[match[1]], text)

    def equation(self, expression: str) -> Equation:
        symbols, names = _compile(self.fill(expression))
        return tuple(self.values[names[s]] if isinstance(s, str) and s in names else s for s in symbols)

    def compute(self, expression: str) -> Fraction:
        value = evaluate(self.equation(expression))
        if value < 0:
            raise EquationError("negative")
        self.roughness += (value.denominator > 1) + 2 * bool(1000 % value.denominator) + 4 * (value == 0)
        return value

    def holds(self, condition: str) -> bool:
        left, sign, right = re.split("(>=|<=|!=|==|>|<)", condition)
        return bool(_COMPARISONS[sign](evaluate(self.equation(left)), evaluate(self.equation(right))))


@dataclass
class Block:
    """Variables, alternative stories and alternative questions, each question with its equation."""

    name: str
    variables: list[tuple[str, str]]
    conditions: list[str]
    pools: dict[str, list[str]]
    stories: list[str] = field(default_factory=list)
    questions: list[tuple[str, str]] = field(default_factory=list)

    def _declare(self, draw: Draw, name: str, spec: str, used: set[tuple[str, str]], rng: random.Random) -> None:
        if bounds := _range(spec):
            percent, low, high, step = bounds
            count = rng.randint(low, high)
            if percent and step == Fraction(1, 100) and count - count % 5 >= low and rng.random() < 0.8:
                count -= count % 5
            text = format_number(count * step * 100) + "%" if percent else ""
            draw.set(name, count * step, text, text)
        elif spec in ("frac", "unit", "small"):
            below = rng.choice([3, 4, 5, 5, 6, 7, 8, 8, 9, 10, 12, 15, 20][spec == "small" :])
            most = {"frac": below - 1, "unit": 1, "small": below * 2 // 5}[spec]
            value = Fraction(rng.choice([n for n in range(1, most + 1) if math.gcd(n, below) == 1]), below)
            draw.set(name, value, write_fraction(value, rng), f"({value})")
        elif spec == "disc":
            value = Fraction(rng.choice([50, 60, 65, 70, 70, 75, 80, 80, 80, 85, 85, 88, 90, 90, 95]), 100)
            draw.set(name, value, write_discount(value, rng))
        elif spec == "cheng":
            value = Fraction(rng.choice([10, 15, 20, 20, 25, 30, 35, 40]), 100)
            draw.set(name, value, write_tenths(value), f"{value * 100}%")
        elif spec[0] == "@" or "|" in spec or not spec.isascii():
            entries = self.pools[spec[1:]] if spec[0] == "@" else spec.split("|")
            entry = rng.choice([entry for entry in entries if (spec, entry) not in used] or entries)
            used.add((spec, entry))
            draw.set_entry(name, entry)
        else:
            draw.set(name, draw.compute(spec))

    def draw(self, expression: str, rng: random.Random, tries: int = 3, like: Draw | None = None) -> Draw:
        """The roundest of `tries` draws that meet the conditions and give `expression` a value.

        It has the things and units of `like`, with numbers of its own.
        """
        found: list[Draw] = []
        for _ in range(_MAX_DRAWS):
            draw = Draw(dict(zip(("N", "N2", "N3"), rng.sample(NAMES, 3), strict=True)))
            used: set[tuple[str, str]] = set()
            try:
                for name, spec in self.variables:
                    if like and name not in like.values:
                        draw.set_entry(name, like.entries[name])
                    else:
                        self._declare(draw, name, spec, used, rng)
                if not all(map(draw.holds, self.conditions)):
                    continue
                if expression != NO_ANSWER:
                    draw.compute(expression)
            except EquationError:
                continue
            found.append(draw)
            if not draw.roughness or len(found) == tries:
                break
        if not found:
            raise EquationError(f"{self.name}: no draw gives {expression} a value")
        return min(found, key=lambda draw: draw.roughness)

    def write(self, index: int, rng: random.Random, tries: int = 3, story: int | None = None) -> tuple[str, str, str]:
        """A story, the question at `index`, and its equation (empty if it has no answer)."""
        question, expression = self.questions[index]
        draw = self.draw(expression, rng, tries)
        told = (rng.choice(self.stories) if story is None else self.stories[story]) if self.stories else ""
        equation = "" if expression == NO_ANSWER else to_infix(draw.equation(expression), draw.shown)
        return draw.fill(choose(told, rng)), draw.fill(choose(question, rng)), equation


def choose(text: str, rng: random.Random) -> str:
    """Pick one alternative of each `[x|y]`."""
    count = 1
    while count:
        text, count = _CHOICE.subn(lambda match: rng.choice(match[1].split("|")), text)
    return text


def read_blocks(path: Path) -> Iterator[Block]:
    pools: dict[str, list[str]] = {}
    block = None
    for number, line in enumerate([*map(str.strip, path.read_text("utf-8").splitlines()), ""], 1):
        if block and (not line or line[0] == "="):
            yield block
            block = None
        if line.startswith("@"):
            name, entries = line[1:].split(None, 1)
            pools = {**pools, name: entries.split("|")}
        elif line.startswith("="):
            declared, _, conditions = line[1:].partition(" if ")
            variables = [(part.partition("=")[0], part.partition("=")[2]) for part in declared.split()]
            block = Block(f"{path.stem}:{number}", variables, list(filter(None, conditions.split(" and "))), pools)
        elif block and line.startswith(">"):
            question, _, expression = line[1:].rpartition(" = ")
            block.questions.append((question.strip(), expression.strip()))
        elif line and line[0] != "#":
            if not block:
                raise ValueError(f"{path.name}:{number}: text outside a block")
            block.stories.append(line)


@cache
def all_blocks(folder: str = "") -> list[Block]:
    return [block for path in sorted((TEMPLATES / folder).glob("*.txt")) for block in read_blocks(path)]
