"""What a lesson uses when a download cannot be had. It says so in one line, and goes on."""

import tempfile
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import minibert
from minibert.checkpoints.sources import course_checkpoints, locate
from minibert.data import Sentence, fetch, read_documents
from minibert.data.samples import ewt, pud, spread
from minibert.data.treebanks import tagging_task
from minibert.errors import UnavailableError
from minibert.tasks import Example, Task, open_task, read_examples

STAND_IN = "model-written stand-in"
STAND_INS = Path(__file__).with_name("stand_in_data")
# For each task that is downloaded, a file and the columns to read.
TASK_STAND_INS: dict[str, tuple[str, dict[str, str]]] = {
    "subjectivity": ("subjectivity.tsv", {}),
    "cad_snli": ("pairs.tsv", {}),
    "sick_entailment": ("pairs.tsv", {}),
    "sick": ("pairs.tsv", {"label": "score"}),
    "codah": ("choices.tsv", {}),
    "copa": ("choices.tsv", {}),
    "ud_english_ewt": ("tagged.txt", {}),
    "uner": ("entities.txt", {}),
    "wnut17": ("entities.txt", {}),
    "squadshifts": ("questions.tsv", {}),
}


def model_or_stand_in(name: str, *, stand_in: str = "bert-small") -> str:
    """`name` if that model is here or can be downloaded, and otherwise `stand_in`."""
    try:
        locate(name)
    except UnavailableError:
        print(f"Could not download {name}, so {stand_in} stands in for it.")
        return stand_in
    return name


def file_or_stand_in(name: str, title: str, file: str, stand_in: str) -> tuple[str, Path]:
    """A file of the catalogue's set `name`, or one laid out like it, and its name for a table."""
    try:
        return title, fetch(name, file=file)
    except UnavailableError:
        print(f"Could not download {file} of {title}, so a few model-written lines stand in.")
        return STAND_IN, STAND_INS / stand_in


def encyclopedia_text() -> tuple[str, list[str]]:
    """Documents unlike the default corpus, and their name for a table: WikiText-2 if possible."""
    try:
        lines = fetch("wikitext2", file="valid.txt").read_text(encoding="utf-8").splitlines()
    except UnavailableError:
        print("Could not download WikiText-2, so a few model-written paragraphs stand in for it.")
        return STAND_IN, read_documents([STAND_INS / "encyclopedia.txt"])
    paragraphs = [line for line in lines if len(line) > 400 and "<unk>" not in line]
    return "WikiText-2", [" ".join(text.replace("@", "").split()) for text in paragraphs]


def parallel_text() -> tuple[str, dict[str, str]]:
    """One text in five languages, and its name: the Declaration of Human Rights if possible."""
    files = {"English": "eng", "Finnish": "fin", "Turkish": "tur", "Arabic": "arb"}
    try:
        with ZipFile(fetch("udhr2")) as archive:
            return "the Declaration of Human Rights", {
                language: " ".join(archive.read(f"udhr2/{file}.txt").decode().split())
                for language, file in (files | {"Chinese": "cmn_hans"}).items()
            }
    except UnavailableError:
        print("Could not download the Declaration, so one model-written sentence stands in for it.")
        lines = (STAND_INS / "languages.tsv").read_text(encoding="utf-8").splitlines()
        return STAND_IN, dict(line.split("\t") for line in lines)


@cache
def tagged_sentences() -> Task:
    """A few sentences to tune a tagger on, and more to test it on."""
    try:
        return tagging_task("EWT", spread(ewt("dev"), 200), spread(ewt("test"), 1000))
    except UnavailableError:
        return _stand_in_task("ud_english_ewt")


@cache
def foreign_tagging(language: str) -> Task:
    """Parts of speech in "Finnish" or "Arabic": half of PUD to learn from, and half to test on."""
    try:
        sentences = pud({"Finnish": "fi", "Arabic": "ar"}[language])
    except UnavailableError:
        return task_or_stand_in("ud_english_ewt")
    return tagging_task(f"{language} PUD", sentences[::2], sentences[1::2])


@cache
def task_or_stand_in(name: str) -> Task:
    """A task of the catalogue, or a tiny one of its shape. Its `name` says which, for a table."""
    try:
        return open_task(name)
    except UnavailableError:
        return _stand_in_task(name)


def _stand_in_task(name: str) -> Task:
    print(f"Could not download {name}, so a few model-written, model-labelled examples stand in.")
    file, columns = TASK_STAND_INS[name]
    if file.endswith(".txt"):  # a sentence a line, as word/TAG; a bare word is tagged O
        shape, examples = "tagging", []
        for line in (STAND_INS / file).read_text(encoding="utf-8").splitlines():
            words, tags = zip(*(f"{word}/O".split("/")[:2] for word in line.split()), strict=True)
            examples.append(Example(words=words, label=tags))
    else:
        shape, examples = read_examples(STAND_INS / file, columns=columns)
    return Task(name=STAND_IN, shape=shape, train=examples[::2], test=examples[1::2])


def example_trees() -> list[Sentence]:
    """A few model-written, model-labelled sentences, which a lesson may quote."""
    sentences = []
    for line in (STAND_INS / "trees.txt").read_text(encoding="utf-8").splitlines():
        fields = (f"{word}/_".split("/")[:5] for word in line.split())  # few words have features
        words, tags, heads, relations, features = zip(*fields, strict=True)
        from_zero = tuple(int(head) - 1 if int(head) else None for head in heads)
        sentences.append(Sentence(words, tags, from_zero, relations, features))
    return sentences


@cache
def treebank_or_stand_in() -> tuple[str, list[Sentence]]:
    """Sentences with their trees, and their name for a table: English PUD if possible."""
    try:
        return "English PUD", pud()
    except UnavailableError:
        print("Could not download PUD, so a few model-written, model-labelled trees stand in.")
        return STAND_IN, example_trees()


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
