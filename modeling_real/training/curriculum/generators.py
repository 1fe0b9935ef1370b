"""What the templates supply: problems, the starter memory, texts that have no answer, and lessons to be taught."""

import random
import re
from fractions import Fraction
from functools import cache

from tokenization.equation_parser import invert
from tokenization.equations import evaluate, to_infix
from tokenization.quantities import find_quantities
from tokenization.vocabulary import common_characters

from .composition import compose
from .language import NO_ANSWER, all_blocks, choose
from .wording import NAMES, respell_numbers, retype, reword

Written = tuple[str, str]  # a question and its equation; an empty equation means that it has no answer
_FUNCTION_WORDS = set("多少几一二三四五六七八九十百千万两分之折成半是的有了和比每共还要个在")
_FILLERS = (
    "的 了 是 为 有 它 他 它的 大约 约 应 要 能 可以 一个 一台 一位 一辆 这个 某 另一个 已知 如果 那么 现在 今天 "
    "上周 一共 总共 在 从 把 请问 结果 达到 测得 爸爸 妈妈 同学 师傅 家里 学校 ， ，"
).split()
_UNITS = "米 千米 厘米 千克 克 升 毫升 元 小时 分钟 平方米 吨 天 个".split()


@cache
def questions(answerable: bool = True) -> list[tuple[int, int]]:
    """Every (block, question)."""
    pairs = ((b, q, text) for b, block in enumerate(all_blocks()) for q, (_, text) in enumerate(block.questions))
    return [(b, q) for b, q, expression in pairs if (expression != NO_ANSWER) == answerable]


def _typed(text: str, rng: random.Random) -> str:
    return retype(reword(text, rng) if rng.random() < 0.3 else text, rng)


def draw_problem(rng: random.Random) -> tuple[int, Written]:
    """A problem, and its position in `questions()`."""
    block, question = questions()[position := rng.randrange(len(questions()))]
    story, asked, equation = all_blocks()[block].write(question, rng)
    if rng.random() < 0.15:  # a fact from another story, if it shares no word or unit with this one
        other, question = rng.choice(questions())
        fact = re.split("[，。]", all_blocks()[other].write(question, rng, tries=1)[0])[0]
        if not set(re.findall("[\u4e00-\u9fffa-z]", fact)) & set(story + asked) - _FUNCTION_WORDS and len(fact) > 6:
            story = rng.choice(
                [f"{fact}。{story}", f"{fact}，{story}", story + fact + "。" if story[-1:] == "。" else story]
            )
    return position, (_typed(respell_numbers(story + asked, rng), rng), equation)


def draw_composed(rng: random.Random) -> tuple[int, Written]:
    kind, (text, equation) = compose(rng)
    return kind, (_typed(respell_numbers(text, rng), rng), equation)


def starter_problem(position: int, rng: random.Random) -> tuple[int, Written]:
    """One problem for each question of the templates, in plain wording and with round numbers."""
    block, question = questions()[position]
    story, asked, equation = all_blocks()[block].write(question, rng, tries=40)
    return block, (story + asked, equation)


def draw_unanswerable(rng: random.Random) -> tuple[int, Written]:
    """No question, another problem's question, a missing number, or a kind that one number does not answer."""
    chance = rng.random()
    block, question = rng.choice(questions(chance > 0.3))
    story, asked, equation = all_blocks()[block].write(question, rng, tries=1)
    if not equation:
        return block, (_typed(story + asked, rng), "")
    if chance < 0.55:
        text = story.rstrip("，。,") + rng.choice(["。", "。", ""])
    elif chance < 0.8:
        other, question = rng.choice(questions())
        asked = all_blocks()[other].write(question, rng, tries=1)[1]
        foreign = set(asked) - _FUNCTION_WORDS - set(story)
        text = story + asked if len(foreign) > 6 and not re.search("[0-9]", asked) else ""
    else:
        needed = [q for q in find_quantities(story) if q.kind == "integer" and q.value > 10 and q.text in equation]
        written = rng.choice(needed).text if needed else "?"
        vague = story.replace(written, rng.choice(["一些", "若干", "很多", "好几"]))
        if rng.random() < 0.5:
            vague = "".join(clause for clause in re.findall("[^，。]+[，。]?", story) if written not in clause)
        text = vague + asked if (story + asked).count(written) == 1 else ""
    return block, (text if story else "", "")


