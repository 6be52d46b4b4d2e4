"""A student's workspace: lessons/, assignments/ and models/. Their work is never overwritten."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from minibert.errors import MinibertError
from minibert.utils.folders import WORKSPACE_MARKER
from minibert.utils.folders import enclosing_workspace as enclosing
from minibert_course.autograde import pinned_checks
from minibert_course.autograde.pinned_checks import RELEASED
from minibert_course.common import schedule
from minibert_course.common.files import (
    bundle_manifest,
    bundled,
    course_file,
    notebook_bytes,
    read_notebook,
)
from minibert_course.common.syllabus import Work, find_work, folders_in, units
from minibert_course.workspace.ledger import Ledger, newer_copies, wording
from minibert_course.workspace.start_page import LAST_PAGE, START_PAGE, start_page

PAGES = (LAST_PAGE, Path("lessons", "glossary.md"))  # beside the lessons, here and in a bundle
RELEASED_AT = "minibert_released_at"  # in a released notebook's metadata


def init(root: Path) -> list[str]:
    """Add what `root` lacks, and bring it up to this version of the course. Says what it did."""
    if root.resolve() == course_file():
        raise MinibertError(f"{root} holds the course itself. Give another folder, like workspace.")
    with Ledger.opened(root) as record:
        record.changes.make_folder(root / "models")
        for name, files in (bundled() or {}).items():
            work = Work(name)
            here, there = root / work.assignment.parent, course_file() / work.assignment.parent
            if not (here / RELEASED).is_file() or released_at(here) < released_at(there):
                take_release(record, work, {file: (there / file).read_bytes() for file in files})
        record.take_schedule(bundle_manifest().get(schedule.METADATA))
        edition = _edition()
        for path, make in _makers(record).items():
            from_class = (root / path.parent / RELEASED).is_file()
            if not (root / path).exists() or (record.edition != edition and not from_class):
                record.offer(path, make())
        record.edition = edition
    said = [f"Added {len(record.added)} files to {root}."] * bool(record.added)
    said += [f"Refreshed {path}, which you had not changed." for path in record.refreshed]
    return said + kept_apart(record)


def take_release(record: Ledger, work: Work, files: Mapping[str, bytes]) -> None:
    """The class's checks are the one thing that is overwritten whatever became of it."""
    root, key = record.root, work.assignment.as_posix()
    checks = root / work.assignment.parent / pinned_checks.FOLDER
    # What came through nbgrader's exchange, or from an early minibert, is not in the record.
    unrecorded = key not in record.offered and bundled() is None
    if (root / work.assignment).exists() and (unrecorded or (checks / RELEASED.name).is_file()):
        record.offered[key] = wording(clean_assignment(root, work))
    for name in files:
        is_check = name.startswith(f"{pinned_checks.FOLDER}/")
        (record.put if is_check else record.offer)(work.assignment.parent / name, files[name])
    for old in list(checks.glob("*")):
        if f"{pinned_checks.FOLDER}/{old.name}" not in files:
            record.changes.remove(old)
    record.take_schedule(_metadata(files.get(RELEASED.as_posix(), b"")).get(schedule.METADATA))


def kept_apart(record: Ledger) -> list[str]:
    """What to tell the student of the new versions that were put beside their work."""
    said = [
        f"Your {path.name} is as you left it. The new one is {new}."
        for path, new in record.beside.items()
    ]
    if any(path == Work(path.stem).assignment for path in record.beside):
        said.append("Copy your answers into the new notebook, and hand that one in.")
    return said


def released_at(folder: Path) -> str:
    """When the class made the release in `folder`, if that is known. Later times sort later."""
    path = folder / RELEASED
    return time_of_release(path.read_bytes()) if path.is_file() else ""


def time_of_release(notebook: bytes) -> str:
    return str(_metadata(notebook).get(RELEASED_AT, ""))


def _metadata(notebook: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(notebook)["metadata"])
    except (LookupError, ValueError, TypeError):
        return {}


def find(root: Path, name: str) -> Work:
    """One of the course's units or logs, or an assignment of the class's own that is here."""
    return find_work(name, folders_in(root / "assignments"))


