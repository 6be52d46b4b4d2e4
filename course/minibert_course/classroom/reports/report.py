"""One page on how a class did in a unit, for the instructor."""

import ast
import re
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, median

from minibert_course.autograde import pinned_checks
from minibert_course.autograde.cells import outline
from minibert_course.autograde.recognition import digest, label, role
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.marks import Line, StudentMark, UnitMarks
from minibert_course.classroom.reports.markers import markers_compared
from minibert_course.classroom.tables import figure
from minibert_course.common.files import course_file, read_notebook
from minibert_course.common.pages import Bar, Cell, PageSection, Quotes, page
from minibert_course.common.syllabus import Work

MOST_DIAGNOSES = 15  # with a row each; the rest are folded into one
LONGEST_DIAGNOSIS = 400
LOW = 0.5  # of the points that have been marked


def write_report(unit_marks: UnitMarks) -> Path:
    everyone, unit = list(unit_marks.by_student.values()), unit_marks.assignment.name
    statuses = Counter(mark.status for mark in everyone)
    lead = f"{len(everyone)} students: " + ", ".join(f"{n} {s}" for s, n in statuses.most_common())
    if totals := [s.total for s in everyone if s.total is not None and s.lines]:
        lead += f". {len(totals)} final mark(s), with a median of {figure(median(totals))}"
        lead += f" of {unit_marks.points:g}"
    sections = [_scores(everyone), _diagnoses(everyone), _attention(everyone)]
    if not unit_marks.assignment.is_log:
        sections.append(_matches(everyone, unit_marks.assignment))
    sections += [*markers_compared([unit_marks]), _repairs(everyone)]
    path = unit_marks.classroom.report_path(unit)
    unit_marks.classroom.changes.write(path, page(f"{unit}: class report", f"{lead}.", *sections))
    return path


def _scores(everyone: list[StudentMark]) -> PageSection:
    by_exercise: defaultdict[str, list[Line]] = defaultdict(list)
    for line in (line for mark in everyone for line in mark.lines):
        by_exercise[line.exercise].append(line)
    rows: list[list[Cell]] = []
    for exercise, lines in by_exercise.items():
        points, scores = lines[0].points, [line.score for line in lines if line.score is not None]
        average = Bar(mean(scores), points) if scores else ""
        counts = [sum(s >= points for s in scores), scores.count(0)]
        counts += [sum(line.blank for line in lines), len(lines) - len(scores)]
        rows.append([exercise, average, *map(str, counts)])
    columns = ["Exercise", "Mean", "Full marks", "No marks", "Left blank", "Not marked yet"]
    return PageSection("Scores", columns=columns, rows=rows)


def _diagnoses(everyone: list[StudentMark]) -> PageSection:
    """Those that differ only in their numbers count as one. Blanks are in the table of scores."""
    alike: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for line in (line for mark in everyone for line in mark.lines):
        if line.diagnosis and not line.blank:
            alike[line.exercise, without_numbers(line.diagnosis)].append(line.diagnosis)
    ranked = [
        (name, texts) for (name, _), texts in sorted(alike.items(), key=lambda it: -len(it[1]))
    ]
    rows: list[list[Cell]] = [
        [name, str(len(texts)), shortened(texts[0])] for name, texts in ranked[:MOST_DIAGNOSES]
    ]
    if rarer := ranked[MOST_DIAGNOSES:]:
        listed = [f"{name} ({len(texts)}): {shortened(texts[0])}" for name, texts in rarer]
        students = str(sum(len(texts) for _, texts in rarer))
        rows.append([f"{len(rarer)} more diagnoses", students, Quotes(listed)])
    return PageSection(
        "Commonest diagnoses", columns=["Exercise", "Students", "Diagnosis"], rows=rows
    )


def without_numbers(diagnosis: str) -> str:
    return re.sub(r"-?\d[\d.e-]*", "", diagnosis)


def shortened(text: str) -> str:
    return text[:LONGEST_DIAGNOSIS] + "…" * (len(text) > LONGEST_DIAGNOSIS)


def _attention(everyone: list[StudentMark]) -> PageSection:
    rows = []
    for mark in everyone:
        reasons = [hold for hold in mark.holds if hold not in mark.routine_holds] + mark.notes
        if mark.status == "absent" and not reasons:
            reasons.append("Nothing was handed in.")
        marked = [line for line in mark.lines if line.score is not None]
        earned, most = sum(line.score or 0 for line in marked), sum(line.points for line in marked)
        if earned < LOW * most:
            reasons.append(f"A low mark: {earned:g} of {most:g}.")
        if reasons:
            rows.append([str(mark.student), mark.status, "\n".join(reasons)])
    return PageSection("Who needs attention", columns=["Student", "Status", "Why"], rows=rows)


def _matches(everyone: list[StudentMark], assignment: Assignment) -> PageSection:
    unit = Work(assignment.name)
    published = [] if unit.is_own else read_notebook(course_file() / unit.assignment).cells
    standard = _standard_parts(assignment.folder / pinned_checks.FOLDER)
    solutions = {
        (label(cell), digest(outline(cell.source)))
        for cell in (*published, *assignment.source.cells)
        if role(cell) == "answer" and label(cell) not in standard
    }
    rows = [
        [str(mark.student), ", ".join(name for name, _ in same)]
        for mark in everyone
        if (same := sorted(solutions.intersection(mark.result.outlines.items())))
    ]
    caution = (
        "Variants are the exercises that the library does not solve. These answers equal the "
        "solution but for names, comments and layout. A short answer can do so by chance, so this "
        "is for you to judge, and changes no mark."
    )
    return PageSection(
        "Variants that match the published solution",
        paragraphs=[caution],
        columns=["Student", "Exercises"],
        rows=sorted(rows, key=lambda row: -row[1].count(",")),
    )


def _repairs(everyone: list[StudentMark]) -> PageSection:
    rows = [[str(s.student), "\n".join(s.result.repairs)] for s in everyone if s.result.repairs]
    return PageSection("Repairs", columns=["Student", "What was put right"], rows=rows)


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
