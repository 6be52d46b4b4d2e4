"""Finding a phrase in a sentence, whatever its case, hyphens, word endings and typos."""

import re
from collections.abc import Collection
from functools import lru_cache

import snowballstemmer
from rapidfuzz import process
from rapidfuzz.distance import OSA

from minibert_course.logs.parsing.english import MISTYPED

SHORTEST_CORRECTED = 6  # letters; a shorter word is too often one typo away from another
LONGEST_GAP = 8  # words, where a phrase has "..."
NEGATION = re.compile(
    r"\b(?:(do|does|did|is|are|was|were|could|would|should|have|has)n'?t|(ca)n'?(?:no)?t)\b"
)
_stemmer = snowballstemmer.stemmer("english")


def words(text: str) -> list[str]:
    text = re.sub(r"(?<=[a-z]{2})- (?!(?:and|or|to) )(?=[a-z]{2})", "", text)  # a PDF's line break
    text = text.lower().replace("’", "'")
    text = NEGATION.sub(lambda found: f"{found[1] or 'can'} not", text)
    return re.findall(r"[^\W_]+|%", text)


STOP_WORDS = frozenset(
    words("""
        a about actually again all also an and any anyway are as at be but by can do does even
        exactly for from here i if in is it its just me my not of on or our really s so still that
        the their them there these they this to us was we were with you your paper author authors
    """)
)


def corrected(word: str, vocabulary: Collection[str]) -> str:
    """The word in `vocabulary` that `word` is a typo for, or else `word`."""
    if len(word) < SHORTEST_CORRECTED or word in vocabulary:
        return word
    near = process.extractOne(word, vocabulary, scorer=OSA.distance, score_cutoff=1)
    typo = near and near[0][0] == word[0] and _stem(near[0]) != _stem(word)
    return near[0] if near and typo else word


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """What the patterns of `english` are matched against."""
    return " ".join(corrected(word, MISTYPED) for word in words(text))


@lru_cache(maxsize=4096)
def stems(text: str, vocabulary: frozenset[str] = frozenset()) -> str:
    return " ".join(_stem(corrected(word, vocabulary)) for word in words(text))


def find(phrase: str, stemmed: str) -> re.Match[str] | None:
    return _pattern(phrase).search(stemmed)


@lru_cache(maxsize=4096)
def _pattern(phrase: str) -> re.Pattern[str]:
    gap = rf"(?: \S+){{0,{LONGEST_GAP}}}? "
    return re.compile(rf"(?<!\S){gap.join(map(stems, phrase.split('...')))}(?!\S)")


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    return _stemmer.stemWord(word)
