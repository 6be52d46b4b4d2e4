"""The zip to upload: the course's code, and of the class only what marks one unit."""

import json
from dataclasses import asdict
from pathlib import Path

from minibert_course.autograde.grading import exercise_name
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.lms.gradescope.results import FORMAT, MARKING, UNIT
from minibert_course.classroom.release.bundling import course_with
from minibert_course.classroom.release.releasing import as_posted
from minibert_course.common.archives import entries, require_replaceable, write_zip
from minibert_course.logs.cards import FOLDER as READINGS

SCRIPTS = ("setup.sh", "run_autograder")


def write_autograder(assignment: Assignment, out: Path) -> list[str]:
    """Returns what to tell the instructor."""
    require_replaceable(out, marker=MARKING, kind="an autograder")
    classroom, unit = assignment.classroom, assignment.name
    marking = {
        "format": FORMAT,
        "unit": unit,
        "seed": classroom.settings["seed"],
        "limits": asdict(classroom.limits),
        "points": {name: assignment.points.get(name, 0) for name in assignment.autograded},
        "tests": assignment.tests,
    }
    contents = {name: Path(__file__).with_name(name).read_bytes() for name in SCRIPTS}
    contents[MARKING] = json.dumps(marking, indent=1).encode()
    contents |= {f"{UNIT}/{name}": file for name, file in as_posted(classroom, unit).items()}
    if assignment.is_log and (classroom.root / READINGS).is_dir():
        own = [file for file in entries(classroom.root / READINGS) if file.name.endswith(".toml")]
        contents |= {f"{READINGS}/{file.name}": file.read() for file in own}
    write_zip(out, contents | course_with({}), scripts=SCRIPTS)

    said = [
        f"Upload {out} to Gradescope. It holds the hidden tests and the seed: keep it private.",
        f"Set the autograder's points to {assignment.autograded_points:g}, and give its container "
        "at least 2 GB of memory.",
    ]
    by_hand = [
        f"{exercise_name(name)} ({points:g})"
        for name, points in assignment.points.items()
        if points and name not in assignment.autograded
    ]
    if by_hand:
        said.append(f"Enable manual grading, with a question for each of: {', '.join(by_hand)}.")
    if assignment.differs_from_source():
        said.append(f"source/{unit} has changed. Its tests count once you release it again.")
    return said
