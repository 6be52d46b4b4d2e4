"""Running a notebook's visible checks from a clean kernel, as the grader will."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from nbgrader.utils import compute_checksum, is_grade, is_solution

from minibert.errors import MinibertError
from minibert_course.files import read_notebook
from minibert_course.grading.release import without_outputs

SECONDS_PER_CELL = 60
CHECK_SUFFIX = "-check"
START_AGAIN = "Get a clean copy with `minibert reset`, and paste your answers into it."


@dataclass(frozen=True)
class Outcome:
    exercise: str
    points: float
    failure: str | None


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    unanswered: list[str]  # cells that a person marks

    @property
    def passed(self) -> bool:
        return not any(outcome.failure for outcome in self.outcomes)

    def __str__(self) -> str:
        lines = [
            f"FAILED  {o.exercise}: {o.failure}" if o.failure else f"passed  {o.exercise}"
            for o in self.outcomes
        ]
        lines += [
            f"EMPTY   {name}: this written answer is not there yet." for name in self.unanswered
        ]
        good = [outcome for outcome in self.outcomes if not outcome.failure]
        earned, most = (sum(o.points for o in group) for group in (good, self.outcomes))
        total = f"{len(good)} of {len(self.outcomes)} checks pass: {earned:g} of {most:g} points."
        return "\n".join([*lines, f"{total} The grader also tries other inputs."])


def check_notebook(path: Path) -> Report:
    """Run a copy of the notebook from top to bottom. The file itself is not changed."""
    notebook = without_outputs(read_notebook(path))
    tests = [cell for cell in notebook.cells if is_grade(cell) and not is_solution(cell)]
    if not tests:
        raise MinibertError(f"{path} has no checks. Give a notebook from the assignments folder.")
    _run(notebook, path.parent)
    written = [cell for cell in notebook.cells if is_grade(cell) and is_solution(cell)]
    return Report(
        [_outcome(cell) for cell in tests] + _damage(notebook),
        [_id(c) for c in written if c.metadata.nbgrader.get("checksum") == compute_checksum(c)],
    )


def _run(notebook: NotebookNode, folder: Path) -> None:
    started: list[NotebookNode] = []
    client = NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=SECONDS_PER_CELL,
        interrupt_on_timeout=True,
        allow_errors=True,
        skip_cells_with_tag="",
        resources={"metadata": {"path": str(folder)}},
        extra_arguments=["--log-level=ERROR"],
        on_cell_execute=lambda cell, cell_index: started.append(cell),
    )
    try:
        client.execute(env=os.environ | {"NBGRADER_EXECUTION": "validate"})
    except (DeadKernelError, CellTimeoutError) as error:
        first_line = started[-1].source.strip().splitlines()[0] if started else ""
        raise MinibertError(
            f"Python stopped in or just before the cell that begins {first_line!r}. Look there "
            "for exit(), an endless loop or a huge tensor: the grader would stop too."
        ) from error


def _outcome(cell: NotebookNode) -> Outcome:
    error = next((out for out in cell.get("outputs", []) if out.output_type == "error"), None)
    if error is None:
        failure = None if cell.get("execution_count") else f"its check did not run. {START_AGAIN}"
    elif error.ename == "KeyboardInterrupt":
        failure = f"it was stopped after {SECONDS_PER_CELL} seconds. Look for an endless loop."
    else:
        failure = error.evalue if error.ename == "CheckFailed" else f"{error.ename}: {error.evalue}"
    return Outcome(_id(cell).removesuffix(CHECK_SUFFIX), cell.metadata.nbgrader.points, failure)


def _damage(notebook: NotebookNode) -> list[Outcome]:
    """Missing and doubled cells, which would cost marks however good the answers are."""
    counts = Counter(_id(cell) for cell in notebook.cells if _id(cell))
    answers = [_id(cell) for cell in notebook.cells if is_solution(cell) and not is_grade(cell)]
    lost = [name for name in answers if name + CHECK_SUFFIX not in counts]
    doubled = [name for name, count in counts.items() if count > 1]
    return [Outcome(name, 0, f"its check cell is missing. {START_AGAIN}") for name in lost] + [
        Outcome(name, 0, f"this cell was copied or split. {START_AGAIN}") for name in doubled
    ]


def _id(cell: NotebookNode) -> str:
    return cell.metadata.get("nbgrader", {}).get("grade_id", "")
