"""Lesson 03: ULMFiT's recipe with one part left out at a time, and by number of labels."""

from functools import cache
from typing import Any

import minibert
from minibert.data.documents import held_out_sentences
from minibert.tasks import TaskModel, baselines, finetune, language_model_loss, tune_language_model
from minibert.training import Step, slanted_triangle, untrained
from minibert.ulmfit import AwdLstm
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run

CHECKPOINT, TASK = "ulmfit-small", "subjectivity"
SCHEDULES = {"triangle": slanted_triangle, "constant": lambda progress: 1.0}
LOOKS = 5  # at the language model's loss, in the course of a run


@cache
def old_text(sentences: int) -> list[str]:
    """Held-out sentences from all over the pre-training corpus."""
    everything = held_out_sentences()
    return everything[:: len(everything) // sentences][:sentences]


@cache
def adapted_model(texts: tuple[str, ...], steps: int, seed: int) -> AwdLstm:
    """The middle stage reads the training texts alone, and none of their labels."""
    model, tokenizer = minibert.load(CHECKPOINT)
    return tune_language_model(model, tokenizer, texts, steps=steps, seed=seed)


def measure(
    *,
    seed: int,
    start: str,
    labels: int,
    steps: int,
    schedule: str,
    middle_steps: int,
    old_sentences: int,
    **options: Any,
) -> Run:
    """`start` is "random", "pre-trained" or "adapted". `options` are those of `finetune`."""
    model, tokenizer = minibert.load(CHECKPOINT)
    if start == "adapted":
        texts = tuple(example.text for example in task_or_stand_in(TASK).train)
        model = adapted_model(texts, middle_steps, seed)
    elif start != "pre-trained":
        model = untrained(model, seed=seed)
    task = task_or_stand_in(TASK).sample(train=labels, seed=seed)
    curve: dict[str, list[float]] = {"steps": [], "losses": []}

    def look(body: Any, number: int) -> None:
        curve["steps"].append(number)
        curve["losses"].append(language_model_loss(body, tokenizer, old_text(old_sentences)))

    def watch(tuned: TaskModel, step: Step) -> None:
        if step.number * LOOKS % steps < LOOKS:
            look(tuned.body, step.number)

    look(model, 0)
    options |= {"steps": steps, "schedule": SCHEDULES[schedule], "seed": seed, "watch": watch}
    tuned = finetune(model, tokenizer, task, **options)
    return {
        "accuracy": tuned.score(task.test)["accuracy"],
        "bag of words": baselines(task)["bag_of_words"]["accuracy"],
        "forgetting": curve["losses"][-1] - curve["losses"][0],
        "curve": curve,
    }


# Each rate is the best of two to four, about threefold apart, with 300 labels. They were scored on
# 1,000 further training examples, under one seed. A model from scratch also needed more steps.
ALL_AT_ONCE = {"divisor": 1.0, "unfreeze": False}
HEAD_ONLY = ALL_AT_ONCE | {"frozen": True, "rate": 3e-2}
SCRATCH = ALL_AT_ONCE | {"start": "random", "rate": 1e-3, "steps": 190}
ABLATIONS: dict[str, dict[str, Any]] = {
    "whole recipe": {},
    "constant rate": {"schedule": "constant", "rate": 1e-2},
    "one rate for all layers": {"divisor": 1.0, "rate": 1e-3},
    "no gradual unfreezing": {"unfreeze": False},
    "last state only": {"pooling": "last", "rate": 1e-2},
    "triangle only": ALL_AT_ONCE,
    "plain tuning": ALL_AT_ONCE | {"schedule": "constant", "rate": 1.5e-3},
    "head only": HEAD_ONLY,
    "no middle stage": {"start": "pre-trained"},
    "triangle only, no middle stage": ALL_AT_ONCE | {"start": "pre-trained", "rate": 1e-3},
    "head only, no middle stage": HEAD_ONLY | {"start": "pre-trained"},
    "scratch": SCRATCH,
}
STEPS = {30: 60, 100: 60, 1000: 190, 3000: 375}  # by number of labels


def with_labels(name: str, labels: int) -> dict[str, Any]:
    own = ABLATIONS[name]
    return own | {"labels": labels, "steps": max(STEPS[labels], own.get("steps", 0))}


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "start": "adapted",
        "labels": 300,
        "steps": 95,  # five epochs, one for each group of layers
        "rate": 3e-3,
        "schedule": "triangle",
        "divisor": 2.6,
        "unfreeze": True,
        "pooling": "concat",
        "middle_steps": 300,
        "old_sentences": 150,
    },
    conditions=ABLATIONS
    | {
        f"{name}, {labels} labels": with_labels(name, labels)
        for labels in STEPS
        for name in ("whole recipe", "no middle stage", "scratch")
    }
    | {"head only, 3000 labels": with_labels("head only", 3000)},
    quick={"steps": 5, "middle_steps": 2, "old_sentences": 5},
    fingerprint=[
        {"labels": 4},
        SCRATCH | {"labels": 4, "steps": 2, "schedule": "constant", "pooling": "last"},
        HEAD_ONLY | {"labels": 4, "steps": 2, "start": "pre-trained"},
    ],
    checkpoints=[CHECKPOINT],
)
