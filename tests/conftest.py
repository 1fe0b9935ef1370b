import os
import random
import string

os.environ["HF_HUB_OFFLINE"] = "1"  # no test reaches the network
os.environ["HF_EVALUATE_OFFLINE"] = "1"

import pytest  # noqa: E402
from cli_fixtures import cli, table_checkpoint  # noqa: E402, F401
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")

FRAMES = [
    ("小明有{a}个苹果，又买来{b}个，一共有多少个？", "{a}+{b}"),
    ("商店有{a}千克大米，卖出{b}千克，还剩多少千克？", "{a}-{b}"),
    ("每盒有{b}支铅笔，{a}盒一共有多少支？", "{b}*{a}"),
    ("一辆汽车{b}小时行驶{a}千米，平均每小时行驶多少千米？", "{a}/{b}"),
    ("长方形的长是{a}米，宽是{b}米，周长是多少米？", "({a}+{b})*2"),
    ("有{a}人去划船，每条船坐{b}人，至少要几条船？", "ceil({a}/{b})"),
    ("一件外套{a}元，降价{b}%后是多少元？", "{a}*(1-{b}%)"),
]


def make_problems(count, seed=0):
    """Model-written problems of seven kinds."""
    rng, problems = random.Random(seed), []
    for index in range(count):
        numbers = {"a": rng.randint(40, 990), "b": rng.randint(3, 39)}
        question, equation = FRAMES[index % len(FRAMES)]
        problems.append({"question": question.format(**numbers), "equation": equation.format(**numbers)})
    return problems


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("REAL4MWP_DATA"):
        pytest.skip("set REAL4MWP_DATA to a folder with the public data sets")
    return os.environ["REAL4MWP_DATA"]


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny random BERT that reads common Chinese. Its odd sizes expose swapped axes."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    from tokenization.vocabulary import common_characters

    folder = tmp_path_factory.mktemp("encoder")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.digits, *string.ascii_lowercase]
    pieces += [*string.punctuation, *"，。？、", *common_characters()]
    BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 39, "num_attention_heads": 3, "num_hidden_layers": 4, "intermediate_size": 37}
    BertModel(BertConfig(vocab_size=len(pieces), initializer_range=0.2, **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def checkpoint(encoder, tmp_path_factory):
    """The folder of a REAL trained for a second on 21 problems, which are its public memory."""
    import torch
    from transformers import AutoTokenizer

    from modeling_real import Memory, RealModel
    from modeling_real.memory import Entry
    from modeling_real.training.packing import collate_problems
    from modeling_real.training.retrievers import train_word2vec
    from tokenization.vocabulary import build_tokenizer, common_characters

    problems = [(problem["question"], problem["equation"]) for problem in make_problems(21)]
    tokenizer = build_tokenizer(AutoTokenizer.from_pretrained(encoder), problems)
    torch.manual_seed(0)
    model = RealModel.from_encoder(encoder, tokenizer, hidden_dropout_prob=0.0, fast_paths=False)
    solved = [tokenizer.read_solved(*problem) for problem in problems]
    batch = collate_problems(
        [(x.question, x.equation, solved[index - 7 :][: index % 2]) for index, x in enumerate(solved)]
    )
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    for _ in range(50):
        optimizer.zero_grad()
        model(**batch).loss.backward()
        optimizer.step()
    retriever = train_word2vec([question for question, _ in problems], common_characters())
    model.memory = Memory(retriever, tokenizer, [Entry(*problem, public=True) for problem in problems])
    folder = tmp_path_factory.mktemp("checkpoint") / "tiny"
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def model(checkpoint):
    from modeling_real import RealModel

    return RealModel.from_pretrained(checkpoint)
