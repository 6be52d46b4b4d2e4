"""Reading a list of students, and bringing the gradebook up to date with it."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from minibert.data.tables import Known, fold
from minibert.errors import MinibertError
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.students import NOT_IN_A_FILE_NAME, Person, Students, either, named
from minibert_course.classroom.tables import Table, read_table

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
WITHIN = {
    "section": "section, sections, section name, lab section, tutorial, Übungsgruppe, sección",
    "group": "group, groups, group name, team, Gruppe, Gruppen, groupe, groupes, grupo, grupos",
}
EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
ROUNDED = re.compile(r"(?i)\d+([.,]\d+)?E\+\d+")
NO_VALUE = re.compile(r"#?N/A|n/a|NA|<NA>|NaN|nan|NaT|NULL|null|None|none|TBD|\W+")


def spellings(*kinds: str) -> list[str]:
    return [spelling for kind in kinds for spelling in HEADERS[kind].split(", ")]


def header_with(*kinds: str) -> Known:
    """Counts a row's known names, if one is of these kinds."""
    needed, known = ({*map(fold, spellings(*it))} for it in (kinds, HEADERS))
    return lambda row: len(known & {*map(fold, row)}) if needed & {*map(fold, row)} else 0


def is_canvas(table: Table) -> bool:
    points = any("pointspossible" in map(fold, row) for row in table.rows.values())
    return table.column("id") is not None and (points or table.column("SIS login id") is not None)


def person_columns(table: Table) -> dict[str, int | None]:
    columns = {kind: table.column(*spellings(kind)) for kind in HEADERS}
    if is_canvas(table):
        columns = {"canvas": table.column("id"), **columns, "id": table.column("SIS user id")}
    elif columns["id"] is not None and all(
        value.startswith(("Participant ", "Teilnehmer/in")) for value in table.values(columns["id"])
    ):  # Moodle's number for one assignment
        columns["id"] = None
    if columns["email"] is None:  # under a header in another language
        filled = {i: list(filter(None, table.values(i))) for i in range(len(table.header))}
        emails = (i for i, values in filled.items() if values and all(map(EMAIL.fullmatch, values)))
        columns["email"] = next(emails, None)
    return columns


def within_columns(table: Table) -> dict[str, int]:
    found = {kind: table.column(*names.split(", ")) for kind, names in WITHIN.items()}
    return {kind: column for kind, column in found.items() if column is not None}


