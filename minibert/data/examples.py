"""Labelled examples, in the seven shapes that a task can have."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from minibert.errors import MinibertError, require_choice

SHAPES = ("single", "pair", "regression", "similarity", "choice", "tagging", "spans")
CLASSIFYING, SCORING = ("single", "pair"), ("regression", "similarity")
WORD = re.compile(r"\w+|[^\w\s]")
FEWEST_TO_SPLIT, ONE_TEST_IN = 10, 5
FEWEST_FOR_DEV, ONE_DEV_IN, MOST_DEV = 100, 10, 500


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
    dev       the development set: examples by which `finetune` chooses its best epoch
    left_out  how many rows of its files have no label or answer

    Raises MinibertError for an unknown shape, an empty `train` or an example with no label.
    """

    name: str
    shape: str
    train: Sequence[Example]
    test: Sequence[Example]
    dev: Sequence[Example] = ()
    left_out: int = 0

    def __post_init__(self) -> None:
        require_choice("shape", self.shape, SHAPES)
        if not self.train:
            raise MinibertError(f"{self.name} has nothing to train on. Give some examples.")
        if any(example.label is None for example in (*self.train, *self.dev, *self.test)):
            raise MinibertError(f"An example of {self.name} has no label. Give each one a label.")

    def __repr__(self) -> str:
        dev = f", {len(self.dev):,} to choose an epoch" if self.dev else ""
        sizes = f"{len(self.train):,} to train{dev}, {len(self.test):,} to test"
        return f"{self.name} ({self.shape}): {sizes}"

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

    def with_dev(self) -> Self:
        """The task with a tenth of `train`, or about 500 examples if that is fewer, as `dev`.

        One that has a `dev` already, or under 100 examples, stays as it is.
        """
        if self.dev or len(self.train) < FEWEST_FOR_DEV:
            return self
        one_in = max(ONE_DEV_IN, len(self.train) // MOST_DEV)
        train, dev = _hold_out(self.shape, self.train, one_in)
        if lost := set(self.labels) - set(replace(self, train=train).labels):
            train += [example for example in dev if _has_any(example, lost)]
            dev = [example for example in dev if not _has_any(example, lost)]
        return replace(self, train=train, dev=dev)


def split_task(name: str, shape: str, examples: Sequence[Example]) -> Task:
    """Hold out a fifth for the test."""
    if (count := len({_group(shape, example) for example in examples})) < FEWEST_TO_SPLIT:
        kind = "passages" if shape == "spans" else "texts"
        raise MinibertError(
            f"{name} has only {count} different {kind}, and it takes {FEWEST_TO_SPLIT} to "
            "hold some out. Give more, or a file for --test."
        )
    train, test = _hold_out(shape, examples, ONE_TEST_IN)
    return Task(name=name, shape=shape, train=train, test=test)


def _hold_out(
    shape: str, examples: Sequence[Example], one_in: int
) -> tuple[list[Example], list[Example]]:
    """The examples that stay, and a like share of each class, whatever their order.

    Examples that share their first text (for spans, their passage) stay on one side, or the model
    would be tested on what it had learned by heart.
    """
    group = partial(_group, shape)
    ordered = sorted(examples, key=lambda example: (group(example), repr(example)))
    classes = {group(e): str(e.label) if shape in CLASSIFYING else "" for e in ordered}
    held_out = set(sorted(classes, key=classes.__getitem__)[one_in - 1 :: one_in])
    kept = [example for example in ordered if group(example) not in held_out]
    return kept, [example for example in ordered if group(example) in held_out]


def _group(shape: str, example: Example) -> bytes:
    shared = example.pair if shape == "spans" else example.text or " ".join(example.words)
    return hashlib.sha256(str(shared).casefold().encode()).digest()


def _has_any(example: Example, labels: set[Any]) -> bool:
    return not labels.isdisjoint(example.label if example.words else [example.label])
