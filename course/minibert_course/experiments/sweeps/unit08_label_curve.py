"""Lesson 08: how many labelled sentences is BERT's pre-training worth?"""

import minibert
from minibert.tasks import finetune
from minibert.training import untrained
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.training import beside_counting

STEPS = {10: 60, 50: 100, 250: 150, 1000: 250}  # by the number of sentences


def measure(
    *, seed: int, scratch: bool, rate: float, examples: int, steps: int, tested: int
) -> Run:
    task = task_or_stand_in("ud_english_ewt").sample(train=examples, test=tested, seed=seed)
    model, tokenizer = minibert.load("bert-small")
    start = untrained(model, seed=seed) if scratch else model
    tuned = finetune(start, tokenizer, task, steps=steps, rate=rate, seed=seed)
    return beside_counting(tuned, task)


EXPERIMENT = Experiment(
    name="label_curve",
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
