"""Filling a log notebook from a log that was kept elsewhere, losing nothing of either."""

import textwrap
from copy import deepcopy
from dataclasses import dataclass, field

from nbformat import NotebookNode, v4

from minibert.errors import MinibertError
from minibert_course.autograde.recognition import digest, label
from minibert_course.logs.cards import places
from minibert_course.logs.notebook_answers import IMPORTED, STUB, THEIR_PROMPTS
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.parsing.sections import Section


@dataclass
class Imported:
    notebook: NotebookNode
    placed: list[str] = field(default_factory=list)  # ids of prompts
    kept: list[str] = field(default_factory=list)  # those that had another answer already
    left_over: bool = False


def fill(notebook: NotebookNode, reading: ParsedLog, name: str) -> Imported:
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
