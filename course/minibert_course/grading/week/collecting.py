"""Finding whose each file is, in a zip, a folder or nbgrader's exchange."""

import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from nbgrader.utils import parse_utc, temp_attrs

from minibert.errors import MinibertError, require_choice
from minibert_course.grading.archives import entries
from minibert_course.grading.week import handed_in_at
from minibert_course.grading.week.classroom import Classroom, reason
from minibert_course.grading.week.filing import Files, Filing
from minibert_course.grading.week.people import (
    NOT_IN_A_FILE_NAME,
    People,
    Person,
    clue_from,
    either,
    named,
)
from minibert_course.grading.week.results import TIMESTAMP
from minibert_course.grading.week.senders import Label, Sender, read_labels
from minibert_course.grading.week.times import ORDERS
from minibert_course.grading.week.worksheet import Worksheet, read_worksheet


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
    people = People(classroom)
    sent: defaultdict[Sender | None, Files] = defaultdict(list)
    for label, file in zip(read_labels([f.name for f in files], unit, people), files, strict=True):
        sent[label.sender].append((label, file))
    sheet = read_worksheet(worksheet) if worksheet else None
    owners = _owners(filter(None, sent), people, sheet)
    by_participant = handed_in_at.by_participant(sheet, zone, date_order) if sheet else {}
    by_student = handed_in_at.by_student(times, zone, date_order, people) if times else {}
    filing = Filing(classroom, unit, people)
    for sender, theirs in sent.items():
        if sender and len(owners[sender]) == 1:
            (student,) = owners[sender]
            at = by_participant.get(sender.id) if sender.lms == "moodle" else None
            filing.add(student, theirs, by_student.get(student.id, at))
        else:
            filing.set_apart(theirs, _why_not(sender, owners))
    awaited = _students_among(by_participant, sheet, people) if sheet else []
    filing.record.awaited = sorted({*awaited, *by_student} or filing.record.awaited)
    return filing.finish()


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
        sent: defaultdict[Sender, Files] = defaultdict(list)
        times = {}
        for file in entries(Path(inbox)):
            login, _, name = file.name.split("/", 2)
            sender = Sender("exchange", login)
            if name == TIMESTAMP:
                times[sender] = parse_utc(file.read().decode().strip())
            else:
                sent[sender].append((Label(sender, name), file))
        people = People(classroom)
        owners, filing = _owners(sent, people, None), Filing(classroom, unit, people)
        for sender, theirs in sent.items():
            if len(owners[sender]) == 1:
                filing.add(owners[sender][0], theirs, times.get(sender))
            else:
                filing.set_apart(theirs, _why_not(sender, owners))
        return re.findall(r"\S+ claims to be submitted by [^;]*", outcome["log"]) + filing.finish()


def _owners(
    senders: Iterable[Sender], people: People, sheet: Worksheet | None
) -> dict[Sender, list[Person]]:
    """Until a roster is imported, whoever sends work is taken to be a student."""
    listed = {sheet.participant(row): p for row, p in sheet.persons().items()} if sheet else {}
    clues = {sender: _clue(sender, listed) for sender in senders}
    from_moodle = {sender.id for sender in clues if sender.lms == "moodle"}
    if sheet and from_moodle.isdisjoint(listed):
        raise MinibertError(
            f"No participant in {sheet.table.path} sent any of these files. "
            "Download the worksheet and the zip from the same assignment."
        )
    owners = people.match({s: clue for s, clue in clues.items() if s.lms})
    owners |= {s: people.candidates(clue) for s, clue in clues.items() if not s.lms}
    names = Counter(sender.name for sender in clues)
    for sender in (s for s in clues if not owners[s] and not people.have_roster):
        clue = clues[sender]
        if sender.lms == "moodle":  # its number changes with each assignment
            number = f" {sender.id}" * (names[sender.name] > 1)
            clue.id = clue.keys.get("email") or (sender.name + number).replace(" ", "_")
        elif sender.lms == "canvas":
            clue.id = sender.id
        else:
            clue = Person(sender.id)
        clue.id = NOT_IN_A_FILE_NAME.sub("_", clue.id)[:100]
        people.note(people.everyone.get(clue.id, clue))
        owners[sender] = [people.everyone[clue.id]]
    return owners


def _students_among(participants: Collection[str], sheet: Worksheet, people: People) -> list[str]:
    rows = {row: p for row, p in sheet.persons().items() if sheet.participant(row) in participants}
    return [found[0].id for found in people.match(rows).values() if len(found) == 1]


def _clue(sender: Sender, listed: dict[str, Person]) -> Person:
    if sender.lms == "canvas":
        return named(sender.name, canvas=sender.id)
    if sender.lms == "moodle":
        person = listed.get(sender.id)
        return person if person and person.name else named(sender.name)
    return clue_from(sender.id)


def _why_not(sender: Sender | None, owners: dict[Sender, list[Person]]) -> str:
    if sender is None:
        return "its name says of no student that it is theirs"
    if owners[sender]:
        return f"it may be from {either(owners[sender])}"
    advice = {
        "canvas": "; import Canvas's gradebook as the roster",
        "moodle": "; give --worksheet, or import a newer roster",
    }
    return f"{sender.name or sender.id} is not on the roster{advice.get(sender.lms, '')}"
