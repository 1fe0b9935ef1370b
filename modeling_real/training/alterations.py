"""Change a word or the order of a Chinese problem, and its equation to match: pairs that differ in what matters."""

import random
import re
from fractions import Fraction

from tokenization.equation_parser import parse_equation
from tokenization.equations import Equation, EquationError, apply, evaluate, fold
from tokenization.quantities import Quantity, clean_text, find_quantities

from .variations import CLAUSE, Written, write

_CHANGES = "多/少 增加/减少 提高/降低 增长/下降 涨价/降价 提价/降价 增产/减产 上涨/下跌 加上/减去 转来/转走 提前/推迟"
_COMPARISONS = "贵/便宜 高/低 高/矮 长/短 重/轻 大/小 快/慢 早/晚 节约/多用 节省/多用"
_OPPOSITE = {a: b for pair in f"{_CHANGES} {_COMPARISONS}".split() for a, b in (pair.split("/"), pair.split("/")[::-1])}
_CHANGE = re.compile(
    "(?<![至最多])(多(?!少)|少)(?:[行走修看用做读运烧装种栽买卖花收跑吃捐付养坐排写打]|生产|加工)?了?$"
    f"|({'|'.join(re.split('[ /]', _CHANGES)[2:])})了?$"
    f"|比.+?(?<![降提])({'|'.join(re.split('[ /]', _COMPARISONS))})了?$"
)
_THING = "(?:(?![是比的了又也还就都正恰刚约却则而])[\u4e00-\u9fff]){1,6}"
_MEASURE = "的(?:.数|.量|.度|价.|单价|体重|身高|年龄|面积)"
_RELATION = re.compile(f"(?:已知|如果)?({_THING})(?:{_MEASURE})?(?:是|相当于|(比))({_THING})(?(2)([多少])|的)")
_WHOLE = re.compile("[全总这那它他她原其和差积商余剩]|一个|^[每平]")
_UNIT = re.compile("千克|千米|厘米|分米|万元|[元米吨克个人名只本棵岁张页台辆件箱筐头朵]")
_DEPENDS = re.compile("[第后先再又剩余还其这那它他她共每均就也则而但如若且并比是已走出去锯了]|^[用要需可能]")


def _negated(equation: Equation, value: Fraction) -> Equation:
    """The equation with -value for value, written without a negative number."""

    def node(name: str, *operands: tuple[bool, Equation]) -> tuple[bool, Equation]:
        (negative, first), (other, second) = operands[0], operands[-1]
        if name in ("*", "/"):
            return negative != other, (name, *first, *second)
        if name not in ("+", "-"):
            if negative or other:
                raise EquationError(f"a negative number under {name}")
            return False, (name, *(symbol for _, part in operands for symbol in part))
        if negative == (other != (name == "-")):
            return negative, ("+", *first, *second)
        return False, ("-", *second, *first) if negative else ("-", *first, *second)

    negative, changed = fold(equation, lambda leaf: (leaf == value, (leaf,)), node)
    if negative:
        raise EquationError("the answer would be negative")
    return changed


def _inverted(equation: Equation, factors: tuple[Equation, ...], value: Fraction) -> Equation:
    """The equation with a factor for a divisor, and the reverse. `value` must stand nowhere else."""

    def node(name: str, *operands: tuple[Equation, Equation]) -> tuple[Equation, Equation]:
        old, new = ((name, *(symbol for operand in operands for symbol in operand[side])) for side in (0, 1))
        if name in ("*", "/") and operands[1][0] in factors:
            new = ("/" if name == "*" else "*", *new[1:])
        elif name == "*" and operands[0][0] in factors:
            new = ("/", *operands[1][1], *operands[0][1])
        elif old not in factors and any(part in (*factors, (value,)) for part, _ in operands):
            raise EquationError("not only a factor")
        return old, new

    return fold(equation, lambda leaf: ((leaf,), (leaf,)), node)[1]


def _positive(name: str, *operands: Fraction) -> Fraction:
    if (value := apply(name, *operands)) <= 0:
        raise EquationError("a step is not positive")
    return value


def _options(text: str, equation: Equation, quantity: Quantity) -> list[tuple[str, Equation]]:
    """多 becomes 少, or the two sides of a comparison change places."""
    start = next(clause.start() for clause in CLAUSE.finditer(text) if clause.end() > quantity.start)
    before, after, value = text[start : quantity.start], text[quantity.end :], quantity.value
    options = []
    if change := _CHANGE.search(before):
        at, end = (start + edge for edge in change.span(change.lastindex or 0))
        options.append((text[:at] + _OPPOSITE[text[at:end]] + text[end:], _negated(equation, value)))
    if (match := _RELATION.fullmatch(before)) and not any(_WHOLE.search(match[side]) for side in (1, 3)):
        turned = text[:start] + before[: match.start(1)] + match[3] + before[match.end(1) : match.start(3)] + match[1]
        one, rest = Fraction(1), text[quantity.start :]
        if match[2] and _UNIT.match(after):
            options.append((turned + _OPPOSITE[match[4]] + rest, equation))
        elif re.match("倍?[，。,]", after):
            factors = (("+", one, value), ("-", one, value), ("+", value, one)) if match[2] else ((value,),)
            options.append((turned + before[match.end(3) :] + rest, _inverted(equation, factors, value)))
    return options


def _reordered(text: str, rng: random.Random) -> str:
    """Two neighbouring clauses that stand alone and count in one unit change places."""
    clauses = list(CLAUSE.finditer(text))[:-1]
    units = [not _DEPENDS.search(c[0]) and re.fullmatch(r"\D{2,}[0-9.]+(\D+)", c[0]) for c in clauses]
    pairs = zip(clauses, clauses[1:], units, units[1:], strict=False)
    if not (free := [(a, b) for a, b, ours, theirs in pairs if ours and theirs and ours[1][0] == theirs[1][0]]):
        return text
    a, b = rng.choice(free)
    return text[: a.start()] + b[0] + text[a.end() : b.start()] + a[0] + text[b.end() :]


def alter(text: str, written: str, rng: random.Random) -> Written | None:
    """None if the problem offers nothing to change. An equation with an unknown has been solved for it already."""
    text = clean_text(text)
    quantities = find_quantities(text)
    equation, values = parse_equation(written, quantities), [quantity.value for quantity in quantities]
    options = [(moved, equation)] if (moved := _reordered(text, rng)) != text else []
    for quantity in quantities:
        # 1 and 2 also stand in equations as constants.
        if values.count(quantity.value) == 1 and quantity.value in equation and quantity.value not in (1, 2):
            try:
                options += _options(text, equation, quantity)
            except EquationError:
                continue
    if not options or re.search("[大小]的?数|较[大小]|最[大小]", text):
        return None
    text, changed = rng.choice(options)
    fold(changed, lambda leaf: leaf, _positive)
    if changed != equation and evaluate(changed) == evaluate(equation):
        return None
    return text, write(changed, find_quantities(text))
