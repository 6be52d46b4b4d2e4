"""Lesson 05: the two smallest GPT-2s on Wikipedia's text, which neither was tuned on."""

import math

import numpy as np
import torch

import minibert
from minibert.data.samples import attach_punctuation
from minibert.objectives import gpt_loss, shifted
from minibert_course.data.stand_ins import file_or_stand_in
from minibert_course.experiments.runner import Experiment, Run


@torch.no_grad()
def measure(*, seed: int, model: str, paragraphs: int, length: int) -> Run:
    gpt, tokenizer = minibert.load(model)
    _, path = file_or_stand_in("wikitext2", "WikiText-2", "test.txt", "encyclopedia.txt")
    lines = path.read_text(encoding="utf-8").splitlines()
    # The set comes cut into words, with "@-@" for a hyphen and "<unk>" for a rare word.
    rows = [tokenizer.encode(attach_punctuation(line.strip()))[: length + 1] for line in lines]
    whole = [row for row in rows if len(row) > length and not {*"@<"} & {*tokenizer.decode(row)}]
    ids = torch.tensor(whole)[np.random.default_rng(seed).permutation(len(whole))[:paragraphs]]
    total, count = gpt_loss(gpt, shifted(ids))["token"]
    return {"perplexity": math.exp(total / count), "drawn from": len(whole)}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"paragraphs": 50, "length": 40},
    conditions={
        "124 million": {"model": "openai-community/gpt2"},
        "355 million": {"model": "openai-community/gpt2-medium"},
    },
    quick={"paragraphs": 1},
    fingerprint=[{"model": "gpt-small", "paragraphs": 4}],
)
