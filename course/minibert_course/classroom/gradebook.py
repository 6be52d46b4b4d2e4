"""nbgrader's gradebook, changed in one transaction where its methods would commit one by one."""

import json
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any

from nbformat import NotebookNode
from nbgrader.api import Comment, Grade, Gradebook, SubmittedAssignment, SubmittedNotebook
from nbgrader.utils import compute_checksum, is_grade, is_locked, is_solution, is_task
from sqlalchemy import Column, MetaData, String, Table, Text, inspect, select
from sqlalchemy.orm import Session

from minibert.errors import MinibertError

# The id of the last change to the class's files that was committed along with the gradebook's.
LAST_COMMIT = Table("minibert_last_commit", MetaData(), Column("id", String(32)))
# Who last gave each mark or comment, by its id in nbgrader's tables.
MARKERS = Table(
    "minibert_marker", MetaData(), Column("id", String(32), primary_key=True), Column("name", Text)
)


class AtomicGradebook(Gradebook):
    db: Any  # a session

    def __init__(self, url: str, course_id: str) -> None:
        super().__init__(url, course_id)
        self.db.remove()
        self.connection = self.engine.connect()
        self.connection.begin()
        self.db = Session(self.connection, join_transaction_mode="rollback_only")

    def record_notebook(self, unit: str, source: NotebookNode) -> None:
        """As nbgrader's SaveCells does, which would open a gradebook of its own."""
        cells = {
            cell.metadata.nbgrader.grade_id: cell
            for cell in source.cells
            if any(is_kind(cell) for is_kind in (is_grade, is_solution, is_task, is_locked))
        }
        graded, answers, tasks = (
            {name for name, cell in cells.items() if is_kind(cell)}
            for is_kind in (is_grade, is_solution, is_task)
        )
        assignment = self.update_or_create_assignment(unit)
        if assignment.submissions and [it.name for it in assignment.notebooks] != [unit]:
            raise MinibertError(
                f"{unit} was not released: nbgrader has graded it as other notebooks, whose marks "
                "stay in the gradebook. To release it anew, rename its folder in source/."
            )
        if assignment.submissions:
            old = self.find_notebook(unit, unit)
            before = old.grade_cells, old.solution_cells, old.task_cells
            if [{it.name for it in kind} for kind in before] != [graded, answers, tasks]:
                raise MinibertError(
                    f"{unit} was not released. Once grading has begun, no graded cell can be "
                    "added, removed or renamed. To drop an exercise, set its points to 0."
                )
        else:
            for old in assignment.notebooks:
                self.remove_notebook(old.name, unit)
            self.add_notebook(
                unit, unit, kernelspec=json.dumps(source.metadata.get("kernelspec", {}))
            )
        for name, cell in cells.items():
            where, kind = (name, unit, unit), {"cell_type": cell.cell_type}
            points = {"max_score": float(cell.metadata.nbgrader.get("points", 0)), **kind}
            if name in graded:
                self.update_or_create_grade_cell(*where, **points)
            if name in answers:
                self.update_or_create_solution_cell(*where)
            if name in tasks:
                self.update_or_create_task_cell(*where, **points)
            content = {"source": cell.source, "checksum": compute_checksum(cell), **kind}
            self.update_or_create_source_cell(*where, locked=is_locked(cell), **content)

    def grades_in(self, unit: str) -> dict[str, dict[str, Any]]:
        """By student and grade id, in one query: nbgrader's objects would each make their own."""
        names = {it.id: it.name for it in self.scored_cells(unit)}
        marks = [Grade.auto_score, Grade.manual_score, Grade.needs_manual_grade]
        marks.append(Grade.score.label("score"))
        found: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        for row in self._rows(Grade, names, *marks):
            found[row[0]][names[row[1]]] = row
        return found

    def comments_in(self, unit: str) -> dict[tuple[str, str], str]:
        """By student and grade id."""
        names = {it.id: it.name for it in self.find_notebook(unit, unit).solution_cells}
        names |= {it.id: it.name for it in self.scored_cells(unit)}
        rows = self._rows(Comment, names, Comment.manual_comment, only=Comment.manual_comment != "")
        return {(student, names[cell]): text for student, cell, _, text in rows}

    @cached_property
    def markers(self) -> dict[str, str]:
        known = inspect(self.connection).has_table(MARKERS.name)
        return dict(self.db.execute(MARKERS.select()).all()) if known else {}

    def scored_cells(self, unit: str) -> list[Any]:
        notebook = self.find_notebook(unit, unit)
        return [*notebook.grade_cells, *notebook.task_cells]

    def _rows(self, kind: Any, cells: Collection[str], *columns: Any, only: Any = True) -> Any:
        query = select(SubmittedAssignment.student_id, kind.cell_id, kind.id, *columns)
        query = query.select_from(kind).join(SubmittedNotebook).join(SubmittedAssignment)
        self.db.flush()
        return self.connection.execute(query.where(kind.cell_id.in_(cells), only)).all()

    def commit(self, files_id: str | None) -> None:
        self.db.commit()
        if files_id:
            LAST_COMMIT.create(self.connection, checkfirst=True)
            self.connection.execute(LAST_COMMIT.delete())
            self.connection.execute(LAST_COMMIT.insert().values(id=files_id))
        self.connection.commit()
        self.connection.begin()

    def has_committed(self, files_id: str) -> bool:
        """Forgets all that is not committed."""
        self.db.close()
        self.connection.rollback()
        self.connection.begin()
        known = inspect(self.connection).has_table(LAST_COMMIT.name)
        return known and self.connection.scalar(LAST_COMMIT.select()) == files_id

    def close(self) -> None:
        self.db.close()
        self.connection.close()
        self.engine.dispose()
