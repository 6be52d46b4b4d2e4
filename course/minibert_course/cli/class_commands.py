"""`minibert class`: the instructor's commands, in the order of a week."""

import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from minibert.cli import AsJson, new_app
from minibert.errors import MinibertError
from minibert.utils.text import printable
from minibert_course.common.syllabus import find_log, find_work

if TYPE_CHECKING:
    from minibert_course.classroom.folder import Classroom
    from minibert_course.classroom.marks import UnitMarks

UnitName = Annotated[
    str, Argument(metavar="UNIT", help="A name or number: 04_attention, 04, or for its log 04_log.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The class folder.")]
Student = Annotated[str, Argument(metavar="STUDENT", help="An id, an email address or a name.")]
Zone = Annotated[
    str | None, Option(metavar="ZONE", help="Like Europe/Berlin. Default: the class's.")
]

app = new_app("For instructors: run a class with nbgrader.")


@app.command()
def init(folder: Folder) -> None:
    """Make an nbgrader course folder, or add what one lacks."""
    from minibert_course.classroom.folder import make_class

    added = make_class(folder)
    print(f"Added {len(added)} files to {folder}. It holds the solutions: keep it private.")


@app.command()
def roster(folder: Folder, file: Annotated[Path, Argument(help="CSV, TSV or xlsx.")]) -> None:
    """Add students, or update them. Nobody is removed."""
    from minibert_course.classroom.roster import import_roster

    with _opened(folder) as classroom:
        notes = import_roster(classroom, file)
    tell(notes)


@app.command()
def remove(
    folder: Folder,
    student: Student,
    undo: Annotated[bool, Option("--undo", help="Take the student back.")] = False,
) -> None:
    """Take a student out of grading, reports and exports. Their work and marks are kept."""
    from minibert_course.classroom.students import Students

    with _opened(folder) as classroom:
        people = Students(classroom)
        person = people.find(student)
        people.set_removed(people.removed - {person.id} if undo else people.removed | {person.id})
    tell([f"{person} is in the class." if undo else f"{person} was removed. Their work is kept."])


@app.command()
def release(
    folder: Folder,
    unit: UnitName,
    due: Annotated[str | None, Option(metavar="WHEN", help="Like '2027-02-01 17:00'.")] = None,
    timezone: Zone = None,
    exchange: Annotated[bool, Option("--exchange", help="Also put it in the exchange.")] = False,
    quality: Annotated[
        float | None, Option(metavar="POINTS", min=0, help="For a log: points that a person gives.")
    ] = None,
    new_checks: Annotated[
        bool, Option("--new-checks", help="Replace the class's checks by this minibert's.")
    ] = False,
) -> None:
    """Test an assignment, and write the zip to post.

    Run it again to roll out a correction.
    """
    from minibert_course.classroom import deadlines, times
    from minibert_course.classroom.release import releasing

    found = find_work(unit)
    if quality is not None and not found.is_log:
        raise MinibertError(f"--quality is for a log, like {found.name}_log.")
    with _opened(folder) as classroom:
        zone = deadlines.zone_for(classroom, timezone, remember=True)
        deadline = times.read_deadline(due, zone) if due else None
        post = releasing.release(
            classroom, found, due=deadline, quality=quality, new_checks=new_checks
        )
        classroom.commit()
        print(releasing.how_it_is_marked(classroom, found))
        if releasing.has_other_checks(classroom, found):
            print("It keeps the class's own checks. For this minibert's, add --new-checks.")
        if deadline := classroom.gradebook.find_assignment(found.name).duedate:
            past = ", which is past" * (deadline < times.now())
            print(f"It is due at {times.show(deadline, zone)}{past}.")
        print(f"Post {post}. Students run: minibert add {post.name}")
        if exchange:
            releasing.send_to_exchange(classroom, found.name)
            print("It is in the exchange too.")


