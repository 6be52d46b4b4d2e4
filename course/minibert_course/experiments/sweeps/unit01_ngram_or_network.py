"""Lesson 01: an n-gram model against a neural one, each with its hyperparameters searched.

As in Bengio et al. 2003, the tokens are whole words, with one token for all the rare ones, and the
mixture gives the network and a trigram model half each. Every choice was made on the validation
text. The n-gram model got nine discounts, and did better with two tokens of context than four. With
either context, the network got learning rates of 0.003 and 0.01, and 0.1 or 0.2 for both dropout
and weight decay, under seed 100. The same corner won both times.

The tokens matter. In four trials with 4,096 WordPieces, on 100,000 or 300,000 tokens, the network
stayed 0.01 to 0.12 nats behind. The baseline's single discount matters less: modified Kneser-Ney,
which the paper uses, gains 0.02 nats on the validation text.
"""

import re
from collections import Counter
from functools import cache
from typing import Any

import torch
from torch import Tensor

from minibert.data import default_documents
from minibert_course.experiments.corpus import QUICK_DOCUMENTS
from minibert_course.experiments.intervals import FOLDS
from minibert_course.experiments.runner import Experiment, Run, mixed_precision
from minibert_course.experiments.shared.supervised import shuffled_batches, updates
from minibert_course.experiments.sweeps.unit01_counts_or_vectors import (
    WindowModel,
    counted,
    loss_of,
)

LONGEST = 4  # tokens of context. Every model is asked about the same tokens, so all skip this many.


def fit(
    model: WindowModel, windows: Tensor, *, epochs: int, batch_size: int, lr: float, decay: float
) -> None:
    """The lesson's loop, in the processor's fastest precision."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=lr, weight_decay=decay, fused=True)
    for rows in updates(optimizer, shuffled_batches(len(windows), epochs=epochs, size=batch_size)):
        with mixed_precision():
            logits = model(windows[rows, :-1])
        # Cross-entropy's gradient, written out, which saves several passes over the logits.
        gradient = logits.detach().softmax(dim=-1)
        gradient[torch.arange(len(rows)), windows[rows, -1]] -= 1
        logits.backward(gradient.div_(len(rows)))


@cache
def texts(context: int, vocab_size: int, documents: int | None) -> list[Tensor]:
    """The training, validation and held-out texts, each as rows of a context and its answer."""
    chosen = default_documents()[:documents]
    parts = (chosen[::50], chosen[10::300], chosen[25::100])
    words = [re.findall(r"[^\W_]+|\S", " ".join(part).lower()) for part in parts]
    common = Counter(words[0]).most_common(vocab_size - 1)
    id_of = {word: index for index, (word, _) in enumerate(common, start=1)}  # 0 is [UNK]
    ids = (torch.tensor([id_of.get(word, 0) for word in part]) for part in words)
    return [part.unfold(0, LONGEST + 1, 1)[:, LONGEST - context :] for part in ids]


@cache
def _trigram(vocab_size: int, documents: int | None) -> tuple[float, Tensor, Tensor]:
    return counted(texts(2, vocab_size, documents), vocab_size)


def measure(
    *,
    seed: int,
    context: int,
    vocab_size: int,
    dimension: int,
    dropout: float,
    documents: int | None,
    **recipe: Any,
) -> Run:
    training, _, held_out = texts(context, vocab_size, documents)
    network = WindowModel(vocab_size, context, dimension, dropout)
    fit(network, training, **recipe)
    by_vectors = network.eval().probabilities(held_out)
    discount, by_counts, new = _trigram(vocab_size, documents)

    def by_stretch(probabilities: Tensor) -> list[float]:
        """A document's tokens are alike, so a fold is an unbroken stretch of the text."""
        return [round(loss_of(part), 4) for part in probabilities.tensor_split(FOLDS)]

    return {
        "discount": discount,
        "new bigrams (%)": 100 * new.float().mean().item(),
        "network, training text": loss_of(network.probabilities(training[::10])),
        "n-gram": by_stretch(by_counts),
        "network": by_stretch(by_vectors),
        "mixture": by_stretch((by_counts + by_vectors) / 2),
        "n-gram, new bigrams": by_stretch(by_counts[new]),
        "network, new bigrams": by_stretch(by_vectors[new]),
        "n-gram, seen bigrams": by_stretch(by_counts[~new]),
        "network, seen bigrams": by_stretch(by_vectors[~new]),
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "context": 4,
        "vocab_size": 2048,
        "dimension": 64,
        "dropout": 0.1,
        "decay": 0.1,
        "lr": 1e-2,
        "epochs": 6,
        "batch_size": 256,
        "documents": None,
    },
    conditions={
        "4 tokens of context": {},
        "2 tokens of context": {"context": 2},
    },
    quick={"vocab_size": 512, "epochs": 1, "documents": QUICK_DOCUMENTS},
    fingerprint=[{"lr": 1e-3}, {"lr": 1e-3, "context": 2}],  # smaller steps magnify rounding less
)
