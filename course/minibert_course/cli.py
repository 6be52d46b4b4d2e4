"""The `minibert` command. Commands import what they need when they run, so --help is instant."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import minibert.cli
from minibert.cli import AsJson, new_app, run_app
from minibert_course import workspace
from minibert_course.lab import open_lab, put_commands_on_path
from minibert_course.syllabus import find_unit

UnitName = Annotated[str, Argument(metavar="UNIT", help="A name (04_attention) or number (04).")]
WorkspaceFolder = Annotated[Path, Argument(metavar="DIR", help="The workspace.")]
ClassFolder = Annotated[Path, Argument(metavar="DIR", help="The class folder.")]

app = new_app("A course on BERT: read the paper, build it by hand, test its claims.")
class_app = new_app("For instructors: run a class with nbgrader.")


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context,
    folder: Annotated[str, Argument(metavar="[DIR]", help="Default: this workspace.")] = "",
) -> None:
    """Open JupyterLab on a workspace, making it if need be.

    Any options, such as --no-browser or --port=9000, go to JupyterLab.
    """
    options = list(context.args)
    if folder.startswith("-"):
        folder, options = "", [folder, *options]
    root = Path(folder or workspace.enclosing() or "workspace")
    workspace.init(root)
    open_lab(root, options)


@app.command()
def init(folder: WorkspaceFolder) -> None:
    """Make a workspace, or add the files that one lacks."""
    added = workspace.init(folder)
    print(f"Added {len(added)} notebooks to {folder}." if added else f"{folder} is complete.")
    print(f'Open it with: minibert lab "{folder}"')


@app.command()
def doctor() -> None:
    """Report versions, device, data and models, and any gaps."""
    from minibert_course.doctor import examine

    levels = set()
    for finding in examine():
        print(f"{finding.level:8}{finding.text}", flush=True)
        levels.add(finding.level)
    raise typer.Exit(int("problem" in levels))


@app.command()
def check(notebook: Annotated[Path, Argument(help="An assignment's .ipynb file.")]) -> None:
    """Run an assignment's visible checks in a clean kernel.

    Exits with 1 if any fails.
    """
    from minibert_course.grading.checking import check_notebook

    report = check_notebook(notebook)
    print(report)
    raise typer.Exit(0 if report.passed else 1)


@app.command()
def submit(unit: UnitName) -> None:
    """Check an assignment, and make the file to hand in."""
    from minibert_course.grading import hand_in

    root, found = workspace.current(), find_unit(unit)
    receipt = hand_in.submit(root / found.assignment, found, root / "hand_in")
    print(receipt.report)
    print(receipt.next_step)


@app.command()
def reset(unit: UnitName) -> None:
    """Get a clean assignment. The old one is kept beside it."""
    found = find_unit(unit)
    kept = workspace.reset(workspace.current(), found)
    print(f"{found.assignment} is clean." + (f" Your old copy is {kept.name}." if kept else ""))
    print("If it is open in JupyterLab, choose File > Reload Notebook from Disk.")


@class_app.command("init")
def class_init(folder: ClassFolder) -> None:
    """Make an nbgrader course folder, or add what one lacks."""
    from minibert_course.grading import classroom

    added = classroom.init(folder)
    print(f"Added {len(added)} files to {folder}. It holds the solutions: keep it private.")


@class_app.command("release")
def class_release(folder: ClassFolder, unit: UnitName) -> None:
    """Write the students' version of an assignment.

    Refuses a notebook that would leak a solution or a hidden test.
    """
    from minibert_course.grading import classroom

    name = find_unit(unit).name
    print(f"Give students {classroom.release(folder, name)}")
    print(f"Put each one's work in {Path(folder, 'submitted', 'STUDENT', name, name)}.ipynb")


@class_app.command("grade")
def class_grade(
    folder: ClassFolder,
    unit: UnitName,
    student: Annotated[str | None, Option(metavar="ID", help="Grade only this student.")] = None,
    as_json: AsJson = False,
) -> None:
    """Autograde the notebooks in DIR/submitted."""
    from minibert_course.grading import classroom

    marks = classroom.grade(folder, find_unit(unit).name, student=student)
    print(json.dumps([asdict(mark) for mark in marks]) if as_json else "\n".join(map(str, marks)))


app.registered_commands += minibert.cli.app.registered_commands
app.add_typer(class_app, name="class")


def main() -> None:
    os.environ.setdefault("PYTHONUTF8", "1")  # for the kernels that we start, in any locale
    put_commands_on_path()
    run_app(app)
