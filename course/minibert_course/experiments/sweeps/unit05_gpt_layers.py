"""Lesson 05: nothing, the embeddings or everything transferred, each at its best learning rate."""

from dataclasses import replace
from typing import Any

import minibert
from minibert.tasks import finetune
from minibert.training import untrained
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run, mixed_precision
from minibert_course.experiments.shared.supervised import score_by_fold

CHECKPOINT = "gpt-small"


def measure(
    *, seed: int, task: str, keep: int, examples: int, tested: int, search: int = 0, **recipe: Any
) -> Run:
    """With `search`, so many training examples are held out, and scored in place of the test."""
    model, tokenizer = minibert.load(CHECKPOINT)
    data = task_or_stand_in(task).sample(train=search + examples, test=tested, seed=seed)
    data = replace(data, train=data.train[search:], test=data.train[:search] or data.test)
    tuned = finetune(untrained(model, keep=keep, seed=seed), tokenizer, data, seed=seed, **recipe)
    with mixed_precision():
        return {"accuracy by fold": score_by_fold(tuned, data.test), "data": data.name}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"task": "ud_english_ewt", "examples": 100, "tested": 600, "steps": 100},
    # Each tried learning rates of 3e-4, 1e-3 and 3e-3, with seed=100 and search=300.
    conditions={
        "nothing": {"keep": 0, "rate": 1e-3},
        "embeddings": {"keep": 1, "rate": 3e-4},
        "all 4 blocks": {"keep": 6, "rate": 1e-3},  # and the final norm
    },
    quick={"examples": 8, "tested": 8, "steps": 2},
    seeds=range(5),
    checkpoints=[CHECKPOINT],
)
