"""The two baselines, on stock transformers, and the machine's matrix-product rate."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

from modeling_real.precision import has_bfloat16

BERT = "google-bert/bert-base-chinese"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"  # of A and of the matrix products; B is a laptop's
_REPEATS = 2 if DEVICE == "cpu" else 5


def seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_ms(call: Callable[[Any], Any], inputs: Sequence[Any]) -> float:
    """Each input once, after a warm-up on the last few, which are left out."""
    for item in inputs[-5:]:
        call(item)
    return 1000 * statistics.median(seconds(lambda item=item: call(item)) for item in inputs[:-5])


def _dtypes(device: str = "cpu") -> list[torch.dtype]:
    """bfloat16 is emulated, many times slower, on a processor that lacks it."""
    return [torch.float32, torch.bfloat16] if has_bfloat16(torch.device(device)) else [torch.float32]


def matrix_rate() -> dict[str, float]:
    rates, rows = [], 2048 if DEVICE == "cpu" else 2**17
    for dtype in _dtypes(DEVICE):
        first, second = (torch.randn(*shape, dtype=dtype, device=DEVICE) for shape in ((rows, 768), (768, 3072)))
        rates.append(2 * rows * 768 * 3072 / median_ms(lambda _, a=first, b=second: a @ b, range(30)) / 1e6)
    return {"gflops": max(rates)}


def authors_training() -> dict[str, float]:
    """A: float32, six pairs padded to 512 tokens, a full-vocabulary head."""
    model = AutoModelForMaskedLM.from_pretrained(BERT).to(DEVICE).train()
    optimizer, ids = torch.optim.AdamW(model.parameters(), 2e-5), torch.randint(1000, 8000, (6, 512), device=DEVICE)

    def step() -> None:
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return {"per_second": 6 / min(seconds(step) for _ in range(_REPEATS))}


@torch.inference_mode()
def authors_solving() -> dict[str, float]:
    """A: one pass over 512 tokens, then 64 steps that each project every key and value again and score every word."""
    model = AutoModelForMaskedLM.from_pretrained(BERT).to(DEVICE)
    ids = torch.randint(1000, 8000, (1, 512), device=DEVICE)

    def solve() -> None:
        states = model.bert(ids, output_hidden_states=True).hidden_states
        for _ in range(64):
            for layer, state in zip(model.bert.encoder.layer, states, strict=False):
                layer.attention.self.key(state), layer.attention.self.value(state)
            model(ids[:, :1])

    return {"ms": 1000 * min(seconds(solve) for _ in range(_REPEATS))}


@torch.inference_mode()
def bare_pass(texts: Sequence[str]) -> dict[str, float]:
    """B: one pass over the question, length-sorted, in the faster of float32 and bfloat16."""
    tokenizer, singles, rates = AutoTokenizer.from_pretrained(BERT), [], []
    for dtype in _dtypes():
        model = AutoModel.from_pretrained(BERT, dtype=dtype)

        def run(batch: Any, model: Any = model) -> None:
            model(**tokenizer(batch, padding=True, return_tensors="pt"))

        singles.append(median_ms(run, texts[:105]))
        ordered = sorted(texts, key=len)
        rates.append(
            len(texts) / sum(seconds(lambda at=at, o=ordered: run(o[at : at + 32])) for at in range(0, len(texts), 32))
        )
    return {"ms": min(singles), "per_second": max(rates)}
