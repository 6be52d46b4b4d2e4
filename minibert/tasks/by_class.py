"""Where a classifier or a tagger goes wrong: figures for each class, and a confusion matrix."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any

from minibert.data.examples import CLASSIFYING, Example
from minibert.tasks.metrics import entities, has_entities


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
