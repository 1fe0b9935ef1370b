"""Parts taken from a whole, as shares or as amounts; the whole is given, or follows from what is left or taken."""

import random
from typing import NamedTuple

from ..language import choose
from .facts import ASK, UNDO, Composed, draw_share, say, scenes, value_of, whole_amount


class _Part(NamedTuple):
    """whole * share + addends. Either may be empty; each addend has its sign."""

    share: str
    addends: str

    def of(self, whole: str) -> str:
        return f"({whole}*{self.share}{self.addends})" if self.share else f"({self.addends[1:]})"


def _part(scene: list[str], size: int, first: _Part | None, rng: random.Random) -> tuple[str, _Part]:
    _, _, unit, verb, name, occasions = scene
    earlier, when = occasions.split("|")[0], occasions.split("|")[first is not None]
    share, amount, sign = draw_share(rng), rng.randint(2, size // 4), rng.choice("+-")
    more, took = "多少"[sign == "-"], f"{when}{verb}了"
    options = {
        (f"{took}[{name}的|{name}的|]{share}", _Part(share, "")): 45,
        (f"{took}{amount}{unit}", _Part("", f"+{amount}")): 20,
        (f"{took}{name}的{share}[还|]{more}{amount}{unit}", _Part(share, f"{sign}{amount}")): 7,
    }
    if first:
        options[
            f"{when}比{earlier}{more}{verb}[了|]{amount}{unit}", _Part(first.share, f"{first.addends}{sign}{amount}")
        ] = 12
    if first and not (first.share and first.addends):
        scaled = _Part(first.share and f"{first.share}*{share}", first.addends and f"{first.addends}*{share}")
        options[f"{when}{verb}的[是|相当于]{earlier}的{share}", scaled] = 12
    if first and not first.addends:
        options[f"{took}[余下|剩下]的{share}", _Part(f"(1-{first.share})*{share}", "")] = 14
    return rng.choices(list(options), list(options.values()))[0]


def _fix_whole(scene: list[str], size: int, taken: list[_Part], rng: random.Random) -> tuple[str, str]:
    """A fact from which the whole follows, and its equation."""
    _, _, unit, verb, name, occasions = scene
    shares, addends = [part.share for part in taken if part.share], "".join(part.addends for part in taken)
    amounts = [whole_amount(part.of(str(size))) for part in taken]
    if not shares:
        raise ValueError("no share is given")
    if (chance := rng.random()) < 0.5:
        left = whole_amount(f"{size}-{sum(amounts)}")
        return f"[还剩|这时还剩下|还有]{left}{unit}[没{verb}|]", f"(({left}{addends})/(1-{'-'.join(shares)}))"
    if chance < 0.75 and len(taken) > 1:
        fact = f"[一共|共]{verb}了{sum(amounts)}{unit}"
        return fact, f"(({sum(amounts)}{addends.translate(UNDO)})/({'+'.join(shares)}))"
    if len(shares) > 1 and not addends:
        (first, second), gap, less = occasions.split("|"), abs(amounts[0] - amounts[1]), amounts[1] < amounts[0]
        fact = f"{second}比{first}{'多少'[less]}{verb}{gap}{unit}"
        return fact, f"({gap}/({'-'.join(shares if less else shares[::-1])}))"
    if not addends:
        return f"[正好|刚好]是{amounts[0]}{unit}", f"({amounts[0]}/{shares[0]})"
    done = value_of(f"{sum(amounts)}/{size}")
    if done.denominator > 20 or addends[0] == "-":
        raise ValueError("not a share that people would write")
    return f"这时[正好|一共|已经]{verb}了{name}的({done})", f"(({addends[1:]})/(({done})-{'-'.join(shares)}))"


def parts(rng: random.Random) -> Composed:
    scene = rng.choice(scenes("parts"))
    opening, stated, unit, verb, name, occasions = scene = [*scene[:2], *(choose(s, rng) for s in scene[2:5]), scene[5]]
    size, labels = rng.randint(1, 12) * rng.choice([20, 24, 30, 40, 60, 120]), occasions.split("|")
    told = [_part(scene, size, None, rng)]
    told += [_part(scene, size, told[0][1], rng)] if rng.random() < 0.8 else []
    facts, taken = [fact for fact, _ in told], [part for _, part in told]
    amounts = [whole_amount(part.of(str(size))) for part in taken]
    whole_amount(f"{size}-{sum(amounts)}")
    if rng.random() < 0.45:
        facts, whole = [say(stated, "", size, unit), *facts], str(size)
    else:
        fact, whole = _fix_whole(scene, size, taken, rng)
        facts = [opening, *facts, fact]
    each, shares = [part.of(whole) for part in taken], [part.share for part in taken if not part.addends]
    only_shares = len(shares) == len(taken)
    left = f"{whole}*(1-{'-'.join(shares)})" if only_shares else "-".join([whole, *each])
    options = {
        (f"[一共有|原来有|{name}有|共]{ASK}{unit}", whole): 120 * (not whole.isdigit()),
        (f"还剩[下|]{ASK}{unit}[没{verb}|]", left): 30,
        (f"{labels[len(each) - 1]}{verb}了{ASK}{unit}", each[-1]): 15,
        (f"还剩{name}的几分之几", f"1-{'-'.join(shares)}"): 6 * only_shares * whole.isdigit(),
    }
    if len(taken) > 1:
        less, both = amounts[1] < amounts[0], f"{whole}*({'+'.join(shares)})" if only_shares else "+".join(each)
        options[f"[一共|共]{verb}了{ASK}{unit}", both] = 20
        options[f"{labels[1]}比{labels[0]}{'多少'[less]}{verb}多少{unit}", "-".join(each if less else each[::-1])] = 10
        options[f"{labels[0]}{verb}了{ASK}{unit}", each[0]] = 4
    return Composed(facts, *rng.choices(list(options), list(options.values()))[0])
