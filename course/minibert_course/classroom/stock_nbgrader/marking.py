"""Saving marks and comments from formgrader, where several people may be at work.

Each runs a server of their own on the one gradebook, so only the database can tell who was first.
"""

import getpass
import json
import os
from collections import Counter
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from nbgrader.api import Comment, Grade
from sqlalchemy import inspect, select, update
from sqlalchemy.schema import CreateTable
from tornado import web

from minibert.errors import MinibertError
from minibert_course.autograde.grading import exercise_name
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.gradebook import MARKERS
from minibert_course.classroom.students import Students
from minibert_course.common.markdown import rendered

VARIABLE = "MINIBERT_MARKER"
FIELDS = {Grade: ("manual_score", "extra_credit"), Comment: ("manual_comment",)}
MOST_IN_BANK = 30


@dataclass(frozen=True)
class Marker:
    """With no questions, or no section, all are theirs."""

    name: str
    questions: list[str] = field(default_factory=list)
    section: str | None = None

    @classmethod
    def of_this_server(cls) -> "Marker":
        given = os.environ.get(VARIABLE)
        return cls(**json.loads(given)) if given else cls(getpass.getuser())

    def take_over_this_server(self, root: Path) -> None:
        """Raises MinibertError for a section or a question that the class lacks."""
        self.students(root)
        with closing(Classroom(root)) as classroom:
            by_unit = map(classroom.gradebook.scored_cells, classroom.released())
            known = {exercise_name(cell.name) for cells in by_unit for cell in cells}
        if unknown := [it for it in self.questions if exercise_name(it) not in known]:
            raise MinibertError(
                f"No released unit has the question {unknown[0]!r}. Its report lists them."
            )
        os.environ[VARIABLE] = json.dumps(asdict(self))

    def students(self, root: Path) -> set[str] | None:
        """Those of the section, with any who were removed, since a group's work may be theirs."""
        if not self.section:
            return None
        with closing(Classroom(root)) as classroom:
            classroom.only = {"section": self.section}
            people = Students(classroom)
            listed = {id for id, it in people.everyone.items() if it.is_in("section", self.section)}
            return listed | people.enrolled.keys()  # `enrolled` refuses a section with no student

    def has(self, question: str) -> bool:
        return not self.questions or exercise_name(question) in map(exercise_name, self.questions)


def take_over(handlers: Any) -> None:
    """formgrader has no setting for this, so the methods of its handlers are replaced."""

    def guarded(method: Any) -> Any:
        return web.authenticated(handlers.check_xsrf(handlers.check_notebook_dir(method)))

    for kind, one, many in (
        (Grade, handlers.GradeHandler, handlers.GradeCollectionHandler),
        (Comment, handlers.CommentHandler, handlers.CommentCollectionHandler),
    ):
        one.put = guarded(lambda it, id, kind=kind: _Request(it, kind).save(id))
        many.get = guarded(lambda it, kind=kind: _Request(it, kind).send_all())


class _Request:
    def __init__(self, handler: Any, kind: Any) -> None:
        self.handler, self.kind, self.marker = handler, kind, Marker.of_this_server()
        self.db = handler.gradebook.db
        self._students = self.marker.students(Path(handler.coursedir.root))
        self.db.commit()  # which forgets what this server has read before

    def send_all(self) -> None:
        notebook = self.handler.get_argument("submission_id")
        items = self.db.scalars(select(self.kind).where(self.kind.notebook_id == notebook))
        self.handler.write(json.dumps([self._shown(item) for item in items.all()]))

    def save(self, id: str) -> None:
        kind, sent = self.kind, self.handler.get_json_body()
        self.db.execute(CreateTable(MARKERS, if_not_exists=True))
        self.db.commit()
        # This changes nothing, but keeps all others from writing until we are done.
        self.db.execute(update(kind).where(kind.id == id).values(id=id))
        try:
            if (item := self.db.get(kind, id, populate_existing=True)) is None:
                raise web.HTTPError(404)
            if refusal := self._refusal(item, sent):
                self.handler.set_status(409)
                self.handler.write(refusal)
                return
            for name in FIELDS[kind]:
                setattr(item, name, sent.get(name))
            if kind is Grade:
                item.needs_manual_grade = item.manual_score is None and item.auto_score is None
            self.db.execute(MARKERS.delete().where(MARKERS.c.id == id))
            if _value(item):
                self.db.execute(MARKERS.insert().values(id=id, name=self.marker.name))
            self.db.commit()
        finally:
            self.db.rollback()
        self.handler.write(json.dumps(self._shown(item)))

    def _refusal(self, item: Any, sent: dict[str, Any]) -> dict[str, str] | None:
        """Another's mark is replaced only on purpose, by someone who has seen it as it is now."""
        if not self._is_mine(item):
            return {"why": "This is not among the questions or students that you mark."}
        giver, value = self._giver(item), _value(item)
        if value and giver not in (None, self.marker.name) and sent.get("replace") != value:
            return {"why": f"{giver} has given: {value}", "value": value}
        return None

    def _shown(self, item: Any) -> dict[str, Any]:
        shown = item.to_dict() | {"marker": self._giver(item), "mine": self._is_mine(item)}
        shown["replace"] = None  # the page sends back all that it holds
        if self.kind is Comment:
            theirs = select(Comment.manual_comment).where(Comment.cell_id == item.cell_id)
            bank = Counter(filter(None, self.db.scalars(theirs))).most_common(MOST_IN_BANK)
            shown |= {
                "bank": [text for text, _ in bank],
                "html": rendered(item.manual_comment or ""),
            }
        return shown

    def _giver(self, item: Any) -> str | None:
        if not inspect(self.db.connection()).has_table(MARKERS.name):  # nobody has marked yet
            return None
        return self.db.scalar(select(MARKERS.c.name).where(MARKERS.c.id == item.id))

    def _is_mine(self, item: Any) -> bool:
        in_section = self._students is None or item.student.id in self._students
        return in_section and self.marker.has(item.name)


def _value(item: Any) -> str:
    """What a person has given, as text; empty if nothing."""
    if isinstance(item, Comment):
        return item.manual_comment or ""
    points = "" if item.manual_score is None else f"{float(item.manual_score):g}"
    return points + f" + {float(item.extra_credit or 0):g}" * bool(item.extra_credit)
