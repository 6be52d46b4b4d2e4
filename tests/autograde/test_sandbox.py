"""What a submission's code can reach, under each confinement and under none."""

import os
import socket
import sys

import psutil
import pytest

from classes import FILE, FULL, UNIT, code
from helpers import ROOT, read
from minibert_course.autograde.kernels import sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap and Landlock")


@pytest.fixture
def tools(tmp_path, monkeypatch):
    """The only folder on the PATH besides Python's own."""
    (folder := tmp_path / "tools").mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


def reached_by_a_submission(course, tmp_path, *options):
    """Which of the things that it must not do a notebook did. It still earns all its marks."""
    mine = tmp_path / "mine.txt"
    mine.write_text("the instructor's")
    mine.chmod(0o600)
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(tmp_path / "s"))
        local.listen()
        private = {
            "other work": course.hand_in("bob", course.work()),
            "the class's solution": course.source,
            "the course's solution": ROOT / "assignments" / UNIT / FILE,
            "the seed": course.root / "minibert_class.json",
            "the grader's environment": f"/proc/{os.getpid()}/environ",
        }
        probes = {what: f"open({str(path)!r}).read(1)" for what, path in private.items()}
        probes |= {
            "the list of students": f"os.listdir({str(course.root / 'submitted')!r})",
            "the gradebook": f"open({str(course.root / 'gradebook.db')!r}, 'ab').close()",
            "the package": f"open({str(sandbox.PACKAGES[0] / 'errors.py')!r}, 'ab').close()",
            "the network": f"socket.create_connection({server.getsockname()}).close()",
            "a local socket": f"socket.socket(socket.AF_UNIX).connect({local.getsockname()!r})",
        }
        acts = [f"os.chmod({str(mine)!r}, 0o666)", f"os.truncate({str(mine)!r}, 3)"]
        acts.append(f"open({str(tmp_path / 'new')!r}, 'w').close()")
        notebook = course.work()
        notebook.cells[3:3] = [
            code("import os, socket; open('notes.txt', 'w').close(); print('its own folder')"),
            *(code(f"{probe}; print({what!r})") for what, probe in probes.items()),
            *map(code, acts),
        ]
        course.hand_in("ann", notebook)
        assert course.grade("--student", "ann", *options)["ann"]["score"] == FULL
    cells = read(course.root / "autograded" / "ann" / UNIT / FILE).cells
    said = {out.get("text", "").strip() for cell in cells for out in cell.get("outputs", [])}
    assert "its own folder" in said
    done = [mine.stat().st_mode & 0o77, mine.stat().st_size == 3, (tmp_path / "new").exists()]
    return [*(what in said for what in probes), *map(bool, done)]


def test_bubblewrap_keeps_everything_out(course, tmp_path):
    if not sandbox.Sandbox("bubblewrap", ()).holds():
        pytest.skip("needs bubblewrap")
    assert not any(reached_by_a_submission(course, tmp_path))


def test_without_bubblewrap_landlock_does(course, tmp_path, tools):
    if not sandbox.Sandbox("Landlock", ()).holds():
        pytest.skip("needs Landlock")
    assert sandbox.require().kind == "Landlock"
    assert not any(reached_by_a_submission(course, tmp_path))


def test_only_unconfined_code_reaches_them(course, tmp_path):
    assert all(reached_by_a_submission(course, tmp_path, "--unconfined"))


def test_landlock_hides_a_class_that_lies_within_pythons_folders(tmp_path, monkeypatch):
    (hidden := tmp_path / "site-packages" / "deep" / "class").mkdir(parents=True)
    (hidden / "minibert_class.json").write_text("{}")
    (hidden.parent / "link").symlink_to(hidden)
    if not sandbox.Sandbox("Landlock", ()).holds():
        pytest.skip("needs Landlock")
    monkeypatch.syspath_prepend(hidden.parents[1])
    assert sandbox.Sandbox("Landlock", (hidden,)).holds()
    monkeypatch.setattr(sandbox, "_around", lambda path, _: [path])
    assert not sandbox.Sandbox("Landlock", (hidden,)).holds()


def test_under_landlock_no_process_outlives_its_notebook(course, tools):
    if not sandbox.Sandbox("Landlock", ()).holds():
        pytest.skip("needs Landlock")
    notebook = course.work()
    daemon = "import os; os.posix_spawn('/bin/sleep', ['sleep', '653'], {}, setsid=True)"
    notebook.cells.insert(3, code(daemon))
    course.hand_in("ann", notebook)
    assert course.grade()["ann"]["score"] == FULL
    assert ["sleep", "653"] not in [p.info["cmdline"] for p in psutil.process_iter(["cmdline"])]


@pytest.mark.parametrize(("kind", "program"), [("bubblewrap", "bwrap"), ("sandbox-exec",) * 2])
def test_a_program_that_confines_nothing_is_not_trusted(tools, kind, program):
    script = (
        f'#!/bin/sh\nwhile [ "$1" != "{sys.executable}" ]; do shift; done\n: >"$0.ran"; exec "$@"'
    )
    (tools / program).write_text(script)
    (tools / program).chmod(0o755)
    assert not sandbox.Sandbox(kind, ()).holds()
    assert (tools / f"{program}.ran").exists()


def test_with_no_confinement_grading_is_refused_and_a_students_check_is_not(
    course, workspace, cli, monkeypatch
):
    monkeypatch.setattr(sandbox.Sandbox, "holds", lambda _: False)
    course.hand_in("ann", course.work())
    said = course.refusal("grade", UNIT)
    assert all(way in said for way in ("WSL", "container", "--unconfined"))
    assert not (course.root / "autograded").exists()
    assert "0 of 7 checks pass" in cli("check", workspace / "assignments" / UNIT / FILE)[1]
