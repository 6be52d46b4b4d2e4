"""Questions beside the passages that answer them, as a notebook shows them."""

import html
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from IPython.display import HTML

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.common.pages import table
from minibert_course.common.syllabus import find_unit
from minibert_course.logs.report import UNANSWERED, LogReport
from minibert_course.logs.search import AFTERWORD, Pointer, for_question

LONGEST_QUESTION = 1000  # characters


def ask(question: str) -> HTML:
    """The passages of the lessons that come nearest to `question`, each with a link to its section.

    Raises MinibertError unless the question is a text of up to 1,000 characters.
    """
    if not isinstance(question, str) or not 0 < len(question.strip()) <= LONGEST_QUESTION:
        raise MinibertError(
            f"Give a question of up to {LONGEST_QUESTION:,} characters, between quotation marks."
        )
    return HTML("".join(map(_passage, for_question(question))) or f"<p>{UNANSWERED}</p>")


def log_receipt(report: LogReport) -> str:
    findings = "".join(f"<li>{html.escape(line)}</li>" for line in report.findings())
    return f"<ul>{findings}</ul>{pointers_table(report.pointers())}"


def pointers_table(asked: Mapping[str, list[Pointer]]) -> str:
    """The best passage shows, and the others are folded."""
    rows = []
    for question, pointers in asked.items():
        best, *others = [*map(_passage, pointers)] or [UNANSWERED]
        more = f"<details><summary>Other places</summary>{''.join(others)}</details>"
        said = f'<div style="min-width: 12em">{html.escape(question)}</div>'
        rows.append([said, best + more * bool(others)])
    return table(["you wrote", "what the course says"], rows) if rows else ""


def link(path: Path, text: str, heading: str = "") -> str:
    """To a path in the workspace, from the notebook. JupyterLab names a heading by its words."""
    if not (root := workspace.enclosing()):
        return html.escape(text)
    up = "../" * len(Path.cwd().resolve().parts[len(root.resolve().parts) :])
    anchor = f"#{heading.replace(' ', '-')}" * bool(heading)
    return f'<a href="{html.escape(up + quote(path.as_posix()) + anchor)}">{html.escape(text)}</a>'


def _passage(pointer: Pointer) -> str:
    from nbconvert.filters import markdown2html  # slow to import; it leaves formulas to MathJax

    unit = None if pointer.unit == AFTERWORD else find_unit(pointer.unit)
    path = (unit.lesson or unit.assignment) if unit else workspace.LAST_PAGE
    place = link(path, pointer.place, pointer.heading)
    if unit and not unit.lesson and workspace.awaited(workspace.folder(""), unit):
        place = html.escape(pointer.place)
    return f"<p><b>{place}</b></p>{markdown2html(pointer.says)}".replace("\n", " ")
