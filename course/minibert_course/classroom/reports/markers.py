"""Whether one marker gives less than the others do for the same questions."""

from collections import defaultdict
from collections.abc import Iterable
from math import sqrt
from statistics import fmean

from numpy import var

from minibert_course.autograde.grading import exercise_name
from minibert_course.classroom.marks import UnitMarks
from minibert_course.common.pages import Cell, PageSection

ABOUT = (
    "Each marker against the others, on the written answers that they share, in percent of the "
    "points. The last column makes the same comparison of those students' autograded points: if it "
    "is as low, the students were weaker, and the marker need not be harder."
)
Shares = dict[str, list[float]]  # by marker, on one question


def markers_compared(units: Iterable[UnitMarks]) -> list[PageSection]:
    """Nothing, unless several people have marked."""
    given: dict[tuple[str, str], Shares] = defaultdict(lambda: defaultdict(list))
    autograded: dict[tuple[str, str], Shares] = defaultdict(lambda: defaultdict(list))
    for unit in units:
        tests = {exercise_name(name) for name in unit.assignment.autograded}
        for mark in unit.attempts():
            earned = sum(it.score or 0 for it in mark.lines if it.exercise in tests)
            written = [it for it in mark.lines if it.points and it.exercise not in tests]
            for line in (line for line in written if line.marker and line.score is not None):
                question = unit.assignment.name, line.exercise
                given[question][line.marker].append((line.score or 0) / line.points)
                if most := unit.assignment.autograded_points:
                    autograded[question][line.marker].append(earned / most)
    if len(markers := sorted({name for shares in given.values() for name in shares})) < 2:
        return []
    rows: list[list[Cell]] = []
    for name in markers:
        own = [share for shares in given.values() for share in shares.get(name, [])]
        gaps = (_gap(name, it.values()) for it in (given, autograded))
        rows.append([name, str(len(own)), f"{100 * fmean(own):.0f}%", *gaps])
    columns = [
        "Marker",
        "Answers",
        "Mean",
        "Against the others (95% interval)",
        "Their students' code",
    ]
    return [PageSection("Markers", paragraphs=[ABOUT], columns=columns, rows=rows)]


def _gap(marker: str, questions: Iterable[Shares]) -> str:
    """The difference of means within each question, pooled as in an analysis of variance."""
    from scipy.special import stdtrit  # slow to import

    total = weights = squares = freedom = 0.0
    for shares in questions:
        own = shares.get(marker, [])
        others = [share for name, its in shares.items() if name != marker for share in its]
        if own and others:
            weight = len(own) * len(others) / (len(own) + len(others))
            total, weights = total + weight * (fmean(own) - fmean(others)), weights + weight
            squares += sum(len(side) * float(var(side)) for side in (own, others))
            freedom += len(own) + len(others) - 2
    if not freedom:
        return "too few in common"
    gap = 100 * total / weights
    reach = 100 * stdtrit(freedom, 0.975) * sqrt(squares / freedom / weights)
    return f"{gap:+.0f} ({gap - reach:+.0f} to {gap + reach:+.0f})"
