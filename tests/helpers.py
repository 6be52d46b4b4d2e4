"""What tests in several folders share."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[1]
FIRST_ENVIRONMENT = dict(os.environ)
HUB_REFUSED = "the Hub did not give"
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
SMALL = ["--width", "32", "--heads", "2", "--layers", "1", "--vocab", "300", "--length", "16"]


def run(*command, **options):
    """Run a command that must succeed, and give its stdout."""
    done = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", errors="replace", **options
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)


def read(path):
    return nbformat.read(path, as_version=4)


def cell(notebook, cell_id):
    return next(cell for cell in notebook.cells if cell.id == cell_id)


def edit(path, cell_id, change):
    notebook = read(path)
    target = cell(notebook, cell_id)
    target.source = change(target.source)
    nbformat.write(notebook, path)


def answer_cells(notebook):
    tagged = [(cell, cell.metadata.get("nbgrader", {})) for cell in notebook.cells]
    return [cell for cell, tag in tagged if tag.get("solution") and not tag.get("grade")]


def solve(path, unit, *, leave=()):
    """Type the course's answers into a student's notebook."""
    notebook = read(path)
    for answer in answer_cells(read(ROOT / unit.assignment)):
        if answer.id not in leave:
            cell(notebook, answer.id).source = answer.source
    nbformat.write(notebook, path)
