"""The corpus of each profile, prepared once per kernel for lessons and sweeps."""

from functools import cache

from minibert.data import default_documents
from minibert.errors import UnavailableError
from minibert.training import Corpus, open_corpus, prepare
from minibert_course.common.profiles import profile, sized

QUICK_DOCUMENTS = 400
GPU_CORPUS = "Salesforce/wikitext:wikitext-103-raw-v1"  # 103 million words (Merity et al. 2016)


def course_corpus(*, arch: str = "bert", vocab_size: int = 4096) -> Corpus:
    """The profile's `Corpus`, tokenized for `arch` with a vocabulary of `vocab_size`.

    That is the default corpus: a little of it in quick, and in gpu WikiText-103 if it can be had.
    Raises MinibertError for an unknown `arch`.
    """
    if profile() == "gpu":
        try:
            return open_corpus([GPU_CORPUS], arch=arch, vocab_size=vocab_size, progress=True)
        except UnavailableError:
            print("Could not download WikiText-103, so the default corpus stands in for it.")
    return corpus_of(arch, vocab_size, sized(quick=QUICK_DOCUMENTS, laptop=None))


@cache
def corpus_of(arch: str, vocab_size: int, documents: int | None) -> Corpus:
    if documents is None:
        return open_corpus(arch=arch, vocab_size=vocab_size)
    return prepare(default_documents()[:documents], arch=arch, vocab_size=vocab_size)
