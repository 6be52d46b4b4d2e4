"""Time zones as people name them. A name that may mean two offsets is refused."""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from minibert.errors import MinibertError

AMERICAN = {"e": "New_York", "c": "Chicago", "m": "Denver", "p": "Los_Angeles"}
AMERICAN_NAME = r"[ECMP]T|(?:Eastern|Central|Mountain|Pacific)(?: Time)?(?: \(US & Canada\))?"
AFTER_THE_TIME = re.compile(
    rf"(?i)(?:\d:\d\d[\d:.]*|\d(?=\s*[ap]\.?m)|noon)(?:\s*[ap]\.?m\.?)?,?"
    rf"(\s+\(?({AMERICAN_NAME}|[a-z]+(?:/[\w+-]+)*)\)?)(?=$|\s+\d{{4}}$)"
)
OFFSET = re.compile(r"(?i)(?:UTC|GMT)? ?([+-])(\d\d?):?(\d\d)?")


def zone_named(name: str) -> str:
    """The IANA name. Those such as EST, which have no summer time, are seldom what is meant."""
    if re.fullmatch(AMERICAN_NAME, name.strip(), re.IGNORECASE):
        return f"America/{AMERICAN[name.strip()[0].lower()]}"
    zone = _zones().get(name.strip().replace(" ", "_").lower())
    if zone in (None, "EST", "MST"):
        raise MinibertError(f"There is no time zone {name!r}. Give one like Europe/Berlin, or UTC.")
    return str(zone)


def split_zone(text: str) -> tuple[str, str]:
    """The text without the name of a zone after its time, and that name."""
    found = AFTER_THE_TIME.search(text)
    name = found[2] if found else ""
    is_zone = "/" in name or re.fullmatch(AMERICAN_NAME, name, re.IGNORECASE)
    if found and (is_zone or name.upper() in _abbreviations()):
        return text[: found.start(1)] + text[found.end(1) :], name
    return text, ""


def zone_in(header: str) -> str:
    """The zone that a column's header names, as in "Submitted (UTC)", or nothing."""
    for word in re.findall(r"[A-Za-z]+(?:/\w+)+|[A-Za-z]+(?:[+-][\d:]+)?", header):
        is_short = word.isupper() and (word in _abbreviations() or re.fullmatch("[ECMP]T", word))
        is_long = "/" in word and word.lower() in _zones()
        if (
            is_short
            or is_long
            or re.match(r"(?i)(UTC|GMT|Eastern|Central|Mountain|Pacific)\b", word)
        ):
            return word
    return ""


def zone_at(name: str, moment: datetime, own: str | None) -> tzinfo:
    """What `name` means at a local `moment`, in a class whose zone is `own`."""
    if offset := OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]) % 24, minutes=int(offset[3] or 0) % 60)
        return timezone(size if offset[1] == "+" else -size)
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if name.upper() not in _abbreviations():
        return ZoneInfo(zone_named(name))
    for local in (moment.replace(tzinfo=ZoneInfo(own or "UTC"), fold=fold) for fold in (0, 1)):
        if local.tzname() == name.upper():
            return timezone(local.utcoffset() or timedelta())
    # Some write EST all year, and mean whatever time New York has.
    users = _abbreviations()[name.upper()]
    offsets = {it.utcoffset() for it in users} | {
        it.tzinfo.utcoffset(moment) for it in users if it.tzinfo
    }
    if len(offsets) > 1:
        raise MinibertError(
            f"{name} may mean more than one time zone on {moment:%Y-%m-%d}. Write one like "
            "Asia/Kolkata or +05:30 instead, or take it out and give --timezone."
        )
    return timezone(offsets.pop() or timedelta())


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


@cache
def _abbreviations() -> dict[str, list[datetime]]:
    """For each, a moment of this year in every zone that uses it. Manila's PST is seldom meant."""
    users, year = defaultdict(list), datetime.now(UTC).year
    for zone in set(_zones().values()) - {"Asia/Manila"}:
        for moment in (datetime(year, month, 15, tzinfo=ZoneInfo(zone)) for month in (1, 7)):
            users[str(moment.tzname()).upper()].append(moment)
    return dict(users)
