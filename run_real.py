"""The `real4mwp` command: arguments and dispatch. `accelerate launch run_real.py [flags]` trains."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import Any

from hub import __version__

# These two build their flags from the training settings, so they parse their own arguments.
_TRAINING = {"train": "train_command.train", "prepare": "train_command.prepare_data"}
_SOURCE = "a data set's name, a file of solved problems, or a built memory's folder"
_DATASETS = "math23k, ape210k, ape210k-unseen, mawps, svamp, english-generated or finqa"


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _command(commands: Any, name: str, run: str, about: str, model: str | None = "real4mwp-math23k") -> Any:
    parser = commands.add_parser(name, help=about, description=about)
    parser.set_defaults(run=run)
    if model:
        parser.add_argument("--model", help=f"a checkpoint's folder or Hub id (default: the installed {model})")
    return parser


def _reading(parser: ArgumentParser) -> None:
    parser.add_argument("--columns", help="the file's column names, if unusual: question=Text,answer=Result")
    parser.add_argument("--encoding", help="the file's encoding, if not UTF-8; Chinese Excel saves gbk")
    parser.add_argument("--data_dir", help="a folder that holds a data set's files, instead of downloading them")


def _solving(parser: ArgumentParser) -> None:
    _reading(parser)
    parser.add_argument("--memory", metavar="SOURCE", help=f"replaces the checkpoint's memory: {_SOURCE}")
    parser.add_argument("--top_k", type=int, metavar="K", help="analogues to recall; 0 solves without the memory")
    parser.add_argument("--num_beams", type=_positive, metavar="B", help="the beam's width; 1 is greedy")
    parser.add_argument("--batch_size", type=_positive, metavar="N", help="problems decoded together")
    parser.add_argument("--json", action="store_true", help="print JSON, one object a line")
    parser.add_argument("--output", metavar="FILE", help="write each row's result: .csv .tsv .xlsx .json[l] .parquet")


def _add_solving_commands(commands: Any) -> None:
    solve = _command(commands, "solve", "solve_command.solve", "solve a word problem, or a file of them")
    what = solve.add_mutually_exclusive_group(required=True)
    what.add_argument("text", nargs="?", metavar="TEXT", help="the problem, in quotes")
    what.add_argument("--file", help="CSV, TSV, Excel, JSON, JSON Lines, Parquet, text, or a `datasets` set")
    _solving(solve)

    ask = _command(commands, "ask", "table_commands.ask", "answer a question about a table and text", "mgcc-finqa")
    ask.add_argument("question", nargs="?", metavar="QUESTION", help="the question, in quotes")
    ask.add_argument("--table", metavar="FILE", help="a CSV, TSV or Excel file")
    ask.add_argument("--text", metavar="FILE", help="the text around the table")
    ask.add_argument("--file", help="questions with their pages, in FinQA's format")
    ask.add_argument("--encoding", help="the files' encoding, if not UTF-8")
    ask.add_argument("--json", action="store_true", help="print JSON, one object a line")

    score = _command(commands, "eval", "eval_command.evaluate", "measure answer accuracy")
    what = score.add_mutually_exclusive_group(required=True)
    what.add_argument("--dataset", help=_DATASETS)
    what.add_argument("--file", help="problems with their answers or equations")
    score.add_argument("--split", default="test", help="train, validation or test (default: test)")
    score.add_argument("--fold", type=int, help="0 to 4: that fold of the 5-fold protocol")
    score.add_argument("--max_eval_samples", type=_positive, metavar="N", help="score only the first N rows")
    score.add_argument("--record", action="store_true", help="put the figure in --model's results.json and card")
    _solving(score)


def _add_memory_commands(commands: Any) -> None:
    memory = commands.add_parser("memory", help="build or change a memory of solved problems")
    actions = memory.add_subparsers(dest="action", required=True)
    build = _command(actions, "build", "memories.build", "build a memory")
    build.add_argument("source", metavar="SOURCE", help=_SOURCE)
    build.add_argument("--output", metavar="DIR", required=True, help="the folder to write; solve takes it as --memory")
    build.add_argument("--retriever", help="word2vec, or a SentenceTransformer (default: the checkpoint's)")
    build.add_argument("--overwrite", action="store_true", help="replace a memory that is already there")
    _reading(build)
    for name, about in (("add", "add solved problems to a memory"), ("remove", "remove problems from a memory")):
        change = _command(actions, name, "memories.change", about)
        change.add_argument("directory", metavar="DIR", help="a memory or a checkpoint; if new, a copy of the model's")
        change.add_argument("source", nargs="?", metavar="SOURCE", help="a file of problems")
        change.add_argument("--question", help="one problem, instead of a file")
        if name == "add":
            change.add_argument("--equation", help="its equation")
            change.add_argument("--answer", help="its answer, to check the equation against")
        _reading(change)


def _add_sharing_commands(commands: Any) -> None:
    export = _command(commands, "export", "checkpoints.export", "copy the installed checkpoint to a folder")
    export.add_argument("directory", metavar="DIR")
    export.add_argument("--overwrite", action="store_true", help="write into a folder that is not empty")

    refresh = _command(commands, "refresh", "checkpoints.refresh", "update a checkpoint's code and card", None)
    refresh.add_argument("directories", nargs="+", metavar="DIR")

    push = _command(commands, "push", "checkpoints.push", "publish a checkpoint on the Hugging Face Hub")
    push.add_argument("repo", metavar="REPO", help="owner/name")
    push.add_argument("--private", action="store_true", default=None, help="create the repository as private")
    push.add_argument("--include_memory", action="store_true", help="upload your own problems with the memory")
    push.add_argument("--revision", help="a branch to push to")
    push.add_argument("--commit_message")

    demo = _command(commands, "demo", "demo.serve", "try both systems in a browser")
    demo.add_argument("--table_model", help="the table tab's checkpoint (default: the installed mgcc-finqa)")
    demo.add_argument("--memory", metavar="SOURCE", help=f"replaces the checkpoint's memory: {_SOURCE}")
    demo.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    demo.add_argument("--port", type=_positive, help="default: the first free one from 7860")
    _reading(demo)


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "real4mwp",
        description="Solve math word problems by recalling solved ones, and answer questions about tables.",
        epilog="Exit codes: 0 done; 1 could not be done, and the message says why; 2 wrong arguments; 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"real4mwp {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_solving_commands(commands)
    commands.add_parser("train", help="train or fine-tune; also what flags without a command do")
    commands.add_parser("prepare", help="augment training data ahead of time, for another machine")
    _add_memory_commands(commands)
    _add_sharing_commands(commands)
    return parser


def _dispatch(run: str, args: Namespace | Sequence[str]) -> int:
    module, function = run.split(".")
    # Importing torch and transformers makes millions of objects and no garbage: not looking for any saves a second.
    gc.disable()
    try:
        command = getattr(importlib.import_module(f"hub.{module}"), function)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.unfreeze)  # Triton, which comes with torch on Linux, reports frozen objects as leaks
    return int(command(args))


def _cause(error: Exception) -> str | None:
    """What to tell the user; nothing for a bug, which keeps its traceback."""
    if type(error).__module__.startswith("httpx"):  # by name: which httpx it is depends on huggingface_hub's release
        return f"the Hub cannot be reached ({error})"
    return str(error) if isinstance(error, ValueError | OSError | ImportError | FloatingPointError) else None


def main(argv: Sequence[str] | None = None) -> int:
    argv = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    if argv[0].startswith("--") and argv[0] not in ("--help", "--version"):
        argv.insert(0, "train")
    args = None if argv[0] in _TRAINING else make_parser().parse_args(argv)
    logging.basicConfig(format="%(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8" if getattr(args, "json", False) else None, errors="backslashreplace")
    try:
        code = _dispatch(args.run, args) if args else _dispatch(_TRAINING[argv[0]], argv[1:])
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # as in `real4mwp solve --file F | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("REAL4MWP_DEBUG") or not (cause := _cause(error)):
            raise
        print(f"real4mwp: {cause}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["train"]))