def release_of(root: Path, work: Work) -> Path | None:
    """The notebook as the class released it: in the workspace, or else in the bundle."""
    places = (base / work.assignment.parent / RELEASED for base in (root, course_file()))
    return next((place for place in places if place.is_file()), None)


def awaited(root: Path, work: Work) -> bool:
    """Whether the course came from a class, which has yet to give this workspace `work`."""
    had = (root / work.assignment).exists() or release_of(root, work)
    return bundled() is not None and not had


def not_released(work: Work) -> MinibertError:
    return MinibertError(
        f"You have no release of {work.name} yet. When your class posts {work.name}.zip, run: "
        f"minibert add {work.name}.zip"
    )


def reset(root: Path, unit: Work) -> Path | None:
    """Put a clean assignment in place, and return where the old one is kept."""
    with Ledger.opened(root) as record:
        clean = clean_assignment(root, unit)
        kept = record.changes.set_aside(root / unit.assignment)
        record.put(unit.assignment, clean)
    return kept


def clean_assignment(root: Path, unit: Work) -> bytes:
    """As the student's class released it, or else as the course has it."""
    if released := release_of(root, unit):
        return released.read_bytes()
    if bundled() is not None:
        raise not_released(unit)
    return _assignment(unit)


def untouched(root: Path, path: Path) -> bool:
    return not (root / path).is_file() or Ledger(root).untouched(path)


def worked_on(root: Path, work: Work) -> list[Path]:
    """Its notebook, and any newer copies, if the student has changed them."""
    copies = [root / work.assignment, *newer_copies(root / work.assignment)]
    return [path for path in copies if not untouched(root, path.relative_to(root))]


def current() -> Path:
    """The workspace that a command means: the one it is run in, or ./workspace."""
    root = enclosing() or Path("workspace")
    if not (root / WORKSPACE_MARKER).is_file():
        raise MinibertError(
            "This folder is not in a workspace. Go to yours, or make one with `minibert init DIR`."
        )
    return root


def folder(name: str) -> Path:
    """Where a notebook keeps things: in its workspace, or else beside itself."""
    return (enclosing() or Path.cwd()) / name


def _makers(record: Ledger) -> dict[Path, Callable[[], bytes]]:
    root, pages = record.root, [*PAGES, *map(Path, bundle_manifest().get("lessons", []))]
    makers: dict[Path, Callable[[], bytes]] = {START_PAGE: partial(start_page, record)}
    makers |= {page: (course_file() / page).read_bytes for page in pages}
    makers |= {it.lesson: partial(clean_lesson, it.lesson) for it in units() if it.lesson}
    released = [Work(path.parents[1].name) for path in root.glob(f"assignments/*/{RELEASED}")]
    own = [work for unit in units() for work in (unit.log, unit) if work and bundled() is None]
    return makers | {it.assignment: partial(clean_assignment, root, it) for it in own + released}


def _edition() -> str:
    """A checksum of all that goes into a workspace, which is far quicker than making it again."""
    package, whole = Path(__file__).parents[1], hashlib.sha256()
    code = ("**/*.py", "**/*.md")
    material = (
        "lessons/*.*",
        "assignments/*.json",
        "assignments/*/*.ipynb",
        "course/syllabus.toml",
    )
    for base, patterns in ((package, code), (course_file(), (*material, "course/readings/**/*"))):
        for path in sorted(path for pattern in patterns for path in base.glob(pattern)):
            whole.update(path.read_bytes() if path.is_file() else b"")
    return whole.hexdigest()


def clean_lesson(path: Path) -> bytes:
    """Without its stored outputs, which would spoil the student's predictions."""
    from minibert_course.autograde.student_version import without_outputs

    return notebook_bytes(without_outputs(read_notebook(course_file() / path)))


def _assignment(work: Work) -> bytes:
    from minibert_course.autograde.student_version import student_version
    from minibert_course.logs.cards import Cards
    from minibert_course.logs.notebook_answers import blank_log

    if work.is_log:
        return notebook_bytes(blank_log(Cards().log(work)))
    return notebook_bytes(student_version(course_file() / work.assignment))
