"""The user's own text, a paragraph at a time: plain files, tables, folders and Hub data sets."""

import glob
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from minibert.data.columns import columns_named
from minibert.data.contamination import is_test_text
from minibert.data.documents import documents_from
from minibert.data.tables import fold, table_rows, tell_columns
from minibert.data.text_files import open_text
from minibert.errors import MinibertError, UnavailableError

LARGEST_CORPUS_MB = 10_000
LONGEST_PARAGRAPH = 1_000_000

SHEETS, JSON = {".csv", ".tsv", ".xlsx"}, {".jsonl", ".ndjson", ".json"}
TABLES = SHEETS | JSON | {".parquet"}
READ_IN_FOLDERS = TABLES - {".xlsx"} | {".txt", ".md"}
REFUSED = {".xls", ".docx", ".doc", ".pdf", ".zip", ".gz"}
HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", re.ASCII)

Source = Path | str  # a file, or the name of a data set on the Hub


def read_documents(sources: Iterable[str | Path], *, column: str = "text") -> list[str]:
    """The documents of `sources`: files, folders and Hub data sets. `column` holds a table's text.

    Raises MinibertError if a source is missing, unreadable or too large, or lacks the column.
    """
    return list(stream_documents(find_sources(sources), column))


def find_sources(names: Iterable[str | Path]) -> list[Source]:
    """Each name's files, or the name itself if it is a Hub data set's. Nothing is read yet."""
    sources = [source for name in names for source in _sources_of(name)]
    if sum(s.stat().st_size for s in sources if isinstance(s, Path)) > LARGEST_CORPUS_MB * 10**6:
        raise MinibertError(
            f"The corpus is over the limit of {LARGEST_CORPUS_MB:,} MB. Give a part of it."
        )
    return sources


def stream_documents(sources: Iterable[Source], column: str) -> Iterator[str]:
    for source in sources:
        is_plain = isinstance(source, Path) and source.suffix.lower() not in TABLES
        yield from documents_from(_paragraphs(Path(source)) if is_plain else _cells(source, column))


def visible_files(folder: Path) -> Iterator[Path]:
    """At any depth, in an order that is the same on every system."""
    for path in sorted(folder.rglob("*"), key=Path.as_posix):
        hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if not hidden and path.is_file():
            yield path


def _sources_of(name: str | Path) -> list[Source]:
    path = Path(name).expanduser()
    if path.is_dir():
        files: list[Source] = [
            file
            for file in visible_files(path)
            if file.suffix.lower() in READ_IN_FOLDERS and file.stem.lower() != "readme"
        ]
        if not files:
            kinds = ", ".join(sorted(READ_IN_FOLDERS))
            raise MinibertError(f"The folder {name} holds no text. Put files in it: {kinds}.")
        return files
    if path.is_file():
        if path.suffix.lower() in REFUSED:
            raise MinibertError(f"{name} cannot be read as it is. Save its text as .txt or .csv.")
        return [path]
    looks_local = path.parent.is_dir() or path.suffix.lower() in READ_IN_FOLDERS
    if looks_local or not (isinstance(name, str) and HUB_NAME.fullmatch(name)):
        raise MinibertError(
            f"The corpus {name} does not exist. Give a file, a folder, or a Hub data set "
            "as owner/name."
        )
    return [name]


def _paragraphs(path: Path) -> Iterator[str]:
    """A blank line ends a paragraph."""
    paragraph = ""
    with open_text(path.open("rb"), path) as file:
        for line in iter(partial(file.readline, LONGEST_PARAGRAPH), ""):
            paragraph += "" if is_test_text(line) else line  # a file may hold a text a line
            if line.isspace() or len(paragraph) > LONGEST_PARAGRAPH:
                yield paragraph
                paragraph = ""
    yield paragraph


def _cells(source: Source, column: str) -> Iterator[str]:
    """A row is a paragraph. Empty rows are passed over."""
    if isinstance(source, Path) and not source.stat().st_size:
        return
    if isinstance(source, Path) and source.suffix.lower() in SHEETS:
        needs = f"a column {column!r}, or one named by --column"
        rows = table_rows(source, lambda row: fold(column) in map(fold, row), needs=needs)
        index = _text_column(source, column, next(rows).cells)
        yield from (row.cells[index] for row in rows)
        return
    characters, name = 0, None
    for number, row in enumerate(dataset_rows(source), start=1):
        if name not in row:
            name = list(row)[_text_column(source, column, list(row))]
        if not isinstance(cell := row[name] or "", str):
            raise MinibertError(
                f"In row {number} of {source}, {name!r} is not text. Name another with --column."
            )
        yield cell
        characters += len(cell)
        if characters > LARGEST_CORPUS_MB * 10**6:  # a Hub data set's size is not known ahead
            return


def dataset_rows(source: Source) -> Iterator[dict[Any, Any]]:
    try:
        import datasets
    except ImportError as error:
        raise UnavailableError(
            f"Reading {source} takes the datasets library. Install it with: pip install datasets"
        ) from error
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)  # it logs what it then raises
    try:
        if isinstance(source, str):
            yield from datasets.load_dataset(*source.split(":"), split="train", streaming=True)
        else:
            table, is_json = datasets.IterableDataset, source.suffix.lower() in JSON
            yield from (table.from_json if is_json else table.from_parquet)(
                glob.escape(str(source))
            )
    except Exception as error:  # datasets passes on pandas', pyarrow's and the Hub's own errors
        reason = " ".join(str(error).split())[:300]
        if isinstance(source, str):
            raise UnavailableError(
                f"There is no file or folder {source}, and it could not be read from the Hugging "
                f"Face Hub ({reason}). Check the name and the network."
            ) from error
        raise MinibertError(
            f"{source} is not readable as {source.suffix} ({reason}). Mend it, or save it again."
        ) from error


def _text_column(source: Source, column: str, names: list[str]) -> int:
    fits = columns_named(column, names)
    if len(fits) != 1:
        raise MinibertError(
            f"{source} has {'more than one' if fits else 'no'} column {column!r}; it has "
            f"{', '.join(map(repr, names))}. Name the one that holds the text with --column."
        )
    tell_columns(Path(source), names, {"text": fits})
    return names.index(fits[0])
