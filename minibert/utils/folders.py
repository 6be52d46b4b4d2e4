"""Writing a file or a folder whole or not at all, and one process at a time."""

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import AcquireReturnProxy, BaseFileLock, FileLock, Timeout
from platformdirs import user_cache_path

from minibert.errors import MinibertError

WORKSPACE_MARKER = ".minibert.json"
TRIES_ON_WINDOWS = 20


def enclosing_workspace(path: Path | None = None) -> Path | None:
    """The student's workspace that `path`, or else the working directory, is in."""
    here = path.resolve() if path else Path.cwd()
    return next((it for it in (here, *here.parents) if (it / WORKSPACE_MARKER).is_file()), None)


def cache_folder() -> Path:
    return Path(os.environ.get("MINIBERT_CACHE") or user_cache_path("minibert"))


def lock_on(name: str | Path) -> BaseFileLock:
    """A lock that processes share by its name. The system frees it if its holder is killed."""
    return FileLock(cache_folder() / "locks" / hashlib.sha256(os.fsencode(name)).hexdigest()[:24])


def sole_writer(out: Path, doing: str) -> AcquireReturnProxy:
    """The lock on a run's output. A second run is refused, and does not wait."""
    try:
        return lock_on(out.resolve()).acquire(timeout=0)
    except Timeout:
        raise MinibertError(f"Another run is {doing} {out}. Stop it, or wait.") from None


def require_new(path: Path) -> None:
    if path.exists():
        raise MinibertError(
            f"{path} already exists, and nothing is overwritten. Choose another name, or move it."
        )


def require_unused(folder: Path) -> None:
    if not folder.is_dir() or any(folder.iterdir()):
        require_new(folder)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Give a draft folder to fill. Its contents appear at `folder` only if the block ends well."""
    require_unused(folder)
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.partial")
    draft.mkdir(parents=True)
    try:
        yield draft
        require_unused(folder)
        if folder.exists():  # empty, but perhaps someone's working directory, so it must stay
            for path in draft.iterdir():
                path.rename(folder / path.name)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def whole_file(path: Path, *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Whenever a kill or a full disk strikes, `path` holds either its old content or the new."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if not overwrite:
            require_new(path)
        _replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: Path, content: bytes) -> None:
    with whole_file(path) as file:
        file.write(content)


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while anyone reads the file, as a notebook does that follows a run."""
    for _ in range(TRIES_ON_WINDOWS if os.name == "nt" else 0):
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.1)
    draft.replace(path)


def write_json(path: Path, content: Any) -> None:
    write_file(path, json_bytes(content))


def json_bytes(content: Any) -> bytes:
    return (json.dumps(content, indent=1) + "\n").encode()
