"""Marks as a plain table, and what the exports for each LMS share."""

import gc
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from minibert.errors import MinibertError
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.folder import CONFIG, Classroom
from minibert_course.classroom.marks import StudentMark, UnitMarks
from minibert_course.classroom.plan import FILE
from minibert_course.classroom.students import Person, Students
from minibert_course.classroom.tables import figure, number, write_csv
from minibert_course.common.syllabus import Work

LOG_WEIGHT = 0.25  # beside an assignment's 1, unless the class sets weights


Marks = Mapping[str, UnitMarks]  # by unit


def marks_in(classroom: Classroom, units: Iterable[str]) -> Marks:
    people = Students(classroom)
    marks = {}
    for unit in units:
        marks[unit] = UnitMarks(Assignment(classroom, unit), people)
        gc.freeze()  # or the collector looks through all the units before, again and again
    gc.unfreeze()
    return marks


def export_plain(classroom: Classroom, marks: Marks, out: Path, *, term: bool) -> list[str]:
    """Like every export, it returns what to tell the instructor."""
    weights = weights_of(classroom, marks) if term else {}
    header = ["id", "last name", "first name", "email", *marks, *["total %"] * term, "notes"]
    rows = [header]
    for name, person in sorted(Students(classroom).enrolled.items()):
        theirs = {unit: unit_marks.by_student[name] for unit, unit_marks in marks.items()}
        scores = [mark_cell(mark) for mark in theirs.values()]
        percent, final = term_total(theirs, marks, weights) if term else (None, False)
        total = [figure(percent) if final and percent is not None else ""] * term
        notes = " ".join(f"{unit}: {text}" for unit, s in theirs.items() for text in _remarks(s))
        email = person.keys.get("email", "")
        rows.append([name, person.last, person.first, email, *scores, *total, notes])
    write_csv(out, rows, encoding="utf-8-sig")  # Excel needs the mark to read accents
    return [f"Wrote {len(rows) - 1} students to {out}."]


def export_as_nbgrader(marks: Marks, out: Path, students: Collection[str]) -> list[str]:
    """In the columns of `nbgrader export`, for `students` or else for all."""
    header = "assignment duedate timestamp student_id last_name first_name email raw_score"
    rows, notes = [[*header.split(), "late_submission_penalty", "score", "max_score"]], []
    for unit, unit_marks in marks.items():
        for name, it in unit_marks.by_student.items():
            if students and name not in students:
                continue
            times = [str(time or "") for time in (it.deadline, it.handed_in_at)]
            person = [name, it.student.last, it.student.first, it.student.keys.get("email", "")]
            points = ["", "", mark_cell(it)]
            if it.total is not None:
                figures = it.total + it.penalty, it.penalty, it.total
                points = [str(float(round(figure, 2))) for figure in figures]
            rows.append([unit, *times, *person, *points, str(float(unit_marks.points))])
            notes += [f"No mark in {unit} for {it.student}. {hold}" for hold in it.holds]
    write_csv(out, rows)
    return [*notes, f"Wrote {len(rows) - 1} rows to {out}."]


def students_of_rows(
    classroom: Classroom,
    marks: Marks,
    lms: str,
    persons: dict[int, Person],
    ids: dict[int, str],
    notes: list[str],
) -> dict[int, Person]:
    """The student of each row: whoever's work came under that id, or else by key and name."""
    people = Students(classroom)
    everyone = (mark for it in marks.values() for mark in it.by_student.values())
    submitters = {
        s.arrival.lms_id: s.student for s in everyone if s.arrival.lms == lms and s.arrival.lms_id
    }
    matched = {row: submitters[ids[row]] for row in persons if ids[row] in submitters}
    taken, enrolled = {student.id for student in matched.values()}, people.enrolled
    for row, found in people.match({r: p for r, p in persons.items() if r not in matched}).items():
        if len(found) == 1 and found[0].id in people.removed:
            notes.append(f"Row {row}, {found[0]}, was removed from the class, and was left out.")
        elif len(found) == 1 and found[0].id not in enrolled:
            continue  # outside the section or group that was asked for
        elif len(found) == 1 and found[0].id not in taken:
            matched[row] = found[0]
            taken.add(found[0].id)
        else:
            who = persons[row].name or ids[row]
            notes.append(f"Row {row}, {who}, fits no single student here, and was left out.")
    for name in sorted(enrolled.keys() - taken):
        notes.append(f"{people.everyone[name]} has no row in the file from {lms.title()}.")
    return dict(sorted(matched.items()))


def weights_of(classroom: Classroom, marks: Marks) -> dict[str, float]:
    given = {classroom.find(str(name)).name: w for name, w in classroom.options.weights.items()}
    if given and classroom.plan.weights:
        raise MinibertError(
            f"Both {FILE} and c.Minibert.weights in {CONFIG} give weights. Keep one."
        )
    if given and (lacking := [unit for unit in marks if unit not in given]):
        raise MinibertError(
            f"c.Minibert.weights in {CONFIG} lacks {lacking[0]}. Give 0 to leave it out."
        )
    usual = {unit: LOG_WEIGHT if Work(unit).is_log else 1.0 for unit in marks}
    return usual | classroom.plan.weights | given


def term_total(
    theirs: dict[str, StudentMark], marks: Marks, weights: dict[str, float]
) -> tuple[float | None, bool]:
    """In percent, and whether it is final. One that is not leaves out the units that wait."""
    counted = [u for u, mark in theirs.items() if mark.counts and weights[u] and marks[u].points]
    if not (final := [unit for unit in counted if theirs[unit].total is not None]):
        return None, False
    earned = sum(weights[unit] * (theirs[unit].total or 0) / marks[unit].points for unit in final)
    return 100 * earned / sum(weights[unit] for unit in final), final == counted


def _remarks(mark: StudentMark) -> list[str]:
    status = ["Absent."] * (mark.status == "absent")
    status += ["Not due."] * (not mark.counts and mark.status != "excused")
    return status + mark.holds + mark.notes


def mark_cell(mark: StudentMark, scale: float = 1) -> str:
    if mark.status == "excused":
        return "EX"
    return "" if mark.total is None else figure(mark.total * scale)


def marked_there_alone(mark: StudentMark, there: str) -> bool:
    """As when work came by email, and its mark was typed into the LMS."""
    return mark.status == "absent" and bool(number(there))


def summary(written: int, wanted: int, out: Path, *, unsure: int = 0) -> str:
    """`unsure` rows are in the file, and the LMS may yet pass over them."""
    gaps = [f"{wanted - written} of the class's {wanted} are not in it"] * (written < wanted)
    gaps += [f"{unsure} may be skipped"] * bool(unsure)
    return (
        f"Wrote {written} students to {out}."
        + f" It is NOT complete: {', and '.join(gaps)}." * bool(gaps)
    )


def change_notes(student: Person, old: str, new: str) -> list[str]:
    changes = new and number(old) not in (None, number(new))
    return [f"{student} goes from {old} to {new}."] if changes else []


def scaling_notes(unit: str, ours: float, theirs: float) -> list[str]:
    return [f"{unit} was scaled from {ours:g} points to {theirs:g}."] * (ours != theirs)
