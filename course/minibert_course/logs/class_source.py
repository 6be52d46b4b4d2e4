"""A log's source notebook in a class folder, from the course's readings and its own."""

from pathlib import Path

from minibert.errors import MinibertError
from minibert_course.autograde.recognition import label
from minibert_course.common.files import notebook_bytes, read_notebook
from minibert_course.common.syllabus import Work
from minibert_course.common.transaction import Transaction
from minibert_course.logs.cards import Cards
from minibert_course.logs.source_notebook import QUALITY, log_of, source_notebook


def write_source(changes: Transaction, work: Work, path: Path) -> None:
    changes.write(path, notebook_bytes(source_notebook(Cards(changes.root).log(work))))


def prepare(
    changes: Transaction, work: Work, path: Path, *, released: bool, quality: float | None
) -> None:
    """Until it is first released, a notebook that nobody has edited follows the files."""
    if not path.exists() or not (released or _edited(path)):
        write_source(changes, work, path)
    notebook = read_notebook(path)
    if not log_of(notebook):
        raise MinibertError(f"{path} has lost its log's metadata. Move it away, and release again.")
    if quality is not None:
        if not (cell := next((c for c in notebook.cells if label(c) == QUALITY), None)):
            raise MinibertError(f"{path} has no task cell {QUALITY!r} to give those points to.")
        cell.metadata.nbgrader.points = quality
        changes.write(path, notebook_bytes(notebook))


def _edited(path: Path) -> bool:
    notebook = read_notebook(path)
    log = log_of(notebook)
    return not log or notebook.cells != source_notebook(log).cells
