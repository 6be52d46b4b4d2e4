"""A page for the students: their own questions, each given to classmates to answer.

It quotes questions alone, so that it gives away no result of the lesson.
"""

import random
from collections import Counter
from collections.abc import Collection

from minibert.errors import MinibertError
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.folder import Classroom
from minibert_course.classroom.reports.class_logs import Logs
from minibert_course.common.pages import Cell, PageSection, page
from minibert_course.common.syllabus import LOG, Work

LEAD = (
    "These are the class's open questions, with those of like meaning together. Find your name, "
    "and answer that question in your next log, under After the lesson, with its number. "
    "Say where you looked, and what you are still unsure of."
)


def write_discussion(classroom: Classroom, work: Work) -> list[str]:
    """Returns what to tell the instructor."""
    logs = Logs.collected(Assignment(classroom, work.name), names=False)
    if not (questions := logs.questions()):
        raise MinibertError(f"The logs of {work.name} have no open question.")
    askers = [{student for student, _ in said} for _, said in questions]
    people, rng = logs.enrolled, random.Random(f"{classroom.settings['seed']} {work.name}")
    answerers = _shared_out(askers, people, rng)
    namesakes = Counter(person.name for person in people.values())
    shown = {
        id: it.name if it.name and namesakes[it.name] == 1 else str(it) for id, it in people.items()
    }
    rows: list[list[Cell]] = []
    for (_, said), theirs in zip(questions, answerers, strict=True):
        names = "\n".join(sorted(shown[it] for it in theirs))
        rows.append([str(len(rows) + 1), logs.quotes(said), names or "everyone"])
    unit = work.name.removesuffix(LOG)
    path = classroom.report_path(f"{unit}_discussion", "post")
    table = PageSection(columns=["No.", "Question", "To be answered by"], rows=rows)
    classroom.changes.write(path, page(f"{unit}: questions for the seminar", LEAD, table))
    return [*logs.left_out, f"Read {path}, since a question may hint at its writer, and post it."]


def _shared_out(
    askers: list[set[str]], students: Collection[str], rng: random.Random
) -> list[list[str]]:
    """One for each question, and then a second while anyone has none. Nobody gets their own."""
    loads = Counter(dict.fromkeys(rng.sample(sorted(students), len(students)), 0))
    answerers: list[list[str]] = [[] for _ in askers]
    for second in (False, True):
        for asked, given in zip(askers, answerers, strict=True):
            free = [it for it in loads if it not in asked and not (second and loads[it])]
            if free:
                given.append(min(free, key=loads.__getitem__))
                loads[given[-1]] += 1
    return answerers
