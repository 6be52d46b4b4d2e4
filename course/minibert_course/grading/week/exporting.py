"""Marks as a plain table, or as the file that Canvas or Moodle imports."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.grading.week.classroom import CONFIG, Classroom
from minibert_course.grading.week.people import People, Person
from minibert_course.grading.week.roster import header_with, is_canvas, person_columns, persons_in
from minibert_course.grading.week.standings import Standing, Standings
from minibert_course.grading.week.tables import Table, number, read_table, write_csv
from minibert_course.grading.week.worksheet import read_worksheet
from minibert_course.syllabus import LOG, Work, find_work

LOG_WEIGHT = 0.25  # beside an assignment's 1, unless the class sets weights
SAYS_LOG = re.compile(r"(?i)(?:reading[ _-]?)?(?<![a-z])log(?![a-z])")

Marks = Mapping[str, Standings]  # by unit


def export_plain(classroom: Classroom, marks: Marks, out: Path, *, term: bool) -> list[str]:
    """Like the other two, it returns what to tell the instructor."""
    weights = _weights(classroom, marks) if term else {}
    header = ["id", "last name", "first name", "email", *marks, *["total %"] * term, "notes"]
    rows = [header]
    for name, person in sorted(People(classroom).enrolled.items()):
        theirs = {unit: standings.by_student[name] for unit, standings in marks.items()}
        scores = [_cell(standing) for standing in theirs.values()]
        total = [_term_total(theirs, marks, weights)] if term else []
        notes = " ".join(f"{unit}: {text}" for unit, s in theirs.items() for text in _remarks(s))
        email = person.keys.get("email", "")
        rows.append([name, person.last, person.first, email, *scores, *total, notes])
    write_csv(out, rows, encoding="utf-8-sig")  # Excel needs the mark to read accents
    return [f"Wrote {len(rows) - 1} students to {out}."]


def export_as_nbgrader(marks: Marks, out: Path, students: Collection[str]) -> list[str]:
    """In the columns of `nbgrader export`, for `students` or else for all."""
    header = "assignment duedate timestamp student_id last_name first_name email raw_score"
    rows, notes = [[*header.split(), "late_submission_penalty", "score", "max_score"]], []
    for unit, standings in marks.items():
        for name, it in standings.by_student.items():
            if students and name not in students:
                continue
            times = [str(time or "") for time in (it.deadline, it.handed_in_at)]
            person = [name, it.student.last, it.student.first, it.student.keys.get("email", "")]
            points = ["", "", _cell(it)]
            if it.total is not None:
                figures = it.total + it.penalty, it.penalty, it.total
                points = [str(float(round(figure, 2))) for figure in figures]
            rows.append([unit, *times, *person, *points, str(float(standings.points))])
            notes += [f"No mark in {unit} for {it.student}. {hold}" for hold in it.holds]
    write_csv(out, rows)
    return [*notes, f"Wrote {len(rows) - 1} rows to {out}."]


def export_canvas(
    classroom: Classroom, marks: Marks, out: Path, gradebook: Path, *, column: str | None
) -> list[str]:
    """Canvas erases a grade that is sent blank, so a row that has a gap is left out."""
    needs = "the Student, ID and Section columns of Canvas's gradebook"
    table = read_table(gradebook, header_with("id"), needs=needs)
    section = table.column("Section")
    if section is None or not is_canvas(table):
        raise MinibertError(f"{gradebook} lacks {needs}. In Canvas choose Grades > Export.")
    notes: list[str] = []
    begun = [u for u, it in marks.items() if any(map(_cell, it.by_student.values()))]
    columns = {unit: _canvas_column(table, unit, column, notes) for unit in begun or marks}
    if len({*columns.values()} - {None}) < sum(c is not None for c in columns.values()):
        raise MinibertError(f"Two units fit one column of {gradebook}. Export one at a time.")
    possible = next((r for r in table.rows.values() if "pointspossible" in map(fold, r)), None)
    most = {}
    for unit, c in columns.items():
        theirs = number(possible[c]) if possible and c is not None else None
        most[unit] = theirs or marks[unit].points
        notes += _scaling(unit, marks[unit].points, most[unit])
    table.tell(**person_columns(table), marks=[c for c in columns.values() if c is not None])
    identity = range(section + 1)
    titles = [unit if c is None else table.header[c] for unit, c in columns.items()]
    rows = [[table.header[c] for c in identity] + titles]
    rows.append(["    Points Possible", *[""] * section, *map(_figure, most.values())])
    ids = {row: table.rows[row][table.column("id") or 0] for row in table.rows}
    matched = _match(classroom, marks, "canvas", persons_in(table), ids, notes)
    for row, student in matched.items():
        cells = []
        for unit, c in columns.items():
            there = "" if c is None else table.rows[row][c].upper()
            standing = marks[unit].by_student[student.id]
            cell = _cell(standing, most[unit] / (marks[unit].points or 1))
            if there != cell and (there in ("EX", "N/A") or _marked_there_alone(standing, there)):
                notes.append(f"{student}: Canvas has {there} for {unit}, and that stays.")
                cell = "EX" if there == "EX" else ""
            cells.append(cell)
            notes += _change(student, there, cell)
        if all(cells):
            rows.append([table.rows[row][c] for c in identity] + cells)
        elif any(cells):
            notes.append(f"{student} lacks a mark, and was left out. Export one unit at a time.")
    write_csv(out, rows)
    return [*notes, f"Wrote {len(rows) - 2} students to {out}. Upload it in Grades > Import."]


def export_moodle(classroom: Classroom, marks: Marks, out: Path, worksheet: Path) -> list[str]:
    """The column of comments is left out, since Moodle erases a comment that is sent blank."""
    ((unit, standings),) = marks.items()
    sheet = read_worksheet(worksheet)
    table, (grade, maximum) = sheet.table, sheet.grade_columns()
    most = number(table.values(maximum)[0]) or 0
    table.tell(participant=sheet.identifier, **person_columns(table), marks=grade, maximum=maximum)
    notes = _scaling(unit, standings.points, most)
    ids = {row: sheet.participant(row) for row in table.rows}
    arrivals = [standing.arrival for standing in standings.by_student.values()]
    collected = {arrival.lms_id for arrival in arrivals if arrival.lms == "moodle"}
    if collected and collected.isdisjoint(ids.values()):
        raise MinibertError(f"{worksheet} belongs to another assignment than {unit}'s zip did.")
    kept = [c for c in range(sheet.graded + 1) if c <= sheet.submitted or c == sheet.graded]
    kept = sorted({*kept, sheet.identifier, grade} - {table.column("Feedback comments")})
    rows = [[table.header[c] for c in kept]]
    for row, student in _match(classroom, marks, "moodle", sheet.persons(), ids, notes).items():
        standing = standings.by_student[student.id]
        there, status = table.rows[row][grade], sheet.status(row)
        loses = standing.penalty or standing.status == "absent"
        if _marked_there_alone(standing, there):
            notes.append(f"{student}: Moodle has {there} for {unit}, and that stays.")
        elif standing.status == "absent" and table.rows[row][sheet.submitted].strip("-"):
            notes.append(f"{student} was left out: Moodle has work that was not collected.")
        elif loses and not standing.extended and re.search(r"\b20\d\d\b", status):
            notes.append(f"{student} was left out: Moodle says {status!r}. Use `class extend`.")
        elif standing.status == "excused":
            notes.append(f"{student} is excused, which a worksheet cannot say. Set it in Moodle.")
        elif standing.total is not None:
            if standing.total > standings.points:
                notes.append(f"{student} is over the maximum, and gets the maximum in Moodle.")
            score = _figure(min(1, standing.total / (standings.points or 1)) * most)
            notes += _change(student, there, score)
            rows.append([score if c == grade else table.rows[row][c] for c in kept])
    write_csv(out, rows)
    return [*notes, f"Wrote {len(rows) - 1} students to {out}. Upload it as the grading worksheet."]


def _match(
    classroom: Classroom,
    marks: Marks,
    lms: str,
    persons: dict[int, Person],
    ids: dict[int, str],
    notes: list[str],
) -> dict[int, Person]:
    """The student of each row: whoever's work came under that id, or else by key and name."""
    people = People(classroom)
    everyone = (standing for it in marks.values() for standing in it.by_student.values())
    senders = {s.arrival.lms_id: s.student for s in everyone if s.arrival.lms == lms}
    matched = {row: senders[ids[row]] for row in persons if ids[row] in senders}
    taken = {student.id for student in matched.values()}
    for row, found in people.match({r: p for r, p in persons.items() if r not in matched}).items():
        if len(found) == 1 and found[0].id in people.removed:
            notes.append(f"Row {row}, {found[0]}, was removed from the class, and was left out.")
        elif len(found) == 1 and found[0].id not in taken:
            matched[row] = found[0]
            taken.add(found[0].id)
        else:
            who = persons[row].name or ids[row]
            notes.append(f"Row {row}, {who}, fits no single student here, and was left out.")
    for name in sorted(people.enrolled.keys() - taken):
        notes.append(f"{people.everyone[name]} has no row in the file from {lms.title()}.")
    return dict(sorted(matched.items()))


