"""A released unit as the grader needs it, and its folder in source/ as one notebook."""

import json
import re
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from nbformat import NotebookNode, ValidationError, v4
from nbgrader.nbgraderformat import MetadataValidator

from minibert.errors import MinibertError
from minibert_course.autograde import pinned_checks
from minibert_course.autograde.rebuild import Rebuilt
from minibert_course.autograde.recognition import digest, label, role, tests_in
from minibert_course.autograde.student_version import worked_version
from minibert_course.autograde.submission import SECRET, TIMESTAMP, open_submission
from minibert_course.classroom.folder import Classroom
from minibert_course.common.archives import digest_of, entries
from minibert_course.common.files import read_notebook
from minibert_course.common.syllabus import Work
from minibert_course.logs.cards import Cards
from minibert_course.logs.completeness import open_log_in
from minibert_course.logs.source_notebook import titles_in

HAND_IN = """# Run this cell to check your notebook, and to get the file to hand in.
from minibert_course import notebook as course

course.hand_in({!r})"""


class Assignment:
    """The released notebook, the whole tests and the model answers."""

    def __init__(self, classroom: Classroom, unit: str) -> None:
        classroom.require_released(unit)
        self.classroom, self.name, self.is_log = classroom, unit, Work(unit).is_log
        self.folder = classroom.folder("release", unit)
        self.released = read_notebook(classroom.notebook("release", unit))
        self.titles = titles_in(self.released)
        self.source = read_source(classroom.folder("source", unit))
        saved = classroom.gradebook.find_notebook(unit, unit)
        self.points = {c.name: c.max_score for c in classroom.gradebook.scored_cells(unit)}
        tests = tests_in(self.released)
        self.tests = {c.name: c.source for c in saved.source_cells if c.name in tests}
        worked = worked_version(self.source, mark_scheme=True).cells
        written = {label(c): c.source for c in worked if role(c) == "written"}
        self.model_answers = {name: text for name, text in written.items() if text}
        self.autograded = [*self.tests, *(written if self.is_log else ())]
        cells = [(label(cell), cell.source) for cell in self.released.cells]
        given = self._files("release")
        marking = [self.tests, self.points, self.model_answers, asdict(classroom.limits)]
        self.fingerprint = digest(
            json.dumps([cells, given, marking, classroom.settings["seed"]], sort_keys=True)
        )

    @property
    def autograded_points(self) -> float:
        return sum(self.points.get(name, 0) for name in self.autograded)

    def submitted(self, student: str) -> Path:
        return self.classroom.folder("submitted", self.name, student)

    def copy_stamps(self, student: str, folder: Path) -> None:
        """nbgrader's own feedback commands look for a submission's time and secret there."""
        for name in (TIMESTAMP, SECRET):
            if (original := self.submitted(student) / name).is_file():
                self.classroom.changes.write(folder / name, original.read_bytes())

    def submission_of(self, student: str) -> Rebuilt:
        folder, name = self.submitted(student), f"{self.name}.ipynb"
        if self.is_log:
            return open_log_in(folder, self.released, name, Cards(self.classroom.root))
        return open_submission(folder, self.released, name)

    def differs_from_source(self) -> bool:
        tags = [cell.metadata.get("nbgrader", {}) for cell in self.source.cells]
        points = {tag["grade_id"]: tag["points"] for tag in tags if "points" in tag}
        return (
            tests_in(self.source) != self.tests
            or any(points.get(name) != most for name, most in self.points.items())
            or self._files("source") != self._files("release")
        )

    def _files(self, step: str) -> str:
        folder, notebook = self.classroom.folder(step, self.name), pinned_checks.RELEASED.as_posix()
        given = pinned_checks.given_with_notebook(self.folder)
        return digest_of(
            f for f in entries(folder) if f.name.split("/")[0] in given and f.name != notebook
        )


def notebooks_in(folder: Path) -> list[Path]:
    """The one that is named after the folder, or else all, by name."""
    main = folder / f"{folder.name}.ipynb"
    several = Work(folder.name).is_own and not main.is_file()
    return (sorted(folder.glob("[!.]*.ipynb")) if several else []) or [main]


def read_source(folder: Path) -> NotebookNode:
    """A class's own notebooks are joined, given cell ids, and ended with a cell that hands in."""
    paths, work = notebooks_in(folder), Work(folder.name)
    if work.is_log or not work.is_own:
        return read_notebook(paths[0])
    notebooks = {path.stem: _upgraded(path) for path in paths}
    uses = Counter(name for it in notebooks.values() for name in {t.grade_id for t in _tags(it)})
    if not any(tag.grade or tag.task for it in notebooks.values() for tag in _tags(it)):
        raise MinibertError(
            f"{folder} has no graded cell. Mark some in JupyterLab's Create Assignment panel."
        )
    cells = []
    for stem, notebook in notebooks.items():
        prefix = re.sub(r"[^A-Za-z0-9_-]", "_", stem)
        for tag in (tag for tag in _tags(notebook) if uses[tag.grade_id] > 1):
            tag.grade_id = f"{prefix}-{tag.grade_id}"
        for number, cell in enumerate(notebook.cells, start=1):
            cell.id = f"{prefix[:20]}-{cell.get('id', number)}"[:64]
            cells.append(cell)
    if not any("hand_in(" in cell.source for cell in cells):
        cells.append(v4.new_code_cell(HAND_IN.format(work.name), id="hand-in"))
    return v4.new_notebook(cells=cells, metadata=notebooks[paths[0].stem].metadata)


def _upgraded(path: Path) -> NotebookNode:
    try:
        return MetadataValidator().upgrade_notebook_metadata(read_notebook(path))
    except (AttributeError, LookupError, ValidationError) as error:
        raise MinibertError(f"{path} has a cell that nbgrader cannot read: {error}") from None


def _tags(notebook: NotebookNode) -> list[NotebookNode]:
    tags = (cell.metadata.get("nbgrader", {}) for cell in notebook.cells)
    return [tag for tag in tags if "grade_id" in tag]
