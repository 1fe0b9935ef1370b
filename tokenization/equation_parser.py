"""Read an equation as data sets and people write it. Nothing in the text is ever executed."""

import re
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any

from .equations import ARITY, PRECEDENCE, Equation, EquationError, Symbol, evaluate, fold
from .quantities import MAX_DIGITS, Quantity, clean_text

MAX_LENGTH = 1000
MAX_DEPTH = 32
MAX_SYMBOLS = 200
UNKNOWN = "x"

_SIGNS = str.maketrans("[]{}【】×·∗÷:，", "()()()***//,")
_MIXED = re.compile(
    r"(?<![0-9.])([0-9]+)(?:\(([0-9]+)/([0-9]+)\)|\(\(([0-9]+)\)/\(([0-9]+)\)\)|又\(([0-9]+)/([0-9]+)\)"
    r"|[又 ]([0-9]+)/([0-9]+))"
)
_THOUSANDS = re.compile(r"(?<![0-9.,])[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])")
_TOKEN = re.compile(r"[0-9]+(?:_[0-9]+_[0-9]+|\.[0-9]+(?:e[-+]?[0-9]{1,2})?)?|\.[0-9]+|[a-z]+|\S")
_CALL = re.compile(r"(?:mod|gcd|lcm|max|min|round)\s*\(")
_EXERCISE = re.compile(
    r"(?:请?(?:脱式|竖式|简便)?(?:计算|口算|算一算|求|解方程)|what is|calculate|solve)?[ :，,。]*"
    r"([-+*/×÷^%()[\]{}0-9. x=]+?)"
    r"(?:[，,]求x)?(?:=|等于|是|得|的(?:值|结果|得数)[是=]?)? ?(?:多少|几|\( *\)|_+)?[。.? ]*"
)


def _number(token: str) -> Fraction:
    if len(token) > MAX_DIGITS:
        raise EquationError(f"a number is longer than {MAX_DIGITS} digits")
    if token.isdigit():
        return Fraction(int(token))
    if "_" not in token:
        return Fraction(token)
    whole, above, below = map(int, token.split("_"))
    if not below:
        raise EquationError("division by zero")
    return whole + Fraction(above, below)


def _tokens(text: str) -> list[Symbol]:
    text = _MIXED.sub(lambda match: "_".join(filter(None, match.groups())), text)
    if "," in text and not _CALL.search(text):  # between a function's brackets a comma parts the arguments
        text = _THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    text = re.sub(r"(?<=[0-9)%])\s*x\s*(?=[0-9(])", "*", text)  # 3x4
    text = re.sub(r"\(\(([0-9]+)\)/\(([0-9]+)\)\)", r"(\1/\2)", text).replace("**", "^")
    return [_number(token) if token[-1] in "0123456789" else token for token in _TOKEN.findall(text)]


