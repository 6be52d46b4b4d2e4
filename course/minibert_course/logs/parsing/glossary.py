"""The course's terms, and which of them a sentence names."""

import re
from functools import cache
from itertools import accumulate

from pydantic import RootModel
from rapidfuzz import process
from rapidfuzz.distance import OSA

from minibert_course.common.files import course_file
from minibert_course.logs.cards import FOLDER, Data, read_file
from minibert_course.logs.parsing import english

LONGEST_TERM = 6  # words
SHORTEST_MISTYPED = 8  # letters; a shorter word is too often one typo away from another
# All that a sentence has besides a term, if it only asks what the term is.
ABOUT_A_TERM = english.either(rf"""
    {english.NOT_GRASPED}; {english.COMMON_WORDS}; {english.AUXILIARY}; what; how; s; am; still
    a; an; i; in; on
    means?; works?; exactly; even; actually; really; this; or; difference between; vs; also
""")


class Term(Data, frozen=True):
    spellings: tuple[str, ...]
    meaning: str
    unit: str
    section: str


@cache
def glossary() -> dict[str, Term]:
    path = course_file("course", FOLDER, "glossary.toml")
    return read_file(path, RootModel[dict[str, Term]]).root


def terms_in(text: str) -> list[str]:
    return _split(text)[0]


def terms_asked_about(text: str) -> list[str]:
    """Those whose meaning it asks for. A term that it merely mentions would be a near match."""
    terms, rest = _split(text)
    return [] if re.sub(ABOUT_A_TERM, "", rest).strip() else terms


def _split(text: str) -> tuple[list[str], str]:
    """The terms, taking the longest at each place, and the words that are left."""
    said, terms, rest, spellings = english.plain(text).split(), [], [], _spellings()
    while said:
        for n, run in reversed(list(enumerate(accumulate(_singular(said[:LONGEST_TERM])), 1))):
            typos = int(len(run) >= SHORTEST_MISTYPED and min(map(len, said[:n])) > 1)
            near = process.extractOne(
                run, spellings.keys(), scorer=OSA.distance, score_cutoff=typos
            )
            if near and near[0][0] == run[0]:
                terms.append(spellings[near[0]])
                break
        else:
            rest.append(said[0])
        del said[:n]
    return list(dict.fromkeys(terms)), " ".join(rest)


def _singular(words: list[str]) -> list[str]:
    return [word.removesuffix("s") if len(word) > 2 else word for word in words]


@cache
def _spellings() -> dict[str, str]:
    return {
        "".join(_singular(english.plain(spelling).split())): name
        for name, term in glossary().items()
        for spelling in (name, *term.spellings)
    }
