"""The course's terms, and which of them a sentence names."""

import re
from functools import cache, lru_cache
from itertools import accumulate

from rapidfuzz.distance import OSA

from minibert_course.logs.cards import Data, read_readings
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


def glossary() -> dict[str, Term]:
    return read_readings("glossary.toml", dict[str, Term])


def terms_in(text: str) -> list[str]:
    return _split(text)[0]


def terms_asked_about(text: str) -> list[str]:
    """Those whose meaning it asks for. A term that it merely mentions would be a near match."""
    terms, rest = _split(text)
    return [] if re.sub(ABOUT_A_TERM, "", rest).strip() else terms


def _split(text: str) -> tuple[list[str], str]:
    """The terms, taking the longest at each place, and the words that are left."""
    said, terms, rest = english.plain(text).split(), [], []
    while said:
        for n, run in reversed(list(enumerate(accumulate(_singular(said[:LONGEST_TERM])), 1))):
            mistyped = len(run) >= SHORTEST_MISTYPED and min(map(len, said[:n])) > 1
            if term := _spellings().get(run) or (mistyped and _one_typo_from(run)):
                terms.append(term)
                break
        else:
            rest.append(said[0])
        del said[:n]
    return list(dict.fromkeys(terms)), " ".join(rest)


@lru_cache(maxsize=100_000)
def _one_typo_from(run: str) -> str | None:
    alike = (it for it in _spellings() if it[0] == run[0] and abs(len(it) - len(run)) < 2)
    return next((_spellings()[it] for it in alike if OSA.distance(run, it) < 2), None)


def _singular(words: list[str]) -> list[str]:
    return [word.removesuffix("s") if len(word) > 2 else word for word in words]


@cache
def _spellings() -> dict[str, str]:
    return {
        "".join(_singular(english.plain(spelling).split())): name
        for name, term in glossary().items()
        for spelling in (name, *term.spellings)
    }
