"""When work was handed in, and by whom: each wrong reading would be a wrong late penalty."""

from datetime import datetime

import openpyxl
import pytest

from classes import FILE, UNIT, zip_of
from minibert.errors import MinibertError
from minibert_course.classroom import times
from minibert_course.classroom.results import time_of
from minibert_course.classroom.times import orders_of, read_deadline, read_time
from minibert_course.classroom.zones import zone_named

BERLIN = "Europe/Berlin"
AT = datetime(2026, 2, 3, 16, 5)


@pytest.fixture(autouse=True)
def in_2026(monkeypatch):
    monkeypatch.setattr(times, "now", lambda: datetime(2026, 12, 1))


@pytest.fixture
def collect(course, tmp_path):
    (tmp_path / "roster.csv").write_text("id,name\n2041,Ken Ito\n2042,Al Ho")
    course.run("roster", tmp_path / "roster.csv")

    def collect(table=None, *options, name=f"2041/{FILE}", content=b"{}", how=course.run):
        if isinstance(table, str):
            (tmp_path / "times.csv").write_text(table)
        options = [*options, "--times", tmp_path / "times.csv"] if table else options
        source = zip_of(tmp_path / "in.zip", {name: content})
        course.said = how("collect", UNIT, source, "--timezone", BERLIN, *options)
        return time_of(course.root / "submitted" / "2041" / UNIT)

    return collect


@pytest.mark.parametrize(
    "text",
    [
        *("2026-02-03 17:05", "2026/02/03 17:05", "2026-02-03T16:05:00Z", "03.02.2026 17:05"),
        *("2026-02-03 11:05:00 -0500", "2026-02-03T21:35+05:30", "2026/02/03 5:05:00 PM GMT+1"),
        *("26-02-03 17:05", "03.02.26 17:05", "3-Feb-26 17:05", "26-Feb-03 17:05"),
        *("2026-02-03 11:05 ET", "2026-02-03 11:05 am est", "Feb 3, 2026 8:05am PST"),
        *("2026-02-03 17:05 CET", "2026-02-03 16:05 UTC", "2026-02-03 21:35 Asia/Kolkata"),
        *("Tue Feb 3 11:05:00 EST 2026", "2026-02-03 10:05 (Central Time)"),
        "Tuesday, 3 February 2026, 5:05 PM",
        "Dienstag, 3. Februar 2026, 17:05",
        "mardi 3 février 2026, 17:05",
        "martes, 3 de febrero de 2026, 17:05",
        "Feb 3, 2026 5:05pm",
    ],
)
def test_times_are_read_in_the_classs_zone_unless_they_have_their_own(text):
    assert read_time(text, BERLIN) == AT


@pytest.mark.parametrize(
    ("text", "zone", "in_utc"),
    [
        ("26-11-30 12:00", "UTC", "2026-11-30 12:00"),
        ("27.11.26 12:00", "UTC", "2026-11-27 12:00"),
        ("11/30/26 12:00", "UTC", "2026-11-30 12:00"),
        ("2026-07-01 12:00 ET", BERLIN, "2026-07-01 16:00"),
        ("2026-07-01 12:00 PT", BERLIN, "2026-07-01 19:00"),
        ("2026-07-01 12:00 EDT", BERLIN, "2026-07-01 16:00"),
        ("2026-07-01 12:00 IST", "Asia/Kolkata", "2026-07-01 06:30"),
        ("2026-07-01 12:00 IST", "Europe/Dublin", "2026-07-01 11:00"),
        ("2026-11-01 01:30 EST", "America/New_York", "2026-11-01 06:30"),
    ],
)
def test_short_years_and_names_of_zones(text, zone, in_utc):
    assert read_time(text, zone) == datetime.fromisoformat(in_utc)


@pytest.mark.parametrize(
    ("text", "zone", "message"),
    [
        ("2/3/2026 9:00", "UTC", "order of day, month and year"),
        ("27-01-26 9:00", "UTC", "--date-order"),
        ("2026-02-03", "UTC", "not a date and time"),
        ("0001-01-01T00:00:00", BERLIN, "not a date and time"),
        ("Friday 9:00", "UTC", "not a date and time"),
        ("3 Feb 26 9:00", "UTC", "not a date and time"),
        ("2026-02-03 9:00", None, "--timezone"),
        ("2026-02-03 9:00 IST", BERLIN, "IST may mean more than one"),
        ("2026-02-03 9:00 ist", BERLIN, "ist may mean more than one"),
        ("2026-02-03 9:00IST", BERLIN, "not a date and time"),
        ("2026-02-03 9:00 CST", BERLIN, "CST may mean more than one"),
        ("2026-07-01 9:00 EST", "America/New_York", "EST may mean more than one"),
    ],
)
def test_a_time_is_never_guessed(text, zone, message):
    with pytest.raises(MinibertError, match=message):
        read_time(text, zone)


