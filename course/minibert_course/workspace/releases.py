"""The student's end of a class's release.

In a workspace it is added beside any work begun. On a host such as Colab it is an uploaded zip.
"""

import json
from contextlib import suppress
from pathlib import Path

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.autograde import pinned_checks
from minibert_course.autograde.pinned_checks import RELEASED
from minibert_course.autograde.submission import read_cells
from minibert_course.common import schedule
from minibert_course.common.archives import Entry, entries
from minibert_course.common.files import BUNDLE, bundled, course_file, releases_listed
from minibert_course.common.syllabus import Work, find_work
from minibert_course.common.transaction import transaction
from minibert_course.workspace.checking import open_attempt
from minibert_course.workspace.ledger import Ledger, newer_copies, wording
from minibert_course.workspace.start_page import START_PAGE, start_page

FORMAT = 1
MANIFEST = "minibert_release.json"
LARGEST_MB = 200
RELOAD = "If it is open in JupyterLab, choose File > Reload Notebook, and restart the kernel."
ONLY_RELEASES = "For the course's own lessons and code too, unzip it over your course folder."

Files = dict[str, bytes]


def is_release(path: Path) -> bool:
    names = [file.name for file in entries(path)]
    return any(name in (MANIFEST, RELEASED.as_posix()) or name.endswith(BUNDLE) for name in names)


def add(root: Path, source: Path) -> list[str]:
    """Add a release, or all those in a bundle. Returns what to tell the student."""
    if source.resolve().parent == (root / "assignments").resolve() and source.is_dir():
        raise MinibertError(f"{source} is your own copy. Give the zip that your class posted.")
    files = {file.name: file for file in entries(source, largest_mb=LARGEST_MB)}
    bundle = next((file for name, file in files.items() if name.endswith(BUNDLE)), None)
    groups = _releases_in(bundle, files, source) if bundle else [files]
    releases, said = [unpack(group, source) for group in groups], []
    with Ledger.opened(root) as record:
        before = record.schedule
        for unit, contents in releases:
            folder = root / unit.assignment.parent
            if (made := _made_at(contents)) and made < workspace.released_at(folder):
                said.append(f"You have a later release of {unit.name} already, and it stays.")
            else:
                workspace.take_release(record, unit, contents)
                said.append(f"Added your class's {unit.name} to {folder}.")
        if bundle:
            _take_own_lessons(record, bundle, files)
        if record.schedule != before or any(unit.is_own for unit, _ in releases):
            record.offer(START_PAGE, start_page(record))
    return [*said, *workspace.kept_apart(record), RELOAD, *[ONLY_RELEASES] * bool(bundle)]


def _take_own_lessons(record: Ledger, bundle: Entry, files: dict[str, Entry]) -> None:
    """And the class's schedule. The course's own lessons need its code, so they come with that."""
    manifest, top = json.loads(bundle.read()), bundle.name.removesuffix(BUNDLE)
    record.take_schedule(manifest.get(schedule.METADATA))
    for name in manifest.get("lessons", []):
        if name.startswith("lessons/") and top + name in files:
            record.offer(Path(name), files[top + name].read())


def unpack(files: dict[str, Entry], source: Path) -> tuple[Work, Files]:
    """A folder will do: browsers unpack zips, and in nbgrader's exchange it has no manifest."""
    try:
        if MANIFEST in files:
            manifest = json.loads(files[MANIFEST].read())
            if manifest["format"] > FORMAT:
                raise MinibertError(f"A newer minibert made {source}. Upgrade minibert.")
            unit = find_work(manifest["unit"], [manifest["unit"]])
        else:
            (notebook,) = (name for name in files if name.endswith(".ipynb") and "/" not in name)
            unit = find_work(notebook, [notebook.removesuffix(".ipynb")])
            if wording(files[notebook].read()) != wording(files[RELEASED.as_posix()].read()):
                raise ValueError  # it is someone's work, which must not be noted as ours to replace
        read_cells(files[unit.assignment.name])
    except (LookupError, ValueError, TypeError, AttributeError):
        raise MinibertError(
            f"{source} is not a release or a model. Give the zip that your class posted, or the"
            " one that lesson 07 made."
        ) from None
    return unit, {name: file.read() for name, file in files.items() if name != MANIFEST}


def notebook_to_submit(root: Path, unit: Work) -> Path:
    """The assignment's notebook, or the newer copy if the work is there."""
    if workspace.awaited(root, unit):
        raise workspace.not_released(unit)
    main = root / unit.assignment
    if not (newer := newer_copies(main)):
        return main
    attempts = {path: open_attempt(path) for path in [main, *newer] if path.exists()}
    begun = [path for path, it in attempts.items() if any(map(it.work, it.graded))]
    if len(begun) > 1:
        raise MinibertError(
            f"There are answers in both {begun[0].name} and {begun[-1].name}. "
            "Open the one that you mean, and run its last cell."
        )
    return begun[0] if begun else newer[-1]


def _releases_in(manifest: Entry, files: dict[str, Entry], bundle: Path) -> list[dict[str, Entry]]:
    top = manifest.name.rpartition("/")[0]
    try:
        listed = releases_listed(manifest.read(), bundle).items()
        return [{name: files[f"{top}/{unit}/{name}"] for name in names} for unit, names in listed]
    except KeyError as lost:
        raise MinibertError(f"{bundle} lacks {lost}. Get your class's bundle again.") from None


def take_up_release(folder: Path) -> None:
    """So that a lone notebook runs the class's checks. Of several units, none can be chosen."""
    if len(found := _uploaded(folder)) != 1:
        return
    ((work, files),) = found.items()
    # The checks are replaced. A handout that is there may have been worked on, and stays.
    with transaction(folder) as changes:
        if (folder / RELEASED).is_file():
            changes.remove(folder / pinned_checks.FOLDER)
        for name, content in files.items():
            if name != Work(work).assignment.name and not (folder / name).exists():
                changes.write(folder / name, content)
    print(f"Using your class's {work}.")


def release_for(work: Work, folder: Path) -> Files:
    """The latest of those uploaded and the bundle's. With no class, it has no files."""
    listed, home = (bundled() or {}).get(work.name, []), course_file() / work.assignment.parent
    in_bundle = {name: (home / name).read_bytes() for name in listed}
    found = [files for files in (in_bundle, _uploaded(folder).get(work.name)) if files]
    if not found and bundled() is not None:
        raise MinibertError(
            f"Nothing was handed in: your class's checks are not here. Upload {work.name}.zip, "
            "which your class posted, in the Files panel. Then run this cell again."
        )
    return max(found, key=_made_at, default={})


def _uploaded(folder: Path) -> dict[str, Files]:
    """The latest release of each unit. Any other zip is none of our business."""
    found = []
    for path in sorted(folder.glob("*.zip")):
        with suppress(MinibertError):
            files = {file.name: file for file in entries(path, largest_mb=LARGEST_MB)}
            found += [unpack(files, path)] if MANIFEST in files else []
    return {work.name: files for work, files in sorted(found, key=lambda it: _made_at(it[1]))}


def _made_at(files: Files) -> str:
    return workspace.time_of_release(files.get(RELEASED.as_posix(), b""))
