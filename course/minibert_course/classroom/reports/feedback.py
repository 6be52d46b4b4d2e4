"""A page for each student. It is made from verdicts and comments, and never from a notebook."""

from minibert_course.classroom.marks import Line, StudentMark, UnitMarks
from minibert_course.classroom.results import RESULT
from minibert_course.classroom.tables import figure
from minibert_course.common.archives import zipped
from minibert_course.common.markdown import rendered
from minibert_course.common.pages import Cell, Formatted, PageSection, page

NOT_FINAL = "Your mark is not final: part of it waits for your instructor."
NO_MARK = {
    "excused": "You are excused from this assignment.",
    "absent": "No work of yours has been found. If you handed some in, tell your instructor.",
    "not due": "No work of yours has been collected yet.",
    "not graded": "Your work is waiting to be graded.",
}


def write_feedback(unit_marks: UnitMarks) -> list[str]:
    """Write every page anew. Returns what to tell the instructor."""
    classroom, unit = unit_marks.classroom, unit_marks.assignment.name
    from_lms = any(mark.arrival.lms for mark in unit_marks.by_student.values())
    pages, notes = {}, []
    for student, mark in unit_marks.by_student.items():
        content = _page(unit_marks, mark)
        folder = classroom.folder("feedback", unit, student)
        classroom.changes.write(folder / f"{unit}.html", content)
        classroom.changes.remove(folder / RESULT)  # nbgrader's own feedback once put it here
        unit_marks.assignment.copy_stamps(student, folder)
        if name := mark.arrival.feedback_name if from_lms else f"{student}/{unit}.html":
            # An LMS shows a group's file to all its members, so nothing in it is one member's.
            shared = from_lms and mark.group and mark.lines
            pages[name] = _group_page(unit_marks, mark) if shared else content
        elif mark.lines and not (mark.group and mark.submitter != student):
            notes.append(f"Not in the zip, as the work came another way: {folder / unit}.html")
    path = classroom.root / "post" / f"{unit}_feedback.zip"
    classroom.changes.write(path, zipped(pages))
    if any(mark.arrival.lms == "moodle" for mark in unit_marks.by_student.values()):
        notes.append(
            "On Moodle, upload the marks first: after this zip it skips an older worksheet."
        )
    return [*notes, f"The pages are in {classroom.step('feedback')}, and zipped in {path}"]


def _page(unit_marks: UnitMarks, mark: StudentMark) -> bytes:
    unit, points = unit_marks.assignment.name, unit_marks.points
    title = f"{unit}: feedback for {mark.student.name or mark.student.id}"
    if mark.status in NO_MARK:
        return page(title, NO_MARK[mark.status])
    lead = NOT_FINAL if mark.total is None else f"Your mark is {figure(mark.total)} of {points:g}."
    notes = [mark.lateness] if mark.lateness else []
    if mark.penalty:
        notes.append(f"That costs {figure(mark.penalty)} points.")
    if mark.group:
        notes.append(f"This is the work of your group, {mark.group}.")
    if mark.adjustment[0]:
        notes.append("Your mark is adjusted by {:+g} points. {}".format(*mark.adjustment))
    return page(title, lead, PageSection(paragraphs=notes), *_work(unit_marks, mark))


def _group_page(unit_marks: UnitMarks, mark: StudentMark) -> bytes:
    earned = f"The work earned {figure(mark.earned)} of {unit_marks.points:g}"
    lead = f"{earned}, before any late penalty, or any adjustment for one member."
    title = f"{unit_marks.assignment.name}: feedback for {mark.group}"
    return page(title, NOT_FINAL if mark.holds else lead, *_work(unit_marks, mark))


def _work(unit_marks: UnitMarks, mark: StudentMark) -> list[PageSection]:
    titles, problem = unit_marks.assignment.titles, mark.result.problem
    columns = ["Exercise", "Points", "What the checks found", "Your marker's comment"]
    sections = [
        PageSection(paragraphs=[f"Your work could not be read. {problem}"] * bool(problem)),
        PageSection("Exercises", columns=columns, rows=[_row(it, titles) for it in mark.lines]),
    ]
    if repairs := [_titled(repair, titles) for repair in mark.result.repairs]:
        why = "These were put right before grading, and cost you nothing."
        sections.append(PageSection("Repairs to your notebook", paragraphs=[why], items=repairs))
    return sections


def _titled(repair: str, titles: dict[str, str]) -> str:
    """A repair begins with the grade id of its cell."""
    name, _, rest = repair.partition(" ")
    return f"{titles.get(name, name)} {rest}"


def _row(line: Line, titles: dict[str, str]) -> list[Cell]:
    title = titles.get(line.exercise, line.exercise)
    points = "not marked yet" if line.score is None else f"{line.score:g} of {line.points:g}"
    overruled = " Your marker set these points." if line.diagnosis and line.by_hand else ""
    return [title, points, line.diagnosis + overruled, Formatted(rendered(line.comment))]
