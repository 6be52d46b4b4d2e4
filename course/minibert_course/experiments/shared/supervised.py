"""What the sweeps that train on labelled examples share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minibert.tasks import Example, Task, TaskModel, baselines, finetune
from minibert.tasks.metrics import score
from minibert.tokenizer import Tokenizer
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.runner import Run

T = TypeVar("T")


def updates(
    optimizer: torch.optim.Optimizer,
    batches: Sequence[T],
    schedule: Callable[[int, int], float] = lambda step, steps: 1 - step / steps,
) -> Iterator[T]:
    """Yields each batch, and takes a step once the caller has called `backward` on its loss.

    `schedule` gives the share of the optimizer's learning rate to use. By default it falls to zero.
    """
    peak = optimizer.param_groups[0]["lr"]
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = peak * schedule(step, len(batches))
        optimizer.zero_grad()
        yield batch
        optimizer.step()


def shuffled_batches(count: int, *, epochs: int, size: int) -> list[Tensor]:
    return [rows for _ in range(epochs) for rows in torch.randperm(count).split(size)]


def token_count(item: Any) -> int:
    return len(item.rows[0].ids)


def batches_by_length(
    items: Iterable[T], size: int, length: Callable[[T], int] = token_count
) -> list[list[T]]:
    """Items of about the same length go together, since padding costs as much as text."""
    ordered = sorted(items, key=length)
    return [ordered[first : first + size] for first in range(0, len(ordered), size)]


def fit(
    model: nn.Module, inputs: Any, labels: Tensor, *, passes: int, batch_size: int, rate: float
) -> None:
    """Lesson 01's own loop: Adam on shuffled batches, at a rate that falls linearly to zero."""
    optimizer = torch.optim.Adam(model.parameters(), lr=rate)
    for rows in updates(optimizer, shuffled_batches(len(labels), epochs=passes, size=batch_size)):
        F.cross_entropy(model(inputs[rows.tolist()]), labels[rows]).backward()


def tuned_on(
    name: str, model: Any, tokenizer: Tokenizer, *, examples: int, tested: int, **recipe: Any
) -> tuple[TaskModel, Task]:
    """Fine-tune on a sample of the task `name`. `recipe` is for `finetune`; its seed draws both."""
    task = task_or_stand_in(name).sample(train=examples, test=tested, seed=recipe["seed"])
    return finetune(model, tokenizer, task, **recipe), task


def main_measure(shape: str, pairs: Iterable[tuple[Example, Any]]) -> float:
    """Of `pairs` of an example and what was said of it."""
    return next(iter(score(shape, *zip(*pairs, strict=True)).values()))


def score_by_fold(tuned: TaskModel, examples: Sequence[Example]) -> list[float]:
    """The task's main measure on each fold of `examples`, from one pass over them."""
    said = [prediction.label for prediction in tuned.predict(examples)]
    return by_fold(partial(main_measure, tuned.spec.shape), list(zip(examples, said, strict=True)))


def beside_counting(tuned: TaskModel, task: Task) -> Run:
    """The test's accuracy, that of a bag of words, and the name of the data."""
    return {
        "accuracy": tuned.score(task.test)["accuracy"],
        "bag of words": baselines(task)["bag_of_words"]["accuracy"],
        "data": task.name,
    }