@app.command()
def bundle(
    folder: Folder, out: Annotated[Path, Option(metavar="FILE", help="The zip to write.")]
) -> None:
    """Pack the course for students: the package, the lessons and what is released so far."""
    from minibert_course.classroom.release.bundling import write_bundle

    with _opened(folder) as classroom:
        released = ", ".join(write_bundle(classroom, out)) or "nothing yet"
    print(f"Post {out} ({out.stat().st_size / 1e6:.0f} MB). Released in it: {released}.")
    print("Students unzip it, and in its folder run: python course/start.py")


@app.command()
def gradescope(
    folder: Folder,
    unit: UnitName,
    out: Annotated[Path, Option(metavar="ZIP", help="The zip to write.")],
) -> None:
    """Make a released unit's autograder for Gradescope."""
    from minibert_course.classroom.assignment import Assignment
    from minibert_course.classroom.lms.gradescope.building import write_autograder

    with _opened(folder) as classroom:
        tell(write_autograder(Assignment(classroom, find_work(unit).name), out))


@app.command()
def extend(
    folder: Folder,
    unit: UnitName,
    student: Student,
    until: Annotated[str, Option(metavar="WHEN", help="Like '2027-02-03 17:00'.")],
    timezone: Zone = None,
) -> None:
    """Give one student a later deadline."""
    from minibert_course.classroom import deadlines, times

    with _opened(folder) as classroom:
        zone = deadlines.zone_for(classroom, timezone)
        deadline = times.read_deadline(until, zone)
        person = deadlines.extend(classroom, find_work(unit).name, student, deadline)
    print(f"{person} has until {times.show(deadline, zone)}.")


@app.command()
def excuse(
    folder: Folder,
    unit: UnitName,
    student: Student,
    undo: Annotated[bool, Option("--undo", help="Count the unit again.")] = False,
) -> None:
    """Leave a unit out of one student's total."""
    from minibert_course.classroom import deadlines

    with _opened(folder) as classroom:
        person = deadlines.excuse(classroom, find_work(unit).name, student, undo=undo)
    print(f"{person} is {'not ' * undo}excused from {find_work(unit).name}.")


@app.command()
def collect(
    folder: Folder,
    unit: UnitName,
    source: Annotated[
        Path | None, Argument(metavar="[ZIP]", help="Or a folder. Default: the exchange.")
    ] = None,
    worksheet: Annotated[
        Path | None, Option(metavar="FILE", help="Moodle's worksheet, for names and times.")
    ] = None,
    times: Annotated[
        Path | None, Option(metavar="FILE", help="A table of students and submission times.")
    ] = None,
    timezone: Zone = None,
    date_order: Annotated[
        str | None, Option(metavar="ORDER", help="DMY, MDY or YMD, if the dates do not show it.")
    ] = None,
) -> None:
    """Take in the submissions, and say who is missing."""
    from minibert_course.classroom import deadlines
    from minibert_course.classroom.collect import collecting

    name = find_work(unit).name
    if not source and (worksheet or times):
        raise MinibertError("--worksheet and --times go with a zip or a folder. Give that too.")
    with _opened(folder) as classroom:
        zone = deadlines.zone_for(classroom, timezone)
        if source:
            order = date_order and date_order.upper()
            notes = collecting.collect_files(
                classroom, name, source, zone, worksheet=worksheet, times=times, date_order=order
            )
        else:
            notes = collecting.collect_exchange(classroom, name)
    tell(notes)


@app.command()
def grade(
    folder: Folder,
    unit: UnitName,
    student: Annotated[str | None, Option(metavar="ID", help="Regrade only this student.")] = None,
    jobs: Annotated[int | None, Option(min=1, help="Kernels at once. Default: up to 4.")] = None,
    as_json: AsJson = False,
    unconfined: Annotated[
        bool,
        Option("--unconfined", help="Run students' code with all your rights."),
    ] = False,
    accept_timeouts: Annotated[
        bool, Option("--accept-timeouts", help="Settle every answer that ran out of time at 0.")
    ] = False,
) -> None:
    """Autograde whatever is new or has changed."""
    from minibert_course.classroom.grade import batch

    with _opened(folder) as classroom:
        marks = batch.grade(
            classroom,
            find_work(unit).name,
            student=student,
            jobs=jobs,
            unconfined=unconfined,
            accept_timeouts=accept_timeouts,
        )
        _marks_in(classroom, unit).save_penalties()
    print(json.dumps([asdict(mark) for mark in marks]) if as_json else "\n".join(map(str, marks)))


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def mark(context: Context, folder: Folder) -> None:
    """Open formgrader, to mark the written answers.

    Any options, such as --no-browser or --port=9000, go to JupyterLab.
    """
    from minibert_course.common.transaction import Busy
    from minibert_course.workspace.lab import serve

    with suppress(Busy), _opened(folder):
        pass  # it is a class, and anything that was killed in it is undone
    serve(folder, "/formgrader/gradebook", context.args)


