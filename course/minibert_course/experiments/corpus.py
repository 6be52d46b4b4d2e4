"""The default corpus, prepared once per kernel for lessons and sweeps."""

from functools import cache

from minibert.data import default_documents
from minibert.data.documents import sentences_of, split_documents
from minibert.training import Corpus, prepare
from minibert_course.profiles import sized

QUICK_DOCUMENTS = 400


def course_corpus(*, arch: str = "bert", vocab_size: int = 4096) -> Corpus:
    """The default corpus, tokenized; in the quick profile only a few hundred reviews of it."""
    return corpus_of(arch, vocab_size, sized(quick=QUICK_DOCUMENTS, laptop=None))


@cache
def corpus_of(arch: str, vocab_size: int, documents: int | None) -> Corpus:
    return prepare(default_documents()[:documents], arch=arch, vocab_size=vocab_size)


def held_out_sentences() -> list[str]:
    """Sentences of ordinary length from the documents that no course model was trained on."""
    _, documents = split_documents(default_documents())
    return [s.strip() for text in documents for s in sentences_of(text) if 40 <= len(s) <= 160]
