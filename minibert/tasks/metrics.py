"""The field's measures for each shape of task, from 0 to 100."""

import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from minibert.data.examples import CLASSIFYING, SCORING, Example
from minibert.data.task_files import ENTITY_TAG
from minibert.errors import MinibertError

RESAMPLES = 1000

Tags = Sequence[str]
Measures = Callable[[np.ndarray], dict[str, float]]  # of the examples with these indices


def score(shape: str, examples: Sequence[Example], predicted: Sequence[Any]) -> dict[str, float]:
    """The measures for `shape` by name, from 0 to 100, the main one first.

    `predicted` holds a label, or for spans a text, for each of the `examples`.
    Raises MinibertError if there are no examples, or one has no label.
    """
    return _measures(shape, examples, predicted)(np.arange(len(examples)))


def intervals(
    shape: str, examples: Sequence[Example], predicted: Sequence[Any]
) -> dict[str, tuple[float, float]]:
    """A 95% interval for each measure of `score`: how far it may move on other examples like these.

    `shape`, `examples` and `predicted` are as there. Accuracy over examples has Wilson's interval,
    and the others a bootstrap's over the examples. Neither covers the luck of the seed.
    Raises MinibertError as `score` does.
    """
    from scipy.stats import binomtest  # slow to import

    measures = _measures(shape, examples, predicted)
    rng, size = np.random.default_rng(0), len(examples)
    draws = [measures(rng.integers(size, size=size)) for _ in range(RESAMPLES)]
    found = {name: np.percentile([draw[name] for draw in draws], [2.5, 97.5]) for name in draws[0]}
    if "accuracy" in found and shape != "tagging":
        right = round(size * measures(np.arange(size))["accuracy"] / 100)
        found["accuracy"] = 100 * np.array(binomtest(right, size).proportion_ci(method="wilson"))
    return {name: (float(low), float(high)) for name, (low, high) in found.items()}


def by_class(shape: str, examples: Sequence[Example], predicted: Sequence[Any]) -> dict[str, Any]:
    """{per_class: {name: figures}, confusion: {labels, counts}}, if the shape has classes.

    A row of `counts` is a true label, and a column a guess. Names are scored as whole entities.
    """
    if shape not in (*CLASSIFYING, "tagging"):
        return {}
    right = [example.label for example in examples]
    truths, guesses = ([*chain(*it)] if shape == "tagging" else it for it in (right, predicted))
    wanted: set[tuple[Any, ...]]
    found: set[tuple[Any, ...]]
    if shape == "tagging" and has_entities(right):
        wanted, found = (
            {(*entity, row) for row, tags in enumerate(rows) for entity in entities(tags)}
            for rows in (right, predicted)
        )
    else:
        wanted, found = ({(label, i) for i, label in enumerate(it)} for it in (truths, guesses))
    support, claimed, hits = (Counter(x[0] for x in it) for it in (wanted, found, wanted & found))
    labels, pairs = sorted({*truths, *guesses}), Counter(zip(truths, guesses, strict=True))
    return {
        "per_class": {
            name: {
                "precision": 100 * hits[name] / max(1, claimed[name]),
                "recall": 100 * hits[name] / max(1, support[name]),
                "f1": 200 * hits[name] / (claimed[name] + support[name]),
                "support": support[name],
            }
            for name in sorted(support | claimed)
        },
        "confusion": {"labels": labels, "counts": [[pairs[a, b] for b in labels] for a in labels]},
    }


