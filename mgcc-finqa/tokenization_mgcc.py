"""The tokenizer of the table system: a question and facts become ids, features, and things to point at.

Every amount is one `[NUM]` token. A program is a list of *actions*: operator, operand, operand, …, end. An action is an
index into `SYMBOLS`, or `len(SYMBOLS)` plus the index of a `Candidate`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from transformers import PreTrainedTokenizerFast

from .fact_features import PageIndex, Query, is_day, last_year, number_shape, sentence_years, size_ranks, stem
from .facts import COLUMN_NAME, ROW_NAME, SENTENCE, VALUE, Fact, Page, amount_of, canonical, is_number, year_of
from .programs import CONSTANTS, END, OPERATORS, Program, ProgramError, Result, Step, execute, format_program
from .reports import read_page

NUMBER_TOKEN = "[NUM]"
MAX_STEPS = 6
SYMBOLS = (END, *OPERATORS, "none", *(f"#{step}" for step in range(MAX_STEPS - 1)), *CONSTANTS)
ROLES = {"question": 1, SENTENCE: 2, ROW_NAME: 3, COLUMN_NAME: 4, VALUE: 5, "analogue": 6, "separator": 7}
AS_WRITTEN, NO_SIGN, NO_PERCENT, WHOLE_ROW = 0, 1, 2, 4  # readings of a candidate; the middle two combine
MAX_QUESTION_TOKENS, MAX_FACT_TOKENS, MAX_WORD_TOKENS = 64, 160, 6

# Columns of `Piece.tokens`.
_ID, _STEM, _LEFT, _RIGHT, _ROLE, _SHAPE, _YEAR, _UNIT, _COLUMN, _PLACE, _TOTAL, _SIZE = range(12)


class Candidate(NamedTuple):
    """A number or a row that a program can name. `-5%` gives four: FinQA's programs drop signs and `%` at will."""

    position: int
    text: str
    reading: int
    unit: int  # -1 in the question
    column: int  # -1 outside the cells


class Piece(NamedTuple):
    """One fact with its closing separator, as far as it does not depend on the question."""

    fact: Fact
    unit: int
    tokens: np.ndarray  # [length, 12]
    candidates: list[tuple[str, Candidate]]  # with the role of the span


@dataclass
class Encoding:
    """`[CLS] question [SEP] fact [SEP] fact [SEP] …`"""

    input_ids: np.ndarray  # [length]
    features: np.ndarray  # [length, len(FEATURE_SIZES)]
    segments: np.ndarray  # [length]: 0 for the question, i for `pieces[i]`
    pieces: list[Piece]
    candidates: list[Candidate]


class Reading(NamedTuple):
    """A decoded program, its result, and the candidates it pointed at."""

    program: str
    result: Result
    used: list[Candidate]


