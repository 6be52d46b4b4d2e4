"""Canvas: the names of the files in its zip, and marks for its gradebook."""

import re
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.classroom import exports
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.roster import header_with, is_canvas, person_columns, persons_in
from minibert_course.classroom.students import Students
from minibert_course.classroom.tables import Table, figure, number, read_table, write_csv
from minibert_course.common.syllabus import LOG, Work

# A name may end in a small number, as a team's does. A date is no id.
FILE_NAME = re.compile(
    r"(?P<name>\w*?(?:_\d\d?(?=(?:_LATE)?_\d{3,}_\d{3,}_))?)(?P<late>_LATE)?_"
    r"(?!20\d\d_[01]?\d_[0-3]?\d\.)(?P<id>[1-9]\d*)_"
    r"(?:(?P<upload>[1-9]\d*)_|(?=(?:text|link)\.html$))(?P<file>.+)"
)
ANONYMOUS_FILE_NAME = re.compile(
    r"(?P<late>LATE_)?(?P<id>anon_[^\W_]{5})_(?:(?P<upload>\d+)_)?(?P<file>.+)"
)
SAYS_LOG = re.compile(r"(?i)(?:reading[ _-]?)?(?<![a-z])log(?![a-z])")


def export_canvas(
    classroom: Classroom, marks: exports.Marks, out: Path, gradebook: Path, *, column: str | None
) -> list[str]:
    """Canvas erases a grade that is sent blank, so a row that has a gap is left out."""
    needs = "the Student, ID and Section columns of Canvas's gradebook"
    table = read_table(gradebook, header_with("id"), needs=needs)
    section = table.column("Section")
    if section is None or not is_canvas(table):
        raise MinibertError(f"{gradebook} lacks {needs}. In Canvas choose Grades > Export.")
    notes: list[str] = []
    begun = [u for u, it in marks.items() if any(map(exports.mark_cell, it.by_student.values()))]
    columns = {unit: _canvas_column(table, unit, column, notes) for unit in begun or marks}
    if len({*columns.values()} - {None}) < sum(c is not None for c in columns.values()):
        raise MinibertError(f"Two units fit one column of {gradebook}. Export one at a time.")
    possible = next((r for r in table.rows.values() if "pointspossible" in map(fold, r)), None)
    most = {}
    for unit, c in columns.items():
        theirs = number(possible[c]) if possible and c is not None else None
        most[unit] = theirs or marks[unit].points
        notes += exports.scaling_notes(unit, marks[unit].points, most[unit])
    table.tell(**person_columns(table), marks=[c for c in columns.values() if c is not None])
    identity = range(section + 1)
    titles = [unit if c is None else table.header[c] for unit, c in columns.items()]
    rows = [[table.header[c] for c in identity] + titles]
    rows.append(["    Points Possible", *[""] * section, *map(figure, most.values())])
    ids = {row: table.rows[row][table.column("id") or 0] for row in table.rows}
    matched = exports.students_of_rows(classroom, marks, "canvas", persons_in(table), ids, notes)
    for row, student in matched.items():
        cells = []
        for unit, c in columns.items():
            there = "" if c is None else table.rows[row][c].upper()
            mark = marks[unit].by_student[student.id]
            cell = exports.mark_cell(mark, most[unit] / (marks[unit].points or 1))
            stays = there in ("EX", "N/A") or exports.marked_there_alone(mark, there)
            if stays and there != cell:
                notes.append(f"{student}: Canvas has {there} for {unit}, and that stays.")
                cell = "EX" if there == "EX" else ""
            cells.append(cell)
            notes += exports.change_notes(student, there, cell)
        if all(cells):
            rows.append([table.rows[row][c] for c in identity] + cells)
        elif any(cells):
            notes.append(f"{student} lacks a mark, and was left out. Export one unit at a time.")
    write_csv(out, rows)
    said = exports.summary(len(rows) - 2, len(Students(classroom).enrolled), out)
    return [*notes, f"{said} Upload it in Grades > Import."]


def _canvas_column(table: Table, unit: str, wanted: str | None, notes: list[str]) -> int | None:
    headers = [re.fullmatch(r"(.*) \((\d+)\)", header) for header in table.header]
    titles = {column: found for column, found in enumerate(headers) if found}
    if wanted:
        fits = [c for c, title in titles.items() if fold(wanted) in map(fold, title.group(0, 1, 2))]
    else:
        fits = _named_after(Work(unit), {c: title[1] for c, title in titles.items()})
    if len(fits) > 1 or (wanted and not fits):
        choices = "; ".join(titles[c][0] for c in fits or titles)
        raise MinibertError(f"Say with --column which of these is {unit}: {choices}")
    if fits:
        notes.append(f"{unit} goes into Canvas's {titles[fits[0]][0]}.")
    else:
        notes.append(f"Canvas will offer {unit} as a new assignment. To choose one, add --column.")
    return fits[0] if fits else None


def _named_after(work: Work, titles: dict[int, str]) -> list[int]:
    """A log goes only into a column that says "log", and an assignment only into another."""
    titles = {c: t for c, t in titles.items() if bool(SAYS_LOG.search(t)) == work.is_log}
    bare = {c: fold(SAYS_LOG.sub("", title)) for c, title in titles.items()}
    name = work.name.removesuffix(LOG)
    number, _, topic = (
        name.partition("_") if name[0].isdigit() and not work.is_own else ("", "", name)
    )
    numbered = re.compile(rf"(?<!\d)0?{int(number)}(?!\d)" if number else "")
    exact = [c for c in titles if bare[c] in (fold(name), fold(topic))]
    loose = [c for c in titles if fold(topic) in bare[c] and numbered.search(titles[c])]
    by_number = [c for c in titles if work.is_log and number and bare[c].zfill(2) == number]
    return exact or loose or by_number
