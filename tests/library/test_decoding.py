"""A tagger's tags spell whole entities, in whichever scheme it was taught."""

from dataclasses import replace
from itertools import pairwise, product

import pytest
import torch
from seqscore.encoding import get_encoding

import minibert
from minibert.tasks import Example, finetune, load_tuned, save_tuned, task_model
from minibert.tasks.decoding import best_valid_tags, marks_beginnings
from minibert.tasks.storing import export_tuned
from toy_tasks import toy_task


@pytest.mark.parametrize("scheme", ["BIO", "BIOES", "BILOU", "BMES"])
@pytest.mark.parametrize("words", [1, 2, 4])
def test_it_finds_the_best_of_all_the_paths_that_seqscore_calls_valid(scheme, words):
    encoding = get_encoding(scheme)
    labels = ["O", *(f"{place}-{kind}" for place in scheme if place != "O" for kind in "XY")]

    def valid(path):
        tags = [encoding.split_label(tag) for tag in ("O", *(labels[i] for i in path), "O")]
        return all(encoding.is_valid_transition(*a, *b) for a, b in pairwise(tags))

    paths = torch.tensor(list(filter(valid, product(range(len(labels)), repeat=words))))
    for scores in torch.randn(20, words, len(labels), generator=torch.manual_seed(0)):
        best = paths[scores[range(words), paths].sum(dim=1).argmax()]
        assert best_valid_tags(scores, labels) == best.tolist()


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["B-X I-X O", "O B-Y", "I-X O"], True),  # one slip does not make it another scheme
        (["I-X I-X O", "O I-Y B-Y"], False),  # IOB1
        (["NOUN VERB"], False),
        (["O O"], False),
    ],
)
def test_only_a_scheme_that_marks_beginnings_is_held_to_them(rows, expected):
    assert marks_beginnings([row.split() for row in rows]) is expected


def test_the_decoding_is_the_default_and_is_saved_and_exported(tmp_path):
    task = toy_task("tagging")
    task = replace(task, train=[*task.train, Example(words=("a", "b"), label=("B-X", "I-X"))])
    model, tokenizer = minibert.load("bert-small")
    tuned = task_model(model, tokenizer, task)
    by_word = finetune(model, tokenizer, task, steps=1, valid_tags=False)
    for tagger in (tuned, by_word):
        tagger.head.weight.data.zero_()
        tagger.head.bias.data = torch.tensor([{"I-X": 2.0, "O": 1}.get(t, 0) for t in task.labels])
    save_tuned(tuned, tmp_path / "saved"), export_tuned(tuned, tmp_path / "exported")
    for tagger in (tuned, load_tuned(tmp_path / "saved"), load_tuned(tmp_path / "exported")):
        assert tagger.predict(["the old river"])[0].label == ("B-X", "I-X", "I-X")
    assert by_word.predict(["the old river"])[0].label == ("I-X",) * 3