class _Parser:
    """Precedence climbing over one side of an equation."""

    def __init__(self, text: str, quantities: Sequence[Quantity]) -> None:
        self.tokens = [*_tokens(text), ""]
        self.at = 0
        self.values = {quantity.value for quantity in quantities}
        self.fractions = {quantity.text for quantity in quantities if "/" in quantity.text}

    def read(self) -> Equation:
        if self.tokens.count("(") != self.tokens.count(")"):
            raise EquationError("unbalanced bracket")
        equation = self.expression(1, 0)
        self.expect("")
        return equation

    def expect(self, wanted: str) -> None:
        if self.tokens[self.at] != wanted:
            raise self.unexpected()
        self.at += 1

    def unexpected(self) -> EquationError:
        token = self.tokens[self.at]
        return EquationError(f"not an arithmetic expression: unexpected {repr(str(token)) if token != '' else 'end'}")

    def expression(self, level: int, depth: int) -> Equation:
        left = self.operand(depth)
        while isinstance(token := self.tokens[self.at], str):
            implied = token in ("(", "π", "pi") or (len(token) == 1 and "a" <= token <= "z")  # 2(3+4), 2x
            name = "*" if implied else token
            if PRECEDENCE.get(name, 0) < level:
                break
            self.at += not implied
            left = (name, *left, *self.expression(PRECEDENCE[name] + (name != "^"), depth + 1))
        return left

    def is_fraction(self) -> bool:
        """Whether the next tokens spell one of the problem's own quantities as a/b, and may be read as one number."""
        if self.tokens[self.at + 1] != "/":
            return False
        above, below = self.tokens[self.at], self.tokens[self.at + 2]
        if isinstance(above, str) or isinstance(below, str) or not below:
            return False
        if self.tokens[self.at - 1] in ("/", "^") or self.tokens[self.at + 3] in ("^", "%"):
            return False
        if self.tokens[self.at - 1] == "-" and self.tokens[self.at - 2] in ("/", "^", "-", "+"):
            return False
        if f"({above}/{below})" in self.fractions:
            return True
        return above / below in self.values and not (above in self.values or below in self.values)

    def operand(self, depth: int) -> Equation:
        if depth > MAX_DEPTH:
            raise EquationError(f"nested more than {MAX_DEPTH} deep")
        token = self.tokens[self.at]
        result: Equation
        if not isinstance(token, str):
            fraction = self.is_fraction()
            result = (token / Fraction(self.tokens[self.at + 2]) if fraction else token,)
            self.at += 3 if fraction else 1
        elif token in ("-", "+"):
            self.at += 1
            inner = self.expression(3, depth + 1)
            if token == "+":
                return inner
            return (-inner[0],) if isinstance(inner[0], Fraction) else ("-", Fraction(0), *inner)
        elif token == "(" or (token.isalpha() and (token in ARITY or token == "sqrt")):
            result = self.brackets(token, depth + 1)
        elif token in ("π", "pi") or (len(token) == 1 and "a" <= token <= "z"):
            self.at += 1
            result = (Fraction("3.14") if token in ("π", "pi") else token,)
        else:
            raise self.unexpected()
        if self.tokens[self.at] == "%":
            self.at += 1
            return (result[0] / 100,) if isinstance(result[0], Fraction) else ("/", *result, Fraction(100))
        return result

    def brackets(self, name: str, depth: int) -> Equation:
        self.at += name != "("
        self.expect("(")
        result = self.expression(1, depth)
        if name == "round" and self.tokens[self.at] == ")":
            result = (*result, Fraction(0))
        elif ARITY.get(name) == 2:
            self.expect(",")
            result = (*result, *self.expression(1, depth))
            while name in ("gcd", "lcm", "max", "min") and self.tokens[self.at] == ",":
                self.at += 1
                result = (name, *result, *self.expression(1, depth))
        self.expect(")")
        if name == "sqrt":
            return ("^", *result, Fraction(1, 2))
        return result if name == "(" else (name, *result)


def _unknowns(equation: Equation) -> list[str]:
    return [symbol for symbol in equation if isinstance(symbol, str) and symbol not in ARITY]


def isolate(side: Equation, other: Equation, unknowns: Collection[str] = (UNKNOWN,)) -> Equation:
    """Solve `side = other` for the unknown that stands once in `side`, by undoing its operations in turn."""
    while len(side) > 1:
        name, end, need = side[0], 1, 1
        if name not in ("+", "-", "*", "/"):
            raise EquationError(f"cannot solve for an unknown under {name!r}")
        while need:
            symbol = side[end]
            need, end = need - 1 + (ARITY.get(symbol, 0) if isinstance(symbol, str) else 0), end + 1
        left, right = side[1:end], side[end:]
        inverse = {"+": "-", "-": "+", "*": "/", "/": "*"}[str(name)]
        if any(isinstance(symbol, str) and symbol in unknowns for symbol in left):
            side, other = left, (inverse, *other, *right)
        else:
            side, other = right, (inverse, *other, *left) if name in ("+", "*") else (name, *left, *other)
    return other


def invert(equation: Equation, old: Fraction, new: Fraction) -> Equation | None:
    """What must stand for `old` for the equation to give `new`; None unless `old` stands once, under + - * / alone."""
    if equation.count(old) != 1:
        return None
    try:
        return isolate(tuple(UNKNOWN if symbol == old else symbol for symbol in equation), (new,))
    except EquationError:
        return None


