"""Grading beside stock nbgrader, and classes of 20 and 200. Run by hand.

python tests/benchmarks/grading.py
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from classes import FULL, HARMLESS, POINTS, UNIT, Class, as_bytes, stock_config
from exercises.mistakes_04 import WRONG
from helpers import python

CLASS = ["-m", "minibert_course", "class"]


def fill(course, size, *, damaged):
    """Hand in different work for each student, and give the score that each should get."""
    rng, expected = random.Random(size), {}
    for number in range(size):
        student, wrong = f"s{number:03}", rng.sample([*POINTS], rng.randrange(4))
        typed = {"both_ways": f"The answer of {student}."}
        for name in wrong[1:]:
            old, new, _ = rng.choice(WRONG[name])
            typed[name] = lambda source, old=old, new=new: source.replace(old, new)
        work = course.work(leave=wrong[:1], **typed)
        expected[student] = FULL - sum(POINTS[name] for name in wrong)
        if damaged and number % 50 == 0:
            work, expected[student] = as_bytes(work)[:9000], None
        elif damaged and number % 10 == 0:
            for damage in rng.sample(HARMLESS, 3):
                damage(work, rng.choice([*POINTS]))
        course.hand_in(student, work)
    return expected


def timed(arguments, root):
    """Seconds, the peak memory of all its processes with shared pages counted once, and stdout."""
    with tempfile.TemporaryFile() as out:
        started, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, cwd=root, stdout=out, stderr=subprocess.DEVNULL)
        while True:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                assert process.wait(0.5) == 0
                break
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
        seconds = time.perf_counter() - started
        out.seek(0)
        return seconds, peak, out.read()


def ours(course, expected):
    seconds, peak, out = timed([*CLASS, "grade", course.root, UNIT, "--json"], course.root)
    assert {mark["student"]: mark["score"] for mark in json.loads(out)} == expected
    print(f"{len(expected)} students: {seconds:.0f} s, {peak / 1e9:.2f} GB", flush=True)
    return seconds, peak


def main():
    with tempfile.TemporaryDirectory() as scratch:
        template = Path(scratch, "template")
        python(*CLASS, "init", template)
        python(*CLASS, "release", template, UNIT)

        def new_class(name, size, *, damaged):
            course = Class(shutil.copytree(template, Path(scratch, name)))
            return course, fill(course, size, damaged=damaged)

        thirty, _ = ours(*new_class("ours", 30, damaged=False))
        small, small_peak = ours(*new_class("small", 20, damaged=True))
        large, large_peak = ours(*new_class("large", 200, damaged=True))
        course, expected = new_class("stock", 30, damaged=False)
        with stock_config(course.root):
            stock, _, _ = timed(["-m", "nbgrader", "autograde", UNIT], course.root)
        with course.gradebook() as gradebook:
            marks = {s.student_id: s.code_score for s in gradebook.assignment_submissions(UNIT)}
        assert marks == expected
    print(f"On 30 submissions, {stock / thirty:.1f} times stock nbgrader, with the same marks.")
    print(f"Ten times the students: {large / small:.1f} times the time, ", end="")
    print(f"{large_peak / small_peak:.2f} times the memory.")
    scales = large < 12 * small and large_peak < 1.25 * small_peak
    return stock > 8 * thirty and large < 600 and large_peak < 4e9 and scales


if __name__ == "__main__":
    sys.exit(0 if main() else "A target was missed.")
