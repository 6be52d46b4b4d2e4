"""`minibert class`: from the plan to the autograder's marks, and the other commands gathered."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from minibert.cli import AsJson, new_app
from minibert.errors import MinibertError
from minibert_course.cli import class_people, class_results
from minibert_course.cli.class_arguments import Folder, Unconfined, UnitName, Zone, opened, tell
from minibert_course.common.syllabus import LOG

app = new_app("For instructors: run a class with nbgrader.")


@app.command()
def init(folder: Folder) -> None:
    """Make an nbgrader course folder, or add what one lacks."""
    from minibert_course.classroom.folder import make_class

    added = make_class(folder)
    print(f"Added {len(added)} files to {folder}. It holds the solutions: keep it private.")


@app.command()
def plan(
    folder: Folder,
    weeks: Annotated[
        int | None, Option(metavar="N", help="Start from the course's plan for 6, 10 or 14.")
    ] = None,
) -> None:
    """Check the class's syllabus.toml, show the term, and write its calendar."""
    from minibert_course.classroom.release import scheduling

    with opened(folder) as classroom:
        if weeks is not None:
            scheduling.start_from(classroom, weeks)
        if not (schedule := scheduling.schedule_of(classroom)):
            raise MinibertError(f"{folder} has no syllabus.toml. Write one, or add --weeks 10.")
        said = [*scheduling.listed(schedule), *scheduling.gaps(classroom.plan)]
        if schedule.deadlines():
            said.append(f"Post {scheduling.write_calendar(classroom, schedule)}")
        else:
            said.append(f"It has no dates. Give it `starts`, in {folder / 'syllabus.toml'}")
    tell(said)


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
    from minibert_course.classroom.release.scheduling import gaps

    with opened(folder) as classroom:
        found = classroom.find(unit)
        if quality is not None and not found.is_log:
            raise MinibertError(f"--quality is for a log, like {found.name}_log.")
        zone = deadlines.zone_for(classroom, timezone, remember=True)
        deadline = times.read_deadline(due, zone) if due else None
        post = releasing.release(
            classroom, found, due=deadline, quality=quality, new_checks=new_checks
        )
        classroom.commit()
        print(releasing.how_it_is_marked(classroom, found))
        if releasing.has_other_checks(classroom, found):
            print("It keeps the class's own checks. For this minibert's, add --new-checks.")
        tell(gaps(classroom.plan, unit=found.name.removesuffix(LOG)))
        if deadline := classroom.due(found.name):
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

    with opened(folder) as classroom:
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

    with opened(folder) as classroom:
        tell(write_autograder(Assignment(classroom, classroom.find(unit).name), out))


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

    if not source and (worksheet or times):
        raise MinibertError("--worksheet and --times go with a zip or a folder. Give that too.")
    with opened(folder) as classroom:
        name, zone = classroom.find(unit).name, deadlines.zone_for(classroom, timezone)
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
    unconfined: Unconfined = False,
    accept_timeouts: Annotated[
        bool, Option("--accept-timeouts", help="Settle every answer that ran out of time at 0.")
    ] = False,
) -> None:
    """Autograde whatever is new or has changed."""
    from minibert_course.classroom.grade import batch

    with opened(folder) as classroom:
        marks = batch.grade(
            classroom,
            classroom.find(unit).name,
            student=student,
            jobs=jobs,
            unconfined=unconfined,
            accept_timeouts=accept_timeouts,
        )
    print(json.dumps([asdict(mark) for mark in marks]) if as_json else "\n".join(map(str, marks)))


app.registered_commands += (
    class_people.app.registered_commands + class_results.app.registered_commands
)
