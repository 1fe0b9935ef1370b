"""Training on FinQA: the retriever and the generator together, since they share an encoder."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedConfig, set_seed

from tokenization.fact_features import Query
from tokenization.tokenization_mgcc import MGCCTokenizer

from ..training.loop import check_output_dir, train
from ..training.settings import Settings, flag
from .analogues import QuestionMemory
from .answering_mgcc import Ranking, generate, retrieve
from .batches import Collator
from .drills import make_drill
from .evaluation import execution_marks, load_finqa, make_queries, mean_recall
from .examples import Example, Record, make_example, page_indexes, program_actions
from .modeling_mgcc import MGCCModel
from .pretrained import from_encoder

MARKS = "dev_marks.json"
Batch = tuple[
    list[int], list[int], list[int]
]  # examples for the generator, pages to drill on, examples for the retriever


@dataclass
class TableSettings(Settings):
    """The flags of the table system. The shipped checkpoint is recipes/finqa-minilm.yaml."""

    dataset: str | None = flag("finqa", "a data set's name")
    output_dir: str = flag("runs/mgcc", "where the best checkpoint and the training state go")
    model_name_or_path: str = flag("intfloat/e5-small-v2", "a BERT or RoBERTa, or a checkpoint to fine-tune")
    train_file: str | None = flag(None, "records in FinQA's format, instead of its training split")
    validation_file: str | None = flag(None, "records in FinQA's format, instead of its dev split")
    max_train_samples: int | None = flag(None, "use only the first so many training questions")
    max_eval_samples: int | None = flag(None, "use only the first so many validation questions")
    learning_rate: float = flag(1.5e-4, "the peak of a linear warm-up and decay")
    encoder_layers: int = flag(0, "how many of a new encoder's layers to keep; 0 keeps all")
    retriever_layers: int = flag(0, "how many of those the retriever runs; 0 is half")
    vocab_size: int = flag(0, "prune a new encoder's WordPiece vocabulary to this size; 0 keeps all")
    int8_storage: bool = flag(False, "save the weights as int8, a quarter of the size")
    contrast: str = flag("sem,row,col,value", "the contrastive losses: any of sem, row, col, value, or none")
    generation_weight: float = flag(0.9, "lambda: the generator's share of the loss, beside the contrast")
    contrast_temperature: float = flag(0.1, "tau")
    drill_share: float = flag(0.2, "the share of a batch that is questions made by template")
    retrieval_share: float = flag(0.3, "pages that the retriever trains on, as a share of the batch size")
    word_dropout: float = flag(0.08, "the share of words hidden in training")
    retriever: str | None = flag(None, "for ablations: train no retriever, and validate with this checkpoint's")
    recall_analogue: bool = flag(False, "an experiment: add the nearest training question and its program to the input")


class FinQATask:
    def __init__(
        self,
        settings: TableSettings,
        model: MGCCModel,
        tokenizer: MGCCTokenizer,
        examples: Sequence[Example],
        dev: Sequence[Record],
        dev_queries: Sequence[Query],
        dev_rankings: Sequence[Ranking] | None = None,
    ) -> None:
        self.settings, self.model, self.tokenizer, self.examples = settings, model, tokenizer, examples
        self.dev, self.dev_queries, self.dev_rankings = dev, dev_queries, dev_rankings
        self.collator = Collator(tokenizer, model.config, settings.word_dropout)
        self.memory = QuestionMemory(examples) if settings.recall_analogue else None
        self.marks: list[bool] = []

    def plan(self, epoch: int) -> list[Batch]:
        settings, count = self.settings, len(self.examples)
        rng = np.random.default_rng([settings.seed, epoch])
        size = settings.per_device_train_batch_size
        drills = min(size - 1, int(size * settings.drill_share))
        pages = 0 if settings.retriever else max(1, round(size * settings.retrieval_share))
        order = rng.permutation(count).tolist()

        def some(many: int) -> list[int]:
            return rng.integers(count, size=many).tolist()

        return [
            (order[start : start + size - drills], some(drills), some(pages))
            for start in range(0, count, size - drills)
        ]

    def end_epoch(self) -> None:
        """Every plan depends on its epoch alone."""

    def collate(self, batch: Batch, rng: np.random.Generator) -> dict[str, torch.Tensor]:
        draws = random.Random(int(rng.integers(2**62)))
        examples, drilled, pages = ([self.examples[index] for index in part] for part in batch)
        examples += [make_drill(example.query.index, draws) or example for example in drilled]
        if self.memory:
            examples = [replace(example, analogue=self.memory.recall(example.query)) for example in examples]
        return self.collator(examples, pages, draws)

    def evaluate(self, model: MGCCModel) -> dict[str, float]:
        queries = self.dev_queries
        rankings = self.dev_rankings or retrieve(model, self.tokenizer, queries)
        analogues = [self.memory.recall(query) for query in queries] if self.memory else None
        self.marks = execution_marks(self.dev, generate(model, self.tokenizer, queries, rankings, analogues))
        return {"accuracy": sum(self.marks) / len(self.marks), "recall@3": mean_recall(3, self.dev, queries, rankings)}

    def save(self, model: MGCCModel, folder: Path) -> None:
        model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        (folder / MARKS).write_text(json.dumps([int(mark) for mark in self.marks]))  # for paired comparisons of runs


def _records(file: str | None, split: str, settings: TableSettings, limit: int | None) -> Sequence[Record]:
    records = json.loads(Path(file).read_text("utf-8-sig")) if file else load_finqa(split, settings.data_dir)
    needed = {"question", "program", "gold_inds", "exe_ans"}
    if not isinstance(records, list) or not records:
        raise ValueError(f"{file} must hold a JSON list of records in FinQA's format")
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict) or "table" not in record or needed - set(record.get("qa") or ()):
            raise ValueError(
                f"record {number} of {file or split} needs a `table`, and a `qa` with {', '.join(sorted(needed))}"
            )
    return records[:limit]


def is_learnable(example: Example, tokenizer: MGCCTokenizer, max_length: int) -> bool:
    """Whether the gold facts hold all that the program needs."""
    return (
        program_actions(example, tokenizer.encode_facts(example.query, example.gold, len(example.gold), max_length))
        is not None
    )


def _start(settings: TableSettings, examples: Sequence[Example]) -> tuple[MGCCModel, MGCCTokenizer]:
    name = settings.model_name_or_path
    config: dict[str, Any] = {
        "contrast_views": [view.strip() for view in settings.contrast.split(",") if view.strip() not in ("", "none")],
        "generation_weight": settings.generation_weight,
        "contrast_temperature": settings.contrast_temperature,
        "int8_storage": settings.int8_storage,
    }
    source = PreTrainedConfig.get_config_dict(name)[0]
    if source.get("model_type") == "mgcc":
        model = MGCCModel.from_pretrained(name)
        model.config.update(config)
        return model, MGCCTokenizer.from_pretrained(name)
    if "num_hidden_layers" not in source:
        raise ValueError(f"{name} is neither a BERT or RoBERTa encoder nor a checkpoint of the table system")
    layers = settings.encoder_layers or source["num_hidden_layers"]
    config |= {"num_hidden_layers": layers, "retriever_layers": settings.retriever_layers or (layers + 1) // 2}
    indexes = dict.fromkeys(example.query.index for example in examples)
    texts = [
        " ".join([*(fact.text for fact in index.sentences), *map(" ".join, index.page.cells)]) for index in indexes
    ]
    return from_encoder(name, texts + [example.query.question for example in examples], settings.vocab_size, **config)


def run(settings: TableSettings, on_best: Callable[[Path], None] | None = None) -> dict[str, Any]:
    """Train, keep the best checkpoint on dev in `settings.output_dir`, and return the run's results."""
    check_output_dir(settings)
    set_seed(settings.seed)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles a kernel for every new shape
    records = _records(settings.train_file, "train", settings, settings.max_train_samples)
    dev = _records(settings.validation_file, "dev", settings, settings.max_eval_samples)
    examples = list(filter(None, map(make_example, records, page_indexes(records), strict=True)))
    model, tokenizer = _start(settings, examples)
    examples = [
        example for example in examples if is_learnable(example, tokenizer, model.config.max_position_embeddings)
    ]
    print(f"Training on {len(examples)} of {len(records)} questions.")
    if len(examples) < len(records):
        print("The others have an ill-formed program, a stray constant, or a number outside their gold facts.")
    queries, rankings = make_queries(dev), None
    if settings.retriever:
        retriever = MGCCModel.from_pretrained(settings.retriever).to("cuda" if torch.cuda.is_available() else "cpu")
        rankings = retrieve(retriever, MGCCTokenizer.from_pretrained(settings.retriever), make_queries(dev))
    return train(FinQATask(settings, model, tokenizer, examples, dev, queries, rankings), settings, on_best)
