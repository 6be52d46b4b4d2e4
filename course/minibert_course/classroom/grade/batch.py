"""Grading a class: kernels side by side, and one thread that reads notebooks and writes marks."""

import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any

import psutil
from tqdm import tqdm

from minibert.errors import MinibertError
from minibert.utils.text import printable
from minibert_course.autograde import grading
from minibert_course.autograde.grading import Graded, HiddenTests
from minibert_course.autograde.kernels import sandbox
from minibert_course.autograde.kernels.launcher import Launcher
from minibert_course.autograde.kernels.sandbox import Sandbox
from minibert_course.autograde.rebuild import Rebuilt
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.grade.saving import save
from minibert_course.classroom.groups import Groups
from minibert_course.classroom.marks import UnitMarks
from minibert_course.classroom.results import Result, fingerprint, handed_in
from minibert_course.classroom.students import Students
from minibert_course.logs.completeness import grade_log

MOST_JOBS_UNASKED = 4  # each holds a copy of torch
SLOW = (
    "{count} answer(s) ran out of time, and hold back their students' marks. Give points in "
    "formgrader to any that is right but slow. Then grade with --accept-timeouts, for the rest."
)


@dataclass(frozen=True)
class Mark:
    """Autograded points only. A notebook that could not be graded has no score, not zero."""

    student: str
    status: str  # graded, repaired, timed out, interrupted, unreadable or absent
    score: float | None
    max_score: float
    repairs: list[str]
    flags: list[str]  # for a person to judge

    def __str__(self) -> str:
        score = "" if self.score is None else f"{self.score:g} of {self.max_score:g}"
        lines = [f"{self.student:20} {self.status:11} {score}".rstrip()]
        lines += [f"    {repair}" for repair in self.repairs]
        lines += [f"    LOOK: {flag}" for flag in self.flags]
        return "\n".join(map(printable, lines))  # students wrote parts of these


def grade(
    classroom: Classroom,
    unit: str,
    *,
    student: str | None = None,
    jobs: int | None = None,
    unconfined: bool = False,
    accept_timeouts: bool = False,
) -> list[Mark]:
    """Grade what has changed or was interrupted; or `student`, changed or not."""
    assignment, people = Assignment(classroom, unit), Students(classroom)
    groups = Groups(classroom, unit)
    asked = [people.find(student).id] if student else sorted(people.enrolled)
    names = list(dict.fromkeys(map(groups.submitter, asked)))  # a group's work is graded once
    if not names:
        raise MinibertError("There is nothing to grade. Run `minibert class collect` first.")
    if assignment.differs_from_source():
        _say(f"source/{unit} has changed. Its tests count once you release it again.")
    in_gradebook = {it.student_id for it in classroom.gradebook.assignment_submissions(unit)}
    due = {}
    for name in names:
        if handed_in(folder := assignment.submitted(name)):
            old, current = _result(assignment, name) or Result(), fingerprint(assignment, folder)
            settled = old.fingerprint == current and old.status != "interrupted"
            if not settled or name not in in_gradebook or (student and not accept_timeouts):
                due[name] = current
    attempts: Iterable[tuple[str, Graded]] = ()
    if assignment.is_log:
        attempts = ((name, _graded_log(assignment, name)) for name in due)
    elif due:
        confined = sandbox.require(classroom.root) if assignment.tests and not unconfined else None
        jobs = min(len(due), jobs or min(psutil.cpu_count() or 1, MOST_JOBS_UNASKED))
        attempts = _decided(assignment, list(due), jobs, confined)
    for name, graded in tqdm(
        attempts, total=len(due), unit="student", disable=None if due else True
    ):
        save(assignment, name, graded, due[name])
    _say(f"Graded {len(due)} submission(s) in this run.")
    slow = _awaiting_for_time(assignment, names)
    if accept_timeouts:
        for waiting in slow:
            waiting.needs_manual_grade = False
        _say(f"Accepted {len(slow)} timeout(s), with no points.")
    elif slow:
        _say(SLOW.format(count=len(slow)))
    UnitMarks(Assignment(classroom, unit)).save_penalties()
    return [replace(_mark(assignment, groups.submitter(name)), student=name) for name in asked]


def _decided(
    assignment: Assignment, students: list[str], jobs: int, confined: Sandbox | None
) -> Iterator[tuple[str, Graded]]:
    """Work that the machine may have failed is tried again at the end, with nothing beside it."""
    again = []
    for student, graded in _attempts(assignment, students, jobs, confined):
        if graded.run.undecided:
            again.append(student)
        else:
            yield student, graded
    if again:
        yield from _attempts(assignment, again, 1, confined)


def _attempts(
    assignment: Assignment, students: list[str], jobs: int, confined: Sandbox | None
) -> Iterator[tuple[str, Graded]]:
    """Only a few notebooks are in memory at a time, however large the class."""
    classroom, idle = assignment.classroom, SimpleQueue[Launcher]()
    hidden = HiddenTests(assignment.tests, classroom.settings["seed"])

    def run(student: str, rebuilt: Rebuilt) -> tuple[str, Graded]:
        launcher = idle.get()
        try:
            return student, grading.grade(rebuilt, launcher, hidden)
        finally:
            idle.put(launcher)

    running: set[Future[tuple[str, Graded]]] = set()

    def finished(*, leaving: int) -> Iterator[tuple[str, Graded]]:
        while len(running) > leaving:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(future)
                yield future.result()

    with ThreadPoolExecutor(jobs) as pool, ExitStack() as launchers:
        for _ in range(jobs):
            launcher = Launcher(assignment.folder, classroom.limits, confined)
            idle.put(launchers.enter_context(launcher))
        for student in students:
            try:
                running.add(pool.submit(run, student, assignment.submission_of(student)))
            except (MinibertError, OSError) as error:
                yield student, Graded.unreadable(assignment.released, str(error))
            yield from finished(leaving=2 * jobs)
        yield from finished(leaving=0)


def _graded_log(assignment: Assignment, student: str) -> Graded:
    try:
        return grade_log(assignment.submission_of(student), assignment.points)
    except (MinibertError, OSError) as error:
        return Graded.unreadable(assignment.released, str(error))


def _awaiting_for_time(assignment: Assignment, students: list[str]) -> list[Any]:
    """The gradebook's grades that wait for a person only because the student's time ran out."""
    gradebook, unit = assignment.classroom.gradebook, assignment.name
    grades = [
        gradebook.find_grade(test, unit, unit, student)
        for student in students
        for test in (_result(assignment, student) or Result()).slow
        if handed_in(assignment.submitted(student))
    ]
    return [grade for grade in grades if grade.needs_manual_grade and grade.manual_score is None]


def _mark(assignment: Assignment, student: str) -> Mark:
    most, result = assignment.autograded_points, _result(assignment, student)
    if not result or not handed_in(assignment.submitted(student)):
        return Mark(student, "absent", None, most, [], [])
    if result.problem:
        return Mark(student, result.status, None, most, [], [result.problem])
    passed = [test for test, verdict in result.verdicts.items() if not verdict.failure]
    earned = float(sum(assignment.points[test] for test in passed))
    flags = [f"{name}: {flag}" for name, flag in result.flags.items()]
    score = None if result.status == "interrupted" else earned
    return Mark(student, result.status, score, most, result.repairs, flags)


def _result(assignment: Assignment, student: str) -> Result | None:
    return Result.read(assignment.classroom.folder("autograded", assignment.name, student))


def _say(text: str) -> None:
    print(text, file=sys.stderr)
