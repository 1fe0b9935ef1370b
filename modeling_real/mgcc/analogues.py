"""REAL's recall, for the generator: the nearest solved question, with the outline of its program."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tokenization.fact_features import Query
from tokenization.facts import is_number
from tokenization.programs import CONSTANTS, TABLE_OPERATORS, Program

from .examples import Example

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth".split()


def outline(program: Program) -> str:
    """The program without its page: "subtract first second ; divide result second"."""
    names: dict[str, str] = {}

    def name(operand: str) -> str:
        if operand.startswith("#") or operand in CONSTANTS:
            return "result" if operand.startswith("#") else operand.replace("const_", "constant ")
        return names.setdefault(operand, _ORDINALS[len(names) % len(_ORDINALS)])

    return " ; ".join(
        operator.replace("_", " ") if operator in TABLE_OPERATORS else f"{operator} {name(first)} {name(second)}"
        for operator, first, second in program
    )


def _terms(question: str) -> set[str]:
    words = ["0" if is_number(word) else word for word in question.split()]
    return {*words, *map(" ".join, pairwise(words))}


class QuestionMemory:
    """Cosine over TF-IDF of words and word pairs, with numbers masked."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self.pages = np.array([id(example.query.index) for example in examples])
        terms = [_terms(example.query.question) for example in examples]
        counts = Counter(term for row in terms for term in row)
        self.weights = {term: math.log(1 + len(examples) / count) ** 2 for term, count in counts.items()}
        self.norms = np.sqrt([sum(self.weights[term] for term in row) or 1.0 for row in terms])
        postings = defaultdict(list)
        for number, row in enumerate(terms):
            for term in row:
                postings[term].append(number)
        self.postings = {term: np.array(numbers) for term, numbers in postings.items()}

    def recall(self, query: Query) -> str:
        """Never a question on the same page: in use there is none."""
        scores = np.zeros(len(self.examples))
        for term in sorted(_terms(query.question) & self.postings.keys()):
            scores[self.postings[term]] += self.weights[term]
        nearest = self.examples[int(np.where(self.pages == id(query.index), -1, scores / self.norms).argmax())]
        return f"{outline(nearest.program)} : {nearest.query.question}"
