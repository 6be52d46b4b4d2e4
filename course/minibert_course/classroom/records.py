"""What a class knows of a unit that nbgrader's gradebook has no place for."""

from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from minibert_course.classroom.folder import Classroom, load, store


@dataclass
class Arrival:
    """How a student's work came in."""

    lms: str = ""  # canvas, moodle or none
    lms_id: str = ""
    feedback_name: str = ""  # in the zip that goes back
    late: bool = False  # by Canvas's word
    upload: int = 0  # Canvas numbers its files in the order that they came
    versions: list[str] = field(default_factory=list)  # digests; the last one is in submitted/


@dataclass
class UnitRecord:
    extensions: dict[str, str] = field(default_factory=dict)  # deadlines in UTC
    excused: list[str] = field(default_factory=list)
    arrivals: dict[str, Arrival] = field(default_factory=dict)
    awaited: list[str] = field(default_factory=list)  # they have a time, so a file is expected
    unplaced: list[str] = field(default_factory=list)  # digests of files already set aside

    @classmethod
    def of(cls, classroom: Classroom, unit: str) -> "UnitRecord":
        stored = load(_path(classroom, unit))
        arrivals = {name: Arrival(**it) for name, it in stored.pop("arrivals", {}).items()}
        return cls(**stored, arrivals=arrivals)

    def save(self, classroom: Classroom, unit: str) -> None:
        store(classroom.changes, _path(classroom, unit), asdict(self))

    def deadline(self, student: str, assignment: Any, submission: Any) -> datetime | None:
        """nbgrader keeps an extension on the submission, so it cannot hold one given earlier."""
        if student in self.extensions:
            extended = datetime.fromisoformat(self.extensions[student])
            return max(extended, assignment.duedate or extended)
        return submission.duedate if submission and assignment.duedate else assignment.duedate


def unplaced_folder(classroom: Classroom, unit: str) -> Path:
    return classroom.root / "unplaced" / unit


def _path(classroom: Classroom, unit: str) -> Path:
    return classroom.root / "records" / f"{unit}.json"
