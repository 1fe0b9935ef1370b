"""Time one question over a page, against a stock BERT scoring the same facts, and over tables of growing length.

python benchmarks/table_speed.py [--data_dir DIR] [--threads 2]
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from hub.table_commands import load_table_pipeline
from modeling_real.mgcc.evaluation import load_finqa, make_queries


def milliseconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


@torch.inference_mode()
def score_with_bert(model: Any, tokenizer: Any, question: str, facts: list[str]) -> None:
    """In batches of similar length, so that the baseline is not charged for padding."""
    facts = sorted(facts, key=len)
    for batch in (facts[start : start + 4] for start in range(0, len(facts), 4)):
        model(**tokenizer([question] * len(batch), batch, padding=True, truncation=True, return_tensors="pt"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--data_dir")
    parser.add_argument("--baseline", default="google-bert/bert-base-uncased")
    parser.add_argument("--questions", type=int, default=60)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    qa = load_table_pipeline(args.model, device="cpu")
    bert = AutoModelForSequenceClassification.from_pretrained(args.baseline).eval()
    bert_tokenizer = AutoTokenizer.from_pretrained(args.baseline)
    records = load_finqa("dev", args.data_dir)
    records = records[:: max(1, len(records) // args.questions)][: args.questions]

    qa(records[:1])
    score_with_bert(bert, bert_tokenizer, "warm", ["up"])
    ours, theirs = [], []
    for record, query in zip(records, make_queries(records), strict=True):
        index = query.index
        units = query.shortlist(qa.model.config.max_rows, qa.model.config.max_sentences)
        facts = [(index.page.row_fact(unit) if unit < index.rows else index.sentence(unit)).text for unit in units]
        ours.append(milliseconds(partial(qa, [record])))
        theirs.append(milliseconds(partial(score_with_bert, bert, bert_tokenizer, query.question, facts)))
    median, baseline = statistics.median(ours), statistics.median(theirs)
    print(f"whole answer: median {median:.0f} ms, 90th percentile {statistics.quantiles(ours, n=10)[-1]:.0f} ms")
    print(f"{args.baseline}, scoring facts only: median {baseline:.0f} ms, {baseline / median:.1f} times as long")

    for size in (10, 100, 1000, 10000):
        table = [["", "2021", "2020"], *([f"Store {n}", f"${7 * n + 900:,}", f"${5 * n + 800:,}"] for n in range(size))]
        store = size * 7 // 10
        ask = partial(qa, f"What was the change for store {store} from 2020 to 2021?", table=table)
        verdict = "right" if ask()["value"] == 2 * store + 100 else "wrong"
        print(f"{size:>6} rows: {statistics.median(milliseconds(ask) for _ in range(3)):.0f} ms, {verdict}")


if __name__ == "__main__":
    main()
