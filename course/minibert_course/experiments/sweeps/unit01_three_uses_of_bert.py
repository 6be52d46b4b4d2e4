"""Lesson 01: bert-small frozen, fine-tuned, and with no pre-training, on a few labelled reviews."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

import minibert
from minibert.data import fetch
from minibert.tokenizer import Tokenizer
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import fit

CHECKPOINT = "bert-small"
POOL = 4000  # a seed draws its examples from these; the next 1,000 served to choose the rates


class ReviewClassifier(nn.Module):
    """One linear layer on the mean of a sentence's vectors."""

    def __init__(self, body: nn.Module, tokenizer: Tokenizer, width: int) -> None:
        super().__init__()
        self.body, self.tokenizer, self.head = body, tokenizer, nn.Linear(width, 2)

    def forward(self, texts: np.ndarray) -> Tensor:
        inputs = self.tokenizer(list(texts))
        vectors, real = self.body(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
        return self.head((vectors * real).sum(dim=1) / real.sum(dim=1))


def measure(
    *, seed: int, pretrained: bool, frozen: bool, examples: int, tested: int, **recipe: Any
) -> Run:
    reviews = pd.read_csv(fetch("movie_reviews")).query("source == 'rotten_tomatoes'")
    reviews = reviews.sample(frac=1, random_state=0)
    texts, labels = reviews["text"].to_numpy(), torch.tensor(reviews["label"].to_numpy())

    body, tokenizer = minibert.load(CHECKPOINT)
    if not pretrained:
        body = type(body)(body.config)
    model = ReviewClassifier(body.requires_grad_(not frozen), tokenizer, body.config.width)
    chosen = torch.randperm(POOL)[:examples].tolist()
    fit(model, texts[chosen], labels[chosen], **recipe)

    with torch.no_grad():
        said = torch.cat([model(part) for part in np.array_split(texts[-tested:], 20)]).argmax(1)
    return {"accuracy": 100 * (said == labels[-tested:]).float().mean().item()}


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "pretrained": True,
        "frozen": False,
        "examples": 1000,
        "tested": 2000,
        "passes": 3,
        "batch_size": 20,
        "rate": 3e-4,
    },
    conditions={
        "frozen": {"frozen": True, "rate": 1e-2},
        "fine-tuned": {},
        "no pre-training": {"pretrained": False, "passes": 8},  # it has more to learn
    },
    quick={"examples": 20, "tested": 20, "passes": 1},
    checkpoints=[CHECKPOINT],
)
