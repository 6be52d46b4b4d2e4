"""Labelled examples, in the seven shapes that a task can have."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from minibert.errors import MinibertError, require_choice

SHAPES = ("single", "pair", "regression", "similarity", "choice", "tagging", "spans")
CLASSIFYING, SCORING = ("single", "pair"), ("regression", "similarity")
WORD = re.compile(r"\w+|[^\w\s]")
FEWEST_TO_SPLIT, ONE_TEST_IN = 10, 5


class Answer(NamedTuple):
    """The `text` of a stretch of a passage, and the character at which it starts, `start`."""

    text: str
    start: int


@dataclass(frozen=True, kw_only=True)
class Example:
    """One question and, unless it is only to be predicted, its label.

    shape        reads                            label
    single       text                             a class
    pair         text, pair                       a class
    regression   text                             a number
    similarity   text, pair                       a number
    choice       text, choices                    the right choice's index
    tagging      words                            a tuple with a tag for each word
    spans        text (question), pair (passage)  a tuple of Answers, any of which is right
    """

    text: str = ""
    pair: str | None = None
    choices: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    label: Any = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Task:
    """Examples of one shape to learn from, and others to be scored on.

    name      for reports and messages
    shape     one of those that Example lists
    train     the examples to learn from
    test      the examples to be scored on
    left_out  how many rows of its files have no label or answer

    Raises MinibertError for an unknown shape, an empty `train` or an example with no label.
    """

    name: str
    shape: str
    train: Sequence[Example]
    test: Sequence[Example]
    left_out: int = 0

    def __post_init__(self) -> None:
        require_choice("shape", self.shape, SHAPES)
        if not self.train:
            raise MinibertError(f"{self.name} has nothing to train on. Give some examples.")
        if any(example.label is None for example in (*self.train, *self.test)):
            raise MinibertError(f"An example of {self.name} has no label. Give each one a label.")

    def __repr__(self) -> str:
        return (
            f"{self.name} ({self.shape}): {len(self.train):,} to train, {len(self.test):,} to test"
        )

    @property
    def labels(self) -> list[Any]:
        """The classes or tags that occur in training, in order."""
        if self.shape == "tagging":
            return sorted({tag for example in self.train for tag in example.label})
        return sorted({e.label for e in self.train}) if self.shape in CLASSIFYING else []

    def sample(self, *, train: int | None = None, test: int | None = None, seed: int = 0) -> Self:
        """The task with at most `train` and `test` examples.

        `seed` draws those to train on; the test is the same for all. Under one seed, a smaller
        sample is the beginning of a larger one.
        """

        def drawn(examples: Sequence[Example], count: int | None, seed: int) -> Sequence[Example]:
            order = np.random.default_rng(seed).permutation(len(examples))
            return examples if count is None else [examples[index] for index in order[:count]]

        return replace(self, train=drawn(self.train, train, seed), test=drawn(self.test, test, 0))


def split_task(name: str, shape: str, examples: Sequence[Example]) -> Task:
    """Hold out a fifth of each class, whatever the examples' order.

    Examples that share their first text (for spans, their passage) stay on one side, or the model
    would be tested on what it had learned by heart.
    """

    def group(example: Example) -> bytes:
        shared = example.pair if shape == "spans" else example.text or " ".join(example.words)
        return hashlib.sha256(str(shared).casefold().encode()).digest()

    ordered = sorted(examples, key=lambda example: (group(example), repr(example)))
    classes = {group(e): str(e.label) if shape in CLASSIFYING else "" for e in ordered}
    if len(classes) < FEWEST_TO_SPLIT:
        kind = "passages" if shape == "spans" else "texts"
        raise MinibertError(
            f"{name} has only {len(classes)} different {kind}, and it takes {FEWEST_TO_SPLIT} to "
            "hold some out. Give more, or a file for --test."
        )
    held_out = set(sorted(classes, key=classes.__getitem__)[ONE_TEST_IN - 1 :: ONE_TEST_IN])
    train = [example for example in ordered if group(example) not in held_out]
    test = [example for example in ordered if group(example) in held_out]
    return Task(name=name, shape=shape, train=train, test=test)
