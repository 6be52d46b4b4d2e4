"""`minibert class`: marking by hand, and all that is made of the marks."""

import getpass
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from minibert.errors import MinibertError
from minibert_course.cli.class_arguments import (
    Folder,
    Group,
    Section,
    Student,
    Unconfined,
    UnitName,
    opened,
    tell,
)
from minibert_course.common.syllabus import find_log

if TYPE_CHECKING:
    from minibert_course.classroom.folder import Classroom
    from minibert_course.classroom.marks import UnitMarks

app = Typer()


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def mark(
    context: Context,
    folder: Folder,
    marker: Annotated[
        str | None, Option(metavar="NAME", help="Kept with each mark. Default: your login.")
    ] = None,
    question: Annotated[
        list[str] | None, Option(metavar="ID", help="Mark only this. It may be repeated.")
    ] = None,
    section: Section = None,
) -> None:
    """Open formgrader, to mark the written answers. Several people may do so at once.

    Any other options, such as --no-browser or --port=9000, go to JupyterLab.
    """
    from minibert_course.classroom.stock_nbgrader.marking import Marker
    from minibert_course.common.transaction import Busy
    from minibert_course.workspace.lab import serve

    with suppress(Busy), opened(folder):
        pass  # it is a class, and anything that was killed in it is undone
    name = " ".join((marker or "").split()) or getpass.getuser()
    Marker(name, question or [], section).take_over_this_server(folder)
    serve(folder, "/formgrader/gradebook", context.args)


@app.command()
def verify(
    folder: Folder,
    unit: UnitName,
    student: Student,
    task: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Default: the one that the record names.")
    ] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="As for finetune.")] = None,
    unconfined: Unconfined = False,
) -> None:
    """Score the models that a student handed in, against what their records claim.

    Exits with 1 if a score differs, or cannot be checked.
    """
    from minibert_course.classroom.assignment import Assignment
    from minibert_course.classroom.grade import verifying

    with opened(folder) as classroom:
        assignment = Assignment(classroom, classroom.find(unit).name)
        found = [
            *verifying.verify(assignment, student, task=task, test=test, unconfined=unconfined)
        ]
    tell(it.text for it in found)
    raise Exit(0 if all(it.holds for it in found) else 1)


@app.command()
def leaderboard(
    folder: Folder,
    unit: UnitName,
    seeds: Annotated[int, Option(min=1, max=20, help="Runs of each entry.")] = 3,
    section: Section = None,
    unconfined: Unconfined = False,
) -> None:
    """Run every speedrun.py that was handed in, and write a page that ranks them by nickname.

    A run takes about five minutes. Finished ones are kept, so you can stop it and go on later.
    """
    from minibert_course.classroom.reports.leaderboard import Leaderboard

    with opened(folder, section=section) as classroom:
        board = Leaderboard(classroom, classroom.find(unit).name)
    tell(board.run(seeds, unconfined=unconfined))  # for hours, so the class is not held meanwhile


@app.command()
def report(
    folder: Folder,
    unit: Annotated[str | None, Argument(metavar="[UNIT]", help="Default: the whole term.")] = None,
    section: Section = None,
    group: Group = None,
) -> None:
    """Write a page on how the class did, and who needs attention."""
    from minibert_course.classroom.reports.report import write_report
    from minibert_course.classroom.reports.term import write_term_report

    with opened(folder, section=section, group=group) as classroom:
        path = write_report(_marks_of(classroom, unit)) if unit else write_term_report(classroom)
    print(f"Open {path}")


@app.command()
def discuss(folder: Folder, unit: UnitName, section: Section = None) -> None:
    """Write a page for the students: their logs' questions, each given to classmates to answer."""
    from minibert_course.classroom.reports.discussion import write_discussion

    with opened(folder, section=section) as classroom:
        notes = write_discussion(classroom, find_log(unit))
    tell(notes)


