"""What each part of a pre-training recipe is worth, in short runs with equal arithmetic."""

import copy
from dataclasses import replace

import numpy as np

from minibert.training import Corpus, Pretraining
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.pretraining import pretrain
from minibert_course.experiments.runner import Experiment, Run

VOCAB, LENGTH = 8192, 128


def cut_anywhere(corpus: Corpus) -> Corpus:
    """The corpus as if a sentence ended after every token."""
    text = copy.copy(corpus.train)
    text.joints = np.setdiff1d(np.arange(len(text.tokens)), text.document_bounds)
    return replace(corpus, train=text)


def measure(
    *,
    seed: int,
    layers: int,
    width: int,
    batch_size: int,
    short_length: int,
    mask_rate: float,
    rate: float,
    muon: bool,
    aligned: bool,
    teraflops: float,
    documents: int | None,
) -> Run:
    corpus = corpus_of("bert", VOCAB, documents)
    task = Pretraining(
        corpus if aligned else cut_anywhere(corpus),
        batch_size=batch_size,
        length=LENGTH,
        short_length=short_length,
        mask_rate=mask_rate,
        seed=seed,
    )
    model = task.new_model(layers=layers, width=width, heads=width // 32)
    mean_length = 0.9 * short_length + 0.1 * LENGTH
    per_token = 6 * width * (layers * (12 * width + 2 * mean_length) + mask_rate * (width + VOCAB))
    per_step = batch_size * LENGTH * per_token + muon * 300 * layers * width**3
    steps = round(teraflops * 1e12 / per_step)
    pretrain(model, task, rate=rate, steps=steps, muon=muon)
    return {
        "tokens": steps * batch_size * LENGTH,
        "loss": task.held_out_loss(model),
        "loss_on_short_rows": Pretraining(corpus, length=32).held_out_loss(model),
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "layers": 4,
        "width": 128,
        "batch_size": 16,
        "short_length": 32,
        "mask_rate": 0.3,
        "rate": 2e-3,
        "muon": False,
        "aligned": True,
        "teraflops": 20,
        "documents": None,
    },
    conditions={
        "base": {},
        "mask 15%": {"mask_rate": 0.15},
        "all rows long": {"short_length": 128},
        "cut anywhere": {"aligned": False},
        "Muon, batch 32": {"muon": True, "batch_size": 32},
        "7 layers of 96": {"layers": 7, "width": 96},
        "2 layers of 160": {"layers": 2, "width": 160},
    },
    quick={"teraflops": 0.05, "documents": QUICK_DOCUMENTS},
)