@cache
def _characters() -> list[str]:
    return [char for char in common_characters() if char not in _FUNCTION_WORDS]


def _made_up_word(rng: random.Random, length: int) -> str:
    return "".join(rng.choices(_characters(), k=length))


def _constant(rng: random.Random) -> str:
    if rng.random() < 0.35:
        return str(rng.choice([2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 16, 20, 24, 30, 50, 60, 100, 1000, 0.5]))
    return f"{round(10 ** rng.uniform(-1.5, 3.3), rng.randint(0, 4)) or 32:g}"


def _made_up_rule(names: list[str], rng: random.Random) -> str:
    """A random expression over most of `names`, with constants of its own."""
    leaves = [name for name in names if rng.random() < 0.92][:5] or names[:1]
    leaves += [rng.choice(leaves)] if rng.random() < 0.12 else []
    if rng.random() < 0.3:
        rng.shuffle(leaves)
    for _ in range(rng.choice([0, 1, 1, 1, 1, 2, 2, 3]) or len(leaves) == 1):
        leaves.insert(rng.randint(0, len(leaves)), _constant(rng))
    while len(leaves) > 1:
        at, sign = rng.randrange(len(leaves) - 1), rng.choice("****//+++--")
        joined = f"({leaves[at]}{sign}{leaves[at + 1]})"
        if rng.random() < 0.03:
            joined = rng.choice(["ceil{}", "floor{}", "({}^2)", "({}^0.5)"]).format(joined)
        leaves[at : at + 2] = [joined]
    return leaves[0]


def _paraphrase(text: str, rng: random.Random) -> str:
    """Stands in for other words: a few characters are dropped, added or replaced."""
    for _ in range(rng.choice([0, 1, 2, 3, 4])):
        if runs := [
            match.span() for match in re.finditer("[^\\W0-9a-zA-Z一二三四五六七八九十百两分之折成半]{2}", text)
        ]:
            start, end = rng.choice(runs)
            words = [rng.choice(_FILLERS), rng.choice(_FILLERS), rng.choice(NAMES), _made_up_word(rng, 2), ""]
            text = text[:start] + rng.choice(words) + text[rng.choice([start, start, start + 1, end]) :]
    return text


def _distract(text: str, rng: random.Random) -> str:
    """Add a number that plays no part, at the start of the text or of a clause."""
    thing, measure = _made_up_word(rng, 2), rng.choice("个号岁天名件台次年层种位只")
    count = rng.randint(1900, 2030) if measure == "年" else rng.randint(2, rng.choice([9, 99]))
    start = rng.choice(["", "", "第", rng.choice(NAMES) + rng.choice(["有", "带着", "买了", "用了"]), thing + "有"])
    at = rng.choice([0, 0, *(match.end() for match in re.finditer("[，。](?!$)", text))])
    return f"{text[:at]}{start}{count}{measure}{rng.choice(['的', thing + '，', '，', thing])}{text[at:]}"


