"""`real4mwp demo`: a Gradio page and HTTP API. A Space's whole app.py is `from hub.demo import launch; launch()`."""

import os
from argparse import Namespace
from typing import Any

from modeling_real.formats import read_table, split_table
from tokenization.quantities import find_quantities

from .checkpoints import load_model
from .demo_views import CSS, error_view, solution_view, table_view
from .installed import TABLES, installed_checkpoint
from .memories import open_memory
from .table_commands import load_table_pipeline

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # parts of Gradio ask the environment, not the page
try:
    import gradio as gr
except ImportError:
    raise ImportError('the demo needs Gradio: run `pip install ".[demo]"` in a clone of real4mwp') from None

MAX_CORRECTIONS = 100  # of one visitor
MAX_VISITORS = 200  # whose corrections are held; each has a copy of the memory
MAX_PAGE_CHARACTERS = 200_000
_PROBLEMS = {
    "zh": [
        "一件外套240元，打八折后是多少元？",
        "50名同学去划船，每条船最多坐6人，至少需要几条船？",
        "一个长方形花坛长12米，宽8米，它的周长是多少米？",
    ],
    "en": ["Tom has 24 apples and gives away 9. How many are left?"],
}
_TABLE = ',2015,2014\nNet revenue,"$1,250","$1,100"\nOperating costs,$830,$790'
_TABLE_QUESTION = "What was the percentage change in net revenue from 2014 to 2015?"


def sibling(text: str) -> str:
    """The same problem with its whole numbers doubled, which keeps differences positive and quotients whole."""
    for quantity in reversed(find_quantities(text)):
        if quantity.value > 1 and text[quantity.start : quantity.end] == str(quantity.value):
            text = text[: quantity.start] + str(2 * quantity.value) + text[quantity.end :]
    return text


def _word_problem_tab(model: Any) -> None:
    def solve(question: str) -> dict[str, Any]:
        """Solve one word problem. If it cannot be solved, `value` is null and `error` says why."""
        return model.solve([question])[0]

    def show(question: str, own: Any, note: str = "") -> str:
        result = model.solve([question], memory=own)[0]
        return error_view(result["error"]) if result["value"] is None else solution_view(result, note)

    def correct(question: str, equation: str, own: Any) -> tuple[str, str, Any]:
        memory = model.memory.filter() if own is None else own  # never the shared one
        try:
            if len(memory) >= len(model.memory) + MAX_CORRECTIONS:
                raise ValueError(f"one visit can make {MAX_CORRECTIONS} corrections; reload the page to start again")
            memory.add({"question": question, "equation": equation})
        except ValueError as error:
            return question, error_view(str(error).rpartition("nothing was added: ")[2]), own
        other = sibling(model.tokenizer.clean(question))
        note = "Remembered, for this visit only." + " Here is the same problem with other numbers." * (
            other != model.tokenizer.clean(question)
        )
        return other, show(other, memory, note), memory

    examples = _PROBLEMS.get(model.tokenizer.init_kwargs["language"], _PROBLEMS["en"])
    own = gr.State(None, time_to_live=3600)
    problem = gr.Textbox(examples[0], label="Problem", max_lines=8)
    gr.Examples(examples, problem, cache_examples=False)
    button = gr.Button("Solve", variant="primary")
    result = gr.HTML(elem_id="solution")
    gr.on([button.click, problem.submit], lambda *given: show(*given), [problem, own], result, api_visibility="private")
    if model.memory is not None:
        with gr.Row(equal_height=True):
            equation = gr.Textbox(label="Wrong? Give the right equation", placeholder="240*0.8", scale=4)
            teach = gr.Button("Correct it")
        events = [teach.click, equation.submit]
        gr.on(events, correct, [problem, equation, own], [problem, result, own], api_visibility="private")
    gr.api(solve, api_name="solve")


def _table_tab(pipeline: Any) -> None:
    def ask(question: str, table: str = "", text: str = "") -> dict[str, Any]:
        """Answer a question from a table, given as CSV or tab-separated text, and the text around it."""
        return answer(question, table, text, None)

    def answer(question: Any, table: Any, text: Any, upload: str | None) -> dict[str, Any]:
        try:
            if not all(isinstance(part, str) for part in (question, table, text)):
                raise ValueError("the question, the table and the text are strings")
            if len(question) + len(table) + len(text) > MAX_PAGE_CHARACTERS:
                raise ValueError(f"the page takes at most {MAX_PAGE_CHARACTERS:,} characters")
            # The pipeline would take a string for a path, so a visitor's is always split into cells here.
            return pipeline(question, table=read_table(upload) if upload else split_table(table), text=text)
        except ValueError as error:
            return {"answer": None, "value": None, "error": str(error).removeprefix(f"{upload}: ")}

    def show(*given: Any) -> str:
        result = answer(*given)
        return error_view(result["error"]) if result["value"] is None else table_view(result)

    with gr.Row():
        table = gr.Textbox(_TABLE, label="Table (CSV, or pasted from a spreadsheet)", lines=6, scale=3)
        upload = gr.File(label="Or a file", file_types=[".csv", ".tsv", ".xlsx", ".xls"], height=180, scale=2)
    text = gr.Textbox("", label="Text around the table", lines=2)
    question = gr.Textbox(_TABLE_QUESTION, label="Question")
    button = gr.Button("Ask", variant="primary")
    result = gr.HTML(elem_id="table-answer")
    gr.on([button.click, question.submit], show, [question, table, text, upload], result, api_visibility="private")
    gr.api(ask, api_name="ask")


def launch(model: Any = None, table_model: Any = None, **options: Any) -> Any:
    """Serve a checkpoint or a loaded model; by default the shipped ones. `options` go to Gradio's `launch`."""
    model = model if hasattr(model, "solve") else load_model(model)
    with gr.Blocks(title="real4mwp", analytics_enabled=False, delete_cache=(600, 3600)) as page:
        gr.Markdown("# real4mwp")
        with gr.Tab("Word problems"):
            _word_problem_tab(model)
        if table_model or installed_checkpoint(TABLES).is_dir():
            with gr.Tab("Tables"):
                _table_tab(load_table_pipeline(table_model))
    defaults = {
        "theme": gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"]),  # no font is fetched
        "css": CSS,
        "share": False,
        "ssr_mode": False,
        "run_history": False,
        "enable_monitoring": False,
        "footer_links": ["api"],
        "max_file_size": "5mb",
        "state_session_capacity": MAX_VISITORS,
    }
    page.launch(**defaults | options)
    return page


def serve(args: Namespace) -> int:
    model = load_model(args.model)
    model.memory = open_memory(args, model)
    launch(model, args.table_model, server_name=args.host, server_port=args.port, quiet=False)
    return 0
