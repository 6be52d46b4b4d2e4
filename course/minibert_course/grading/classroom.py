"""A class folder: an ordinary nbgrader course, plus a private seed."""

import glob
import json
import secrets
import shutil
import sys
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from nbgrader.api import MissingEntry
from nbgrader.apps.api import NbGraderAPI
from nbgrader.utils import find_all_files
from tqdm import tqdm
from traitlets.config import PyFileConfigLoader

from minibert.errors import MinibertError
from minibert.folders import write_json
from minibert_course.files import course_file, read_notebook
from minibert_course.grading.release import silent_log, student_version
from minibert_course.syllabus import units

FORMAT = 1
SETTINGS = "minibert_class.json"
CONFIG = "nbgrader_config.py"
HANDOUTS = "files"


@dataclass(frozen=True)
class Mark:
    """Autograded points only. A notebook that could not be graded has no score, not zero."""

    student: str
    status: str  # graded, unreadable or absent
    score: float | None
    max_score: float
    repairs: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        score = "" if self.score is None else f"{self.score:g} of {self.max_score:g}"
        return f"{self.student:20} {self.status:11} {score}".rstrip()


def init(root: Path) -> list[Path]:
    """Add the files that `root` lacks, and return them. An instructor's changes are kept."""
    originals = {root / CONFIG: course_file("course", CONFIG)}
    for unit in units():
        originals[_notebook(root / "source", unit.name)] = course_file() / unit.assignment
    added = [path for path in originals if not path.exists()]
    (root / "submitted").mkdir(parents=True, exist_ok=True)
    for path in added:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(originals[path], path)
    if not (root / SETTINGS).exists():
        write_json(root / SETTINGS, {"format": FORMAT, "seed": secrets.randbits(48)})
        added.append(root / SETTINGS)
    return added


def release(root: Path, unit: str) -> Path:
    """Write the students' notebook. If that fails, an earlier release stays as it was."""
    api = _open(root)
    source, released = _notebook(root / "source", unit), _notebook(root / "release", unit)
    student_version(source)
    for file in map(Path, find_all_files(str(source.parent), api.coursedir.ignore)):
        if file != source and source.parent / HANDOUTS not in file.parents:
            raise MinibertError(
                f"{unit} was not released: students would also get {file}. Move it away or, if "
                f"it is meant for them, into {source.parent / HANDOUTS}."
            )
    with tempfile.TemporaryDirectory() as backup:
        if released.exists():  # nbgrader deletes it first, and does not put it back
            shutil.copytree(released.parent, backup, dirs_exist_ok=True)
        outcome = api.generate_assignment(unit, force=True)
        if not outcome["success"]:
            shutil.copytree(backup, released.parent, dirs_exist_ok=True)
            message = f"{unit} was not released. nbgrader says: {_reason(outcome)}"
            if any(root.glob(f"autograded/*/{unit}")):
                message += " Once grading has begun, graded cells cannot be removed or renamed."
            raise MinibertError(message)
    return released


def grade(root: Path, unit: str, *, student: str | None = None) -> list[Mark]:
    """Grade each student on their own, so that one bad notebook does not stop the rest."""
    api = _open(root)
    with api.gradebook as gradebook:
        try:
            most = gradebook.find_assignment(unit).max_code_score
        except MissingEntry:
            raise MinibertError(
                f'{unit} has not been released. Run: minibert class release "{root}" {unit}'
            ) from None
        known = {enrolled.id for enrolled in gradebook.students}
    known |= {folder.name for folder in (root / "submitted").glob("*/")}
    if student is not None and student not in known:
        raise MinibertError(
            f"There is no student {student!r}. See the ids in {root / 'submitted'}."
        )
    if not known:
        raise MinibertError(
            "There is nothing to grade. Put each student's work in "
            f"{_notebook(root / 'submitted' / 'STUDENT', unit)}."
        )
    marks = []
    for name in tqdm([student] if student else sorted(known), unit="student", disable=None):
        submitted = _notebook(root / "submitted" / name, unit)
        if not any(submitted.parent.glob("*")):
            marks.append(Mark(name, "absent", None, most))
            continue
        try:
            marks.append(Mark(name, "graded", _autograde(api, submitted, unit, name), most))
        except MinibertError as error:
            tqdm.write(f"{name}: {error}", file=sys.stderr)
            marks.append(Mark(name, "unreadable", None, most))
    return marks


def _autograde(api: NbGraderAPI, submitted: Path, unit: str, student: str) -> float:
    if glob.has_magic(student):  # nbgrader would grade whoever the pattern matches
        raise MinibertError("nbgrader takes *, ? and [ in an id for a pattern. Rename the folder.")
    # nbgrader gives a silent zero for a test cell that is not there.
    expected = _test_ids(_notebook(Path(api.coursedir.root, "release"), unit))
    if missing := expected - _test_ids(submitted):
        raise MinibertError(
            f"{submitted} lacks the test cells {', '.join(sorted(missing))}. "
            "Copy the answers into a released notebook, and grade that."
        )
    with warnings.catch_warnings():  # SQLAlchemy's remarks on nbgrader are of no use to its user
        warnings.filterwarnings("ignore", "Object of type <.*> not in session")
        outcome = api.autograde(unit, student, force=True)
    if not outcome["success"]:
        raise MinibertError(f"nbgrader could not grade {submitted}: {_reason(outcome)}")
    with api.gradebook as gradebook:
        return gradebook.find_submission(unit, student).code_score


def _test_ids(notebook: Path) -> set[str]:
    tags = [cell.metadata.get("nbgrader", {}) for cell in read_notebook(notebook).cells]
    return {tag["grade_id"] for tag in tags if tag.get("grade") and not tag.get("solution")}


def _open(root: Path) -> NbGraderAPI:
    if not (root / SETTINGS).is_file() or not (root / CONFIG).is_file():
        raise MinibertError(
            f'{root} is not a class folder. Make it with: minibert class init "{root}"'
        )
    if json.loads((root / SETTINGS).read_bytes())["format"] > FORMAT:
        raise MinibertError(f"A newer minibert made {root}. Upgrade minibert.")
    config = PyFileConfigLoader(CONFIG, path=str(root.resolve())).load_config()
    return NbGraderAPI(config=config, log=silent_log())


def _notebook(step: Path, unit: str) -> Path:
    return step / unit / f"{unit}.ipynb"


def _reason(outcome: dict[str, str]) -> str:
    """The last exception in nbgrader's log, without its traceback."""
    lines = (outcome.get("log", "") + outcome.get("error", "")).strip().splitlines()
    raised = [line for line in lines if line.split(":")[0].endswith(("Error", "Entry"))]
    return (raised or lines)[-1].strip().rstrip(".") + "."
