from concurrent.futures import ThreadPoolExecutor

import datasets
import evaluate
import pandas
import pytest
from cli_fixtures import APPLES, PRIVATE, RICE
from conftest import make_problems
from transformers import pipeline
from transformers.pipelines import PIPELINE_REGISTRY
from transformers.pipelines.pt_utils import KeyDataset

import modeling_real  # noqa: F401
from hub import answer_accuracy

TASK = "math-word-problem"


@pytest.fixture
def solver(checkpoint):
    return pipeline(TASK, model=checkpoint)


def test_one_problem_gives_a_dict_and_several_a_list(solver):
    result = solver(APPLES)
    assert (result["answer"], result["value"], result["equation"]) == ("42", 42, "30+12")
    assert result["steps"] and result["analogues"] and 0 < result["confidence"] <= 1
    assert solver({"question": APPLES}) == result and solver([]) == []
    data = datasets.Dataset.from_dict({"question": [RICE, APPLES]})
    for problems in ([RICE, APPLES], iter([RICE, APPLES]), data, KeyDataset(data, "question"), pandas.DataFrame(data)):
        assert [row["value"] for row in solver(problems, batch_size=2)] == [480, 42]


@pytest.mark.parametrize(
    ("text", "cause"), [(" ", "empty"), ("多少？", "no quantity"), (APPLES * 50, "limit"), (7, "text")]
)
def test_a_bad_problem_raises_alone_and_is_a_row_in_a_list(solver, text, cause):
    with pytest.raises(ValueError, match=cause):
        solver(text)
    bad, good = solver([text, APPLES])
    assert bad["value"] is None and cause in bad["error"] and good["value"] == 42


def test_options_of_a_call_win_over_the_pipeline_s(model):
    solver = pipeline(TASK, model=model, top_k=3)
    assert [len(solver(APPLES, **options)["analogues"]) for options in ({}, {"top_k": 0}, {})] == [3, 0, 3]
    with pytest.raises(TypeError, match="topk"):
        solver(APPLES, topk=2)


def test_the_default_model_is_the_installed_one_and_another_system_s_is_refused(table_checkpoint):
    assert PIPELINE_REGISTRY.check_task(TASK)[1]["default"]["model"][0].replace("_", "-").endswith("real4mwp-math23k")
    with pytest.raises(ValueError, match="its task is table-numerical-qa"):
        pipeline(TASK, model=table_checkpoint)


def test_the_memory_changes_at_once_and_on_disk_only_when_saved(solver, checkpoint, tmp_path):
    solver.memory.add([PRIVATE])
    assert solver(PRIVATE["question"])["analogues"][0]["question"] == PRIVATE["question"]
    solver.save_pretrained(tmp_path)
    assert pipeline(TASK, model=str(tmp_path))(PRIVATE["question"]) == solver(PRIVATE["question"])
    assert len(pipeline(TASK, model=checkpoint).memory) == len(solver.memory) - 1


def test_threads_get_their_own_answers(solver):
    jobs = [(problem["question"], n % 3) for n, problem in enumerate(make_problems(42, seed=9))]

    def work(job):
        result = solver(job[0], top_k=job[1])
        return result["equation"], len(result["analogues"]), pytest.approx(result["confidence"], abs=1e-3)

    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(work, jobs))
    alone = [solver(text, top_k=k) for text, k in jobs]
    assert together == [(result["equation"], len(result["analogues"]), result["confidence"]) for result in alone]


def test_the_metric_compares_values_not_spellings(solver):
    metric = evaluate.load(answer_accuracy.__file__, keep_in_memory=True)
    right = [(1.0, "1"), ("25%", 0.25), ("240*0.8", "192元"), (1e-05, "0"), (solver(APPLES), 42), (0.375, "(3/8)")]
    wrong = [(None, "1"), ("1/0", "1"), (1.001, 1), (float("nan"), "1")]
    metric.add(prediction=wrong[0][0], reference=wrong[0][1])
    predictions, references = zip(*right, *wrong[1:], strict=True)
    figures = metric.compute(predictions=predictions, references=references)
    assert (figures["accuracy"], figures["right"], figures["total"]) == (0.6, 6, 10)
