"""Filling a log notebook from a log that was kept elsewhere, losing nothing of either."""

import textwrap
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode, v4

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.files import notebook_bytes, read_notebook
from minibert_course.grading.parcel import notebook_to_submit
from minibert_course.grading.recognition import digest, label
from minibert_course.logs.answers import IMPORTED, STUB, THEIR_PROMPTS, open_log
from minibert_course.logs.notebooks import log_of
from minibert_course.logs.reading import Reading, read_document
from minibert_course.logs.readings import Readings, places
from minibert_course.logs.sections import Section
from minibert_course.syllabus import Work
from minibert_course.transaction import transaction


@dataclass
class Imported:
    notebook: NotebookNode
    placed: list[str] = field(default_factory=list)  # ids of prompts
    kept: list[str] = field(default_factory=list)  # those that had another answer already
    left_over: bool = False


def import_file(root: Path, work: Work, name: str, text: str) -> list[str]:
    """Into the workspace at `root`. Returns what to tell the student."""
    path = notebook_to_submit(root, work)
    if not path.exists():
        workspace.reset(root, work)
    rebuilt = open_log(path)
    if rebuilt is None or not (log := log_of(rebuilt.released)):
        raise MinibertError(f"{path} is not a log. For a clean one run: minibert reset {work.name}")
    reading = read_document(text, Readings(), log)
    before = read_notebook(path)
    imported = fill(before, reading, name)
    if imported.notebook == before:
        return [f"{path} has all of {name} already."]
    with transaction(root) as changes:
        changes.write(path, notebook_bytes(imported.notebook))
    lines = [f"Put {len(imported.placed)} answer(s) from {name} into {path}."]
    if reading.format != log.plan.format:
        lines.append(
            f"Your file's format is {reading.format}, and this log's is {log.plan.format}."
        )
    if log.plan.predictions and not reading.guesses:
        lines.append("No predictions were found in it. Make them in the notebook.")
    if imported.kept:
        lines.append(f"These had answers already, and keep them: {', '.join(imported.kept)}.")
    if imported.left_over:
        lines.append("What had no place is in the notebook's last cell.")
    return [*lines, "If it is open in JupyterLab, choose File > Reload Notebook from Disk."]


def fill(notebook: NotebookNode, reading: Reading, name: str) -> Imported:
    """`reading` was read for this notebook's log, from the file called `name`."""
    if reading.format is None or reading.log is None:
        raise MinibertError(f"{name} does not look like a reading log.")
    result = Imported(deepcopy(notebook))
    cells = {label(cell): cell for cell in result.notebook.cells}
    open_to_all = {place.id for place in places()} | {p.id for p in reading.log.plan.predictions}
    same_format = reading.format == reading.log.plan.format
    for prompt in dict.fromkeys(it.prompt.id for it in reading.sections if it.prompt):
        cell, sections = cells.get(prompt), reading.under(prompt)
        if cell is None or not (same_format or prompt in open_to_all):
            continue
        if any(it.answered for it in sections):
            answer = "\n\n".join(filter(None, map(_answer, sections)))
            free = cell.source.strip() in ("", STUB, answer)
            cell.source = answer if free else cell.source
            (result.placed if free else result.kept).append(prompt)
    rest = [it for it in reading.sections if not (it.prompt and it.prompt.id in result.placed)]
    rest = [it for it in rest if it.text.strip()]
    result.left_over = any(it.answered for it in rest)
    last = _last_cell(rest, reading.sections)
    if last and not any(cell.get("id") == last.id for cell in notebook.cells):
        result.notebook.cells.append(last)
    return result


def _last_cell(rest: list[Section], everything: list[Section]) -> NotebookNode | None:
    parts = [f"**{it.prompt.title}**\n\n{_answer(it)}" if it.prompt else _answer(it) for it in rest]
    if wording := "\n".join(it.wording for it in everything if it.wording):
        parts.append(f"{THEIR_PROMPTS}\n\n{textwrap.indent(wording, '    ')}\n\n</details>")
    if not parts:
        return None
    note = "This had no place above. Move any answer that is here into its cell, where it counts."
    source = "\n\n".join([IMPORTED, note, *parts])
    return v4.new_markdown_cell(source, id=f"imported-{digest(source)[:8]}")


def _answer(section: Section) -> str:
    """Two spaces end a line in Markdown, and four at its start would make it code."""
    first, _, rest = section.text.expandtabs(4).partition("\n")
    lines = f"{first.strip()}\n{textwrap.dedent(rest)}".strip("\n").splitlines()
    return "\n".join(f"{line.rstrip()}  " if line.strip() else "" for line in lines).strip()
