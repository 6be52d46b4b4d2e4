"""A development set, the best epoch, intervals, figures by class, and resuming."""

import json
import random
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn import metrics as sklearn

import minibert
from minibert.tasks import Example, Task, TaskModel, baselines, finetune, intervals, score, tuning
from minibert.tasks.metrics import by_class
from minibert.training import guards
from toy_tasks import toy_task

only_bert = pytest.mark.parametrize("tiny", ["bert"], indirect=True)


def labelled(labels):
    return [Example(text=f"text {n // 2}", pair=str(n), label=x) for n, x in enumerate(labels)]


@pytest.mark.parametrize(("size", "held_out"), [(99, 0), (200, 20), (20_000, 500)])
def test_the_dev_set_shares_no_text_with_training_and_takes_no_class_away(size, held_out):
    examples = labelled(["ab"[n // 2 % 2] for n in range(size)])
    task = Task(name="t", shape="pair", train=examples, test=examples[:4]).with_dev()
    assert len(task.dev) == held_out and {*task.train, *task.dev} == set(examples)
    assert not {e.text for e in task.train} & {e.text for e in task.dev}
    assert task.with_dev() == task
    rare = Task(name="t", shape="pair", train=labelled([n // 2 for n in range(120)]), test=[])
    assert rare.with_dev().labels == rare.labels


def test_the_baselines_learn_from_the_dev_set_too():
    task = toy_task("single", train=150)
    only_cats = [e for e in task.train if e.label == "cat"]
    assert baselines(replace(task, train=only_cats, dev=task.train)) == baselines(task)


@only_bert
def test_the_best_epoch_is_kept_and_the_test_is_never_looked_at(tiny, monkeypatch):
    task, scores, after_each = (
        toy_task("single", train=150),
        iter([1, 3, 2, 3, 0, 0, 0, 0, 0, 0]),
        [],
    )

    def scored(tuned, examples):
        assert examples == task.with_dev().dev
        after_each.append(tuned.head.weight.detach().clone())
        return {"accuracy": next(scores)}

    monkeypatch.setattr(TaskModel, "score", scored)
    tuned = finetune(*tiny, task)
    assert len(tuned.dev_scores) == 10 and torch.equal(tuned.head.weight, after_each[3])
    assert finetune(*tiny, task, epochs=1).dev_scores == []


@pytest.mark.parametrize(("per_epoch", "epochs"), [(2, 30), (20, 10), (250, 6), (5000, 3)])
def test_a_small_task_gets_more_epochs(per_epoch, epochs):
    assert tuning.default_epochs(per_epoch) == epochs


def test_an_accuracys_interval_is_wilsons_and_is_never_a_point():
    examples = labelled("ab" * 50)
    guesses = [e.label if n < 80 else "c" for n, e in enumerate(examples)]
    assert intervals("pair", examples, guesses)["accuracy"] == pytest.approx(
        (71.12, 86.66), abs=0.01
    )
    assert intervals("pair", examples[:10], guesses[:10])["accuracy"][0] < 75


def test_a_correlations_interval_agrees_with_fishers():
    rng = np.random.default_rng(0)
    right = rng.normal(size=400)
    examples, guesses = labelled(right.tolist()), (right + rng.normal(size=400)).tolist()
    z = np.arctanh(score("similarity", examples, guesses)["pearson"] / 100)
    fisher = 100 * np.tanh(z + np.array([-1.96, 1.96]) / np.sqrt(397))
    assert intervals("similarity", examples, guesses)["pearson"] == pytest.approx(fisher, abs=1)


def test_figures_by_class_are_scikit_learns():
    right, guesses = (random.Random(n).choices(it, k=200) for n, it in enumerate(("abc", "bcd")))
    found = by_class("pair", labelled(right), guesses)
    theirs = sklearn.precision_recall_fscore_support(right, guesses, zero_division=0)
    ours = np.array([list(figures.values()) for figures in found["per_class"].values()]).T
    assert ours == pytest.approx(np.array(theirs) * [[100], [100], [100], [1]])
    assert found["confusion"]["counts"] == sklearn.confusion_matrix(right, guesses).tolist()


def test_names_are_scored_whole_by_kind():
    example = Example(words=tuple("abcd"), label=("B-PER", "I-PER", "O", "B-LOC"))
    found = by_class("tagging", [example], [("B-PER", "O", "O", "B-LOC")])["per_class"]
    assert {kind: (it["f1"], it["support"]) for kind, it in found.items()} == {
        "LOC": (100, 1),
        "PER": (0, 1),
    }


@pytest.fixture
def tune(cli, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = minibert.Bert(replace(tiny[0].config, dropout=0.1))
    minibert.save(model, tiny[1], "base")
    rows = (f"{e.text} {n},{e.label}" for n, e in enumerate(toy_task("single", train=150).train))
    Path("task.csv").write_text("\n".join(["text,label", *rows]))
    command = ["finetune", "base", "--task", "task.csv", "--epochs", 3, "--rate", 3e-3]
    return lambda out, *more: cli(*command, "--out", out, *more)


@only_bert
@pytest.mark.parametrize("ending", ["signal", "kill"])
def test_a_stopped_run_resumes_to_the_same_model(tune, monkeypatch, ending):
    def steps(*args, train=tuning.train, **options):
        for step in train(*args, **options):
            if step.number == 10:
                signal.raise_signal(signal.SIGTERM) if ending == "signal" else sys.exit(137)
            yield step

    code, said, _ = tune("unbroken")
    assert code == 0 and all(x in said for x in ("95%", "Kept epoch", "recall", "Confusion"))
    with monkeypatch.context() as patch:
        patch.setattr(guards, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(guards, "SAVE_TIMES_BETWEEN_SAVES", 0)
        patch.setattr(tuning, "train", steps)
        assert tune("run")[0] == {"signal": 143, "kill": 137}[ending]
    before = Path("run/resume.safetensors").read_bytes()
    for more, message in [
        ([], "Add --resume"),
        (["--resume", "--seed", 1], "the seed 0"),
        (["--resume", "--examples", 110], "other examples"),
    ]:
        assert message in tune("run", *more)[2]
    model, tokenizer = minibert.load(Path("base").rename("kept"))
    minibert.save(minibert.Bert(model.config), tokenizer, "base")
    assert "another model of that name" in tune("run", "--resume")[2]
    shutil.copytree("kept", "base", dirs_exist_ok=True)
    assert Path("run/resume.safetensors").read_bytes() == before
    for _ in range(2):  # and then it is found finished
        assert tune("run", "--resume")[:2] == (0, said.replace("unbroken", "run"))
    for file in ("model.safetensors", "head.safetensors"):
        torch.testing.assert_close(
            *(load_file(f"{it}/{file}") for it in ("run", "unbroken")), rtol=0, atol=0
        )
    assert not Path("run/resume.safetensors").exists()


@only_bert
def test_a_dev_file_is_used_and_resume_overwrites_no_other_folder(tune):
    Path("dev.csv").write_text("text,label\nthe cat,Cat\nthe dog,dog\n")
    report = json.loads(tune("run", "--dev", "dev.csv", "--json")[1])
    assert report["examples"] == {"train": 120, "dev": 2, "test": 30, "left_out": 0}
    low, high = report["intervals"]["accuracy"]
    assert low <= report["scores"]["accuracy"] <= high and len(report["dev"]["scores"]) == 3
    before = {path: path.read_bytes() for path in Path("base").iterdir()}
    assert "no fine-tuning that can be resumed" in tune("base", "--resume")[2]
    assert before == {path: path.read_bytes() for path in Path("base").iterdir()}