def draw_lesson(rng: random.Random) -> tuple[Written, Written] | None:
    """A solved example with a made-up rule, and a sibling of it that only the example can explain."""
    framed = rng.random() < 0.45
    block = rng.choice(all_blocks("lessons") if framed else all_blocks())
    question = rng.choice(block.questions)[0]
    first = second = rng.choice(block.stories or [""])
    if block.stories and rng.random() < (0.7 if framed else 0.25):
        second = rng.choice(block.stories)
    example = block.draw(NO_ANSWER, rng, tries=1)
    sibling = block.draw(NO_ANSWER, rng, tries=1, like=example)
    words = {name: _made_up_word(rng, rng.choice([1, 2, 2, 2, 3, 4])) for name in "ABCDEFUVW"}
    if block.name.startswith("conversions") and rng.random() < 0.7:
        words[rng.choice("UV")] = rng.choice(_UNITS)
    example.texts |= words
    sibling.texts |= words | ({"A": _made_up_word(rng, 2)} if rng.random() < 0.3 else {})

    if turned := block.name.startswith("conversions") and rng.random() < 0.6:
        sibling.texts |= {"U": words["V"], "V": words["U"]}

    texts = [choose(first + question, rng), choose(second + question, rng)]
    names = [name for name in dict.fromkeys(re.findall(r"\{(\w+)\}", texts[0])) if f"{{{name}}}" in texts[1]]
    if not (names := [name for name in names if name in example.values and name in sibling.values]):
        return None
    texts = [example.fill(texts[0]), sibling.fill(texts[1])]
    if not framed and rng.random() < 0.8:  # make the kind unfamiliar
        shared = [word for word in re.findall("[\u4e00-\u9fff]{2}", texts[0]) if not set(word) & _FUNCTION_WORDS]
        for word in rng.sample(shared, min(len(shared), rng.randint(1, 4))):
            other = _made_up_word(rng, 2)
            texts = [text.replace(word, other) for text in texts]
    texts[1] = _distract(texts[1], rng) if rng.random() < 0.25 else texts[1]
    rule, lesson = _made_up_rule(names, rng), []
    for draw, text in zip((example, sibling), (texts[0], _typed(_paraphrase(texts[1], rng), rng)), strict=True):
        equation = draw.equation(rule)
        if turned and draw is sibling:
            if not (inverse := invert(equation, draw.values[names[0]], draw.values[names[0]])):
                return None
            equation = inverse
        constants = {Fraction(number) for number in re.findall(r"(?<![\w.])[0-9.]+", rule)}
        values = [quantity.value for quantity in find_quantities(text)]
        # Each number of the equation must be beyond doubt one quantity of the text, or a constant.
        if any(values.count(draw.values[name]) != 1 for name in names) or constants & set(values):
            return None
        if evaluate(equation) <= 0:
            return None
        lesson.append((text, to_infix(equation, draw.shown)))
    return lesson[0], lesson[1]


def draw_look_alike(rng: random.Random) -> tuple[Written, Written] | None:
    """An example with a made-up rule, and an ordinary problem that lacks its made-up words and must not follow it."""
    block = rng.choice(all_blocks())
    story, (question, expression) = rng.choice(block.stories or [""]), rng.choice(block.questions)
    example = block.draw(NO_ANSWER, rng, tries=1)
    ordinary = block.draw(expression, rng, like=example)
    other = rng.choice(block.questions)[0] if rng.random() < 0.5 else question
    text = choose(story + other, rng)
    names = [name for name in dict.fromkeys(re.findall(r"\{(\w+)\}", text)) if name in example.values]
    text = example.fill(text)
    # The words that decide: units, and what the question names.
    words = re.findall("(?<=[0-9])[\u4e00-\u9fff]{1,2}", text) + re.findall("[\u4e00-\u9fff]{2}", example.fill(other))
    words = [word for word in words if word in text and not set(word) & _FUNCTION_WORDS]
    if expression == NO_ANSWER or not names or not words:
        return None
    for word in rng.sample(words, min(len(words), rng.randint(1, 2))):
        text = text.replace(word, _made_up_word(rng, 2))
    if evaluate(rule := example.equation(_made_up_rule(names, rng))) <= 0:
        return None
    asked = _typed(ordinary.fill(choose(story + question, rng)), rng)
    return (text, to_infix(rule, example.shown)), (asked, to_infix(ordinary.equation(expression), ordinary.shown))
