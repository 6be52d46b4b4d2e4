"""An instructor's table, held whole, and CSV files in which text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from minibert.data.tables import Known, fold, table_rows, tell_columns
from minibert.data.text_files import require_file
from minibert.errors import MinibertError
from minibert.utils.folders import write_file
from minibert.utils.text import as_text

LARGEST_MB = 20
MOST_ROWS = 50_000


@dataclass(frozen=True)
class Table:
    path: Path
    header: list[str]
    rows: dict[int, list[str]]  # by their number in a spreadsheet; as wide as the header

    def column(self, *names: str) -> int | None:
        """The column with the first of `names`, however its header is spelt."""
        for name in map(fold, names):
            fits = [column for column, header in enumerate(self.header) if fold(header) == name]
            if len({tuple(self.values(column)) for column in fits}) > 1:
                twice = self.header[fits[0]]
                raise MinibertError(f"{self.path} has two columns called {twice!r}. Rename one.")
            if fits:
                return fits[0]
        return None

    def values(self, column: int) -> list[str]:
        return [row[column] for row in self.rows.values()]

    def tell(self, **taken: int | list[int] | None) -> None:
        """Say which columns are taken for what."""
        listed = {role: [c] if isinstance(c, int) else c or [] for role, c in taken.items()}
        names = {role: [self.header[c] for c in columns] for role, columns in listed.items()}
        tell_columns(self.path, self.header, names)


def number(text: str) -> float | None:
    """The last . or , is the decimal mark, as Canvas has it."""
    parts = re.fullmatch(r"([\d.,]*?)(?:[.,](\d*))?", text)
    digits = parts and re.sub(r"\D", "", parts[1])
    return float(f"{digits}.{parts[2] or 0}") if parts and digits else None


def figure(value: float) -> str:
    return f"{round(value, 2):g}"


def read_table(path: Path, known: Known, *, needs: str) -> Table:
    require_file(path, LARGEST_MB)
    header, *rows = islice(table_rows(path, known, needs=needs), MOST_ROWS + 2)
    if len(rows) > MOST_ROWS:
        raise MinibertError(f"{path} is over the limit of {MOST_ROWS:,} rows.")
    tidied = {row.number: [*map(_tidy, row.cells)] for row in rows}
    return Table(path, [*map(_tidy, header.cells)], tidied)


def write_csv(path: Path, rows: Iterable[Sequence[str]], *, encoding: str = "utf-8") -> None:
    csv.writer(text := io.StringIO()).writerows([as_text(cell) for cell in row] for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_file(path, text.getvalue().encode(encoding))


def _tidy(cell: str) -> str:
    cell = " ".join(unicodedata.normalize("NFC", cell).replace("\ufeff", "").split())
    return re.sub(r"^(?:=\"(\d+)\"|'(\d+))$", r"\1\2", cell)  # two ways to keep leading zeros
