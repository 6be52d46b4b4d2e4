"""Writing a folder whole or not at all, and never over something that is already there."""

import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from minibert.errors import MinibertError


def require_unused(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise MinibertError(
            f"{folder} already exists, and nothing is overwritten. Choose another name, or move it."
        )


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


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8", newline="\n")
