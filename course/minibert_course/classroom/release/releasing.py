"""Releasing an assignment once it is known to mark rightly, and later its worked answers."""

import json
import re
import sys
from contextlib import chdir
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from nbformat import NotebookNode
from nbgrader.preprocessors import IncludeHeaderFooter
from nbgrader.utils import capture_log, find_all_files, temp_attrs

from minibert.errors import MinibertError
from minibert_course.autograde import pinned_checks
from minibert_course.autograde.grading import HiddenTests, grade
from minibert_course.autograde.kernels import sandbox
from minibert_course.autograde.kernels.launcher import Launcher
from minibert_course.autograde.pinned_checks import HANDOUTS
from minibert_course.autograde.rebuild import rebuild
from minibert_course.autograde.recognition import cells_of, label, tests_in
from minibert_course.autograde.student_version import (
    has_unshown_pictures,
    leak_in_handout,
    released_from,
    worked_version,
)
from minibert_course.classroom import times
from minibert_course.classroom.assignment import Assignment, notebooks_in, read_source
from minibert_course.classroom.deadlines import last_deadline
from minibert_course.classroom.folder import Classroom, reason
from minibert_course.classroom.plan import FILE
from minibert_course.classroom.records import RESERVED
from minibert_course.classroom.release.scheduling import schedule_of, write_calendar
from minibert_course.common import schedule
from minibert_course.common.archives import entries, is_litter, written_out, zipped
from minibert_course.common.files import notebook_bytes, read_notebook
from minibert_course.common.syllabus import Work
from minibert_course.logs import class_source
from minibert_course.logs.source_notebook import quality_points
from minibert_course.workspace import RELEASED_AT, releases

SHORTEST_SEED = 10  # digits; a shorter one stands in many files by chance


def release(
    classroom: Classroom,
    unit: Work,
    *,
    due: datetime | None = None,
    quality: float | None = None,
    new_checks: bool = False,
) -> Path:
    """Returns the file to post."""
    path, changes = classroom.notebook("source", unit.name), classroom.changes
    _require_planned(classroom, unit, due)
    if unit.is_log:
        out = unit.name in classroom.released()
        class_source.prepare(changes, unit, path, released=out, quality=quality)
    else:
        if new_checks and has_other_checks(classroom, unit):
            _set_aside_checks(classroom, unit)
        pinned_checks.pin(changes, unit, path.parent)
    source = read_source(path.parent)
    with chdir(classroom.root):  # where nbgrader looks for them
        source, _ = IncludeHeaderFooter(config=classroom.config).preprocess(source, {})
    blank = released_from(
        source, str(path.parent if unit.is_own else path), config=classroom.config
    )
    files = _files_going_out(classroom, path, source, blank)
    if named := {name.split("/")[0] for name in files} - {pinned_checks.FOLDER, HANDOUTS}:
        blank.metadata[pinned_checks.HANDOUT_NAMES] = sorted(named)
    files[path.name] = notebook_bytes(blank)
    if not unit.is_log:
        _try_out(classroom, path, source, blank, files)
    classroom.gradebook.record_notebook(unit.name, source)
    if due := due or classroom.plan.due(unit.name):
        classroom.gradebook.update_or_create_assignment(unit.name, duedate=due)
    blank.metadata.minibert_limits = asdict(classroom.limits)
    blank.metadata[RELEASED_AT] = now = times.now().isoformat(timespec="microseconds")
    if planned := schedule_of(classroom, at=now):
        blank.metadata[schedule.METADATA] = planned.stored()
        write_calendar(classroom, planned)
    files[pinned_checks.RELEASED.as_posix()] = notebook_bytes(blank)

    folder = classroom.folder("release", unit.name)
    for old in entries(folder) if folder.exists() else []:
        if old.name not in files:
            changes.remove(folder / old.name)
    for name, content in files.items():
        changes.write(folder / name, content)
    manifest = json.dumps({"format": releases.FORMAT, "unit": unit.name}).encode()
    post = classroom.release_zip(unit.name)
    changes.write(post, zipped({releases.MANIFEST: manifest} | files))
    return post


