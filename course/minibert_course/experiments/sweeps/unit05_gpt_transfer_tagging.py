"""Lesson 05: how many layers to transfer, on a task in which a word's context matters."""

from typing import Any

import minibert
from minibert.training import untrained
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import beside_counting, tuned_on
from minibert_course.experiments.sweeps.unit05_gpt_transfer import CHECKPOINT, KEPT


def measure(*, seed: int, keep: int, **recipe: Any) -> Run:
    model, tokenizer = minibert.load(CHECKPOINT)
    start = untrained(model, keep=keep, seed=seed)
    return beside_counting(*tuned_on("ud_english_ewt", start, tokenizer, seed=seed, **recipe))


EXPERIMENT = Experiment(
    measure=measure,
    shared={"examples": 100, "tested": 600, "steps": 100},
    conditions=KEPT | {"all 4 blocks": {"keep": 6}},  # and the final norm
    quick={"examples": 8, "tested": 8, "steps": 2},
    checkpoints=[CHECKPOINT],
)
