"""The REAL tokenizer: an encoder's word pieces for the words, and one slot token for each quantity."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from transformers import BatchEncoding, PreTrainedTokenizerFast

from .answers import check_answer, is_plausible, oddities, write_answer
from .equation_normaliser import normalise
from .equation_parser import invert, parse_equation, read_exercise
from .equations import Equation, EquationError, Symbol, count_operators, evaluate, to_infix, to_steps
from .links import REFINED, Marks, find_marks, link
from .quantities import Quantity, clean_text, find_quantities, format_number
from .symbols import (
    BOS,
    CLS,
    COPIED,
    FIRST_CONSTANT,
    FIRST_DIGIT,
    FIRST_LAST_DIGIT,
    FIRST_OPERATOR,
    FIRST_SLOT,
    KINDS,
    MAX_COPIED,
    MAX_QUANTITIES,
    NUM_KINDS,
    NUM_RANKS,
    NUM_SIZES,
    NUM_SYMBOLS,
    OPERATORS,
    POINT,
    SEP,
    SLOT_TOKENS,
    UNK,
    size_of,
    symbol_roles,
)

MAX_CHARACTERS = 1000
MAX_QUESTION_TOKENS = 256
MAX_EQUATION_TOKENS = 60

# A token is a row of six: its id; kind, size and rank among the problem's quantities; the id that copying it writes;
# and the constant that has a slot's value.
ID, KIND, SIZE, RANK, COPY, ALIAS = range(6)
_OPERATOR, _CONSTANT = KINDS.index("operator"), KINDS.index("constant")
_CHINESE_MARKS = str.maketrans(",?.;!×÷", "，？。，。*/")
_HAN = re.compile("[\u4e00-\u9fff]")


class Reading(NamedTuple):
    """A problem's text, read."""

    text: str  # cleaned; the quantities' spans index it
    quantities: list[Quantity]
    tokens: np.ndarray  # [length, 6]


class Solved(NamedTuple):
    """A solved problem, as the network takes an analogue."""

    question: np.ndarray  # [length, 6]
    equation: np.ndarray  # [length, 6], from [BOS] on
    copied: tuple[Fraction, ...]  # its constants that have no id


def _checked(equation: Equation, answer: str | None) -> Equation:
    if answer:
        check_answer(evaluate(equation), answer)
    return equation


def _shown(reading: Reading) -> dict[Fraction, str]:
    return {quantity.value: quantity.text for quantity in reversed(reading.quantities)}


