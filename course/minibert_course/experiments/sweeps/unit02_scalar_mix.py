"""Lesson 02: a linear probe on ELMo's top layer, on the layers' average, and on a learned mix."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import minibert
from minibert.elmo import LayerMix
from minibert.tasks import Example
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import updates
from minibert_course.experiments.sweeps.unit02_tagger_with_elmo import CHECKPOINT, frozen_states

BATCH_SIZE = 256

Tagged = list[tuple[Tensor, Tensor]]  # for each sentence, states (words, layers, hidden) and tags


def encoded(examples: Sequence[Example]) -> Tagged:
    tag_id = {tag: n for n, tag in enumerate(task_or_stand_in("ud_english_ewt").labels)}
    tags = [torch.tensor([tag_id.get(tag, -1) for tag in e.label]) for e in examples]
    return list(zip(frozen_states(minibert.load(CHECKPOINT)[0], examples, 3), tags, strict=True))


@cache
def pool_and_test(pool: int, extra: int) -> tuple[Tagged, Tagged]:
    """A tenth of a point needs a large test, so `extra` unused training sentences join it."""
    task = task_or_stand_in("ud_english_ewt").sample(train=pool + extra)
    return encoded(task.train[:pool]), encoded([*task.test, *task.train[pool:]])


def joined(sentences: Tagged) -> tuple[Tensor, Tensor]:
    states, tags = zip(*sentences, strict=True)
    return torch.cat(states), torch.cat(tags)


def probe(
    train: Tagged, test: Tagged, *, reads: str, steps: int, rate: float, l2: float, mix_l2: float
) -> Run:
    """`reads` is "top", "average" or "mix". `mix_l2` is the paper's λ, on the mix's scores."""
    layers = slice(2 if reads == "top" else 0, 3)
    x, y = joined(train)
    mean, spread = x[:, layers].mean(dim=0), x[:, layers].std(dim=0) + 1e-6
    mix = LayerMix(len(mean))
    linear = nn.Linear(x.size(-1), len(task_or_stand_in("ud_english_ewt").labels))
    mix.scores.requires_grad_(reads == "mix")
    mix.gamma.requires_grad_(False)  # or the scale could grow to undo the regularisation

    def logits(states: Tensor) -> Tensor:
        return linear(mix(((states[:, layers] - mean) / spread).unbind(dim=1)))

    optimizer = torch.optim.Adam([*linear.parameters(), *mix.parameters()], lr=rate)
    for _ in updates(optimizer, range(steps)):
        rows = torch.randint(len(y), (BATCH_SIZE,))
        penalty = l2 * linear.weight.square().sum() + mix_l2 * mix.scores.square().sum()
        (F.cross_entropy(logits(x[rows]), y[rows]) + penalty).backward()

    @torch.no_grad()
    def accuracy_on(fold: Tagged) -> float:
        states, tags = joined(fold)
        return 100 * (logits(states).argmax(dim=-1) == tags).float().mean().item()

    folds = by_fold(accuracy_on, test)
    weights = [round(weight, 3) for weight in mix.scores.softmax(dim=0).tolist()]
    return {"accuracy": sum(folds) / len(folds), "by fold": folds, "weights": weights}


def measure(*, seed: int, sentences: int, pool: int, extra: int, **options: Any) -> Run:
    """Under one seed, every condition gets the same sentences, initial weights and batches."""
    candidates, test = pool_and_test(pool, extra)
    torch.manual_seed(seed)  # loading the model draws random numbers, and only one run loads it
    train = [candidates[row] for row in torch.randperm(len(candidates))[:sentences]]
    return probe(train, test, **options) | {"data": task_or_stand_in("ud_english_ewt").name}


# Each condition tried the learning rates 0.01, 0.03 and 0.1 with L2 of 0, 0.0001 and 0.001, under
# seed 100, and keeps the pair that did best on EWT's dev part. `mix_l2` is that of the paper's
# table 2: 0 did no better, and 0.1 held the weights at a third each.
EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "sentences": 3000,
        "pool": 4500,
        "extra": 4000,
        "steps": 800,
        "l2": 1e-4,
        "mix_l2": 1e-3,
    },
    conditions={
        "top layer": {"reads": "top", "rate": 0.01},
        "plain average": {"reads": "average", "rate": 0.03},
        "learned mix": {"reads": "mix", "rate": 0.03},
    },
    seeds=(0, 1, 2, 3, 4),
    quick={"sentences": 8, "pool": 10, "extra": 0, "steps": 3},
    checkpoints=[CHECKPOINT],
)
