"""Amounts that are given in terms of one another: more, times, shares and ratios, forwards and backwards."""

import random

from ..language import choose
from ..wording import NAMES
from .facts import ASK, UNDO, Composed, draw_share, draw_size, say, scenes, value_of, whole_amount


def _measure(measure: str, rng: random.Random) -> str:
    """What may follow a party's name: 的人数, 跑的路程, or nothing."""
    return "" if not measure or rng.random() < 0.5 else measure if "的" in measure else f"[的|]{measure}"


def _relation(scene: list[str], subject: str, base: str, size: int, rng: random.Random) -> tuple[str, str, str]:
    """A fact, and the factor and the signed addend in it: subject = base * factor + addend. Either may be empty."""
    _, _, unit, _, _, measure, comparatives = scene
    sign, step = rng.choice("+-"), rng.randint(2, max(3, size // 3))
    more, plain = comparatives.split("/")[sign == "-"], "多少"[sign == "-"]
    own, of = (_measure(measure, rng) for _ in range(2))
    subject, more = subject and subject + own, plain if "的" in measure and own else more
    factor = str(rng.randint(2, 9)) if rng.random() < 0.55 else draw_share(rng)
    times = f"{base}{of if own else ''}的{factor}{'倍' * factor.isdigit()}"
    kind = rng.choices(["more", "times", "times more", "share more", "half"], [32, 30, 15, 19, 4])[0]
    if kind == "more":
        return f"{subject}比{base}{more}{step}{unit}", "", f"{sign}{step}"
    if kind == "times more":
        return f"{subject}[比|比|是]{times}[还|]{plain}{step}{unit}", factor, f"{sign}{step}"
    if kind == "share more":
        return f"{subject}比{base}{more}{(share := draw_share(rng))}", f"(1{sign}{share})", ""
    if kind == "half":
        return f"{subject}[是|正好是|只有]{base}的一半", "(1/2)", ""
    return f"{subject}[是|是|是|正好是|相当于]{times}", factor, ""


def _compare(scene: list[str], amounts: dict[str, str], rng: random.Random) -> tuple[str, str]:
    """A question about the parties' amounts, and its equation."""
    _, _, unit, has, together, measure, comparatives = scene
    (one, a), (other, b) = rng.sample(list(amounts.items()), 2)
    less, own = value_of(a) < value_of(b), _measure(measure, rng)
    gap, more = f"({b}-{a})" if less else f"({a}-{b})", comparatives.split("/")[less]
    ratio, everyone = rng.choice(["几分之几", "百分之几"]), f"({'+'.join(amounts.values())})"
    options = {
        (say(has.split("|")[0].strip("[]"), one, ASK, unit), a): 45 * (not a.isdigit()),
        (f"{one}比{other}{more}多少{unit}", gap): 12,
        (f"{one}[和|与]{other}相差多少{unit}", gap): 3,
        (f"{one}比{other}{more}{ratio}", f"{gap}/{b}"): 6,
        (f"{one}{own}是{other}的{ratio if less else f'{ASK}倍'}", f"{a}/{b}"): 8,
    }
    if together:
        options[say(together, f"{one}和{other}", ASK, unit), f"{a}+{b}"] = 15
        options[say(together, rng.choice(["", "", "、".join(amounts)]), ASK, unit).lstrip("的"), everyone] = 8
        options[f"{one}{own}占总数的{ratio}", f"{a}/{everyone}"] = 3
    return rng.choices(list(options), list(options.values()))[0]


def _by_ratio(scene: list[str], parties: list[str], rng: random.Random) -> tuple[list[str], dict[str, str]]:
    """Facts and amounts: a ratio, and the total, a difference or one amount."""
    _, _, unit, has, together, measure, comparatives = scene
    parts = dict(zip(parties, rng.sample(range(2, 10), len(parties)), strict=True))
    size, (one, other), chance = rng.randint(3, 40), rng.sample(parties, 2), rng.random()
    if together and chance < 0.55:
        given, whole = size * sum(parts.values()), f"({'+'.join(map(str, parts.values()))})"
        fact = say(together, rng.choice(["", "、".join(parties)]), given, unit).lstrip("的")
    elif chance < 0.8:
        low, high = sorted((parts[one], parts[other]))
        given, whole = size * (high - low), f"({high}-{low})"
        fact = f"{one}比{other}{comparatives.split('/')[parts[one] == low]}{given}{unit}"
    else:
        given, whole = size * parts[one], str(parts[one])
        fact = say(has, one, given, unit)
    named = rng.choice("与和、" if len(parties) == 2 else "、").join(parties) + _measure(measure, rng)
    facts = [fact, f"{named}[的比是|的比是|之比为|比是]{':'.join(map(str, parts.values()))}"]
    return facts, {name: f"({given}/{whole}*{n})" if whole != str(n) else str(given) for name, n in parts.items()}


def _by_sum(scene: list[str], parties: list[str], rng: random.Random) -> tuple[list[str], dict[str, str]]:
    """Facts and amounts: how two parties compare, and their sum or their difference."""
    _, _, unit, _, together, _, comparatives = scene
    (first, second, *_), size = parties, draw_size(rng)
    fact, factor, addend = _relation(scene, second, first, size, rng)
    other = whole_amount(f"{size}*{factor or 1}{addend}")
    if together and (addend or rng.random() < 0.7):
        given = say(together, rng.choice([f"{first}和{second}", f"{second}和{first}"]), size + other, unit)
        amount = f"(({size + other}{addend.translate(UNDO)})/{f'({factor}+1)' if factor else 2})"
    elif addend:
        raise ValueError("nothing fixes the amounts")
    else:
        given = f"{second}比{first}{comparatives.split('/')[other < size]}{abs(other - size)}{unit}"
        if factor.startswith(("(1+", "(1-")):
            amount = f"({abs(other - size)}/{factor[3:-1]})"
        else:
            amount = f"({abs(other - size)}/{f'(1-{factor})' if other < size else f'({factor}-1)'})"
    return [given, fact], {first: amount, second: f"({amount}{'*' * bool(factor)}{factor}{addend})"}


def _by_chain(scene: list[str], parties: list[str], rng: random.Random) -> tuple[list[str], dict[str, str]]:
    """Facts and amounts: each amount is stated, or follows from an earlier one, forwards or backwards."""
    (_, _, unit, has, *_), (first, *others), size = scene, parties, draw_size(rng)
    amounts, facts, last = {first: str(size)}, [say(has, first, size, unit)], first
    for party in others:
        known = rng.choice(list(amounts))
        if (chance := rng.random()) < 0.25:
            amounts[party], last = str(rng.randint(size // 3 + 3, 2 * size)), party
            facts.append(say(has, party, amounts[party], unit))
        elif chance < 0.65:
            fact, factor, addend = _relation(scene, party, known, whole_amount(amounts[known]), rng)
            amounts[party], last = f"({amounts[known]}{'*' * bool(factor)}{factor}{addend})", party
            facts.append(fact)
        else:
            silent = known == last and rng.random() < 0.6  # the subject goes without saying
            fact, factor, addend = _relation(scene, "" if silent else known, party, whole_amount(amounts[known]), rng)
            amounts[party], last = f"(({amounts[known]}{addend.translate(UNDO)}){'/' * bool(factor)}{factor})", known
            facts.append(f"{facts.pop()}，{fact}" if silent else fact)
    return facts, amounts


def comparison(rng: random.Random) -> Composed:
    scene = rng.choice(scenes("comparisons"))
    opening, pool, unit, *_ = scene
    scene, names = [opening, pool, choose(unit, rng), *scene[3:]], NAMES if pool == "N" else pool.split("|")
    way, most = rng.choices([(_by_chain, 4), (_by_sum, 2), (_by_ratio, 3)], [76, 14, 10])[0]
    facts, amounts = way(scene, rng.sample(names, min(len(names), most, rng.choice([2, 2, 2, 3, 3, 3, 4]))), rng)
    if len({whole_amount(amount) for amount in amounts.values()}) < len(amounts):
        raise ValueError("equal amounts")
    if rng.random() < 0.45:
        rng.shuffle(facts)
    return Composed([opening + facts[0], *facts[1:]], *_compare(scene, amounts, rng))
