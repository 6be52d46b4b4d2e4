"""Lesson 07: BERT's tables 5, 6 and 8, with every model given the same number of batches."""

from dataclasses import replace
from functools import partial
from statistics import mean
from typing import Any

import torch
from torch import Tensor

from minibert.analysis.scorecard import tagging_accuracy
from minibert.attention import causal_mask
from minibert.bert import Bert
from minibert.encoder import ModelOutput
from minibert.objectives import Batch, Losses
from minibert.training import Corpus, Pretraining, parameter_groups, train, trapezoid
from minibert.utils.cross_entropy import IGNORE, summed
from minibert_course.data.stand_ins import tagged_sentences
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of, documents_of
from minibert_course.experiments.next_sentence import next_sentence_scores
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.pretraining import without_next_sentence

LAST_STEPS = 100


class LeftToRight(Bert):
    """The same weights under the causal mask, in pre-training and in fine-tuning alike."""

    def forward(self, input_ids: Tensor, **inputs: Any) -> ModelOutput:
        x = self.embeddings(input_ids, inputs.get("token_type_ids", torch.zeros_like(input_ids)))
        return self.encoder(x, mask=causal_mask(x.size(1), device=x.device))  # padding comes last


def next_token_loss(model: LeftToRight, batch: Batch) -> Losses:
    ids = torch.where(batch["labels"] == IGNORE, batch["input_ids"], batch["labels"])  # unmasked
    states = model(ids, token_type_ids=batch["token_type_ids"]).last_hidden_state
    labels = ids.masked_fill(batch["attention_mask"] == 0, IGNORE)
    return {"token": summed(model.token_logits(states[:, :-1]), labels[:, 1:])}


def part_of(corpus: Corpus, share: float) -> Corpus:
    """The first training documents, with the same vocabulary and the same held-out text."""
    count = max(4, round(share * (len(corpus.train.document_bounds) - 1)))
    return replace(corpus, train=documents_of(corpus.train, 0, count))


def measure(
    *,
    seed: int,
    objective: str,
    always_mask: bool,
    layers: int,
    width: int,
    text_share: float,
    steps: int,
    tuning_steps: int,
    documents: int | None,
    rate: float = 2e-3,
) -> Run:
    corpus = corpus_of("bert", 4096, documents)
    task = Pretraining(part_of(corpus, text_share), batch_size=32, length=64, seed=seed)
    model: Any = task.new_model(layers=layers, width=width)
    if objective == "left to right":
        start, model = model, LeftToRight(model.config)
        model.load_state_dict(start.state_dict())

    def batch(step: int) -> Batch:
        rows = task.batch(step)
        if always_mask:
            rows["input_ids"][rows["labels"] != IGNORE] = corpus.tokenizer.mask_id
        return rows

    losses = {
        "both": task.loss,
        "masked tokens": without_next_sentence(task.loss),
        "left to right": next_token_loss,
    }
    groups = parameter_groups(model, rate)
    run = train(model, groups, trapezoid, batch, losses[objective], steps=steps)
    training = [float(step.losses["token"]) for step in run]
    model.eval()

    tagging = tagged_sentences()
    tune = partial(
        tagging_accuracy, model, corpus.tokenizer, tagging, steps=tuning_steps, seed=seed
    )
    scores: Run = {"treebank": tagging.name, "tuned": tune(rate=1e-3)}
    scores["frozen"] = tune(frozen=True, rate=2e-2)
    if objective != "left to right":  # whose loss answers another question
        scores |= {"loss": task.held_out_loss(model), "training": mean(training[-LAST_STEPS:])}
        scores |= next_sentence_scores(model, corpus)
    return scores


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "objective": "both",
        "always_mask": False,
        "layers": 2,
        "width": 128,
        "text_share": 1.0,
        "steps": 1600,
        "tuning_steps": 100,
        "documents": None,
    },
    conditions={
        "BERT": {},
        "no NSP": {"objective": "masked tokens"},
        "left to right, no NSP": {"objective": "left to right"},
        "always [MASK]": {"always_mask": True},
        "BERT, half the rate": {"rate": 1e-3},
        "always [MASK], half the rate": {"always_mask": True, "rate": 1e-3},
        "smaller": {"layers": 1, "width": 64},
        "1% of the text": {"text_share": 0.01},
        "smaller, 1% of the text": {"layers": 1, "width": 64, "text_share": 0.01},
    },
    quick={"steps": 3, "tuning_steps": 2, "documents": QUICK_DOCUMENTS},
    fingerprint=[
        {"width": 32, "always_mask": True, "text_share": 0.1},
        {"width": 32, "layers": 1, "objective": "masked tokens"},
        {"width": 32, "objective": "left to right"},
    ],
)
