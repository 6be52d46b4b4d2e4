"""The corpus of each profile, prepared once per kernel for lessons and sweeps."""

import copy
import json
from dataclasses import replace
from functools import cache

from minibert.data import default_documents
from minibert.data.tokenized import TokenizedText
from minibert.errors import UnavailableError
from minibert.training import Corpus, open_corpus, prepare
from minibert.utils.folders import cache_folder, write_file
from minibert_course.common.profiles import profile, sized

QUICK_DOCUMENTS = 400
GPU_CORPUS = "Salesforce/wikitext:wikitext-103-raw-v1"  # 103 million words (Merity et al. 2016)


def course_corpus(*, arch: str = "bert", vocab_size: int = 4096) -> Corpus:
    """The profile's `Corpus`, tokenized for `arch` with a vocabulary of `vocab_size`.

    That is the default corpus: a little of it in quick, and in gpu WikiText-103 if it can be had.
    Raises MinibertError for an unknown `arch`.
    """
    if profile() == "gpu" and (corpus := _gpu_corpus(arch, vocab_size)):
        return corpus
    return corpus_of(arch, vocab_size, sized(quick=QUICK_DOCUMENTS, laptop=None))


def corpus_options() -> list[str]:
    """The options that give `minibert pretrain` the profile's text."""
    if profile() == "quick":
        lines = (json.dumps({"text": text}) for text in default_documents()[:QUICK_DOCUMENTS])
        if not (file := cache_folder() / "corpora" / "quick.jsonl").exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            write_file(file, "\n".join(lines).encode())
        return ["--corpus", str(file)]
    return ["--corpus", GPU_CORPUS] if profile() == "gpu" and _gpu_corpus("bert", 4096) else []


def _gpu_corpus(arch: str, vocab_size: int) -> Corpus | None:
    try:
        return open_corpus([GPU_CORPUS], arch=arch, vocab_size=vocab_size, progress=True)
    except UnavailableError:
        print("Could not download WikiText-103, so the default corpus stands in for it.")
        return None


def for_validation(corpus: Corpus) -> Corpus:
    """For choosing settings: the last 2% of the training documents stand in for the held-out."""
    count = len(corpus.train.document_bounds) - 1
    kept = count - max(2, count // 50)
    train, validation = (documents_of(corpus.train, *ends) for ends in ((0, kept), (kept, count)))
    return replace(corpus, train=train, held_out=validation)


def documents_of(text: TokenizedText, first: int, stop: int) -> TokenizedText:
    part, start, end = copy.copy(text), text.document_bounds[first], text.document_bounds[stop]
    part.tokens = text.tokens[start:end]
    part.joints = text.joints[slice(*text.joints.searchsorted([start, end]))] - start
    part.document_bounds = text.document_bounds[first : stop + 1] - start
    return part


@cache
def corpus_of(arch: str, vocab_size: int, documents: int | None) -> Corpus:
    if documents is None:
        return open_corpus(arch=arch, vocab_size=vocab_size)
    return prepare(default_documents()[:documents], arch=arch, vocab_size=vocab_size)
