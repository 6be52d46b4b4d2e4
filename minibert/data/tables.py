"""The one reader of tables: text with any usual separator, or an Excel workbook.

A table that could be read in two ways is refused, with the line at which they part.
"""

import csv
import io
import logging
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from minibert.data.text_files import LARGEST_FILE_MB, open_text
from minibert.errors import MinibertError

LINES_TO_THE_HEADER = 50
FEW_LINE_BREAKS = 10  # in a table with more rows that have them, they are no accident
LARGEST_WORKBOOK_MB = 100  # unpacked
SEPARATORS = "\x1f,;\t|"  # the first splits nothing: in one column, commas belong to the text
TOTAL = re.compile(
    r"(?i)(?:(?:grand )?(total)s?|sum|summe|gesamt|count):? +(\d+)[ \d.,]*(students)?"
)

log = logging.getLogger(__name__)
csv.field_size_limit(LARGEST_FILE_MB * 10**6)

Known = Callable[[list[str]], int]  # how many of a row's cells are the names of wanted columns


class TableRow(NamedTuple):
    number: int  # as a spreadsheet counts
    line: int  # as a text editor does
    cells: list[str]
    cut: bool = False  # does one cell begin as the rest of a text would, after a comma?


class NoHeader(MinibertError):
    """No row near the top names a wanted column."""


