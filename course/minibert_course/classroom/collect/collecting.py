"""Finding whose each file is, in a zip, a folder or nbgrader's exchange."""

import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from nbgrader.utils import parse_utc, temp_attrs

from minibert.errors import MinibertError, require_choice
from minibert_course.autograde.submission import TIMESTAMP
from minibert_course.classroom.collect import submission_times
from minibert_course.classroom.collect.file_names import Label, Submitter, read_labels
from minibert_course.classroom.collect.storing import Files, Intake
from minibert_course.classroom.folder import Classroom, reason
from minibert_course.classroom.lms.moodle import Worksheet, read_worksheet
from minibert_course.classroom.students import (
    NOT_IN_A_FILE_NAME,
    Person,
    Students,
    clue_from,
    either,
    named,
)
from minibert_course.classroom.times import ORDERS
from minibert_course.common.archives import entries


def collect_files(
    classroom: Classroom,
    unit: str,
    source: Path,
    zone: str | None,
    *,
    worksheet: Path | None,
    times: Path | None,
    date_order: str | None,
) -> list[str]:
    """The tables are read before anything is written. Returns what to tell the instructor."""
    classroom.require_released(unit)
    require_choice("--date-order", date_order or ORDERS[0], ORDERS)
    if classroom.root.resolve().is_relative_to(source.resolve()):
        raise MinibertError(f"{source} holds the class itself. Give a folder of submissions.")
    if not (files := entries(source)):
        raise MinibertError(f"{source} has no files in it.")
    people = Students(classroom)
    sent: defaultdict[Submitter | None, Files] = defaultdict(list)
    for label, file in zip(read_labels([f.name for f in files], unit, people), files, strict=True):
        sent[label.submitter].append((label, file))
    sheet = read_worksheet(worksheet) if worksheet else None
    owners = _owners(filter(None, sent), people, sheet)
    by_participant = submission_times.by_participant(sheet, zone, date_order) if sheet else {}
    by_student = submission_times.by_student(times, zone, date_order, people) if times else {}
    intake = Intake(classroom, unit, people)
    for submitter, theirs in sent.items():
        if submitter and len(owners[submitter]) == 1:
            (student,) = owners[submitter]
            at = by_participant.get(submitter.id) if submitter.lms == "moodle" else None
            intake.add(student, theirs, by_student.get(student.id, at))
        else:
            intake.set_apart(theirs, _why_not(submitter, owners))
    awaited = _students_among(by_participant, sheet, people) if sheet else []
    intake.record.awaited = sorted({*awaited, *by_student} or intake.record.awaited)
    return intake.finish()


def collect_exchange(classroom: Classroom, unit: str) -> list[str]:
    classroom.require_released(unit)
    if sys.platform == "win32":
        raise MinibertError("nbgrader has no exchange on Windows. Give a zip or a folder.")
    with tempfile.TemporaryDirectory() as inbox:
        # Not straight into submitted/, since a login need not be the student's id.
        with temp_attrs(classroom.coursedir, submitted_directory=inbox):
            outcome = classroom.api.collect(unit)
        if not outcome["success"]:
            raise MinibertError(
                "Give the zip or folder of submissions. nbgrader's exchange has none: "
                + reason({"log": outcome["log"]})
            )
        sent: defaultdict[Submitter, Files] = defaultdict(list)
        times = {}
        for file in entries(Path(inbox)):
            login, _, name = file.name.split("/", 2)
            submitter = Submitter("exchange", login)
            if name == TIMESTAMP:
                times[submitter] = parse_utc(file.read().decode().strip())
            else:
                sent[submitter].append((Label(submitter, name), file))
        people = Students(classroom)
        owners, intake = _owners(sent, people, None), Intake(classroom, unit, people)
        for submitter, theirs in sent.items():
            if len(owners[submitter]) == 1:
                intake.add(owners[submitter][0], theirs, times.get(submitter))
            else:
                intake.set_apart(theirs, _why_not(submitter, owners))
        return re.findall(r"\S+ claims to be submitted by [^;]*", outcome["log"]) + intake.finish()


def _owners(
    submitters: Iterable[Submitter], people: Students, sheet: Worksheet | None
) -> dict[Submitter, list[Person]]:
    """Until a roster is imported, whoever sends work is taken to be a student."""
    listed = {sheet.participant(row): p for row, p in sheet.persons().items()} if sheet else {}
    clues = {submitter: _clue(submitter, listed) for submitter in submitters}
    from_moodle = {submitter.id for submitter in clues if submitter.lms == "moodle"}
    if sheet and from_moodle.isdisjoint(listed):
        raise MinibertError(
            f"No participant in {sheet.table.path} sent any of these files. "
            "Download the worksheet and the zip from the same assignment."
        )
    owners = people.match({s: clue for s, clue in clues.items() if s.lms})
    owners |= {s: people.candidates(clue) for s, clue in clues.items() if not s.lms}
    names = Counter(submitter.name for submitter in clues)
    for submitter in (s for s in clues if not owners[s] and not people.have_roster):
        clue = clues[submitter]
        if submitter.lms == "moodle":  # its number changes with each assignment
            number = f" {submitter.id}" * (names[submitter.name] > 1)
            clue.id = clue.keys.get("email") or (submitter.name + number).replace(" ", "_")
        elif submitter.lms == "canvas":
            clue.id = submitter.id
        else:
            clue = Person(submitter.id)
        clue.id = NOT_IN_A_FILE_NAME.sub("_", clue.id)[:100]
        people.note(people.everyone.get(clue.id, clue))
        owners[submitter] = [people.everyone[clue.id]]
    return owners


def _students_among(participants: Collection[str], sheet: Worksheet, people: Students) -> list[str]:
    rows = {row: p for row, p in sheet.persons().items() if sheet.participant(row) in participants}
    return [found[0].id for found in people.match(rows).values() if len(found) == 1]


def _clue(submitter: Submitter, listed: dict[str, Person]) -> Person:
    if submitter.lms == "canvas":
        return named(submitter.name, canvas=submitter.id)
    if submitter.lms == "moodle":
        person = listed.get(submitter.id)
        return person if person and person.name else named(submitter.name)
    return clue_from(submitter.id)


def _why_not(submitter: Submitter | None, owners: dict[Submitter, list[Person]]) -> str:
    if submitter is None:
        return "its name says of no student that it is theirs"
    if owners[submitter]:
        return f"it may be from {either(owners[submitter])}"
    advice = {
        "canvas": "; import Canvas's gradebook as the roster",
        "moodle": "; give --worksheet, or import a newer roster",
    }
    return f"{submitter.name or submitter.id} is not on the roster{advice.get(submitter.lms, '')}"
