"""Writing one graded submission to the gradebook, leaving all that a person put there."""

from typing import Any

from nbgrader.utils import is_task

from minibert_course.autograde.cells import outline
from minibert_course.autograde.grading import Graded
from minibert_course.autograde.recognition import digest, label
from minibert_course.autograde.review_flags import only_slow
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.grade.markers_copy import markers_copy
from minibert_course.classroom.results import Result
from minibert_course.common.files import notebook_bytes


def save(assignment: Assignment, student: str, outcome: Graded, fingerprint: str) -> None:
    """Each student is final by themselves, so that a run can be stopped and carried on."""
    classroom, unit = assignment.classroom, assignment.name
    folder = classroom.folder("autograded", unit, student)
    before = Result.read(folder) or Result()
    result = _result(assignment, outcome, fingerprint)
    notebook = markers_copy(assignment, student, outcome.rebuilt, outcome.run, result)
    classroom.changes.write(
        classroom.notebook("autograded", unit, student), notebook_bytes(notebook)
    )
    assignment.copy_stamps(student, folder)

    gradebook = classroom.gradebook
    gradebook.update_or_create_student(student)
    (marks,) = gradebook.update_or_create_submission(unit, student).notebooks
    graded = {label(cell): cell for cell in outcome.rebuilt.graded}
    for grade in (grade for grade in marks.grades if grade.name in result.work):
        if grade.name not in graded:  # a task, such as a log's quality
            grade.auto_score = None if assignment.points[grade.name] else 0.0
        elif verdict := result.verdicts.get(grade.name):
            grade.auto_score = 0.0 if verdict.failure else assignment.points[grade.name]
        else:
            to_read = outcome.rebuilt.work(graded[grade.name]) or grade.name in result.flags
            grade.auto_score = None if to_read or result.problem else 0.0
        grade.needs_manual_grade = _needs_a_person(grade, before, result)
    result.write(classroom.changes, folder)
    classroom.commit()


def _needs_a_person(grade: Any, before: Result, now: Result) -> bool:
    """What a person has settled stays settled, until the answer or its flag changes."""
    name, marked = grade.name, grade.manual_score is not None
    if grade.auto_score is None and not marked:
        return True
    if not marked and name not in now.flags:
        return False
    if name not in before.work:
        return not marked
    new_flag = name in now.flags and now.flags[name] != before.flags.get(name)
    return grade.needs_manual_grade or new_flag or now.work[name] != before.work[name]


def _result(assignment: Assignment, outcome: Graded, fingerprint: str) -> Result:
    rebuilt, verdicts = outcome.rebuilt, outcome.run.verdicts
    work = {
        label(cell): digest(f"{assignment.points.get(label(cell))} {rebuilt.work(cell)}")
        for cell in rebuilt.graded
    }
    for task in (label(cell) for cell in rebuilt.released.cells if is_task(cell)):
        work[task] = digest(f"{assignment.points.get(task)} {list(work.values())}")
    if outcome.problem:
        return Result(fingerprint, outcome.status, outcome.problem, work=work)
    answers = [p for p in rebuilt.pieces if p.theirs and p.role == "answer"]
    return Result(
        fingerprint,
        outcome.status,
        repairs=outcome.repairs,
        verdicts=verdicts,
        flags=outcome.flags,
        slow=only_slow(rebuilt, outcome.run),
        work=work,
        outlines={label(p.origin): digest(outline(p.source)) for p in answers},
    )
