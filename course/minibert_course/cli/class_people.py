"""`minibert class`: the students, their groups, and exceptions for one of them."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from minibert_course.cli.class_arguments import Folder, Student, UnitName, Zone, opened, tell

app = Typer()


@app.command()
def roster(folder: Folder, file: Annotated[Path, Argument(help="CSV, TSV or xlsx.")]) -> None:
    """Add students, or update them. Nobody is removed."""
    from minibert_course.classroom.roster import import_roster

    with opened(folder) as classroom:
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

    with opened(folder) as classroom:
        people = Students(classroom)
        person = people.find(student)
        people.set_removed(people.removed - {person.id} if undo else people.removed | {person.id})
    tell([f"{person} is in the class." if undo else f"{person} was removed. Their work is kept."])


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

    with opened(folder) as classroom:
        zone = deadlines.zone_for(classroom, timezone)
        deadline = times.read_deadline(until, zone)
        person = deadlines.extend(classroom, classroom.find(unit).name, student, deadline)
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

    with opened(folder) as classroom:
        person = deadlines.excuse(classroom, name := classroom.find(unit).name, student, undo=undo)
    print(f"{person} is {'not ' * undo}excused from {name}.")


@app.command()
def adjust(
    folder: Folder,
    unit: UnitName,
    student: Student,
    points: Annotated[float, Option(metavar="N", help="To add, like 2 or -1.5. 0 takes it back.")],
    why: Annotated[str, Option(metavar="TEXT", help="The student sees it in their feedback.")] = "",
) -> None:
    """Change one student's mark in a unit, as for one member of a group."""
    from minibert_course.classroom import deadlines

    with opened(folder) as classroom:
        name = classroom.find(unit).name
        person = deadlines.adjust(classroom, name, student, points, why)
    tell([f"The mark of {person} in {name} is adjusted by {points:+g} points."])


@app.command()
def groups(
    folder: Folder,
    unit: UnitName,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Students and their Group. Default: the roster."),
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Let each work alone again.")] = False,
) -> None:
    """Let groups hand in a unit once, and share its mark."""
    from minibert_course.classroom.groups import set_groups

    with opened(folder) as classroom:
        notes = set_groups(classroom, classroom.find(unit).name, file, undo=undo)
    tell(notes)
