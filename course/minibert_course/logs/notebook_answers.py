"""The answers in a log notebook, wherever its cells have got to."""

import json
import re
from pathlib import Path

from nbformat import NotebookNode

from minibert_course.autograde import pinned_checks
from minibert_course.autograde.rebuild import Rebuilt, rebuild
from minibert_course.autograde.recognition import Cell, label
from minibert_course.autograde.student_version import released_from
from minibert_course.autograde.submission import read_cells
from minibert_course.common.archives import entry
from minibert_course.common.files import read_notebook, require_notebook
from minibert_course.common.syllabus import find_log
from minibert_course.logs.cards import Cards, Log, Prompt, places
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.parsing.documents import require_length
from minibert_course.logs.parsing.sections import Section, sentences_of
from minibert_course.logs.reading import read_document
from minibert_course.logs.source_notebook import log_of, source_notebook

IMPORTED = "## From your own file"
THEIR_PROMPTS = "<details><summary>The prompts, as your file words them</summary>"


def blank_log(log: Log) -> NotebookNode:
    return released_from(source_notebook(log), log.name)


def open_log(path: Path) -> Rebuilt | None:
    """Rebuilt from the class's release beside it, or else from the log that it says it is."""
    require_notebook(path)
    cells = read_cells(entry(path, str(path)))
    released = None
    if (path.parent / pinned_checks.RELEASED).is_file():
        released = read_notebook(path.parent / pinned_checks.RELEASED)
    elif log := _log_in(path, cells):
        released = blank_log(log)
    if released is None or not log_of(released):
        return None
    rebuilt = rebuild(released, cells)
    return rebuilt if rebuilt.familiar else None


def read_notebook_log(path: Path, readings: Cards) -> ParsedLog:
    """Any other notebook is read as the text that it holds."""
    if rebuilt := open_log(path):
        return reading_of(rebuilt)
    cells = read_cells(entry(path, str(path)))
    if any((cell.code and cell.grade_id) or "course.setup()" in cell.source for cell in cells):
        return ParsedLog(None, [])
    text = "\n\n".join(cell.source for cell in cells if not cell.code)
    require_length(str(path), text)
    return read_document(text, readings)


def reading_of(rebuilt: Rebuilt) -> ParsedLog:
    log = log_of(rebuilt.released)
    assert log
    guesses = log.prediction_prompts
    known = {prompt.id: prompt for prompt in (*places(), *log.format.prompts, *guesses)}
    known |= {place.id: place for place in log.optional}
    texts, asked = {}, []
    for cell in rebuilt.graded:
        name = label(cell)  # an instructor may have added a prompt of their own
        prompt = known.get(name) or Prompt.model_construct(id=name, title=name, text="")
        pieces = [piece for piece in rebuilt.of(cell) if piece.theirs]
        texts[prompt] = "\n\n".join(p.source + " [picture]" * len(p.pictures) for p in pieces)
        asked += [prompt] * bool(cell.metadata.nbgrader.points and prompt not in guesses)
    elsewhere = "\n\n".join(p.source for p in rebuilt.pieces if p.role == "own" and not p.code)
    elsewhere = re.sub(rf"(?s){THEIR_PROMPTS}.*?</details>|{IMPORTED}.*?\n\n.*?\n", "", elsewhere)
    require_length("The notebook", "".join([*texts.values(), elsewhere]))
    sections = [
        Section(prompt, text, "", sentences_of((prompt.text, prompt.title)))
        for prompt, text in texts.items()
    ]
    ours = (*(cell.source for cell in rebuilt.released.cells), *(it.title for it in known.values()))
    sections.append(Section(None, elsewhere, "", sentences_of(ours)))
    return ParsedLog(log.plan.format, sections, asked, log, log.format.marked_out_of)


def _log_in(path: Path, cells: list[Cell]) -> Log | None:
    """Some editors drop a notebook's metadata, but its last cell names it too."""
    if log := log_of(json.loads(path.read_bytes())):
        return log
    for name in re.findall(r'hand_in\("(\d\w+_log)"\)', "\n".join(c.source for c in cells)):
        return Cards().log(find_log(name))
    return None
