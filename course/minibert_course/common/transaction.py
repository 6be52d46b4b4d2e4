"""Changing several files of a class folder or a workspace, all or nothing.

Before each step, a journal notes how to undo it. A failure undoes the steps at once, and a kill
leaves that to the next command. Undoing needs no free space, and spares what has been edited since.
"""

import hashlib
import itertools
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from minibert.errors import MinibertError

JOURNAL, LOCK = ".minibert-journal", ".minibert-lock"
FORMAT = 1


class Busy(MinibertError):
    """Another command is changing the folder."""


class Transaction:
    """Paths are within `root`. Each change can be seen at once, and is final at `commit`."""

    def __init__(self, root: Path) -> None:
        self.root, self.journal = root, root / JOURNAL
        self.id = secrets.token_hex(8)
        self.steps = 0

    def write(self, path: Path, content: bytes) -> None:
        if path.is_file() and path.read_bytes() == content:
            return
        self.make_folder(path.parent)
        draft, kept = self.spare_name(), self.spare_name() if path.exists() else None
        _write_through(draft, content, "wb")
        if kept:
            _write_through(kept, path.read_bytes(), "wb")
        self._note(written=path, kept=kept, checksum=hashlib.sha256(content).hexdigest())
        draft.replace(path)

    def move(self, source: Path, target: Path) -> None:
        self.make_folder(target.parent)
        self._note(moved=source, to=target)
        source.rename(target)

    def remove(self, path: Path) -> None:
        if path.exists():
            self.move(path, self.spare_name())

    def set_aside(self, path: Path, *, into: Path | None = None) -> Path | None:
        """Keep what is about to be replaced, under the first free name like my-bert.old-1."""
        if not path.exists():
            return None
        free = _old_name(path, into or path.parent)
        if path.is_dir():
            self.move(path, free)
        else:  # a copy, so that the file is never missing
            self.write(free, path.read_bytes())
        return free

    def make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self.make_folder(folder.parent)
            self._note(made=folder)
            folder.mkdir()

    def spare_name(self) -> Path:
        """For a draft. Whatever is left there is deleted when the transaction ends."""
        self.journal.mkdir(exist_ok=True)
        return self.journal / secrets.token_hex(8)

    def commit(self) -> None:
        """Make the steps so far final. More can follow."""
        (self.journal / f"{self.id}.log").unlink(missing_ok=True)
        shutil.rmtree(self.journal, ignore_errors=True)
        self.id, self.steps = secrets.token_hex(8), 0

    def _note(self, **step: Path | str | None) -> None:
        """Paths are kept relative, since the folder may be moved before the next command."""
        self.journal.mkdir(exist_ok=True)
        for key, value in step.items():
            if isinstance(value, Path):
                step[key] = Path(os.path.relpath(value, self.root)).as_posix()
        line = json.dumps({"format": FORMAT, **step}) + "\n"
        _write_through(self.journal / f"{self.id}.log", line.encode(), "ab")
        self.steps += 1


@contextmanager
def transaction(
    root: Path, *, patience: float = 10, committed: Callable[[str], bool] = lambda _: False
) -> Iterator[Transaction]:
    """Wait up to `patience` seconds for any other to end, and undo one that was killed.

    Where a database changes too, its commit decides: `committed` says if it has an id.
    """
    root.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(root / LOCK, timeout=patience):
            _recover(root, committed)
            try:
                yield (changes := Transaction(root))
                changes.commit()
            finally:
                _recover(root, committed)
    except Timeout:
        raise Busy(f"Another command is at work in {root}. Wait for it to end.") from None


def _recover(root: Path, committed: Callable[[str], bool]) -> None:
    for log in (root / JOURNAL).glob("*.log"):
        lines = [] if committed(log.stem) else log.read_bytes().splitlines(keepends=True)
        size = sum(map(len, lines))
        for line in reversed(lines):
            if line.endswith(b"\n"):  # or its step was never taken
                _undo(root, json.loads(line))
            os.truncate(log, size := size - len(line))  # so that a second kill repeats no more
        log.unlink()
    shutil.rmtree(root / JOURNAL, ignore_errors=True)


def _undo(root: Path, step: dict[str, str]) -> None:
    """Harmless if the step was never taken, or has been undone."""
    if "made" in step:
        with suppress(OSError):  # it has something in it
            (root / step["made"]).rmdir()
    elif "moved" in step:
        if (root / step["to"]).exists() and not (root / step["moved"]).exists():
            (root / step["moved"]).parent.mkdir(parents=True, exist_ok=True)
            (root / step["to"]).rename(root / step["moved"])
    elif (path := root / step["written"]).is_file():
        kept = root / step["kept"] if step["kept"] else None
        untouched = hashlib.sha256(path.read_bytes()).hexdigest() == step["checksum"]
        if untouched and not kept:
            path.unlink()
        elif kept and kept.exists() and kept.read_bytes() != path.read_bytes():
            kept.replace(path if untouched else _old_name(path, path.parent))


def _old_name(path: Path, folder: Path) -> Path:
    names = (f"{path.stem}.old-{number}{path.suffix}" for number in itertools.count(1))
    return next(it for name in names if not (it := folder / name).exists())


def _write_through(path: Path, content: bytes, mode: str) -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
