"""Moodle's grading worksheet. Its headers are translated, so columns are also known by place."""

import re
from dataclasses import dataclass
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.grading.week.people import Person, named
from minibert_course.grading.week.roster import persons_in
from minibert_course.grading.week.tables import Table, number, read_table

PARTICIPANT = re.compile(r"\D+?(\d+)")


@dataclass(frozen=True)
class Worksheet:
    table: Table
    identifier: int
    submitted: int
    graded: int

    def participant(self, row: int) -> str:
        return re.sub(r"\D", "", self.table.rows[row][self.identifier])

    def status(self, row: int) -> str:
        """It has a date if Moodle granted an extension."""
        column = self.table.column("Status", "Statut", "Estado")
        return "" if column is None else self.table.rows[row][column]

    def persons(self) -> dict[int, Person]:
        """Blind marking leaves them without name or key."""
        known = persons_in(self.table)
        return {row: known.get(row, named("")) for row in self.table.rows}

    def grade_columns(self) -> tuple[int, int]:
        """The grade, and its maximum: the last column before the dates with one number in it."""
        table = self.table
        grade, most = table.column("Grade"), table.column("Maximum Grade")
        for column in range(self.submitted) if most is None else []:
            if len(set(table.values(column))) == 1 and number(table.values(column)[0]):
                grade, most = column - 1, column
        if grade is None or most is None or not all(map(number, table.values(most))):
            raise MinibertError(
                f"{table.path} has no maximum grade. In Moodle, set the grade type to Point."
            )
        return grade, most


def read_worksheet(path: Path) -> Worksheet:
    table = read_table(
        path,
        lambda row: len(_date_columns(row)) == 2,
        needs="the two Last modified columns of Moodle's grading worksheet",
    )
    submitted, graded = _date_columns(table.header)
    if table.column("Last modified (grade)") == submitted:
        submitted, graded = graded, submitted
    identifier = table.column("Identifier") or 0
    if not table.rows or not all(map(PARTICIPANT.fullmatch, table.values(identifier))):
        raise MinibertError(f"{path} needs an identifier like 'Participant 7315' in every row.")
    return Worksheet(table, identifier, submitted, graded)


def _date_columns(header: list[str]) -> list[int]:
    """Last modified (submission) and Last modified (grade): the same words before a bracket."""
    heads = [fold(cell.split("(")[0]) if cell.endswith(")") else "" for cell in header]
    return [column for column, head in enumerate(heads) if head and heads.count(head) == 2]
