import contextlib
import random
import re

import pytest
from conftest import make_problems

from modeling_real.training import variations
from modeling_real.training.alterations import alter
from modeling_real.training.conversions import convert_units
from modeling_real.training.curriculum import composition, english, generators, language
from modeling_real.training.curriculum.composition import comparisons
from modeling_real.training.curriculum.language import NO_ANSWER, all_blocks, read_blocks
from modeling_real.training.curriculum.wording import shorten
from tokenization.equation_parser import parse_equation
from tokenization.equations import evaluate
from tokenization.quantities import find_quantities


def read(text, written):
    quantities = find_quantities(text)
    return [quantity.value for quantity in quantities], parse_equation(written, quantities)


def test_the_template_language(tmp_path):
    (tmp_path / "t.txt").write_text(
        "@m 多/+|少/-\n\n= b=2..9 k=3..9 a=b*k m=@m if k>b\n甲[有|存]{a}元，\n> 乙比甲{m}{b}元，乙有几元？ = a{m.1}b\n",
        "utf-8",
    )
    (block,), rng = read_blocks(tmp_path / "t.txt"), random.Random(0)
    for _ in range(30):
        story, asked, written = block.write(0, rng)
        (a, b), equation = read(story + asked, written)
        assert a % b == 0 and a / b > b and evaluate(equation) == (a + b if "多" in asked else a - b)


def test_every_template_writes_a_problem_that_states_its_variables(monkeypatch):
    monkeypatch.setattr(language, "_MAX_DRAWS", 20_000)  # some conditions are seldom met
    rng = random.Random(0)
    for block in all_blocks():
        index = rng.randrange(len(block.questions))
        question, expression = block.questions[index]
        for story in block.stories or [""]:
            printed = set(re.findall(r"\{(\w+)", story + question))
            assert set(re.findall(r"\b[a-z]\w*\b(?!\()", expression)) <= printed | {NO_ANSWER}, block.name
        story, asked, written = block.write(index, rng, tries=1)
        assert not re.search("[][{}|]", story + asked), block.name
        assert not written or evaluate(read(story + asked, written)[1]) >= 0, block.name


def test_a_lessons_two_problems_share_one_rule():
    rng, lessons = random.Random(0), []
    while len(lessons) < 150:
        try:
            lessons += filter(None, [generators.draw_lesson(rng)])
        except ValueError:
            continue
    turned = 0
    for (theirs, rule), (ours, equation) in ([read(*problem) for problem in lesson] for lesson in lessons):
        shapes = [["n" if s in values else s for s in one] for values, one in ((theirs, rule), (ours, equation))]
        assert "n" in shapes[0]
        if shapes[0] != shapes[1]:  # a conversion the other way: the example's rule undoes it
            assert evaluate(tuple(evaluate(equation) if symbol in theirs else symbol for symbol in rule)) in ours
            turned += 1
    assert 0 < turned < 30


@pytest.mark.parametrize(
    ("text", "written", "changed"),
    [
        ("甲有30个，比乙的3倍多6个，乙有几个？", "(30-6)/3", {"甲有30个，比乙的3倍少6个，乙有几个?": 12}),
        ("现价90元，比原价降低了10%，原价几元？", "90/(1-10%)", {"现价90元，比原价提高了10%，原价几元?": 900 / 11}),
        ("甲有30个，乙的个数是甲的3倍，乙有几个？", "30*3", {"甲有30个，甲的个数是乙的3倍，乙有几个?": 10}),
        (
            "甲有30个，乙比甲多6个，乙有几个？",
            "30+6",
            {"甲有30个，乙比甲少6个，乙有几个?": 24, "甲有30个，甲比乙少6个，乙有几个?": 36},
        ),
        (
            "甲有30个，乙比甲多20%，乙有几个？",
            "30*(1+20%)",
            {"甲有30个，乙比甲少20%，乙有几个?": 24, "甲有30个，甲比乙多20%，乙有几个?": 25},
        ),
        ("桌子85元，椅子35元，差几元？", "85-35", {"椅子35元，桌子85元，差几元?": 50}),
        ("降价20%，便宜9元，原价几元？", "9/20%", {}),
    ],
)
def test_an_altered_problem_has_the_answer_of_its_new_words(text, written, changed):
    drawn = filter(None, (alter(text, written, random.Random(seed)) for seed in range(12)))
    assert {new[0]: float(evaluate(read(*new)[1])) for new in drawn} == pytest.approx(changed)


def test_a_reversed_problem_asks_for_a_number_it_no_longer_states():
    rng, count = random.Random(0), 0
    for problem in make_problems(70):
        before, equation = read(*problem.values())
        if "ceil" not in equation and (turned := variations.reverse(*problem.values(), rng)):
            after, asked = read(*turned)
            assert evaluate(asked) in set(before) - set(after) and evaluate(equation) in after
            count += 1
    assert count >= 20


