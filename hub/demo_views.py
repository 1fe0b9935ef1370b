"""Results as HTML for the demo. Every text that a visitor or a memory supplied is escaped here."""

from fractions import Fraction
from html import escape
from typing import Any

from modeling_real.solving import UNSURE
from tokenization.equation_parser import parse_equation
from tokenization.equations import to_infix
from tokenization.quantities import Quantity, find_quantities, format_number

_COLOURS = ("#fde68a", "#bfdbfe", "#bbf7d0", "#fbcfe8", "#ddd6fe", "#fed7aa")
CSS = """
.gradio-container { max-width: 920px !important; width: 100%; margin: auto; }
.result .answer { font-size: 2.2em; font-weight: 700; margin-right: .5em; }
.result .badge { padding: .2em .7em; border-radius: 1em; background: #dcfce7; color: #14532d; }
.result .unsure, .result .error { background: #fee2e2; color: #7f1d1d; }
.result .error, .result .note { padding: .6em 1em; border-radius: .4em; }
.result .note { background: #e0f2fe; color: #0c4a6e; }
.result dl { display: grid; grid-template-columns: 7em 1fr; gap: .6em 1em; margin: .8em 0; }
.result dt, .result small { opacity: .7; }
.result dt, .result dd { margin: 0; padding: 0; overflow-wrap: anywhere; }
.result mark { padding: .05em .3em; border-radius: .3em; color: #111; background: #e5e7eb; }
"""


def error_view(cause: object) -> str:
    return f'<div class="result"><p class="error" role="alert">{escape(str(cause))}</p></div>'


def _view(result: dict[str, Any], parts: dict[str, list[str]], note: str = "") -> str:
    unsure = result["confidence"] < UNSURE
    badge = "unsure, check this answer · " * unsure + f"confidence {result['confidence']:.2f}"
    rows = "".join(f"<dt>{name}</dt><dd>{'<br>'.join(lines)}</dd>" for name, lines in parts.items() if lines)
    return (
        '<div class="result">'
        + f'<p class="note">{escape(note)}</p>' * bool(note)
        + f'<span class="answer">{escape(result["answer"])}</span>'
        + f'<span class="badge{" unsure" * unsure}">{badge}</span><dl>{rows}</dl></div>'
    )


def _constants(equation: str, quantities: list[Quantity]) -> list[Fraction]:
    given = {quantity.value for quantity in quantities}
    numbers = (symbol for symbol in parse_equation(equation, quantities) if not isinstance(symbol, str))
    return [number for number in dict.fromkeys(numbers) if number not in given]


def solution_view(result: dict[str, Any], note: str = "") -> str:
    """A number has one colour in the problem and in the equation; one that the problem lacks is grey, and explained."""
    text, analogues = result["text"], result["analogues"]
    quantities = find_quantities(text)
    used = [quantity for quantity, seen in zip(quantities, result["quantities"], strict=True) if seen["used"]]
    colours = {value: _COLOURS[n % len(_COLOURS)] for n, value in enumerate(dict.fromkeys(q.value for q in used))}

    def marked(words: str, value: Fraction) -> str:
        style = f' style="background:{colours[value]}"' if value in colours else ""
        return f"<mark{style}>{escape(words)}</mark>"

    problem, end = "", 0
    for quantity in used:
        problem += escape(text[end : quantity.start]) + marked(text[quantity.start : quantity.end], quantity.value)
        end = quantity.end
    constants = {value: marked(format_number(value), value) for value in _constants(result["equation"], quantities)}
    recalled = {value for z in analogues for value in _constants(z["equation"], find_quantities(z["question"]))}
    shown = constants | {quantity.value: marked(quantity.text, quantity.value) for quantity in reversed(used)}
    parts = {
        "Problem": [problem + escape(text[end:])],
        "Equation": [to_infix(parse_equation(result["equation"], quantities), shown)],
        "Constants": [
            f"{html} is not in the problem; "
            + ("the recalled equation has it" if value in recalled else "the model supplied it")
            for value, html in constants.items()
        ],
        "Steps": [escape(step) for step in result["steps"]],
        "Recalled": [
            f"{escape(z['question'])}<br><code>{escape(z['equation'])}</code> "
            f"<small>similarity {z['score']:.2f}</small>"
            for z in analogues
        ],
    }
    return _view(result, parts, note)


def table_view(result: dict[str, Any]) -> str:
    evidence = [escape(item["text"]) for item in result["evidence"]]
    return _view(result, {"Program": [f"<code>{escape(result['program'])}</code>"], "Evidence": evidence})
