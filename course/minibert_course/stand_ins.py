"""What a lesson uses when a download cannot be had. It says so in one line, and goes on."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import minibert
from minibert.data import fetch, read_documents
from minibert.data.samples import ewt, spread
from minibert.data.treebanks import Sentence
from minibert.errors import UnavailableError
from minibert.sources import course_checkpoints, locate


def model_or_stand_in(name: str, *, stand_in: str = "bert-small") -> str:
    """`name` if that model is here or can be downloaded, and otherwise `stand_in`."""
    try:
        locate(name)
    except UnavailableError:
        print(f"Could not download {name}, so {stand_in} stands in for it.")
        return stand_in
    return name


def encyclopedia_text() -> tuple[str, list[str]]:
    """Documents unlike the default corpus, and their name for a table: WikiText-2 if possible."""
    try:
        lines = fetch("wikitext2", file="valid.txt").read_text(encoding="utf-8").splitlines()
    except UnavailableError:
        print("Could not download WikiText-2, so a few model-written paragraphs stand in for it.")
        return "model-written stand-in", read_documents(
            [Path(__file__).with_name("stand_in_encyclopedia.txt")]
        )
    paragraphs = [line for line in lines if len(line) > 400 and "<unk>" not in line]
    return "WikiText-2", [" ".join(text.replace("@", "").split()) for text in paragraphs]


@cache
def tagged_sentences() -> tuple[str, list[Sentence], list[Sentence]]:
    """Their name for a table, and sentences to tune a tagger on and to test it on."""
    try:
        return "EWT", spread(ewt("dev"), 200), spread(ewt("test"), 1000)
    except UnavailableError:
        print("Could not download EWT, so a few model-written, model-labelled sentences stand in.")
    sentences = []
    for line in Path(__file__).with_name("stand_in_tagged.txt").read_text("utf-8").splitlines():
        words, tags = zip(*(word.split("/") for word in line.split()), strict=True)
        sentences.append(Sentence(words, tags, (None,) * len(words), ("_",) * len(words)))
    return "model-written stand-in", sentences[::2], sentences[1::2]


def open_in_transformers(name: str) -> Any:
    """transformers' own BERT with both heads, as the reference for ours."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if name not in course_checkpoints():
        return transformers.BertForPreTraining.from_pretrained(locate(name))
    # Windows cannot delete a file while the model has it mapped.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        minibert.export(*minibert.load(name), folder)
        return transformers.BertForPreTraining.from_pretrained(folder)
