"""The instructor's week, from what an LMS gives to what it takes back."""

import getpass
import html
import json
import shutil
import sys
import zipfile

import pytest
from bs4 import BeautifulSoup

from classes import FILE, FULL, UNIT, as_bytes, code, zip_of
from helpers import cell, edit, python, read

CANVAS = """\
Student;ID;SIS User ID;SIS Login ID;Section;Quiz (511);HW 4: Attention (512);Current Score
;;;;;Manual Posting;;
    Points Possible;;;;;5,00;72,00;(read only)
Doe, Jane;4021;S77;jdoe;Lab A;5,00;;
Núñez, Raúl;4022;S78;rn;Lab A;;;
Ray, Bob;4023;S79;br;Lab A;;;
Wu, Li;4024;S80;lw;Lab A;;;
Day, Eve;4025;S81;ed;Lab A;;EX;
Fox, Max;4026;S82;mf;Lab A;;;
Student, Test;4099;;;Lab A;;;
"""
MOODLE = """\
\ufeffIdentifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,\
Last modified (submission),Last modified (grade),Feedback comments
Participant 7315,Jane Doe,jd@example.org,Sent,,36.00,Yes,"Monday, 2 February 2026, 5:00 PM",-,Hi
Participant 7316,Jane Doe,jd2@example.org,Sent,,36.00,Yes,"Tuesday, 3 February 2026, 6:00 PM",-,
Participant 7317,Bob Ray,br@example.org,Sent,,36.00,Yes,"Tuesday, 3 February 2026, 6:00 PM",-,
Participant 7318,Li Wu,lw@example.org,No submission,,36.00,Yes,-,-,
"""
GERMAN = """\
ID;Vollständiger Name;E-Mail-Adresse;Status;Bewertung;Bestwertung;Bewertung kann geändert werden;\
Zuletzt geändert (Abgabe);Zuletzt geändert (Bewertung);Feedback als Kommentar
Teilnehmer/in7315;Jane Doe;jd@example.org;Abgegeben;;100,00;Ja;Montag, 2. Februar 2026, 17:00;-;
"""


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def names_in(archive):
    with zipfile.ZipFile(archive) as opened:
        return sorted(opened.namelist())


def test_a_week_on_canvas(course, tmp_path):
    gradebook = written(tmp_path / "gradebook.csv", CANVAS)
    assert "6 students: 6 new" in course.run("roster", gradebook)
    jane = course.work(both_ways="All pairs at once.")
    files = {
        "doejane_4021_88317_hw-1.ipynb": jane,
        "núñezraúl_LATE_4022_88318_04_attention (1).ipynb": course.work(leave=["rotary"]),
        "raybob_4023_88319_hw.ipynb": b'{"cells": [',
        "foxmax_4026_88320_hw.ipynb": course.work(positions_report="Learned ones fail."),
        "stranger_5000_88321_hw.ipynb": jane,
    }
    archive = zip_of(tmp_path / "submissions.zip", files)
    original = archive.read_bytes()
    said = course.run("collect", UNIT, archive)
    assert "Not placed: stranger_5000_88321_hw.ipynb" in said and "Missing: Li Wu (4024)" in said
    assert "LATE by Canvas's flag: Raúl Núñez" in said
    assert (course.root / "submitted" / "4021" / UNIT / FILE).read_bytes() == as_bytes(jane)
    assert archive.read_bytes() == original

    course.configure("c.LatePolicy.percent_per_day = 10")
    course.grade()
    course.mark("4021", "both-ways", 2.5, comment="Name an experiment.")
    assert course.totals()["4024"] == "" and "unplaced" in course.said
    shutil.rmtree(course.root / "unplaced")
    assert "4 unchanged" in course.run("collect", UNIT, archive)
    assert course.export(UNIT, "--canvas", gradebook) == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "HW 4: Attention (512)"],
        ["    Points Possible", "", "", "", "", "72"],
        ["Doe, Jane", "4021", "S77", "jdoe", "Lab A", "63"],
        ["Núñez, Raúl", "4022", "S78", "rn", "Lab A", "46"],
        ["Wu, Li", "4024", "S80", "lw", "Lab A", "0"],
        ["Day, Eve", "4025", "S81", "ed", "Lab A", "EX"],
    ]
    for report in ("(4023). Unreadable", "(4026). positions-report: Not marked", "from 36 points"):
        assert report in course.said
    assert course.export(UNIT, "--canvas", gradebook, "--column", "quiz")[0][-1] == "Quiz (511)"
    assert "not the one" in course.refusal("export", "--canvas", gradebook, "--out", gradebook)

    course.run("feedback", UNIT)
    assert names_in(course.root / "post" / f"{UNIT}_feedback.zip") == sorted(
        name.replace(".ipynb", ".html") for name in files if "stranger" not in name
    )
    assert "31.5 of 36" in course.feedback("4021") and "Name an exp" in course.feedback("4021")
    assert "not final" in course.feedback("4026")
    course.mark("4026", "positions-report", 1)
    course.run("feedback", UNIT)
    assert "30 of 36" in course.feedback("4026")


