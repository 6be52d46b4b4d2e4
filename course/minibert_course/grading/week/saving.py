"""Writing one graded submission to the gradebook, leaving all that a person put there."""

from dataclasses import dataclass, field
from typing import Any

from nbgrader.utils import is_task

from minibert_course.files import notebook_bytes
from minibert_course.grading.cells import outline
from minibert_course.grading.marking import Run
from minibert_course.grading.rebuild import Rebuilt, rebuild
from minibert_course.grading.recognition import digest, label
from minibert_course.grading.week.assignment import Assignment
from minibert_course.grading.week.markers_copy import markers_copy
from minibert_course.grading.week.results import SECRET, TIMESTAMP, Result

NO_ANSWER = "No answer was found."


@dataclass(frozen=True)
class Attempt:
    student: str
    rebuilt: Rebuilt
    run: Run
    problem: str | None = None
    doubts: dict[str, str] = field(default_factory=dict)  # by grade id

    @property
    def status(self) -> str:
        if self.run.undecided:
            return "interrupted" if self.run.interrupted else "timed out"
        return "repaired" if self.rebuilt.repairs or self.run.repairs else "graded"

    @classmethod
    def unreadable(cls, assignment: Assignment, student: str, problem: str) -> "Attempt":
        """A blank notebook stands in, so that a person can give marks in formgrader."""
        return cls(student, rebuild(assignment.released, []), Run(), problem)


def save(assignment: Assignment, attempt: Attempt, fingerprint: str) -> None:
    """Each student is final by themselves, so that a run can be stopped and carried on."""
    classroom, unit, student = assignment.classroom, assignment.name, attempt.student
    folder = classroom.folder("autograded", unit, student)
    before = Result.read(folder) or Result()
    result = _result(assignment, attempt, fingerprint)
    notebook = markers_copy(assignment, attempt.rebuilt, attempt.run, result)
    classroom.changes.write(
        classroom.notebook("autograded", unit, student), notebook_bytes(notebook)
    )
    for name in (TIMESTAMP, SECRET):  # nbgrader's own feedback commands look for these here
        if (original := classroom.folder("submitted", unit, student) / name).is_file():
            classroom.changes.write(folder / name, original.read_bytes())

    gradebook = classroom.gradebook
    gradebook.update_or_create_student(student)
    (marks,) = gradebook.update_or_create_submission(unit, student).notebooks
    graded = {label(cell): cell for cell in attempt.rebuilt.graded}
    for grade in (grade for grade in marks.grades if grade.name in result.work):
        if grade.name not in graded:  # a task, such as a log's quality
            grade.auto_score = None if assignment.points[grade.name] else 0.0
        elif verdict := result.verdicts.get(grade.name):
            grade.auto_score = 0.0 if verdict.failure else assignment.points[grade.name]
        else:
            to_read = attempt.rebuilt.work(graded[grade.name]) or grade.name in result.doubts
            grade.auto_score = None if to_read or result.problem else 0.0
        grade.needs_manual_grade = _needs_a_person(grade, before, result)
    result.write(classroom.changes, folder)
    classroom.commit()


def _needs_a_person(grade: Any, before: Result, now: Result) -> bool:
    """What a person has settled stays settled, until the answer or the doubt about it changes."""
    name, marked = grade.name, grade.manual_score is not None
    if grade.auto_score is None and not marked:
        return True
    if not marked and name not in now.doubts:
        return False
    if name not in before.work:
        return not marked
    new_doubt = name in now.doubts and now.doubts[name] != before.doubts.get(name)
    return grade.needs_manual_grade or new_doubt or now.work[name] != before.work[name]


def _result(assignment: Assignment, attempt: Attempt, fingerprint: str) -> Result:
    rebuilt, verdicts = attempt.rebuilt, attempt.run.verdicts
    work = {
        label(cell): digest(f"{assignment.points.get(label(cell))} {rebuilt.work(cell)}")
        for cell in rebuilt.graded
    }
    for task in (label(cell) for cell in rebuilt.released.cells if is_task(cell)):
        work[task] = digest(f"{assignment.points.get(task)} {list(work.values())}")
    if attempt.problem:
        return Result(fingerprint, "unreadable", attempt.problem, work=work)
    answers = [p for p in rebuilt.pieces if p.theirs and p.role == "answer"]
    return Result(
        fingerprint,
        attempt.status,
        repairs=rebuilt.repairs + attempt.run.repairs,
        verdicts=verdicts,
        doubts=attempt.doubts,
        work=work,
        outlines={label(p.origin): digest(outline(p.source)) for p in answers},
    )
