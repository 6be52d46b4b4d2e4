"""Lesson 08: BERT's table 1 in small. Does one sentence follow from another?"""

from typing import Any

import minibert
from minibert.tasks import baselines
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import beside_counting, tuned_on


def measure(*, model: str, **recipe: Any) -> Run:
    tuned, task = tuned_on("sick_entailment", *minibert.load(model), **recipe)
    return beside_counting(tuned, task) | {"majority": baselines(task)["majority"]["accuracy"]}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"examples": 400, "tested": 500, "epochs": 3},
    # No rate was searched for. The large models have their papers', the small ones the default.
    conditions={
        "bert-small": {"model": "bert-small", "rate": 5e-4},
        "gpt-small": {"model": "gpt-small", "rate": 5e-4},
        "bert-base": {"model": "google-bert/bert-base-uncased", "rate": 5e-5},
        "GPT-2": {"model": "openai-community/gpt2", "rate": 6.25e-5},
    },
    quick={"examples": 8, "tested": 8, "epochs": 1},
    fingerprint=[{"model": name, "rate": 5e-4} for name in ("bert-small", "gpt-small")],
    checkpoints=["bert-small", "gpt-small"],
)
