"""Where a student stands in each unit, and which questions in their logs are still open."""

import html
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from IPython.display import HTML

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.common.files import read_notebook
from minibert_course.common.pages import table
from minibert_course.common.schedule import PARTS, Row, Schedule
from minibert_course.common.syllabus import Work, folders_in
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.report import LogReport
from minibert_course.workspace import own_logs
from minibert_course.workspace.ledger import Ledger, wording
from minibert_course.workspace.pointers import link, pointers_table

NOT_BEGUN = "not begun"


def progress() -> HTML:
    """A table of the work in this workspace, as it was last saved. It runs no checks.

    Raises MinibertError outside a workspace.
    """
    view, rows = _View(workspace.current().resolve()), []
    schedule = Ledger(view.root).schedule
    for row in schedule.rows_with(folders_in(view.root / "assignments")):
        cells = (view.cell(row, part) if part in row.parts else "" for part in PARTS)
        rows.append([html.escape(row.heading), *cells])
    when = time.strftime("%H:%M on %Y-%m-%d")  # this output is saved, and seen again days later
    heading = f"<p>Your saved notebooks at {when}. Run this cell again to bring it up to date.</p>"
    parts = [_due_next(schedule), heading, table(["unit", *PARTS], rows), *view.questions()]
    return HTML("".join(parts))


def _due_next(schedule: Schedule) -> str:
    coming = [(row, part) for at, row, part in schedule.deadlines() if at > datetime.now(UTC)]
    said = [f"the {part} of {row.heading}, {schedule.when(row, part)}" for row, part in coming[:2]]
    return f"<p><b>Due next:</b> {html.escape('; then '.join(said))}.</p>" * bool(said)


class _View:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.readings: dict[str, ParsedLog] = {}

    def cell(self, row: Row, part: str) -> str:
        path, work = row.path(part), row.works.get(part)
        lacks_own = Work(path.stem).is_own and not (self.root / path).exists()
        if lacks_own or (work and workspace.awaited(self.root, work)):
            return "not released yet"
        describe = self.log if part == "log" else self.assignment
        try:
            return link(path, describe(work) if work else self.lesson(path))
        except MinibertError as error:  # one damaged notebook must not hide the rest
            return html.escape(str(error))

    def log(self, work: Work) -> str:
        reading = own_logs.begun(self.root, work)
        if not reading or not reading.log:
            return NOT_BEGUN
        self.readings[work.name] = reading
        answered = sum(reading.answered(prompt.id) for prompt in reading.prompts)
        said = f"{answered} of {len(reading.prompts)} prompts"
        if wanted := len(reading.log.plan.predictions):
            said += f", {len(reading.guesses)} of {wanted} predictions"
        return said + self._ready(work)

    def lesson(self, path: Path) -> str:
        if workspace.untouched(self.root, path):
            return NOT_BEGUN
        code = [c for c in read_notebook(self.root / path).cells if c.cell_type == "code"]
        run = sum(cell.get("execution_count") is not None for cell in code)
        return f"{run} of {len(code)} cells run" if run else NOT_BEGUN

    def assignment(self, unit: Work) -> str:
        paths = workspace.worked_on(self.root, unit)
        if not paths:
            return NOT_BEGUN
        from minibert_course.workspace.checking import open_attempt  # nbgrader is slow to import

        attempts = [[bool(it.work(c)) for c in it.graded] for it in map(open_attempt, paths)]
        fullest = max(attempts, key=sum)
        return f"{sum(fullest)} of {len(fullest)} attempted" + self._ready(unit)

    def questions(self) -> Iterator[str]:
        asking = {name: it for name, it in self.readings.items() if it.questions or it.confusions}
        if not asking:
            yield "<p>The confusions and questions in your logs will be listed here.</p>"
        for name, reading in asking.items():
            still = reading.open_questions
            count = f"{len(still)} of {len(reading.questions)} questions still open"
            yield f"<h4>{html.escape(name)}: {count}</h4>"
            pointers = LogReport(reading).pointers()
            yield pointers_table({it.sentence: pointers[it.sentence] for it in still})
            if unclear := {it: pointers[it] for it in reading.confusions}:
                yield f"<details><summary>{len(unclear)} confusion(s)</summary>"
                yield f"{pointers_table(unclear)}</details>"

    def _ready(self, work: Work) -> str:
        """The file to hand in is set against the copy that was worked on last."""
        file = self.root / "hand_in" / work.name / work.assignment.name
        if not file.is_file():
            return ""
        latest = max(workspace.worked_on(self.root, work), key=lambda path: path.stat().st_mtime)
        current = wording(file.read_bytes()) == wording(latest.read_bytes())
        return "; hand-in file made" if current else "; hand-in file out of date"
