"""Rate × time = amount: the same task done another way, a task that goes on, and two who share one."""

import random

from ..language import choose
from .facts import ASK, UNDO, Composed, say, scenes


def _scene(rng: random.Random) -> list[str]:
    scene = rng.choice(scenes("rates"))
    return [*scene[:2], *(choose(words, rng) for words in scene[2:5]), *scene[5:]]


def replan(rng: random.Random) -> Composed:
    """The second way's rate or time is given, outright or against the first's; the other is asked in either form."""
    task, stated, unit, verb, per, ways, _ = _scene(rng)
    (first, second), scale = ways.split("|"), rng.randint(2, 15)
    old_time, new_time = rng.sample(range(3, 25), 2)
    old_rate, new_rate, total = new_time * scale, old_time * scale, old_time * new_time * scale
    rate, time, whole = str(old_rate), str(old_time), str(total)
    at_rate, in_time = (
        f"每{per}{verb}{old_rate}{unit}",
        f"[{old_time}{per}{verb}完|要{old_time}{per}|{old_time}{per}完成]",
    )
    if (chance := rng.random()) < 0.55:
        facts, whole = [task, first + at_rate, in_time], f"{rate}*{time}"
    elif chance < 0.8:
        facts, rate = [say(stated, "", total, unit), first + in_time], f"({total}/{time})"
    else:
        facts, time = [say(stated, "", total, unit), first + at_rate], f"({total}/{rate})"
    faster, relative = new_rate > old_rate, rng.random() < 0.5
    more, sign, sooner = ("多", "+", "[提前|少用]") if faster else ("少", "-", "多用")
    if rng.random() < 0.5:
        gap = abs(new_rate - old_rate)
        facts.append(
            f"{second}每{per}" + (f"[比{first}|]{more}{verb}{gap}{unit}" if relative else f"{verb}{new_rate}{unit}")
        )
        new = f"{whole}/({rate}{sign}{gap})" if relative else f"{whole}/{new_rate}"
        asked = f"{second}[要|用了|需要]{ASK}{per}", f"[比{first}|可以|]{sooner}{ASK}{per}"
        change = f"{time}-{new}" if faster else f"{new}-{time}"
    else:
        gap = abs(new_time - old_time)
        facts.append(
            second + (f"{sooner}了{gap}{per}" if relative else f"[用了{new_time}{per}|{new_time}{per}就{verb}完了]")
        )
        new = f"{whole}/({time}{sign.translate(UNDO)}{gap})" if relative else f"{whole}/{new_time}"
        asked = f"{second}[平均|]每{per}{verb}{ASK}{unit}", f"{second}每{per}比{first}{more}{verb}多少{unit}"
        change = f"{new}-{rate}" if faster else f"{rate}-{new}"
    return Composed(facts, asked[0], new) if rng.random() < 0.55 else Composed(facts, asked[1], change)


