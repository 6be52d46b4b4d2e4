"""Random trees, for the checks of units 10 and 12."""

from collections.abc import Sequence

from .trial import Trial

Parents = Sequence[int | None]


def random_parents(trial: Trial, words: int) -> list[int | None]:
    """A tree, with None at its root."""
    order, parents = trial.random.sample(range(words), words), list[int | None]([None] * words)
    for placed in range(1, words):
        parents[order[placed]] = trial.random.choice(order[:placed])
    return parents
