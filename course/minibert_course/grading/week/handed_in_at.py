"""When work was handed in, by Moodle's worksheet or by a table that the instructor gives."""

import re
from datetime import datetime
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.grading.week.people import People, either
from minibert_course.grading.week.roster import header_with, person_columns, persons_in
from minibert_course.grading.week.tables import Table, read_table
from minibert_course.grading.week.times import SHORT_DATE, TIME_OF_DAY, orders_of, read_time
from minibert_course.grading.week.worksheet import Worksheet

# Of a header without its brackets. A column that fits the first wins over one that fits the second.
TIME_HEADERS = (
    re.compile(r"(?!.*(due|deadline|grade)).*(submi|handedin|handin|turnedin|uploaded|abgabe).*"),
    re.compile(r"timestamp|date(and)?(time)?|time|when"),
)


def by_participant(sheet: Worksheet, zone: str | None, order: str | None) -> dict[str, datetime]:
    times = _times(sheet.table, [sheet.submitted], zone, order)
    sheet.table.tell(
        participant=sheet.identifier, time=sheet.submitted, **person_columns(sheet.table)
    )
    return {sheet.participant(row): moment for row, moment in times.items()}


def by_student(
    path: Path, zone: str | None, order: str | None, people: People
) -> dict[str, datetime]:
    """Of several rows for one student the latest counts, as their latest work does."""
    known = header_with("id", "login", "email", "name", "last")
    table = read_table(path, known, needs="an ID, Email or Name column")
    columns = _time_columns(table)
    in_header = re.search(r"\((.+)\)$", table.header[columns[-1]])
    times = _times(table, columns, zone, order, stated=in_header[1] if in_header else "")
    table.tell(**person_columns(table), time=columns, zone=_zone_column(table))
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


def _time_columns(table: Table) -> list[int]:
    """One with dates and times, or one of each."""
    headers = [fold(header.split("(")[0]) for header in table.header]
    dates: list[int] = []
    clocks: list[int] = []
    for pattern in TIME_HEADERS:
        more = [c for c, header in enumerate(headers) if pattern.fullmatch(header)]
        dates = dates or [c for c in more if any(map(_has_date, table.values(c)))]
        clocks = clocks or [c for c in more if any(map(TIME_OF_DAY.search, table.values(c)))]
    fits = [c for c in clocks if c in dates] or clocks
    if len(fits) > 1 or (len(dates) > 1 and fits and fits[0] not in dates):
        names = " or ".join(repr(table.header[c]) for c in sorted({*dates, *clocks}))
        raise MinibertError(f"In {table.path}, the time may be {names}. Delete the wrong column.")
    if not fits:
        raise MinibertError(f"{table.path} needs a column of times. Head it Submitted at.")
    return fits if fits[0] in dates else dates + fits


def _has_date(text: str) -> bool:
    has_year = re.search(r"(?<!\d)20\d\d(?!\d)", text) and not text.isdecimal()
    return bool(has_year or SHORT_DATE.search(text))


def _zone_column(table: Table) -> int | None:
    return table.column("time zone", "tz", "zone", "UTC offset", "Zeitzone")


def _times(
    table: Table, columns: list[int], zone: str | None, order: str | None, *, stated: str = ""
) -> dict[int, datetime]:
    texts = {row: " ".join(cells[c] for c in columns) for row, cells in table.rows.items()}
    orders, zones, times = order or orders_of(texts.values()), _zone_column(table), {}
    for row, text in texts.items():
        beside = "" if zones is None else table.rows[row][zones]
        try:
            if text.strip(" -"):
                times[row] = read_time(text, zone, orders=orders, stated=beside or stated)
        except MinibertError as error:
            raise MinibertError(f"{table.path}, row {row}: {error}") from None
    return times
