"""A class's students, and telling which of them a file or a row means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from nbgrader.api import Student

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.classroom.folder import Classroom, load, store

NOT_IN_A_FILE_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$')
Key = TypeVar("Key")


@dataclass
class Person:
    """`keys` are the other things that they go by: an id, canvas, login and email."""

    id: str = ""
    first: str = ""
    last: str = ""
    keys: dict[str, str] = field(default_factory=dict)
    within: dict[str, str] = field(default_factory=dict)  # their section and group

    def is_in(self, kind: str, name: str) -> bool:
        """An LMS lists all of a student's sections, or groups, in one cell."""
        cell = self.within.get(kind, "")
        return fold(name) in {*map(fold, [cell, *re.split(r",|;| and ", cell)])} - {""}

    @property
    def name(self) -> str:
        return f"{self.first} {self.last}".strip()

    @property
    def spellings(self) -> set[str]:
        firsts = {self.first, self.first.partition(" ")[0]}  # one list may lack a middle name
        return {fold(name) for f in firsts for name in (f + self.last, self.last + f)} - {""}

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.name and self.id else self.name or self.id

    def may_be_named_as(self, other: "Person") -> bool:
        return not (self.name and other.name and self.spellings.isdisjoint(other.spellings))

    def contradicts(self, other: "Person") -> bool:
        shared = self.keys.keys() & other.keys.keys()
        return any(_loosely(self.keys[kind]) != _loosely(other.keys[kind]) for kind in shared)