@app.command()
def report(folder: Folder, unit: UnitName) -> None:
    """Write a page on how the class did, and who needs attention."""
    from minibert_course.classroom.reports.report import write_report

    with _opened(folder) as classroom:
        path = write_report(_marks_in(classroom, unit))
    print(f"Open {path}")


@app.command()
def digest(
    folder: Folder,
    unit: UnitName,
    names: Annotated[bool, Option("--names", help="Say who wrote what.")] = False,
) -> None:
    """Write a page to plan a seminar from: the logs' confusions, questions and predictions."""
    from minibert_course.classroom.reports.digest import write_digest

    with _opened(folder) as classroom:
        notes = write_digest(classroom, find_log(unit), names=names)
    tell(notes)


@app.command()
def feedback(folder: Folder, unit: UnitName) -> None:
    """Write a page for each student, and a zip of them to upload."""
    from minibert_course.classroom.reports.feedback import write_feedback

    with _opened(folder) as classroom:
        unit_marks = _marks_in(classroom, unit)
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

    with _opened(folder) as classroom:
        path = write_solutions(classroom, find_work(unit), force=force)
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
) -> None:
    """Write the marks as CSV. One that is not final is reported and left out."""
    from minibert_course.classroom import exports
    from minibert_course.classroom.lms.canvas import export_canvas
    from minibert_course.classroom.lms.moodle import export_moodle

    if (canvas and moodle) or (column and not canvas):
        raise MinibertError("Give --canvas, with --column if need be, or else --moodle.")
    if out.suffix.lower() != ".csv" or out.resolve() == (canvas or moodle or folder).resolve():
        raise MinibertError("--out must be a .csv file, and not the one that you downloaded.")
    with _opened(folder) as classroom:
        if not (names := [find_work(unit).name] if unit else classroom.released()):
            raise MinibertError("No unit has been released, so there are no marks.")
        if (moodle or column) and len(names) > 1:
            raise MinibertError("--moodle and --column are for one assignment. Give its UNIT.")
        marks = {name: _marks_in(classroom, name) for name in names}
        if canvas:
            notes = export_canvas(classroom, marks, out, canvas, column=column)
        elif moodle:
            notes = export_moodle(classroom, marks, out, moodle)
        else:
            notes = exports.export_plain(classroom, marks, out, term=not unit)
        for unit_marks in marks.values():
            _tell_holds(unit_marks)
        tell(notes)


def _opened(folder: Path) -> "AbstractContextManager[Classroom]":
    from minibert_course.classroom.folder import opened

    return opened(folder)


def _marks_in(classroom: "Classroom", unit: str) -> "UnitMarks":
    from minibert_course.classroom.assignment import Assignment
    from minibert_course.classroom.marks import UnitMarks

    return UnitMarks(Assignment(classroom, find_work(unit).name))


def _tell_holds(unit_marks: "UnitMarks") -> None:
    unit = unit_marks.assignment.name
    for hold, students in unit_marks.holds().items():
        tell([f"No mark in {unit} for {', '.join(map(str, students))}. {hold}"])
    for mark in unit_marks.by_student.values():
        tell(f"Note on {unit} for {mark.student}: {note}" for note in mark.notes)


def tell(lines: Iterable[str]) -> None:
    """Students wrote parts of these, and a terminal obeys control characters."""
    for line in lines:
        print(printable(line))
