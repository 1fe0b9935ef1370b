"""The ways people write the same number or the same problem in Chinese."""

import random
import re
from fractions import Fraction

from tokenization.quantities import Quantity, clean_text, find_quantities, format_number

NAMES = (
    "小明 小红 小华 小丽 小刚 小军 小芳 小强 小亮 小英 小兰 小东 小林 小敏 小云 小雨 小宇 小杰 小玲 小青 李华 王芳 "
    "张强 刘洋 陈晨 王明 李明 赵磊 孙悦 周涛 芳芳 丽丽 明明 亮亮 东东 乐乐 欢欢 红红 兰兰 丁丁 冬冬 聪聪 贝贝 豆豆 "
    "淘气 笑笑 奇思 妙想"
).split()

_SAME_MEANING = [
    group.split()
    for group in (
        "一共 总共 共|还剩下 还剩 剩下|原来 原先 原本|如果 假如 要是|需要 要用|已经 已|比原来 比以前|买来 购进 买回|"
        "运来 运进|用去 用掉|卖出 售出 卖掉|照这样计算 照这样算 按这样计算 照此计算|正好 刚好 恰好|可以 能够 能|商店 "
        "超市 商场|学校 某校 实验小学|修了 已修|相向而行 相对而行|原计划 计划|平均每 每|千克 公斤 kg|千米 公里 km|"
        "厘米 cm|分钟 分|小时 个小时|元钱 元 块钱|同学 学生|工厂 某厂|多少人 多少名|增加了 提高了 增长了|降低了 "
        "下降了|汽车 客车 货车 轿车|苹果 桃子 橘子 芒果|大米 面粉 黄豆|故事书 童话书 漫画书|科技书 科普书|足球 皮球|"
        "杨树 松树|妈妈 奶奶 阿姨"
    ).split("|")
]
_SYNONYMS = {word: group for group in _SAME_MEANING for word in group}
# Short words that are also parts of other words are written, never replaced.
_REPLACEABLE = sorted((w for w in _SYNONYMS if len(w) > 1 and not w.isascii()), key=len, reverse=True)
_SYNONYM = re.compile("|".join(_REPLACEABLE))
_NAME = re.compile("|".join(NAMES))
_MEASURE = re.compile("[个人天只本名位次条块张辆年周倍小分米千元份组种排层盒箱支台件棵根段袋瓶筐包行页岁吨]")
_LEAD_INS = (
    "{year}年，", "{year}年{month}月，", "{month}月{day}日，", "{month}月{day}日那天，", "今天是{month}月{day}日，",
    "{name}今年{age}岁，", "{name}是{grade}（{small}）班的学生。", "{name}家住在{small}楼。", "请问，", "应用题：",
    "帮我算一下，", "列式计算：", "解决问题。", "{small}、", "（{small}）", "星期天，", "周末，", "据统计，", "已知",
    "为了庆祝建校{day}周年，", "第{day}届运动会前夕，", "上午{age}时，", "在第{day}个植树节到来之际，",
)  # fmt: skip
_ENDINGS = ("（用方程解）", "（列式计算）", "请列式解答。", "谢谢", "怎么算？", "（列综合算式）", "（{small}分）")
_SHAPES = "长方[形体]|正方[形体]|三角形|梯形|平行四边形|圆"
_SHORTENINGS = [
    (re.compile(pattern), short)
    for pattern, short in (
        (f"(^|[，。])一个(?={_SHAPES})", r"\1"),
        (
            "(?<=[\u4e00-\u9fff])的(?=长|宽|高|半径|直径|周长|边长|棱长|底面|面积|体积|[人棵只本个]数|速度|单价|比是)",
            "",
        ),
        ("(?<=[长宽高径底积价数重率度量])[是为](?=[0-9(])", ""),
        ("(?<=[生班级树组队球共]|[鸡鸭鹅羊牛])有(?=[0-9]|多少)", ""),
        ("(?<=[买卖走用修看吃运花跑做种行])了(?=[0-9多几])", ""),
        (f"(?<=[，。])(?:它的|这个(?:{_SHAPES})[柱锥形]?的|那么|请问|问|已知|如果)(?=[\u4e00-\u9fff])", ""),
        ("(?<=多少)[个只本棵人名张件台辆朵支页](?=[?？。]?$)", ""),
        ("(?<=[花要付用剩找回省赚卖了去需])多少元(?=[?？。]?$)", "多少钱"),
    )
]
# These lose the unit that is asked for, so they need a problem with only one.
_UNITLESS = [
    (re.compile(pattern + "[?？。]?$"), short)
    for pattern, short in (
        ("(?<![多周边棱全总的])([长高宽深厚])(?:多少|几)[千厘分]?米", r"多\1？"),
        ("重(?:多少|几)(?:千?克|吨)", "多重？"),
        ("(?<=[要用需])(?:多少|几)(?:小时|分钟)", "多久？"),
        ("(?<=[要用需])(?:多少|几)(?:小时|分钟)", "多长时间？"),
        ("(?<=[，。])([^，。比]{0,8}(?:面积|体积|周长))[是为]?多少(?:平方|立方)?[千厘分]?米", r"求\1。"),
        ("(?<=[是为]多少)(?:平方|立方)?(?:[千厘分]?米|千?克|吨|元)", "？"),
    )
]
_METRIC = re.compile("[千厘分毫]?米|千?克|吨|小时|分钟|秒|万?元|角|毫?升|公顷|[kcdm]?m|k?g")


def write_numeral(value: int) -> str:
    import cn2an

    return str(cn2an.an2cn(value))


def write_fraction(value: Fraction, rng: random.Random) -> str:
    if rng.random() < 0.12:
        return f"{write_numeral(value.denominator)}分之{write_numeral(value.numerator)}"
    return str(value)


