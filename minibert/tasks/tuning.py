"""Training a task's model, with each paper's way of doing it as an option."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from statistics import fmean, pstdev
from typing import Any

import numpy as np
import torch

from minibert.architectures import Model, architecture_of
from minibert.config import TransformerConfig
from minibert.data.examples import CLASSIFYING, SCORING, Example, Task
from minibert.errors import MinibertError
from minibert.objectives import Batch
from minibert.tasks.decoding import marks_beginnings
from minibert.tasks.model import Item, Spec, TaskModel
from minibert.tasks.shapes import MODELS
from minibert.tokenizer import Tokenizer
from minibert.training import Step, layer_rates, slanted_triangle, train, unfreeze_top
from minibert.utils.devices import device_of
from minibert.utils.modes import seeded

FEWEST_STEPS = 60
SHORT_RUN = 640  # steps
BATCHES_SORTED_TOGETHER = 16


def task_model(
    model: Model,
    tokenizer: Tokenizer,
    task: Task,
    *,
    pooling: str | None = None,
    mix: bool = False,
    length: int | None = None,
    valid_tags: bool = True,
) -> TaskModel:
    """A copy of `model`, with its `tokenizer`, under a new and untrained head for `task`.

    `pooling`, `mix`, `length` and `valid_tags` are as in `finetune`.
    Raises MinibertError if the task has only one class, or an option does not suit the model.
    """
    if task.shape in (*CLASSIFYING, "tagging") and len(task.labels) < 2:
        raise MinibertError(
            f"Every label to learn from in {task.name} is {task.labels[0]!r}, so there is nothing "
            "to tell apart. Give examples of two classes or more."
        )
    scores = [example.label for example in task.train] if task.shape in SCORING else [0.0]
    tags = [example.label for example in task.train] if task.shape == "tagging" else []
    spec = Spec(
        shape=task.shape,
        labels=task.labels,
        pooling=pooling,
        mix=mix,
        length=length,
        centre=fmean(scores),
        spread=pstdev(scores) or 1.0,
        valid_tags=valid_tags and marks_beginnings(tags),
    )
    return MODELS[task.shape](copy.deepcopy(model), tokenizer, spec).to(device_of(model)).eval()


def finetune(
    model: Model,
    tokenizer: Tokenizer,
    task: Task,
    *,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int = 16,
    rate: float | None = None,
    schedule: Callable[[float], float] = slanted_triangle,
    frozen: bool = False,
    mix: bool = False,
    pooling: str | None = None,
    divisor: float = 1.0,
    unfreeze: bool = False,
    lm_weight: float = 0.0,
    length: int | None = None,
    valid_tags: bool = True,
    precision: torch.dtype | None = None,
    seed: int = 0,
    watch: Callable[[TaskModel, Step], object] | None = None,
    resume: Callable[[TaskModel], Step] | None = None,
) -> TaskModel:
    """A copy of `model`, with its `tokenizer` and a new head, trained on `task.train`.

    If the task has a `dev`, the epoch that scores best there is kept. Given neither `epochs` nor
    `steps`, it gets one from `task.with_dev()`.

    epochs      passes over the examples: by default from 3 to 10, aiming at 1,500 steps
    steps       instead, so many batches, however many passes that makes
    batch_size  examples in a batch
    rate        the peak learning rate; by default one that suits the model and the steps
    schedule    the share of that rate to use, given the progress from 0 to 1
    frozen      only the new parameters learn: the model gives features
    mix         the head reads a learned mix of all the layers (ELMo)
    pooling     a row's vector is its "first" (BERT), "last" (GPT), "concat" (LSTMs) or "mean"
    divisor     each layer learns so many times slower than the one above (ULMFiT: 2.6)
    unfreeze    begin with the head alone, and free one more layer at even intervals (ULMFiT)
    lm_weight   add so much of the next-token loss (GPT: 0.5)
    length      cut rows here, if shorter than the model's limit
    valid_tags  predict only tags that spell whole entities; False takes each word's best (BERT)
    precision   of the matrix products; by default the fastest on the model's device
    seed        decides the head, the batches and dropout
    watch       is called after each step, with the model so far and the Step
    resume      is given the new model, restores a stopped run's, and returns the Step to go on from

    Raises MinibertError if the task has only one class, or the options do not suit each other or
    the model.
    """
    if (epochs and steps) or min(n for n in (epochs, steps, batch_size) if n is not None) < 1:
        raise MinibertError("Give epochs or steps, not both. Those and batch_size start at 1.")
    if lm_weight and (mix or not architecture_of(model.config).one_way):
        raise MinibertError("The next-token loss needs the top layer of a GPT or an ULMFiT.")
    if frozen and unfreeze:
        raise MinibertError("A model cannot both stay frozen and be unfrozen. Choose one.")
    task = task if epochs or steps else task.with_dev()
    with seeded(seed, device=device_of(model)):
        tuned = task_model(
            model, tokenizer, task, pooling=pooling, mix=mix, length=length, valid_tags=valid_tags
        )
        items = [item for example in task.train for item in tuned.items(example)]
        per_epoch = math.ceil(len(items) / batch_size)
        total = steps or per_epoch * (epochs or default_epochs(per_epoch))
        layers = tuned.layer_groups()
        tuned.requires_grad_(True).body.requires_grad_(not frozen)
        for parameter in tuned.added:
            parameter.requires_grad_(True)

        @lru_cache(maxsize=1)
        def batches(epoch: int) -> list[list[Item]]:
            return _epoch_batches(items, per_epoch, np.random.default_rng([seed, epoch]))

        def batch(step: int) -> Batch:
            if unfreeze:
                unfreeze_top(layers, 1 + step * len(layers) // total)
            return tuned.batch(batches(step // per_epoch)[step % per_epoch])

        tuned.peak_rate = default_rate(model, total, frozen=frozen) if rate is None else rate
        groups = layer_rates(layers, tuned.peak_rate, divisor=divisor)
        loss = partial(TaskModel.loss, lm_weight=lm_weight)
        options: dict[str, Any] = {"precision": precision, "resume": resume and resume(tuned)}
        run = train(tuned, groups, schedule, batch, loss, steps=total, **options)
        keep_best_epoch(tuned, run, per_epoch, task.dev, _main_measure, watch)
    return tuned.requires_grad_(True).eval()


def _main_measure(tuned: TaskModel, examples: Sequence[Example]) -> float:
    return next(iter(tuned.score(examples).values()))


def default_epochs(per_epoch: int, *, fewest: int = 3, most: int = 10, steps: int = 1500) -> int:
    """Aiming at `steps`. A small set needs more than the paper's three, as lesson 08 shows."""
    epochs = min(most, max(fewest, math.ceil(steps / per_epoch)))
    return max(epochs, math.ceil(FEWEST_STEPS / per_epoch))


