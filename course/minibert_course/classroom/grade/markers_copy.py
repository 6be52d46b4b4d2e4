"""The notebook that formgrader shows: the work as it was run, with the model answers beside it."""

import html
from collections import defaultdict
from copy import deepcopy

from nbformat import NotebookNode, v4

from minibert.errors import MinibertError
from minibert_course.autograde.cells import analyse
from minibert_course.autograde.rebuild import Rebuilt
from minibert_course.autograde.recognition import RebuiltCell, is_project, label
from minibert_course.autograde.running import Run
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.grade import evidence
from minibert_course.classroom.results import Result
from minibert_course.common.markdown import picture, rendered


def markers_copy(
    assignment: Assignment, student: str, rebuilt: Rebuilt, run: Run, result: Result
) -> NotebookNode:
    cells, pictures, outputs = [], {}, defaultdict(list)
    if result.problem:
        advice = "**Unreadable.** This blank notebook is here so that you can give marks."
        cells.append(_note(f"{advice}\n\n{_as_text(result.problem)}"))
    elif is_project(rebuilt.released):
        try:
            files = evidence.files_in(assignment.submitted(student))
            pictures = evidence.pictures_among(files)
            listed = "".join(evidence.files_shown(files, pictures))
        except MinibertError as error:
            listed = html.escape(str(error))
        if listed:
            cells.append(_note(f"**Files that came with it**\n\n{_block(listed)}"))
        for cell in (cell for cell in rebuilt.handed_in if cell.code):
            outputs[analyse(cell.source).shape].append(evidence.outputs_shown(cell.outputs))
    if result.repairs:
        cells.append(_note("**Repairs**\n\n" + _as_text("\n".join(result.repairs))))
    for piece in rebuilt.pieces:
        # formgrader wants each grade id once.
        name = label(piece.origin) if piece.origin and rebuilt.of(piece.origin)[-1] is piece else ""
        if name in result.flags:
            cells.append(_note(f"**Please judge this**\n\n{_as_text(result.flags[name])}"))
        cells.append(_cell(piece, assignment.tests.get(name, piece.source), run, result, pictures))
        if name and piece.origin:
            cells[-1].metadata = deepcopy(piece.origin.metadata)
        unshown = outputs.get(piece.names.shape) if piece.code else None
        if unshown and (shown := unshown.pop(0)):
            cells.append(v4.new_markdown_cell(_block(shown)))
        if name in assignment.model_answers:
            model = assignment.model_answers[name]
            model = f"```python\n{model}\n```" if piece.code else model
            cells.append(_note(f"**Model answer**\n\n{model}"))
    if others := "".join(shown for its in outputs.values() for shown in its):
        cells.append(_note(f"**Outputs of cells that were repaired**\n\n{_block(others)}"))
    return v4.new_notebook(cells=cells, metadata=deepcopy(rebuilt.released.metadata))


def _cell(
    piece: RebuiltCell, source: str, run: Run, result: Result, pictures: dict[str, str]
) -> NotebookNode:
    """Built directly, since nbformat's makers validate every cell, which is slow."""
    cell = NotebookNode(id=f"{id(piece):x}", metadata=NotebookNode(), source=source)
    if not piece.code:
        text = source
        if piece.theirs:
            text = _block(
                rendered(source, pictures=pictures) + "".join(map(picture, piece.pictures))
            )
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
    style = "white-space: pre-wrap; word-break: normal; font: inherit"
    return _block(f'<pre style="{style}">{html.escape(text)}</pre>')


def _block(markup: str) -> str:
    """On one line, so that none of it is read as Markdown: formgrader would run its HTML."""
    one_line = "&#10;".join(markup.encode(errors="replace").decode().splitlines())
    return f'<div style="overflow-x: auto">{one_line}</div>'
