"""A user's file as text, whichever system saved it."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import chardet

from minibert.errors import MinibertError

LARGEST_FILE_MB = 200
# Unicode, and what Excel and Notepad save in each part of the world.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp932"),
    *("cp949", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
)
# A few names are thin evidence: without this, chardet takes a third of Western rosters for others.
PRIOR = {"Windows-1252": 1.45, "Windows-1253": 0.6, "Windows-1255": 0.6, "Windows-1256": 0.6}

log = logging.getLogger(__name__)


@contextmanager
def open_text(file: BinaryIO, name: str | Path) -> Iterator[TextIO]:
    """Read the file as text, with any line ends, and close it."""
    with file:
        # Lines of plain ASCII would drown the few that show the encoding.
        lines = iter(partial(file.readline, 10_000), b"")
        sample = b"".join(islice((x for x in lines if not x.isascii() or b"\0" in x), 1000))
        fits = chardet.detect_all(sample, ignore_threshold=True, include_encodings=ENCODINGS)
        best = max(fits, key=lambda it: it["confidence"] * PRIOR.get(str(it["encoding"]), 1))
        encoding = best["encoding"]
        if encoding is None:
            raise MinibertError(f"{name} is not plain text. Save it as text or CSV, in UTF-8.")
        if not encoding.lower().startswith("utf") and _is_damaged_utf_8(sample):
            encoding = "utf-8"
        if not encoding.lower().startswith("utf"):
            log.info("Read %r as %s. If that is wrong, save it in UTF-8.", str(name), encoding)
        file.seek(0)
        text = io.TextIOWrapper(file, encoding)
        try:
            yield text
        except UnicodeDecodeError:
            text.seek(0)
            text.reconfigure(errors="replace")
            line = next(number for number, line in enumerate(text, start=1) if "\ufffd" in line)
            raise MinibertError(
                f"{name}, line {line}: a character is not in {encoding.upper()}, as the others "
                "are. Type it again, and save the file in UTF-8."
            ) from None


def _is_damaged_utf_8(sample: bytes) -> bool:
    """Some code page fits any bytes, and would garble every sound character to suit a stray one."""
    text = sample.decode(errors="replace")
    sound = re.findall("[\x80-\u06ff\u2000-\ufffc\U00010000-\U0001ffff]", text)
    quotes = re.findall("[\u2010-\u2026]", text)  # no code page makes these by chance
    return len(sound) + len(quotes) >= text.count("\ufffd")


def require_file(path: Path, largest_mb: int) -> None:
    if not path.is_file():
        raise MinibertError(f"There is no file {path}. Check its name and folder.")
    if path.stat().st_size > largest_mb * 10**6:
        raise MinibertError(f"{path} is over the limit of {largest_mb} MB. Give a part of it.")


def read_text(path: Path) -> str:
    require_file(path, LARGEST_FILE_MB)
    with open_text(path.open("rb"), path) as text:
        return text.read()
