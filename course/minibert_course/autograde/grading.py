"""One notebook in, one result out. `check`, `class grade` and Gradescope all come through here."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nbformat import NotebookNode

from minibert_course.autograde.kernels.launcher import Launcher
from minibert_course.autograde.rebuild import Rebuilt, rebuild
from minibert_course.autograde.review_flags import review_flags
from minibert_course.autograde.running import Run, run_in_full, run_visible

NO_ANSWER = "No answer was found."


@dataclass(frozen=True)
class HiddenTests:
    """What only the instructor has."""

    sources: Mapping[str, str]  # of the test cells, whole, by grade id
    seed: int


@dataclass(frozen=True)
class Graded:
    rebuilt: Rebuilt
    run: Run
    flags: dict[str, str] = field(default_factory=dict)  # by grade id: why a person must look
    problem: str | None = None  # why it could not be read

    @property
    def repairs(self) -> list[str]:
        return self.rebuilt.repairs + self.run.repairs

    @property
    def status(self) -> str:
        if self.problem:
            return "unreadable"
        if self.run.undecided:
            return "interrupted" if self.run.interrupted else "timed out"
        return "repaired" if self.repairs else "graded"

    @classmethod
    def unreadable(cls, released: NotebookNode, problem: str) -> "Graded":
        """A blank notebook stands in, so that a person can give marks in formgrader."""
        return cls(rebuild(released, []), Run(), problem=problem)


def grade(notebook: Rebuilt, launcher: Launcher, hidden: HiddenTests | None = None) -> Graded:
    """Run the notebook's tests: with `hidden` in full, and otherwise as its student sees them."""
    if hidden:
        run = run_in_full(notebook, launcher, hidden.sources, hidden.seed)
    else:
        run = run_visible(notebook, launcher)
    return Graded(notebook, run, review_flags(notebook, run))


def exercise_name(grade_id: str) -> str:
    return grade_id.removesuffix("-check")
