"""The whole term on one page, for the instructor."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from minibert.errors import MinibertError
from minibert_course.autograde.grading import exercise_name
from minibert_course.autograde.recognition import label, role
from minibert_course.classroom import times
from minibert_course.classroom.exports import Marks, marks_in, term_total, weights_of
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.marks import StudentMark, UnitMarks
from minibert_course.classroom.reports.markers import markers_compared
from minibert_course.classroom.reports.report import LOW, shortened, without_numbers
from minibert_course.classroom.tables import figure
from minibert_course.common.pages import Bar, Cell, PageSection, Quotes, Score, page
from minibert_course.common.syllabus import units

RECENT = 3  # pieces of work, of which two weak ones are a warning
OFTEN = 0.25  # the share of attempts that must fall short before an exercise counts as missed
MOST_ROWS = 12
LEGEND = (
    "Percent of each piece's points. A figure with ~ is provisional: it has only the points given "
    "so far, and a total with ~ leaves out such pieces. ? is not graded yet, EX is excused, and an "
    "empty cell is not due."
)

Theirs = dict[str, StudentMark]  # by unit


def write_term_report(classroom: Classroom) -> Path:
    if not (marks := marks_in(classroom, classroom.in_plan())):
        raise MinibertError("No unit has been released, so there are no marks.")
    weights, students = weights_of(classroom, marks), next(iter(marks.values())).by_student
    everyone = [{unit: it.by_student[name] for unit, it in marks.items()} for name in students]
    totals = [term_total(theirs, marks, weights) for theirs in everyone]
    waiting, behind = _waiting(marks), _behind(everyone, marks, [it for it, _ in totals])
    known = [percent for percent, _ in totals if percent is not None]
    headlines = [
        (f"{median(known):.0f}%" if known else "none", "the median total so far"),
        (str(sum(not final for _, final in totals)), "totals are not final"),
        (str(len(behind.rows)), "students are falling behind"),
    ]
    lead = f"{len(students)} students" + "".join(f" in {it}" for it in classroom.only.values())
    lead += f" and {len(marks)} pieces of work, on {times.show(times.now(), classroom.zone)}."
    sections = [PageSection(headlines=headlines), waiting, behind, *_missed(marks)]
    sections += [*markers_compared(marks.values()), _table(everyone, marks, totals)]
    path = classroom.report_path("whole-term")
    classroom.changes.write(path, page(f"{classroom.plan.name}: the term", lead, *sections))
    return path


def _table(
    everyone: list[Theirs], marks: Marks, totals: list[tuple[float | None, bool]]
) -> PageSection:
    students = [next(iter(theirs.values())).student for theirs in everyone]
    kinds = [kind for kind in ("section", "group") if any(kind in it.within for it in students)]
    rows: list[list[Cell]] = [
        [
            str(student),
            *(student.within.get(kind, "") for kind in kinds),
            Score("") if percent is None else _score(percent, final=final),
            *(_cell(mark, marks[unit].points) for unit, mark in theirs.items()),
        ]
        for student, theirs, (percent, final) in zip(students, everyone, totals, strict=True)
    ]
    columns = ["Student", *map(str.title, kinds), "Total", *marks]
    return PageSection("Every mark", paragraphs=[LEGEND], columns=columns, rows=rows, dense=True)


def _cell(mark: StudentMark, points: float) -> Score:
    if mark.status in ("excused", "not due"):
        return Score("EX" * (mark.status == "excused"))
    if mark.total is None and (not mark.lines or mark.result.problem):
        return Score("?", "provisional")
    return _score(100 * mark.so_far / (points or 1), final=mark.total is not None)


def _score(percent: float, *, final: bool) -> Score:
    shown = figure(round(percent, 1))
    return (
        Score(shown, "low" * (percent < 100 * LOW)) if final else Score(f"~{shown}", "provisional")
    )


def _waiting(marks: Marks) -> PageSection:
    rows: list[list[Cell]] = []
    for unit, unit_marks in marks.items():
        for hold, students in sorted(unit_marks.holds().items(), key=lambda it: -len(it[1])):
            rows.append([unit, shortened(hold), str(len(students)), Quotes([*map(str, students)])])
    return PageSection("What waits for you", columns=["Work", "Why", "Students", "Who"], rows=rows)


def _behind(everyone: list[Theirs], marks: Marks, totals: list[float | None]) -> PageSection:
    found = []
    for theirs, percent in zip(everyone, totals, strict=True):
        final = [(u, it) for u, it in theirs.items() if it.total is not None and it.counts]
        weak = [
            f"{unit}: "
            + (f"{figure(it.so_far)} of {marks[unit].points:g}" if it.lines else "nothing")
            for unit, it in final[-RECENT:]
            if it.so_far < LOW * marks[unit].points
        ]
        if percent is not None and (len(weak) > 1 or percent < 100 * LOW):
            found.append((percent, str(final[0][1].student), "\n".join(weak)))
    about = f"A total under {LOW:.0%}, or less than that in two of their last {RECENT} final marks."
    rows = [[student, f"{percent:.0f}%", weak] for percent, student, weak in sorted(found)]
    columns = ["Student", "Total so far", "Lately"]
    return PageSection("Who is falling behind", paragraphs=[about], columns=columns, rows=rows)


class Missed(NamedTuple):
    exercise: str
    misses: int
    attempts: int
    diagnosis: str
    ideas: list[str]


def _missed(marks: Marks) -> Iterator[PageSection]:
    exercises = [
        it for unit in marks.values() if not unit.assignment.is_log for it in _misses(unit)
    ]
    exercises.sort(key=lambda it: -it.misses / it.attempts)
    by_idea = defaultdict(list)
    for exercise in exercises:
        for idea in exercise.ideas:
            by_idea[idea].append(exercise)
    ranked = sorted(by_idea.items(), key=lambda it: -sum(each.misses for each in it[1]))
    rows: list[list[Cell]] = []
    for idea, its in ranked:
        if len(its) > 1 and len(rows) < MOST_ROWS:
            short = Bar(sum(it.misses for it in its), sum(it.attempts for it in its))
            rows.append([idea, short, ", ".join(it.exercise for it in its)])
    about = "The syllabus's ideas that several exercises name in their tasks, where in each "
    about += f"{OFTEN:.0%} of the attempts or more earned under half of the points."
    columns = ["Idea", "Attempts that fell short", "Exercises"]
    yield PageSection(
        "Ideas that the class keeps missing", paragraphs=[about], columns=columns, rows=rows
    )
    rows = [
        [it.exercise, Bar(it.misses, it.attempts), it.diagnosis] for it in exercises[:MOST_ROWS]
    ]
    columns = ["Exercise", "Attempts that fell short", "Commonest diagnosis"]
    yield PageSection("The hardest exercises", columns=columns, rows=rows)


def _misses(unit: UnitMarks) -> Iterator[Missed]:
    """A group's attempt counts once, and a blank is none."""
    attempts, failures = Counter[str](), defaultdict(list)
    for mark in unit.attempts():
        for line in (it for it in mark.lines if it.score is not None and not it.blank):
            attempts[line.exercise] += 1
            if (line.score or 0) < LOW * line.points:
                failures[line.exercise].append(line.diagnosis)
    name, tasks = unit.assignment.name, _tasks(unit)
    ideas = {idea for it in units() if it.name == name for idea in (*it.teaches, *it.needs)}
    ideas.update(
        *(its.get(name, []) for its in (unit.classroom.plan.teaches, unit.classroom.plan.needs))
    )
    patterns = {it: rf"\b{re.escape(it.removesuffix('s'))}s?\b" for it in sorted(ideas)}
    for exercise, said in failures.items():
        if len(said) >= OFTEN * attempts[exercise]:
            kinds = Counter(map(without_numbers, said))
            usual = max(said, key=lambda text: kinds[without_numbers(text)])
            task = tasks.get(exercise, "").lower()
            named = [idea for idea, pattern in patterns.items() if re.search(pattern, task)]
            yield Missed(
                f"{name} {exercise}", len(said), attempts[exercise], shortened(usual), named
            )


def _tasks(unit: UnitMarks) -> dict[str, str]:
    """By exercise, the last prose above it."""
    tasks, text = {}, ""
    for cell in unit.assignment.released.cells:
        text = cell.source if role(cell) == "text" else text
        tasks[exercise_name(label(cell))] = text
    return tasks
