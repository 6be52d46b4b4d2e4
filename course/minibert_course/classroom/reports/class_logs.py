"""All that a class wrote in one log, to be quoted with or without names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from minibert.data.tables import fold
from minibert.errors import MinibertError
from minibert_course.classroom.assignment import Assignment
from minibert_course.classroom.results import handed_in
from minibert_course.classroom.students import Person, Students
from minibert_course.common.pages import Bar, Quotes
from minibert_course.data import sentence_encoder
from minibert_course.logs.notebook_answers import reading_of
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.search import for_question

LONGEST_QUOTE = 400  # characters
SAME_QUESTION = 0.6  # the cosine from which two questions share a row

Said = list[tuple[str, str]]  # a student's id, and their words


@dataclass
class Logs:
    readings: dict[str, ParsedLog]  # by student
    people: dict[str, Person]
    enrolled: dict[str, Person]
    names: bool
    left_out: list[str] = field(default_factory=list)  # why, for each log that could not be read

    @classmethod
    def collected(cls, assignment: Assignment, *, names: bool) -> "Logs":
        """Graded or not. `people` is everyone: a log may name a student of another section."""
        people = Students(assignment.classroom)
        logs = cls({}, people.everyone, people.enrolled, names)
        for student, person in sorted(logs.enrolled.items()):
            if handed_in(assignment.submitted(student)):
                try:
                    logs.readings[student] = reading_of(assignment.submission_of(student))
                except (MinibertError, OSError) as error:
                    logs.left_out.append(f"Left out, from {person}: {error}")
        if not logs.readings:
            why = logs.left_out[0] if logs.left_out else "Run `minibert class collect` first."
            raise MinibertError(f"{assignment.name} has no logs to read. {why}")
        return logs

    def questions(self) -> list[tuple[str, Said]]:
        """The open ones, grouped by meaning under a typical one, the commonest first."""
        asked = [(s, q.sentence) for s, it in self.readings.items() for q in it.open_questions]
        typical = _typical(sorted({text for _, text in asked}))
        return by_topic((typical[text], student, text) for student, text in asked)

    def share(self, said: Said) -> Bar:
        return Bar(len({student for student, _ in said}), len(self.readings))

    def quotes(self, said: Said) -> Quotes:
        """The commonest first, and then by the alphabet: the roster's order would tell who."""
        who = defaultdict(list)
        for student, text in said:
            text = " ".join(text.split()) if self.names else self.unnamed(text[: 2 * LONGEST_QUOTE])
            who[text[:LONGEST_QUOTE] + "…" * (len(text) > LONGEST_QUOTE)].append(student)
        texts = sorted(who, key=lambda text: (-len(who[text]), text.lower()))
        return Quotes([f"{text}{self._signature(who[text])}".strip() for text in texts])

    def _signature(self, students: list[str]) -> str:
        if self.names:
            return f" — {', '.join(self.people[student].name or student for student in students)}"
        return f" (×{len(students)})" * (len(students) > 1)

    @cached_property
    def _known_as(self) -> set[str]:
        """A short id or a lone first name may be an ordinary word, and is left."""
        people = self.people.values()
        ids = {fold(key) for person in people for key in (person.id, *person.keys.values())}
        long_ids = {key for key in ids if len(key) > 3 + key.isdigit()}
        return long_ids.union(*(p.spellings for p in people if p.first and p.last))

    def unnamed(self, text: str) -> str:
        words, kept = text.split(), []
        while words:
            runs = (n for n in (4, 3, 2, 1) if fold(_bare(" ".join(words[:n]))) in self._known_as)
            length = next(runs, 0)
            kept.append("[name]" if length else words[0])
            del words[: length or 1]
        return " ".join(kept)


def _bare(name: str) -> str:
    return re.sub(r"['’]s\W*$", "", name)


def _typical(questions: list[str]) -> dict[str, str]:
    """For each question, the one that stands for all of like meaning. Crowds are taken first."""
    if not sentence_encoder.folder():
        leads = {it: next((p.place for p in for_question(it)), it) for it in questions}
        first = {lead: question for question, lead in reversed(leads.items())}
        return {question: first[lead] for question, lead in leads.items()}
    vectors, typical = sentence_encoder.embed(questions), dict[str, str]()
    alike = vectors @ vectors.T >= SAME_QUESTION
    for n in np.argsort(-alike.sum(axis=1), kind="stable"):
        if questions[n] not in typical:
            typical = {
                questions[other]: questions[n] for other in np.flatnonzero(alike[n])
            } | typical
    return typical


def by_topic(found: Iterable[tuple[str, str, str]]) -> list[tuple[str, Said]]:
    """(topic, student, words), grouped by topic. A student counts once, however often they ask."""
    groups: defaultdict[str, Said] = defaultdict(list)
    for topic, student, text in found:
        groups[topic].append((student, text))
    return sorted(groups.items(), key=lambda group: (-len(dict(group[1])), group[0].lower()))
