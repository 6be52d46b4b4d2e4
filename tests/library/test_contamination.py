"""No task is tested on text that a model was pre-trained on."""

import hashlib
import os
import re

import numpy as np
import pytest

from minibert import MinibertError
from minibert.data import contamination, default_documents, read_documents, task_catalogue
from minibert.data.documents import split_documents
from minibert.errors import UnavailableError
from minibert.tasks import open_task


@pytest.fixture(scope="module")
def documents():
    return default_documents()


@pytest.fixture(scope="module")
def trained_on(documents):
    return [documents[number] for number in split_documents(documents)[0]]


def test_the_default_corpus_is_the_one_that_the_shipped_checkpoints_read(trained_on):
    """The checksum is from 0.1.0. Recorded sweeps and unfinished runs depend on it too."""
    assert hashlib.sha256("\n".join(trained_on).encode()).hexdigest()[:16] == "a271760aad2f128f"


def test_imdb_is_tested_on_reviews_that_were_held_out(trained_on):
    task = open_task("imdb")
    tested = {example.text for example in task.test}
    assert (len(tested), len(task.train)) == (469, 24_529)
    assert not tested & {*trained_on, *(example.text for example in task.train)}
    for label, word in (("negative", "worst"), ("positive", "wonderful")):
        own = [example.label == label for example in task.test if word in example.text]
        assert np.mean(own) > 0.7


def test_no_part_of_the_default_corpus_trains_on_them(documents):
    tested = {example.text for example in open_task("imdb").test}
    for part in (documents[:400], documents[::50], [*tested, *documents[:40]]):
        train = {part[number] for number in split_documents(part)[0]}
        assert not train & tested and len(train) > 0.9 * len(set(part) - tested)
    with pytest.raises(MinibertError, match="all text that a task is tested on"):
        split_documents(tested)


@pytest.mark.parametrize("name", ["imdb", "rotten_tomatoes"])
@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_a_file_of_ones_own_loses_the_test_text_and_nothing_else(name, between, tmp_path):
    kept = [example.text for example in open_task("imdb").train[:20]]
    tested = [example.text for example in open_task(name).test if len(example.text) > 40][:20]
    retyped = [text.upper().replace(". ", " .<br />") for text in tested]
    mixed = [text for both in zip(kept, retyped, strict=True) for text in both]
    (tmp_path / "mixed.txt").write_text(between.join(mixed), encoding="utf-8")
    assert " ".join(read_documents([tmp_path / "mixed.txt"])).split() == " ".join(kept).split()


def test_a_tables_rows_are_left_out_but_no_short_phrase(tmp_path):
    tested, short = open_task("imdb").test[0].text.replace('"', ""), "Thanks for your help."
    (tmp_path / "rows.csv").write_text(f'text\n"{tested}"\n{short}\n', encoding="utf-8")
    assert read_documents([tmp_path / "rows.csv"]) == [short]


def runs_of_eight_words(text):
    words = re.findall(r"[a-z0-9]+", text.lower())
    return [hash(tuple(words[at : at + 8])) for at in range(len(words) - 7)]


@pytest.mark.online
def test_every_tasks_test_text_is_known_and_is_not_in_the_default_corpus(
    trained_on, online, monkeypatch
):
    monkeypatch.setattr(os, "environ", online)
    texts = {}
    try:
        for name in task_catalogue.TASKS:
            texts |= dict.fromkeys(task_catalogue.tested_texts(open_task(name)), name)
    except UnavailableError as error:
        if "MINIBERT_DATA_MIRROR" in online:
            raise
        pytest.skip(str(error))
    assert contamination.hashes_of(texts) == contamination.HASHES.read_bytes()
    asked = {run for text in texts for run in runs_of_eight_words(text)}
    read = {run for text in trained_on for run in asked.intersection(runs_of_eight_words(text))}
    seen = [
        (name, len(text.split()))
        for text, name in texts.items()
        if (runs := runs_of_eight_words(text)) and np.mean([run in read for run in runs]) >= 0.5
    ]
    assert seen == [("subjectivity", 10)]
