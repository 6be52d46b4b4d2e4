"""Lesson 05: sorting reviews by which word a language model expects next, with no tuning."""

import numpy as np
import torch

from minibert.tasks import open_task
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.sweeps.unit05_gpt_prompts import GPT2, SMALL, log_odds

BATCH_SIZE = 10


def measure(*, seed: int, model: str, cue: str, words: list[str], each_kind: int) -> Run:
    reviews, rng = open_task("rotten_tomatoes").test, np.random.default_rng(seed)
    texts = []
    for kind in ("positive", "negative"):
        of_kind = [review.text for review in reviews if review.label == kind]
        texts += [of_kind[i] + cue for i in rng.permutation(len(of_kind))[:each_kind]]
    leaning = log_odds(model, texts, words, batch_size=BATCH_SIZE)[:, 0]
    favourable = torch.arange(len(texts)) < each_kind
    shares = {
        "accuracy": (leaning > leaning.median()) == favourable,
        "accuracy, cut at zero": (leaning > 0) == favourable,
        "called favourable": leaning > 0,
    }
    return {name: 100 * int(hits.sum()) / len(hits) for name, hits in shares.items()}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"model": GPT2, "cue": " It is very", "words": [" good", " bad"], "each_kind": 100},
    conditions={
        "gpt-small, no cue": {"model": SMALL, "cue": ""},
        "gpt-small, our cue": {"model": SMALL},
        "GPT-2, no cue": {"cue": ""},
        "GPT-2, our cue": {},
        "GPT-2, the paper's cue": {"cue": " very", "words": [" positive", " negative"]},
    },
    quick={"each_kind": 5},
    fingerprint=[{"model": SMALL, "cue": cue, "each_kind": 40} for cue in ("", " It is very")],
    checkpoints=[SMALL],
)
