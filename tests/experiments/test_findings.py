"""The sweeps and claims table of units 09 to 14, with a student's model in any state."""

import math

import pandas as pd
import pytest
import torch

from minibert.analysis import disabled
from minibert.tasks import Example, Task, task_model
from minibert_course import notebook as course
from minibert_course.experiments.runner import Results
from minibert_course.experiments.sweeps import unit11_dark_secrets
from planted import VOCABULARY, planted, save_my_bert

SWEEPS = ["layer_probes", "head_roles", "dark_secrets", "head_trees", "bias_measures"]


def test_a_gain_is_chosen_on_the_first_examples_and_confirmed_on_the_second(monkeypatch):
    """Head 1-1 alone carries "dog" to [CLS], and the classifier reads nothing else."""
    monkeypatch.setenv("MINIBERT_PRECISION", "float32")
    model, tokenizer = planted(("dog", None), (None, None))
    texts = {"dog": "the old dog saw the old cat", "none": "the old cat"}
    right = [Example(text=text, label=label) for label, text in texts.items()]
    misled = [Example(text=texts["dog"], label="none")]
    tuned = task_model(model, tokenizer, Task(name="", shape="single", train=right, test=right))
    dog, attention = 16 + VOCABULARY.index("dog"), tuned.body.encoder.blocks[0].attention
    with torch.no_grad():
        attention.qkv.weight.chunk(3)[2][0, dog] = attention.out.weight[-1, 0] = 1
        tuned.body.pooler.weight[0, -1], tuned.head.weight[:] = 0.1, 0
        tuned.head.weight[0, 0], tuned.head.bias[0] = 1, -0.2
    choices = [["1-2"], ["1-1"], ["2-1", "2-2"]]
    assert unit11_dark_secrets.accuracies(tuned, [[], *choices], right) == [100, 100, 50, 100]
    with disabled(tuned.body, ["1-1"]):
        assert tuned.score(right)["accuracy"] == 50
    assert unit11_dark_secrets.confirmed_gains(tuned, choices, misled, right) == ([0, 100, 0], -50)


@pytest.mark.parametrize("name", SWEEPS)
@pytest.mark.parametrize("state", ["untrained", "another shape", "one head", "own code"])
def test_the_students_model_joins_each_sweep(name, state, workspace):
    save_my_bert(workspace, state)
    experiment = course.sweep(name)
    runs = course.with_my_model(experiment, experiment.results()).runs
    assert (
        runs["condition"].iloc[-1] == "my-bert" and len(runs) == len(experiment.results().runs) + 1
    )


@pytest.mark.parametrize("name", SWEEPS)
@pytest.mark.parametrize(
    ("state", "reason"),
    [("cut off", "cut off or damaged"), ("diverged", "not finite"), ("very short", "short enough")],
)
def test_a_model_that_cannot_be_measured_is_explained(name, state, reason, workspace, capsys):
    save_my_bert(workspace, state)
    experiment = course.sweep(name)
    results = experiment.results()
    assert course.with_my_model(experiment, results) is results
    assert reason in capsys.readouterr().out


def test_each_model_gets_its_own_verdict_and_source_and_a_control_gets_none():
    runs = [
        *({"condition": "bert-base", "score": s, "level": 1.0, "data": "PUD"} for s in (7, 8, 9)),
        {"condition": "its start", "score": 1.0, "level": 1.0, "data": "PUD"},
        {"condition": "my-bert", "score": math.nan, "level": 1.0, "data": "a<b", "source": "live"},
    ]
    same = {"text": "", "scores": "", "measured": "score", "expect": "higher"}
    sides = {"measured": ("", [1, 2, 3]), "baseline": ("", [9])}
    findings = [
        course.Finding(id="own", baseline="level", **same),
        course.Finding(id="fixed", baseline=8, **same),
        course.Finding(id="rival", baseline="score", against="its start", **same),
        course.Claim(id="plain", text="", expect="higher", on="", **sides),
    ]
    table = course.findings_table(Results(pd.DataFrame(runs), "recorded"), findings, unit="12")
    verdicts = [claim["verdict"] for claim in table.metadata["claims"]]
    assert verdicts == ["supported", "inconclusive", "supported", "reversed"]
    assert table.data.count(">supported\n8 against 1\n+7.0\n(4.5 to 9.5)") == 2
    assert table.data.count(">1 against 1<") == 2 and ">1 against 8<" in table.data
    assert table.data.count("not measured") == 3 and "my-bert: 1 run(s), live, a&lt;b" in table.data
