"""Texts to embed or search: a table's rows, a file's lines, or the paragraphs of notes."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from minibert.data.columns import columns_named, parts_of
from minibert.data.documents import sentences_of
from minibert.data.readers import REFUSED, SHEETS, TABLES, visible_files
from minibert.data.tables import fold, table_rows, tell_columns
from minibert.data.task_files import read_records
from minibert.data.text_files import open_text, read_text, require_file
from minibert.errors import MinibertError

LARGEST_FILE_MB, LARGEST_NOTE_MB, LONGEST_TEXT = 2_000, 50, 1_000_000  # the last in characters
LONGEST_PARAGRAPH = 500  # characters of a note: about as many as the course's models read
NOTES = {".md", ".markdown", ".rst", ".ipynb"}
# The usual names of a column of texts. An earlier group wins over a later one.
COLUMNS = (
    "text texts",
    "passage passages context document documents content contents body paragraph",
    "sentence sentences review reviewtext abstract description comment message tweet note notes",
    "question query",
)

log = logging.getLogger(__name__)


class Passage(NamedTuple):
    """A `text`, and the `place` where it was found: a row, a line, or a file of a folder."""

    text: str
    place: str


def read_passages(path: str | Path, *, column: str | None = None) -> Iterator[Passage]:
    """The Passages at `path`, in order, read as they are asked for.

    It is a table, JSON or Parquet, whose `column` has the texts; a text file, with one a line; or
    a note in Markdown or a notebook, or a folder of those and text files, which are cut into
    paragraphs. Empty lines are left out. A row whose text is empty gives an empty text.
    Raises MinibertError if it is missing, too large or unreadable, or has no text at all.
    """
    path, found = Path(path).expanduser(), False
    if column and (path.is_dir() or path.suffix.lower() not in TABLES):
        raise MinibertError(
            f"{path} is not a table such as a .csv, so it has no column {column!r}."
        )
    for passage in _of_folder(path) if path.is_dir() else _of_file(path, column):
        if len(passage.text) > LONGEST_TEXT:
            raise MinibertError(
                f"In {path}, {passage.place} is over the limit of {LONGEST_TEXT:,} characters. "
                "Cut it into passages."
            )
        found = found or bool(passage.text)
        yield passage
    if not found:
        what = "notes in it, as .md, .txt or .ipynb" if path.is_dir() else "a text on each line"
        raise MinibertError(f"{path} is empty: it has no text. Put {what}.")


def _of_file(path: Path, column: str | None) -> Iterator[Passage]:
    require_file(path, LARGEST_FILE_MB)
    suffix = path.suffix.lower()
    if suffix in REFUSED:
        raise MinibertError(f"{path} cannot be read as it is. Save its text as .txt or .csv.")
    if not path.stat().st_size:
        return
    if suffix in NOTES:
        yield from (Passage(text, path.name) for text in _paragraphs(path))
    elif suffix in TABLES:
        yield from _cells(path, column)
    else:
        with open_text(path.open("rb"), path) as file:
            lines = enumerate(iter(lambda: file.readline(LONGEST_TEXT + 2), ""), start=1)
            yield from (Passage(line.strip(), f"line {n}") for n, line in lines if line.strip())


def _cells(path: Path, column: str | None) -> Iterator[Passage]:
    names = [column, *column.split("+")] if column else " ".join(COLUMNS).split()
    wanted = set(map(fold, names))

    def known(cells: list[str]) -> int:
        return sum(fold(cell) in wanted for cell in cells)

    records: Iterable[tuple[str, dict[str, Any]]]
    if path.suffix.lower() in SHEETS:
        needs = f"a column {column!r}" if column else "a column 'text', or one named by --column"
        rows = table_rows(path, known, needs=needs)
        header = next(rows).cells
        records = ((f"row {r.number}", dict(zip(header, r.cells, strict=True))) for r in rows)
    else:
        records = read_records(path, known)
        header = list(dict.fromkeys(chain(*(fields for _, fields in records))))
    taken = _columns(path, header, column)
    tell_columns(path, header, {"text": taken})
    for place, fields in records:
        cells = [it for it in map(fields.get, taken) if it is not None and it == it]  # not NaN
        if any(isinstance(cell, list | dict) for cell in cells):
            raise MinibertError(f"In {place} of {path}, the text is a list. Name another column.")
        yield Passage(" ".join(filter(None, (str(cell).strip() for cell in cells))), place)


def _columns(path: Path, header: list[str], given: str | None) -> list[str]:
    groups = ([name for name in header if fold(name) in group.split()] for group in COLUMNS)
    usual, taken = next(filter(None, groups), []), []
    for part in parts_of(given, header) if given else [""]:
        alike = columns_named(part, header) if part else usual
        if len(alike) != 1:
            what = f"column {part!r}" if part else "column that looks like the text"
            raise MinibertError(
                f"{path} has {'more than one' if alike else 'no'} {what}; it has "
                f"{', '.join(map(repr, header))}. Name one with --column, or several: title+body."
            )
        taken += alike
    return taken


def _of_folder(folder: Path) -> Iterator[Passage]:
    passed_over = []
    for path in visible_files(folder):
        name = path.relative_to(folder).as_posix()
        if path.suffix.lower() in NOTES | {".txt"}:
            yield from (Passage(text, name) for text in _paragraphs(path))
        else:
            passed_over.append(name)
    if passed_over:
        count, first = len(passed_over), passed_over[0]
        log.info("In %s: left out %d file(s) that are not notes, such as %r.", folder, count, first)


def _paragraphs(path: Path) -> Iterator[str]:
    """A heading goes with the paragraph under it, and a long paragraph is cut between sentences."""
    require_file(path, LARGEST_NOTE_MB)
    text, heading = read_text(path), ""
    if path.suffix.lower() == ".ipynb" and text.strip():
        try:
            cells = [it for it in json.loads(text)["cells"] if it["cell_type"] == "markdown"]
            text = "\n\n".join("".join(cell["source"]) for cell in cells)
        except (ValueError, LookupError, TypeError) as error:
            raise MinibertError(f"{path} is a damaged notebook. Mend it, or move it.") from error
    for block in re.split(r"\n\s*\n", text):
        if re.fullmatch(r"#+ .{1,200}", block.strip()):
            heading += f"{block.strip('# ').strip()}: "
            continue
        passage = heading
        for sentence in sentences_of(" ".join(block.split())):
            if passage != heading and len(passage + sentence) > LONGEST_PARAGRAPH:
                yield passage.strip()
                passage = heading = ""
            passage += sentence
        if passage != heading:
            yield passage.strip()
            heading = ""
    if heading:
        yield heading.removesuffix(": ")
