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
from itertools import chain, islice, pairwise, product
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
    spilled: bool = False  # might a text have been split at a comma, into the next cell?


class NoHeader(MinibertError):
    """No row near the top names a wanted column."""


def fold(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def tell_columns(path: Path, header: Iterable[str], taken: Mapping[str, Sequence[str]]) -> None:
    """Commands show this line. `taken` has the columns for each role."""
    said = [f"{role} from {' + '.join(map(repr, c))}" for role, c in taken.items() if c]
    unused = [repr(name) for name in header if name and not any(name in c for c in taken.values())]
    rest = f" Not used: {', '.join(unused[:10])}{'...' if unused[10:] else '.'}" if unused else ""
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
    yield from _data_rows(path, top, names, rows, last_is_wanted=known(names) > known(names[:-1]))


def _data_rows(
    path: Path, top: TableRow, names: list[str], rows: Iterator[TableRow], *, last_is_wanted: bool
) -> Iterator[TableRow]:
    """The rows below the header `top`. `names` are its cells, without empty ones at the end."""
    folded = [*map(fold, names)]
    filled = (row for row in rows if _has_text(row) and not _repeats_header(row, folded))
    width, too_long, may_end_empty = 0, None, not last_is_wanted
    for count, (row, following) in enumerate(pairwise(chain(filled, [top]))):
        is_last = following is top
        total = is_last and TOTAL.fullmatch(" ".join(row.cells).strip())
        if total and (total[1] or int(total[2]) == count):
            log.info("In %s: left out row %d, which is a total.", path, row.number)
            return
        if not width:  # the first row shows whether the header's unnamed columns count
            width = len(top.cells) if len(row.cells) >= len(top.cells) else len(names)
        if len(row.cells) < width or _has_text(row, after=width):
            raise _ragged(path, row, width)
        if row.spilled and (not last_is_wanted or _has_text(row, after=len(names))):
            raise MinibertError(
                f"{path}, line {row.line}: a comma with a space after it may be part of a text. "
                "Put that text in double quotes, or else take out the space."
            )
        # A trailing separator is harmless, unless it may be an empty last cell, pushed there.
        too_long = too_long or (row if len(row.cells) > width else None)
        may_end_empty |= not row.cells[width - 1].strip()
        if too_long and may_end_empty:
            raise _ragged(path, too_long, width)
        yield row._replace(cells=row.cells[: len(names)])


def _repeats_header(row: TableRow, header: list[str]) -> bool:
    pairs = zip(row.cells, header, strict=False)
    return len(row.cells) >= len(header) and all(fold(cell[:200]) == name for cell, name in pairs)


def _has_text(row: TableRow, *, after: int = 0) -> bool:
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
        candidates = []
        for above, separator in product(range(len(top)), SEPARATORS):
            cells = next(csv.reader(top[above:], delimiter=separator, skipinitialspace=True), [])
            if any(map(str.strip, cells)):
                merit = min(2, known(cells)), "\n" not in "".join(cells), -above, len(cells)
                candidates.append((merit, above, separator, len(cells)))
        if not candidates:
            return
        _, above, separator, width = max(candidates, key=lambda candidate: candidate[0])
        first = above if header else above + 1  # the header's line in the file
        # Research data is not quoted, and a quotation mark in it is only that.
        tabs = (line.count("\t") + 1 for line in lines(above) if line.strip())
        if separator == "\t" and all(count == width for count in tabs):
            for number, line in enumerate(lines(above), start=first):
                yield TableRow(number, number, [*map(_unquoted, line.rstrip("\n").split("\t"))])
        else:
            yield from _quoted_rows(path, lines(above), separator, width, first)


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*)"', cell.strip())
    return quoted[1].replace('""', '"') if quoted else cell


def _quoted_rows(
    path: Path, lines: Iterator[str], separator: str, width: int, first: int
) -> Iterator[TableRow]:
    after_quote = re.compile(rf'(?<!")((?:"")*") +(?=[{separator}]|$)')
    raw: list[str] = []  # the lines of the row in hand

    def recorded() -> Iterator[str]:
        for text in lines:
            raw.append(text)
            yield after_quote.sub(r"\1", text) if '" ' in text else text

    reader = csv.reader(recorded(), delimiter=separator, skipinitialspace=True, strict=True)
    line, multiline_rows, bare_commas = first, 0, False
    try:
        for number, cells in enumerate(reader, start=first):
            if number == first:
                bare_commas = separator == "," and ", " not in raw[0]
            elif len(raw) > 1:
                multiline_rows += 1
                if multiline_rows <= FEW_LINE_BREAKS and _are_rows(raw, separator, width):
                    raise MinibertError(
                        f"{path}, line {line}: quotation marks join {len(raw)} lines that look "
                        "like rows. Remove them, or if it is one row, save the table as xlsx."
                    )
            yield TableRow(number, line, cells, spilled=bare_commas and _mixes_commas(raw))
            line += len(raw)
            raw.clear()
    except csv.Error:
        raise MinibertError(
            f"{path}, line {line}: a quotation mark is stray, or is never closed. Put the cell in "
            "double quotes, and write each one inside it twice."
        ) from None


def _mixes_commas(lines: list[str]) -> bool:
    """Whether, outside quotation marks, some commas have a space after them and some have not."""
    if ", " not in lines[0]:
        return False
    unquoted = re.sub(r'"[^"]*"', "x", "".join(lines))
    return bool(re.search(r"\S, +\S", unquoted) and re.search(r",[^\s,]", unquoted))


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
            header = max(
                top, key=lambda row: (min(2, known(row.cells)), _has_text(row)), default=None
            )
            if header and (known(header.cells) or len(book.worksheets) == 1):
                if len(book.worksheets) > 1:
                    log.info("In %s: read only the sheet %r.", path, sheet.title)
                named = max((i + 1 for i, name in enumerate(header.cells) if name), default=0)
                width = named + 1  # and one without a name, into which a text may have spilled
                for row in chain(top[header.number - 1 :], rows):
                    cells = (row.cells + [""] * width)[:width]
                    spaced = (re.match(r" +\S", cell) for cell in row.cells[1:])
                    spilled = _has_text(row, after=named) and any(spaced)
                    yield row._replace(cells=cells, spilled=spilled)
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