def write_discount(value: Fraction, rng: random.Random) -> str:
    digits = format_number(value)[2:]
    if rng.random() < 0.7:
        return "".join("零一二三四五六七八九"[int(digit)] for digit in digits) + "折"
    return (".".join(digits) if rng.random() < 0.6 else digits) + "折"


def write_tenths(value: Fraction) -> str:
    tenths, hundredths = divmod(int(value * 100), 10)
    return write_numeral(tenths) + "成" + (write_numeral(hundredths) if hundredths else "")


def _respell(quantity: Quantity, text: str, words: float, rng: random.Random) -> str:
    """One quantity as a person might have typed it. Math23K has 打0.8, 4周, 第3天 and 2倍 where people did not."""
    value, before, after = quantity.value, text[: quantity.start], text[quantity.end :]
    written, chance = text[quantity.start : quantity.end], rng.random()
    if quantity.kind in ("decimal", "percent") and 0.1 <= value < 1 and not 100 % value.denominator:
        if before.endswith("打") or (re.search("按(原|定|标)?价?的?$", before) and after[:1] in "出销优"):
            return write_discount(value, rng)
        if quantity.kind == "percent" and re.search("[增减]产了?$", before) and chance < 0.4:
            return write_tenths(value)
    if quantity.kind == "percent" and not 100 % value.denominator and 0 < value < 1 and chance < words / 2:
        return "百分之" + write_numeral(int(value * 100))
    if quantity.kind == "fraction" and 0 < value < 1 and value.denominator < 100 and "/" in written:
        if value == Fraction(1, 2) and after[:1] in "，,。" and chance < 0.5:
            return "一半"
        return write_fraction(value, rng) if chance < 0.7 else written
    if written.isdigit() and 0 < value < 1000 and (before.endswith("第") or _MEASURE.match(after)):
        usual = value < 5 and (value == 1 or before.endswith("第") or re.match("[周人地车队数边端]|个数", after))
        if chance < (0.6 if usual else words if value <= 10 else words / 2):
            return "两" if value == 2 and not before.endswith("第") else write_numeral(int(value))
    return written


def respell_numbers(text: str, rng: random.Random) -> str:
    text, words = clean_text(text), rng.choice([0.0, 0.0, 0.05, 0.15, 0.6])
    pieces, end = [], 0
    for quantity in find_quantities(text):
        pieces += [text[end : quantity.start], _respell(quantity, text, words, rng)]
        end = quantity.end
    return "".join(pieces) + text[end:]


def reword(text: str, rng: random.Random) -> str:
    """Other words and names for the same problem. A word is changed everywhere or nowhere."""
    chosen: dict[str, str] = {}
    for word in dict.fromkeys(_SYNONYM.findall(text)):
        other = rng.choice(_SYNONYMS[word])
        if rng.random() < 0.4 and other not in text and other not in chosen.values():
            chosen[word] = other
    names = list(dict.fromkeys(_NAME.findall(text)))
    renamed = dict(zip(names, rng.sample(NAMES, len(names)), strict=True))
    text = _NAME.sub(lambda match: renamed[match[0]], _SYNONYM.sub(lambda match: chosen.get(match[0], match[0]), text))
    text = re.sub("(?<=[\u4e00-\u9fff])=(?=多少|几)", lambda _: rng.choice("是是是为有"), text)
    return re.sub(
        "(?<=[\u4e00-\u9fff])=[。？?]?$", lambda _: rng.choice(["是多少？", "是几？", "是（ ）。", "是____。"]), text
    )


def shorten(text: str, rng: random.Random) -> str:
    """Leave out what people who type in haste leave out."""
    rules = _SHORTENINGS + (_UNITLESS if _has_one_unit(text) else [])
    for pattern, short in rules:
        if rng.random() < 0.6:
            text = pattern.sub(short, text)
    return text


def _has_one_unit(text: str) -> bool:
    """Of the kind that is named last."""
    units = _METRIC.findall(text)
    kinds = ("米 千米 厘米 分米 毫米 升 毫升 公顷 m km cm dm mm", "克 千克 吨 g kg", "小时 分钟 秒", "元 万元 角")
    return any(
        units[-1:] and {*units} & {*kind.split()} == {units[-1]} and units.count(units[-1]) > 1 for kind in kinds
    )


def retype(text: str, rng: random.Random) -> str:
    """Change what carries no meaning: fewer words, a lead-in with numbers, a blank for 多少, loose punctuation."""
    text = shorten(text, rng) if rng.random() < 0.2 else text
    noise = {"year": rng.randint(1998, 2030), "month": rng.randint(1, 12), "day": rng.randint(1, 28)}
    noise |= {"age": rng.randint(7, 11), "small": rng.randint(1, 6)}
    named = {"name": rng.choice(NAMES), "grade": rng.choice("一二三四五六")}
    if rng.random() < 0.12 and text.count("多少") == 1 and re.search("多少[^，。]{0,5}[？?。]$", text):
        text = text[:-1].replace("多少", rng.choice(["（ ）", "____", "", "几", "几"])) + rng.choice("。。？")
    if rng.random() < 0.1 and not re.search("[年月岁楼]|时[，到]", text):
        text = rng.choice(_LEAD_INS).format(**noise, **named) + text
    if rng.random() < 0.02:
        text += rng.choice(_ENDINGS).format(**noise)
    chance = rng.random()
    if chance < 0.04:
        return re.sub("[，。？]", " ", text).strip()
    if chance < 0.2:
        return text.rstrip("？?。") + rng.choice(["", "", "。"])
    return text.replace("。", "，", 1) if chance < 0.3 and not text.endswith("。") else text
