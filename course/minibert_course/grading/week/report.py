"""One page on how a class did in a unit, for the instructor."""

import ast
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, median

from minibert_course import pinned_checks
from minibert_course.files import course_file, read_notebook
from minibert_course.grading.cells import outline
from minibert_course.grading.recognition import digest, label, role
from minibert_course.grading.week.assignment import Assignment
from minibert_course.grading.week.standings import UNMARKED, Line, Standing, Standings
from minibert_course.syllabus import find_unit
from minibert_course.views.pages import Bar, Cell, Quotes, Section, page

MOST_DIAGNOSES = 15  # with a row each; the rest are folded into one
LONGEST_DIAGNOSIS = 400
LOW = 0.5  # of the points that have been marked


def write_report(standings: Standings) -> Path:
    everyone, unit = list(standings.by_student.values()), standings.assignment.name
    statuses = Counter(standing.status for standing in everyone)
    lead = f"{len(everyone)} students: " + ", ".join(f"{n} {s}" for s, n in statuses.most_common())
    if totals := [s.total for s in everyone if s.total is not None and s.lines]:
        lead += f". {len(totals)} final mark(s), with a median of {round(median(totals), 2):g}"
        lead += f" of {standings.points:g}"
    sections = [_scores(everyone), _diagnoses(everyone), _attention(everyone)]
    if not standings.assignment.is_log:
        sections.append(_matches(everyone, standings.assignment))
    sections.append(_repairs(everyone))
    path = standings.classroom.root / "reports" / f"{unit}.html"
    standings.classroom.changes.write(path, page(f"{unit}: class report", f"{lead}.", *sections))
    return path


def _scores(everyone: list[Standing]) -> Section:
    by_exercise: defaultdict[str, list[Line]] = defaultdict(list)
    for line in (line for standing in everyone for line in standing.lines):
        by_exercise[line.exercise].append(line)
    rows: list[list[Cell]] = []
    for exercise, lines in by_exercise.items():
        points, scores = lines[0].points, [line.score for line in lines if line.score is not None]
        average = Bar(mean(scores), points) if scores else ""
        counts = [sum(s >= points for s in scores), scores.count(0)]
        counts += [sum(line.blank for line in lines), len(lines) - len(scores)]
        rows.append([exercise, average, *map(str, counts)])
    columns = ["Exercise", "Mean", "Full marks", "No marks", "Left blank", "Not marked yet"]
    return Section("Scores", columns=columns, rows=rows)


def _diagnoses(everyone: list[Standing]) -> Section:
    """Those that differ only in their numbers count as one. Blanks are in the table of scores."""
    alike: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for line in (line for standing in everyone for line in standing.lines):
        if line.diagnosis and not line.blank:
            alike[line.exercise, re.sub(r"-?\d[\d.e-]*", "", line.diagnosis)].append(line.diagnosis)
    ranked = [
        (name, texts) for (name, _), texts in sorted(alike.items(), key=lambda it: -len(it[1]))
    ]
    rows: list[list[Cell]] = [
        [name, str(len(texts)), _shortened(texts[0])] for name, texts in ranked[:MOST_DIAGNOSES]
    ]
    if rarer := ranked[MOST_DIAGNOSES:]:
        listed = [f"{name} ({len(texts)}): {_shortened(texts[0])}" for name, texts in rarer]
        students = str(sum(len(texts) for _, texts in rarer))
        rows.append([f"{len(rarer)} more diagnoses", students, Quotes(listed)])
    return Section("Commonest diagnoses", columns=["Exercise", "Students", "Diagnosis"], rows=rows)


def _shortened(text: str) -> str:
    return text[:LONGEST_DIAGNOSIS] + "…" * (len(text) > LONGEST_DIAGNOSIS)


def _attention(everyone: list[Standing]) -> Section:
    rows = []
    for standing in everyone:
        reasons = [hold for hold in standing.holds if not hold.endswith(UNMARKED)] + standing.notes
        if standing.status == "absent" and not reasons:
            reasons.append("Nothing was handed in.")
        marked = [line for line in standing.lines if line.score is not None]
        earned, most = sum(line.score or 0 for line in marked), sum(line.points for line in marked)
        if earned < LOW * most:
            reasons.append(f"A low mark: {earned:g} of {most:g}.")
        if reasons:
            rows.append([str(standing.student), standing.status, "\n".join(reasons)])
    return Section("Who needs attention", columns=["Student", "Status", "Why"], rows=rows)


def _matches(everyone: list[Standing], assignment: Assignment) -> Section:
    published = read_notebook(course_file() / find_unit(assignment.name).assignment)
    standard = _standard_parts(assignment.folder / pinned_checks.FOLDER)
    solutions = {
        (label(cell), digest(outline(cell.source)))
        for cell in (*published.cells, *assignment.source.cells)
        if role(cell) == "answer" and label(cell) not in standard
    }
    rows = [
        [str(standing.student), ", ".join(name for name, _ in same)]
        for standing in everyone
        if (same := sorted(solutions.intersection(standing.result.outlines.items())))
    ]
    caution = (
        "Variants are the exercises that the library does not solve. These answers equal the "
        "solution but for names, comments and layout. A short answer can do so by chance, so this "
        "is for you to judge, and changes no mark."
    )
    return Section(
        "Variants that match the published solution",
        paragraphs=[caution],
        columns=["Student", "Exercises"],
        rows=sorted(rows, key=lambda row: -row[1].count(",")),
    )


def _repairs(everyone: list[Standing]) -> Section:
    rows = [[str(s.student), "\n".join(s.result.repairs)] for s in everyone if s.result.repairs]
    return Section("Repairs", columns=["Student", "What was put right"], rows=rows)


def _standard_parts(checks: Path) -> set[str]:
    """The exercises registered with a `working` answer. Importing the checks would import torch."""
    nodes = (
        node for file in checks.glob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    )
    return {
        ast.literal_eval(node.args[0]).split(".")[1]
        for node in nodes
        if isinstance(node, ast.Call) and any(word.arg == "working" for word in node.keywords)
    }
