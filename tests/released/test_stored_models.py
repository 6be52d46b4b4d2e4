"""The runs, tuned models and sweep that 0.1.0 wrote."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch

import minibert
from minibert.tasks import load_tuned
from minibert_course import notebook as course

HERE = Path(__file__).parent
SHAPES = ("single", "pair", "similarity", "choice", "tagging", "spans")
TUNED = [*(f"bert-{shape}" for shape in SHAPES), "gpt-single", "ulmfit-single", "canine-single"]


def load(path):
    return json.loads(path.read_bytes())


@pytest.fixture
def models(copy_of, monkeypatch):
    """A run names its corpus from the folder in which it was started."""
    monkeypatch.chdir(folder := copy_of("models"))
    return folder


@pytest.mark.parametrize("name", ["bert", "muon", "gpt", "ulmfit", "canine"])
def test_a_finished_run_gives_its_result_and_its_states(name, models, cli):
    run, then = models / "runs" / name, load(models / "states.json")
    record = load(run / "run.json")
    code, out, err = cli("pretrain", "--out", run, "--resume")
    assert code == 0, err
    assert f"{record['held_out'][-1][1]:.2f}" in out
    assert load(run / "run.json") == record
    model, tokenizer = minibert.load(run)
    states = model(**tokenizer(then["text"])).last_hidden_state
    torch.testing.assert_close(states, torch.tensor(then["states"][name]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["bert", "muon"])
def test_an_unfinished_run_ends_as_the_one_that_was_never_stopped(name, models, cli):
    run, unbroken = models / "unfinished" / name, load(models / "runs" / name / "run.json")
    code, _, err = cli("pretrain", "--out", run, "--resume", "--precision", "float32")
    assert code == 0 and "from step 11" in err, err
    record = load(run / "run.json")
    assert record["finished"] and not (run / "resume.safetensors").exists()
    for curve in ("training", "held_out"):
        losses, then = dict(record[curve]), dict(unbroken[curve])
        assert {step: losses[step] for step in then} == pytest.approx(then, abs=1e-3)


@pytest.mark.parametrize("name", TUNED)
def test_a_tuned_model_predicts_the_same(name, stored, cli):
    models = stored / "models"
    examples = models / "tasks" / f"{name.partition('-')[2]}-test.jsonl"
    code, out, err = cli("predict", models / "tuned" / name, examples, "--json")
    assert code == 0, err
    for now, then in zip(json.loads(out), load(models / "predictions.json")[name], strict=True):
        for key, value in then.items():
            assert now[key] == (pytest.approx(value, abs=1e-3) if type(value) is float else value)


def test_a_model_with_its_own_code_resumes_its_run_and_its_fine_tuning(copy_of, cli, monkeypatch):
    monkeypatch.chdir(copy_of("own_code"))
    monkeypatch.setenv("MINIBERT_PRECISION", "float32")
    code, _, err = cli("pretrain", "--out", "unfinished", "--resume", "--trust-code")
    assert code == 0 and "from step 4" in err, err
    now, then = (load(Path(it, "run.json"))["held_out"][-1] for it in ("unfinished", "run"))
    assert now == pytest.approx(then, abs=1e-3)
    options = ["--task", "task.csv", "--epochs", 2, "--resume", "--trust-code", "--json"]
    now, then = (
        json.loads(cli("finetune", "run", "--out", "tuning", *options)[1]),
        load(Path("report.json")),
    )
    assert now["dev"] == then["dev"] and now["scores"] == pytest.approx(then["scores"])


def test_a_recorded_sweep_is_current_and_gives_its_runs(tmp_path, monkeypatch):
    then = load(Path(shutil.copy(HERE / "sweep.json", tmp_path)))
    monkeypatch.setattr(sys.modules[course.Experiment.__module__], "RECORDED_FOLDER", tmp_path)
    experiment = course.Experiment(
        name="sweep",
        measure=lambda **_: pytest.fail("It was run again."),
        conditions={run["condition"]: run["settings"] for run in then["runs"]},
        seeds=then["seeds"],
        checkpoints=list(then["checkpoints"]),
    )
    results = experiment.results()
    for name in experiment.conditions:
        recorded = [run["accuracy"] for run in then["runs"] if run["condition"] == name]
        assert results.values(name, "accuracy") == recorded


def test_a_tagger_keeps_its_decoding(stored):
    tagger = load_tuned(stored / "own_code/tuned/tagging", trust_code=True)
    assert tagger.spec.valid_tags
    tags = tagger.predict(["The owl hoots near the barn"])[0].label
    assert tags == ("B-ANIMAL", "I-ANIMAL", "O", "O", "O", "O")
