"""When work was handed in, by Moodle's worksheet or by a table that the instructor gives."""

from datetime import datetime
from pathlib import Path

from minibert.errors import MinibertError
from minibert_course.grading.week.people import People, either
from minibert_course.grading.week.roster import has_header, persons_in
from minibert_course.grading.week.tables import Table, read_table
from minibert_course.grading.week.times import read_time
from minibert_course.grading.week.worksheet import Worksheet

TIME_HEADERS = (
    *("submitted at", "submission time", "timestamp", "handed in", "submitted", "submitted on"),
    *("time submitted", "submission date", "date submitted", "date and time", "datetime"),
    *("date", "time", "when"),
)


def by_participant(sheet: Worksheet, zone: str | None) -> dict[str, datetime]:
    times = _times(sheet.table, [sheet.submitted], zone)
    return {sheet.participant(row): moment for row, moment in times.items()}


def by_student(path: Path, zone: str | None, people: People) -> dict[str, datetime]:
    """Of several rows for one student the latest counts, as their latest work does."""
    table = read_table(
        path,
        is_header=lambda row: has_header(row, "id", "login", "email", "name", "last"),
        needs="an ID, Email or Name column",
    )
    apart = [table.column("date"), table.column("time")]
    columns = apart if None not in apart else [table.column(*TIME_HEADERS)]
    if None in columns:
        raise MinibertError(f"{path} needs a column of times. Head it Submitted at.")
    times = _times(table, [column for column in columns if column is not None], zone)
    if not times:
        raise MinibertError(f"{path} has no times in it.")
    found: dict[str, datetime] = {}
    for row, person in persons_in(table).items():
        if not person.keys:  # a column headed Student may hold ids
            person.keys = {"any": person.name}
        students = people.candidates(person)
        if row in times and len(students) != 1:
            who = person.name or next(iter(person.keys.values()))
            problem = f"may be {either(students)}" if students else "is not in this class"
            raise MinibertError(f"{path}, row {row}: {who} {problem}. Mend the row, or delete it.")
        if row in times:
            found[students[0].id] = max(times[row], found.get(students[0].id, times[row]))
    return found


def _times(table: Table, columns: list[int], zone: str | None) -> dict[int, datetime]:
    texts = {row: " ".join(cells[c] for c in columns) for row, cells in table.rows.items()}
    times = {}
    for row, text in texts.items():
        try:
            if text.strip(" -"):
                times[row] = read_time(text, zone, beside=texts.values())
        except MinibertError as error:
            raise MinibertError(f"{table.path}, row {row}: {error}") from None
    return times