def _require_planned(classroom: Classroom, unit: Work, due: datetime | None) -> None:
    plan = classroom.root / FILE
    if unit.name.lower() in RESERVED:
        raise MinibertError(f"The name {unit.name} is taken by a record. Rename its folder.")
    if classroom.plan.drops(unit.name):
        raise MinibertError(f"{unit.name} is not in {plan}. Add it there, and release again.")
    if due and classroom.plan.due(unit.name) not in (None, due):
        raise MinibertError(f"{plan} has another date for {unit.name}. Change it there.")


def has_other_checks(classroom: Classroom, unit: Work) -> bool:
    """Whether the class's own copy of a unit's checks differs from the installed ones."""
    theirs = pinned_checks.pinned(classroom.folder("source", unit.name))
    ours = pinned_checks.installed(unit)
    return bool(theirs) and ours != {
        k: v for k, v in theirs.items() if k in ours or not unit.is_own
    }


def _set_aside_checks(classroom: Classroom, unit: Work) -> None:
    """The checks that a class wrote for its own assignment stay."""
    folder = classroom.folder("source", unit.name)
    theirs, ours = pinned_checks.pinned(folder), pinned_checks.installed(unit)
    earlier = classroom.root / "earlier" / "source" / unit.name
    classroom.changes.set_aside(folder / pinned_checks.FOLDER, into=earlier)
    for name in theirs.keys() - ours.keys() if unit.is_own else []:
        classroom.changes.write(folder / pinned_checks.FOLDER / name, theirs[name])


def as_posted(classroom: Classroom, unit: str) -> dict[str, bytes]:
    """From the zip that `release` wrote, since notebooks in release/ get opened and typed in."""
    post, problem = classroom.release_zip(unit), "is missing, or is not the latest release"
    graded = classroom.folder("release", unit) / pinned_checks.RELEASED
    if post.is_file() and graded.is_file():
        _, files = releases.unpack({file.name: file for file in entries(post)}, post)
        if has_unshown_pictures(read_notebook(graded)):
            problem = "has a picture from a solution"
        elif files.get(pinned_checks.RELEASED.as_posix()) == graded.read_bytes():
            return files
    raise MinibertError(f'{post} {problem}. Run: minibert class release "{classroom.root}" {unit}')


def holds_seed(content: bytes, classroom: Classroom) -> bool:
    seed = str(classroom.settings["seed"])
    return len(seed) >= SHORTEST_SEED and seed.encode() in content


def how_it_is_marked(classroom: Classroom, unit: Work) -> str:
    assignment = Assignment(classroom, unit.name)
    if not assignment.autograded:
        return "It has no checks, so grading runs none of it. A person gives every mark."
    if not unit.is_log:
        return "The solution earns every mark, and the blank notebook none."
    quality = quality_points(assignment.released)
    by_hand = f"A person marks {quality:g} more for quality" if quality else "No person marks it"
    return f"Completeness earns {assignment.autograded_points:g} points. {by_hand}."


def send_to_exchange(classroom: Classroom, unit: str) -> None:
    if sys.platform == "win32":
        raise MinibertError("nbgrader has no exchange on Windows. Post the zip instead.")
    classroom.require_released(unit)
    api = classroom.api
    files = {f"{unit}/{name}": it for name, it in as_posted(classroom, unit).items()}
    with (
        written_out(files) as outbox,
        temp_attrs(api.coursedir, assignment_id=unit, release_directory=str(outbox)),
    ):
        outcome = capture_log(
            api.exchange.ReleaseAssignment(
                coursedir=api.coursedir, authenticator=api.authenticator, parent=api, force=True
            )
        )
    if not outcome["success"]:
        raise MinibertError(f"The exchange did not take it: {reason({'log': outcome['log']})}")


