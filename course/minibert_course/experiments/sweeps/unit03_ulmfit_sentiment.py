"""Lesson 03: three ways to fine-tune a classifier, on a task that needs the backbone to change."""

from dataclasses import replace
from functools import cache
from typing import Any

import minibert
from minibert.tasks import Task, TaskModel, baselines, finetune, language_model_loss, open_task
from minibert.training import Step, unfreeze_top
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import score_by_fold
from minibert_course.experiments.sweeps.unit03_ulmfit_recipe import (
    CHECKPOINT,
    SCHEDULES,
    adapted_model,
    old_text,
)

UNFREEZING = 0.2  # of the run: as in the paper, most of it comes after every layer is free


@cache
def sentiment(pool: int, validation: int, tested: int) -> Task:
    """Rotten Tomatoes. What neither training nor validation needs makes the test larger."""
    whole = open_task("rotten_tomatoes")  # installed with the course
    shuffled = whole.sample(train=len(whole.train)).train
    rest = shuffled[pool:]
    test = [*whole.test, *rest[validation:]]
    task = replace(whole, train=shuffled[:pool], dev=rest[:validation], test=test)
    return task.sample(test=tested)


def unfreeze_early(tuned: TaskModel, step: Step) -> None:
    layers = tuned.layer_groups()
    unfreeze_top(layers, 1 + int(step.progress / UNFREEZING * (len(layers) - 1)))


WAYS: dict[str, dict[str, Any]] = {
    "recipe": {"divisor": 2.6, "frozen": True, "watch": unfreeze_early},
    "plain": {"schedule": SCHEDULES["constant"]},
    "head": {"frozen": True},
}


def measure(
    *,
    seed: int,
    way: str,
    labels: int,
    pool: int,
    validation: int,
    tested: int,
    middle_steps: int,
    old_sentences: int,
    **options: Any,
) -> Run:
    """Every way keeps its best epoch on the validation set. `options` are those of `finetune`."""
    whole, (_, tokenizer) = sentiment(pool, validation, tested), minibert.load(CHECKPOINT)
    # One model serves every seed.
    model = adapted_model(tuple(example.text for example in whole.train), middle_steps, seed=0)
    task = whole.sample(train=labels, seed=seed)
    tuned = finetune(model, tokenizer, task, seed=seed, **WAYS[way], **options)

    def forgetting(texts: list[str]) -> float:
        before, after = (language_model_loss(it, tokenizer, texts) for it in (model, tuned.body))
        return after - before

    right, forgot = score_by_fold(tuned, task.test), by_fold(forgetting, old_text(old_sentences))
    return {
        "accuracy": sum(right) / len(right),
        "accuracy by fold": right,
        "forgetting": sum(forgot) / len(forgot),
        "forgetting by fold": forgot,
        "bag of words": baselines(replace(task, dev=()))["bag_of_words"]["accuracy"],
    }


# Each way tried three learning rates from 0.001, 0.003, 0.01 and 0.03, at this size and under seed
# 100. They were scored on the validation set and the 2,000 sentences of the pool that were left.
# The recipe's and plain fine-tuning's best had a worse one on each side. The head's three were
# within a point, and a logistic regression that was fitted to convergence did no better.
EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "labels": 2000,
        "pool": 4000,
        "validation": 800,
        "tested": 3730,
        "epochs": 5,
        "batch_size": 32,
        "middle_steps": 200,
        "old_sentences": 150,
    },
    conditions={
        "whole recipe": {"way": "recipe", "rate": 1e-2},
        "plain fine-tuning": {"way": "plain", "rate": 3e-3},
        "head only": {"way": "head", "rate": 3e-3},
    },
    seeds=(0, 1, 2, 3, 4, 5),
    quick={
        "labels": 8,
        "pool": 8,
        "validation": 0,
        "tested": 4,
        "epochs": 1,
        "batch_size": 4,
        "middle_steps": 1,
        "old_sentences": 2,
    },
    checkpoints=[CHECKPOINT],
)