@app.command()
def digest(
    folder: Folder,
    unit: UnitName,
    names: Annotated[bool, Option("--names", help="Say who wrote what.")] = False,
    section: Section = None,
) -> None:
    """Write a page to plan a seminar from: the logs' confusions, questions and predictions."""
    from minibert_course.classroom.reports.digest import write_digest

    with opened(folder, section=section) as classroom:
        notes = write_digest(classroom, find_log(unit), names=names)
    tell(notes)


@app.command()
def feedback(folder: Folder, unit: UnitName) -> None:
    """Write a page for each student, and a zip of them to upload."""
    from minibert_course.classroom.reports.feedback import write_feedback

    with opened(folder) as classroom:
        unit_marks = _marks_of(classroom, unit)
        _tell_holds(unit_marks)
        notes = write_feedback(unit_marks)
    tell(notes)


@app.command()
def solutions(
    folder: Folder,
    unit: UnitName,
    force: Annotated[bool, Option("--force", help="Even before the last deadline.")] = False,
) -> None:
    """Write the worked answers, without the hidden tests."""
    from minibert_course.classroom.release.releasing import write_solutions

    with opened(folder) as classroom:
        path = write_solutions(classroom, classroom.find(unit), force=force)
    print(f"Post {path}")


@app.command()
def export(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="The CSV file to write.")],
    unit: Annotated[str | None, Argument(metavar="[UNIT]", help="Default: all released.")] = None,
    canvas: Annotated[
        Path | None, Option(metavar="GRADEBOOK", help="Canvas's exported gradebook.")
    ] = None,
    moodle: Annotated[
        Path | None, Option(metavar="WORKSHEET", help="Moodle's grading worksheet.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="TITLE", help="The unit's assignment in Canvas.")
    ] = None,
    section: Section = None,
    group: Group = None,
) -> None:
    """Write the marks as CSV. One that is not final is reported and left out."""
    from minibert_course.classroom import exports
    from minibert_course.classroom.lms.canvas import export_canvas
    from minibert_course.classroom.lms.moodle import export_moodle

    if (canvas and moodle) or (column and not canvas):
        raise MinibertError("Give --canvas, with --column if need be, or else --moodle.")
    if out.suffix.lower() != ".csv" or out.resolve() == (canvas or moodle or folder).resolve():
        raise MinibertError("--out must be a .csv file, and not the one that you downloaded.")
    with opened(folder, section=section, group=group) as classroom:
        if not (names := [classroom.find(unit).name] if unit else classroom.in_plan()):
            raise MinibertError("No unit has been released, so there are no marks.")
        if (moodle or column) and len(names) > 1:
            raise MinibertError("--moodle and --column are for one assignment. Give its UNIT.")
        marks = exports.marks_in(classroom, names)
        dropped = filter(classroom.plan.drops, classroom.released())
        tell(f"{name} is not in syllabus.toml, and was left out." for name in dropped if not unit)
        if canvas:
            notes = export_canvas(classroom, marks, out, canvas, column=column)
        elif moodle:
            notes = export_moodle(classroom, marks, out, moodle)
        else:
            notes = exports.export_plain(classroom, marks, out, term=not unit)
        for unit_marks in marks.values():
            _tell_holds(unit_marks)
        tell(notes)


def _marks_of(classroom: "Classroom", unit: str) -> "UnitMarks":
    from minibert_course.classroom.assignment import Assignment
    from minibert_course.classroom.marks import UnitMarks

    return UnitMarks(Assignment(classroom, classroom.find(unit).name))


def _tell_holds(unit_marks: "UnitMarks") -> None:
    unit = unit_marks.assignment.name
    for hold, students in unit_marks.holds().items():
        tell([f"No mark in {unit} for {', '.join(map(str, students))}. {hold}"])
    for mark in unit_marks.by_student.values():
        tell(f"Note on {unit} for {mark.student}: {note}" for note in mark.notes)
