"""nbgrader's own commands in a class folder: each does what ours does, or refuses."""

import csv
import subprocess
import sys

from classes import FILE, FULL, UNIT, code
from helpers import edit, read

HELD_BACK = "assert not hasattr(reach, 'odd'), 'the input 8675309'\n### END"


def nbgrader(course, *arguments):
    command = [sys.executable, "-m", "nbgrader", *arguments]
    done = subprocess.run(command, cwd=course.root, capture_output=True, encoding="utf-8")
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


def test_generate_autograde_feedback_solution_and_export(course, tmp_path):
    released = (course.root / "release" / UNIT / FILE).read_bytes()
    edit(course.source, "reach-check", lambda s: s.replace("HIDDEN", "HIDEN"))
    status, said = nbgrader(course, "generate_assignment", UNIT, "--force")
    assert status == 1 and "mistyped marker" in said
    assert (course.root / "release" / UNIT / FILE).read_bytes() == released
    edit(course.source, "reach-check", lambda s: s.replace("HIDEN", "HIDDEN"))
    edit(course.source, "reach-check", lambda s: s.replace("### END", HELD_BACK))
    assert nbgrader(course, "generate_assignment", UNIT)[0] == 0

    work = course.work(reach=lambda source: f"{source}\nreach.odd = True")
    work.cells.insert(3, code(f"open({str(tmp_path / 'outside')!r}, 'w').close()"))
    work.cells.append(work.cells[5])  # a cell twice, at which nbgrader gives up on the class
    course.hand_in("ann", work)
    course.hand_in("bob", course.work(both_ways="At once."))
    assert nbgrader(course, "autograde", UNIT, "--force")[0] == 0
    assert course.totals() == {"ann": str(FULL - 4), "bob": ""}
    assert not (tmp_path / "outside").exists()

    assert nbgrader(course, "generate_feedback", UNIT, "--force")[0] == 0
    given = [path for path in (course.root / "feedback").rglob("*") if path.is_file()]
    assert [path.name for path in given] == [f"{UNIT}.html"] * 2
    assert "other inputs" in course.feedback("ann") and "8675309" not in course.feedback("ann")

    assert nbgrader(course, "generate_solution", UNIT)[0] == 0
    assert "8675309" not in str(read(course.root / "post" / f"{UNIT}_solutions.ipynb"))
    assert not (course.root / "solution").exists()

    course.run("roster", _written(tmp_path / "r.csv", 'id,name\ncy,"Wu, Jr., Cy"'))
    course.run("excuse", UNIT, "cy")
    assert "No mark in 04_attention for bob" in nbgrader(course, "export")[1]
    with (course.root / "grades.csv").open(encoding="utf-8") as file:
        scores = {row["student_id"]: row["score"] for row in csv.DictReader(file)}
    assert scores == {"ann": "25.0", "bob": "", "cy": "EX"}


def _written(path, text):
    path.write_text(text, "utf-8")
    return path


def test_zip_collect_refuses(course):
    (course.root / "downloaded" / UNIT / "archive").mkdir(parents=True)
    status, said = nbgrader(course, "zip_collect", UNIT)
    assert status == 1 and "minibert class collect" in said


def test_the_exchange_gets_what_was_released_and_not_what_was_typed_there(course, tmp_path):
    (exchange := tmp_path / "exchange").mkdir()
    exchange.chmod(0o777)
    course.configure(f"c.Exchange.root = {str(exchange)!r}")
    edit(course.root / "release" / UNIT / FILE, "reach", lambda _: "tried = 'a solution'")
    assert nbgrader(course, "release_assignment", UNIT)[0] == 0
    assert "tried" not in str(read(exchange / "minibert" / "outbound" / UNIT / FILE))

    course.run("roster", _written(tmp_path / "r.csv", "id,username\n007,jdoe"))
    sent = exchange / "minibert" / "inbound" / f"jdoe+{UNIT}+2026-02-01 10:00:00.000000 UTC+abc"
    sent.mkdir()
    (sent / FILE).write_text("work")
    assert nbgrader(course, "collect", UNIT)[0] == 0
    assert [path.name for path in (course.root / "submitted").iterdir()] == ["007"]
