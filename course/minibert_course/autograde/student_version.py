"""From a source notebook to the one that students get, refusing any that would leak."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode, ValidationError
from nbgrader import preprocessors
from traitlets.config import Config

from minibert.errors import MinibertError
from minibert_course.autograde.cells import squeezed
from minibert_course.common.files import read_notebook

REGIONS = ("SOLUTION", "HIDDEN TESTS", "MARK SCHEME")
MARKERS = [f"{edge} {region}" for region in REGIONS for edge in ("BEGIN", "END")]
# The metadata that goes out, besides our own. Other keys can hold outputs or old text.
NOTEBOOK_METADATA = ("kernelspec", "language_info")
CELL_METADATA = ("nbgrader", "editable", "deletable", "tags", "jupyter", "format", "raw_mimetype")
SHORTEST_SECRET = 60  # characters; a shorter region may stand elsewhere by chance

# nbgrader's own steps, less those that need a gradebook.
STEPS = (
    preprocessors.LockCells,
    preprocessors.ClearSolutions,
    preprocessors.ClearHiddenTests,
    preprocessors.ClearMarkScheme,
    preprocessors.ComputeChecksums,
    preprocessors.CheckCellMetadata,
)


def silent_log() -> logging.Logger:
    """For nbgrader, which would print tracebacks and whole cells. We say what matters ourselves."""
    log = logging.Logger("nbgrader")
    log.addHandler(logging.NullHandler())
    return log


def without_outputs(notebook: NotebookNode) -> NotebookNode:
    return preprocessors.ClearOutput().preprocess(deepcopy(notebook), {})[0]


def student_version(path: Path) -> NotebookNode:
    """The notebook at `path`, with stubs for its solutions and without its hidden tests."""
    return released_from(read_notebook(path), str(path))


def released_from(source: NotebookNode, name: str, *, config: Config | None = None) -> NotebookNode:
    problem = next(_unpaired_markers(source), None)
    released, config = without_outputs(source), config or Config()
    if problem is None:
        try:
            for step in STEPS:
                released, _ = step(log=silent_log(), config=config).preprocess(released, {})
            problem = next(_leaks(source, released), None)
        except (RuntimeError, ValueError, ValidationError) as error:
            problem = f"nbgrader says: {str(error).splitlines()[0].rstrip('.')}"
    if problem:
        raise MinibertError(f"{name} was not released: {problem}. Mend it, and release again.")
    return _going_out(released)


def worked_version(source: NotebookNode, *, mark_scheme: bool = False) -> NotebookNode:
    """With its solutions, less their markers, and without its hidden tests."""
    worked = without_outputs(source)
    for step in [preprocessors.ClearHiddenTests, preprocessors.ClearMarkScheme][: 2 - mark_scheme]:
        worked, _ = step(log=silent_log(), enforce_metadata=False).preprocess(worked, {})
    for cell in worked.cells:
        lines = cell.source.split("\n")
        cell.source = "\n".join(x for x in lines if not any(marker in x for marker in MARKERS))
    return _going_out(worked)


def has_unshown_pictures(notebook: NotebookNode) -> bool:
    return any(cell.get("attachments", {}) != _shown_pictures(cell) for cell in notebook.cells)


def _going_out(cleared: NotebookNode) -> NotebookNode:
    """A new notebook, of the text that is left in `cleared` and the pictures that it shows."""
    cells = []
    for cell in cleared.cells:
        new = NotebookNode({key: cell[key] for key in ("id", "cell_type", "source") if key in cell})
        new.metadata = NotebookNode({k: v for k, v in cell.metadata.items() if k in CELL_METADATA})
        if cell.cell_type == "code":
            new.update(outputs=[], execution_count=None)
        elif pictures := _shown_pictures(cell):
            new.attachments = pictures
        cells.append(new)
    kept = (k for k in cleared.metadata if k in NOTEBOOK_METADATA or k.startswith("minibert_"))
    metadata = NotebookNode({key: cleared.metadata[key] for key in kept})
    return NotebookNode(
        cells=cells, metadata=metadata, nbformat=4, nbformat_minor=cleared.nbformat_minor
    )


def _shown_pictures(cell: NotebookNode) -> NotebookNode:
    """One that was pasted into a solution stays attached to the cell after its text is cleared."""
    text = unquote(cell.source)
    return NotebookNode(
        (name, picture)
        for name, picture in cell.get("attachments", {}).items()
        if re.search(rf"""(?m)attachment:{re.escape(name)}\s*([)>"']|$)""", text)
    )


def _unpaired_markers(source: NotebookNode) -> Iterator[str]:
    """nbgrader drops an END that has no BEGIN without a word, and releases what came before."""
    for number, cell in enumerate(source.cells, start=1):
        for region in REGIONS:
            edges = re.findall(rf"(BEGIN|END) {region}", cell.source)
            if edges != ["BEGIN", "END"] * (len(edges) // 2):
                yield (
                    f"in {_name(cell, number)}, BEGIN {region} and END {region} do not pair up; "
                    "one is missing or mistyped"
                )


def _leaks(source: NotebookNode, released: NotebookNode) -> Iterator[str]:
    secrets = _secrets(source)
    for number, cell in enumerate(released.cells, start=1):
        where = _name(cell, number)
        for line in cell.source.splitlines():
            words = " ".join(re.findall(r"[A-Z]+", line.upper()))
            if get_close_matches(words, MARKERS, cutoff=0.85):
                yield f"{where} has the mistyped marker {line.strip()!r}"
        if "check_held_back(" in cell.source:
            yield f"{where} has a held-back test outside BEGIN and END HIDDEN TESTS"
        shown = squeezed(cell.source)
        if any(secret in shown for secret in secrets):
            yield f"{where} holds an unmarked copy of a solution or a hidden test"


def leak_in_handout(content: bytes, source: NotebookNode) -> str | None:
    """What a file that goes out beside the notebook holds of its secrets. It may be a notebook."""
    text = content.decode(errors="replace")
    if marker := re.search("|".join(MARKERS), text):
        return f"has the marker {marker[0]}"
    with suppress(LookupError, ValueError, TypeError):
        text = "".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
    text = squeezed(text)
    if any(secret in text for secret in _secrets(source)):
        return "holds a copy of a solution or a hidden test"
    return None


def _secrets(source: NotebookNode) -> list[str]:
    hidden = re.compile(rf"BEGIN ({'|'.join(REGIONS)}).*?\n(.*?)\n[^\n]*END \1", re.DOTALL)
    found = (squeezed(region) for c in source.cells for _, region in hidden.findall(c.source))
    return [secret for secret in found if len(secret) >= SHORTEST_SECRET]


def _name(cell: NotebookNode, number: int) -> str:
    grade_id = cell.metadata.get("nbgrader", {}).get("grade_id")
    return f"cell {number}" + (f" ({grade_id})" if grade_id else "")
