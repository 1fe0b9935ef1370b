"""Goods that are bought from a list, and things that come and go."""

import random

from ..language import choose
from .facts import ASK, UNDO, Composed, say, scenes, value_of, whole_amount

_TIMES = (
    "第一次|第二次|第三次|第四次",
    "上午|中午|下午|晚上",
    "先|又|接着|后来",
    "第一天|第二天|第三天|第四天",
    "||后来|",
)


def purchase(rng: random.Random) -> Composed:
    """Some of the listed goods are taken; the total, the change, a difference, a rate or a count is asked."""
    pool, unit, each, takes, total = rng.choice(scenes("purchases"))
    goods = dict(entry.split("/") for entry in rng.sample(pool.split("|"), rng.choice([2, 2, 3, 3, 4])))
    decimal = unit in ("元", "米", "吨") and rng.random() < 0.4
    rates = {name: f"{rng.randint(3, 95) / (10 if decimal else 1):g}" for name in goods}
    counts = {name: rng.choice([1, *range(2, 10), rng.randint(10, 60)]) for name in goods}
    taken = rng.sample(list(goods), rng.choice([1, 2, 2, 2, len(goods)]))
    costs = {name: f"{rates[name]}*{counts[name]}" if counts[name] > 1 else rates[name] for name in taken}
    form = rng.choice(["{0}{1}{2}", "{0}{1}{2}", "{2}{0}{1}"])
    lots = {name: form.format(counts[name], goods[name], name) for name in taken}
    prices = {name: say(each.replace("U", goods[name]), name, rates[name], unit) for name in goods}
    whole, one, after = f"({'+'.join(costs.values())})", rng.choice(taken), list[str]()
    spent, rest = f"{float(value_of(whole)):g}", "".join(f"-{cost}" for name, cost in costs.items() if name != one)
    if (chance := rng.random()) < 0.3:
        question, equation = say(total, "", "多少", unit), whole
    elif chance < 0.45 and unit == "元":
        paid = next(note for note in (20, 50, 100, 200, 500, 1000, 5000, 20000) if note > value_of(whole))
        after, question, equation = (
            [f"[付了|付给售货员|带了]{paid}元"],
            "[应找回|还剩|找回]多少[元|钱]",
            f"{paid}-{whole}",
        )
    elif chance < 0.6 and len(taken) > 1:
        one, other = rng.sample(taken, 2)
        less = value_of(costs[one]) < value_of(costs[other])
        question = (
            f"[买|]{one}比{other}{'多少'[less]}[花|用]多少元"
            if unit == "元"
            else f"{one}比{other}{'多少'[less]}多少{unit}"
        )
        equation = f"{costs[other]}-{costs[one]}" if less else f"{costs[one]}-{costs[other]}"
    elif chance < 0.85 and counts[one] + len(taken) > 2:
        del prices[one]
        after, question = [say(total, "", spent, unit)], say(each.replace("U", goods[one]), one, "多少", unit)
        equation = f"({spent}{rest})/{counts[one]}".removesuffix("/1")
    else:
        lots[one], after = f"[一些|若干]{one}", [say(total, "", spent, unit)]
        question, equation = f"{one}有{ASK}{goods[one]}", f"({spent}{rest})/{rates[one]}"
    taking = [say(takes, rng.choice("和和、").join(lots.values()), "", ""), *after]
    listed = rng.sample(list(prices.values()), len(prices))
    totals_last = not after or unit == "元" and rng.random() < 0.3  # "in all" must follow what it sums
    facts = [*listed, *taking] if totals_last or rng.random() < 0.5 else [*taking, *listed]
    return Composed(facts, question, equation)


def changes(rng: random.Random) -> Composed:
    """Things come and go; the end, the start, or all that came or went is asked."""
    was, unit, came, went, now, all_came, all_went = rng.choice(scenes("changes"))
    unit, size, times = choose(unit, rng), rng.choice([20, 100, 100, 1000]), rng.choice(_TIMES).split("|")
    start = rng.randint(size // 2, size)
    events = [(rng.choice("+--"), rng.randint(2, size // 3)) for _ in range(rng.choice([1, 2, 2, 2, 3, 3, 4]))]
    facts = [
        when + say(came if sign == "+" else went, "", n, unit) for when, (sign, n) in zip(times, events, strict=False)
    ]
    change = "".join(f"{sign}{n}" for sign, n in events)
    end, sign = whole_amount(f"{start}{change}"), rng.choice(events)[0]
    alike = [str(n) for other, n in events if other == sign]
    if (chance := rng.random()) < 0.3:
        facts = [say(was, "", "一些", ""), *facts, say(now, "", end, unit)]
        return Composed(facts, f"原来有{ASK}{unit}", f"{end}{change.translate(UNDO)}")
    facts.insert(0, say(was, "", start, unit))
    if chance < 0.65 and len(alike) > 1:
        return Composed(facts, "[一共|共]" + say(all_came if sign == "+" else all_went, "", ASK, unit), "+".join(alike))
    if chance < 0.75 and len(events) > 1:
        net = sorted(events, key=lambda event: (event[0] == "+") == (end < start))
        equation = "".join(f"{'+' if sign == net[0][0] else '-'}{n}" for sign, n in net)[1:]
        return Composed(facts, f"现在比原来{'多少'[end < start]}[了|]多少{unit}", equation)
    return Composed(facts, say(now, "", ASK, unit), f"{start}{change}")