def _measures(shape: str, examples: Sequence[Example], predicted: Sequence[Any]) -> Measures:
    """Each example is judged once, so that any choice of them is quick to score."""
    right = [example.label for example in examples]
    if not right or None in right:
        raise MinibertError("There is nothing to score. Give examples that have labels.")
    both = list(zip(right, predicted, strict=True))
    if shape in SCORING:
        numbers = np.array(both, dtype=float)
        return lambda rows: _correlations(*numbers[rows].T)
    if shape in CLASSIFYING:
        codes = {label: code for code, label in enumerate(dict.fromkeys([*right, *predicted]))}
        classes = np.array([(codes[label], codes[guess]) for label, guess in both])
        return lambda rows: _of_classes(*classes[rows].T)
    if shape == "spans":
        parts = {
            name: [(max(agree(answer.text, guess) for answer in a), 1) for a, guess in both]
            for name, agree in (("f1", answer_f1), ("exact_match", exact_match))
        }
    elif shape == "tagging":
        named = has_entities(right)
        parts = {"entity_f1": [_entity_counts(*tags) for tags in both]} if named else {}
        parts["accuracy"] = [
            (sum(a == b for a, b in zip(*row, strict=True)), len(row[0])) for row in both
        ]
    else:
        parts = {"accuracy": [(label == guess, 1) for label, guess in both]}
    fractions = {name: np.array(each, dtype=float) for name, each in parts.items()}
    return lambda rows: {name: 100 * _ratio(each[rows]) for name, each in fractions.items()}


def _ratio(fractions: np.ndarray) -> float:
    """The sum of the numerators over the sum of the denominators."""
    above, below = fractions.reshape(-1, 2).sum(axis=0)
    return float(above / max(1, below))


def _of_classes(right: np.ndarray, guesses: np.ndarray) -> dict[str, float]:
    totals = np.bincount(np.concatenate([right, guesses]))
    hits = np.bincount(right[right == guesses], minlength=len(totals))
    f1 = 2 * hits[totals > 0] / totals[totals > 0]
    return {"accuracy": 100 * float(np.mean(right == guesses)), "macro_f1": 100 * float(f1.mean())}


def has_entities(rows: Sequence[Tags]) -> bool:
    return all(ENTITY_TAG.fullmatch(str(tag)) for tags in rows for tag in tags)


def entities(tags: Tags) -> list[tuple[str, int, int]]:
    """(kind, first word, word after the last) for each entity in `tags`, as CoNLL's scorer reads.

    An I- that follows nothing of its kind begins an entity too.
    """
    found: list[tuple[str, int, int]] = []
    open_kind = None
    for position, tag in enumerate(tags):
        place, _, kind = tag.partition("-")
        if place in ("I", "M", "E", "L") and kind == open_kind:
            found[-1] = (kind, found[-1][1], position + 1)
        elif place != "O":
            found.append((kind, position, position + 1))
        open_kind = kind if place in ("B", "I", "M") else None
    return found


def entity_f1(right: Sequence[Tags], predicted: Sequence[Tags]) -> float:
    """F1, from 0 to 1, between the entities in each sentence's `right` and `predicted` tags.

    An entity counts only if it is whole and of its kind.
    """
    return _ratio(np.array([_entity_counts(*tags) for tags in zip(right, predicted, strict=True)]))


def _entity_counts(right: Tags, predicted: Tags) -> tuple[float, int]:
    wanted, found = set(entities(right)), set(entities(predicted))
    return 2 * len(wanted & found), len(wanted) + len(found)


def exact_match(right: str, predicted: str) -> float:
    """1 if `predicted` is `right` but for case, punctuation and articles, as in SQuAD; else 0."""
    return float(_answer_words(right) == _answer_words(predicted))


def answer_f1(right: str, predicted: str) -> float:
    """SQuAD's F1, from 0 to 1, between the answers `right` and `predicted` as bags of words."""
    wanted, found = Counter(_answer_words(right)), Counter(_answer_words(predicted))
    total = wanted.total() + found.total()
    return 2 * (wanted & found).total() / total if total else 1.0


def _answer_words(text: str) -> list[str]:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(a|an|the)\b", " ", bare).split()


def _correlations(right: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    from scipy.stats import pearsonr, spearmanr  # slow to import

    varies = np.ptp(right) > 0 and np.ptp(predicted) > 0  # a constant follows nothing
    return {
        name: 100 * float(correlate(right, predicted).statistic) if varies else 0.0
        for name, correlate in (("pearson", pearsonr), ("spearman", spearmanr))
    }