def test_a_rewritten_problem_still_states_its_equations_numbers():
    rng, changed = random.Random(0), 0
    for problem in make_problems(140):
        text, written = variations.rewrite(*problem.values(), rng)
        values, equation = read(text, written)
        assert {symbol for symbol in equation if not isinstance(symbol, str)} <= {1, 2, *values}
        changed += written != problem["equation"]
    assert changed > 30


def test_every_english_question_states_the_numbers_of_its_equation():
    rng, known = random.Random(0), {1, 2, 3, 4, 7, 10, 12, 24, 60, 100, 1000}
    for block in all_blocks("english"):
        for index in range(len(block.questions)):
            text, written = english.write_problem(block, index, rng)
            values, equation = read(text, written)
            assert not re.search("[][{}|]", text) and evaluate(equation) >= 0, block.name
            assert {symbol for symbol in equation if not isinstance(symbol, str)} <= {*values, *known}, block.name
    assert english.draw_problems(20, seed=1) == english.draw_problems(20, seed=1) != english.draw_problems(20, seed=2)


@pytest.mark.parametrize(
    ("text", "written", "changed"),
    [
        ("一袋盐500克，4袋多少克？", "500*4", {"一袋盐500克，4袋多少千克?": 2, "一袋盐0.5千克，4袋多少克?": 2000}),
        ("一袋盐500克，4袋多重？", "500*4", {}),
        ("一袋盐500克，4袋多少千克？", "500*4/1000", {}),
        ("每分钟走800米，走了7分钟，每天走多少米？", "800*7", {
            "每分钟走800米，走了7分钟，每天走多少千米?": 5.6, "每分钟走0.8千米，走了7分钟，每天走多少米?": 5600,
        }),
    ],
)  # fmt: skip
def test_a_converted_problem_has_the_answer_of_its_new_units(text, written, changed):
    drawn = filter(None, (convert_units(text, written, random.Random(seed)) for seed in range(20)))
    assert {new[0]: float(evaluate(read(*new)[1])) for new in drawn} == pytest.approx(changed)


def test_a_composed_problem_states_the_numbers_of_its_equation():
    rng, kinds = random.Random(0), set()
    for _ in range(600):
        with contextlib.suppress(ValueError):
            kind, (text, written) = composition.compose(rng)
            values, equation = read(text, written)
            assert not re.search("[][|#XU]", text) and evaluate(equation) > 0, text
            assert {symbol for symbol in equation if not isinstance(symbol, str)} <= {1, 2, *values}, text
            kinds.add(kind)
    assert len(kinds) > 100


@pytest.mark.parametrize("way", [comparisons._by_chain, comparisons._by_sum])
def test_composed_amounts_make_every_fact_true(way):
    scene, rng, checked = ["", "", "个", "X有#", "X共有#", "", "多/少"], random.Random(0), 0
    for _ in range(300):
        try:
            facts, written = way(scene, ["甲", "乙", "丙"], rng)
        except ValueError:
            continue
        amounts = {name: evaluate(parse_equation(amount)) for name, amount in written.items()}
        for fact in language.choose("，".join(facts), rng).split("，"):
            names, numbers = re.findall("[甲乙丙]", fact), [quantity.value for quantity in find_quantities(fact)]
            if fact[0] in amounts:
                subject = amounts[names.pop(0)]
            expected, sign = amounts[names[0]] if names else 0, -1 if "少" in fact else 1
            if "共有" in fact or not names:
                expected = numbers[0] - expected
            elif "的" in fact:
                expected = expected * numbers[0] + sign * sum(numbers[1:])
            else:
                expected += sign * numbers[0] * (1 if fact.endswith("个") else expected)
            assert subject == expected, facts
            checked += 1
    assert checked > 200


def test_shortening_keeps_the_numbers_and_any_unit_that_decides():
    texts = {shorten("一个长方形的长是3米，宽是50厘米，面积是多少平方米？", random.Random(seed)) for seed in range(40)}
    assert "长方形长3米，宽50厘米，面积是多少平方米？" in texts and all("平方米" in text for text in texts)
    assert "绳子9米，剪去4米，剩下部分多长？" in {
        shorten("绳子9米，剪去4米，剩下部分长多少米？", random.Random(seed)) for seed in range(10)
    }


def test_a_look_alike_keeps_its_own_equation():
    rng, count = random.Random(0), 0
    for _ in range(200):
        with contextlib.suppress(ValueError):
            if lesson := generators.draw_look_alike(rng):
                (_, rule), (values, equation) = (read(*problem) for problem in lesson)
                assert evaluate(equation) >= 0 and evaluate(rule) > 0 and lesson[0][0] != lesson[1][0]
                count += any(symbol in values for symbol in equation)
    assert count > 60