class MGCCTokenizer(PreTrainedTokenizerFast):
    # No __init__: with one, transformers rebuilds the backend on load and loses the normaliser.

    def query(self, question: str, page: Page) -> Query:
        query = Query(canonical(question), PageIndex(page))
        if page.may_turn and query.spans_a_column():
            query = Query(query.question, PageIndex(page.turned()))
            query.whole_rows = True
        return query

    def read_page(self, table: Any = None, text: str | Sequence[str] | None = None) -> Page:
        return read_page(table, text)

    def read_finqa_page(self, record: Mapping[str, Any]) -> Page:
        return Page.from_finqa(record)

    @cached_property
    def _word_ids(self) -> dict[str, list[int]]:
        return {}

    @cached_property
    def _special_ids(self) -> list[int]:
        return [self.backend_tokenizer.token_to_id(str(t)) for t in (self.cls_token, self.sep_token, NUMBER_TOKEN)]

    def word_ids_of(self, word: str) -> list[int]:
        if word not in self._word_ids:
            if len(self._word_ids) > 200_000:
                self._word_ids.clear()
            self._word_ids[word] = self.backend_tokenizer.encode(" " + word, add_special_tokens=False).ids[
                :MAX_WORD_TOKENS
            ]
        return self._word_ids[word]

    def _number_ids(self, word: str, spelt: bool) -> list[int]:
        """Years and days keep their own token, so that the encoder can compare them with the question's."""
        ids = self.word_ids_of(word) if spelt else []
        return ids if len(ids) == 1 else self._special_ids[2:]

    def _piece(self, fact: Fact, unit: int, index: PageIndex | None = None, limit: int = MAX_FACT_TOKENS) -> Piece:
        tokens: list[tuple[int, ...]] = []
        candidates: list[tuple[str, Candidate]] = []
        done = 0
        for span in fact.spans:
            for word in fact.text[done : span.start].split():
                tokens += [(i, 0, 0, 0, 0, 0, 0, unit, -1, 0, 0, 0) for i in self.word_ids_of(word)]
            done = span.end
            text = fact.text[span.start : span.end]
            words = text.split()
            years, place, total = sentence_years(words), 0, 0
            sizes = size_ranks(
                [w if is_number(w) and not year_of(w) and not is_day(words, i) else None for i, w in enumerate(words)]
            )
            amount = span.role == VALUE and amount_of(text) is not None
            if index is not None and fact.row >= 0:
                place = index.place(fact.row, span.column)
                if span.role == VALUE:
                    total = index.totals[fact.row, span.column]
                    sizes = [index.sizes[fact.row, span.column]] * len(words)
                    year = last_year(index.page.column_names[span.column]) or last_year(index.page.row_names[fact.row])
                    years = [year] * len(words) if amount else [own or year for own in years]
            hashes = [stem(word) for word in words]
            content = [0, *filter(None, hashes), 0]
            seen = 0
            for i, word in enumerate(words):
                left = right = shape = 0
                if hashes[i]:  # hashes of the two pairs of content words that this one is in
                    seen += 1
                    left = content[seen - 1] and content[seen - 1] * 31 + hashes[i]
                    right = content[seen + 1] and hashes[i] * 31 + content[seen + 1]
                if is_number(word):
                    day = is_day(words, i)
                    shape, ids = (
                        2 if day else number_shape(word),
                        self._number_ids(word, not amount and (day or year_of(word) > 0)),
                    )
                    if not day and span.role != "analogue" and len(tokens) < limit:
                        candidates += [
                            (
                                span.role,
                                Candidate(
                                    len(tokens), spelling, reading, unit, span.column if span.role == VALUE else -1
                                ),
                            )
                            for reading, spelling in _spellings(word)
                        ]
                else:
                    ids = self.word_ids_of(word)
                row = (
                    hashes[i],
                    left,
                    right,
                    ROLES[span.role],
                    shape,
                    years[i],
                    unit,
                    span.column,
                    place,
                    total,
                    sizes[i],
                )
                tokens += [(token, *row) for token in ids]
        tokens = [
            *tokens[:limit],
            (self._special_ids[1], 0, 0, 0, ROLES["separator"], 0, 0, unit, fact.column, 0, 0, 0),
        ]
        return Piece(fact, unit, np.array(tokens, dtype=np.int64), candidates)

    def _text_piece(self, text: str, role: str) -> Piece:
        return self._piece(Fact.of_text(role, text, role), -1, limit=MAX_QUESTION_TOKENS)

    def unit_pieces(self, query: Query, unit: int, by_cell: bool) -> list[Piece]:
        """A sentence; or a row, whole or cell by cell. Unit -1 is the table's caption."""
        index, page = query.index, query.index.page
        key = (unit, by_cell and unit < index.rows, query.columns)
        if key not in index.encoded:
            if unit < 0:
                facts = [fact for fact in [page.caption_fact()] if fact.text]
            elif unit >= index.rows:
                facts = [index.sentence(unit)]
            else:
                facts = page.cell_facts(unit, query.columns) if by_cell else [page.row_fact(unit, query.columns)]
            index.encoded[key] = [self._piece(fact, unit, index) for fact in facts]
        return index.encoded[key]

    def _join(self, query: Query, pieces: list[Piece]) -> Encoding:
        """`pieces[0]` is the question."""
        start = np.array([[self._special_ids[0], 0, 0, 0, 0, 0, 0, -1, -1, 0, 0, 0]])
        tokens = np.concatenate([start, *(piece.tokens for piece in pieces)])
        lengths = [len(piece.tokens) for piece in pieces]
        lengths[0] += 1
        asked, given = tokens[: lengths[0]], tokens[lengths[0] :]
        match = np.concatenate([_match(asked, given[given[:, _ROLE] != ROLES["analogue"]]), _match(given, asked)])
        columns = [tokens[:, _ROLE], match, tokens[:, _SHAPE], query.year_relation(tokens[:, _YEAR])]
        columns += [
            query.unit_fit[tokens[:, _UNIT]],
            query.column_fit[tokens[:, _COLUMN]],
            tokens[:, _PLACE],
            tokens[:, _TOTAL],
        ]
        index = query.index
        units = query.mentions(
            {piece.unit: index.stems[piece.unit] for piece in pieces if piece.unit >= 0}, len(index.stems)
        )
        across = query.mentions(dict(enumerate(index.column_stems)), len(index.column_stems))
        columns += [tokens[:, _SIZE], *units[tokens[:, _UNIT]].T, *across[tokens[:, _COLUMN]].T]
        return Encoding(tokens[:, _ID], np.stack(columns, 1), np.repeat(np.arange(len(pieces)), lengths), pieces, [])

    def encode_windows(self, query: Query, units: Sequence[int], max_length: int) -> list[Encoding]:
        """The retriever's input: the question and as many whole units as fit, the header above any rows."""
        question = self._text_piece(query.question, "question")
        pieces = [piece for unit in units for piece in self.unit_pieces(query, unit, by_cell=False)]
        room = max_length - 1 - len(question.tokens)
        total = sum(len(piece.tokens) for piece in pieces)
        even = total / max(1, -(-total // room))  # windows of equal length waste the least padding
        windows: list[list[Piece]] = []
        used = 0
        for piece in pieces:
            size = len(piece.tokens)
            if not windows or used + size > room or used >= even:
                repeat = bool(windows) and piece.unit < query.index.rows and len(pieces[0].tokens) + size <= room
                windows.append(pieces[:1] if repeat else [])
                used = len(pieces[0].tokens) if repeat else 0
            windows[-1].append(piece)
            used += size
        return [self._join(query, [question, *window]) for window in windows]

    def encode_facts(
        self, query: Query, ranked: Sequence[int], max_facts: int, max_length: int, analogue: str | None = None
    ) -> Encoding:
        """The generator's input: the best `max_facts` of `ranked` that fit, in page order, rows cell by cell."""
        head = [self._text_piece(query.question, "question")]
        tail = [self._text_piece(canonical(analogue), "analogue")] if analogue else []
        caption = self.unit_pieces(query, -1, by_cell=True)
        room = max_length - 1 - sum(len(piece.tokens) for piece in head + tail + caption)
        chosen: dict[int, list[Piece]] = {}
        for unit in ranked[: max_facts + 2]:
            pieces = self.unit_pieces(query, unit, by_cell=True)
            if len(chosen) < 3 and len(pieces) > 1:
                pieces = _best_cells(pieces, query, room if chosen else room * 3 // 5)
            size = sum(len(piece.tokens) for piece in pieces)
            if pieces and size <= room and len(chosen) < max_facts:
                chosen[unit], room = pieces, room - size
        encoding = self._join(
            query, head + caption + [piece for unit in sorted(chosen) for piece in chosen[unit]] + tail
        )

        offset, named = 1, set()
        for piece in encoding.pieces:
            for role, candidate in [] if query.whole_rows else piece.candidates:
                # Names recur in every cell of their row or column; their numbers are offered once.
                name = (role, candidate.text, piece.unit if role == ROW_NAME else -1)
                if role not in (ROW_NAME, COLUMN_NAME) or name not in named:
                    encoding.candidates.append(candidate._replace(position=candidate.position + offset))
                    named.add(name)
            if piece.fact.row >= 0 and piece is chosen[piece.unit][0] and len(chosen[piece.unit]) > 1:
                row_name = query.index.page.table[piece.unit][0].strip()
                encoding.candidates.append(Candidate(offset + 1, row_name, WHOLE_ROW, piece.unit, -1))
            offset += len(piece.tokens)
        return encoding

    def pad_encodings(self, encodings: Sequence[Encoding], multiple: int = 1) -> dict[str, np.ndarray]:
        """A batch. Padding has segment -1; a candidate is (position, reading, unit, column), and position 0 pads."""
        length = -(-max(len(encoding.input_ids) for encoding in encodings) // multiple) * multiple
        count = max(1, *(len(encoding.candidates) for encoding in encodings))
        batch = {
            "input_ids": np.zeros((len(encodings), length), dtype=np.int64),
            "features": np.zeros((len(encodings), length, encodings[0].features.shape[1]), dtype=np.int64),
            "segments": np.full((len(encodings), length), -1, dtype=np.int64),
            "candidates": np.zeros((len(encodings), count, 4), dtype=np.int64),
        }
        for row, encoding in enumerate(encodings):
            for name in ("input_ids", "features", "segments"):
                batch[name][row, : len(encoding.input_ids)] = getattr(encoding, name)
            if encoding.candidates:
                batch["candidates"][row, : len(encoding.candidates)] = [(c[0], *c[2:]) for c in encoding.candidates]
        return batch

    def decode_program(self, actions: Sequence[int], encoding: Encoding, page: Page) -> Reading | None:
        """Execute what the generator wrote; None if it has no value, or sets a number against itself."""
        steps = [actions[i : i + 3] for i in range(0, len(actions), 3)]
        if any(first == second and SYMBOLS[name] in ("subtract", "divide", "greater") for name, first, second in steps):
            return None
        pointed = {a: encoding.candidates[a - len(SYMBOLS)] for a in actions if a >= len(SYMBOLS)}
        used = list(pointed.values())
        signed = len(used) > 1 and _is_one_series(used, page)
        words = [
            SYMBOLS[a] if a not in pointed else "-" * (signed and pointed[a].reading & NO_SIGN) + pointed[a].text
            for a in actions
        ]
        program: Program = tuple(Step(*words[i : i + 3]) for i in range(0, len(words) - 2, 3))
        rows = {candidate.text: candidate.unit for candidate in used if candidate.reading == WHOLE_ROW}
        try:
            return Reading(format_program(program), execute(program, lambda name: page.row_values(rows[name])), used)
        except ProgramError:
            return None


def _spellings(word: str) -> list[tuple[int, str]]:
    spellings = [(AS_WRITTEN, word)] + [(NO_SIGN, word[1:])] * word.startswith("-")
    return spellings + [(reading | NO_PERCENT, text[:-1]) for reading, text in spellings if word.endswith("%")]


def _match(tokens: np.ndarray, others: np.ndarray) -> np.ndarray:
    """0: no content word; 1: not among `others`; 2: among them; 3: with its neighbour too."""
    single = (tokens[:, _STEM, None] == others[:, _STEM]).any(1)
    pairs = others[:, _RIGHT][others[:, _RIGHT] > 0]
    pair = (tokens[:, _LEFT, None] == pairs).any(1) | (tokens[:, _RIGHT, None] == pairs).any(1)
    return (tokens[:, _STEM] > 0) * (1 + single + pair.astype(np.int64))


def _best_cells(cells: list[Piece], query: Query, room: int) -> list[Piece]:
    """As many of a row's cells as fit, giving up first the columns that have least to do with the question."""
    cells = list(cells)
    while cells and sum(len(cell.tokens) for cell in cells) > room:
        cells.pop(min(reversed(range(len(cells))), key=lambda i: (query.column_fit[cells[i].fact.column] - 1) // 4))
    return cells


def _is_one_series(used: Sequence[Candidate], page: Page) -> bool:
    """Cells of one item over time. They keep their signs: from (32) to 50 is a rise of 82, not of 18."""
    if any(candidate.column < 0 for candidate in used):
        return False
    dated = all(last_year(page.row_names[candidate.unit]) for candidate in used)
    return len({candidate.unit for candidate in used}) == 1 or (dated and len({c.column for c in used}) == 1)
