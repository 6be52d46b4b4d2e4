"""Lesson 15: from the paper's BERT to a modern one, a change at a time and at equal compute.

A condition's learning rate is the best of `rates` on validation text, in runs of half the length
with a seed of their own. The last conditions undo one change each, from the top.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate
from operator import or_
from typing import Any

import numpy as np
import torch

from minibert.objectives import IGNORE
from minibert.training import Corpus, parameter_groups, train, trapezoid
from minibert.training.baselines import Counts
from minibert.training.head_start import start_at_frequencies
from minibert.training.pretraining import mean_loss
from minibert.utils.modes import seeded
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of, for_validation
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared import ladder
from minibert_course.experiments.shared.ladder import Changes, LadderBert

SEARCH_SEED, POINTS_OF_A_CURVE = 100, 6
STEPS = {
    "BERT": {},
    "+ no NSP": {"nsp": False},
    "+ mask 30%": {"mask_rate": 0.3},
    "+ pre-norm": {"pre_norm": True},
    "+ rotary": {"rotary": True},
    "+ gate": {"gated": True},
    "+ local": {"local": True},
    "+ packing": {"packed": True},
    "+ Muon": {"muon": True},
}
RUNGS: dict[str, dict[str, Any]] = dict(zip(STEPS, accumulate(STEPS.values(), or_), strict=True))
TOP = RUNGS["+ Muon"]
UNDONE = {
    "top, with NSP": TOP | {"nsp": True},
    "top, mask 15%": TOP | {"mask_rate": 0.15},
    "top, post-norm": TOP | {"pre_norm": False},
}


def new_model(corpus: Corpus, changes: Changes, width: int, seed: int) -> LadderBert:
    vocab_size = corpus.tokenizer.vocab_size
    with seeded(seed):
        model = LadderBert(changes, vocab_size=vocab_size, width=width)
    counts = torch.tensor(np.bincount(corpus.sample, minlength=vocab_size))
    start_at_frequencies(model.get_parameter("mlm_head.bias"), counts)
    return model


def trained(
    corpus: Corpus, changes: Changes, *, width: int, rate: float, gigaflops: float, seed: int
) -> Iterator[tuple[LadderBert, int]]:
    """The model and its steps so far, at even intervals and at the end."""
    model = new_model(corpus, changes, width, seed)
    steps = max(2, round(1e9 * gigaflops / ladder.operations(model, changes.mask_rate)))
    marks = np.linspace(0, steps, POINTS_OF_A_CURVE + 1).round()
    batch = ladder.by_step(partial(ladder.masked_rows, corpus.train, corpus, changes), seed)
    groups = parameter_groups(model, rate, muon=changes.muon)
    for step in train(model, groups, trapezoid, batch, ladder.ladder_loss, steps=steps):
        if step.number in marks:
            yield model, step.number


@cache
def validation_loss(changes: Changes, documents: int | None, tested: int, **run: Any) -> float:
    corpus = for_validation(corpus_of("bert", 4096, documents))
    *_, (model, _) = trained(corpus, changes, seed=SEARCH_SEED, **run)
    return mean_loss(model, ladder.test_batches(corpus, tested), ladder.ladder_loss)


def measure(
    *,
    seed: int,
    width: int,
    gigaflops: float,
    rates: list[float],
    tested: int,
    documents: int | None,
    **switches: Any,
) -> Run:
    corpus, changes = corpus_of("bert", 4096, documents), Changes(**switches)
    search = partial(validation_loss, changes, documents, tested, width=width)
    searched = [search(rate=rate, gigaflops=gigaflops / 2) for rate in rates]
    rate, test, curve = rates[np.argmin(searched)], ladder.test_batches(corpus, tested), {}
    run = trained(corpus, changes, width=width, rate=rate, gigaflops=gigaflops, seed=seed)
    for model, step in run:
        curve[step] = round(mean_loss(model, test, ladder.ladder_loss), 4)
    answers = torch.cat([batch["labels"][batch["labels"] != IGNORE] for batch in test])
    counts = Counts(corpus.sample, corpus.tokenizer.vocab_size)
    return {
        "loss": curve[max(curve)],
        "curve": {"steps": list(curve), "losses": list(curve.values())},
        "steps": max(curve),
        "learning rate": rate,
        "validation losses": [round(loss, 4) for loss in searched],
        "frequency": counts.frequency_loss(answers.numpy()),
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "width": 64,
        "gigaflops": 2500,
        "rates": [0.001, 0.0025, 0.006],
        "tested": 100,
        "documents": None,
    },
    conditions=RUNGS | UNDONE,
    quick={
        "width": 16,
        "gigaflops": 0.1,
        "rates": [0.003],
        "tested": 2,
        "documents": QUICK_DOCUMENTS,
    },
    fingerprint=[RUNGS["BERT"], UNDONE["top, with NSP"]],
)
