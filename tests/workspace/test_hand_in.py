"""The hand-in cell where no JupyterLab answers, and what the start page says of its file."""

import errno
import os
import re
from unittest.mock import Mock

import nbclient
import nbformat
import pytest

from classes import code
from helpers import cell, edit, read
from minibert.errors import MinibertError
from minibert_course import notebook as course
from minibert_course.common.syllabus import find_work
from minibert_course.workspace import clean_assignment, front_end, hand_in
from minibert_course.workspace.ledger import Ledger

CAPSTONE, REPORT = find_work("capstone"), "capstone-report"


@pytest.fixture
def workspace(tmp_path):
    """With the capstone alone, since handing that in runs nothing."""
    (tmp_path / CAPSTONE.assignment).parent.mkdir(parents=True)
    (tmp_path / CAPSTONE.assignment).write_bytes(clean_assignment(tmp_path, CAPSTONE))
    with Ledger.opened(tmp_path):
        pass
    return tmp_path


@pytest.fixture
def path(workspace, monkeypatch):
    monkeypatch.chdir(workspace / CAPSTONE.assignment.parent)
    monkeypatch.delenv("JPY_SESSION_NAME", raising=False)
    edit(workspace / CAPSTONE.assignment, REPORT, lambda _: "Saved words.")
    return workspace / CAPSTONE.assignment


@pytest.fixture
def file(workspace):
    return workspace / "hand_in" / CAPSTONE.name / CAPSTONE.assignment.name


@pytest.fixture
def editor(monkeypatch):
    """One that runs no script, like VS Code. `act` is what its user does on seeing the token."""

    def arrange(act):
        def display(output, display_id):
            if output.data.startswith("<p"):
                act(re.search(r"hand-in-\w+", output.data)[0])
            return Mock()

        monkeypatch.setattr(front_end, "_in_an_editor", lambda: True)
        monkeypatch.setattr(front_end, "display", display)
        monkeypatch.setattr(front_end, "SECONDS_FOR_A_SAVE", 0.3)

    return arrange


def test_a_save_by_hand_is_taken_from_whichever_file_it_went_to(path, file, editor):
    def save_as(token):
        notebook = read(path)
        cell(notebook, REPORT).source = "Newer words."
        notebook.cells[-1].outputs = [nbformat.v4.new_output("stream", text=token)]
        nbformat.write(notebook, path.with_stem("mine"))

    path.with_stem("mine").write_bytes(path.read_bytes())
    editor(save_as)
    course.hand_in("capstone")
    assert cell(read(file), REPORT).source == "Newer words."


@pytest.mark.parametrize("saved", ["not", "by another window", "in part"])
def test_with_no_save_nothing_is_handed_in(path, file, editor, saved):
    acts = {
        "not": lambda token: None,
        "by another window": lambda token: edit(path, REPORT, lambda _: "Older words."),
        "in part": lambda token: path.write_text(f'{{"cells": ["{token}'),
    }
    editor(acts[saved])
    with pytest.raises(MinibertError, match=r"Nothing was handed in.*Ctrl\+S"):
        course.hand_in("capstone")
    assert not file.exists()


def test_with_no_editor_an_answer_that_was_run_must_be_in_the_file(path, file, warm_kernels):
    answer = "def my_experiment():\n    return 'newer'"
    cells = ["from minibert_course import notebook as course", answer, 'course.hand_in("capstone")']
    notebook = nbformat.v4.new_notebook(cells=list(map(code, cells)))
    with pytest.raises(nbclient.exceptions.CellExecutionError, match="not hold the my_experiment"):
        nbclient.execute(notebook, cwd=str(path.parent), startup_timeout=600)
    assert not file.exists()
    edit(path, "my_experiment", lambda _: answer)
    nbclient.execute(notebook, cwd=str(path.parent), startup_timeout=600)
    assert cell(read(file), "my_experiment").source == answer


def test_the_report_is_of_the_file_though_a_save_comes_during_the_checks(path, file, monkeypatch):
    def check_and_save(notebook, check=hand_in.check_notebook):
        report = check(notebook)
        edit(path, "capstone-proposal", lambda _: "A late proposal.")
        return report

    monkeypatch.setattr(hand_in, "check_notebook", check_and_save)
    receipt = hand_in.submit(path, CAPSTONE, file.parents[1])
    assert cell(read(file), "capstone-proposal").source == "A late proposal."
    assert receipt.report.unanswered == []


def test_on_a_full_disk_the_cell_says_so_and_the_earlier_file_stays(path, file, monkeypatch):
    course.hand_in("capstone")
    earlier = file.read_bytes()
    edit(path, REPORT, lambda _: "Later words.")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(MinibertError, match=r"Nothing was handed in.*No space left"):
        course.hand_in("capstone")
    assert file.read_bytes() == earlier


def test_an_exchange_that_fails_in_silence_gets_a_message(path, file, monkeypatch):
    monkeypatch.setattr(hand_in, "_exchange_course", lambda: "nlp")
    killed = Mock(run=lambda *_, **__: Mock(returncode=-9, stderr=""))
    monkeypatch.setattr(hand_in, "subprocess", killed)
    with pytest.raises(MinibertError, match=r"did not take it.*Your work is in"):
        course.hand_in("capstone")
    assert file.is_file()


def test_the_start_page_tells_a_current_file_from_an_old_or_a_lost_one(path, file):
    def said():
        return re.findall(r"hand-in file [\w ]+", course.progress().data)

    course.hand_in("capstone")
    notebook = read(path)  # running it, and the empty cell that Shift+Enter adds, change nothing
    notebook.cells[-1].execution_count = 7
    notebook.cells.append(code(""))
    nbformat.write(notebook, path)
    assert said() == ["hand-in file made"]
    edit(path, REPORT, lambda _: "Later words.")
    assert said() == ["hand-in file out of date"]
    course.hand_in("capstone")
    assert said() == ["hand-in file made"]
    file.write_bytes(file.read_bytes()[:500])
    assert said() == ["hand-in file out of date"]
    file.unlink()
    assert said() == []