def write_solutions(classroom: Classroom, work: Work, *, force: bool) -> Path:
    if work.is_log:
        raise MinibertError("A log has no solutions. Try `minibert class digest`.")
    unit = work.name
    classroom.require_released(unit)
    last = last_deadline(classroom, unit)
    if last and last > times.now() and not force:
        raise MinibertError(
            f"The last deadline for {unit}, with extensions, is "
            f"{times.show(last, classroom.zone)}. Wait, or add --force."
        )
    path = classroom.root / "post" / f"{unit}_solutions.ipynb"
    worked = worked_version(read_source(classroom.folder("source", unit)))
    classroom.changes.write(path, notebook_bytes(worked))
    return path


def _files_going_out(
    classroom: Classroom, path: Path, source: NotebookNode, blank: NotebookNode
) -> dict[str, bytes]:
    """The checks and the handouts. Any other file may have been meant to go too, so it is named.

    In a class's own assignment, a file that the students' notebook names is a handout.
    """
    files, text = {}, "\n".join(cell.source for cell in blank.cells) * Work(path.stem).is_own
    for file in map(Path, find_all_files(str(path.parent), classroom.coursedir.ignore)):
        name = file.relative_to(path.parent).as_posix()
        if file in notebooks_in(path.parent) or is_litter(name):
            continue
        check = file.parent == path.parent / pinned_checks.FOLDER and file.suffix == ".py"
        handout = name.startswith(f"{HANDOUTS}/") or _is_named(name, text)
        if not (check or handout) or "/." in f"/{name}" or file.is_symlink():
            raise MinibertError(
                f"{path.stem} was not released: {file} is in its folder. Move it away or, if it is "
                f"meant for students, put it in {path.parent / HANDOUTS} as an ordinary file."
            )
        files[name] = file.read_bytes()
        # Checks rightly hold working versions of the standard parts.
        ours = check and (
            b"working=" in files[name] or (pinned_checks.INSTALLED / file.name).exists()
        )
        leak = None if ours else leak_in_handout(files[name], source)
        if leak := leak or "holds the class's seed" * holds_seed(files[name], classroom):
            raise MinibertError(f"{path.stem} was not released: {file} {leak}. Take it out.")
    return files


def _is_named(name: str, text: str) -> bool:
    """By its path, as a module that is imported, or by a folder in quotation marks."""
    top = re.escape(name.split("/")[0].removesuffix(".py"))
    ways = [rf"(?<![\w.-]){re.escape(name)}(?![\w-])"]
    ways += [rf"^\s*(import|from) (.*, *)?{top}\b"] * name.endswith(".py")
    ways += [rf"""["'](\./)?{top}/?["']"""] * ("/" in name)
    return not name.endswith(".ipynb") and bool(re.search("|".join(ways), text, re.MULTILINE))


def _try_out(
    classroom: Classroom,
    path: Path,
    source: NotebookNode,
    blank: NotebookNode,
    files: dict[str, bytes],
) -> None:
    """An exercise worth no points may fail, so that a broken one can be written off."""
    tests = tests_in(source)
    hidden = HiddenTests(tests, classroom.settings["seed"])
    points = {label(c): c.metadata.nbgrader.points for c in source.cells if label(c) in tests}
    with written_out(files | {pinned_checks.RELEASED.as_posix(): files[path.name]}) as folder:
        launcher = Launcher(folder, classroom.limits, sandbox.for_own_code(classroom.root))
    with launcher:
        solved, untouched = (
            grade(rebuild(blank, cells_of(notebook)), launcher, hidden).run
            for notebook in (worked_version(source), blank)
        )
    for test in filter(points.get, tests):
        if detail := solved.verdicts[test].detail:
            raise MinibertError(f"{path} was not released: its solution fails {test}. {detail}")
        if not untouched.verdicts[test].failure:
            raise MinibertError(f"{path} was not released: a blank notebook passes {test}.")
