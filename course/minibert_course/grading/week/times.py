"""Dates and times as people and LMSs write them. Inside, they are in UTC, as in the gradebook."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from minibert.errors import MinibertError

NUMERIC_DATE = re.compile(r"(?<![\d/.:-])(\d\d?)([/.-])(\d\d?)\2\d{2,4}\b")
TIME_OF_DAY = re.compile(r"\d[:h]\d\d|\d\s*[ap]\.?m\b|noon", re.IGNORECASE)


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def zone_named(name: str) -> str:
    wanted = name.strip().replace(" ", "_").lower()
    for zone in available_timezones():
        if zone.lower() == wanted:
            return zone
    raise MinibertError(f"There is no time zone {name!r}. Give one like Europe/Berlin, or UTC.")


def show(moment: datetime, zone: str | None) -> str:
    return f"{moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone or 'UTC')):%Y-%m-%d %H:%M %Z}"


def read_deadline(text: str, zone: str | None) -> datetime:
    """A date alone means its last minute."""
    return read_time(text if TIME_OF_DAY.search(text) else f"{text.strip()} 23:59", zone)


def read_time(text: str, zone: str | None, *, beside: Iterable[str] = ()) -> datetime:
    """The dates `beside` it, in the same column, may tell whether day or month comes first."""
    moment = _parse(text.strip(), beside) if TIME_OF_DAY.search(text) else None
    if moment is None:
        raise MinibertError(f"{text!r} is not a date and time. Write it like 2027-02-01 17:00.")
    if moment.tzinfo is None:
        if zone is None:
            raise MinibertError(
                f"The time zone of {text!r} is not known. Add, for example, --timezone "
                "Europe/Berlin. The class remembers it."
            )
        moment = moment.replace(tzinfo=ZoneInfo(zone))
    return moment.astimezone(UTC).replace(tzinfo=None)


def _parse(text: str, beside: Iterable[str]) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    import dateparser  # slow to import; it reads Moodle's dates in any language

    settings = {"PARSERS": ["absolute-time"], "STRICT_PARSING": True}
    if date := NUMERIC_DATE.search(text):
        settings["DATE_ORDER"] = _order(date, beside)
    elif re.match(r"\d{4}\D", text):
        settings["DATE_ORDER"] = "YMD"
    return dateparser.parse(text, settings=settings)


def _order(date: re.Match[str], beside: Iterable[str]) -> str:
    if date[2] == "." or int(date[1]) == int(date[3]):
        return "DMY"
    dates = [date, *filter(None, map(NUMERIC_DATE.search, beside))]
    day_first, month_first = (any(int(it[part]) > 12 for it in dates) for part in (1, 3))
    if day_first == month_first:
        raise MinibertError(
            f"In {date[0]!r}, either number could be the month. Write dates like 2027-02-01."
        )
    return "DMY" if day_first else "MDY"
