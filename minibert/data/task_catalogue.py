"""Opening a task: one of the catalogue's by its name, or the user's own file."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from xml.etree import ElementTree

from minibert.data.catalogue import fetch
from minibert.data.contamination import HASHES, hashes_of
from minibert.data.documents import default_documents, labelled_reviews, split_documents
from minibert.data.examples import CLASSIFYING, SCORING, Example, Task, split_task
from minibert.data.labels import canonical_labels
from minibert.data.samples import attach_punctuation, subjectivity_sentences
from minibert.data.task_examples import read_rows
from minibert.errors import MinibertError

SENTIMENTS = ("negative", "positive")


def open_task(
    name: str | Path,
    *,
    test: str | Path | None = None,
    dev: str | Path | None = None,
    shape: str | None = None,
    columns: Mapping[str, str] | None = None,
    unlabelled: str | None = None,
    choices_by: str | None = None,
) -> Task:
    """A Task from the catalogue or from a file. Rows with no label or answer are left out.

    name        such as "rotten_tomatoes", or a file as `read_examples` reads it
    test        a file to score on; by default a fifth of `name` is held out
    dev         a file by which to choose the best epoch
    shape       one of those that Example lists; by default the columns decide
    columns     names those for "text", "pair" or "label" whose names are not the usual ones
    unlabelled  the label of rows to leave out, or "none"; by default - and -1
    choices_by  how labels give the right choice: "text", "letter", or counting from "0" or "1"

    Raises MinibertError if the task cannot be had, or a file cannot be read in just one way.
    """
    if isinstance(name, str) and name.lower() in TASKS:
        if test or dev or shape or columns or unlabelled or choices_by:
            raise MinibertError(f"{name} has its own test, shape and columns. Leave those out.")
        return _from_catalogue(name.lower())
    if not Path(name).expanduser().exists():
        raise MinibertError(f"There is no file {name}. Give one, or a task: {', '.join(TASKS)}.")
    options = columns, True, unlabelled, choices_by
    shape, read = read_rows(Path(name), shape, *options)
    parts = [
        read,
        *(read_rows(Path(file), shape, *options)[1] if file else [] for file in (dev, test)),
    ]
    labelled = [[e for e in part if e.label not in (None, ())] for part in parts]
    if shape in CLASSIFYING:
        usual = canonical_labels(example.label for example in chain(*labelled))
        labelled = [[replace(e, label=usual[e.label]) for e in part] for part in labelled]
    title = Path(name).name
    if dev and not labelled[1]:
        raise MinibertError(f"{dev} has no labelled example, so it cannot choose an epoch.")
    if test:
        task = Task(name=title, shape=shape, train=labelled[0], test=labelled[2])
    else:
        task = split_task(title, shape, labelled[0])
    if shape in CLASSIFYING and len(task.labels) > max(20, len(task.train) / 2):
        raise MinibertError(
            f"{name} has {len(task.labels):,} different labels, such as {task.labels[0][:40]!r}, "
            "so they cannot be classes. Name the right column with --label, or for numbers "
            f"give --shape {SCORING[shape == 'pair']}."
        )
    left_out = sum(map(len, parts)) - sum(map(len, labelled))
    return replace(task, dev=labelled[1] or (), left_out=left_out)


@cache
def _from_catalogue(name: str) -> Task:
    return replace(TASKS[name](), name=name)


def _files(train: str, test: str, **columns: str) -> Task:
    learned, tested = (fetch(x.split("/")[0], file=x.partition("/")[2]) for x in (train, test))
    return open_task(learned, test=tested, columns=columns)


def _texts(labelled: list[tuple[str, str]]) -> Task:
    """These sets come cut into words, which GPT would read as a space before each comma."""
    examples = [Example(text=attach_punctuation(text), label=label) for text, label in labelled]
    return split_task("", "single", examples)


def _rotten_tomatoes() -> Task:
    rows = labelled_reviews("rotten_tomatoes")
    return _texts([(re.sub(r"\s+", " ", text), SENTIMENTS[good]) for text, good in rows])


def _imdb() -> Task:
    """These reviews open the default corpus, so the test is the part that it holds out."""
    documents, labels = default_documents(), [good for _, good in labelled_reviews("imdb")]
    train, test = (
        [Example(text=documents[n], label=SENTIMENTS[labels[n]]) for n in part if n < len(labels)]
        for part in split_documents(documents)
    )
    return Task(name="", shape="single", train=train, test=test)


def _subjectivity() -> Task:
    kinds = ("objective", "subjective")
    return _texts([(text, kind) for kind in kinds for text in subjectivity_sentences(kind)])


def _codah() -> Task:
    rows = [line.split("\t") for line in fetch("codah").read_text(encoding="utf-8").splitlines()]
    examples = [Example(text=r[1], choices=tuple(r[2:6]), label=int(r[6])) for r in rows]
    return split_task("", "choice", examples)


def _copa() -> Task:
    """Each question has a twin with the same choices and the other answer. They stay together."""
    train: list[Example] = []
    test: list[Example] = []
    for item in ElementTree.parse(fetch("copa")).getroot():
        premise, *choices = (part.text or "" for part in item)
        text = f"{premise} What is the {item.attrib['asks-for']}?"
        label = int(item.attrib["most-plausible-alternative"]) - 1
        side = train if int(item.attrib["id"]) % 5 else test
        side.append(Example(text=text, choices=tuple(choices), label=label))
    return Task(name="", shape="choice", train=train, test=test)


_sick = partial(_files, "sick/SICK_train.txt", "sick/SICK_test_annotated.txt")
_ewt = "ud_english_ewt/en_ewt-ud-{}.conllu".format

TASKS: dict[str, Callable[[], Task]] = {
    "rotten_tomatoes": _rotten_tomatoes,
    "imdb": _imdb,
    "subjectivity": _subjectivity,
    "cad_snli": partial(
        _files, "cad_snli/all_combined/train.tsv", "cad_snli/all_combined/test.tsv"
    ),
    "sick_entailment": partial(_sick, label="entailment_judgment"),
    "sick": _sick,
    "codah": _codah,
    "copa": _copa,
    "ud_english_ewt": partial(_files, _ewt("train"), _ewt("test")),
    "uner": partial(_files, "uner/en_ewt-ud-dev.iob2", "uner/en_ewt-ud-test.iob2"),
    "wnut17": partial(_files, "wnut17/wnut17train.conll", "wnut17/emerging.test.annotated"),
    "squadshifts": partial(_files, "squadshifts/new_wiki_v1.0.json", "xquad/xquad.en.json"),
}


def tested_texts(task: Task) -> Iterator[str]:
    for example in task.test:
        parts = (example.text, example.pair, " ".join(example.words), *example.choices)
        yield from filter(None, parts)


if __name__ == "__main__":
    HASHES.write_bytes(hashes_of(text for name in TASKS for text in tested_texts(open_task(name))))
