"""Answers to the exercises, and marking one in this process."""

import re
import textwrap
from functools import cache
from importlib import import_module

import pytest

from helpers import ROOT, answer_cells, cell, read
from minibert_course.autograde.student_version import student_version
from minibert_course.checks import CheckFailed
from minibert_course.common.syllabus import find_unit, units

CHECKED = [unit for unit in units() if unit.number]  # a person marks all of the capstone
IDS = [f"{u.number}.{c.id}" for u in CHECKED for c in answer_cells(read(ROOT / u.assignment))]


def mistakes(exercise_id):
    return import_module(f"exercises.mistakes_{exercise_id[:2]}")


@cache
def notebooks(number):
    path = ROOT / find_unit(number).assignment
    return read(path), student_version(path)


def solution(exercise_id):
    return cell(notebooks(exercise_id[:2])[0], exercise_id[3:]).source


def sit(exercise_id, answer):
    """The namespace of a notebook that is blank but for `answer`, and its whole test cell."""
    source, blank = notebooks(exercise_id[:2])
    namespace = {"__name__": "__main__"}
    for code in [cell(blank, "setup").source, *(c.source for c in answer_cells(blank)), answer]:
        exec(code or "", namespace)
    return namespace, cell(source, f"{exercise_id[3:]}-check").source


def mark(exercise_id, answer):
    namespace, test = sit(exercise_id, answer)
    exec(test, namespace)


def diagnosis(exercise_id, answer):
    with pytest.raises(CheckFailed) as failed:
        mark(exercise_id, answer)
    return str(failed.value)


def rewritten(exercise_id):
    bodies = mistakes(exercise_id).RIGHT[exercise_id[3:]]
    bodies = iter([bodies] if isinstance(bodies, str) else bodies)
    return re.sub(
        r"( *)### BEGIN SOLUTION.*?### END SOLUTION",
        lambda region: textwrap.indent(textwrap.dedent(next(bodies)), region[1]),
        solution(exercise_id),
        flags=re.DOTALL,
    )


def right_answers(exercise_id):
    """The solution, a differently written one, and the solution with each harmless change."""
    changes = getattr(mistakes(exercise_id), "ALSO_RIGHT", {}).get(exercise_id[3:], [])
    assert all(old in solution(exercise_id) for old, _ in changes)
    changed = [solution(exercise_id).replace(old, new) for old, new in changes]
    return [solution(exercise_id), rewritten(exercise_id), *changed]
