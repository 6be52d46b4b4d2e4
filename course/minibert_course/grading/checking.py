"""Running a notebook's visible checks, rebuilt and limited as the grader will."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from minibert.errors import MinibertError
from minibert_course import pinned_checks, workspace
from minibert_course.files import bundled, course_file, read_notebook, require_notebook
from minibert_course.grading.archives import entry
from minibert_course.grading.doubts import doubts_about
from minibert_course.grading.kernels import sandbox
from minibert_course.grading.kernels.kernel import Limits
from minibert_course.grading.kernels.launcher import Launcher
from minibert_course.grading.marking import run_visible
from minibert_course.grading.rebuild import Rebuilt, rebuild
from minibert_course.grading.recognition import label, role
from minibert_course.grading.release import student_version
from minibert_course.grading.submission import read_cells
from minibert_course.logs.answers import open_log, reading_of
from minibert_course.logs.findings import as_lines
from minibert_course.logs.notebooks import quality_points
from minibert_course.logs.reading import Reading
from minibert_course.syllabus import LOG, Work, units

NOT_RUN = "A person marks all of this. Nothing is run, so your numbers must be in your text."


@dataclass(frozen=True)
class Outcome:
    exercise: str
    points: float
    failure: str | None


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    unanswered: list[str]  # cells that a person marks
    notes: list[str]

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
        lines += [f"note    {note}" for note in self.notes]
        if not self.outcomes:
            return "\n".join([*lines, NOT_RUN])
        good = [outcome for outcome in self.outcomes if not outcome.failure]
        earned, most = (sum(o.points for o in group) for group in (good, self.outcomes))
        total = f"{len(good)} of {len(self.outcomes)} checks pass: {earned:g} of {most:g} points."
        return "\n".join([*lines, f"{total} The grader also tries other inputs."])


@dataclass(frozen=True)
class LogReport:
    reading: Reading
    quality: float

    @property
    def passed(self) -> bool:
        return self.reading.complete

    def __str__(self) -> str:
        marked = [f"A person also marks this log's quality, out of {self.quality:g} points."]
        return "\n".join(marked * bool(self.quality) + as_lines(self.reading))


def exercise_name(grade_id: str) -> str:
    return grade_id.removesuffix("-check")


def check_notebook(path: Path) -> Report | LogReport:
    """The file itself is not changed."""
    ours = path.stem.removesuffix(LOG) in (unit.name for unit in units())
    if ours and not path.exists() and workspace.awaited(workspace.folder(""), Work(path.stem)):
        raise workspace.not_released(Work(path.stem))
    if log := open_log(path):
        return LogReport(reading_of(log), quality_points(log.released))
    folder, rebuilt = _attempt(path)
    limits = Limits(**rebuilt.released.metadata.get("minibert_limits", {}))
    with Launcher(folder, limits, sandbox.for_own_code()) as launcher:
        return report_on(rebuilt, launcher)


def report_on(rebuilt: Rebuilt, launcher: Launcher) -> Report:
    run = run_visible(rebuilt, launcher)
    outcomes, unanswered, notes = [], [], rebuilt.repairs + run.repairs
    for cell in rebuilt.graded:
        name = exercise_name(label(cell))
        if role(cell) == "test":
            failure = run.verdicts[label(cell)].failure
            outcomes.append(Outcome(name, cell.metadata.nbgrader.points, failure))
        elif not rebuilt.work(cell):
            unanswered.append(name)
    for name, doubt in doubts_about(rebuilt, run).items():
        notes.append(f"{exercise_name(name)}: {doubt}")
    return Report(outcomes, unanswered, notes)


def open_attempt(path: Path) -> Rebuilt:
    """Rebuilt from the class's release beside it, or else from the assignment that it is."""
    return _attempt(path)[1]


def _attempt(path: Path) -> tuple[Path, Rebuilt]:
    """With the folder that has its checks and handouts."""
    require_notebook(path)
    cells = read_cells(entry(path, str(path)))
    for folder, released in _releases(path):
        if (rebuilt := rebuild(released, cells)).familiar:
            return folder, rebuilt
    if bundled() is not None:
        raise MinibertError(
            f"{path} is none of the assignments that you have from your class. If a new one has "
            "been posted, run `minibert add` on its zip."
        )
    raise MinibertError(f"{path} has no checks. Give a notebook from the assignments folder.")


def _releases(path: Path) -> Iterator[tuple[Path, NotebookNode]]:
    if (path.parent / pinned_checks.RELEASED).is_file():
        yield path.parent, read_notebook(path.parent / pinned_checks.RELEASED)
        return
    root = workspace.enclosing(path) or workspace.folder("")
    for unit in sorted(units(), key=lambda unit: unit.name not in path.name):
        if bundled() is None:
            yield path.parent, student_version(course_file() / unit.assignment)
        elif released := workspace.release_of(root, unit):
            yield released.parents[1], read_notebook(released)
