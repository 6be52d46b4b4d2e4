"""Contrastive training: a query must pick its own passage from all those in its batch."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int
from torch import Tensor

from minibert.errors import MinibertError
from minibert.objectives import Batch, Losses
from minibert.retrieval.bm25 import Bm25
from minibert.retrieval.embedder import Embedder
from minibert.retrieval.index import Index
from minibert.retrieval.metrics import ranking_scores
from minibert.retrieval.pairs import Pair, PairTask, collection
from minibert.tasks.tuning import default_epochs, keep_best_epoch
from minibert.training import Step, layer_rates, slanted_triangle, train
from minibert.training.parts import layer_groups_of
from minibert.utils.devices import device_of, send
from minibert.utils.modes import seeded

TEMPERATURE = 0.05

# Given the embedder, the queries, the passages, and `contrastive_loss`'s `answers` and `ignored`.
Objective = Callable[[Embedder, list[str], list[str], Tensor, Tensor], Tensor]


def contrastive_loss(
    similarities: Float[Tensor, "queries passages"],
    answers: Int[Tensor, " queries"],
    *,
    ignored: Bool[Tensor, "queries passages"] | None = None,
    temperature: float = TEMPERATURE,
) -> Float[Tensor, ""]:
    """InfoNCE: the mean cross-entropy of choosing each query's passage, its column in `answers`.

    The logits are `similarities` over `temperature`. Every other passage is a negative, except
    where `ignored` is True: it may answer the query too.
    """
    logits = similarities / temperature
    if ignored is not None:
        logits = logits.masked_fill(ignored, -1e9)
    return F.cross_entropy(logits, answers)


def cosines(embedder: Embedder, queries: list[str], passages: list[str]) -> Tensor:
    asked = F.normalize(embedder(queries, role="query"), dim=1)
    offered = F.normalize(embedder(passages, role="passage"), dim=1)
    with torch.autocast(asked.device.type, enabled=False):  # the temperature magnifies rounding
        return asked @ offered.T


def _in_batch(
    embedder: Embedder, queries: list[str], passages: list[str], answers: Tensor, ignored: Tensor
) -> Tensor:
    return contrastive_loss(cosines(embedder, queries, passages), answers, ignored=ignored)


def train_embedder(
    embedder: Embedder,
    task: PairTask,
    *,
    epochs: int | None = None,
    steps: int | None = None,
    batch_size: int = 64,
    rate: float | None = None,
    objective: Objective = _in_batch,
    seed: int = 0,
    watch: Callable[[Embedder, Step], object] | None = None,
    resume: Callable[[Embedder], Step] | None = None,
) -> Embedder:
    """A copy of `embedder` that has learned `task.train`, and gives vectors of length 1.

    If the task has a `dev`, the epoch with the best nDCG there is kept.

    epochs      passes over the pairs: by default from 1 to 3, or as many as make 60 steps
    steps       instead, so many batches
    batch_size  pairs in a batch. Their passages, and their negatives, are each other's negatives
    rate        the peak learning rate; by default one that suits the model's size
    objective   a batch's loss, from the embedder, the queries, the passages, and the `answers` and
                `ignored` of `contrastive_loss`; by default that loss on their cosines
    seed        decides the batches and dropout
    watch       is called after each step, with the embedder so far and the Step
    resume      is given the copy, restores a stopped run's, and returns the Step to go on from

    Raises MinibertError if the options do not suit each other, or there is only one passage.
    """
    if (epochs and steps) or min(n for n in (epochs, steps, batch_size - 1) if n is not None) < 1:
        raise MinibertError("Give epochs or steps, not both, from 1 up, and a batch size from 2.")
    pairs, device = task.train, device_of(embedder)
    if len(collection(pairs).passages) < 2:
        raise MinibertError(f"{task.name} has only one passage, so there is nothing to tell apart.")
    spec = vars(embedder.spec) | {"normalise": True, "similarity": "cosine"}
    tuned = Embedder(deepcopy(embedder.body), embedder.tokenizer, **spec).requires_grad_(True)
    per_epoch = math.ceil(len(pairs) / batch_size)
    total = steps or per_epoch * (epochs or default_epochs(per_epoch, fewest=1, most=3, steps=200))
    answered = defaultdict(set)
    for pair in pairs:
        answered[pair.query].add(pair.passage)

    @lru_cache(maxsize=1)
    def batches(epoch: int) -> list[np.ndarray]:
        order = np.random.default_rng([seed, epoch]).permutation(len(pairs))
        return np.array_split(order, per_epoch)

    def batch(step: int) -> Batch:
        return {"pairs": torch.from_numpy(batches(step // per_epoch)[step % per_epoch])}

    def loss(model: Embedder, batch: Batch) -> Losses:
        some = [pairs[index] for index in batch["pairs"].tolist()]
        passages = collection(some).passages  # each once, or a passage would be its own negative
        answers = torch.tensor([passages.index(pair.passage) for pair in some])
        ignored = torch.tensor(
            [[it != p.passage and it in answered[p.query] for it in passages] for p in some]
        )
        queries = [pair.query for pair in some]
        mean = objective(model, queries, passages, send(answers, device), send(ignored, device))
        return {"task": (mean, torch.tensor(1))}

    groups = layer_rates(layer_groups_of(tuned.body), rate or default_rate(embedder), divisor=1)
    with seeded(seed, device=device):
        last = resume(tuned) if resume else None
        run = train(tuned, groups, slanted_triangle, batch, loss, steps=total, resume=last)
        keep_best_epoch(tuned, run, per_epoch, task.dev, _ndcg, watch)
    return tuned.eval()


def default_rate(embedder: Embedder) -> float:
    """A large model needs the papers' small learning rate."""
    return 5e-5 if embedder.body.config.width > 256 else 1e-3


def _ndcg(embedder: Embedder, pairs: Sequence[Pair]) -> float:
    queries, passages, relevant = collection(pairs)
    return float(ranking_scores(Index(passages, embedder).scores(queries), relevant)["ndcg"].mean())


def with_hard_negatives(pairs: Sequence[Pair]) -> list[Pair]:
    """The `pairs`, each with a negative: its own, or the wrong passage that BM25 likes best."""
    queries, passages, relevant = collection(pairs)
    words, hardest = Bm25(passages), {}
    for query, own in zip(queries, relevant, strict=True):
        scores = words.scores(query)
        scores[own] = -1
        hardest[query] = passages[scores.argmax()] if scores.max() >= 0 else None
    return [pair._replace(negative=pair.negative or hardest[pair.query]) for pair in pairs]
