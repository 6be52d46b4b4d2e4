"""The files that are handed in with a project such as the capstone, for its marker."""

import re
from collections.abc import Iterator
from pathlib import Path

from nbformat import NotebookNode

from minibert.errors import MinibertError
from minibert_course import workspace
from minibert_course.autograde.pinned_checks import given_with_notebook
from minibert_course.common.archives import is_litter

LARGEST_MB = 100
RESUME = "resume.safetensors"  # an optimizer's state, which shows nothing


def evidence_for(notebook: NotebookNode, released: NotebookNode, folder: Path) -> dict[str, bytes]:
    """All that is in its own folder, and the models, runs and files that its student names."""
    given = {line for cell in released.cells for line in cell.source.splitlines()}
    text = "\n".join(it for c in notebook.cells for it in c.source.splitlines() if it not in given)
    root = workspace.enclosing(folder) or folder
    # Outside a workspace, or at its top, the folder has much that is no part of this.
    is_its_own = folder.resolve().parent == root.resolve() / "assignments"
    tops = {it.name: it for it in folder.iterdir() if is_its_own or _is_named(it, text)}
    for name in ("hand_in", "assignments", "lessons", *given_with_notebook(folder)):
        tops.pop(name, None)
    for place in (*root.glob("models/*"), *root.glob("runs/*"), *root.glob("*.py")):
        if _is_named(place, text):
            tops.setdefault(place.relative_to(root).as_posix(), place)
    for whole in () if is_its_own else ("models", "runs"):
        tops.pop(whole, None)
    files = dict(found for name, top in sorted(tops.items()) for found in _files(name, top))
    if sum(it.stat().st_size for it in files.values()) > LARGEST_MB * 10**6:
        largest = max(files.values(), key=lambda it: it.stat().st_size)
        raise MinibertError(
            f"Nothing was handed in: your files are over the limit of {LARGEST_MB} MB. The largest "
            f"is {largest}. Move away what your marker does not need, and try again."
        )
    return {name: path.read_bytes() for name, path in files.items()}


def _is_named(path: Path, text: str) -> bool:
    name = re.escape(path.name.removesuffix(".py"))
    return bool(re.search(rf"""(["'`/(]|import |from |--out ){name}(?![\w-])""", text))


def _files(name: str, top: Path) -> Iterator[tuple[str, Path]]:
    """Other notebooks would be taken for rival answers."""
    for path in [top, *sorted(top.rglob("*"))]:
        inside = Path(name, path.relative_to(top)).as_posix()
        unwanted = is_litter(inside) or "/." in f"/{inside}" or inside.endswith((".ipynb", RESUME))
        if path.is_file() and not (unwanted or path.is_symlink()):
            yield inside, path
