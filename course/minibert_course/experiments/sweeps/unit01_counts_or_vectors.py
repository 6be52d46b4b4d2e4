"""Lesson 01: a counting language model against a neural one, on the same text and questions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import fit

Gram = tuple[int, ...]
DISCOUNTS = [0.1, 0.3, 0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0]


class CountingModel:
    """Interpolated Kneser-Ney smoothing (Chen and Goodman 1998), with one discount."""

    def __init__(self, windows: Tensor, vocab_size: int) -> None:
        self.vocab_size = vocab_size
        self.count: Counter[Gram] = Counter()
        self.total: Counter[Gram] = Counter()
        self.kinds: Counter[Gram] = Counter()
        grams = Counter(map(tuple, windows.tolist()))
        for _ in range(windows.size(1)):
            for gram, count in grams.items():
                self.count[gram] = count
                self.total[gram[:-1]] += count
                self.kinds[gram[:-1]] += 1
            grams = Counter(gram[1:] for gram in grams)  # in how many different contexts

    def probability(self, gram: Gram, discount: float) -> float:
        if not gram:
            return 1 / self.vocab_size
        context, shorter = gram[:-1], self.probability(gram[1:], discount)
        if not self.total[context]:
            return shorter
        kept, freed = max(self.count[gram] - discount, 0), discount * self.kinds[context]
        return (kept + freed * shorter) / self.total[context]

    def probabilities(self, windows: Tensor, discount: float) -> Tensor:
        return torch.tensor([self.probability(tuple(row), discount) for row in windows.tolist()])


class WindowModel(nn.Module):
    """After Bengio et al. 2003, but with a ReLU, and one table for the input and the output."""

    def __init__(self, vocab_size: int, context: int, width: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.table = nn.Parameter(0.1 * torch.randn(vocab_size, width))
        self.hidden = nn.Linear(context * width, 4 * width)
        self.guess = nn.Linear(4 * width, width)
        self.bias = nn.Parameter(torch.zeros(vocab_size))
        self.dropout = nn.Dropout(dropout)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.dropout(F.embedding(ids, self.table).flatten(1))
        return F.linear(self.guess(self.dropout(self.hidden(x).relu())), self.table, self.bias)

    @torch.no_grad()
    def probabilities(self, windows: Tensor) -> Tensor:
        parts = (self(w[:, :-1]).softmax(dim=-1).gather(1, w[:, -1:]) for w in windows.split(512))
        return torch.cat([*parts]).flatten()


def _windows(tokens: np.ndarray, context: int) -> Tensor:
    return torch.tensor(tokens).long().unfold(0, context + 1, 1)


def loss_of(probabilities: Tensor) -> float:
    return -probabilities.log().mean().item()


def counted(
    texts: Sequence[Tensor], vocab_size: int, discounts: Sequence[float] = DISCOUNTS
) -> tuple[float, Tensor, Tensor]:
    """The best discount, what it gives each held-out token, and which of those end a new bigram."""
    training, validation, held_out = texts
    counter = CountingModel(training, vocab_size)
    discount = min(discounts, key=lambda d: loss_of(counter.probabilities(validation, d)))
    new = torch.tensor([not counter.count[tuple(pair)] for pair in held_out[:, -2:].tolist()])
    return discount, counter.probabilities(held_out, discount), new


def measure(
    *,
    seed: int,
    context: int,
    vocab_size: int,
    tokens: int,
    tuning_tokens: int,
    discounts: Sequence[float],
    width: int,
    documents: int | None,
    **recipe: Any,
) -> Run:
    corpus = corpus_of("bert", vocab_size, documents)
    training = _windows(corpus.train.tokens[:tokens], context)
    tuning = _windows(corpus.train.tokens[-tuning_tokens:], context)
    held_out = _windows(corpus.held_out.tokens, context)

    vocab_size = corpus.tokenizer.vocab_size
    discount, by_counts, new_pair = counted([training, tuning, held_out], vocab_size, discounts)
    network = WindowModel(vocab_size, context, width)
    fit(network, training[:, :-1], training[:, -1], **recipe)
    by_vectors = network.probabilities(held_out)
    return {
        "discount": discount,
        "counting": loss_of(by_counts),
        "network": loss_of(by_vectors),
        "averaged": loss_of((by_counts + by_vectors) / 2),
        "new pairs (%)": 100 * new_pair.float().mean().item(),
        "counting, new pairs": loss_of(by_counts[new_pair]),
        "network, new pairs": loss_of(by_vectors[new_pair]),
        "counting, seen pairs": loss_of(by_counts[~new_pair]),
        "network, seen pairs": loss_of(by_vectors[~new_pair]),
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "vocab_size": 4096,
        "tokens": 1_000_000,
        "tuning_tokens": 30_000,
        "discounts": DISCOUNTS,
        "width": 96,
        "passes": 3,
        "batch_size": 256,
        "rate": 4e-3,
        "documents": None,
    },
    conditions={"2 tokens of context": {"context": 2}, "4 tokens of context": {"context": 4}},
    quick={"tokens": 2000, "tuning_tokens": 500, "passes": 1, "documents": QUICK_DOCUMENTS},
)
