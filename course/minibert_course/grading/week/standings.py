"""Where each student stands in a unit now. Feedback, exports and the report all read this."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from minibert_course.grading.checking import exercise_name
from minibert_course.grading.marking import UNDECIDED
from minibert_course.grading.recognition import label
from minibert_course.grading.week import times
from minibert_course.grading.week.assignment import Assignment
from minibert_course.grading.week.deadlines import penalty
from minibert_course.grading.week.people import People, Person
from minibert_course.grading.week.records import Arrival, Record, unplaced_folder
from minibert_course.grading.week.results import Result, fingerprint, handed_in, time_of
from minibert_course.grading.week.saving import NO_ANSWER

UNMARKED = "Not marked yet."


@dataclass(frozen=True)
class Line:
    exercise: str
    points: float
    score: float | None  # none while it waits for a person
    by_hand: bool
    diagnosis: str
    comment: str
    blank: bool  # nothing was attempted


@dataclass
class Standing:
    """`total` is there only when it is final. `holds` say why not, and `notes` what else to see."""

    student: Person
    arrival: Arrival
    status: str  # as in grading; or excused, not due, not graded
    result: Result = field(default_factory=Result)
    lines: list[Line] = field(default_factory=list)
    deadline: datetime | None = None  # their own
    handed_in_at: datetime | None = None
    lateness: str = ""
    extended: bool = False
    penalty: float = 0
    total: float | None = None
    holds: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def counts(self) -> bool:
        """In the term's total. Work that is handed in early waits for its deadline."""
        early = self.deadline and self.deadline > times.now()
        return not early and self.status not in ("excused", "not due")


class Standings:
    def __init__(self, assignment: Assignment) -> None:
        """Also brings times, extensions and penalties in the gradebook up to date."""
        self.assignment, self.classroom = assignment, assignment.classroom
        self.points = sum(assignment.points.values())
        self._record = Record.of(self.classroom, assignment.name)
        self._saved = self.classroom.gradebook.find_assignment(assignment.name)
        self._submissions = {it.student_id: it for it in self._saved.submissions}
        everyone = People(self.classroom).enrolled
        with self.classroom.gradebook.db.no_autoflush:  # or formgrader would wait for all this
            self.by_student = {name: self._standing(everyone[name]) for name in sorted(everyone)}
        self.classroom.commit()

    def holds(self) -> dict[str, list[Person]]:
        """Each reason for a mark that is not final, with the students to whom it applies."""
        students = defaultdict(list)
        for standing in self.by_student.values():
            for hold in standing.holds:
                students[hold].append(standing.student)
        return students

    def _standing(self, student: Person) -> Standing:
        unit, submission = self.assignment.name, self._submissions.get(student.id)
        submitted = self.classroom.folder("submitted", unit, student.id)
        autograded = self.classroom.folder("autograded", unit, student.id)
        deadline = self._record.deadline(student.id, self._saved, submission)
        standing = Standing(student, self._record.arrivals.get(student.id, Arrival()), "not graded")
        standing.deadline, standing.extended = deadline, deadline != self._saved.duedate
        result = Result.read(autograded)
        if student.id in self._record.excused:
            standing.status = "excused"
        elif not handed_in(submitted):
            if autograded.exists():
                standing.holds.append(f"The work is gone. Put it back, or delete {autograded}.")
            else:
                self._absent(standing, deadline)
        elif not submission or not autograded.exists():
            standing.holds.append("It has not been graded. Run `minibert class grade`.")
        elif result and result.fingerprint != fingerprint(self.assignment, submitted):
            standing.holds.append("The work or its tests changed. Run `minibert class grade`.")
        else:
            standing.result = result or Result(status="graded")
            standing.status = standing.result.status
            if not result:
                standing.notes.append("nbgrader's own autograde gave this mark, with no repairs.")
            self._add_lines(standing, submission.notebooks[0])
            self._add_penalty(standing, submission, time_of(submitted), deadline)
        return standing

    def _absent(self, standing: Standing, deadline: datetime | None) -> None:
        unplaced = unplaced_folder(self.classroom, self.assignment.name)
        standing.status = "absent"
        if deadline > times.now() if deadline else not self._submissions:
            standing.status = "not due"
        elif not self._submissions:
            standing.holds.append("No work has been collected and graded yet.")
        elif standing.student.id in self._record.awaited:
            standing.holds.append("It has a time of handing in, but no file. Collect again.")
        elif handed_in(unplaced):
            standing.holds.append(f"No work, unless it is in {unplaced}. Empty that folder.")
        else:
            standing.total = 0.0

    def _add_lines(self, standing: Standing, marks: Any) -> None:
        result = standing.result
        grades = {grade.name: grade for grade in marks.grades}
        written = {comment.name: comment.manual_comment for comment in marks.comments}
        comments: list[str] = []  # one on an answer belongs to the test below it
        waiting = defaultdict(list)
        for name in map(label, self.assignment.released.cells):
            comments += filter(None, [written.get(name)])
            if (grade := grades.get(name)) is None:
                continue
            verdict, by_hand = result.verdicts.get(name), grade.manual_score is not None
            points = self.assignment.points[name]
            if self.assignment.is_log and not (points or comments or by_hand):
                continue
            empty = not verdict and name not in self.assignment.tests and grade.auto_score == 0
            diagnosis = NO_ANSWER if empty and points else (verdict and verdict.failure) or ""
            # A stub that is only commented on, or half done, still raises as it came.
            blank = diagnosis.startswith((NO_ANSWER, "Not attempted", "NotImplementedError"))
            score = None if grade.needs_manual_grade and points else grade.score
            exercise, comment = exercise_name(name), "\n\n".join(comments)
            standing.lines.append(Line(exercise, points, score, by_hand, diagnosis, comment, blank))
            comments = []
            if score is None:
                changed = "It has changed since it was marked." if by_hand else UNMARKED
                waiting[result.problem or result.doubts.get(name, changed)].append(exercise)
            elif verdict and verdict.stopped in UNDECIDED and not by_hand:
                standing.notes.append(f"{exercise} did not finish, and has no points.")
            elif not 0 <= (grade.manual_score or 0) <= points:
                standing.notes.append(f"{exercise} has the mark {score:g}, out of {points:g}.")
        for why, exercises in waiting.items():
            standing.holds.append(
                f"{'Unreadable' if result.problem else ', '.join(exercises)}: {why}"
            )

    def _add_penalty(
        self, standing: Standing, submission: Any, at: datetime | None, deadline: datetime | None
    ) -> None:
        earned = sum(line.score or 0 for line in standing.lines)
        standing.handed_in_at = at
        standing.penalty = penalty(self.classroom, standing.student.id, earned, at, deadline)
        if at and deadline and at > deadline:
            shown = [times.show(t, self.classroom.settings.get("timezone")) for t in (at, deadline)]
            if standing.penalty or shown[0] != shown[1]:
                standing.lateness = "Handed in at {}; it was due at {}.".format(*shown)
                standing.notes.append(f"{standing.lateness} Penalty: {standing.penalty:g}.")
        elif standing.arrival.late and not at:
            standing.notes.append("Canvas flags it LATE. No time is known, so there is no penalty.")
        submission.timestamp = at
        if deadline and self._saved.duedate:
            submission.extension = (deadline - self._saved.duedate) or None
        submission.notebooks[0].late_submission_penalty = standing.penalty or None
        standing.total = None if standing.holds else earned - standing.penalty
