"""Marking a log for completeness. No code is run, and no program judges what an answer says."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nbformat import NotebookNode

from minibert.errors import MinibertError
from minibert_course.autograde.grading import NO_ANSWER, Graded
from minibert_course.autograde.rebuild import Rebuilt, rebuild
from minibert_course.autograde.recognition import RebuiltCell, cells_of, label
from minibert_course.autograde.review_flags import ELSEWHERE
from minibert_course.autograde.running import Run, Verdict
from minibert_course.autograde.submission import MOST_NOTEBOOKS, SECRET, TIMESTAMP, open_submission
from minibert_course.common.archives import entries
from minibert_course.logs.cards import Cards
from minibert_course.logs.importing import Imported, fill
from minibert_course.logs.notebook_answers import IMPORTED, reading_of
from minibert_course.logs.parsed_log import ParsedLog, read_document
from minibert_course.logs.parsing.documents import SUFFIXES, read_text
from minibert_course.logs.pointers import as_lines
from minibert_course.logs.source_notebook import log_of

NOT_FOUND = "Its prompt was not found in {}, so its answer may stand elsewhere."
PREDICTS = r"(?im)^\W*(?:my )?prediction(?:s|\W*\d)"


@dataclass(frozen=True)
class LogReport:
    reading: ParsedLog
    quality: float

    @property
    def passed(self) -> bool:
        return self.reading.complete

    def __str__(self) -> str:
        marked = [f"A person also marks this log's quality, out of {self.quality:g} points."]
        return "\n".join(marked * bool(self.quality) + as_lines(self.reading))


def grade_log(rebuilt: Rebuilt, points: Mapping[str, float]) -> Graded:
    reading = reading_of(rebuilt)
    names = [label(cell) for cell in rebuilt.graded]
    verdicts = {name: Verdict(None if reading.answered(name) else NO_ANSWER) for name in names}
    astray = ELSEWHERE * _has_stray_text(rebuilt, reading)
    blank = [name for name in names if verdicts[name].failure and points[name]]
    flags = {name: why for name in blank if (why := rebuilt.rivals.get(name, astray))}
    return Graded(rebuilt, Run(verdicts), flags)


def open_log_in(folder: Path, released: NotebookNode, expected: str, known: Cards) -> Rebuilt:
    """Their notebook, with its blanks filled from any text or Word files that came with it."""
    refusals, readings, log = [], {}, log_of(released)
    theirs = (file for file in entries(folder) if file.name not in (TIMESTAMP, SECRET))
    for file in [file for file in theirs if SUFFIXES.search(file.name)][:MOST_NOTEBOOKS]:
        try:
            reading = read_document(read_text(file), known, log)
            readings[file.name] = reading, fill(released, reading, file.name)
        except MinibertError as error:
            refusals.append(str(error))
    try:
        rebuilt = open_submission(folder, released, expected)
    except MinibertError as error:
        if not readings:
            kinds = "A log can be a notebook, Word (.docx), Markdown or plain text."
            raise MinibertError(" ".join(refusals) or f"{error} {kinds}") from None
        rebuilt = rebuild(released, cells_of(released))
    for name, (reading, imported) in readings.items():
        _take_answers(rebuilt, reading, imported, name)
    if refusals and not readings:
        rebuilt.rivals = dict.fromkeys(map(label, rebuilt.graded), refusals[0]) | rebuilt.rivals
    return rebuilt


def _take_answers(rebuilt: Rebuilt, reading: ParsedLog, imported: Imported, name: str) -> None:
    answers = {label(cell): cell.source for cell in imported.notebook.cells}
    fitting = reading.log and reading.format == reading.log.plan.format
    predicts = any(re.search(PREDICTS, it.wording + it.text) for it in reading.sections)
    for cell in (cell for cell in rebuilt.graded if not rebuilt.work(cell)):
        prompt, (piece,) = label(cell), rebuilt.of(cell)
        if prompt in imported.placed:
            piece.source, piece.theirs = answers[prompt], True
        elif not (fitting and reading.under(prompt)) and (predicts or "predict-" not in prompt):
            rebuilt.rivals[prompt] = NOT_FOUND.format(name)
    rest = imported.notebook.cells[len(rebuilt.released.cells) :]
    rebuilt.pieces += [RebuiltCell(False, cell.source, None, True) for cell in rest]
    rebuilt.repairs.append(f"Answers were read from {name}.")


def _has_stray_text(rebuilt: Rebuilt, reading: ParsedLog) -> bool:
    """What an import left over counts only if it placed nothing, since the student was told."""
    own = [piece.source for piece in rebuilt.pieces if piece.role == "own"]
    typed = [text for text in own if not re.match(rf"{IMPORTED}|\s*!minibert .*$", text)]
    placed = any(reading.answered(prompt.id) for prompt in reading.prompts)
    return bool(typed) or rebuilt.joined or (reading.sections[-1].answered and not placed)