def test_a_week_on_moodle(course, tmp_path):
    worksheet = written(tmp_path / "worksheet.csv", MOODLE)
    course.run("roster", worksheet)
    course.run("extend", UNIT, "Bob Ray", "--until", "2026-02-04")
    course.configure("c.LatePolicy.percent_per_day = 10")
    files = {
        "Jane Doe_7315_assignsubmission_file/hw/hw.ipynb": course.work(),
        "Jane Doe_7316_assignsubmission_file_/hw.ipynb": course.work(both_ways="At once."),
        "Jane Doe_7316_assignsubmission_file_/timestamp.txt": b"2020-01-01 00:00:00 UTC",
        "Bob Ray_7317_assignsubmission_file_hw.ipynb": course.work(leave=["reach"]),
    }
    archive = zip_of(tmp_path / "submissions.zip", files)
    assert "may be from Jane Doe (jd2@example.org) or Jane" in course.run("collect", UNIT, archive)
    assert "Not placed" not in course.run("collect", UNIT, archive, "--worksheet", worksheet)
    course.grade()
    course.mark("jd2@example.org", "both-ways", 1)
    header, *rows = course.export(UNIT, "--moodle", worksheet)
    assert header[-1] == "Last modified (grade)" and "Feedback comments" not in header
    assert [(row[0], row[header.index("Grade")], row[-1]) for row in rows] == [
        ("Participant 7315", "29", "-"),
        ("Participant 7316", "24", "-"),  # 30, less two days begun
        ("Participant 7317", "25", "-"),
        ("Participant 7318", "0", "-"),
    ]
    german = course.export(UNIT, "--moodle", written(tmp_path / "german.csv", GERMAN))
    assert (german[0][4], german[1][4]) == ("Bewertung", "80.56")
    other = written(tmp_path / "other.csv", MOODLE.replace("Participant 7", "Participant 8"))
    assert "another assignment" in course.refusal("export", "--moodle", other, "--out", "m.csv")

    course.run("feedback", UNIT)
    assert names_in(course.root / "post" / f"{UNIT}_feedback.zip") == [
        f"{name}_assignsubmission_file_/feedback.html"
        for name in ("Bob Ray_7317", "Jane Doe_7315", "Jane Doe_7316")
    ]
    assert "Handed in at 2026-02-03 18:00 CET" in course.feedback("jd2@example.org")

    python("-m", "nbgrader", "export", cwd=course.root)
    assert ",30.0,6.0,24.0,36.0" in (course.root / "grades.csv").read_text("utf-8")


def test_what_the_lms_knows_is_not_overwritten_by_a_zero(course, tmp_path):
    sheet = MOODLE.replace("No submission,,", "No submission,30.00,")
    sheet += "Participant 7319,Di Fox,df@example.org,Extension until 9 May 2026,,36.00,Yes,-,-,\n"
    worksheet = written(tmp_path / "worksheet.csv", sheet)
    course.run("roster", worksheet)
    work = {"Bob Ray_7317_assignsubmission_file/hw.ipynb": course.work()}
    course.run("collect", UNIT, zip_of(tmp_path / "a.zip", work), "--worksheet", worksheet)
    course.grade()
    assert [row[1] for row in course.export(UNIT, "--moodle", worksheet)[1:]] == ["Bob Ray"]
    for report in ("Moodle has 30.00", "Extension until 9 May", "work that was not collected"):
        assert report in course.said
    assert course.totals()["jd@example.org"] == "" and "but no file" in course.said