def keep_best_epoch(
    tuned: Any,
    run: Iterable[Step],
    per_epoch: int,
    dev: Sequence[Any],
    score: Callable[[Any, Sequence[Any]], float],
    watch: Callable[[Any, Step], object] | None,
) -> None:
    """Take the `run`'s steps, and leave `tuned` as it was when it scored best on any `dev`."""
    for step in run:
        if dev and (step.number % per_epoch == 0 or step.progress == 1):
            tuned.dev_scores.append(score(tuned, dev))
            if best_epoch(tuned.dev_scores) == len(tuned.dev_scores):
                weights = tuned.state_dict()
                tuned.best_weights = {n: w.to("cpu", copy=True) for n, w in weights.items()}
        if watch:
            watch(tuned, step)
    if tuned.best_weights:
        tuned.load_state_dict(tuned.best_weights)
        tuned.best_weights = {}


def best_epoch(scores: Sequence[float]) -> int:
    """Counted from 1. Of equals the last wins, which has settled at a lower rate."""
    return max(range(len(scores)), key=lambda index: (scores[index], index)) + 1


def _epoch_batches(items: list[Item], count: int, rng: np.random.Generator) -> list[list[Item]]:
    """Every item once, in `count` batches. Like lengths go together, to save on padding."""
    lengths = np.array([len(item.rows[0].ids) for item in items])
    shuffled, batches = np.array_split(rng.permutation(len(items)), count), []
    for first in range(0, count, BATCHES_SORTED_TOGETHER):
        some = shuffled[first : first + BATCHES_SORTED_TOGETHER]
        by_length = sorted(np.concatenate(some), key=lengths.__getitem__)
        batches += np.array_split(by_length, len(some))
    return [[items[index] for index in batches[chosen]] for chosen in rng.permutation(count)]


def default_rate(model: Model, steps: int, *, frozen: bool = False) -> float:
    """A rate that works without a search. A large Transformer needs the papers' small one."""
    if frozen:
        return 1e-2
    if not isinstance(model.config, TransformerConfig):
        return 5e-3
    if model.config.width > 256:
        return 5e-5
    # Held for long, the higher rate makes a deep model lose what it knew.
    return 5e-4 if model.config.layers <= 2 else min(5e-4, max(2e-4, 5e-4 * SHORT_RUN / steps))
