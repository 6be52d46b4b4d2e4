"""Lesson 07: what the starting weights and the schedule do to a short pre-training run."""

from functools import partial
from typing import Any

from minibert.training import Pretraining, parameter_groups, train, trapezoid
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run

CURVE_POINTS = 10


def measure(
    *,
    seed: int,
    rate: float,
    warm_up: float,
    decay: float,
    vocab_size: int,
    batch_size: int,
    length: int,
    steps: int,
    documents: int | None,
    **model_options: Any,
) -> Run:
    corpus = corpus_of("bert", vocab_size, documents)
    task = Pretraining(corpus, batch_size=batch_size, length=length, seed=seed)
    model = task.new_model(**model_options)
    groups = parameter_groups(model, rate)
    schedule = partial(trapezoid, warm_up=warm_up, decay=decay)
    curve: dict[str, list[float]] = {"steps": [0], "losses": [task.held_out_loss(model)]}
    for step in train(model, groups, schedule, task.batch, task.loss, steps=steps):
        if step.progress * CURVE_POINTS >= len(curve["steps"]):
            curve["steps"].append(step.number)
            curve["losses"].append(task.held_out_loss(model))
    return {"loss": curve["losses"][-1], "curve": curve, **task.baselines()}


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "head_start": True,
        "rate": 2e-3,
        "warm_up": 0.05,
        "decay": 0.5,
        "layers": 2,
        "width": 128,
        "vocab_size": 4096,
        "batch_size": 32,
        "length": 32,
        "steps": 1500,
        "documents": None,
    },
    conditions={
        "paper's start": {"head_start": False},
        "paper's start, low rate": {"head_start": False, "rate": 5e-4},
        "head start": {},
        "head start, no warm-up": {"warm_up": 0.0},
        "head start, no decay": {"decay": 0.0},
    },
    quick={"steps": 3, "documents": QUICK_DOCUMENTS},
)
