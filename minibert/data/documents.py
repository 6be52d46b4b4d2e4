"""Pre-training text as documents: the default corpus, cutting prose up, and holding some out."""

import csv
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from minibert.data.catalogue import fetch
from minibert.data.contamination import is_test_text
from minibert.errors import MinibertError

# In characters, because not every language has spaces between its words.
LONGEST_SENTENCE = 400
SHORTEST_DOCUMENT, LONGEST_DOCUMENT = 500, 4_000
SMALLEST_CORPUS = 5_000

HELD_OUT_SHARE = 0.02

_SENTENCE_END = re.compile(r"(?<=[.!?])(?= )|(?<=[.!?][\"')”’])(?= )|(?<=[。！？])")
_FITTING_STRETCH = re.compile(rf".{{1,{LONGEST_SENTENCE}}}(?= |$)|.{{1,{LONGEST_SENTENCE}}}")


def default_documents() -> list[str]:
    """IMDB reviews and State of the Union addresses. Both are installed with the package."""
    reviews = [text for text, _ in labelled_reviews("imdb")]
    speeches = [path.read_text(encoding="utf-8") for path in sorted(fetch("sotu").glob("*.txt"))]
    return [" ".join(text.replace("<br />", " ").split()) for text in reviews + speeches]


def labelled_reviews(source: str) -> list[tuple[str, bool]]:
    """The texts of "imdb" or "rotten_tomatoes", each with whether it is favourable."""
    with fetch("movie_reviews").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file)
        return [(row["text"], row["label"] == "1") for row in rows if row["source"] == source]


def documents_from(paragraphs: Iterable[str]) -> Iterator[str]:
    """Join short paragraphs to the next and cut long ones, so that any layout of prose will do.

    A task's test text is left out here, while it can still be told from its neighbours.
    """
    spaced = (" ".join(unicodedata.normalize("NFC", p).split()) for p in paragraphs)
    tidy = (paragraph for paragraph in spaced if paragraph and not is_test_text(paragraph))
    opening: list[str] = []
    size = 0
    while size < 10 * LONGEST_DOCUMENT and (paragraph := next(tidy, "")):
        opening.append(paragraph)
        size += len(paragraph)
    # A short text is cut finer, so that there are documents to hold out.
    longest = min(LONGEST_DOCUMENT, max(SHORTEST_DOCUMENT, size // 10))
    document = ""
    for paragraph in chain(opening, tidy):
        fits = len(document) + len(paragraph) < longest
        for stretch in [" " + paragraph] if fits else sentences_of(" " + paragraph):
            document += stretch
            if len(document) >= longest:
                yield document.strip()
                document = ""
        if len(document) >= SHORTEST_DOCUMENT:
            yield document.strip()
            document = ""
    if document.strip():
        yield document.strip()


def sentences_of(document: str) -> list[str]:
    """A rough split that loses nothing: each sentence keeps the space that came before it."""
    return [
        stretch
        for sentence in _SENTENCE_END.split(document)
        for stretch in _FITTING_STRETCH.findall(sentence)
        if stretch.strip()
    ]


def split_documents(documents: Iterable[str]) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the documents to train on and to hold out, in an order set by their text.

    Copies of a held-out document are dropped, or the model would be tested on text it had read.
    Nor is a task's test text trained on.
    """
    facts = ((hashlib.sha256(d.encode()).digest()[:8], len(d), is_test_text(d)) for d in documents)
    table = np.fromiter(facts, dtype=[("hash", "S8"), ("length", np.int64), ("tested", bool)])
    hashes, size = table["hash"], table["length"].sum()
    if size < SMALLEST_CORPUS:
        problem = f"is too small, at {size:,} characters" if size else "is empty"
        raise MinibertError(
            f"The corpus {problem}. Give at least {SMALLEST_CORPUS:,} characters of text "
            "(about 1,000 words) that no task is tested on; a model needs millions of words to "
            "learn much."
        )
    _, distinct = np.unique(hashes, return_index=True)
    distinct = distinct[table["length"][distinct] > LONGEST_SENTENCE]  # a pair takes two sentences
    if len(distinct) < 4:
        raise MinibertError(
            f"The corpus makes only {len(distinct)} different documents, and it takes 4 to hold "
            "some out. Give more text, with a blank line between documents."
        )
    held_out = distinct[: max(2, round(len(distinct) * HELD_OUT_SHARE))]
    shuffled = hashes.argsort(kind="stable")
    train = shuffled[~np.isin(hashes[shuffled], hashes[held_out]) & ~table["tested"][shuffled]]
    if not len(train):
        raise MinibertError("The corpus is all text that a task is tested on. Give other text.")
    return train, held_out


def held_out_sentences() -> list[str]:
    """Sentences of ordinary length from the documents that no course model was trained on."""
    documents = default_documents()
    sentences = chain(*(sentences_of(documents[i]) for i in split_documents(documents)[1]))
    return [sentence.strip() for sentence in sentences if 40 <= len(sentence) <= 160]
