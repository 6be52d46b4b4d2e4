"""Lesson 09: Ma et al.'s pooling and layers, with enough sentences to tell a point from luck.

The tasks are posed as in SentEval: short sentences, two equally common answers, and no word that
decides an answer both trained and tested on. Each seed deals the sentences into four parts, and
each part is tested by a probe fitted to the rest. Every probe has `linear_probe`'s settings.
"""

import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch.nn.functional as F
from scipy.stats import spearmanr
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

import minibert
from minibert.data import Sentence
from minibert.data.samples import attach_punctuation, ewt, pud
from minibert_course.data.stand_ins import (
    FEW_TREES,
    downloaded,
    example_trees,
    model_or_stand_in,
    task_or_stand_in,
)
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.probing import BERT_BASE, percent
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.sweeps.unit09_layer_probes import TENSE, Reader

WORDS, MOST_OF_A_WORD, PARTS = range(5, 29), 5, 4
POOLINGS = {"[CLS]": "first", "mean": "mean"}
NUMBERS = {"subject number": "nsubj", "object number": "obj"}
GRAMMAR = ("tense", *NUMBERS)
BANDS = {"middle": range(5, 10), "top": range(11, 13)}  # of BERT-base's twelve layers


class Item(NamedTuple):
    """Items with the same `key` are never on both sides of a split."""

    text: str
    key: str
    label: Any


def _grammar(sentence: Sentence) -> Iterator[tuple[str, Item]]:
    text, root = attach_punctuation(" ".join(sentence.words)), sentence.heads.index(None)
    tense = TENSE.search(sentence.features[root])
    if tense and sentence.tags[root] == "VERB":
        yield "tense", Item(text, sentence.words[root].lower(), tense[1])
    roles = list(zip(sentence.heads, sentence.relations, sentence.tags, strict=True))
    for task, relation in NUMBERS.items():
        if (root, relation, "NOUN") in roles:
            noun = roles.index((root, relation, "NOUN"))
            yield task, Item(text, sentence.words[noun].lower(), "Plur" in sentence.features[noun])


def _balanced(items: Sequence[Item], size: int) -> list[Item]:
    """Equally many of each label, or none if there is only one label."""
    met: Counter[str] = Counter()
    by_label: dict[Any, list[Item]] = {}
    for item in dict.fromkeys(items):
        met[item.key] += 1
        if met[item.key] <= MOST_OF_A_WORD:
            by_label.setdefault(item.label, []).append(item)
    pairs = list(zip(*by_label.values(), strict=False))[: size // 2]
    return [item for pair in pairs for item in pair if len(pair) > 1]


def tasks(size: int) -> dict[str, list[Item]]:
    """The same sentences under every seed."""

    def treebanks() -> list[Sentence]:
        return [*ewt("train"), *ewt("dev"), *ewt("test"), *pud()]

    def shuffled(items: Sequence[Any]) -> list[Any]:
        return [items[index] for index in np.random.default_rng(0).permutation(len(items))]

    trees = downloaded(treebanks, "EWT and PUD", FEW_TREES) or example_trees()
    found = [
        pair for tree in shuffled(trees) if len(tree.words) in WORDS for pair in _grammar(tree)
    ]
    posed = {task: _balanced([it for its, it in found if its == task], size) for task in GRAMMAR}
    lengths = {it.text: len(it.text.split()) for items in posed.values() for it in items}
    usual = np.median(list(lengths.values()))
    posed["length"] = _balanced([Item(t, t, n > usual) for t, n in lengths.items()], size)
    opinions = shuffled(task_or_stand_in("subjectivity").train)
    posed["subjectivity"] = _balanced(
        [Item(e.text, e.text, e.label) for e in opinions if len(e.text.split()) in WORDS], size
    )
    return {task: items for task, items in posed.items() if items}


@cache
def _reader(model: str) -> Reader:
    return Reader(*minibert.load(model_or_stand_in(model)))


@cache
def _encoded(model: str, size: int) -> dict[str, tuple[list[Item], dict[str, Tensor]]]:
    """Each task's items and their vectors. A frozen model need not read them for each seed."""
    reader, encoded = _reader(model), {}
    posed = {task: [it for it in its if reader.takes(it.text)] for task, its in tasks(size).items()}
    texts = list(dict.fromkeys(it.text for items in posed.values() for it in items))
    pooled, row = reader.vectors(texts), {text: index for index, text in enumerate(texts)}
    for task, items in posed.items():
        rows = [row[it.text] for it in items]
        encoded[task] = items, {name: pooled[how][rows] for name, how in POOLINGS.items()}
    return encoded


def _hits(items: list[Item], vectors: Tensor, seed: int) -> pd.DataFrame:
    """100 or 0, with a row for each item under its key, and a column for each layer."""
    label_of, rng = {it.key: it.label for it in items}, np.random.default_rng(seed)
    dealt = sorted(label_of, key=lambda key: (label_of[key], rng.random()))
    part = {key: index % PARTS for index, key in enumerate(dealt)}
    split = PredefinedSplit([part[it.key] for it in items])
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=100))
    labels = np.array([it.label for it in items])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        said = [cross_val_predict(probe, x.numpy(), labels, cv=split) for x in vectors.unbind(1)]
    return pd.DataFrame(100.0 * (np.stack(said) == labels).T, index=[it.key for it in items])


def _by_fold(hits: pd.DataFrame) -> list[float]:
    return by_fold(lambda keys: hits.loc[keys].to_numpy().mean(), sorted(set(hits.index)))


def _similarity(reader: Reader, seed: int, pairs: int) -> Run:
    """Each seed draws its own pairs. The correlation is averaged over the layers."""
    drawn = task_or_stand_in("sick").sample(train=pairs, seed=seed).train
    firsts = reader.vectors([example.text for example in drawn])
    seconds = reader.vectors([example.pair or "" for example in drawn])
    scores = {}
    for name, how in POOLINGS.items():
        cosines = F.cosine_similarity(firsts[how], seconds[how], dim=-1).T[1:]
        by_layer = [spearmanr(layer, [e.label for e in drawn]).statistic for layer in cosines]
        scores[f"similarity, {name}"] = float(np.mean(percent(by_layer)))
    return scores


def measure(*, seed: int, model: str, size: int, pairs: int) -> Run:
    encoded, scores = _encoded(model, size), _similarity(_reader(model), seed, pairs)
    for name in POOLINGS:
        hits = {task: _hits(items, x[name], seed) for task, (items, x) in encoded.items()}
        scores[f"by layer, {name}"] = {t: its.mean().round(1).tolist() for t, its in hits.items()}
        # Layer 0 is left out, since its [CLS] is the same for every text.
        scores[f"all tasks, {name}"] = _by_fold(pd.concat(hits.values()).iloc[:, 1:])
        grammar = pd.concat(hits[task] for task in GRAMMAR if task in hits)
        for band, layers in BANDS.items():
            scaled = [round(layer * grammar.columns[-1] / 12) for layer in layers]
            scores[f"{band}, {name}"] = _by_fold(grammar[scaled])
    return scores | {"sentences": {task: len(items) for task, (items, _) in encoded.items()}}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"size": 1200, "pairs": 200},
    conditions={"bert-base": {"model": BERT_BASE}},
    quick={"size": 12, "pairs": 8},
    fingerprint=[{"model": "bert-small"}],
    checkpoints=["bert-small"],
)
