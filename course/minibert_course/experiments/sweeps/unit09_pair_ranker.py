"""Lesson 09: Ma et al.'s ranker, trained on frozen vectors, against BM25.

As in the paper's factoid sets, a search engine first picks a shortlist for each question, and the
rivals only order it. The ranker learns from SQuADShifts and is tested on XQuAD. A sixth of the
training questions, another for each seed, chooses its learning rate and epoch, and BM25's k and b.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import minibert
from minibert.analysis.rows import fits
from minibert.tasks import Example
from minibert_course.data.stand_ins import model_or_stand_in, task_or_stand_in
from minibert_course.experiments.probing import BERT_BASE
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.sweeps.unit09_layer_probes import SENTENCE, Reader, bm25_scores

SHORTLIST, POOL = 50, 240  # sentences, and the paragraphs that they are drawn from
BM25_GRID = list(product((1.5, 0.9, 0.5), (0.75, 0.4)))  # k and b; the first picks the shortlist
LEARNING_RATES, BATCH_SIZE, NEGATIVES = (1e-5, 3e-5, 1e-4, 3e-4), 32, 10
FOLDS = 24  # of neighbouring questions, which are about the same articles


class Questions(NamedTuple):
    vectors: Tensor  # (questions, 2 × hidden): the first layer's mean and the last's
    shortlists: Tensor  # (questions, shortlist): rows of the sentences' vectors
    right: Tensor  # (questions, shortlist): True at the answer's sentence, if that is on the list
    bm25: Tensor  # (questions, grid, shortlist)

    def take(self, rows: Tensor) -> "Questions":
        return Questions(*(field[rows] for field in self))


def _pool(
    reader: Reader, examples: Sequence[Example], passages: list[str]
) -> tuple[Questions, Tensor]:
    """The questions about `passages`, and the vectors of their sentences."""
    takes = partial(fits, reader.model, reader.tokenizer)
    found = {text: [it for it in SENTENCE.finditer(text) if takes(it[0])] for text in passages}
    sentences = list(dict.fromkeys(it[0] for its in found.values() for it in its))
    asked = [
        (example.text, sentences.index(it[0]))
        for example in examples
        for it in found.get(example.pair or "", [])
        if it.start() <= example.label[0].start < it.end()
    ]
    questions, right = [text for text, _ in asked], torch.tensor([row for _, row in asked])
    bm25 = torch.tensor(np.stack([bm25_scores(questions, sentences, *it) for it in BM25_GRID], 1))
    shortlists = bm25[:, 0].argsort(descending=True, stable=True)[:, :SHORTLIST]
    bm25 = bm25.take_along_dim(shortlists[:, None], dim=-1)
    vectors = reader.vectors(questions + sentences)["mean"][:, [1, -1]].flatten(1)
    u, v = vectors.split([len(questions), len(sentences)])
    return Questions(u, shortlists, shortlists == right[:, None], bm25), v


@cache
def encoded(model: str, part: str, paragraphs: int) -> tuple[Questions, Tensor]:
    """The "train" or "test" questions, in pools of one size. Every seed has the same."""
    reader = Reader(*minibert.load(model_or_stand_in(model)))
    examples = getattr(task_or_stand_in("squadshifts"), part)
    passages = list(dict.fromkeys(example.pair for example in examples))[:paragraphs]
    pools, sentences = [], torch.empty(0)
    for first in range(0, len(passages), POOL):
        questions, vectors = _pool(reader, examples, passages[first : first + POOL])
        pools.append(questions._replace(shortlists=questions.shortlists + len(sentences)))
        sentences = torch.cat([sentences, vectors])
    return Questions(*map(torch.cat, zip(*pools, strict=True))), sentences


class Ranker(nn.Module):
    """A linear layer on (u, v, u·v, |u − v|). u is left out: it adds the same to every score."""

    def __init__(self, known: Tensor) -> None:
        """Like a probe, it puts each number on one scale, which it takes from `known` vectors."""
        super().__init__()
        self.centre, self.spread = known.mean(dim=0), known.std(dim=0).clamp(min=1e-4)
        self.weights = nn.Parameter(torch.zeros(3, known.size(1)))

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        """(questions, size) and (questions, candidates, size) give (questions, candidates)."""
        u, v = (F.layer_norm((x - self.centre) / self.spread, x.shape[-1:]) for x in (u, v))
        alone, product, distance = self.weights
        return (v @ (alone + u * product)[..., None])[..., 0] + (u[:, None] - v).abs() @ distance


@torch.no_grad()
def _scores(
    score: Callable[[Tensor, Tensor], Tensor], asked: Questions, sentences: Tensor
) -> Tensor:
    batches = zip(asked.vectors.split(8), asked.shortlists.split(8), strict=True)
    return torch.cat([score(u, sentences[rows]) for u, rows in batches])


def _reciprocal_ranks(scores: Tensor, right: Tensor) -> Tensor:
    """Times 100, and 0 where the shortlist lacks the answer. A tie counts against it."""
    own = scores.masked_fill(~right, -torch.inf).amax(dim=1, keepdim=True)
    return 100 * right.any(dim=1) / (scores >= own).sum(dim=1)


def _epochs(train: Questions, sentences: Tensor, rate: float, epochs: int) -> Iterator[Ranker]:
    """The ranker after each epoch of the paper's pairwise hinge loss."""
    ranker = Ranker(torch.cat([train.vectors, sentences[train.shortlists.unique()]]))
    optimizer = torch.optim.Adam(ranker.parameters(), lr=rate)
    rank = torch.arange(1, train.right.size(1) + 1)
    for _ in range(epochs):
        for batch in map(train.take, torch.randperm(len(train.right)).split(BATCH_SIZE)):
            # The right sentence, then wrong ones, which come mostly from the top of the shortlist.
            priority = torch.rand(batch.right.shape) / rank.sqrt() + batch.right
            drawn = priority.argsort(descending=True)[:, : 1 + NEGATIVES]
            scores = ranker(batch.vectors, sentences[batch.shortlists.gather(1, drawn)])
            optimizer.zero_grad()
            F.relu(1 - scores[:, :1] + scores[:, 1:]).mean().backward()
            optimizer.step()
        yield deepcopy(ranker)