def persons_in(table: Table) -> dict[int, Person]:
    """By row. Canvas's rows about the assignments, and its test student, are left out."""
    columns, persons = person_columns(table), {}
    canvas, within = "canvas" in columns, within_columns(table)
    for number, row in table.rows.items():
        if all(NO_VALUE.fullmatch(cell) for cell in row if cell):
            continue
        cells = {kind: "" if column is None else row[column] for kind, column in columns.items()}
        name, first, last = cells.pop("name"), cells.pop("first"), cells.pop("last")
        # pandas writes 2041.0 in a column that has gaps, and NA or the like in the gaps.
        keys = {k: re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", v) for k, v in cells.items()}
        person = named(name, **{k: v for k, v in keys.items() if not NO_VALUE.fullmatch(v)})
        if last or (
            first and first not in name.replace(",", " ").split() and f"{first} " not in name
        ):
            person.first, person.last = first, last or name
        person.within = {k: "" if NO_VALUE.fullmatch(row[c]) else row[c] for k, c in within.items()}
        not_a_student = not cells.get("canvas") or fold(person.name) == "teststudent"
        if not (canvas and not_a_student) and (person.name or person.keys):
            persons[number] = person
    return persons


def read_students(path: Path) -> Table:
    """A table other than the roster, in which a name is enough to tell a student by."""
    known = header_with("id", "login", "email", "name", "last")
    return read_table(path, known, needs="an ID, Email or Name column")


def student_of(person: Person, people: Students, where: str) -> Person:
    """The one student whom a row of such a table means."""
    clue = person if person.keys else replace(person, keys={"any": person.name})  # it may be an id
    if len(found := people.candidates(clue)) != 1:
        who = person.name or next(iter(person.keys.values()))
        problem = f"may be {either(found)}" if found else "is not in this class"
        raise MinibertError(f"{where}: {who} {problem}. Mend the row, or delete it.")
    return found[0]


def import_roster(classroom: Classroom, path: Path) -> list[str]:
    """Add and update students; never remove one. Returns what to tell the instructor."""
    known = header_with("id", "login", "email")
    table = read_table(path, known, needs="an ID, Username or Email column")
    people, notes = Students(classroom), list[str]()
    rows = _distinct(table, notes)
    table.tell(**person_columns(table), **within_columns(table))
    names = Counter(spelling for person in rows.values() for spelling in person.spellings)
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
            alone = {names[spelling] for spelling in person.spellings} == {1}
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
            keys, within = old.keys | person.keys, old.within | person.within
            person = replace(named_as, id=old.id, keys=keys, within=within)
        if person.id in updated or (not found and person.id in people.everyone):
            other = f"row {updated[person.id][0]}" if person.id in updated else "another student"
            raise MinibertError(f"{path}: {where} and {other} would both be {person.id}.")
        updated[person.id] = number, person
    added = len(updated.keys() - people.everyone.keys())
    if kept := [str(p) for name, p in sorted(people.enrolled.items()) if name not in updated]:
        notes.append(f"Not in this file, and kept with their work: {', '.join(kept)}.")
        notes.append("To take one out of the class, use `minibert class remove`.")
    if back := sorted(people.removed & updated.keys()):
        notes.append(f"Removed earlier, and now back in the class: {', '.join(back)}.")
    people.set_removed(people.removed - updated.keys())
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
    for number, person in _with_ids(table).items():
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
            seen |= {mark: number for mark in marks if mark not in seen}
    if not rows:
        raise MinibertError(f"{table.path} lists no students.")
    return rows


def _with_ids(table: Table) -> dict[int, Person]:
    """A heading, a footer or a damaged id must not become a student."""
    persons = persons_in(table)
    for person in persons.values():
        person.id = next(iter(person.keys.values()), "")
    ids = [person.id for person in persons.values()]
    numbers, with_digits, unspaced = (
        sum(bool(re.fullmatch(pattern, id)) for id in ids) >= len(ids) / 2
        for pattern in (r"\d+", r".*\d.*", r"\S+")
    )
    for number, person in persons.items():
        problem, id = "", person.id
        rounded = [key for key in person.keys.values() if ROUNDED.fullmatch(key)]
        is_odd = any(
            (
                re.search(r"^#|[,;]", id) or (unspaced and " " in id),
                numbers and re.fullmatch(r"\d+([-/.]\d+){2}", id),  # the date of printing
                with_digits and not re.search(r"\d", id) and not re.search(r"[^\W\d]", person.name),
                not person.name and len(ids) > 1 and id == ids[-1] == str(len(ids) - 1) != "1",
                any(
                    re.fullmatch(r"(?i)(grand |sub)?totals?:?", cell) for cell in (id, person.name)
                ),
            )
        )
        if not person.keys:
            problem = f"{person} has no id or email. Add one, or delete the row"
        elif rounded:
            problem = f"a spreadsheet rounded the id to {rounded[0]}. Download the file again"
        elif NOT_IN_A_FILE_NAME.search(id) or len(id) > 100:
            problem = f"the id {id!r} cannot be the name of a folder"
        elif "@" not in person.keys.get("email", "@"):
            problem = f"{person.keys['email']!r} is no email address. Mend it, or empty the cell"
        elif is_odd:
            problem = f"{person} is unlike the other students. Mend the row, or delete it"
        if problem:
            raise MinibertError(f"{table.path}, row {number}: {problem}.")
    return persons
