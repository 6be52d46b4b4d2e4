"""The notebook that formgrader shows: the work as it was run, with the model answers beside it."""

import html
from copy import deepcopy

from nbformat import NotebookNode, v4

from minibert_course.autograde.rebuild import Rebuilt
from minibert_course.autograde.recognition import RebuiltCell, label
from minibert_course.autograde.running import Run
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.results import Result


def markers_copy(
    assignment: Assignment, rebuilt: Rebuilt, run: Run, result: Result
) -> NotebookNode:
    cells = []
    if result.problem:
        advice = "**Unreadable.** This blank notebook is here so that you can give marks."
        cells.append(_note(f"{advice}\n\n{_as_text(result.problem)}"))
    if result.repairs:
        cells.append(_note("**Repairs**\n\n" + _as_text("\n".join(result.repairs))))
    for piece in rebuilt.pieces:
        # formgrader wants each grade id once.
        name = label(piece.origin) if piece.origin and rebuilt.of(piece.origin)[-1] is piece else ""
        if name in result.flags:
            cells.append(_note(f"**Please judge this**\n\n{_as_text(result.flags[name])}"))
        cells.append(_cell(piece, assignment.tests.get(name, piece.source), run, result))
        if name and piece.origin:
            cells[-1].metadata = deepcopy(piece.origin.metadata)
        if name in assignment.model_answers:
            model = assignment.model_answers[name]
            model = f"```python\n{model}\n```" if piece.code else model
            cells.append(_note(f"**Model answer**\n\n{model}"))
    return v4.new_notebook(cells=cells, metadata=deepcopy(rebuilt.released.metadata))


def _cell(piece: RebuiltCell, source: str, run: Run, result: Result) -> NotebookNode:
    """Built directly, since nbformat's makers validate every cell, which is slow."""
    cell = NotebookNode(id=f"{id(piece):x}", metadata=NotebookNode(), source=source)
    if not piece.code:
        pictures = "".join(f'\n\n<img src="{html.escape(p)}">' for p in piece.pictures)
        text = _as_text(source) + pictures if piece.theirs else source
        return NotebookNode(cell, cell_type="markdown", source=text)
    outputs = []
    if (reply := run.replies.get(piece)) and reply.output:
        outputs.append(NotebookNode(output_type="stream", name="stdout", text=reply.output))
    verdict = result.verdicts.get(label(piece.origin)) if piece.role == "test" else None
    if error := verdict.detail if verdict else reply and reply.error:
        failure = {"ename": "Failed", "evalue": error, "traceback": [error]}
        outputs.append(NotebookNode(output_type="error", **failure))
    return NotebookNode(cell, cell_type="code", execution_count=None, outputs=outputs)


def _note(markdown: str) -> NotebookNode:
    quoted = "\n".join(f"> {line}" for line in markdown.split("\n"))
    return v4.new_markdown_cell(quoted)


def _as_text(text: str) -> str:
    """formgrader runs any HTML in a text cell, with the marker's rights."""
    one_line = "&#10;".join(html.escape(text).splitlines())
    return f'<pre style="white-space: pre-wrap; word-break: normal; font: inherit">{one_line}</pre>'
