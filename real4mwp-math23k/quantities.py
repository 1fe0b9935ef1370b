"""Find the quantities in a text, as people write them, each with its exact value."""

import re
import unicodedata
from fractions import Fraction
from typing import NamedTuple

MAX_DIGITS = 30


class Quantity(NamedTuple):
    """A number in a text. `start` and `end` index `clean_text(text)`; `text` is how an equation shows it."""

    value: Fraction
    kind: str  # integer, decimal, fraction, percent, discount or word
    start: int
    end: int
    text: str


def _plain_forms() -> dict[int, str]:
    table = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    # These two keep their width: a full-width comma never separates thousands, nor is a stop always a decimal point.
    del table[ord("，")], table[ord("．")]
    for code in (*range(0xBC, 0xBF), *range(0x2150, 0x215F)):
        table[code] = "(" + unicodedata.normalize("NFKC", chr(code)).replace("⁄", "/") + ")"
    for code in range(0x3380, 0x33A7):  # ㎏, ㎡ and the like
        table[code] = re.sub(r"([23])$", r"^\1", unicodedata.normalize("NFKC", chr(code)))
    table.update(zip(map(ord, "²³⁄∕−–﹣∶﹕﹪﹖﹦\u3000\xa0"), ["^2", "^3", *"//---::%?=  "], strict=True))
    table.update(dict.fromkeys(map(ord, "\ufeff\u200b\u200c\u200d\xad"), ""))
    return table


_PLAIN_FORMS = _plain_forms()
_DIGITS = dict(zip("零一二三四五六七八九〇两兩", [*range(10), 0, 2, 2], strict=True))
_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_SMALL_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL_WORDS.split())}
_WORDS |= {word: 20 + 10 * index for index, word in enumerate(_TENS_WORDS.split())}

