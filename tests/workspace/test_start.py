"""course/start.py: its decisions against a stand-in for pip, and with --all the real thing."""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig
import time

import psutil
import pytest

from helpers import ASCII_LOCALE, ROOT, run
from installs import SCRIPTS, copy_of_the_checkout


@pytest.fixture
def start(tmp_path, monkeypatch):
    """start.py in a scratch checkout. `start.installs` records pip's arguments."""
    shutil.copytree(
        ROOT / "course", tmp_path / "course", ignore=shutil.ignore_patterns("minibert_course")
    )
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    spec = importlib.util.spec_from_file_location("start", tmp_path / "course" / "start.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.installs, module.refused = [], ()

    def pip(*arguments):
        module.installs.append(" ".join(arguments))
        return not any(word in module.installs[-1] for word in module.refused)

    module.PYTHON.parent.mkdir(parents=True)
    module.PYTHON.touch()
    module.pip, module.run = pip, lambda *_, **__: 0
    monkeypatch.setattr(shutil, "which", lambda name: None)
    return module


def with_card(monkeypatch, answer):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(
        subprocess, "run", lambda *_, **__: subprocess.CompletedProcess([], 0, answer)
    )


@pytest.mark.parametrize(
    ("answer", "build"),
    [(b"581.29, 8.9\r\n", "cu130"), (b"560.94, 8.6\n", "cu126"), (b"581.29, 6.1\n", "cu126")],
)
def test_a_card_gets_a_cuda_build(start, monkeypatch, answer, build):
    with_card(monkeypatch, answer)
    start.set_up()
    assert (
        start.installs[0]
        == f"{start.tested_torch()}+{build} --extra-index-url {start.TORCH_INDEX}/{build}"
    )


@pytest.mark.parametrize("platform", ["linux", "win32", "darwin"])
def test_no_working_card_gets_a_cpu_build(start, monkeypatch, platform):
    with_card(monkeypatch, b"NVIDIA-SMI has failed")
    monkeypatch.setattr(start, "sys", type("Sys", (), {"platform": platform}))
    start.set_up()
    assert "+cu" not in start.installs[0] and start.installs[0].endswith("/cpu") == (
        platform == "linux"
    )


def test_set_up_goes_on_without_the_cuda_build_or_the_pins(start, monkeypatch, capsys):
    with_card(monkeypatch, b"581.29, 8.9\n")
    start.refused = ("+cu130", "--constraint")
    start.set_up()
    assert start.installs[-1] == "--editable .[data,test]"
    out = capsys.readouterr().out
    assert "CUDA build could not be had" in out and "Trying the newest" in out


def test_set_up_repeats_until_it_has_succeeded_and_when_the_pins_change(start):
    start.refused = ("--editable",)
    with pytest.raises(SystemExit, match="run the same command again"):
        start.set_up()
    start.refused, counts = (), []
    for change in ("", "", "# new pins\n"):
        start.installs.clear()
        start.CONSTRAINTS.write_text(start.CONSTRAINTS.read_text() + change)
        start.set_up()
        counts.append(len(start.installs))
    assert counts == [2, 0, 2]


@pytest.mark.online
def test_a_killed_install_picks_up_in_an_awkward_folder_and_locale(tmp_path, installing):
    root = copy_of_the_checkout(tmp_path / "Zoë's cours d'été")
    options = {"env": installing | ASCII_LOCALE, "cwd": tmp_path}
    command = [sys.executable, root / "course" / "start.py", "setup"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as first:
        while first.poll() is None and not list(
            root.glob(".venv/**/site-packages/torch-*.dist-info")
        ):
            time.sleep(0.5)
        assert first.poll() is None
        for process in [first, *psutil.Process(first.pid).children(recursive=True)]:
            process.kill()

    assert "Installing" in run(*command, **options)
    assert "Installing" not in run(*command, **options)
    minibert = root / ".venv" / SCRIPTS / "minibert"
    assert "bert-small loads" in run(minibert, "doctor", **options)
    run(minibert, "init", root / "workspace", **options)
    assert (
        (root / ".venv" / SCRIPTS)
        .joinpath("torchrun" + (sysconfig.get_config_var("EXE") or ""))
        .exists()
    )
    shutil.rmtree(root / ".venv")