def _solve_linear(difference: Equation) -> Equation:
    """Solve `difference = 0` with sympy. Numbers stay symbols, so the solution is in the problem's own numbers."""
    import sympy

    if len(difference) > 41 or any(symbol in ARITY and symbol not in ("+", "-", "*", "/") for symbol in difference):
        raise EquationError("cannot solve: an unknown that stands twice needs a short equation of + - * / alone")
    unknown, numbers = sympy.Dummy(), {value: sympy.Dummy() for value in difference if isinstance(value, Fraction)}
    values = {symbol: value for value, symbol in numbers.items()}
    rules = {"+": sympy.Add, "*": sympy.Mul, "-": lambda a, b: a - b, "/": lambda a, b: a / b}
    expression = fold(difference, lambda leaf: numbers.get(leaf, unknown), lambda name, *two: rules[name](*two))
    top = sympy.together(expression).as_numer_denom()[0]
    slope = top.diff(unknown)
    if slope.has(unknown) or slope == 0:
        raise EquationError("cannot solve: the equation is not linear in its unknown")

    def convert(term: Any) -> Equation:
        if term.is_Symbol or term.is_Rational:
            return (values[term] if term.is_Symbol else Fraction(term.p, term.q),)
        if not (term.is_Add or term.is_Mul or term.is_Pow):
            raise EquationError("division by zero")
        first, *rest = sorted(term.args, key=lambda part: part.could_extract_minus_sign()) if term.is_Add else term.args
        result = convert(first)
        for part in rest:
            if term.is_Add and part.could_extract_minus_sign():
                result = ("-", *result, *convert(-part))
            else:
                result = ("+" if term.is_Add else "*" if term.is_Mul else "^", *result, *convert(part))
        return result

    above, below = -top.subs(unknown, 0), slope
    if below.subs({symbol: sympy.Rational(value) for symbol, value in values.items()}).is_negative:
        above, below = -above, -below
    return convert(above) if below == 1 else ("/", *convert(above), *convert(below))


def parse_expression(text: str) -> Equation:
    """One side of an equation, with any one-letter unknowns left in place."""
    return _Parser(clean_text(text).lower().translate(_SIGNS), ()).read()


def parse_equation(text: str, quantities: Sequence[Quantity] = ()) -> Equation:
    """The prefix form of the expression that gives the answer; it is known to have a value.

    `quantities` are the problem's: with them `240*3/4` keeps the problem's 3/4 as one number.
    """
    if len(text) > MAX_LENGTH:
        raise EquationError(f"longer than {MAX_LENGTH} characters")
    written = [side for side in clean_text(text).lower().translate(_SIGNS).split("=") if side.strip(" ?")]
    if not written:
        raise EquationError("empty equation")
    sides = [_Parser(side, quantities).read() for side in written]
    if sum(map(len, sides)) > MAX_SYMBOLS:
        raise EquationError(f"more than {MAX_SYMBOLS} numbers and operators")
    unknowns = [name for side in sides for name in _unknowns(side)]
    if not unknowns or (len(sides) > 2 and len(unknowns) == len(sides[0]) == 1):  # 3*4=12, x=3*4=12
        equation, *results = (side for side in sides if not _unknowns(side))
        if any(abs(evaluate(result) - evaluate(equation)) > Fraction(1, 10**4) for result in results):
            raise EquationError("the two sides are not equal")
    elif len(sides) != 2 or len(set(unknowns)) > 1:
        raise EquationError("not an arithmetic expression, nor one equation in one unknown")
    elif len(unknowns) == 1:
        side, other = sides if _unknowns(sides[0]) else sides[::-1]
        equation = isolate(side, other, unknowns)
    else:
        equation = _solve_linear(("-", *sides[0], *sides[1]))
    evaluate(equation)
    return equation


def read_exercise(text: str, quantities: Sequence[Quantity]) -> Equation | None:
    """The equation of a text that is bare arithmetic, or one equation in x, and so needs no network."""
    match = _EXERCISE.fullmatch(text.lower())
    if not match or not re.search("[-+*/×÷^x]", match[1][1:]) or ("=" in match[1] and "x" not in match[1]):
        return None
    return parse_equation(match[1], quantities)