def test_an_extension_changes_nothing_else_and_never_shortens_a_deadline(course, tmp_path):
    course.configure("c.LatePolicy.percent_per_day = 50")
    course.hand_in("ann", course.work())
    course.hand_in("ann", b"2026-02-10 12:00:00 UTC", "timestamp.txt")
    course.grade()
    course.run("extend", UNIT, "ann", "--until", "2026-02-10 20:00", "--timezone", "Asia/Tokyo")
    assert course.totals() == {"ann": "14.5"} and "due at 2026-02-10 12:00 CET" in course.said
    course.run("release", UNIT, "--due", "2026-02-11")
    assert course.totals() == {"ann": "29"}


def test_an_older_canvas_zip_does_not_replace_newer_work(course, tmp_path):
    for upload in (90002, 88317):
        files = {f"doejane_4021_{upload}_hw.ipynb": str(upload).encode()}
        said = course.run("collect", UNIT, zip_of(tmp_path / "a.zip", files))
    assert (course.root / "submitted" / "4021" / UNIT / FILE).read_bytes() == b"90002"
    assert "To take this instead" in said
    said = course.run("roster", written(tmp_path / "r.csv", "id,name\nS1,Jane Marie Doe"))
    assert "0 new, 1 known" in said


def test_a_folder_with_times_and_later_work_that_replaces_earlier(course, tmp_path):
    course.run("roster", written(tmp_path / "r.csv", "id,name\n007,Ann Lee\ns2,Bob Ray\ns3,Cy Wu"))
    inbox = tmp_path / "inbox"
    for name in (f"007/{FILE}", f"{UNIT}_S2.ipynb", "Cy Wu.ipynb", "hw_7.ipynb", "notes.txt"):
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        (inbox / name).write_bytes(b"first")
    times = written(tmp_path / "t.csv", "ID;Submitted at\n7;02/02/2026 17:30\ns2;13/02/2026 9:00")
    said = course.run("collect", UNIT, inbox, "--times", times)
    assert "3 new" in said and "placed: hw_7.ipynb" in said and "placed: notes.txt" in said
    stamps = {p.parts[-3]: p.read_text()[:16] for p in course.root.rglob("timestamp.txt")}
    assert stamps == {"007": "2026-02-02 16:30", "s2": "2026-02-13 08:00"}

    later = zip_of(tmp_path / "later.zip", {f"s3/{FILE}": b"second"})
    assert "1 replaced" in course.run("collect", UNIT, later)
    assert "later work of Cy Wu" in course.run("collect", UNIT, inbox)
    assert (course.root / "submitted" / "s3" / UNIT / FILE).read_bytes() == b"second"
    assert [p.read_bytes() for p in (course.root / "earlier").rglob("*.ipynb")] == [b"first"]
    written(times, "ID,Time\nzed,2026-02-02 17:30")
    assert "row 2: zed is not in" in course.refusal("collect", UNIT, inbox, "--times", times)


@pytest.mark.parametrize(
    ("paths", "students"),
    [
        (["doejane_4021_1_a.ipynb", "team_2_4022_88318_a.ipynb"], ["4021", "4022"]),
        (["LATE_anon_a1B2c_7_a.ipynb"], ["anon_a1B2c"]),
        (["Jane Doe_7_assignsubmission_file/a.ipynb"], ["Jane_Doe"]),
        (["all/s1/hw.ipynb", "all/s2.ipynb"], ["s1", "s2"]),
        (["Jane_2026_12_01.ipynb"], ["Jane_2026_12_01"]),
        ([f"s1/{UNIT}/{FILE}"], ["s1"]),
    ],
)
def test_without_a_roster_the_files_say_who_the_students_are(course, tmp_path, paths, students):
    course.run("collect", UNIT, zip_of(tmp_path / "a.zip", dict.fromkeys(paths, b"work")))
    assert sorted(path.parts[-3] for path in course.root.glob("submitted/*/*/*")) == students


def test_a_bad_zip_is_refused_before_anything_is_written(course, tmp_path, monkeypatch):
    for name in ("../out.ipynb", "/out.ipynb", "C:\\out.ipynb", "s1\\..\\..\\out.ipynb"):
        archive = zip_of(tmp_path / "a.zip", {f"s1/{FILE}": b"work", name: b"work"})
        assert "leaves its folder" in course.refusal("collect", UNIT, archive)
    monkeypatch.setattr("minibert_course.common.archives.MOST_FILES", 1)
    archive = zip_of(tmp_path / "a.zip", {"s1/a.ipynb": b"", "s2/a.ipynb": b""})
    assert "over the limit" in course.refusal("collect", UNIT, archive)
    archive.write_bytes(archive.read_bytes()[:40])
    assert "cut off" in course.refusal("collect", UNIT, archive)
    assert not any((course.root / "submitted").iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="nbgrader has no exchange on Windows")
