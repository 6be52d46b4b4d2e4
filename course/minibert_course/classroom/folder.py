"""A class folder: an ordinary nbgrader course, plus a private seed and a few records."""

import json
import re
import secrets
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from nbgrader.api import InvalidEntry
from nbgrader.apps.api import NbGraderAPI
from nbgrader.coursedir import CourseDirectory
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from sqlalchemy.exc import DatabaseError
from traitlets import Dict, Float, Int, TraitError
from traitlets.config import Config, Configurable, PyFileConfigLoader

from minibert.errors import MinibertError
from minibert.utils.folders import json_bytes
from minibert_course.autograde import pinned_checks
from minibert_course.autograde.kernels.kernel import Limits
from minibert_course.autograde.student_version import silent_log
from minibert_course.classroom.gradebook import AtomicGradebook
from minibert_course.classroom.plan import Plan, read_plan
from minibert_course.common.files import bundled, course_file
from minibert_course.common.syllabus import Work, find_work, folders_in, units
from minibert_course.common.transaction import Transaction, transaction
from minibert_course.logs.class_source import write_source
from minibert_course.workspace.hand_in import site_config

FORMAT = 1
SETTINGS = "minibert_class.json"
CONFIG = "nbgrader_config.py"
GUARD = "plugins.guard(c)"  # the call with which the config ends
GUARD_HEADING = "# nbgrader's own commands"


class Minibert(Configurable):
    """`c.Minibert` in nbgrader_config.py."""

    weights = Dict(Float(min=0)).tag(config=True)
    memory_mb = Int(Limits.memory_mb, min=1).tag(config=True)
    processes = Int(Limits.processes, min=4).tag(config=True)


class Classroom:
    """To read from. One that is `opened` can be changed too."""

    changes: Transaction

    def __init__(self, root: Path) -> None:
        require_class(root)
        self.root, self.settings = root, load(root / SETTINGS)
        self.only: dict[str, str] = {}  # a section or a group, to which all that is read keeps
        self.config = site_config()
        try:
            own = PyFileConfigLoader(CONFIG, path=str(root.resolve())).load_config()
            own.ExchangeFactory = Config(own.Minibert.pop("exchange", own.ExchangeFactory))
            self.config.merge(own)
            self.options = Minibert(config=self.config)
            self.coursedir = CourseDirectory(config=self.config)
        except Exception as error:  # it is a program, and may raise anything
            raise MinibertError(f"{root / CONFIG} has a mistake: {error}") from error
        seconds = self.config.Execute.get("timeout") or Limits.seconds
        self.limits = Limits(
            seconds=seconds, memory_mb=self.options.memory_mb, processes=self.options.processes
        )

    @cached_property
    def api(self) -> NbGraderAPI:
        return NbGraderAPI(self.coursedir, config=self.config, log=silent_log())

    @cached_property
    def gradebook(self) -> AtomicGradebook:
        return AtomicGradebook(self.coursedir.db_url, self.coursedir.course_id)

    @cached_property
    def late_policy(self) -> LateSubmissionPlugin:
        step = AssignLatePenalties(config=self.config, log=silent_log())
        step.init_plugin()
        return step.plugin_inst

    @cached_property
    def plan(self) -> Plan:
        return read_plan(self.root, self.settings.get("timezone"))

    @property
    def zone(self) -> str | None:
        return self.plan.timezone or self.settings.get("timezone")

    def due(self, unit: str) -> datetime | None:
        """The plan's date, or else the one that the release was given."""
        return self.plan.due(unit) or self.gradebook.find_assignment(unit).duedate

    def find(self, name: str) -> Work:
        """One of the course's units or logs, or any folder in source/."""
        return find_work(name, {*folders_in(self.step("source")), *self.released()})

    def report_path(self, name: str, folder: str = "reports") -> Path:
        selected = [re.sub(r"\W+", "_", it) for it in self.only.values()]
        return self.root / folder / f"{'_'.join([name, *selected])}.html"

    def set_timezone(self, zone: str) -> None:
        self.settings["timezone"] = zone
        store(self.changes, self.root / SETTINGS, self.settings)
        vars(self).pop("plan", None)  # its dates may be in that zone

    def commit(self) -> None:
        """Make final all changes so far, to the files and the gradebook together."""
        if "gradebook" in vars(self):
            self.gradebook.commit(self.changes.id if self.changes.steps else None)
        self.changes.commit()

    def close(self) -> None:
        if "gradebook" in vars(self):
            self.gradebook.close()

    def step(self, name: str) -> Path:
        return self.root / getattr(self.coursedir, f"{name}_directory")

    def folder(self, step: str, unit: str, student: str = "") -> Path:
        return self.step(step).joinpath(student, unit)

    def notebook(self, step: str, unit: str, student: str = "") -> Path:
        return self.folder(step, unit, student) / f"{unit}.ipynb"

    def release_zip(self, unit: str) -> Path:
        return self.root / "post" / f"{unit}.zip"

    def released(self) -> list[str]:
        """By the gradebook, so that a unit whose files are lost cannot drop out of a total."""
        names = [it.name for it in self.gradebook.assignments if it.notebooks]
        # One that stock nbgrader released into this gradebook is not ours to mark.
        ours = [it for it in names if not Work(it).is_own or Work(it).is_log or self._posted(it)]
        order = self.plan.works
        return sorted(ours, key=lambda it: ([*order, it].index(it), it))

    def in_plan(self) -> list[str]:
        """What is released, less what the plan has since dropped."""
        return [name for name in self.released() if not self.plan.drops(name)]

    def _posted(self, unit: str) -> bool:
        graded = self.folder("release", unit) / pinned_checks.RELEASED
        return graded.is_file() or self.release_zip(unit).is_file()

    def require_released(self, unit: str) -> None:
        remedy = f'Run: minibert class release "{self.root}" {unit}'
        if unit not in self.released():
            raise MinibertError(f"{unit} has not been released. {remedy}")
        if not self.notebook("release", unit).is_file():
            raise MinibertError(f"{self.notebook('release', unit)} is gone. {remedy}")


