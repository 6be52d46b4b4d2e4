"""Lesson 08: BERT's table 7 in small. Names are found by a tuned model, and from frozen layers."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from sklearn.linear_model import LogisticRegression

import minibert
from minibert.tasks import Example, TaskModel, baselines, entity_f1, finetune, task_model
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.sweeps.unit08_frozen_features import features

FEATURES = {"embeddings": [0], "last layer": [-1], "last four layers": [-4, -3, -2, -1]}


def word_vectors(tagger: TaskModel, examples: Sequence[Example]) -> np.ndarray:
    """(words, layers, width), read where the tuned model reads them: at each word's first piece."""
    return np.concatenate(features(tagger, examples, at_once=16, length=lambda it: len(it.target)))


def measure(*, seed: int, model: str, examples: int, tested: int, epochs: int) -> Run:
    task = task_or_stand_in("uner").sample(train=examples, test=tested, seed=seed)
    body, tokenizer = minibert.load(model)
    frozen = task_model(body, tokenizer, task)
    learned, asked = word_vectors(frozen, task.train), word_vectors(frozen, task.test)
    tags, right = [tag for e in task.train for tag in e.label], [e.label for e in task.test]

    scores: Run = {"bag of words": baselines(task)["bag_of_words"]["entity_f1"], "data": task.name}
    for name, layers in FEATURES.items():
        known, new = (words[:, layers].reshape(len(words), -1) for words in (learned, asked))
        said = iter(LogisticRegression(max_iter=500).fit(known, tags).predict(new).tolist())
        scores[name] = 100 * entity_f1(right, [list(islice(said, len(each))) for each in right])
    # Word by word, as in the paper and like the probes.
    tuned = finetune(body, tokenizer, task, epochs=epochs, valid_tags=False, seed=seed)
    return scores | {"fine-tuned": tuned.score(task.test)["entity_f1"]}


EXPERIMENT = Experiment(
    measure=measure,
    # Nothing was searched for: the rate and the probe's penalty are the libraries' defaults.
    shared={"examples": 600, "tested": 800, "epochs": 3},
    conditions={
        "bert-small": {"model": "bert-small"},
        "bert-base": {"model": "google-bert/bert-base-uncased"},
        # Added because the paper's three passes left both models under their frozen features.
        "bert-small, longer": {"model": "bert-small", "epochs": 10},
        "bert-base, longer": {"model": "google-bert/bert-base-uncased", "epochs": 10},
    },
    quick={"examples": 16, "tested": 8, "epochs": 1},
    fingerprint=[{"model": "bert-small", "epochs": 2}],
    checkpoints=["bert-small"],
)
