"""Work that is done in groups. It is kept under one member's name, and the others share its mark.

Each unit keeps its own groups, so that new pairs for one change no mark in another.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.classroom import roster
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.records import UnitRecord
from minibert_course.classroom.results import handed_in
from minibert_course.classroom.students import Students

NO_GROUPS = "Import a roster with a Group column, or give such a table to `minibert class groups`."


class Groups:
    def __init__(self, classroom: Classroom, unit: str, record: UnitRecord | None = None) -> None:
        """As they are in `record`, or else in the unit's stored one."""
        record = record or UnitRecord.of(classroom, unit)
        self.names, self._members = record.groups, defaultdict[str, list[str]](list)
        for student, group in sorted(record.groups.items()):
            self._members[fold(group)].append(student)
        self.has_work = cache(lambda name: handed_in(classroom.folder("submitted", unit, name)))

    def members(self, group: str) -> list[str]:
        return self._members.get(fold(group), [])

    def with_student(self, student: str) -> list[str]:
        return self.members(self.names[student]) if student in self.names else [student]

    def submitters(self, student: str) -> list[str]:
        """Those in the student's group under whose name there is work."""
        return [name for name in self.with_student(student) if self.has_work(name)]

    def submitter(self, student: str) -> str:
        """Whose work counts for the student. It is their own, unless just one other has any."""
        submitters = self.submitters(student)
        return submitters[0] if len(submitters) == 1 else student


def of_roster(people: Students) -> dict[str, str]:
    return {id: it.within["group"] for id, it in people.enrolled.items() if it.within.get("group")}


def set_groups(classroom: Classroom, unit: str, file: Path | None, *, undo: bool) -> list[str]:
    """From the table, or else the roster. Returns what to tell the instructor."""
    classroom.require_released(unit)
    people, record = Students(classroom), UnitRecord.of(classroom, unit)
    if undo and unit in classroom.plan.in_groups:
        raise MinibertError(f"syllabus.toml has groups = true for {unit}. Take that out first.")
    record.groups = {} if undo else _read(file, people) if file else of_roster(people)
    if not (undo or record.groups):
        raise MinibertError(f"No student has a group. {NO_GROUPS}")
    record.save(classroom, unit)
    return [f"In {unit} each student works alone."] if undo else described(record.groups, people)


def described(groups: Mapping[str, str], people: Students) -> list[str]:
    alone = [str(it) for id, it in sorted(people.enrolled.items()) if id not in groups]
    count = len({*map(fold, groups.values())})
    said = [f"{len(groups)} students work in {count} group(s), and share each group's mark."]
    return said + [f"Working alone: {', '.join(alone)}."] * bool(alone)


def _read(path: Path, people: Students) -> dict[str, str]:
    table = roster.read_students(path)
    if "group" not in (columns := roster.within_columns(table)):
        raise MinibertError(f"{path} needs a column called Group.")
    table.tell(**roster.person_columns(table), group=columns["group"])
    groups: dict[str, str] = {}
    for row, person in roster.persons_in(table).items():
        student = roster.student_of(person, people, f"{path}, row {row}")
        group = person.within["group"]
        if group and fold(groups.setdefault(student.id, group)) != fold(group):
            raise MinibertError(f"{path}, row {row}: {student} is in two groups. Delete one row.")
    return groups
