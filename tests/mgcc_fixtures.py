"""A tiny random encoder and a few model-written records in FinQA's format."""

import string

import torch
from transformers import BertConfig, BertModel, BertTokenizer

from modeling_real.mgcc.pretrained import from_encoder

WORDS = "what was the change in from to of is total revenue costs rent ratio average 2019 2020 2021".split()


def save_bert(folder):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *string.ascii_lowercase, *string.digits, *"$?.,|()"]
    tokens += [f"##{letter}" for letter in string.ascii_lowercase + string.digits]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 39, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 37}
    BertModel(BertConfig(vocab_size=len(tokens), **shape)).save_pretrained(folder)
    return str(folder)


def tiny_model(folder, **config):
    model, tokenizer = from_encoder(save_bert(folder), [], **{"retriever_layers": 1, "decoder_size": 28, **config})
    return model.eval(), tokenizer


def records():
    page = {
        "pre_text": ["rent was $ 14 in 2021 and $ 11 in 2020 ."],
        "post_text": ["we like tea ."],
        "table": [["", "2021", "2020"], ["revenue", "$ 120", "$ 96"], ["costs", "-32 ( 32 )", "50"]],
    }
    questions = [
        ("what was the change in revenue from 2020 to 2021?", "subtract(120, 96)", 24.0, "table_1"),
        ("what was the change in costs from 2020 to 2021?", "subtract(-32, 50)", -82.0, "table_2"),
        ("what was the average revenue?", "table_average(revenue, none)", 108.0, "table_1"),
        ("what was the average rent?", "add(14, 11), divide(#0, const_2)", 12.5, "text_0"),
    ]
    return [
        {
            "id": f"q{n}",
            **page,
            "qa": {"question": question, "program": program, "exe_ans": answer, "gold_inds": {key: ""}},
        }
        for n, (question, program, answer, key) in enumerate(questions)
    ]