def require_class(root: Path) -> None:
    if not (root / SETTINGS).is_file() or not (root / CONFIG).is_file():
        raise MinibertError(
            f'{root} is not a class folder. Make it with: minibert class init "{root}"'
        )


@contextmanager
def opened(root: Path) -> Iterator[Classroom]:
    """For one command at a time. What it changes is final only if it ends well."""
    classroom = Classroom(root)
    try:
        with (
            closing(classroom),
            warnings.catch_warnings(),
            transaction(
                root, patience=0, committed=lambda it: classroom.gradebook.has_committed(it)
            ) as classroom.changes,
        ):
            # SQLAlchemy's remarks on nbgrader are of no use to its user.
            warnings.filterwarnings("ignore", "Object of type <.*> not in session")
            require_class(root)  # once more, now that any killed command is undone
            classroom.settings = load(root / SETTINGS)
            _ = classroom.plan  # a mistake in it stops every command
            _guard_old_config(classroom.changes)
            classroom.changes.commit()  # whatever becomes of the command
            yield classroom
            classroom.commit()
    except (DatabaseError, InvalidEntry) as error:  # nbgrader's, if it met the first in a change
        cause = getattr(error, "orig", error)
        raise MinibertError(
            f"The gradebook cannot be used: {cause}. Check the free disk space, close any other "
            "program that has it open, and run this again."
        ) from error
    except TraitError as error:
        raise MinibertError(f"{root / CONFIG} has a mistake: {error}") from error


def make_class(root: Path) -> list[Path]:
    """Add the files that `root` lacks, and return them. An instructor's changes are kept."""
    if bundled() is not None:
        raise MinibertError(
            "This copy of the course is a class's bundle, which has no solutions. To teach it, "
            "install the whole course."
        )

    def committed(files_id: str) -> bool:
        if not (root / SETTINGS).is_file() or not (root / CONFIG).is_file():
            return False
        with closing(Classroom(root)) as classroom:
            return classroom.gradebook.has_committed(files_id)

    originals = {root / CONFIG: course_file("course", CONFIG)}
    for unit in units():
        source = root / "source" / unit.name / unit.assignment.name
        originals[source] = course_file() / unit.assignment
    with transaction(root, patience=0, committed=committed) as changes:
        added = [path for path in originals if not path.exists()]
        changes.make_folder(root / "submitted")
        for path in added:
            changes.write(path, originals[path].read_bytes())
        for work in map(Work, folders_in(root / "source")):
            if not work.is_log:
                added += pinned_checks.pin(changes, work, root / "source" / work.name)
        for log in filter(None, (unit.log for unit in units())):
            if not (source := root / "source" / log.name / log.assignment.name).exists():
                write_source(changes, log, source)
                added.append(source)
        if not (root / SETTINGS).exists():
            store(changes, root / SETTINGS, {"seed": secrets.randbits(48)})
            added.append(root / SETTINGS)
        _guard_old_config(changes)
    return added


def _guard_old_config(changes: Transaction) -> None:
    """A class of version 0.1.0 gets the lines with which today's config ends."""
    if GUARD.encode() not in (config := (changes.root / CONFIG).read_bytes()):
        today = course_file("course", CONFIG).read_bytes()
        ending = today[today.index(GUARD_HEADING.encode()) :]
        changes.write(changes.root / CONFIG, config + b"\n" + ending)


def load(path: Path) -> dict[str, Any]:
    """What `store` wrote, or nothing."""
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {"format": FORMAT}
        if content.pop("format") > FORMAT:
            raise MinibertError(f"A newer minibert wrote {path}. Upgrade minibert.")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise MinibertError(f"{path} is damaged. Put back a copy from your backup.") from None
    return content


def store(changes: Transaction, path: Path, content: dict[str, Any]) -> None:
    changes.write(path, json_bytes({"format": FORMAT, **content}))


def reason(outcome: dict[str, str]) -> str:
    """The last exception in the log of a call to nbgrader, without its traceback."""
    lines = (outcome.get("log", "") + outcome.get("error", "")).strip().splitlines()
    raised = [line for line in lines if line.split(":")[0].endswith(("Error", "Entry"))]
    return (raised or lines or ["it failed"])[-1].strip().rstrip(".") + "."