def _canvas_column(table: Table, unit: str, wanted: str | None, notes: list[str]) -> int | None:
    headers = [re.fullmatch(r"(.*) \((\d+)\)", header) for header in table.header]
    titles = {column: found for column, found in enumerate(headers) if found}
    if wanted:
        fits = [c for c, title in titles.items() if fold(wanted) in map(fold, title.group(0, 1, 2))]
    else:
        fits = _named_after(Work(unit), {c: title[1] for c, title in titles.items()})
    if len(fits) > 1 or (wanted and not fits):
        choices = "; ".join(titles[c][0] for c in fits or titles)
        raise MinibertError(f"Say with --column which of these is {unit}: {choices}")
    if fits:
        notes.append(f"{unit} goes into Canvas's {titles[fits[0]][0]}.")
    else:
        notes.append(f"Canvas will offer {unit} as a new assignment. To choose one, add --column.")
    return fits[0] if fits else None


def _named_after(work: Work, titles: dict[int, str]) -> list[int]:
    """A log goes only into a column that says "log", and an assignment only into another."""
    titles = {c: t for c, t in titles.items() if bool(SAYS_LOG.search(t)) == work.is_log}
    bare = {c: fold(SAYS_LOG.sub("", title)) for c, title in titles.items()}
    name = work.name.removesuffix(LOG)
    number, _, topic = name.partition("_") if name[0].isdigit() else ("", "", name)
    numbered = re.compile(rf"(?<!\d)0?{int(number)}(?!\d)" if number else "")
    exact = [c for c in titles if bare[c] in (fold(name), fold(topic))]
    loose = [c for c in titles if fold(topic) in bare[c] and numbered.search(titles[c])]
    by_number = [c for c in titles if work.is_log and number and bare[c].zfill(2) == number]
    return exact or loose or by_number


