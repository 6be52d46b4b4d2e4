"""When work was handed in, by Moodle's worksheet or by a table that the instructor gives."""

import re
from datetime import datetime
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.classroom import roster
from minibert_course.classroom.lms.moodle import Worksheet
from minibert_course.classroom.roster import NO_VALUE, person_columns
from minibert_course.classroom.students import Students
from minibert_course.classroom.tables import Table
from minibert_course.classroom.times import SHORT_DATE, TIME_OF_DAY, orders_of, read_time
from minibert_course.classroom.zones import zone_in

# Of a header without brackets or zone. A column that fits the first pattern wins.
TIME_HEADERS = (
    re.compile(
        r"(?!.*(due|deadline|grade|by$)).*(submi|hand(ed)?in|turnedin|upload|received|abgabe).*"
    ),
    re.compile(r"timestamp|date(and)?(time)?|time|when"),
)
MIDNIGHT = re.compile(r"[ T]00:00(:00)?$")


def by_participant(sheet: Worksheet, zone: str | None, order: str | None) -> dict[str, datetime]:
    times = _times(sheet.table, [sheet.submitted], zone, order)
    sheet.table.tell(
        participant=sheet.identifier, time=sheet.submitted, **person_columns(sheet.table)
    )
    return {sheet.participant(row): moment for row, moment in times.items()}


def by_student(
    path: Path, zone: str | None, order: str | None, people: Students
) -> dict[str, datetime]:
    """Of several rows for one student the latest counts, as their latest work does."""
    table = roster.read_students(path)
    columns = _time_columns(table)
    stated = zone_in(" ".join(table.header[column] for column in columns))
    times = _times(table, columns, zone, order, stated=stated)
    table.tell(**person_columns(table), time=columns, zone=_zone_column(table))
    found: dict[str, datetime] = {}
    for row, person in roster.persons_in(table).items():
        if row in times:
            student = roster.student_of(person, people, f"{path}, row {row}").id
            found[student] = max(times[row], found.get(student, times[row]))
    return found


def _time_columns(table: Table) -> list[int]:
    """One with dates and times, or one of each."""
    headers = [fold(header.split("(")[0].replace(zone_in(header), "")) for header in table.header]
    dates: list[int] = []
    clocks: list[int] = []
    for pattern in TIME_HEADERS:
        more = [c for c, header in enumerate(headers) if pattern.fullmatch(header)]
        dates = dates or [c for c in more if any(map(_has_date, table.values(c)))]
        clocks = clocks or [c for c in more if any(map(TIME_OF_DAY.search, table.values(c)))]
    fits = (
        [c for c in clocks if c in dates and not _is_a_day(table, c)]
        or [c for c in clocks if c not in dates]
        or clocks
    )
    if len(fits) > 1 or (len(dates) > 1 and fits and fits[0] not in dates):
        names = " or ".join(repr(table.header[c]) for c in sorted({*dates, *clocks}))
        raise MinibertError(f"In {table.path}, the time may be {names}. Delete the wrong column.")
    if not fits:
        raise MinibertError(
            f"{table.path} needs a column Submitted at, with times like 2027-02-01 17:00 in it."
        )
    half = [column for column, header in enumerate(headers) if header == "ampm"]
    return (fits if fits[0] in dates else dates + fits) + half


def _is_a_day(table: Table, column: int) -> bool:
    """pandas writes a date alone with a time of midnight."""
    return all(map(MIDNIGHT.search, filter(None, table.values(column))))


def _has_date(text: str) -> bool:
    has_year = re.search(r"(?<!\d)20\d\d(?!\d)", text) and not text.isdecimal()
    return bool(has_year or SHORT_DATE.search(text))


def _zone_column(table: Table) -> int | None:
    named = (
        h for h in table.header if re.fullmatch(r".*(timezone|zeitzone|offset).*|tz|zone", fold(h))
    )
    return table.column(*named)


def _times(
    table: Table, columns: list[int], zone: str | None, order: str | None, *, stated: str = ""
) -> dict[int, datetime]:
    texts = {}
    for row, cells in table.rows.items():
        first, *rest = (
            cells[c] for c in columns if not NO_VALUE.fullmatch(cells[c]) or c == columns[0]
        )
        texts[row] = " ".join([MIDNIGHT.sub("", first) if rest else first, *rest]).strip()
    orders, zones, times = order or orders_of(texts.values()), _zone_column(table), {}
    for row, text in texts.items():
        beside = "" if zones is None else table.rows[row][zones]
        try:
            if text and not NO_VALUE.fullmatch(text):
                times[row] = read_time(text, zone, orders=orders, stated=beside or stated)
        except MinibertError as error:
            raise MinibertError(f"{table.path}, row {row}: {error}") from None
    return times