class RealTokenizer(PreTrainedTokenizerFast):
    """Its own settings are `language`, `constants`, `variants`, `normalise_equations` and `word_links`.

    They live in `init_kwargs`: defining `__init__` here would make transformers rebuild the backend on loading.
    """

    @cached_property
    def constant_values(self) -> list[Fraction]:
        return [Fraction(text) for text in self.init_kwargs["constants"]]

    @cached_property
    def _constant_ids(self) -> dict[Fraction, int]:
        return {value: index for index, value in enumerate(self.constant_values, FIRST_CONSTANT)}

    @cached_property
    def _variants(self) -> dict[int, int]:
        return str.maketrans(*self.init_kwargs["variants"])

    @cached_property
    def _marks(self) -> Marks | None:
        return find_marks(self.get_vocab()) if self.init_kwargs.get("word_links") else None

    @property
    def plain_features(self) -> Sequence[Sequence[int]]:
        """For each id of a kind, a size and a rank, the id that stands in its place without word links."""
        return REFINED if self._marks else (range(NUM_KINDS), range(NUM_SIZES), range(NUM_RANKS))

    @property
    def symbol_roles(self) -> str:
        return symbol_roles(len(self.constant_values))

    @property
    def symbol_features(self) -> list[list[int]]:
        """Kind and size of each symbol that does not depend on the problem."""
        features = [[_OPERATOR, 0]] * NUM_SYMBOLS
        features[FIRST_CONSTANT : FIRST_CONSTANT + len(self.constant_values)] = [
            [_CONSTANT, size_of(value)] for value in self.constant_values
        ]
        return features

    def clean(self, text: str) -> str:
        """Plain forms of digits and signs, and simplified characters."""
        return clean_text(text.translate(self._variants))

    def _slotted(self, text: str) -> tuple[str, list[Quantity], str]:
        if not isinstance(text, str):
            raise ValueError(f"a problem is text, not {type(text).__name__}")
        if len(text) > MAX_CHARACTERS:
            raise ValueError(f"the problem has {len(text)} characters; the limit is {MAX_CHARACTERS}")
        text = self.clean(text)
        if not text:
            raise ValueError("the problem is empty")
        if re.search("[\ud800-\udfff\ufffd]", text):
            raise ValueError("the problem holds undecodable characters; check the encoding of its source")
        chinese = self.init_kwargs["language"] == "zh"
        if chinese and len(re.findall("[A-Za-z]{3,}", text)) > len(_HAN.findall(text)):
            raise ValueError("this checkpoint reads Chinese, and the problem is not in Chinese")
        if not chinese and 2 * len(_HAN.findall(text)) > len(text):
            raise ValueError("this checkpoint does not read Chinese, and the problem is in Chinese")
        quantities = find_quantities(text)
        if not quantities:
            raise ValueError("the problem has no quantity to compute with")
        if len(quantities) > MAX_QUANTITIES:
            raise ValueError(f"the problem has {len(quantities)} quantities; the limit is {MAX_QUANTITIES}")
        pieces, end = [], 0
        for slot, quantity in zip(SLOT_TOKENS, quantities, strict=False):
            # Lower case also keeps a typed "[N0]" from being taken for a slot.
            pieces += [text[end : quantity.start].lower(), slot]
            end = quantity.end
        slotted = "".join(pieces) + text[end:].lower()
        return text, quantities, slotted.translate(_CHINESE_MARKS) if chinese else slotted

    def read(self, text: str) -> Reading:
        """Raises `ValueError`, with the cause, for text that cannot be a problem or is over a limit."""
        text, quantities, slotted = self._slotted(text)
        ids = [CLS, *self.backend_tokenizer.encode(slotted, add_special_tokens=False).ids, SEP]
        if len(ids) > MAX_QUESTION_TOKENS:
            raise ValueError(f"the problem has {len(ids)} tokens; the limit is {MAX_QUESTION_TOKENS}")
        if 2 * ids.count(UNK) > len(ids):
            raise ValueError("this checkpoint cannot read most of the problem's characters")
        tokens = np.zeros((len(ids), 6), np.int32)
        tokens[:, ID] = ids
        sizes = [float(quantity.value) for quantity in quantities]
        ratios, order = [quantity.value.as_integer_ratio() for quantity in quantities], sorted(set(sizes))[::-1]
        numbers = {}
        for index, (value, kind, *_) in enumerate(quantities):
            at = ids.index(FIRST_SLOT + index)
            numbers[at] = KINDS.index(kind), size_of(value), 1 + order.index(sizes[index])
            operand = FIRST_SLOT + ratios.index(ratios[index])  # equal quantities are one operand
            tokens[at, 1:] = *numbers[at], operand, self._constant_ids.get(value, 0)
        if self._marks:
            tokens[:, KIND:COPY] = link(ids, numbers, self._marks)
        return Reading(text, quantities, tokens)

    def __call__(self, text: str | Sequence[str], return_tensors: str | None = None, **_: Any) -> BatchEncoding:
        """`input_ids`, `feature_ids` and `attention_mask`, padded, for `RealModel.generate`."""
        rows = [self.read(one).tokens for one in ([text] if isinstance(text, str) else text)]
        tokens: np.ndarray = np.zeros((len(rows), max(map(len, rows), default=0), 6), np.int64)
        for index, row in enumerate(rows):
            tokens[index, : len(row)] = row
        tokens = tokens[0] if isinstance(text, str) and return_tensors is None else tokens
        ids = tokens[..., ID]
        fields = {"input_ids": ids, "feature_ids": tokens[..., 1:], "attention_mask": (ids > 0).astype(np.int64)}
        return BatchEncoding({name: array.tolist() for name, array in fields.items()}, tensor_type=return_tensors)

    def read_equation(self, text: str, reading: Reading, answer: str | None = None) -> Equation:
        """Parse and normalise a problem's equation, and check it against its answer if there is one."""
        equation = _checked(parse_equation(text, reading.quantities), answer)
        if self.init_kwargs["normalise_equations"]:
            return normalise(equation, [quantity.value for quantity in reading.quantities])
        return equation

    def _spell(self, value: Fraction) -> list[int]:
        if value in self._constant_ids:
            return [self._constant_ids[value]]
        text = format_number(value)
        if value < 0:
            return [FIRST_OPERATOR + OPERATORS.index("-"), *self._spell(Fraction(0)), *self._spell(-value)]
        if "/" in text:
            above, below = map(Fraction, value.as_integer_ratio())
            return [FIRST_OPERATOR + OPERATORS.index("/"), *self._spell(above), *self._spell(below)]
        head = [POINT if char == "." else FIRST_DIGIT + int(char) for char in text[:-1]]
        return [*head, FIRST_LAST_DIGIT + int(text[-1])]

    def encode_equation(self, equation: Equation, reading: Reading, copied: Sequence[Fraction] = ()) -> np.ndarray:
        """Tokens from [BOS] on; column `COPY` is the id that writes each.

        A number is a slot if the text has it, else a constant with an id, else one of `copied`, else spelled out.
        """
        slots = reading.tokens[reading.tokens[:, COPY] > 0].tolist()
        operands = {q.value: slot for q, slot in zip(reading.quantities[::-1], slots[::-1], strict=True)}
        rows = [[BOS, _OPERATOR, 0, 0, BOS, 0]]
        for symbol in equation:
            if isinstance(symbol, str):
                index = FIRST_OPERATOR + OPERATORS.index(symbol)
                rows.append([index, _OPERATOR, 0, 0, index, 0])
            elif slot := operands.get(symbol):
                rows.append([*slot[:ALIAS], 0])
            elif symbol in copied:
                rows.append([COPIED, _CONSTANT, size_of(symbol), 0, NUM_SYMBOLS + copied.index(symbol), 0])
            else:
                for index in self._spell(symbol):
                    size = size_of(self.constant_values[index - FIRST_CONSTANT]) if index >= FIRST_CONSTANT else 0
                    rows.append([index, _CONSTANT if size else _OPERATOR, size, 0, index, 0])
        if len(rows) > MAX_EQUATION_TOKENS:
            raise EquationError(f"the equation has {len(rows)} tokens; the limit is {MAX_EQUATION_TOKENS}")
        return np.array(rows, np.int32)

    def as_analogue(self, equation: Equation, reading: Reading) -> Solved:
        known = {quantity.value for quantity in reading.quantities}
        numbers = (symbol for symbol in equation if not isinstance(symbol, str))
        copied = tuple(dict.fromkeys(n for n in numbers if n not in known and n not in self._constant_ids))[:MAX_COPIED]
        return Solved(reading.tokens, self.encode_equation(equation, reading, copied), copied)

    def read_solved(self, question: str, equation: str, answer: str | None = None) -> Solved:
        reading = self.read(question)
        return self.as_analogue(self.read_equation(equation, reading, answer), reading)

    def check_solved(self, question: str, equation: str, answer: str | None = None) -> str:
        """The equation in plain infix, or `ValueError` with the reason why the problem cannot be an analogue."""
        reading = self.read(question)
        parsed = _checked(parse_equation(equation, reading.quantities), answer)
        if len(parsed) > MAX_EQUATION_TOKENS // 6:  # else even normalising cannot make it too long
            self.as_analogue(self.read_equation(equation, reading), reading)
        return to_infix(parsed, _shown(reading))

    def decode_equation(self, ids: Iterable[int], reading: Reading, copied: Sequence[Fraction] = ()) -> Equation:
        """The equation that the ids after [BOS] write."""
        symbols: list[Symbol] = []
        digits = ""
        for index in ids:
            if index >= NUM_SYMBOLS:
                symbols.append(copied[index - NUM_SYMBOLS])
            elif index >= FIRST_CONSTANT:
                symbols.append(self.constant_values[index - FIRST_CONSTANT])
            elif index >= FIRST_LAST_DIGIT:
                symbols.append(Fraction(digits + str(index - FIRST_LAST_DIGIT)))
                digits = ""
            elif index >= FIRST_DIGIT:
                digits += "." if index == POINT else str(index - FIRST_DIGIT)
            elif index >= FIRST_SLOT:
                symbols.append(reading.quantities[index - FIRST_SLOT].value)
            elif index >= FIRST_OPERATOR:
                symbols.append(OPERATORS[index - FIRST_OPERATOR])
        return tuple(symbols)

    # A checkpoint's remote code cannot import this package, so the solver reaches these through its tokenizer.
    count_operators = staticmethod(count_operators)
    is_plausible = staticmethod(is_plausible)
    invert = staticmethod(invert)
    oddities = staticmethod(oddities)
    read_exercise = staticmethod(read_exercise)

    @staticmethod
    def value_of(equation: Equation) -> Fraction | None:
        """None if the equation has no value, or one too large for a result's float."""
        try:
            value = evaluate(equation)
            float(value)
        except ValueError, OverflowError:
            return None
        return value

    @staticmethod
    def explain(equation: Equation, value: Fraction, reading: Reading) -> dict[str, Any]:
        """The answer, the equation and its steps as people write them, and where each number stands in the text."""
        shown = _shown(reading)
        numbers = [symbol for symbol in equation if not isinstance(symbol, str)]
        return {
            "answer": write_answer(value, reading.text, reading.quantities),
            "value": float(value),
            "equation": to_infix(equation, shown),
            "steps": to_steps(equation, shown),
            "text": reading.text,
            "quantities": [
                {"start": q.start, "end": q.end, "value": float(q.value), "used": q.value in numbers}
                for q in reading.quantities
            ],
        }
