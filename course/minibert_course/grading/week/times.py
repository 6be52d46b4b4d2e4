"""Dates and times as people and LMSs write them. Inside, they are in UTC, as in the gradebook."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from minibert.errors import MinibertError
from minibert_course.grading.week.zones import split_zone, zone_at

ORDERS = ["DMY", "MDY", "YMD"]
SHORT_DATE = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?|[^\W\d]{3,})\2(\d{1,4})(?![\d:])")
TIME_OF_DAY = re.compile(r"\d[:h]\d\d|\d\s*[ap]\.?m\b|noon", re.IGNORECASE)


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def show(moment: datetime, zone: str | None) -> str:
    return f"{moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone or 'UTC')):%Y-%m-%d %H:%M %Z}"


def read_deadline(text: str, zone: str | None) -> datetime:
    """A date alone means its last minute."""
    return read_time(text if TIME_OF_DAY.search(text) else f"{text.strip()} 23:59", zone)


def read_time(
    text: str, zone: str | None, *, orders: str | list[str] = ORDERS, stated: str = ""
) -> datetime:
    """In the zone that it names, or else in that `stated` beside it, or in the class's `zone`.

    `orders` are those that its column allows, or the one that the instructor gave.
    """
    rest, named = split_zone(re.sub(r"(\d)\. (\d\d?)\. (\d+)\.?", r"\1.\2.\3", text.strip()))
    moment = _parse(_with_plain_date(rest, orders)) if TIME_OF_DAY.search(text) else None
    if moment is None or not 1970 < moment.year < 9000:
        raise MinibertError(f"{text!r} is not a date and time. Write it like 2027-02-01 17:00.")
    if moment.tzinfo is None:
        if not (name := named or stated or zone):
            raise MinibertError(
                f"The time zone of {text!r} is not known. Add, for example, --timezone "
                "Europe/Berlin. The class remembers it."
            )
        meant = zone_at(name, moment, zone) if named or stated else ZoneInfo(name)
        moment = moment.replace(tzinfo=meant)
    return moment.astimezone(UTC).replace(tzinfo=None)


def orders_of(column: Iterable[str]) -> list[str]:
    """The orders of day, month and year that suit every date in it."""
    readings = [_readings(date) for date in filter(None, map(SHORT_DATE.search, column))]
    return [order for order in ORDERS if all(order in it for it in readings if it)]


def _readings(date: re.Match[str], *, given: bool = False) -> dict[str, str]:
    """By order. Unless that is `given`, a year of two digits must be this one or its neighbour."""
    readings = {}
    for order in ORDERS:
        day, month, year = (date.group(1, 3, 4)[order.index(part)] for part in "DMY")
        if not (day + year).isdecimal() or (order == "MDY" and date[2] == "." and not given):
            continue
        near = len(year) == 2 and (given or abs(2000 + int(year) - now().year) <= 1)
        if (near or len(year) == 4) and 0 < int(day) <= 31:
            if not month.isdecimal():
                readings[order] = f"{int(day)} {month} {'20' * near}{year}"
            elif 0 < int(month) <= 12:
                readings[order] = f"{'20' * near}{year}-{month:0>2}-{day:0>2}"
    is_german = date[2] == "." and "DMY" in readings and not given
    return {"DMY": readings["DMY"]} if is_german else readings


def _with_plain_date(text: str, orders: str | list[str]) -> str:
    if not (date := SHORT_DATE.search(text)):
        return text
    readings = _readings(date, given=isinstance(orders, str))
    if len(dates := {it for order, it in readings.items() if order in orders}) != 1:
        raise MinibertError(
            f"In {date[0]!r}, the order of day, month and year is not clear. Write dates like "
            "2027-02-01, or for a table give --date-order DMY, MDY or YMD."
        )
    return text.replace(date[0], dates.pop())


def _parse(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    import dateparser  # slow to import; it reads Moodle's dates in any language

    settings = {"PARSERS": ["absolute-time"], "STRICT_PARSING": True}
    if re.search(r"\d{4}\W\d\d?\W\d", text):
        settings["DATE_ORDER"] = "YMD"
    moment = dateparser.parse(text, settings=settings)
    # It would guess at a year of two digits, and at a zone that is not given as an offset.
    guessed = (
        moment and moment.tzinfo and not re.search(r"(?i)[+-]\d\d?:?\d*\b|UTC|GMT|\dZ", text[10:])
    )
    return moment if moment and not guessed and str(moment.year) in text else None
