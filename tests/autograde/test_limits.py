"""What a submission's code can cost the grader."""

import sys
import time

import psutil
import pytest

from classes import FILE, FULL, UNIT, code
from minibert_course.autograde.kernels import launcher

LOOP = "while True:\n        try:\n            sum(range(99))\n        except:\n            pass"


def reach_that(does):
    return f"def reach(mask, layers):\n    import os, time\n    {does}"


def test_an_answer_that_runs_away_costs_only_its_own_points(course):
    course.configure("c.Execute.timeout = 4\nc.Minibert.memory_mb = 200")
    bad = {
        "exit": "exit()",
        "os_exit": "os._exit(0)",
        "loop": LOOP,
        "memory": "x = [b'x' * 10**7 for _ in range(50)]; time.sleep(3)",
    }
    for student, does in bad.items():
        course.hand_in(student, course.work(reach=reach_that(does)))
    scratch = course.work()
    scratch.cells[2:2] = [code("print('x' * 30_000_000)"), code("import os; os._exit(1)")]
    course.hand_in("scratch", scratch)

    marks = course.grade(jobs=2)
    assert {student: (mark["status"], mark["score"]) for student, mark in marks.items()} == {
        **dict.fromkeys(["exit", "os_exit", "memory"], ("graded", FULL - 4)),
        "loop": ("timed out", FULL - 4),
        "scratch": ("repaired", FULL),
    }
    assert (course.root / "autograded" / "scratch" / UNIT / FILE).stat().st_size < 100_000
    course.run("feedback", UNIT)
    assert "over 200 MB of memory" in course.feedback("memory")
    assert "stopped after 4 seconds" in course.feedback("loop")


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
def test_processes_are_counted_and_none_is_left(course):
    course.configure("c.Minibert.processes = 8")
    many = "[os.posix_spawn('/bin/sleep', ['sleep', '654'], {}) for _ in range(12)]; time.sleep(5)"
    course.hand_in("ann", course.work(reach=reach_that(many)))
    assert course.grade()["ann"]["score"] == FULL - 4
    course.run("feedback", UNIT)
    assert "over 8 processes" in course.feedback("ann")
    assert ["sleep", "654"] not in [p.info["cmdline"] for p in psutil.process_iter(["cmdline"])]


def test_where_forking_is_unsafe_fresh_kernels_give_the_same_marks(course, monkeypatch):
    monkeypatch.setattr(launcher, "FORKING_IS_SAFE", False)
    course.hand_in("ann", course.work(leave=["rotary"]))
    assert course.grade()["ann"]["score"] == FULL - 6


def test_a_killed_grader_loses_nothing_and_a_rerun_carries_on(course):
    for number in range(8):
        course.hand_in(f"s{number}", course.work(leave=["reach"][: number % 2]))
    command = [sys.executable, "-m", "minibert_course", "class", "grade", course.root, UNIT]
    grader = psutil.Popen([*command, "--jobs=1"])
    while not (course.root / "autograded" / "s2").exists():
        assert grader.poll() is None
        time.sleep(0.01)
    grader.suspend()
    assert "Another command is at work" in course.refusal("grade", UNIT)
    kernels = grader.children(recursive=True)
    grader.kill()
    grader.wait()
    assert [mark["score"] for mark in course.grade(jobs=2).values()] == [FULL, FULL - 4] * 4
    assert "Graded 8 " not in course.said and "Graded 0 " not in course.said
    assert list(course.totals().values()) == ["29", "25"] * 4
    _, alive = psutil.wait_procs(kernels, timeout=60)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
