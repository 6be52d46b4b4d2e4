"""Lesson 16: ready-made rankers on the same test, each timed; and MiniLM's vectors made smaller.

Nothing is trained, so the runs differ only in their times: of one query, with the passages indexed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor

import minibert
from minibert.retrieval import Embedder, Index, collection
from minibert.retrieval.index import cross_scores
from minibert.tasks import TaskModel, load_tuned
from minibert_course.data.stand_ins import embedder_or_stand_in, pairs_or_stand_in
from minibert_course.experiments.runner import Experiment, Run, mixed_precision, timed
from minibert_course.experiments.shared.ranking import LateIndex, fold_scores, in_article_order

SHORTLIST, TIMED, SIZES = 20, 40, (192, 96, 48, 24)

Ranker = Callable[[Sequence[str]], Tensor]


def _bm25(index: Index, queries: Sequence[str]) -> Tensor:
    return torch.stack([torch.from_numpy(index.bm25.scores(query)) for query in queries])


def _reranked(index: Index, reranker: TaskModel, queries: Sequence[str]) -> Tensor:
    """BM25's best, in the cross-encoder's order."""
    first = _bm25(index, queries)
    scores = torch.full_like(first, -torch.inf)
    for query, own, row in zip(queries, first, scores, strict=True):
        best = own.argsort(descending=True, stable=True)[:SHORTLIST]
        row[best] = torch.tensor(cross_scores(reranker, query, [index.passages[i] for i in best]))
    return scores


def _seconds(ranker: Ranker, queries: Sequence[str]) -> float:
    return median(timed(ranker, [query])[1] for query in queries[:: max(1, len(queries) // TIMED)])


def _smaller(asked: Tensor, offered: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
    """Each way to store the passages' vectors, with the queries' vectors to match."""
    axes = torch.linalg.eigh(offered.T @ offered).eigenvectors.flip(1)
    step = offered.abs().amax(dim=0) / 127
    ways = {"int8": (asked, (offered / step).round() * step), "bits": (asked, offered.sign())}
    for size in SIZES:
        ways[f"first {size}"] = asked[:, :size], offered[:, :size]
        ways[f"principal {size}"] = asked @ axes[:, :size], offered @ axes[:, :size]
    return ways


def measure(*, seed: int, cross_encoder: str | None, tested: int | None) -> Run:
    test = in_article_order(pairs_or_stand_in().test, tested)
    queries, passages, _ = collection(test)
    minilm, small = embedder_or_stand_in()[1], Embedder(*minibert.load("bert-small"))
    index, seconds = timed(Index, passages, minilm)
    run: Run = {"queries": len(queries), "passages": len(passages), "seconds to index": seconds}
    rankers: dict[str, Ranker] = {
        "BM25": partial(_bm25, index),
        "MiniLM": index.scores,
        "MiniLM hybrid": partial(index.scores, hybrid=True),
    }
    for name, ranker in rankers.items():
        run |= fold_scores(ranker(queries), test, f"{name} ")
    for name, vectors in _smaller(minilm.embed(queries), index.vectors).items():
        asked, offered = (F.normalize(it, dim=1) for it in vectors)
        run[f"{name} ndcg"] = fold_scores(asked @ offered.T, test)["ndcg"]
    if cross_encoder:
        rankers["cross-encoder"] = partial(_reranked, index, load_tuned(cross_encoder))
        with mixed_precision():  # for its scores alone: it is timed in float32
            run |= fold_scores(rankers["cross-encoder"](queries), test, "cross-encoder ")
        with patch.dict("os.environ", MINIBERT_PRECISION="float32"):  # so that it takes int8
            rounded, run["seconds to index, int8 weights"] = timed(Index, passages, minilm.faster())
        run["int8 weights ndcg"] = fold_scores(rounded.scores(queries), test)["ndcg"]
    ours = Index(passages, small)  # training would not change its speed
    rankers |= {"ours": ours.scores, "our hybrid": partial(ours.scores, hybrid=True)}
    rankers["ours, late"] = LateIndex(passages, small).scores
    return run | {f"{name} seconds": _seconds(it, queries) for name, it in rankers.items()}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"tested": None},
    conditions={"all": {"cross_encoder": "cross-encoder/ms-marco-MiniLM-L6-v2"}},
    quick={"cross_encoder": None, "tested": 12},
    checkpoints=["bert-small"],
)
