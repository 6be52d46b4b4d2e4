"""Lesson 08: ten runs of fine-tuning that differ in nothing but the seed."""

import minibert
from minibert.tasks import finetune
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run


def measure(*, seed: int, examples: int, tested: int, epochs: int) -> Run:
    task = task_or_stand_in("uner").sample(train=examples, test=2 * tested)  # the same for all
    tuned = finetune(*minibert.load("bert-small"), task, epochs=epochs, valid_tags=False, seed=seed)
    return {
        "half A": tuned.score(task.test[0::2])["entity_f1"],
        "half B": tuned.score(task.test[1::2])["entity_f1"],
        "data": task.name,
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={"examples": 1000, "tested": 1000},
    conditions={"bert-small": {"epochs": 3}, "bert-small, longer": {"epochs": 10}},
    quick={"examples": 16, "tested": 8, "epochs": 1},
    seeds=range(10),
    checkpoints=["bert-small"],
)
