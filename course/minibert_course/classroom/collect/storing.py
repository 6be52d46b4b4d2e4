"""Putting collected files in submitted/, byte for byte, and keeping whatever they replace."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from minibert.errors import MinibertError
from minibert_course.autograde.submission import TIMESTAMP
from minibert_course.classroom.collect.file_names import Label, could_be_work
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.groups import NO_GROUPS, Groups, described, of_roster
from minibert_course.classroom.records import Arrival, UnitRecord, unplaced_folder
from minibert_course.classroom.results import handed_in, time_of
from minibert_course.classroom.students import NOT_IN_A_FILE_NAME, Person, Students
from minibert_course.common.archives import Entry, digest_of

Files = list[tuple[Label, Entry]]


@dataclass
class Delivery:
    student: Person  # under whose name it is kept
    files: Files = field(default_factory=list)
    at: datetime | None = None
    by_submitter: dict[str, Files] = field(default_factory=dict)


class Intake:
    def __init__(self, classroom: Classroom, unit: str, people: Students) -> None:
        self.classroom, self.unit, self.people = classroom, unit, people
        self.record, self.changes = UnitRecord.of(classroom, unit), classroom.changes
        self.deliveries: dict[str, Delivery] = {}
        self.notes: list[str] = []
        self.groups = Groups(classroom, unit, self.record)
        if unit in classroom.plan.in_groups:
            self.work_in_groups(of_roster(people))

    def add(self, student: Person, files: Files, at: datetime | None) -> None:
        """What the members of a group send is kept together, and grading tells where it differs."""
        members = self.groups.with_student(student.id)
        first = next((name for name in members if name in self.deliveries), student.id)
        keeper = self.groups.submitter(student.id) if self.groups.submitters(student.id) else first
        delivery = self.deliveries.setdefault(keeper, Delivery(self.people.everyone[keeper]))
        others = [
            it for name, its in delivery.by_submitter.items() if name != student.id for it in its
        ]
        copies = {file.read() for _, file in others if file.size in {it.size for _, it in files}}
        if new := [it for it in files if not (copies and it[1].read() in copies)]:
            delivery.files += new
            delivery.at = max(filter(None, [at, delivery.at]), default=None)
        delivery.by_submitter.setdefault(student.id, []).extend(files)

    def work_in_groups(self, groups: dict[str, str]) -> None:
        """Groups that the unit already has stay as they are."""
        if groups and not self.record.groups:
            self.record.groups = groups
            self.groups = Groups(self.classroom, self.unit, self.record)
            self.notes += described(groups, self.people)

    def set_apart(self, files: Files, why: str) -> None:
        """While a copy lies in unplaced/, nobody gets a zero for being absent."""
        for label, file in files:
            self.notes.append(f"Not placed: {file.name} ({why}).")
            seen = digest_of([file]) in self.record.unplaced
            if not seen and (label.submitter or could_be_work(file.name, self.unit)):
                self.changes.write(self._unplaced(file), file.read())
                self.record.unplaced.append(digest_of([file]))

    def finish(self) -> list[str]:
        if self.unit in self.classroom.plan.in_groups and not self.record.groups:
            raise MinibertError(f"{self.unit} is planned for groups, and has none. {NO_GROUPS}")
        known = self.people.in_gradebook
        new = [d.student for d in self.deliveries.values() if d.student.id not in known]
        tally = Counter(map(self._file, self.deliveries.values()))
        self.record.save(self.classroom, self.unit)
        self.people.save(new, roster=False)  # last, since formgrader waits from here on
        groups = Groups(self.classroom, self.unit, self.record)  # now with the new work
        for student in sorted(self.people.enrolled.values(), key=lambda person: person.id):
            if not groups.submitters(student.id) and student.id not in self.record.excused:
                self.notes.append(f"Missing: {student}.")
            elif self.record.arrivals.get(student.id, Arrival()).late:
                self.notes.append(f"LATE by Canvas's flag: {student}.")
        counts = ", ".join(f"{count} {what}" for what, count in sorted(tally.items()))
        return [*self.notes, f"Collected {tally.total()} submissions" + f": {counts}" * bool(tally)]

    def _file(self, delivery: Delivery) -> str:
        student = delivery.student
        folder = self.classroom.folder("submitted", self.unit, student.id)
        arrival = self.record.arrivals.setdefault(student.id, Arrival())
        version, before = digest_of([file for _, file in delivery.files]), time_of(folder)
        upload = max(label.upload for label, _ in delivery.files)
        if delivery.at and before:
            older = delivery.at < before
        else:
            older = 0 < upload < arrival.upload or version in arrival.versions
        outcome = "replaced" if handed_in(folder) else "new"
        if outcome == "replaced" and version in arrival.versions[-1:]:
            outcome = "unchanged"
            if delivery.at and before and delivery.at != before:
                self.notes.append(f"The same work of {student} has another time now.")
        elif outcome == "replaced" and older:
            remedy = f"To take this instead, delete {folder} and collect again."
            self.notes.append(f"The later work of {student} was kept. {remedy}")
            return "unchanged"
        else:
            self._replace(folder, delivery)
            arrival.versions.append(version)
            arrival.upload = upload
        if outcome == "replaced" and before and not delivery.at:
            self.notes.append(
                f"The new work of {student} has no time, and keeps that of the old. "
                "To change it, collect again with --times."
            )
        if self.people.removed.issuperset(self.groups.with_student(student.id)):
            self.notes.append(f"{student} was removed from the class. The work is kept, ungraded.")
        if moment := delivery.at or (before if outcome == "replaced" else None):
            at = f"{moment:%Y-%m-%d %H:%M:%S.%f} UTC"
            self.changes.write(folder / TIMESTAMP, at.encode())
        for submitter, files in delivery.by_submitter.items():
            self._note_arrival(self.record.arrivals.setdefault(submitter, Arrival()), files)
        return outcome

    def _note_arrival(self, arrival: Arrival, files: Files) -> None:
        labels = [label for label, _ in files]
        main = next((label for label in labels if could_be_work(label.file, self.unit)), labels[0])
        if main.submitter and main.feedback_name:
            of_group = self.groups.members(main.submitter.name)  # its number need not be theirs
            arrival.lms, arrival.lms_id = main.submitter.lms, "" if of_group else main.submitter.id
            arrival.feedback_name, arrival.late = main.feedback_name, main.late
        for _, file in files:
            self.changes.remove(self._unplaced(file))

    def _replace(self, folder: Path, delivery: Delivery) -> None:
        notebooks = [file for label, file in delivery.files if ".ipynb" in label.file.lower()]
        self.changes.set_aside(folder, into=self.classroom.root / "earlier" / delivery.student.id)
        for label, file in delivery.files:
            # A lone notebook gets the name that nbgrader's own commands look for.
            name = f"{self.unit}.ipynb" if notebooks == [file] else _safe(label.file)
            while (folder / name).exists() or name.lower() == TIMESTAMP:
                name = f"also-{name}"
            self.changes.write(folder / name, file.read())

    def _unplaced(self, file: Entry) -> Path:
        return unplaced_folder(self.classroom, self.unit) / _safe(file.name)


def _safe(path: str) -> str:
    return NOT_IN_A_FILE_NAME.sub("_", path)[-120:]
