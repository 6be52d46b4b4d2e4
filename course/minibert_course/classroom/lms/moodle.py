"""Moodle: the names of the files in its zip, and its grading worksheet, read and filled in.

The worksheet's headers are translated, so its columns are also known by their places.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.classroom import exports
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.roster import person_columns, persons_in
from minibert_course.classroom.students import Person, named
from minibert_course.classroom.tables import Table, figure, number, read_table, write_csv

FILE_NAME = re.compile(
    r"(?:.*/)?(?P<prefix>(?P<name>[^/]*?)_(?P<id>\d+)_assignsubmission)_(?:file|onlinetext)"
    r"(?:_?/|_)(?P<file>.+)"
)
PARTICIPANT = re.compile(r"\D+?(\d+)")
NO = ("no", "nein", "non")
# Its import compares the new mark with the old by PHP's ==, to which 0 and null are the same.
ZEROS = (
    "Moodle may take a 0 for no change where it has no mark yet. Afterwards check, and type: {}."
)
# A feedback file changes the time of the mark, and a row that is older than that is skipped.
ORDER = (
    "Upload it as the grading worksheet BEFORE the feedback zip. If feedback went up after you "
    "downloaded {}, Moodle will skip these marks: download it again, and export again."
)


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

    def is_locked(self, row: int) -> bool:
        """Whether a grade can be changed stands in the last column before the dates."""
        column = self.table.column("Grade can be changed") or self.submitted - 1
        return fold(self.table.rows[row][column]) in NO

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
    stems = [fold(cell.split("(")[0]) if cell.endswith(")") else "" for cell in header]
    return [column for column, stem in enumerate(stems) if stem and stems.count(stem) == 2]


def export_moodle(
    classroom: Classroom, marks: exports.Marks, out: Path, worksheet: Path
) -> list[str]:
    """The column of comments is left out, since Moodle erases a comment that is sent blank."""
    ((unit, unit_marks),) = marks.items()
    sheet = read_worksheet(worksheet)
    table, (grade, maximum) = sheet.table, sheet.grade_columns()
    most = number(table.values(maximum)[0]) or 0
    table.tell(participant=sheet.identifier, **person_columns(table), marks=grade, maximum=maximum)
    notes = exports.scaling_notes(unit, unit_marks.points, most)
    ids = {row: sheet.participant(row) for row in table.rows}
    arrivals = [mark.arrival for mark in unit_marks.by_student.values()]
    collected = {arrival.lms_id for arrival in arrivals if arrival.lms == "moodle"} - {""}
    if collected and collected.isdisjoint(ids.values()):
        raise MinibertError(f"{worksheet} belongs to another assignment than {unit}'s zip did.")
    kept = [c for c in range(sheet.graded + 1) if c <= sheet.submitted or c == sheet.graded]
    kept = sorted({*kept, sheet.identifier, grade} - {table.column("Feedback comments")})
    rows, zeros = [[table.header[c] for c in kept]], []
    matched = exports.students_of_rows(classroom, marks, "moodle", sheet.persons(), ids, notes)
    for row, student in matched.items():
        mark = unit_marks.by_student[student.id]
        there, status = table.rows[row][grade], sheet.status(row)
        loses = mark.penalty or mark.status == "absent"
        if exports.marked_there_alone(mark, there):
            notes.append(f"{student}: Moodle has {there} for {unit}, and that stays.")
        elif mark.status == "absent" and table.rows[row][sheet.submitted].strip("-"):
            notes.append(f"{student} was left out: Moodle has work that was not collected.")
        elif loses and not mark.extended and re.search(r"\b20\d\d\b", status):
            notes.append(f"{student} was left out: Moodle says {status!r}. Use `class extend`.")
        elif mark.status == "excused":
            notes.append(f"{student} is excused, which a worksheet cannot say. Set it in Moodle.")
        elif sheet.is_locked(row):
            notes.append(f"{student} was left out: the grade is locked or overridden in Moodle.")
        elif mark.total is not None:
            if mark.total > unit_marks.points:
                notes.append(f"{student} is over the maximum, and gets the maximum in Moodle.")
            score = figure(min(1, mark.total / (unit_marks.points or 1)) * most)
            notes += exports.change_notes(student, there, score)
            zeros += [str(student)] * (score == "0" and number(there) is None)
            rows.append([score if c == grade else table.rows[row][c] for c in kept])
    write_csv(out, rows)
    notes += [ZEROS.format(", ".join(zeros))] * bool(zeros)
    said = exports.summary(len(rows) - 1, len(unit_marks.by_student), out, unsure=len(zeros))
    return [*notes, f"{said} {ORDER.format(worksheet)}"]
