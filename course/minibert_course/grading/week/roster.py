"""Reading a list of students, and bringing the gradebook up to date with it."""

import re
from dataclasses import replace
from pathlib import Path

from minibert.errors import MinibertError
from minibert_course.grading.week.classroom import Classroom
from minibert_course.grading.week.people import NOT_IN_A_FILE_NAME, People, Person, either, named
from minibert_course.grading.week.tables import Table, fold, read_table

# Case, accents, spaces and punctuation do not count. Where two columns fit, the earlier name wins.
HEADERS = {
    "id": "SIS user id, student id, id, id number, student number, student no, student #, user id, "
    "sid, uid, matriculation number, Matrikelnummer, ID-Nummer, numéro d'identification, "
    "número de id",
    "login": "SIS login id, login id, login, username, net id, Anmeldename, nom d'utilisateur",
    "email": "email, email address, student email, mail, E-Mail-Adresse, adresse de courriel, "
    "courriel, dirección de correo, correo",
    "first": "first name, first, given name, given names, forename, Vorname, prénom, nombre",
    "last": "last name, last, surname, family name, Nachname, nom de famille, nom, apellidos, "
    "apellido(s), apellido",
    "name": "full name, student name, name, student, Vollständiger Name, nom complet, "
    "nombre completo",
}
EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


def spellings(*kinds: str) -> list[str]:
    return [spelling for kind in kinds for spelling in HEADERS[kind].split(", ")]


def has_header(row: list[str], *kinds: str) -> bool:
    return not set(map(fold, row)).isdisjoint(map(fold, spellings(*kinds)))


def is_canvas(table: Table) -> bool:
    points = any("pointspossible" in map(fold, row) for row in table.rows.values())
    return table.column("id") is not None and (points or table.column("SIS login id") is not None)


def persons_in(table: Table) -> dict[int, Person]:
    """By row. Canvas's rows about the assignments, and its test student, are left out."""
    columns = {kind: table.column(*spellings(kind)) for kind in HEADERS}
    if canvas := is_canvas(table):
        columns = {"canvas": table.column("id"), **columns, "id": table.column("SIS user id")}
    elif columns["id"] is not None and all(
        value.startswith(("Participant ", "Teilnehmer/in")) for value in table.values(columns["id"])
    ):  # Moodle's number for one assignment
        columns["id"] = None
    if columns["email"] is None:  # under a header in another language
        filled = {i: list(filter(None, table.values(i))) for i in range(len(table.header))}
        emails = (i for i, values in filled.items() if values and all(map(EMAIL.fullmatch, values)))
        columns["email"] = next(emails, None)
    persons = {}
    for number, row in table.rows.items():
        cells = {kind: "" if column is None else row[column] for kind, column in columns.items()}
        name, first, last = cells.pop("name"), cells.pop("first"), cells.pop("last")
        person = named(name, **cells)
        if last or (first and first not in name):
            person.first, person.last = first, last or name
        not_a_student = not cells.get("canvas") or fold(person.name) == "teststudent"
        if not (canvas and not_a_student) and (person.name or person.keys):
            persons[number] = person
    return persons


def import_roster(classroom: Classroom, path: Path) -> list[str]:
    """Add and update students; never remove one. Returns what to tell the instructor."""
    table = read_table(
        path,
        is_header=lambda row: has_header(row, "id", "login", "email"),
        needs="an ID, Username or Email column",
    )
    people, notes = People(classroom), list[str]()
    rows = _distinct(table, notes)
    keyed = {number: people.by_key(person, exactly=True) for number, person in rows.items()}
    taken = {found[0].id for found in keyed.values() if len(found) == 1}
    updated: dict[str, tuple[int, Person]] = {}
    for number, person in rows.items():
        where = f"Row {number}, {person},"
        found = [p for p in keyed[number] if p.id == person.id or not _other_id(p, person)]
        if len(found) > 1:
            raise MinibertError(f"{path}: {where} may be {either(found)}. Give the row an ID.")
        if not found:
            namesakes = [p for p in people.by_name(person) + keyed[number] if p.id not in taken]
            alone = sum(bool(person.spellings & other.spellings) for other in rows.values()) == 1
            less_zeros = [p for p in people.by_key(person) if not _other_id(p, person)]
            fitting = [p for p in namesakes if p in less_zeros or not p.contradicts(person)]
            if len(namesakes) == len(fitting) == 1 and alone:
                found = namesakes
                notes.append(f"{where} was taken for {found[0]}, who has that name.")
            elif namesakes:
                notes.append(f"{where} was added, but may be {either(namesakes[:3])}.")
        if found:
            old = found[0]
            named_as = person if person.name else old
            person = replace(named_as, id=old.id, keys=old.keys | person.keys)
        if person.id in updated or (not found and person.id in people.everyone):
            other = f"row {updated[person.id][0]}" if person.id in updated else "another student"
            raise MinibertError(f"{path}: {where} and {other} would both be {person.id}.")
        updated[person.id] = number, person
    added = len(updated.keys() - people.everyone.keys())
    if kept := [str(p) for name, p in sorted(people.everyone.items()) if name not in updated]:
        notes.append(f"Not in this file, and kept with their work: {', '.join(kept)}.")
    people.save((person for _, person in updated.values()), roster=True)
    return [*notes, f"{len(updated)} students: {added} new, {len(updated) - added} known."]


def _other_id(known: Person, row: Person) -> bool:
    """Two students may share an email address, but not an id."""
    ids = [
        replace(p, keys={k: v for k, v in p.keys.items() if k in ("id", "canvas")})
        for p in (known, row)
    ]
    return ids[0].contradicts(ids[1])


def _distinct(table: Table, notes: list[str]) -> dict[int, Person]:
    rows: dict[int, Person] = {}
    seen: dict[tuple[str, str], int] = {}
    for number, person in persons_in(table).items():
        where = f"{table.path}, row {number}"
        if not person.keys:
            raise MinibertError(
                f"{where}: {person} has no id or email. Add one, or delete the row."
            )
        person.id = next(iter(person.keys.values()))
        if re.fullmatch(r"\d[.,]\d+E\+\d+", person.id, re.IGNORECASE):
            raise MinibertError(f"{where}: a spreadsheet rounded the id to {person.id}.")
        if NOT_IN_A_FILE_NAME.search(person.id) or len(person.id) > 100:
            raise MinibertError(f"{where}: the id {person.id!r} cannot be the name of a folder.")
        marks = [("id", person.id.lower()), ("email", person.keys.get("email", "").lower())]
        marks += [("name", spelling) for spelling in sorted(person.spellings)]
        kind, earlier = next(((m[0], seen[m]) for m in marks if m[1] and m in seen), ("", 0))
        if earlier:
            both = f"Rows {earlier} and {number}, {rows[earlier]} and {person}, have one {kind}"
            if kind == "id" and not person.may_be_named_as(rows[earlier]):
                raise MinibertError(f"{table.path}: {both}. Mend one. Nothing was imported.")
            notes.append(f"{both}. They were taken as {'one student' if kind == 'id' else 'two'}.")
        if kind != "id":
            rows[number] = person
            seen = dict.fromkeys(marks, number) | seen
    if not rows:
        raise MinibertError(f"{table.path} lists no students.")
    return rows