def go_on(rng: random.Random) -> Composed:
    """Some is done; the rest is done at the same rate or at another."""
    _, stated, unit, verb, per, *_ = _scene(rng)
    rate, time, later = rng.randint(4, 90), rng.randint(2, 9), rng.randint(2, 15)
    same = rng.random() < 0.5
    other = rate if same else rng.randint(rate // 2 + 2, 2 * rate)
    total = rate * time + other * later
    if rng.random() < 0.5:
        done, speed, begun = (
            str(rate * time),
            f"({rate * time}/{time})",
            f"[前|开始|]{time}{per}{verb}了{rate * time}{unit}",
        )
    else:
        done, speed = f"{rate}*{time}", str(rate)
        begun = f"[每{per}{verb}{rate}{unit}，已经{verb}了{time}{per}|前{time}{per}[平均|]每{per}{verb}{rate}{unit}]"
    facts, left = [say(stated, "", total, unit), begun], f"({total}-{done})"
    if same:
        facts.append("[照这样计算|照这样的速度]")
        options = [
            (f"[还要|剩下的还需]{ASK}{per}", f"{left}/{speed}"),
            (f"[一共|全部{verb}完共][要|需要]{ASK}{per}", f"{total}/{speed}"),
            (f"再{verb}{later - 1}{per}，还剩多少{unit}", f"{left}-{speed}*{later - 1}"),
        ]
    elif rng.random() < 0.5:
        relative, sign = rng.random() < 0.3, "+" if other > rate else "-"
        pace = f"({speed}{sign}{abs(other - rate)})" if relative else str(other)
        told = f"{'多少'[other < rate]}{verb}{abs(other - rate)}" if relative else f"{verb}{other}"
        facts.append(f"[剩下的|以后|余下的]每{per}{told}{unit}")
        options = [
            (f"还[要|需要]{ASK}{per}", f"{left}/{pace}"),
            (f"[前后|]一共[要用|需要]{ASK}{per}", f"{left}/{pace}+{time}"),
        ]
    else:
        facts.append(f"[剩下的|余下的][要|想在|]{later}{per}{verb}完")
        change = f"{left}/{later}-{speed}" if other > rate else f"{speed}-{left}/{later}"
        options = 2 * [(f"[平均|]每{per}[要|应|]{verb}{ASK}{unit}", f"{left}/{later}")]
        options.append((f"每{per}比[原来|前面]{'多少'[other < rate]}{verb}多少{unit}", change))
    return Composed(facts, *rng.choice(options))


def together(rng: random.Random) -> Composed:
    """Of two rates, a time, what is left and the total, one is asked."""
    _, stated, unit, verb, per, _, pair = _scene(rng)
    if not pair:
        raise ValueError("this is not done together")
    one, other = rng.sample(pair.split("|"), 2)
    (ours, theirs), time = rng.sample(range(20, 95), 2), rng.randint(2, 12)
    left = rng.choice([0, 0, rng.randint(10, 200)])
    total, moving = (ours + theirs) * time + left, verb[0] in "行走"
    start = "[同时从两地相对出发|同时相向而行]" if moving else f"[同时开始|一起{verb}|合作]"
    end = f"{'还相距' if moving else '还剩'}{left}{unit}" if left else "相遇" if moving else "[完成|正好完成]"
    first, second, pace = f"{one}每{per}{verb}{ours}{unit}", f"{other}每{per}{verb}{theirs}{unit}", str(theirs)
    if rng.random() < 0.3:
        second = f"{other}每{per}比{one}{'多少'[theirs < ours]}{verb}{abs(theirs - ours)}{unit}"
        pace = f"({ours}{'+-'[theirs < ours]}{abs(theirs - ours)})"
    whole, both = say(stated, "", total, unit), f"{one}和{other}{start}"
    done = f"({total}-{left})" if left else str(total)
    gap = f"({max(ours, theirs)}-{min(ours, theirs)})" if pace.isdigit() else abs(theirs - ours)
    options = [
        Composed([whole, both, first, second], f"[经过|]{ASK}{per}后{end}", f"{done}/({ours}+{pace})"),
        Composed(
            [whole, both, f"{time}{per}后{end}", first], f"{other}每{per}{verb}{ASK}{unit}", f"{done}/{time}-{ours}"
        ),
        Composed(
            [both, first, second, f"{time}{per}后{end}"],
            f"{'两地相距' if moving else '一共有'}{ASK}{unit}",
            f"({ours}+{pace})*{time}" + f"+{left}" * bool(left),
        ),
        Composed(
            [whole, both, first, second],
            f"{time}{per}后还{'相距' if moving else '剩'}多少{unit}",
            f"{total}-({ours}+{pace})*{time}",
        ),
        Composed([whole, both, first, second], f"{end}时{one}{verb}了多少{unit}", f"{done}/({ours}+{pace})*{ours}"),
        Composed(
            [both, first, second], f"{time}{per}{one}比{other}{'多少'[ours < theirs]}{verb}多少{unit}", f"{gap}*{time}"
        ),
    ]
    return rng.choices(options, [3, 3, 3, 2, 1, 1])[0]
