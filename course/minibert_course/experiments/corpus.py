"""The default corpus, prepared once per kernel for lessons and sweeps."""

from functools import cache

from minibert.data import default_documents
from minibert.training import Corpus, open_corpus, prepare
from minibert_course.profiles import sized

QUICK_DOCUMENTS = 400


def course_corpus(*, arch: str = "bert", vocab_size: int = 4096) -> Corpus:
    """The default corpus, tokenized; in the quick profile only a few hundred reviews of it."""
    return corpus_of(arch, vocab_size, sized(quick=QUICK_DOCUMENTS, laptop=None))


@cache
def corpus_of(arch: str, vocab_size: int, documents: int | None) -> Corpus:
    if documents is None:
        return open_corpus(arch=arch, vocab_size=vocab_size)
    return prepare(default_documents()[:documents], arch=arch, vocab_size=vocab_size)
