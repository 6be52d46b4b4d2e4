"""What lesson 16's sweeps share: late interaction, and scores by fold."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from minibert.retrieval import Embedder, Pair, collection, ranking_scores
from minibert_course.experiments.intervals import FOLDS

PASSAGES_AT_ONCE, QUERIES_AT_ONCE = 64, 64

Tokens = tuple[Tensor, Tensor]  # as `Embedder.token_vectors` gives them


def late_scores(queries: Tokens, passages: Tokens) -> Tensor:
    """The mean over a query's tokens of each one's best cosine with a token of the passage."""
    (asked, is_asked), (offered, is_offered) = queries, passages
    with torch.autocast(asked.device.type, enabled=False):
        cosines = torch.einsum("qiw,pjw->qipj", asked, offered)
    best = (cosines - 2 * ~is_offered).amax(dim=-1)  # padding is a zero vector, and must not win
    return best.sum(dim=1) / is_asked.sum(dim=1, keepdim=True)


class LateIndex:
    """A vector for every token, in groups of passages of like length."""

    @torch.no_grad()
    def __init__(self, passages: Sequence[str], embedder: Embedder) -> None:
        order = torch.tensor([len(row.ids) for row in embedder.rows(passages)]).argsort(stable=True)
        self.embedder, self.places = embedder, order.argsort()
        self.groups = [
            embedder.token_vectors([passages[index] for index in some])
            for some in order.split(PASSAGES_AT_ONCE)
        ]

    @torch.no_grad()
    def scores(self, queries: Sequence[str]) -> Tensor:
        order, rows = torch.tensor([*map(len, queries)]).argsort(stable=True), []
        for some in order.split(QUERIES_AT_ONCE):
            asked = self.embedder.token_vectors([queries[index] for index in some])
            rows.append(torch.cat([late_scores(asked, group) for group in self.groups], dim=1))
        return torch.cat(rows)[order.argsort()][:, self.places]


def in_article_order(pairs: Sequence[Pair], count: int | None) -> list[Pair]:
    """So that a fold of neighbouring questions holds whole articles, which vary as one."""
    return sorted(pairs, key=lambda pair: pair.document or "")[:count]


def fold_scores(scores: Tensor, pairs: Sequence[Pair], prefix: str = "") -> dict[str, list[float]]:
    each = ranking_scores(scores, collection(pairs).relevant)
    return {
        prefix + measure: [
            round(float(it.mean()), 2) for it in np.array_split(x, min(FOLDS, len(x)))
        ]
        for measure, x in each.items()
    }