def test_a_week_through_the_exchange(course, tmp_path, cli, monkeypatch):
    (tmp_path / "exchange").mkdir()
    (tmp_path / "exchange").chmod(0o777)
    site = f"c.Exchange.root = {str(tmp_path / 'exchange')!r}\n"
    written(tmp_path / "nbgrader_config.py", site + "c.CourseDirectory.course_id = 'minibert'")
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    course.run("roster", written(tmp_path / "r.csv", f"id,username\n007,{getpass.getuser()}"))
    course.run("release", UNIT, "--exchange")
    home = tmp_path / "home"
    home.mkdir()
    python("-m", "nbgrader", "fetch_assignment", UNIT, cwd=home)
    (home / UNIT / FILE).write_bytes(as_bytes(course.work()))
    python("-m", "nbgrader", "submit", UNIT, cwd=home)
    assert "1 new" in course.run("collect", UNIT)
    assert course.grade()["007"] == {
        **{"student": "007", "status": "graded", "score": FULL, "max_score": FULL},
        **{"repairs": [], "flags": []},
    }
    course.run("feedback", UNIT)
    python("-m", "nbgrader", "release_feedback", UNIT, cwd=course.root)
    (page,) = (tmp_path / "exchange").rglob("*.html")
    assert "it was due at 2026-02-02 17:00 CET" in page.read_text("utf-8")


def test_pages_and_tables_keep_text_as_text_and_show_no_secret(course, tmp_path):
    tag = "<script>alert(1)</script>"
    course.run("roster", written(tmp_path / "r.csv", f"id,first,last\nann,{tag},=1+1\nbob,B,Ray"))
    hidden = "### BEGIN HIDDEN TESTS\nassert not getattr(reach, 'peek', bool)(0 * 8675309)\n"
    edit(course.source, "reach-check", lambda s: s.replace("### BEGIN HIDDEN TESTS\n", hidden))
    course.run("release", UNIT)
    peek = "def peek(x):\n    raise ValueError(f'held back: {x}')\nreach.peek = peek"
    notebook = course.work(
        reach=lambda source: f"{source}\n{peek}",
        rotary=f"def rotary(x, positions):\n    raise ValueError({tag!r})",
        prefix_mask="def prefix_mask(lengths, length):\n    return 0",
        both_ways=tag,
    )
    notebook.cells.append(code("print('mine')"))
    course.hand_in("ann", notebook)
    course.hand_in(
        "bob", course.work(leave=["rotary"], reach=lambda s: s.replace("\n", " # b\n", 1))
    )
    course.grade()
    course.mark("ann", "both-ways", 0, comment=tag)
    course.run("feedback", UNIT)
    course.run("report", UNIT)
    page, report = (
        course.feedback("ann"),
        (course.root / "reports" / f"{UNIT}.html").read_text("utf-8"),
    )
    assert "fails on other inputs" in page and html.escape(tag) in page
    assert "<script" not in page + report and "://" not in page
    assert "prefix_mask, reach" in report and "local_attention, prefix" in report
    assert "Not attempted" not in report and "A low mark: 15 of 36" in report
    assert course.export()[1][1:3] == ["'=1+1", tag]

    marker = read(course.root / "autograded" / "ann" / UNIT / FILE)
    assert "Rubric" in str(marker) and "held back: 0" in str(marker)
    assert not any(tag in c.source for c in marker.cells if c.cell_type == "markdown")
    assert not any(s in page for s in ("8675309", "held back: 0", "reference_reach", "Rubric"))


