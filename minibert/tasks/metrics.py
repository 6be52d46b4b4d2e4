"""The field's measures for each shape of task, from 0 to 100."""

import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import mean
from typing import Any

from minibert.data.examples import SCORING, Example
from minibert.data.task_files import ENTITY_TAG
from minibert.errors import MinibertError

Tags = Sequence[str]


def score(shape: str, examples: Sequence[Example], predicted: Sequence[Any]) -> dict[str, float]:
    """The measures for `shape` by name, from 0 to 100, the main one first.

    `predicted` holds a label, or for spans a text, for each of the `examples`.
    Raises MinibertError if there are no examples, or one has no label.
    """
    right = [example.label for example in examples]
    if not right or None in right:
        raise MinibertError("There is nothing to score. Give examples that have labels.")
    both = list(zip(right, predicted, strict=True))
    if shape in SCORING:
        return _correlations(right, predicted)
    if shape == "spans":
        return {
            name: 100 * mean(max(agree(answer.text, guess) for answer in a) for a, guess in both)
            for name, agree in (("f1", answer_f1), ("exact_match", exact_match))
        }
    if shape == "tagging":
        words = {"accuracy": 100 * mean(a == b for row in both for a, b in zip(*row, strict=True))}
        named = all(ENTITY_TAG.fullmatch(str(tag)) for tags in right for tag in tags)
        return {"entity_f1": 100 * entity_f1(right, predicted)} | words if named else words
    scores = {"accuracy": 100.0 * mean(label == guess for label, guess in both)}
    if shape == "choice":
        return scores
    hits, totals = Counter(a for a, b in both if a == b), Counter([*right, *predicted])
    return scores | {"macro_f1": 100 * mean(2 * hits[label] / totals[label] for label in totals)}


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
    wanted, found = (
        {(row, entity) for row, tags in enumerate(rows) for entity in entities(tags)}
        for rows in (right, predicted)
    )
    return 2 * len(wanted & found) / max(1, len(wanted) + len(found))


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


def _correlations(right: Sequence[float], predicted: Sequence[float]) -> dict[str, float]:
    from scipy.stats import pearsonr, spearmanr  # slow to import

    varies = len(set(right)) > 1 and len(set(predicted)) > 1  # a constant follows nothing
    return {
        name: 100 * float(correlate(right, predicted).statistic) if varies else 0.0
        for name, correlate in (("pearson", pearsonr), ("spearman", spearmanr))
    }