def _weights(classroom: Classroom, marks: Marks) -> dict[str, float]:
    given = {find_work(str(name)).name: w for name, w in classroom.options.weights.items()}
    if given and (lacking := [unit for unit in marks if unit not in given]):
        raise MinibertError(
            f"c.Minibert.weights in {CONFIG} lacks {lacking[0]}. Give 0 to leave it out."
        )
    return given or {unit: LOG_WEIGHT if Work(unit).is_log else 1 for unit in marks}


def _term_total(theirs: dict[str, Standing], marks: Marks, weights: dict[str, float]) -> str:
    counted = [u for u, s in theirs.items() if s.counts]
    totals = {unit: theirs[unit].total for unit in counted if weights[unit] and marks[unit].points}
    if not totals or None in totals.values():
        return ""
    earned = sum(
        weights[unit] * (total or 0) / marks[unit].points for unit, total in totals.items()
    )
    return _figure(100 * earned / sum(weights[unit] for unit in totals))


def _remarks(standing: Standing) -> list[str]:
    status = ["Absent."] * (standing.status == "absent")
    status += ["Not due."] * (not standing.counts and standing.status != "excused")
    return status + standing.holds + standing.notes


def _cell(standing: Standing, scale: float = 1) -> str:
    if standing.status == "excused":
        return "EX"
    return "" if standing.total is None else _figure(standing.total * scale)


def _marked_there_alone(standing: Standing, there: str) -> bool:
    """As when work came by email, and its mark was typed into the LMS."""
    return standing.status == "absent" and bool(number(there))


def _change(student: Person, old: str, new: str) -> list[str]:
    changes = new and number(old) not in (None, number(new))
    return [f"{student} goes from {old} to {new}."] if changes else []


def _scaling(unit: str, ours: float, theirs: float) -> list[str]:
    return [f"{unit} was scaled from {ours:g} points to {theirs:g}."] * (ours != theirs)


def _figure(value: float) -> str:
    return f"{round(value, 2):g}"
