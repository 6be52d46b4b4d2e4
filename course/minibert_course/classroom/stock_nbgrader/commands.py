"""nbgrader's own commands and formgrader's buttons, made to do what `minibert class` does.

Left to itself, nbgrader would run students' code unconfined, release with no look for leaks, and
copy the marker's files into feedback. Each class here takes one of its plug-in points.
"""

import io
from collections.abc import Callable, Iterable
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any, cast

from nbconvert.exporters import NotebookExporter
from nbgrader.converters import NbGraderException
from nbgrader.exchange import ExchangeError, abc
from nbgrader.plugins import ExportPlugin, ExtractorPlugin

from minibert.errors import MinibertError
from minibert.utils.text import printable
from minibert_course.classroom import exports
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.collect import collecting
from minibert_course.classroom.folder import Classroom, opened
from minibert_course.classroom.grade import batch
from minibert_course.classroom.marks import UnitMarks
from minibert_course.classroom.release import releasing
from minibert_course.classroom.reports.feedback import write_feedback


def _carry_out(app: Any, job: Callable[[Classroom], Iterable[object]], failure: type) -> None:
    """`app` is the part of nbgrader that was asked. Its log is what the user is shown."""
    try:
        with redirect_stderr(io.StringIO()) as said, opened(Path(app.coursedir.root)) as classroom:
            lines = list(job(classroom))
    except (MinibertError, OSError) as error:
        app.log.error("%s", error)
        raise failure(str(error)) from None
    for line in "\n".join([said.getvalue(), *map(str, lines)]).strip().splitlines():
        app.log.info("%s", printable(line))


class InPlaceOfConverting(NotebookExporter):
    """A converter makes its exporter when it has found its notebooks, and has changed nothing.

    A subclass with its converter's name would be given the converter's settings.
    """

    def __init__(self, *, parent: Any, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        units = sorted({Path(folder).name for folder in parent.assignments})
        parent.assignments, parent.preprocessors = {}, []
        for unit in units:
            _carry_out(parent, lambda it, u=unit: self.run(it, u), NbGraderException)  # type: ignore[misc]

    def run(self, classroom: Classroom, unit: str) -> Iterable[object]:
        raise NotImplementedError


class GuardedGenerateAssignment(InPlaceOfConverting):
    def run(self, classroom: Classroom, unit: str) -> list[str]:
        return [f"Post {releasing.release(classroom, classroom.find(unit))}"]


class GuardedAutograde(InPlaceOfConverting):
    def run(self, classroom: Classroom, unit: str) -> list[batch.Mark]:
        student = cast(Any, self.parent).coursedir.student_id
        return batch.grade(classroom, unit, student=None if student == "*" else student)


class GuardedGenerateFeedback(InPlaceOfConverting):
    def run(self, classroom: Classroom, unit: str) -> list[str]:
        return write_feedback(UnitMarks(Assignment(classroom, unit)))


class GuardedGenerateSolution(InPlaceOfConverting):
    def run(self, classroom: Classroom, unit: str) -> list[str]:
        return [f"Post {releasing.write_solutions(classroom, classroom.find(unit), force=False)}"]


class ReleaseAssignment(abc.ExchangeReleaseAssignment):
    def start(self) -> None:
        def send(classroom: Classroom) -> list[str]:
            releasing.send_to_exchange(classroom, self.coursedir.assignment_id)
            return ["It is in the exchange."]

        _carry_out(self, send, ExchangeError)


class Collect(abc.ExchangeCollect):
    def start(self) -> None:
        unit = self.coursedir.assignment_id
        _carry_out(self, lambda it: collecting.collect_exchange(it, unit), ExchangeError)


class ZipCollect(ExtractorPlugin):
    def extract(self, archive_path: str, extracted_path: str) -> None:
        self.parent.fail("In this class, use: minibert class collect DIR UNIT ZIP")


class Export(ExportPlugin):
    def export(self, gradebook: Any) -> None:
        def write(classroom: Classroom) -> list[str]:
            units = [u for u in classroom.in_plan() if u in (self.assignment or [u])]
            marks = exports.marks_in(classroom, units)
            out, students = Path(self.to or "grades.csv"), list(map(str, self.student))
            return exports.export_as_nbgrader(marks, out, students)

        _carry_out(self.parent, write, SystemExit)