class Students:
    def __init__(self, classroom: Classroom) -> None:
        """Those in the gradebook, and those whose work was put in submitted/ by hand."""
        self.classroom = classroom
        self._file = classroom.root / "records" / "roster.json"
        self._removals = classroom.root / "records" / "removed.json"
        stored = load(self._file)
        self.keys, self._within = stored.get("students", {}), stored.get("within", {})
        self.removed: set[str] = set(load(self._removals).get("students", []))
        self.everyone: dict[str, Person] = {}
        self._by_key: defaultdict[str, set[str]] = defaultdict(set)
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        self._by_surname: defaultdict[str, set[str]] = defaultdict(set)
        query = classroom.gradebook.db.query(
            Student.id, Student.first_name, Student.last_name, Student.email, Student.lms_user_id
        )
        self.in_gradebook = {s.id: s for s in query}
        for s in self.in_gradebook.values():
            keys = self.keys.get(s.id, {}) | {"email": s.email, "canvas": s.lms_user_id}
            keys = {kind: key for kind, key in keys.items() if key}
            names = s.first_name or "", s.last_name or ""
            self.note(Person(s.id, *names, keys, self._within.get(s.id, {})))
        for folder in classroom.step("submitted").glob("[!.]*/"):
            if folder.is_dir() and folder.name not in self.everyone:
                self.note(Person(folder.name))

    @property
    def have_roster(self) -> bool:
        return self._file.exists()

    @property
    def enrolled(self) -> dict[str, Person]:
        """Less any who are outside the section or group to which the command keeps."""
        found = {name: it for name, it in self.everyone.items() if name not in self.removed}
        for kind, name in self.classroom.only.items():
            found = {id: it for id, it in found.items() if it.is_in(kind, name)}
            if not found:
                known = sorted({it.within.get(kind, "") for it in self.everyone.values()} - {""})
                advice = (
                    f"Choose from: {'; '.join(known)}" if known else "Import a roster that has them"
                )
                raise MinibertError(f"No student is in the {kind} {name!r}. {advice}.")
        return found

    def set_removed(self, removed: set[str]) -> None:
        """They keep their work and marks, but are not graded, counted or exported."""
        if removed != self.removed:
            self.removed = removed
            store(self.classroom.changes, self._removals, {"students": sorted(removed)})

    def note(self, person: Person) -> None:
        self.everyone[person.id] = person
        for key in [person.id, *person.keys.values()]:
            self._by_key[_loosely(key)].add(person.id)
        self._by_surname[fold(person.last)].add(person.id)
        for spelling in person.spellings:
            self._by_name[spelling].add(person.id)

    def save(self, persons: Iterable[Person], *, roster: bool) -> None:
        """All at once: the gradebook's own methods take a query and a commit for each."""
        new: list[dict[str, str | None]] = []
        known: list[dict[str, str | None]] = []
        for person in persons:
            self.note(person)
            self.keys[person.id] = {k: v for k, v in person.keys.items() if k in ("id", "login")}
            self._within[person.id] = {kind: it for kind, it in person.within.items() if it}
            row = {"id": person.id, "first_name": person.first or None}
            row |= {"last_name": person.last or None, "email": person.keys.get("email")}
            row |= {"lms_user_id": person.keys.get("canvas")}
            (known if person.id in self.in_gradebook else new).append(row)
        self.classroom.gradebook.db.bulk_insert_mappings(Student, new)
        self.classroom.gradebook.db.bulk_update_mappings(Student, known)
        if roster:
            within = {name: it for name, it in self._within.items() if it}
            store(self.classroom.changes, self._file, {"students": self.keys, "within": within})

    def by_key(self, clue: Person, *, exactly: bool = False) -> list[Person]:
        """Those who share the clue's most telling key. A spreadsheet may have dropped zeros."""
        for kind, key in clue.keys.items():
            found = [self.everyone[name] for name in sorted(self._by_key[_loosely(key)])]
            if kind == "canvas":  # Canvas's number for one student may be another's student id
                unclaimed = [p for p in found if kind not in p.keys and p.may_be_named_as(clue)]
                found = [p for p in found if p.keys.get(kind) == key] or unclaimed
            same = [p for p in found if key.lower() in map(str.lower, [p.id, *p.keys.values()])]
            found = same if same or exactly else found
            if found := [p for p in found if p.keys.get(kind, "").lower() == key.lower()] or found:
                return found
        return []

    def by_name(self, clue: Person) -> list[Person]:
        names = set().union(*(self._by_name[spelling] for spelling in clue.spellings))
        return [self.everyone[name] for name in sorted(names)]

    def with_surname(self, word: str) -> set[str]:
        """Their ids."""
        return self._by_surname[fold(word)] if fold(word) else set()

    def candidates(self, clue: Person) -> list[Person]:
        """More than one where the clue is ambiguous, or its key and its name disagree."""
        keyed, named = self.by_key(clue), self.by_name(clue)
        if not keyed:
            return [person for person in named if not person.contradicts(clue)]
        return [person for person in keyed if person in named] or keyed + named

    def match(self, clues: Mapping[Key, Person]) -> dict[Key, list[Person]]:
        """For clues to different people. Two namesakes never share one student."""
        found = {key: self.candidates(clue) for key, clue in clues.items()}
        claims = defaultdict(list)
        for key, persons in found.items():
            claims[persons[0].id if len(persons) == 1 else ""].append(key)
        for student, keys in claims.items():
            for key in keys if student and len(keys) > 1 else []:
                if not self.by_key(clues[key]):
                    found[key] = []
        return found

    def find(self, text: str) -> Person:
        """The student whom an instructor means."""
        found = [self.everyone[text]] if text in self.everyone else self.candidates(clue_from(text))
        if len(found) > 1:
            raise MinibertError(f"{text!r} may be {either(found)}. Give the id.")
        if not found:
            raise MinibertError(f"There is no student {text!r}. Give an id, an email or a name.")
        return found[0]


def named(full_name: str, **keys: str) -> Person:
    """From "Jane Doe" or "Doe, Jane"."""
    last, comma, first = full_name.partition(",")
    if not comma:
        first, _, last = full_name.rpartition(" ")
    return Person("", first.strip(), last.strip(), {k: v for k, v in keys.items() if v})


def clue_from(text: str) -> Person:
    """Text that may be any key, or a name."""
    return named(text.strip(), any=text.strip())


def either(persons: Iterable[Person]) -> str:
    return " or ".join(map(str, persons))


def _loosely(key: str) -> str:
    return key.strip().lower().removesuffix(".0").lstrip("0")
