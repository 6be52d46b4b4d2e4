"""Filling a log notebook from a log that was kept elsewhere, losing nothing of either."""

import textwrap
from copy import deepcopy
from dataclasses import dataclass, field

from nbformat import NotebookNode, v4

from minibert_course.autograde.recognition import digest, label
from minibert_course.logs.notebook_answers import IMPORTED, THEIR_PROMPTS
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.parsing.sections import Section


@dataclass
class Imported:
    notebook: NotebookNode
    placed: list[str] = field(default_factory=list)  # ids of prompts
    kept: list[str] = field(default_factory=list)  # those that had another answer already
    left_over: list[str] = field(default_factory=list)  # the first words of each such passage


def fill(notebook: NotebookNode, reading: ParsedLog) -> Imported:
    """`reading` was read for this notebook's log."""
    result = Imported(deepcopy(notebook))
    for cell in result.notebook.cells:
        if cell.metadata.get("nbgrader", {}).get("solution") and reading.answered(
            prompt := label(cell)
        ):
            under = [it.text for it in reading.under(prompt) if it.text.strip()]
            answer = "\n\n".join(map(_as_markdown, under or [reading.elsewhere[prompt]]))
            free = cell.source == answer or not Section(None, cell.source).answered
            cell.source = answer if free else cell.source
            (result.placed if free else result.kept).append(prompt)
    rest = [it for it in reading.sections if not (it.prompt and it.prompt.id in result.placed)]
    rest = [it for it in rest if it.text.strip()]
    result.left_over = list(dict.fromkeys(p.text[:80] for it in rest for p in it.own.values()))
    last = _last_cell(rest, reading.sections)
    if last and not any(cell.get("id") == last.id for cell in notebook.cells):
        result.notebook.cells.append(last)
    return result


def _last_cell(rest: list[Section], everything: list[Section]) -> NotebookNode | None:
    parts = [f"**{it.prompt.title}**\n\n" if it.prompt else "" for it in rest]
    parts = [title + _as_markdown(it.text) for title, it in zip(parts, rest, strict=True)]
    if wording := "\n".join(it.wording for it in everything if it.wording):
        parts.append(f"{THEIR_PROMPTS}\n\n{textwrap.indent(wording, '    ')}\n\n</details>")
    if not parts:
        return None
    note = "This had no place above. Move any answer that is here into its cell, where it counts."
    source = "\n\n".join([IMPORTED, note, *parts])
    return v4.new_markdown_cell(source, id=f"imported-{digest(source)[:8]}")


def _as_markdown(text: str) -> str:
    """Two spaces end a line in Markdown, and four at its start would make it code."""
    first, _, rest = text.expandtabs(4).partition("\n")
    lines = f"{first.strip()}\n{textwrap.dedent(rest)}".strip("\n").splitlines()
    return "\n".join(f"{line.rstrip()}  " if line.strip() else "" for line in lines).strip()
