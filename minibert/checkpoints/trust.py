"""Whose code may run when a model is loaded: with no flag, only the user's own, in a workspace.

What counts as their own is listed in their cache, where no download can put it. The workspace has
a copy of the list, which its notebooks take up on another computer.
"""

from contextlib import suppress
from pathlib import Path

from minibert.checkpoints.code import Code
from minibert.checkpoints.sources import WEIGHTS
from minibert.errors import MinibertError
from minibert.utils.folders import WORKSPACE_MARKER, cache_folder

LIST = ".minibert-code"  # a folder, with an empty file named for each checksum


def note_as_own(code: Code, folder: Path) -> None:
    """The user has chosen to run `code`. If `folder` is in a workspace, that is remembered."""
    if root := _workspace_of(folder):
        for listed in (root / LIST, _own()):
            listed.mkdir(parents=True, exist_ok=True)
            (listed / code.checksum).touch()


def take_up_list(root: Path) -> None:
    """Whoever runs a workspace's notebooks is already running its code. A model is no workspace."""
    if (root / WEIGHTS).exists():
        return
    with suppress(OSError):  # a read-only cache must not stop a lesson
        for entry in (root / LIST).iterdir():
            _own().mkdir(parents=True, exist_ok=True)
            (_own() / entry.name).touch()


def is_trusted(code: Code, folder: Path) -> bool:
    return bool(_workspace_of(folder)) and (_own() / code.checksum).exists()


def require_trusted(code: Code, folder: Path) -> None:
    if not is_trusted(code, folder):
        raise MinibertError(
            f"The model is built by its own code, which could do anything on this computer. Read "
            f"{code.path}. If you trust it, add --trust-code, or in Python trust_code=True."
        )


def _workspace_of(folder: Path) -> Path | None:
    """Outside a workspace, as on Colab, a notebook's own folder has the list."""
    places = (folder.resolve(), *folder.resolve().parents)
    marked = (it for it in places if (it / WORKSPACE_MARKER).is_file() or (it / LIST).is_dir())
    return next(marked, None)


def _own() -> Path:
    return cache_folder() / "own_code"
