"""Lesson 08: linear probes on the released BERT and GPT-2, for names and for entailment.

Both models get the same search, once, on validation examples that no probe learns from: each of
PENALTIES for each set of layers, and then the best set. Both read lower case, and GPT-2 is read
at a word's last subword, where it has seen all of it. A seed draws the labelled examples.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import minibert
from minibert.tasks import Example, TaskModel, task_model
from minibert.tasks.counting import baseline_guesses
from minibert_course.data.stand_ins import model_or_stand_in, task_or_stand_in
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.runner import Experiment, Run, mixed_precision
from minibert_course.experiments.shared.supervised import (
    batches_by_length,
    main_measure,
    token_count,
)

PENALTIES = (100.0, 10.0, 1.0)  # strengths of L2 regularisation
LAYERS = {
    "embeddings": slice(0, 1),
    "last layer": slice(-1, None),
    "last four layers": slice(-4, None),
    "the four below": slice(-8, -4),
}
TASKS = {"names": "uner", "entailment": "sick_entailment"}

Labelled = Sequence[tuple[Example, np.ndarray]]


def lower_case(example: Example) -> Example:
    words, pair = tuple(map(str.lower, example.words)), example.pair and example.pair.lower()
    return replace(example, text=example.text.lower(), pair=pair, words=words)


@torch.no_grad()
def features(
    reader: TaskModel, examples: Sequence[Example], *, at_once: int, length: Callable = token_count
) -> list[np.ndarray]:
    """For each, (words, layers, hidden); or for a pair one row, with the mean of each text."""
    items, found = [reader.items(example) for example in examples], {}
    for some in batches_by_length((item for own in items for item in own), at_once, length):
        inputs = reader.layout.batch([item.rows[0] for item in some])
        states = torch.stack(reader.body(**inputs).hidden_states, dim=2).float()
        for item, own in zip(some, states, strict=True):
            if item.places is None:
                second, end = item.rows[0].second, token_count(item)
                means = own[1:second].mean(dim=0), own[second:end].mean(dim=0)
                found[id(item)] = torch.cat(means, dim=-1)[None]
            else:
                found[id(item)] = own[item.places]
    return [torch.cat([found[id(item)] for item in own]).numpy() for own in items]


def guesses(taught: Labelled, asked: Labelled, layers: str, penalty: float) -> list[Any]:
    known, new = (
        np.concatenate([x[:, LAYERS[layers]].reshape(len(x), -1) for _, x in part])
        for part in (taught, asked)
    )
    labels = [label for e, _ in taught for label in (e.label if e.words else [e.label])]
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=1 / penalty, max_iter=200))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        said = iter(probe.fit(known, labels).predict(new).tolist())
    return [list(islice(said, len(e.words))) if e.words else next(said) for e, _ in asked]


@cache
def prepared(
    model: str, name: str, labels: int, tested: int
) -> tuple[Labelled, Labelled, dict[str, float], str]:
    """The examples to draw from, the test, each set of layers' penalty, and the best set."""
    task = task_or_stand_in(name).sample(train=2 * labels, test=tested, seed=100)
    reader = task_model(*minibert.load(model), task)
    if reader.layout.new_tokens:  # a frozen GPT could not learn them, so it gets tokens it knows
        stop = reader.tokenizer.id(".")
        reader.layout.start = reader.tokenizer.id("<|endoftext|>")
        reader.layout.delimiter, reader.layout.end = stop, [stop]
    with mixed_precision():
        train, test = (
            list(zip(part, features(reader, [*map(lower_case, part)], at_once=32), strict=True))
            for part in (task.train, task.test)
        )
    pool, validation = train[: len(train) * 3 // 4], train[len(train) * 3 // 4 :]

    @cache
    def validated(layers: str, penalty: float) -> float:
        said = guesses(pool[:labels], validation, layers, penalty)
        return main_measure(task.shape, zip((e for e, _ in validation), said, strict=True))

    penalties = {it: max(PENALTIES, key=lambda penalty: validated(it, penalty)) for it in LAYERS}
    return pool, test, penalties, max(LAYERS, key=lambda it: validated(it, penalties[it]))


def measure(*, seed: int, model: str, labels: dict[str, int], tested: int, every_set: bool) -> Run:
    model = model_or_stand_in(model, stand_in="gpt-small" if "gpt" in model else "bert-small")
    scores: Run = {"model": model}
    for title, count in labels.items():
        pool, test, penalties, best = prepared(model, TASKS[title], count, tested)
        taught = [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))[:count]]
        task = task_or_stand_in(TASKS[title])
        task = replace(task, train=[e for e, _ in taught], test=[e for e, _ in test])
        tried = LAYERS if every_set and title == "names" else [best]
        said = {f"{title}, {it}": guesses(taught, test, it, penalties[it]) for it in tried}
        said[title] = said[f"{title}, {best}"]
        said[f"{title}, bag of words"] = baseline_guesses(task)["bag_of_words"]
        for name, its in said.items():
            pairs = list(zip(task.test, its, strict=True))
            scores[name] = by_fold(partial(main_measure, task.shape), pairs)
        scores |= {f"{title}, layers": best, f"{title}, penalties": penalties}
        scores[f"{title}, data"] = task.name
    return scores


EXPERIMENT = Experiment(
    measure=measure,
    shared={"labels": {"names": 600, "entailment": 400}, "tested": 800},
    conditions={
        "bert-base": {"model": "google-bert/bert-base-uncased", "every_set": True},
        "GPT-2": {"model": "openai-community/gpt2", "every_set": False},
    },
    quick={"labels": {"names": 8, "entailment": 8}, "tested": 6},
    seeds=range(5),
    fingerprint=[
        {"model": "bert-small", "every_set": True, "labels": {"names": 4}},
        {"model": "gpt-small", "every_set": False, "labels": {"entailment": 6}},
    ],
    checkpoints=["bert-small", "gpt-small"],
)
