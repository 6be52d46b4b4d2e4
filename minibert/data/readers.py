"""The user's own text, a paragraph at a time: plain files, tables, folders and Hub data sets."""

import csv
import glob
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from charset_normalizer import from_path

from minibert.data.contamination import is_tested_on
from minibert.data.documents import documents_from
from minibert.errors import MinibertError, UnavailableError

LARGEST_CORPUS_MB = 10_000
LARGEST_IN_ANY_ENCODING_MB = 20  # telling encodings apart takes the whole file in memory
LONGEST_PARAGRAPH = 1_000_000
ROWS_ABOVE_A_HEADER = 20
SPARE = "_spare"  # a column past the last: without it, pandas shifts too long a row in silence

SEPARATED, JSON = {".csv", ".tsv"}, {".jsonl", ".ndjson", ".json"}
TABLES = SEPARATED | JSON | {".parquet"}
READ_IN_FOLDERS = TABLES | {".txt", ".md"}
REFUSED = {".xlsx", ".xls", ".docx", ".doc", ".pdf", ".zip", ".gz"}
HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", re.ASCII)

Source = Path | str  # a file, or the name of a data set on the Hub


def read_documents(sources: Iterable[str | Path], *, column: str = "text") -> list[str]:
    """The documents of files, folders and Hub data sets. `column` holds a table's text."""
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


def _sources_of(name: str | Path) -> list[Source]:
    path = Path(name).expanduser()
    if path.is_dir():
        files: list[Source] = [
            file
            for file in sorted(path.rglob("*"), key=Path.as_posix)
            if file.suffix.lower() in READ_IN_FOLDERS
            and file.stem.lower() != "readme"
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
            and file.is_file()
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


def _encoding(path: Path) -> str:
    if path.stat().st_size > LARGEST_IN_ANY_ENCODING_MB * 10**6:
        return "utf_8_sig"
    found = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if found is None:
        raise _not_text(path)
    return found.encoding.replace("utf_8", "utf_8_sig")


def _not_text(path: Path) -> MinibertError:
    return MinibertError(f"{path} is not readable as text. Save it as plain text in UTF-8.")


def _paragraphs(path: Path) -> Iterator[str]:
    """A blank line ends a paragraph."""
    paragraph = ""
    try:
        with path.open(encoding=_encoding(path)) as file:
            for line in iter(partial(file.readline, LONGEST_PARAGRAPH), ""):
                paragraph += "" if is_tested_on(line) else line  # a file may hold a text a line
                if line.isspace() or len(paragraph) > LONGEST_PARAGRAPH:
                    yield paragraph
                    paragraph = ""
    except UnicodeError as error:
        raise _not_text(path) from error
    yield paragraph


def _cells(source: Source, column: str) -> Iterator[str]:
    """A row is a paragraph. Empty rows are passed over."""
    characters = 0
    for number, row in enumerate(_rows(source, column), start=1):
        name = column if column in row else _find(column, list(row))
        if name is None:
            raise _no_column(source, column, row)
        cell = row[name] or ""
        if not isinstance(cell, str):
            raise MinibertError(
                f"In row {number} of {source}, {name!r} is not text. Name another with --column."
            )
        yield cell
        characters += len(cell)
        if characters > LARGEST_CORPUS_MB * 10**6:  # a Hub data set's size is not known ahead
            return


def _rows(source: Source, column: str) -> Iterator[dict[str, Any]]:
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
        elif source.stat().st_size:
            table, pattern = datasets.IterableDataset, glob.escape(str(source))
            if source.suffix.lower() in SEPARATED:
                options = _layout(source, column)
                strings = dict.fromkeys(options["names"], datasets.Value("string"))
                for row in table.from_csv(pattern, features=datasets.Features(strings), **options):
                    if row[SPARE]:
                        raise ValueError("a row has more cells than the header; quote its text")
                    yield row
            else:
                is_json = source.suffix.lower() in JSON
                yield from (table.from_json if is_json else table.from_parquet)(pattern)
    except MinibertError:
        raise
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


def _layout(path: Path, column: str) -> dict[str, Any]:
    """Find the header by the column's name: that gives the separator, and skips any title."""
    encoding = _encoding(path)
    with path.open(encoding=encoding) as file:
        top = list(islice(file, ROWS_ABOVE_A_HEADER))
    for row, line in enumerate(top):
        # The first splits nothing: in a table of one column, commas belong to the text.
        for separator in "\x1f,;\t|":
            header = next(csv.reader([line[:10_000]], delimiter=separator))
            if (name := _find(column, header)) is not None:
                names = [column if i == header.index(name) else f"_{i}" for i in range(len(header))]
                layout = {"sep": separator, "skiprows": row + 1, "names": [*names, SPARE]}
                return {"encoding": encoding, "header": None, "keep_default_na": False, **layout}
    first = next((line for line in top if line.strip()), "")
    raise _no_column(path, column, re.split(r"[,;\t|]", first.strip()[:200]))


def _find(column: str, names: list[str]) -> str | None:
    return next((name for name in names if name.strip().casefold() == column.casefold()), None)


def _no_column(source: Source, column: str, names: Iterable[str]) -> MinibertError:
    return MinibertError(
        f"{source} has no column {column!r}; it has {', '.join(map(repr, names))}. "
        "Name the one that holds the text with --column."
    )
