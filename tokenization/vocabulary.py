"""Make a REAL tokenizer from an encoder's, or extend one with the characters and constants of new data."""

import contextlib
import json
import re
import string
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from tokenizers import AddedToken, Tokenizer, models, trainers

from .equation_parser import parse_equation
from .quantities import clean_text, find_quantities
from .symbols import MAX_CONSTANTS, SLOT_TOKENS, SPECIAL_TOKENS, symbol_tokens
from .tokenization_real import RealTokenizer

MAX_VOCABULARY = 2**16
_SCHOOL_CONSTANTS = [*map(Fraction, [*range(13), 24, 60, 100, 1000]), Fraction("3.14")]
_COHESION = 0.08  # the least share of its rarer character's uses that a word accounts for
_HAN = re.compile("[\u4e00-\u9fff]")


def common_characters() -> str:
    """The 3,755 characters of GB 2312's first level."""
    codes = (bytes((row, cell)) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    return "".join(code.decode("gb2312", "ignore") for code in codes)


def _variants() -> list[str]:
    """Traditional characters, and the simplified ones they are read as."""
    from opencc import OpenCC

    convert = OpenCC("t2s").convert
    rare = [char for char in map(chr, range(0x4E00, 0xA000)) if not char.encode("gb2312", "ignore")]
    pairs = zip(rare, convert("\n".join(rare)).split("\n"), strict=True)
    changed = {old: new for old, new in pairs if old != new and new.encode("gb2312", "ignore")}
    return ["".join(changed), "".join(changed.values())]


def _check_language(backend: Tokenizer, texts: Sequence[str], chinese: bool) -> None:
    words = [word for text in texts[:500] for word in re.findall(_HAN if chinese else "[a-z]{4,}", text.lower())]
    pieces = [encoding.tokens for encoding in backend.encode_batch(words, add_special_tokens=False)]
    whole = sum(len(tokens) == 1 and "unk" not in tokens[0].lower() for tokens in pieces)
    if words and whole < 0.7 * len(words):
        raise ValueError(
            f"the encoder cannot read the data's language: it knows {whole / len(words):.0%} of its "
            f"{'Chinese characters' if chinese else 'words'}. Choose --model_name_or_path for that language"
        )


def _constants(problems: Iterable[tuple[str, str]], known: list[Fraction], most: int) -> list[Fraction]:
    """A constant gets an id once it is seen twice; the others are spelled out or copied."""
    counts: Counter[Fraction] = Counter()
    for question, written in problems:
        with contextlib.suppress(ValueError):  # such rows are reported when they are encoded
            quantities = find_quantities(question)
            numbers = {symbol for symbol in parse_equation(written, quantities) if isinstance(symbol, Fraction)}
            counts.update(sorted(numbers - {quantity.value for quantity in quantities}))
    return [*known, *(value for value, count in counts.most_common() if count > 1 and value not in known)][:most]


def frequent_words(texts: Sequence[str], count: int) -> list[str]:
    """Pairs of Chinese characters that belong together, and that reading from the left does not mistake."""
    runs = re.findall("[\u4e00-\u9fff]+", re.sub("[两五六七八九十的了是每倍]", " ", " ".join(texts)))
    characters, merger = Counter("".join(runs)), Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=len(characters) + 3 * count, max_token_length=3, show_progress=False)
    merger.train_from_iterator(runs, trainer)
    merged = Counter(token for run in merger.encode_batch(runs) for token in run.tokens if len(token) == 2)
    words = [word for word in sorted(merged) if merged[word] >= _COHESION * min(characters[char] for char in word)]
    read = Counter(re.findall("|".join(words) or "$^", " ".join(runs)))  # 有多 would split 有多少 wrongly
    return sorted((word for word in words if merged[word] >= 0.7 * read[word]), key=lambda word: -merged[word])[:count]


def build_tokenizer(
    base: Any,
    problems: Sequence[tuple[str, str]],
    prune: bool = False,
    normalise_equations: bool = True,
    word_tokens: int = 0,
    word_links: bool = False,
) -> RealTokenizer:
    """`base` is an encoder's tokenizer, or a `RealTokenizer` whose ids all stay; `problems` are (question, equation).

    `prune` keeps only the word pieces of the problems and of common Chinese, which is most of a small model's size.
    `word_tokens` Chinese words become one token each, which shortens every text. `word_links` marks the words that
    recur; a tokenizer that does so goes on doing so.
    """
    texts = [clean_text(question).lower() for question, _ in problems]
    chinese = 2 * sum(bool(_HAN.search(text)) for text in texts) > len(texts)
    extending = "constants" in base.init_kwargs
    variants = base.init_kwargs["variants"] if extending else _variants() if chinese else ["", ""]
    table = str.maketrans(*variants)
    texts = [text.translate(table) for text in texts]

    spec = json.loads(base.backend_tokenizer.to_str())
    spec |= {"added_tokens": [], "post_processor": None, "truncation": None, "padding": None}
    plain = Tokenizer.from_str(json.dumps(spec))
    _check_language(plain, texts, chinese)
    if not isinstance(spec["model"]["vocab"], dict):
        raise ValueError(f"the encoder's tokenizer is {spec['model']['type']}; WordPiece and BPE are supported")
    pieces = sorted(spec["model"]["vocab"], key=spec["model"]["vocab"].__getitem__)
    whole = [token for token in base.get_added_vocab() if _HAN.match(token)] if extending else []
    if spec["model"]["type"] == "WordPiece":
        if (prune or len(pieces) > MAX_VOCABULARY // 2) and not extending:
            words = [re.sub("[0-9]+", " ", text) for text in texts]
            encodings = plain.encode_batch(words, add_special_tokens=False)
            used = {token for encoding in encodings for token in encoding.tokens} | set(string.printable)
            used |= {"##" + char for char in string.ascii_lowercase + string.digits} | set(common_characters())
            pieces = [
                piece for piece in pieces if piece in used or (not chinese and len(piece) < 12 and piece.isascii())
            ]
        seen = Counter(char for text in texts for char in text if not char.isascii() and char.isprintable())
        pieces += sorted(char for char, count in seen.items() if count > 1 or _HAN.match(char))
        whole += frequent_words(texts, word_tokens) if word_tokens and chinese and not whole else []
        pieces += whole
        spec["model"]["unk_token"] = "[UNK]"
    spec["model"]["vocab"] = {piece: index for index, piece in enumerate(dict.fromkeys([*symbol_tokens(), *pieces]))}
    if len(spec["model"]["vocab"]) > MAX_VOCABULARY:
        raise ValueError(f"the encoder's vocabulary has more than {MAX_VOCABULARY} entries")
    backend = Tokenizer.from_str(json.dumps(spec))
    backend.add_tokens([AddedToken(token, normalized=False) for token in (*SLOT_TOKENS, *whole)])

    # A new model leaves room for the constants of those who fine-tune it.
    known, most = (base.constant_values, MAX_CONSTANTS) if extending else (_SCHOOL_CONSTANTS, MAX_CONSTANTS * 5 // 8)
    return RealTokenizer(
        tokenizer_object=backend,
        language="zh" if chinese else "en",
        constants=[str(value) for value in _constants(problems, known, most)],
        variants=variants,
        normalise_equations=normalise_equations,
        word_links=word_links or base.init_kwargs.get("word_links", False),
        **dict(zip(("pad_token", "unk_token", "cls_token", "sep_token", "mask_token"), SPECIAL_TOKENS, strict=False)),
    )