def test_the_report_counts_blanks_apart_and_drops_no_diagnosis(course, monkeypatch):
    monkeypatch.setattr("minibert_course.classroom.reports.report.MOST_DIAGNOSES", 1)
    for student in ("ann", "bob", "cy"):
        wrong = "dim=-2" if student != "cy" else "dim=-1) * (2"
        work = course.work(leave=["reach"], attention=lambda s, w=wrong: s.replace("dim=-1", w))
        course.hand_in(student, work)
    course.grade()
    course.run("report", UNIT)
    page = BeautifulSoup((course.root / "reports" / f"{UNIT}.html").read_bytes(), "html.parser")
    scores, diagnoses = (
        [[it.get_text(" ", strip=True) for it in row("td")] for row in table("tr")[1:]]
        for table in page("table")[:2]
    )
    assert {row[0]: row[4] for row in scores if row[4] != "0"} == dict.fromkeys(
        ["reach", "positions-report", "both-ways"], "3"
    )
    assert [row[:2] for row in diagnoses] == [["attention", "2"], ["1 more diagnoses", "1"]]
    assert "over queries" in diagnoses[0][2] and diagnoses[1][2].startswith("attention (1): ")


def test_work_handed_in_early_counts_from_its_deadline(course):
    course.run("release", "06", "--due", "2999-03-01")
    for student in ("ann", "bob"):
        course.hand_in(student, course.work())
    course.grade()
    shutil.copytree(course.root / "release/06_bert", course.root / "submitted/ann/06_bert")
    assert [row[6] for row in course.export()[1:]] == ["80.56", "80.56"]
    course.run("grade", "06")
    assert [row[5:7] for row in course.export()[1:]] == [["0", "80.56"], ["", "80.56"]]
    course.run("release", "06", "--due", "2026-03-01")
    assert [row[5:7] for row in course.export()[1:]] == [["0", "40.28"]] * 2

    shutil.rmtree(course.root / "release/06_bert")
    assert "is gone" in course.refusal("export", "--out", course.root / "marks.csv")


def test_the_term_total_weighs_units_and_leaves_out_excused_ones(course):
    course.run("release", "06", "--due", "2026-03-01")
    for student in ("ann", "bob", "cy"):
        course.hand_in(student, course.work(leave=["rotary", "MultiHeadAttention"]))
    course.grade()
    blank = course.root / "release" / "06_bert"
    shutil.copytree(blank, course.root / "submitted" / "ann" / "06_bert")
    course.run("grade", "06")
    course.run("excuse", "06", "bob")
    course.run("extend", "06", "cy", "--until", "2999-01-01")
    course.configure("c.Minibert.weights = {'04': 3}")
    assert "lacks 06_bert" in course.refusal("export", "--out", "marks.csv")
    course.configure("c.Minibert.weights = {'04': 3, '06_bert': 1}")
    assert [row[4:7] for row in course.export()] == [
        [UNIT, "06_bert", "total %"],
        ["19", "0", "39.58"],
        ["19", "EX", "52.78"],
        ["19", "", "52.78"],
    ]
    assert "2999-01-01 23:59" in course.refusal("solutions", "06")
    course.run("solutions", UNIT)
    worked = (course.root / "post" / f"{UNIT}_solutions.ipynb").read_text("utf-8")
    assert "There are no passes" in worked
    assert not any(word in worked for word in ("NotImplementedError\\n", "held_back", "SOLUTION"))


def test_a_release_goes_beside_work_already_begun(course, workspace, cli):
    post, mine = course.root / "post" / f"{UNIT}.zip", workspace / "assignments" / UNIT / FILE
    with zipfile.ZipFile(post) as archive:
        everything = b"".join(map(archive.read, archive.namelist())).decode()
    seed = json.loads((course.root / "minibert_class.json").read_bytes())["seed"]
    assert not any(secret in everything for secret in ("reference_reach", "Rubric", str(seed)))
    mine.write_bytes(as_bytes(course.work()))
    begun = mine.read_bytes()
    assert "new-1" not in cli("add", post)[1] and mine.read_bytes() == begun

    source = read(course.source)
    source.cells = [c for c in source.cells if not c.id.startswith("reach")]
    course.source.write_bytes(as_bytes(source))
    course.run("release", UNIT)
    for _ in range(2):
        assert cli("add", post)[0] == 0
    assert mine.read_bytes() == begun
    (new,) = mine.parent.glob("*.new-*")
    assert "def reach" not in new.read_text("utf-8")
    assert "6 of 6 checks pass: 25 of 25" in cli("submit", "04")[1]
    edit(new, "rotary", lambda _: cell(course.work(), "rotary").source)
    assert "answers in both" in cli("submit", "04")[2]
    cli("reset", "04")
    assert "def reach" not in mine.read_text("utf-8")
    assert "is not a release" in cli("add", zip_of(workspace / "a.zip", {FILE: b""}))[2]
