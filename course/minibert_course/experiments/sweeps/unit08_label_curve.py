"""Lesson 08: how many labelled sentences is BERT's pre-training worth?"""

from typing import Any

import minibert
from minibert.training import untrained
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import beside_counting, tuned_on

STEPS = {10: 60, 50: 100, 250: 150, 1000: 250}  # by the number of sentences


def measure(*, seed: int, scratch: bool, **recipe: Any) -> Run:
    model, tokenizer = minibert.load("bert-small")
    start = untrained(model, seed=seed) if scratch else model
    return beside_counting(*tuned_on("ud_english_ewt", start, tokenizer, seed=seed, **recipe))


EXPERIMENT = Experiment(
    measure=measure,
    # From scratch, 1e-3 and 2e-3 did no better, on training sentences that were held out.
    shared={"rate": 5e-4, "tested": 600},
    conditions={
        f"{start}, {examples}": {"scratch": scratch, "examples": examples, "steps": steps}
        for start, scratch in {"pre-trained": False, "from scratch": True}.items()
        for examples, steps in STEPS.items()
    },
    quick={"examples": 8, "tested": 8, "steps": 2},
    checkpoints=["bert-small"],
)