_D = "[一二三四五六七八九]"
# 千 of 千克 and 百 of 百分之 belong to the unit, not to the numeral before them.
_UNIT = "(?:十|百(?!分[之点比率数])|千(?![克米瓦卡帕焦])|[万萬亿億])"
_CHINESE = (
    rf"(?:(?:[一二三四五六七八九两兩]|十{_D}?)(?:{_UNIT}+零?(?:{_D}|[两兩](?={_UNIT}))?)*|零(?=[点點]))"
    rf"(?:[点點][零一二三四五六七八九]+(?![十刻]|分(?!米)))?"
)
_ARABIC = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9]|,[0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![\w.)])\.[0-9]+"
_NUMBER = rf"(?:{_ARABIC}|{_CHINESE})"
_ONES = "|".join(_SMALL_WORDS.split()[1:10])
_BELOW_100 = rf"(?:(?:{_TENS_WORDS.replace(' ', '|')})(?:[- ](?:{_ONES}))?|{_SMALL_WORDS.replace(' ', '|')})\b"
_BELOW_1000 = rf"{_BELOW_100}(?: hundred\b(?:(?: and)? {_BELOW_100})?)?"
_QUANTITY = re.compile(
    rf"""(?=[0-9.(^a-z零一二三四五六七八九十两兩百千万])(?:
      (?P<power>(?<=[a-z米])\^[23]|(?<=m)(?<![a-z]{{3}})[23](?![0-9.]|[cdm]m))
    | (?:(?P<whole>[0-9]+|{_CHINESE})又|(?P<whole_digits>[0-9]+)(?:(?=\()|\ (?=[0-9]/[0-9]{{1,2}}(?![0-9]))))?
      (?: (?P<open>\()?(?P<above>[0-9]+)/(?P<below>[0-9]+)(?(open)\)|(?![0-9]|\.[0-9]))
        | \(\((?P<above_2>[0-9]+)\)/\((?P<below_2>[0-9]+)\)\)
        | (?P<below_3>[0-9]+|[百千万]|{_CHINESE})分之(?P<above_3>{_NUMBER}|百) )(?P<of_percent>%)?
    | (?P<discount>[0-9]{{1,2}}(?:\.[0-9])?|{_D}[点點]?{_D}?)\ ?折(?![叠线扇页纸痕椅])
    | (?P<tenths>[一二三四五六七八九十两兩]|[0-9](?:\.[0-9])?)成(?![人年本员绩活功为品群])(?P<hundredths>{_D}|半)?
    | (?P<half>一半|(?<![a-z])half\b)
    | (?P<arabic>{_ARABIC})(?P<percent>\ ?%|‰|\ percent\b)?
    | (?P<chinese>{_CHINESE})
    | (?<![a-z])(?P<english>(?-x:{_BELOW_1000}(?: thousand\b(?: {_BELOW_1000})?)?))(?P<word_percent>\ percent\b)?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
# A lone numeral that is part of a name or an ordinary word.
_WORD_AFTER = re.compile(
    "年[级級]|[角边邊]形|角[板尺]|分之|[班中]|川|好|周(?:围|[，,的和与及])|分(?:重要|高兴|喜欢)|字路|\\([0-9]+\\)班"
)
_WORD_BEFORE = re.compile("(?:星期|礼拜|[张李王初高])$|(?<![一二两三四每])周$")
_SIGN_BEFORE = re.compile(r"(?:^|[,，。．:;(、=$从從到是为為作得在和与至温溫有比]|[a-zA-Z,:$] )-$")
_HAN = re.compile("[\u4e00-\u9fff]")


def clean_text(text: str) -> str:
    """Bring full-width forms, vulgar fractions and superscripts to one plain spelling."""
    text = text.translate(_PLAIN_FORMS)
    if "．" in text:
        text = re.sub("(?<=[0-9])．(?=[0-9])", ".", text).replace("．", "。")
    return text.strip()


def format_number(value: Fraction, places: int = 8) -> str:
    """An integer, a decimal if it ends within `places`, or else a fraction."""
    if value.denominator == 1:
        return str(value.numerator)
    if 10**places % value.denominator:
        return f"{value.numerator}/{value.denominator}"
    whole, part = divmod(abs(value.numerator) * 10**places // value.denominator, 10**places)
    return f"{'-' * (value.numerator < 0)}{whole}.{part:0{places}d}".rstrip("0")


def _chinese(text: str) -> Fraction:
    whole, _, places = text.replace("點", "点").partition("点")
    total = section = digit = 0
    for char in whole:
        if char in _DIGITS:
            digit = _DIGITS[char]
        elif _UNITS[char] < 10**4:
            section, digit = section + (digit or 1) * _UNITS[char], 0
        else:
            higher, lower = divmod(total + section + digit, _UNITS[char] * 10**4)
            total, section, digit = (higher * 10**4 + (lower or 1)) * _UNITS[char], 0, 0
    if digit and len(whole) > 2 and whole[-2] in _UNITS:
        digit *= _UNITS[whole[-2]] // 10  # 三百六 is 360
    return total + section + digit + Fraction("0." + "".join(str(_DIGITS[char]) for char in places) + "0")


def _english(text: str) -> Fraction:
    total = section = 0
    for word in re.findall("[a-z]+", text.casefold().replace("ı", "i").replace("\u0307", "")):
        if word == "thousand":
            total, section = section * 1000, 0
        else:
            section = section * 100 if word == "hundred" else section + _WORDS.get(word, 0)
    return Fraction(total + section)


def _number(text: str) -> Fraction:
    if len(text) > MAX_DIGITS:
        raise ValueError(f"the number {text[:12]}… is longer than {MAX_DIGITS} digits")
    if text.isascii():
        return Fraction(int(text)) if text.isdigit() else Fraction(text.replace(",", ""))
    return _chinese(text)


def _is_word(text: str, start: int, end: int) -> bool:
    """Whether the Chinese numeral at text[start:end] is not meant as an amount."""
    if text[start:end] == "一":
        return text[end : end + 1] != "倍"  # far more often "a" than "1"
    if end - start > 1:
        return False
    if text[start - 1 : start] == "第":
        return text[start] in "二三四"  # 第二天 names a day; 第八 is usually counted with
    return bool(_WORD_AFTER.match(text, end) or _WORD_BEFORE.search(text[max(start - 2, 0) : start]))


def _read_fraction(match: re.Match[str], text: str) -> list[Quantity]:
    above = _number(match["above"] or match["above_2"] or match["above_3"])
    below = _number(match["below"] or match["below_2"] or match["below_3"])
    whole = match["whole"] or match["whole_digits"]
    bare = match["above"] and not match["open"] and not whole
    if not below or (
        bare and (text.startswith("的商", match.end()) or above >= max(below, Fraction(100)) or not above % below)
    ):
        return _digit_runs(match)  # a division, not a fraction
    value = above / below + (_number(whole) if whole else 0)
    if match["of_percent"]:
        return [Quantity(value / 100, "percent", *match.span(), f"({value})%")]
    if match["below_3"] == "百" and not whole:
        return [Quantity(value, "percent", *match.span(), format_number(above) + "%")]
    shown = f"({format_number(value * below)}/{format_number(below)})"
    return [Quantity(value, "fraction", *match.span(), shown)]


def _digit_runs(match: re.Match[str]) -> list[Quantity]:
    runs = re.compile(r"[0-9]+(?:\.[0-9]+)?").finditer(match.string, *match.span())
    return [Quantity(_number(run[0]), "decimal" if "." in run[0] else "integer", *run.span(), run[0]) for run in runs]


def _read(match: re.Match[str], text: str) -> list[Quantity]:
    start, end = match.span()
    if written := match["arabic"]:
        # In Chinese, 120,150 is a list of two numbers; 1,250 and 120,000 are one.
        if "," in written and re.fullmatch(r"[0-9]{3}(,[1-9][0-9.]+)+", written) and _HAN.search(text):
            return _digit_runs(match)
        value, kind = _number(written), "decimal" if "." in written else "integer"
        if match["percent"]:
            value, kind = value / (1000 if match["percent"] == "‰" else 100), "percent"
    elif match["power"] or (match["chinese"] and _is_word(text, start, end)):
        return []
    elif match["chinese"]:
        value, kind = _number(match["chinese"]), "word"
    elif match["english"]:
        value, kind = _english(match["english"]), "word"
        if match["word_percent"]:
            value, kind = value / 100, "percent"
    elif match["half"]:
        return [Quantity(Fraction(1, 2), "word", start, end, "(1/2)")]
    elif written := match["discount"]:
        digits = "".join(str(_DIGITS.get(char, char)) for char in written if char not in ".点點")
        value, kind = Fraction("0." + (digits.lstrip("0") or "0")), "discount"
    elif match["tenths"]:
        hundredths = 5 if match["hundredths"] == "半" else _DIGITS.get(match["hundredths"], 0)
        value, kind = _number(match["tenths"]) / 10 + Fraction(hundredths, 100), "percent"
    else:
        return _read_fraction(match, text)
    shown = format_number(value * 100, MAX_DIGITS) + "%" if kind == "percent" else format_number(value, MAX_DIGITS)
    return [Quantity(value, kind, start, end, shown)]


def find_quantities(text: str) -> list[Quantity]:
    """Every quantity of `text`, in order. Raises `ValueError` for a number of more than `MAX_DIGITS` digits."""
    text = clean_text(text)
    if run := re.search(f"[0-9]{{{MAX_DIGITS + 1}}}", text):
        _number(run[0])
    found = [quantity for match in _QUANTITY.finditer(text) for quantity in _read(match, text)]
    if "-" in text:
        for index, (value, kind, start, end, shown) in enumerate(found):
            if text[start - 1 : start] == "-" and _SIGN_BEFORE.search(text, max(start - 3, 0), start):
                found[index] = Quantity(-value, kind, start - 1, end, f"(-{shown})")
    return found
