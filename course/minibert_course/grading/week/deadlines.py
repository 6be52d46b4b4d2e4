"""Extensions and excuses, which can be given before any work has come in."""

from datetime import datetime

from minibert.errors import MinibertError
from minibert_course.grading.week import times
from minibert_course.grading.week.classroom import SETTINGS, Classroom, store
from minibert_course.grading.week.people import People, Person
from minibert_course.grading.week.records import Record


def zone_for(classroom: Classroom, name: str | None, *, remember: bool = False) -> str | None:
    """The zone `name`, or else the class's. A class that has none yet takes it as its own."""
    if not name:
        return classroom.settings.get("timezone")
    zone = times.zone_named(name)
    if remember or "timezone" not in classroom.settings:
        classroom.settings["timezone"] = zone
        store(classroom.root / SETTINGS, classroom.settings)
    return zone


def extend(classroom: Classroom, unit: str, who: str, until: datetime) -> Person:
    classroom.require_released(unit)
    student, record = People(classroom).find(who), Record.of(classroom, unit)
    due = classroom.gradebook.find_assignment(unit).duedate
    if due is None:
        raise MinibertError(f"{unit} has no due date to extend. Release it again with --due.")
    if until < due:
        shown = times.show(due, classroom.settings.get("timezone"))
        raise MinibertError(f"That is before everyone's deadline, {shown}.")
    record.extensions[student.id] = until.isoformat()
    record.save(classroom, unit)
    return student


def excuse(classroom: Classroom, unit: str, who: str, *, undo: bool) -> Person:
    classroom.require_released(unit)
    student, record = People(classroom).find(who), Record.of(classroom, unit)
    record.excused = [name for name in record.excused if name != student.id]
    record.excused += [] if undo else [student.id]
    record.save(classroom, unit)
    return student


def last_deadline(classroom: Classroom, unit: str) -> datetime | None:
    assignment, record = classroom.gradebook.find_assignment(unit), Record.of(classroom, unit)
    submissions = dict.fromkeys(["", *record.extensions])
    submissions |= {submission.student_id: submission for submission in assignment.submissions}
    deadlines = (record.deadline(name, assignment, it) for name, it in submissions.items())
    return max(filter(None, deadlines), default=None)
