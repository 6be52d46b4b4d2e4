"""Lesson 05: GPT's analysis in small. How many layers to transfer, and the auxiliary loss."""

from typing import Any

import minibert
from minibert.tasks import language_model_loss
from minibert.training import untrained
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import beside_counting, tuned_on

CHECKPOINT = "gpt-small"


def measure(*, seed: int, keep: int, **recipe: Any) -> Run:
    model, tokenizer = minibert.load(CHECKPOINT)
    start = untrained(model, keep=keep, seed=seed)
    tuned, task = tuned_on("subjectivity", start, tokenizer, seed=seed, **recipe)
    unseen = [example.text for example in task.test[:200]]
    return beside_counting(tuned, task) | {
        "token loss": language_model_loss(tuned.body, tokenizer, unseen),
        "token loss before": language_model_loss(start, tokenizer, unseen),
    }


PARTS = ("nothing", "embeddings", "1 block", "2 blocks", "3 blocks")
KEPT = {name: {"keep": groups} for groups, name in enumerate(PARTS)}
MANY = {"examples": 3200, "steps": 400}

EXPERIMENT = Experiment(
    measure=measure,
    # The rate and the steps were chosen on sentences held out of the training part.
    shared={"keep": 6, "examples": 400, "tested": 1000, "steps": 150, "rate": 5e-4, "lm_weight": 0},
    conditions={
        **KEPT,
        "400 labels": {},  # all four blocks, and the final norm
        "400 labels, auxiliary loss": {"lm_weight": 0.5},
        "3,200 labels": MANY,
        "3,200 labels, auxiliary loss": MANY | {"lm_weight": 0.5},
    },
    quick={"examples": 16, "tested": 16, "steps": 2},
    checkpoints=[CHECKPOINT],
)
