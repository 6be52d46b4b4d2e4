"""The course's terms and known questions, and which of them a sentence is about."""

import json
import re
from functools import cache
from itertools import accumulate

from pydantic import RootModel

from minibert_course.common.files import course_file
from minibert_course.common.syllabus import find_unit
from minibert_course.logs.cards import FOLDER, Data, read_file
from minibert_course.logs.parsing.phrases import STOP_WORDS, corrected, find, stems, words

LONGEST_TERM = 6  # words
SHORTEST_MISTYPED_TERM = 8  # letters
# All that a sentence has besides a term, if it only asks what the term is.
ABOUT_A_TERM = STOP_WORDS | frozenset(
    stems(
        """what how mean meaning work do done measure stand exactly term word thing part layer step
        idea concept algorithm method objective difference between versus vs
        understand know get see follow sure clear unclear
        wonder like would want no quite fully hard confused question define explain computed
        supposed precisely though actually really does is was this yet have am"""
    ).split()
)


class GlossaryEntry(Data, frozen=True):
    unit: str
    section: str = ""

    @property
    def place(self) -> str:
        unit = find_unit(self.unit)
        if not unit.lesson:
            return f"the {unit.name}"
        return f"lesson {unit.number}, section {self.heading.replace('. ', ': ', 1)}"

    @property
    def heading(self) -> str:
        """As the lesson numbers it."""
        return _headings(self.unit)[self.section]


class Term(GlossaryEntry, frozen=True):
    spellings: tuple[str, ...]
    meaning: str


class KnownQuestion(GlossaryEntry, frozen=True):
    question: str
    answer: str
    signs: tuple[tuple[str, ...], ...]


@cache
def glossary() -> dict[str, Term]:
    path = course_file("course", FOLDER, "glossary.toml")
    return read_file(path, RootModel[dict[str, Term]]).root


@cache
def known_questions() -> dict[str, KnownQuestion]:
    path = course_file("course", FOLDER, "confusions.toml")
    return read_file(path, RootModel[dict[str, KnownQuestion]]).root


def terms_in(text: str) -> list[str]:
    return list(dict.fromkeys(_split(text)[0]))


def terms_asked_about(question: str) -> list[str]:
    """Those whose meaning it asks for. A term that it merely mentions would be a near match."""
    terms, rest = _split(question)
    only_asks = set(stems(" ".join(rest), _spelling_words()).split()) <= ABOUT_A_TERM
    return list(dict.fromkeys(terms)) if only_asks else []


def known_question(question: str, before: str = "") -> KnownQuestion | None:
    """`before`, the sentence that leads up to it, may supply one of several signs."""
    own, context = (stems(text, _spelling_words()) for text in (question, f"{before} {question}"))
    fitting = []
    for known in known_questions().values():
        here = [any(find(sign, own) for sign in signs) for signs in known.signs]
        nearby = (any(find(sign, context) for sign in signs) for signs in known.signs)
        if 2 * sum(here) >= len(here) and all(nearby):
            fitting.append((all(here), sum(here), known))
    return max(fitting, key=lambda fit: fit[:2])[2] if fitting else None


def squashed(spelling: str) -> str:
    return "".join(map(_singular, words(spelling)))


def _singular(word: str) -> str:
    return word.removesuffix("s") if len(word) > 2 else word


def _split(text: str) -> tuple[list[str], list[str]]:
    """The terms, taking the longest at each place, and the words that are left."""
    said, terms, rest, spellings = words(text), [], [], _spellings()
    while said:
        runs = list(accumulate(map(_singular, said[:LONGEST_TERM])))
        for n, run in reversed(list(enumerate(runs, start=1))):
            typo = len(run) >= SHORTEST_MISTYPED_TERM and not STOP_WORDS & {said[0], said[n - 1]}
            if term := spellings.get(corrected(run, spellings.keys()) if typo else run):
                terms.append(term)
                break
        else:
            rest.append(said[0])
        del said[:n]
    return terms, rest


@cache
def _spellings() -> dict[str, str]:
    return {squashed(s): name for name, term in glossary().items() for s in (name, *term.spellings)}


@cache
def _spelling_words() -> frozenset[str]:
    signs = (sign for known in known_questions().values() for row in known.signs for sign in row)
    long = {word for sign in signs for word in words(sign) if len(word) > 7}
    return frozenset({*long, "understand"})


@cache
def _headings(unit: str) -> dict[str, str]:
    cells = json.loads(course_file("lessons", f"{unit}.ipynb").read_bytes())["cells"]
    text = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
    return {found[2]: found[1] for found in re.finditer(r"(?m)^## (\d+\. (.*))$", text)}
