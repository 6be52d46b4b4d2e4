"""Where the course's own files are, and how a notebook is read and written."""

from pathlib import Path
from typing import TYPE_CHECKING

from minibert.errors import MinibertError

if TYPE_CHECKING:
    from nbformat import NotebookNode

LARGEST_NOTEBOOK_MB = 50


def course_file(*parts: str) -> Path:
    """A path as it is in the repository, whether we run from a checkout or from a wheel."""
    package = Path(__file__).resolve().parent
    root = package / "material" if (package / "material").is_dir() else package.parents[1]
    return root.joinpath(*parts)


def require_notebook(path: Path) -> None:
    if not path.is_file():
        raise MinibertError(f"There is no notebook {path}. Give the path of an .ipynb file.")


def require_notebook_size(name: str, size: int) -> None:
    if size > LARGEST_NOTEBOOK_MB * 10**6:
        raise MinibertError(
            f"{name} is over the limit of {LARGEST_NOTEBOOK_MB} MB. "
            "In JupyterLab choose Edit > Clear Outputs of All Cells, and save it."
        )


def read_notebook(path: Path) -> "NotebookNode":
    import nbformat  # slow to import, and a second start does not need it

    require_notebook(path)
    require_notebook_size(str(path), path.stat().st_size)
    try:
        return nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise MinibertError(
            f"{path} is cut off, or is not a notebook. Save it again from JupyterLab."
        ) from error


def notebook_bytes(notebook: "NotebookNode") -> bytes:
    import nbformat

    return (nbformat.writes(notebook) + "\n").encode()
