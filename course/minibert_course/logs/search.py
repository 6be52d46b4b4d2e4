"""Which section of the course answers a question: the sentence encoder and BM25 vote together."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from minibert_course.common.files import course_file
from minibert_course.common.syllabus import units
from minibert_course.data import sentence_encoder
from minibert_course.logs.cards import Data, Log, read_readings
from minibert_course.logs.parsing.english import plain
from minibert_course.logs.parsing.glossary import glossary, terms_asked_about

AFTERWORD, MOST_POINTERS, SHORTEST_PASSAGE = "after_bert", 3, 100  # characters
# Chosen on model-written questions. A section must outscore the questions that lead nowhere.
BM25_WEIGHT, PASSAGES_PER_SECTION, LEAD, NEAR = 0.4, 2, 0.04, 0.25
LEAST, LEAST_BY_BM25, OWN_UNIT = 0.45, 0.2, 0.1


@dataclass(frozen=True)
class Pointer:
    about: str  # a term, a known question, or the section
    says: str  # Markdown
    unit: str
    section: str

    @property
    def heading(self) -> str:
        """As the lesson numbers it."""
        return _sections(self.unit)[self.section][0] if self.section else ""

    @property
    def place(self) -> str:
        if self.unit[0].isdigit():
            return f"lesson {self.unit[:2]}, section {self.heading.replace('. ', ': ', 1)}"
        return f"What came after BERT: {self.section}" if self.section else f"the {self.unit}"


class KnownQuestion(Data, frozen=True):
    question: str
    answer: str
    unit: str
    section: str = ""


def for_term(term: str) -> Pointer:
    entry = glossary()[term]
    return Pointer(term, entry.meaning, entry.unit, entry.section)


def for_question(question: str, log: Log | None = None) -> list[Pointer]:
    """The best passage of each of the best sections; none if the course does not answer it."""
    if terms := terms_asked_about(question):
        return [for_term(term) for term in terms]
    pointers: list[Any] = [pointer for _, pointer in passages()]
    scores, by_section = _words().scores(plain(question)), defaultdict(list)
    if encoder := sentence_encoder.folder():
        scores = _vectors() @ sentence_encoder.embed([question])[0] + BM25_WEIGHT * scores
    for n in np.argsort(-scores, kind="stable"):
        by_section[(it := pointers[n]) and (it.unit, it.section)].append(n)
    elsewhere = scores[by_section.pop(None)[0]]
    merit = {place: scores[its[:PASSAGES_PER_SECTION]].mean() for place, its in by_section.items()}
    own = {place: OWN_UNIT * bool(log and log.name.startswith(place[0])) for place in merit}
    best = sorted(merit, key=lambda place: -merit[place] - own[place])[:MOST_POINTERS]
    if max(merit.values()) < max(elsewhere + LEAD, LEAST if encoder else LEAST_BY_BM25):
        return []
    ranked = (
        [pointers[n] for n in by_section[place]]
        for place in best
        if merit[place] > merit[best[0]] - NEAR
    )
    return [max(its, key=lambda pointer: bool(pointer.says)) for its in ranked]


@cache
def passages() -> list[tuple[str, Pointer | None]]:
    """All that is searched. A question that the course is known not to answer leads nowhere."""
    asked = listed_questions()
    found: list[tuple[str, Pointer | None]] = [(text, None) for text in asked["elsewhere"]]
    for unit in [*(unit.name for unit in units() if unit.lesson), AFTERWORD]:
        for section, (_, paragraphs) in _sections(unit).items():
            place = Pointer(section, "", unit, section)
            found += [(f"{section}. {text}", replace(place, says=text)) for text in paragraphs]
            found += [(text, place) for text in asked.get(unit, {}).get(section, [])]
    for it in read_readings("confusions.toml", dict[str, KnownQuestion]).values():
        found.append((it.question, Pointer(it.question, it.answer, it.unit, it.section)))
    return found + [(f"{name}: {it.meaning}", for_term(name)) for name, it in glossary().items()]


def listed_questions() -> Any:
    return read_readings("questions.toml", dict[str, list[str] | dict[str, list[str]]])


@cache
def _sections(unit: str) -> dict[str, tuple[str, list[str]]]:
    """By the heading without its number: the whole heading, and the paragraphs."""
    if unit == AFTERWORD:
        text = course_file("lessons", f"{unit}.md").read_text(encoding="utf-8")
    else:
        cells = json.loads(course_file("lessons", f"{unit}.ipynb").read_bytes())["cells"]
        text = "\n\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
    text = re.sub(r"\[([^\]]+)\]\([^)]*\)", r"\1", text)  # a link holds only in its own folder
    text = text.replace(":\n\n$$", ": $$")  # a formula stays with the words that lead to it
    found = re.findall(r"(?ms)^## ((?:\d+\. )?([^\n]*))\n(.*?)(?=^## |\Z)", text)
    return {
        name: (heading, [it.strip() for it in body.split("\n\n") if len(it) > SHORTEST_PASSAGE])
        for heading, name, body in found
        if heading != name or unit == AFTERWORD
    }


@cache
def _vectors() -> np.ndarray:
    return sentence_encoder.embed([text for text, _ in passages()])


@cache
def _words() -> Any:
    from minibert.retrieval import Bm25  # slow to import, as torch is

    return Bm25([plain(text) for text, _ in passages()], k=1.5, b=0.75)
