"""Who sent a file, as far as its path says: in Canvas's zip, in Moodle's, or in a plain folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from minibert_course.classroom.lms import canvas, moodle
from minibert_course.classroom.students import Students, clue_from
from minibert_course.common.syllabus import Work


@dataclass(frozen=True)
class Submitter:
    lms: str  # canvas, moodle or none
    id: str
    name: str = ""


@dataclass(frozen=True)
class Label:
    submitter: Submitter | None
    file: str  # as the student named it
    feedback_name: str = ""
    late: bool = False
    upload: int = 0


def read_labels(paths: Sequence[str], unit: str, people: Students) -> list[Label]:
    clues = [_clues(path, unit) for path in paths]
    # A folder that was zipped whole puts its own name before every student's.
    wrapped = len({path.split("/")[0] for path in paths}) == 1 and all(len(c) > 1 for c in clues)
    wrapped = wrapped and len({c[1] for c in clues}) > 1 and not _known(clues[0][0], people)
    return [
        _from_lms(path, unit) or _plain(path, found[wrapped:], unit, people)
        for path, found in zip(paths, clues, strict=True)
    ]


def could_be_work(name: str, unit: str) -> bool:
    documents = "|txt|md|markdown|docx?|pdf|odt|rtf" * Work(unit).is_log
    return bool(re.search(rf"\.(ipynb|json|zip{documents})\b", name, re.IGNORECASE))


def _from_lms(path: str, unit: str) -> Label | None:
    if found := moodle.FILE_NAME.fullmatch(path):
        submitter = Submitter("moodle", found["id"], found["name"])
        return Label(submitter, found["file"], f"{found['prefix']}_file_/feedback.html")
    name = PurePosixPath(path).name
    found = canvas.ANONYMOUS_FILE_NAME.fullmatch(name) or canvas.FILE_NAME.fullmatch(name)
    # In Ito_2041_10_attention_maps, 10 is the unit's number and not an upload's.
    if found and not name[found.end("id") :].lower().startswith(f"_{unit.lstrip('0')[:7]}"):
        submitter = Submitter("canvas", found["id"], found.groupdict().get("name", ""))
        page = PurePosixPath(name).with_suffix(".html").name
        return Label(submitter, found["file"], page, bool(found["late"]), int(found["upload"] or 0))
    return None


def _clues(path: str, unit: str) -> list[str]:
    """Its folders, and then what its name has besides the unit's."""
    *folders, name = path.split("/")
    stem = re.sub(r"(\s*\(\d\d?\))?(\.ipynb)?\.\w+$", "", name, flags=re.IGNORECASE)
    parts = [re.sub(re.escape(unit), "", part, flags=re.IGNORECASE) for part in (*folders, stem)]
    return [part.strip(" _-.") for part in parts if part.strip(" _-.")]


def _plain(path: str, clues: list[str], unit: str, people: Students) -> Label:
    name = PurePosixPath(path).name
    if known := [clue for clue in clues if _known(clue, people)]:
        return Label(Submitter("", known[0]), name)
    if people.have_roster:
        # A number alone, as in hw_1, is no evidence unless it is long.
        words = [word for clue in clues for word in re.split(r"[\s_()-]+", clue)]
        words = [w for w in words if len(w) > 3 or (w and not w.isdigit())]
        keyed = {word: people.by_key(clue_from(word)) for word in words}
        ids = {person.id for found in keyed.values() for person in found}
        # A name beside the id must not be another student's.
        fitting = {id for word in words if not keyed[word] for id in people.with_surname(word)}
        is_clear = len(ids) == 1 and (ids <= fitting or not fitting)
        return Label(Submitter("", ids.pop()) if is_clear else None, name)
    theirs = "/" in path or (could_be_work(name, unit) and not name.lower().endswith(".json"))
    return Label(Submitter("", clues[0]) if clues and theirs else None, name)


def _known(text: str, people: Students) -> bool:
    return bool(people.candidates(clue_from(text)))
