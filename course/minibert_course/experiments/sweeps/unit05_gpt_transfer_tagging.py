"""Lesson 05: how many layers to transfer, on a task in which a word's context matters."""

import minibert
from minibert.tasks import finetune
from minibert.training import untrained
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.sweeps.unit05_gpt_transfer import CHECKPOINT, KEPT
from minibert_course.experiments.training import beside_counting


def measure(*, seed: int, keep: int, examples: int, tested: int, steps: int) -> Run:
    task = task_or_stand_in("ud_english_ewt").sample(train=examples, test=tested, seed=seed)
    model, tokenizer = minibert.load(CHECKPOINT)
    start = untrained(model, keep=keep, seed=seed)
    tuned = finetune(start, tokenizer, task, steps=steps, seed=seed)
    return beside_counting(tuned, task)


EXPERIMENT = Experiment(
    name="gpt_transfer_tagging",
    measure=measure,
    shared={"examples": 100, "tested": 600, "steps": 100},
    conditions=KEPT | {"all 4 blocks": {"keep": 6}},  # and the final norm
    quick={"examples": 8, "tested": 8, "steps": 2},
    checkpoints=[CHECKPOINT],
)