def fold(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def tell_columns(path: Path, header: Iterable[str], taken: Mapping[str, Sequence[str]]) -> None:
    """Commands show this line. `taken` has the columns for each role."""
    said = [f"{role} from {' + '.join(map(repr, c))}" for role, c in taken.items() if c]
    unused = [repr(name) for name in header if name and not any(name in c for c in taken.values())]
    rest = f" Not used: {', '.join(unused[:10])}{'...' if unused[10:] else '.'}" * bool(unused)
    log.info("In %s: %s.%s", path, ", ".join(said), rest)


def table_rows(path: Path, known: Known, *, needs: str, header: str = "") -> Iterator[TableRow]:
    """The header, and then each row, all of one width. `header` is for a file that has none.

    Titles, empty rows, copies of the header and a last row of totals are left out.
    """
    is_workbook = path.suffix.lower() == ".xlsx" or zipfile.is_zipfile(path)
    rows = _workbook(path, known) if is_workbook else _delimited(path, known, header)
    if not known((top := next(rows, TableRow(1, 1, []))).cells):
        begins = f"it begins {', '.join(top.cells)[:200]!r}" if top.cells else "it is empty"
        raise NoHeader(f"{path} has no header row with {needs}: {begins}.")
    names = [name.strip() for name in top.cells]
    while not names[-1]:
        names.pop()
    yield top._replace(cells=names)
    folded, ends_unknown = [*map(fold, names)], not known(names) > known(names[:-1])
    filled = (r for r in rows if _any(r) and not _is_copy(r, folded))
    width, spare, may_end_empty = 0, None, ends_unknown
    for count, (row, following) in enumerate(pairwise(chain(filled, [top]))):
        total = following is top and TOTAL.fullmatch(" ".join(row.cells).strip())
        if total and (total[1] or int(total[2]) == count):
            log.info("In %s: left out row %d, which is a total.", path, row.number)
            return
        width = width or (len(top.cells) if len(row.cells) >= len(top.cells) else len(names))
        if len(row.cells) < width or _any(row, after=width):
            raise _ragged(path, row, width)
        if row.cut and (ends_unknown or _any(row, after=len(names))):
            raise MinibertError(
                f"{path}, line {row.line}: a comma with a space after it may be part of a text. "
                "Put that text in double quotes, or else take out the space."
            )
        # A spare separator ends a row harmlessly, unless it may be an empty cell, pushed there.
        spare = spare or (row if len(row.cells) > width else None)
        may_end_empty |= not row.cells[width - 1].strip()
        if spare and may_end_empty:
            raise _ragged(path, spare, width)
        yield row._replace(cells=row.cells[: len(names)])


def _is_copy(row: TableRow, header: list[str]) -> bool:
    return all(
        fold(cell[:200]) == name for cell, name in zip(row.cells, header, strict=False)
    ) and (len(row.cells) >= len(header))


def _any(row: TableRow, *, after: int = 0) -> bool:
    return any(map(str.strip, row.cells[after:]))


def _ragged(path: Path, row: TableRow, width: int) -> MinibertError:
    remedy = "Give it an empty cell for each that it lacks, or delete it."
    if more := len(row.cells) > width:
        remedy = "Put a cell that holds the separator in double quotes."
    return MinibertError(
        f"{path}, line {row.line}: the row has {'more' if more else 'fewer'} cells than the "
        f"header, {len(row.cells)} against {width}. {remedy}"
    )


def _delimited(path: Path, known: Known, header: str) -> Iterator[TableRow]:
    """The header is the first line, and the separator, that give two known names, or one."""
    with open_text(path.open("rb"), path) as file:

        def lines(above: int) -> Iterator[str]:
            file.seek(0)
            return islice(chain([header] if header else [], file), above, None)

        top = [line[:10_000] for line in islice(lines(0), LINES_TO_THE_HEADER)]
        readings = [
            ((min(2, known(cells)), "\n" not in "".join(cells), -above, len(cells)), separator)
            for above in range(len(top))
            for separator in SEPARATORS
            for cells in islice(
                csv.reader(top[above:], delimiter=separator, skipinitialspace=True), 1
            )
            if any(map(str.strip, cells))
        ]
        if not readings:
            return
        (_, _, below, width), separator = max(readings, key=lambda reading: reading[0])
        first = 1 - below - bool(header)
        # Research data is not quoted, and a quotation mark in it is only that.
        tabs = (line.count("\t") + 1 for line in lines(-below) if line.strip())
        if separator == "\t" and all(count == width for count in tabs):
            for number, line in enumerate(lines(-below), start=first):
                yield TableRow(number, number, [*map(_unquoted, line.rstrip("\n").split("\t"))])
        else:
            yield from _quoted_rows(path, lines(-below), separator, width, first)


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def _quoted_rows(
    path: Path, lines: Iterator[str], separator: str, width: int, first: int
) -> Iterator[TableRow]:
    after_quote = re.compile(rf'(?<!")((?:"")*") +(?=[{separator}]|$)')
    taken: list[str] = []  # the lines of the row in hand

    def noted() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield after_quote.sub(r"\1", text) if '" ' in text else text

    reader = csv.reader(noted(), delimiter=separator, skipinitialspace=True, strict=True)
    line, broken, is_tight = first, 0, False
    try:
        for number, cells in enumerate(reader, start=first):
            if number == first:
                is_tight = separator == "," and ", " not in taken[0]
            broken += len(taken) > 1 and number > first
            if (
                len(taken) > 1
                and 0 < broken <= FEW_LINE_BREAKS
                and _are_rows(taken, separator, width)
            ):
                raise MinibertError(
                    f"{path}, line {line}: quotation marks join {len(taken)} lines that look like "
                    "rows. Remove them, or if it is one row, save the table as xlsx."
                )
            bare = is_tight and ", " in taken[0] and re.sub(r'"[^"]*"', "x", "".join(taken))
            cut = bare and re.search(r"\S, +\S", bare) and re.search(r",[^\s,]", bare)
            yield TableRow(number, line, cells, bool(cut))
            line += len(taken)
            taken.clear()
    except csv.Error:
        raise MinibertError(
            f"{path}, line {line}: a quotation mark is stray, or is never closed. Put the cell in "
            "double quotes, and write each one inside it twice."
        ) from None


def _are_rows(lines: list[str], separator: str, width: int) -> bool:
    """Each has a row's separators. Prose has commas too, so if few or spaced, they begin alike."""
    rows = [line.rstrip("\n").split(separator) for line in lines if line.strip(f"{separator} \n")]
    if width == 1 or any(len(cells) < width for cells in rows):
        return False
    if width > 2 and all(sum(not c.startswith(" ") for c in cells) >= width for cells in rows):
        return True
    end, kinds = -1 if lines[0].lstrip().startswith('"') else 0, set()
    for cells in rows:
        is_number = bool(re.search(r"\d", cells[end]))
        is_prose = not is_number and cells[end or 1].startswith(" ")
        kinds.add((is_number, min(len(cells[end].split()), 2), is_prose))
    return len(kinds) == 1


def _workbook(path: Path, known: Known) -> Iterator[TableRow]:
    """The sheet that was open, or else the first that has a header."""
    import openpyxl  # slow to import

    try:
        if sum(m.file_size for m in zipfile.ZipFile(path).infolist()) > LARGEST_WORKBOOK_MB * 10**6:
            raise MinibertError(
                f"{path} is over the limit of {LARGEST_WORKBOOK_MB} MB unpacked. Save it as CSV."
            )
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), data_only=True, read_only=True)
        for sheet in sorted(book.worksheets, key=lambda sheet: sheet is not book.active):
            sheet.reset_dimensions()  # some programs state them wrongly
            rows = (
                TableRow(n, n, [*map(_shown, row)]) for n, row in enumerate(sheet.rows, start=1)
            )
            top = list(islice(rows, LINES_TO_THE_HEADER))
            header = max(top, key=lambda row: (min(2, known(row.cells)), _any(row)), default=None)
            if header and (known(header.cells) or len(book.worksheets) == 1):
                if len(book.worksheets) > 1:
                    log.info("In %s: read only the sheet %r.", path, sheet.title)
                named = max((i + 1 for i, name in enumerate(header.cells) if name), default=0)
                width = named + 1  # and one without a name, into which a text may have spilled
                for row in chain(top[header.number - 1 :], rows):
                    cells = (row.cells + [""] * width)[:width]
                    cut = _any(row, after=named) and any(
                        re.match(r" +\S", cell) for cell in row.cells[1:]
                    )
                    yield row._replace(cells=cells, cut=cut)
                return
    except (LookupError, ValueError, OSError, SyntaxError, zipfile.BadZipFile):
        raise MinibertError(f"{path} is not an xlsx workbook. Save it as CSV or xlsx.") from None


def _shown(cell: Any) -> str:
    if type(cell.value) in (int, float) and cell.value == int(cell.value):
        zeros = re.fullmatch("0+", cell.number_format)  # 42, displayed as 00042
        return str(int(cell.value)).zfill(len(zeros[0]) if zeros else 0)
    if isinstance(cell.value, datetime) and "h" not in cell.number_format.lower():
        return str(cell.value).removesuffix(" 00:00:00")  # a date alone
    return "" if cell.value is None else str(cell.value)