def test_the_rest_of_a_column_tells_the_order_of_a_date():
    assert read_time("2/3/2026 9:00", "UTC", orders=orders_of(["2/13/2026 9:00"])).month == 2
    assert read_time("2/3/2026 9:00", "UTC", orders=orders_of(["13/2/2026 9:00"])).month == 3
    assert orders_of(["13/2/2026 9:00", "2/13/2026 9:00"]) == []


def test_deadlines_and_the_classs_zone():
    assert read_deadline("2026-07-01", BERLIN) == datetime(2026, 7, 1, 21, 59)
    assert zone_named("ET") == "America/New_York"
    with pytest.raises(MinibertError, match="like Europe/Berlin"):
        zone_named("EST")


@pytest.mark.parametrize(
    "table",
    [
        "ID,Date,Handed in at\n2041,2026-01-01 09:00,2026-02-03 17:05",
        "ID,Date,Time,Submission ID,Submitted\n2041,2026-02-03,17:05,2026,yes",
        "ID,Date,Handed in at\n2041,2026-02-03,17:05",
        "ID,Submission deadline,Timestamp\n2041,2026-01-01 09:00,2026-02-03 17:05",
        "ID,Submitted at,Time zone\n2041,2026-02-03 11:05,America/New_York",
        "ID,Submitted at,Time zone\n2041,2026-02-03 21:35,UTC+05:30",
        "ID,Submitted at,Time zone\n2041,2026-02-03 08:05,Pacific Time (US & Canada)",
        "ID,Submitted at,Time zone\n2041,2026-02-03T16:05Z,ET",
        "ID,Date,Time,AM/PM\n2041,2026-02-03 00:00:00,5:05,PM",
        "ID,Date,Received at (latest)\n2041,2026-01-01 09:00,3. 2. 2026 17:05\n2042,NA,NA",
        "ID,Submit by,Timestamp,Student time zone\n2041,2026-01-01 9:00,2026-02-03 11:05,ET",
        "ID,submitted_at_utc\n2041,2026-02-03 16:05",
        "ID,Date [ET],Time\n2041,2026-02-03,11:05",
        "ID,Submitted at (UTC)\n2041,2026-02-03 16:05",
    ],
)
def test_the_time_comes_from_the_right_columns(collect, course, table):
    assert collect(table) == AT
    assert "id from 'ID', time from" in course.said


def test_a_workbooks_date_has_no_midnight_in_it(collect, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["ID", "Date", "Time"])
    book.active.append([2041, AT.date(), AT.replace(hour=17).time()])
    book.save(tmp_path / "times.csv")
    assert collect(True) == AT


def test_a_table_with_two_readings_is_refused_until_it_is_settled(collect, course):
    for table, message in [
        ("ID,Submitted at,Handed in\n2041,2026-02-03 9:00,2026-02-04 9:00", "'Submitted at' or"),
        ("ID,Submitted at,Time zone\n2041,2026-02-03 9:00,Mars", "row 2: There is no time zone"),
        ("ID,Submitted at\n2041,3/2/2026 17:05", "--date-order"),
    ]:
        assert collect(table, how=course.refusal) is None and message in course.said
    assert collect(table, "--date-order", "dmy") == AT


def test_a_replacement_keeps_the_time_until_it_has_one_of_its_own(collect, course):
    collect("ID,Time\n2041,2026-02-03 17:05")
    assert collect(content=b"[]") == AT and "keeps that of the old" in course.said
    assert collect("ID,Time\n2041,2026-02-04 17:05", content=b"[]") == AT.replace(day=4)


@pytest.mark.parametrize(
    ("name", "placed"),
    [
        (f"Ito_002041_{FILE}", True),
        (f"Ken_Ito_2041_{FILE}", True),
        (f"2041_final_{FILE}", True),
        ("Ito_2041_4_attention.ipynb", True),
        ("Al Ho (2041).ipynb", False),
        (f"Ho_2041_{FILE}", False),
    ],
)
def test_a_file_with_one_students_id_and_name_is_theirs(collect, course, name, placed):
    collect(name=name)
    assert (course.root / "submitted" / "2041" / UNIT / FILE).exists() == placed
    assert ("Not placed" in course.said) != placed
