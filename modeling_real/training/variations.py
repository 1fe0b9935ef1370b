"""More training problems from given ones: reworded and renumbered; in Chinese also reversed, or distorted."""

import random
import re
from fractions import Fraction

from tokenization.equation_parser import invert, parse_equation
from tokenization.equations import Equation, evaluate, to_infix
from tokenization.quantities import Quantity, clean_text, find_quantities, format_number

from .curriculum.wording import respell_numbers, retype, reword

Written = tuple[str, str]  # a question and its equation

_MEANINGFUL = {24, 30, 31, 60, 90, 100, 180, 360, 365, 1000, 10000}
_ENGLISH_NAMES = (
    "Adam Alyssa Amy Ben Benny Dan Emily Fred Jason Jessica Joan John Keith Mary Melanie Mike Nancy Paul Sally Sam "
    "Sandy Sara Sarah Tim Tom"
).split()
CLAUSE = re.compile("[^，。；;?]+")
_ASKS = re.compile("百分之几|几分之几|多少(?!少)|几")
_LEANS_BACK = re.compile("比|是|占|相当|又|再|还|其中|正好|恰好|刚好|也|就|可|则|而|但|且|并|它|这|那|才|共|一共")
_OPPOSITES = [
    pair.split("/")
    for pair in (
        "多(?!少)/少 (?<!多)少/多 增加/减少 减少/增加 提高/降低 降低/提高 甲/乙 乙/甲 男/女 女/男 一共/平均 "
        "还剩/已用 剩下/用去 原来/现在 现在/原来 实际/计划 计划/实际 周长/面积 面积/周长 直径/半径 半径/直径 "
        "原价/现价 现价/原价 今年/去年 去年/今年 和/差 差/和 积/商 商/积 加/减 减/加 乘/除以 大/小 是/比 全长/余下 "
        "相向/同向 第一/第二 第二/第一 运来/运走 卖出/买进 每/共"
    ).split()
]


def write(equation: Equation, quantities: list[Quantity]) -> str:
    return to_infix(equation, {quantity.value: quantity.text for quantity in quantities})


def renumber(text: str, written: str, rng: random.Random, above: int = 12) -> Written:
    """Scale the plain amounts over `above`, if that keeps the order of the numbers and a positive answer."""
    text = clean_text(text)
    quantities = find_quantities(text)
    equation, scale = parse_equation(written, quantities), 2 ** rng.uniform(-1, 1.5)
    new = {quantity.value: quantity.value for quantity in quantities}
    for value, kind, *_ in quantities:
        if kind in ("integer", "decimal") and value > above and value not in _MEANINGFUL and not 1900 <= value <= 2050:
            new[value] = Fraction(round(value * scale * rng.uniform(0.9, 1.1) * value.denominator), value.denominator)
    changed = tuple(symbol if isinstance(symbol, str) else new.get(symbol, symbol) for symbol in equation)
    ordered = sorted(new, key=new.__getitem__) == sorted(new) and len(set(new.values())) == len(new)
    if not ordered or evaluate(changed) <= 0:
        return text, written
    for quantity in reversed(quantities):
        if new[quantity.value] != quantity.value:
            text = text[: quantity.start] + format_number(new[quantity.value]) + text[quantity.end :]
    return text, write(changed, find_quantities(text))


def rewrite(text: str, written: str, rng: random.Random) -> Written:
    if not re.search("[\u4e00-\u9fff]", text):
        names = dict.fromkeys(name for name in re.findall("[A-Z][a-z]+", text) if name in _ENGLISH_NAMES)
        renamed = dict(zip(names, rng.sample(_ENGLISH_NAMES, len(names)), strict=True))
        return renumber(re.sub("[A-Z][a-z]+", lambda word: renamed.get(word[0], word[0]), text), written, rng, above=1)
    if rng.random() < 0.5:
        text, written = renumber(text, written, rng)
    return retype(reword(respell_numbers(text, rng), rng), rng), written


def reverse(text: str, written: str, rng: random.Random) -> Written | None:
    """State the answer and ask for one of the given numbers instead, where the clauses allow it."""
    text = clean_text(text)
    quantities, clauses = find_quantities(text), list(CLAUSE.finditer(text))
    equation, asks = parse_equation(written, quantities), list(_ASKS.finditer(text))
    answer, values = evaluate(equation), [quantity.value for quantity in quantities]
    if len(asks) != 1 or asks[0].start() < clauses[-1].start() or answer <= 0 or answer in (1, *values):
        return None
    if re.search("[*/+:×÷□△…]|至少|最多|最少|约|折", text[: asks[0].start()].replace("/", "", text.count("("))):
        return None
    choices = [
        (quantity, index)
        for quantity in quantities
        for index, clause in enumerate(clauses[:-1])
        if clause.start() <= quantity.start < clause.end() and not _LEANS_BACK.match(clause[0])
        if quantity.kind != "word" and quantity.value != 1 and text[quantity.start - 1 : quantity.start] != "第"
        if values.count(quantity.value) == equation.count(quantity.value) == 1
    ]
    if not choices:
        return None
    hidden, index = rng.choice(choices)
    stated = {"百分之几": format_number(answer * 100) + "%", "几分之几": f"({answer})"}.get(asks[0][0])
    stated = stated or (format_number(answer) if "/" not in format_number(answer) else f"({answer})")
    ratio = hidden.kind in ("fraction", "percent") and hidden.end == clauses[index].end()
    before, after = text[clauses[index].start() : hidden.start], text[hidden.end : clauses[index].end()]
    parts = [clause[0] for clause in clauses[:-1]]
    if index and not _LEANS_BACK.match(clauses[index + 1][0]) and (ratio or rng.random() < 0.7):
        del parts[index]
    elif ratio:
        parts[index] = before + "一部分" if before.endswith("的") else before + "一些"
    else:
        parts[index] = before + "若干" + after
    statement = re.sub("^(请?问|求|那么|则)+:?", "", clauses[-1][0].replace(asks[0][0], stated)).replace("=", "是")
    word = ("百分之几" if hidden.kind == "percent" else "几分之几") if ratio else "多少"
    question = re.sub("^(如果|若|已知)", "", before) + word + after
    text = "，".join([*parts, statement]) + rng.choice("，。") + question + "？"
    inverse = invert(equation, hidden.value, answer)
    return (text, write(inverse, find_quantities(text))) if inverse else None


def distort(text: str, written: str, rng: random.Random) -> Written:
    """Change what a problem means. Its old equation is then only a prefix to ask a teacher's opinion at."""
    for _ in range(rng.randint(1, 2)):
        chance, clauses, words = rng.random(), CLAUSE.findall(clean_text(text)), re.findall("[\u4e00-\u9fff]{2}", text)
        if chance < 0.5 and (found := [(m, new) for old, new in _OPPOSITES for m in re.finditer(old, text)]):
            match, new = rng.choice(found)
            text = text[: match.start()] + new + text[match.end() :]
        elif chance < 0.75 and len(clauses) > 2:
            at = rng.randrange(len(clauses) - 2)
            clauses[at], clauses[at + 1] = clauses[at + 1], clauses[at]
            text = "，".join(clauses) + "？"
        elif repeated := [word for word in words if text.count(word) > 1]:
            head, _, tail = text.rpartition(rng.choice(repeated))
            text = head + rng.choice(words) + tail
    return text, written