def measure(*, seed: int, model: str, paragraphs: int, epochs: int) -> Run:
    known, sentences = encoded(model, "train", paragraphs)
    held_out = torch.arange(len(known.right)) * 6 // len(known.right) == seed % 6
    train, validation = known.take(~held_out & known.right.any(dim=1)), known.take(held_out)

    def validated(scores: Tensor) -> float:
        return float(_reciprocal_ranks(scores, validation.right).mean())

    rankers = {
        (rate, epoch): ranker
        for rate in LEARNING_RATES
        for epoch, ranker in enumerate(_epochs(train, sentences, rate, epochs), start=1)
    }
    best = max(rankers, key=lambda it: validated(_scores(rankers[it], validation, sentences)))
    setting = max(range(len(BM25_GRID)), key=lambda it: validated(validation.bm25[:, it]))

    test, candidates = encoded(model, "test", paragraphs)
    rivals = {
        "trained ranker": _scores(rankers[best], test, candidates),
        "cosine": _scores(
            lambda u, v: F.cosine_similarity(u[:, None], v, dim=-1), test, candidates
        ),
        "BM25": test.bm25[:, setting],
    }
    scores: Run = {"learning rate, epoch": list(best), "k, b": list(BM25_GRID[setting])}
    for name, its in rivals.items():
        folds = _reciprocal_ranks(its, test.right).tensor_split(min(FOLDS, len(its)))
        scores[name] = [round(float(fold.mean()), 3) for fold in folds]
    return scores | {"trained on": len(train.right), "tested on": len(test.right)}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"paragraphs": 960, "epochs": 4},
    conditions={"bert-base": {"model": BERT_BASE}},
    quick={"paragraphs": 4, "epochs": 1},
    fingerprint=[{"model": "bert-small"}],
    checkpoints=["bert-small"],
)
