"""Kills, signals, failures and several processes: a run ends as an unbroken one would."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from matplotlib.figure import Figure
from safetensors.torch import load

import minibert
from helpers import SMALL, python
from minibert.tasks import tuning
from minibert.training import guards, run
from minibert.utils.folders import lock_on


class Killed(BaseException):
    """Stands for a kill in this process."""


@pytest.fixture
def options(text_file):
    return ["--corpus", text_file, "--steps", 8, "--batch-size", 5, "--device", "cpu", *SMALL]


@pytest.fixture
def pretrain(cli, options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(guards, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(guards, "SAVE_TIMES_BETWEEN_SAVES", 0)
    # Drawing takes longer than these runs do. Those in a process of their own still draw.
    monkeypatch.setattr(Figure, "savefig", lambda _, file, **__: file.write(b"a picture"))
    return lambda out, *more: cli("pretrain", "--out", out, *options, *more)


@pytest.fixture
def unbroken(pretrain, tmp_path_factory):
    """The folder of a run that nothing disturbed. It is made once, and then found finished."""

    def folder(*more):
        out = tmp_path_factory.getbasetemp() / "".join(["unbroken", *more])
        assert pretrain(out, "--resume", *more)[0] == 0
        return out

    return folder


@pytest.fixture
def after_step_3(monkeypatch):
    """Call `act(model)` once, between the fourth update and its save."""

    def arrange(act):
        def steps(model, *args, train=run.train, **options):
            for step in train(model, *args, **options):
                if step.number == 4 and options["resume"] is None:
                    act(model)
                yield step

        monkeypatch.setattr(run, "train", steps)

    return arrange


def weights(folder):
    return load(Path(folder, "model.safetensors").read_bytes())


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


def assert_same_run(resumed, unbroken):
    torch.testing.assert_close(weights(resumed), weights(unbroken), rtol=0, atol=0)
    assert record(resumed)["finished"]
    assert record(resumed)["held_out"][-1] == record(unbroken)["held_out"][-1]
    assert {p.name for p in Path(resumed).iterdir()} == {p.name for p in Path(unbroken).iterdir()}


@pytest.mark.parametrize(
    "more",
    ["", "--no-muon --short-length 8", "--arch gpt --precision fp16", "--arch ulmfit --muon"],
)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first(pretrain, unbroken, cli, after_step_3, monkeypatch, number, more):
    wanted = unbroken(*more.split())
    monkeypatch.setattr(guards, "SECONDS_BETWEEN_SAVES", 1000)
    after_step_3(lambda model: signal.raise_signal(number))
    code, out, _ = pretrain("run", *more.split())
    assert code == 128 + number and "Interrupted after 4 steps" in out and "--resume" in out
    assert minibert.load("run")[0].config.width == 32
    code, _, err = cli("pretrain", "--out", "run", "--resume", "--device", "cpu", *more.split())
    assert code == 0 and "from step 4" in err
    assert_same_run("run", wanted)


def test_more_signals_do_not_break_off_the_save(pretrain, unbroken, after_step_3, monkeypatch):
    wanted = unbroken()
    monkeypatch.setattr(guards, "SECONDS_BETWEEN_SAVES", 1000)
    with monkeypatch.context() as patch:
        after_step_3(lambda model: [signal.raise_signal(signal.SIGINT) for _ in range(2)])
        patch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
        code, out, _ = pretrain("run")
    assert code == 130 and "Interrupted after 4 steps" in out
    assert pretrain("run", "--resume")[0] == 0
    assert_same_run("run", wanted)


def test_a_second_signal_stops_a_run_that_has_no_step_to_lose(pretrain, monkeypatch):
    def compiling(*_, **__):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
        yield pytest.fail("it went on")

    monkeypatch.setattr(run, "train", compiling)
    assert pretrain("run")[0] == 130 and not Path("run").exists()


@pytest.mark.parametrize("during", ["tuning", "scoring", "saving"])
def test_finetune_keeps_its_model_however_often_it_is_interrupted(
    cli, tmp_path, monkeypatch, during
):
    def interrupt(*_):
        signal.raise_signal(signal.SIGINT)

    def steps(*args, train=tuning.train, **options):
        for step in train(*args, **options):
            yield step
            if step.number == 1 and during == "tuning":
                interrupt()

    monkeypatch.chdir(tmp_path)
    rows = [f"film {n} is {word},{word}" for n in range(10) for word in ("good", "bad")]
    Path("task.csv").write_text("\n".join(["text,label", *rows]))
    monkeypatch.setattr(tuning, "train", steps)
    monkeypatch.setattr(os, "fsync", interrupt)
    if during == "scoring":
        monkeypatch.setattr("minibert.tasks.metrics.score", interrupt)
    code, out, _ = cli("finetune", "bert-small", "--task", "task.csv", "--out", "it", "--epochs", 3)
    said = {"tuning": "after 2 steps", "scoring": "after 3 steps", "saving": "this model"}[during]
    assert code == (0 if during == "saving" else 130) and said in out
    assert cli("predict", "it", "task.csv")[1].count("\n") == 21


def test_a_kill_inside_any_write_loses_nothing(pretrain, monkeypatch):
    """The folder is copied as each file is half written, and a run goes on from each copy."""
    moments, fsync = [], os.fsync

    def copy_the_folder(descriptor):
        moments.append(shutil.copytree("unbroken", f"moment {len(moments)}"))
        for draft in Path(moments[-1]).glob(".*.partial"):
            os.truncate(draft, draft.stat().st_size // 2)

    monkeypatch.setattr(os, "fsync", copy_the_folder)
    assert pretrain("unbroken", "--steps", 2)[0] == 0
    monkeypatch.setattr(os, "fsync", fsync)
    assert len(moments) >= 15
    for folder in moments:
        assert pretrain(folder, "--steps", 2, "--resume")[0] == 0
        assert_same_run(folder, "unbroken")


def test_a_real_kill_loses_nothing(pretrain, options):
    often = (
        "from minibert.training import guards; guards.SECONDS_BETWEEN_SAVES = 0\n"
        "import minibert.__main__"
    )
    command = [sys.executable, "-c", often, "pretrain", "--out", "run", *options, "--steps", 150]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        while not Path("run/run.json").exists():
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
        process.kill()
    assert not record("run")["finished"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(guards, "SECONDS_BETWEEN_SAVES", 1000)
        assert pretrain("run", "--steps", 150, "--resume")[0] == 0
        assert pretrain("unbroken", "--steps", 150)[0] == 0
    assert_same_run("run", "unbroken")


@pytest.mark.parametrize(("save_seconds", "most_lost"), [(0.1, 30), (3, 30), (20, 200)])
def test_saves_come_often_enough_and_no_oftener(
    cli, options, tmp_path, monkeypatch, save_seconds, most_lost
):
    now, saved = [0.0], [0.0]

    def steps(*args, train=run.train, **more):
        for step in train(*args, **more):
            now[0] += most_lost / 15
            yield step

    def save(*args):
        now[0] += save_seconds
        saved.append(now[0])

    monkeypatch.setattr(guards, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr(run, "train", steps)
    monkeypatch.setattr(run, "save_run", save)
    assert cli("pretrain", "--out", tmp_path / "run", *options, "--steps", 45)[0] == 0
    gaps = torch.tensor(saved).diff()
    assert gaps.max() <= most_lost and gaps[1:-1].min() > most_lost / 2


def fail_with(error):
    def fail(*_):
        raise error

    return fail


def test_a_failed_compile_is_told_from_a_loss_that_fails_anyway(pretrain, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail_with(RuntimeError("no C++")))
    code, _, err = pretrain("run", "--compile")
    assert code == 1 and "could not compile (no C++)" in err and not Path("run").exists()
    monkeypatch.setattr(minibert.Bert, "forward", lambda *_, **__: torch.empty(2**58))
    code, _, err = pretrain("run", "--compile")
    assert code == 1 and "could not compile" not in err and "--accumulate" in err


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("disk", "The disk is full"),
        ("nan", "stopped being a number"),
        ("cpu", "not enough memory"),
        ("cuda", "not enough memory"),
    ],
)
def test_a_failure_is_explained_and_leaves_the_last_good_checkpoint(
    pretrain, unbroken, after_step_3, failure, message
):
    wanted = unbroken()
    with pytest.MonkeyPatch.context() as patch:
        acts = {
            "disk": lambda _: patch.setattr(os, "fsync", fail_with(OSError(errno.ENOSPC, "full"))),
            "nan": lambda model: model.pooler.bias.data.fill_(torch.nan),
            "cpu": lambda _: torch.empty(2**58),
            "cuda": fail_with(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate")),
        }
        after_step_3(acts[failure])
        code, _, err = pretrain("run")
    assert code == 1 and message in err and "step 3 is safe in run" in err
    assert all(p.isfinite().all() for p in minibert.load("run")[0].parameters())
    assert pretrain("run", "--resume")[0] == 0
    assert_same_run("run", wanted)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("", "Add --resume"),
        ("--resume --rate 0.01", "started with --rate 0.002"),
        ("--resume --steps 9", "started with --steps 8"),
        ("--resume --no-muon", "started with --muon."),
        ("--resume --corpus more.txt", "started on other text"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(pretrain, after_step_3, more, message):
    after_step_3(fail_with(Killed()))
    with pytest.raises(Killed):
        pretrain("run")
    Path("more.txt").write_text("The cat barks. " * 50)
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    code, _, err = pretrain("run", *more.split())
    assert code == 1 and message in err
    assert before == {path: path.read_bytes() for path in Path("run").iterdir()}


def test_the_text_may_move_and_the_hardware_change(pretrain, cli, after_step_3, text_file):
    after_step_3(fail_with(Killed()))
    with pytest.raises(Killed):
        pretrain("run", "--precision", "fp16")
    changes = ["--corpus", shutil.copy(text_file, "moved.txt"), "--accumulate", 2]
    assert cli("pretrain", "--out", "run", "--resume", *changes)[0] == 0
    assert record("run")["steps"] == 8 and len(record("run")["hardware"]) == 2


def test_resume_starts_afresh_and_leaves_a_finished_run_alone(pretrain):
    first = pretrain("run", "--resume")
    before = Path("run/model.safetensors").stat().st_mtime_ns
    assert pretrain("run", "--resume")[:2] == (0, first[1])
    assert Path("run/model.safetensors").stat().st_mtime_ns == before


def test_two_runs_cannot_share_a_folder(pretrain):
    with lock_on(Path("run").resolve()):
        assert "Another run is training" in pretrain("run", "--resume")[2]


def test_two_processes_match_one(pretrain, after_step_3, options):
    """The five rows are shared unevenly, and the two go on from a save that one process made."""
    # Muon magnifies rounding, as does Adam in a head so sharp that it has almost no gradient.
    exact = ["--precision", "float32", "--no-muon", "--no-head-start"]
    assert pretrain("one", *exact)[0] == 0
    after_step_3(fail_with(Killed()))
    with pytest.raises(Killed):
        pretrain("resumed", *exact)
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    for folder, more in {"two": [], "resumed": ["--resume", "--accumulate", 2]}.items():
        command = ["--nproc-per-node=2", "-m", "minibert", "pretrain", "--out", folder]
        assert python(*torchrun, *command, *options, *exact, *more).count("Trained for 8") == 1
        assert "2 process" in record(folder)["hardware"][-1]
        torch.testing.assert_close(weights(folder), weights("one"), rtol=0, atol=5e-5)
        torch.testing.assert_close(
            record(folder)["training"], record("one")["training"], rtol=0, atol=1e-5
        )
