"""The course as a graded class hands it out: the package, the lessons, and what is released."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

import minibert
import minibert_course
from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.autograde.student_version import MARKERS
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.release.releasing import as_posted, holds_seed
from minibert_course.classroom.release.scheduling import CALENDAR, calendar, schedule_of
from minibert_course.common import schedule
from minibert_course.common.archives import entries, is_litter, require_replaceable, write_zip
from minibert_course.common.files import BUNDLE, BUNDLE_FORMAT, course_file
from minibert_course.common.pages import as_markdown
from minibert_course.common.schedule import Schedule
from minibert_course.common.syllabus import units
from minibert_course.workspace.releases import LARGEST_MB

TOP = "minibert-course"  # always the same, so that a newer bundle unzips over an older one
STAFF_PAGES = ("instructors", "teaching", "term", "lms", "authors", "new_unit")
FOR_STAFF = {f"course/docs/{page}.md" for page in STAFF_PAGES}
MARKER = re.compile("|".join(MARKERS).encode())


def write_bundle(classroom: Classroom, out: Path) -> list[str]:
    """Returns the names of the releases in it."""
    require_replaceable(out, marker=f"{TOP}/{BUNDLE}", kind="a bundle")
    releases = {unit: as_posted(classroom, unit) for unit in classroom.in_plan()}
    lessons = _own_lessons(classroom.root / "lessons")
    contents = course_with(releases, lessons=lessons, planned=schedule_of(classroom))
    for name, content in contents.items():
        is_material = name.startswith((f"{TOP}/assignments/", f"{TOP}/lessons/"))
        marker = is_material and MARKER.search(content)
        if marker or holds_seed(content, classroom):
            leak = f"has the marker {marker[0].decode()}" if marker else "holds the class's seed"
            raise MinibertError(
                f"No bundle was written: {name} {leak}. Take it out, and release again."
            )
    write_zip(out, contents)
    return list(releases)


def _own_lessons(folder: Path) -> dict[str, bytes]:
    """With the files beside them. As in the course's own, outputs would spoil predictions."""
    files = entries(folder, largest_mb=LARGEST_MB) if folder.is_dir() else []
    return {
        f"lessons/{it.name}": workspace.clean_lesson(folder.resolve() / it.name)
        if it.name.endswith(".ipynb")
        else it.read()
        for it in files
        if "/." not in f"/{it.name}"
    }


def course_with(
    releases: Mapping[str, Mapping[str, bytes]],
    *,
    lessons: Mapping[str, bytes] | None = None,
    planned: Schedule | None = None,
) -> dict[str, bytes]:
    """A folder in the checkout's shape, which start.py and pip install, wherever we run from."""
    project = tomllib.loads(course_file("pyproject.toml").read_text(encoding="utf-8"))
    material = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    pages = [page.as_posix() for page in workspace.PAGES]
    origins = {name: course_file(name) for name in [*material, *pages]}
    origins["minibert"] = Path(minibert.__file__).parent
    origins["course/minibert_course"] = Path(minibert_course.__file__).parent
    contents = {}
    for top, origin in origins.items():
        for path in [origin, *sorted(origin.rglob("*"))]:
            name = Path(top, path.relative_to(origin)).as_posix()
            left_out = name in FOR_STAFF or name.startswith("course/minibert_course/material/")
            if path.is_file() and not (left_out or is_litter(name)):
                contents[name] = path.read_bytes()
    contents["README.md"] = Path(__file__).with_name("bundle_readme.md").read_bytes()
    for lesson in filter(None, (unit.lesson for unit in units())):
        contents[lesson.as_posix()] = workspace.clean_lesson(lesson)
    for unit, files in releases.items():
        contents |= {f"assignments/{unit}/{name}": content for name, content in files.items()}
    listed = {unit: sorted(files) for unit, files in releases.items()}
    modules = sorted(name for name in contents if name.endswith(".py"))  # for start.py
    manifest: dict[str, object] = {"format": BUNDLE_FORMAT, "releases": listed, "modules": modules}
    if lessons:
        contents |= lessons
        manifest["lessons"] = sorted(lessons)
    if planned:
        contents[CALENDAR], manifest[schedule.METADATA] = calendar(planned), planned.stored()
        contents["README.md"] = contents["README.md"].replace(
            b"minibert", as_markdown(planned.name).encode(), 1
        )
    contents[BUNDLE] = json.dumps(manifest, indent=1).encode()
    return {f"{TOP}/{name}": content for name, content in contents.items()}
