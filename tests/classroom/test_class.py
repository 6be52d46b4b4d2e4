import json
import os
import shutil
import zipfile

import nbformat
import pytest
from nbgrader.api import Gradebook

from classes import stock_config
from helpers import ROOT, cell, edit, python, read, solve
from minibert_course.common.syllabus import find_unit, units

UNIT = find_unit("04")


@pytest.fixture
def folder(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("MINIBERT_CLASS_SEED", "0")  # so that the class's own is undone afterwards
    assert cli("class", "init", tmp_path / "été class")[0] == 0
    return tmp_path / "été class"


def notebook_in(step, unit=UNIT):
    return step / unit.name / unit.assignment.name


def hand_in(folder, student, unit=UNIT, *, original=None):
    path = notebook_in(folder / "submitted" / student, unit)
    path.parent.mkdir(parents=True)
    return shutil.copyfile(original or notebook_in(folder / "release", unit), path)


def autograded_points(unit):
    tags = [cell.metadata.get("nbgrader", {}) for cell in read(ROOT / unit.assignment).cells]
    return sum(tag["points"] for tag in tags if tag.get("grade") and not tag["solution"])


# The capstone has no autograded marks. test_capstone.py takes it through both graders.
@pytest.mark.parametrize("unit", [u for u in units() if u.number], ids=lambda unit: unit.name)
def test_both_graders_give_solved_work_all_marks_and_blank_work_none(
    folder, workspace, cli, unit, warm_kernels
):
    assert cli("class", "release", folder, unit.name)[0] == 0
    solve(hand_in(folder, "solved", unit, original=workspace / unit.assignment), unit)
    hand_in(folder, "blank", unit)
    environment = {k: v for k, v in os.environ.items() if k != "MINIBERT_PROFILE"}
    with stock_config(folder):
        python("-m", "nbgrader", "autograde", unit.name, cwd=folder, env=environment)
    with Gradebook(f"sqlite:///{folder / 'gradebook.db'}", "minibert") as gradebook:
        solved, blank = (gradebook.find_submission(unit.name, name) for name in ("solved", "blank"))
        assert solved.code_score == solved.max_code_score == autograded_points(unit) > 0
        assert blank.score == 0
    graded = read(notebook_in(folder / "autograded" / "blank", unit))
    errors = [
        out for c in graded.cells for out in c.get("outputs", []) if out.output_type == "error"
    ]
    assert {len(error.traceback) for error in errors} == {1}  # a sentence each, and no traceback
    assert not list((folder / "autograded").rglob("models"))  # no long run was repeated
    marks = json.loads(cli("class", "grade", folder, unit.name, "--json", "--jobs=1")[1])
    assert [(m["status"], m["score"] / m["max_score"]) for m in marks] == [
        ("graded", 0),
        ("graded", 1),
    ]


def replacing(old, new):
    return lambda source: source.replace(old, new)


@pytest.mark.parametrize(
    ("cell_id", "change", "message"),
    [
        ("rotary-check", replacing("BEGIN HIDDEN TESTS", "BEGIN HIDDEN TEST"), "do not pair up"),
        ("rotary-check", replacing("HIDDEN TESTS", "HIDEN TESTS"), "mistyped marker"),
        ("rotary-check", replacing("HIDDEN TESTS", "hidden tests"), "mistyped marker"),
        (
            "rotary-check",
            lambda s: "\n".join(x for x in s.split("\n") if "###" not in x),
            "held-back",
        ),
        ("rotary", replacing("### END SOLUTION", ""), "do not pair up"),
        (
            "rotary-task",
            lambda s: s + "\n### BEGIN SOLUTION\nx\n### END SOLUTION",
            "non-solution cell",
        ),
        (
            "reach-demo",
            lambda _: cell(read(ROOT / UNIT.assignment), "reach").source.replace("SOLUTION", ""),
            "unmarked copy",
        ),
    ],
)
def test_release_refuses_a_leak(folder, cli, cell_id, change, message):
    edit(notebook_in(folder / "source"), cell_id, change)
    code, _, err = cli("class", "release", folder, "04")
    assert code == 1 and message in err
    assert not (folder / "release").exists()


@pytest.mark.parametrize(
    ("cell_id", "change", "message"),
    [
        ("attention", replacing("dim=-1", "dim=-2"), "its solution fails attention-check"),
        ("reach-check", lambda _: "assert callable(reach)", "a blank notebook passes reach-check"),
    ],
)
def test_release_refuses_a_test_that_marks_wrongly(folder, cli, cell_id, change, message):
    edit(notebook_in(folder / "source"), cell_id, change)
    code, _, err = cli("class", "release", folder, "04")
    assert code == 1 and message in err
    assert not (folder / "release").exists()


def test_release_refuses_stray_files_but_takes_handouts(folder, cli):
    beside = notebook_in(folder / "source").parent
    for name in ("files/data.csv", "hand_in/solved.txt", "answers.py"):
        (beside / name).parent.mkdir(exist_ok=True)
        (beside / name).write_text("text")
    assert "answers.py" in cli("class", "release", folder, "04")[2]
    (beside / "answers.py").unlink()
    assert cli("class", "release", folder, "04")[0] == 0
    released = {path.name for path in (folder / "release").rglob("*") if path.is_file()}
    checks = {path.name for path in (beside / "checks").iterdir()}
    assert released == {"data.csv", UNIT.assignment.name, "released.json", *checks}
    assert "unit04_attention.py" in checks and "unit06_bert.py" not in checks


def test_a_release_has_only_what_may_go_out(folder, cli, tmp_path):
    source = read(path := notebook_in(folder / "source"))
    secret, shown = ({"image/png": data} for data in ("U0VDUkVU", "U0hPV04="))
    answer, task = cell(source, "both-ways"), cell(source, "explain-task")
    answer.source = answer.source.replace("### END", "![](attachment:a.png)\n### END")
    task.source += "\n![](attachment:the%20task.png)"
    answer.attachments, task.attachments = {"a.png": secret}, {"the task.png": shown, "the": secret}
    source.metadata.widgets = cell(source, "reach").metadata.history = {"state": secret}
    nbformat.write(source, path)
    assert cli("class", "release", folder, "04")[0] == 0
    assert cli("class", "bundle", folder, "--out", tmp_path / "bundle.zip")[0] == 0
    for archive in map(
        zipfile.ZipFile, (folder / "post/04_attention.zip", tmp_path / "bundle.zip")
    ):
        everything = b"".join(
            archive.read(name) for name in archive.namelist() if "04_" in name or "released" in name
        )
        assert b"U0hPV04=" in everything and b"U0VDUkVU" not in everything
    assert "U0VDUkVU" not in notebook_in(folder / "release").read_text("utf-8")
    assert cli("class", "solutions", folder, "04")[0] == 0
    worked = read(folder / "post/04_attention_solutions.ipynb")
    assert cell(worked, "both-ways").attachments == {"a.png": secret}


@pytest.mark.parametrize("name", ["files/mine.ipynb", "checks/mine.py", "files/.env", "files/seed"])
def test_release_refuses_a_secret_among_the_files_beside_it(folder, cli, name):
    source = read(path := notebook_in(folder / "source"))
    solved = cell(source, "rotary").source.replace("SOLUTION", "")
    contents = {
        "files/mine.ipynb": json.dumps({"cells": [{"source": solved.splitlines(True)}]}),
        "files/seed": (folder / "minibert_class.json").read_text(),
        "files/.env": "",
    }
    (path.parent / "files").mkdir()
    (path.parent / name).write_text(contents.get(name, solved))
    assert str(path.parent / name) in cli("class", "release", folder, "04")[2]
    assert not (folder / "release").exists()


def test_a_class_keeps_its_checks_until_it_asks_for_the_new_ones(folder, cli):
    ours = notebook_in(folder / "source").parent / "checks" / "trial.py"
    today = ours.read_bytes()
    ours.write_bytes(today + b"# of an earlier version\n")
    released = folder / "release" / UNIT.name / "checks" / "trial.py"
    assert "--new-checks" in cli("class", "release", folder, "04")[1]
    assert released.read_bytes() == ours.read_bytes() != today
    assert "--new-checks" not in cli("class", "release", folder, "04", "--new-checks")[1]
    assert released.read_bytes() == ours.read_bytes() == today
    (kept,) = (folder / "earlier").rglob("trial.py")
    assert kept.read_bytes().endswith(b"earlier version\n")


def test_init_keeps_edits_and_each_class_has_its_own_seed(folder, cli, tmp_path):
    notebook_in(folder / "source").write_text("edited")
    settings = (folder / "minibert_class.json").read_text()
    assert "Added 0 " in cli("class", "init", folder)[1]
    assert notebook_in(folder / "source").read_text() == "edited"
    cli("class", "init", tmp_path / "other")
    assert (tmp_path / "other" / "minibert_class.json").read_text() != settings
    cli("class", "grade", folder, "06")
    assert os.environ["MINIBERT_CLASS_SEED"] == str(json.loads(settings)["seed"])


def test_commands_out_of_order_say_what_comes_first(folder, cli, tmp_path):
    assert "minibert class init" in cli("class", "release", tmp_path, "04")[2]
    assert "minibert class release" in cli("class", "grade", folder, "04")[2]
    assert "No unit has been released" in cli("class", "export", folder, "--out", "a.csv")[2]


def test_a_mistake_in_the_config_is_named(folder, cli):
    (folder / "nbgrader_config.py").write_text("c = get_config()\nc.Minibert.memory_mb = 'much'")
    code, _, err = cli("class", "grade", folder, "04")
    assert code == 1 and "nbgrader_config.py has a mistake" in err and "memory_mb" in err
