"""The likeliest tags that spell whole entities. Word by word, a tagger may say O and then I-LOC."""

from collections.abc import Sequence
from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor

from minibert.tasks.metrics import Tags, entities, has_entities

OPEN, CONTINUING, CLOSING = "BIM", "IMEL", "EL"
PENALTY = 1e4  # finite, so that some path always wins


def marks_beginnings(rows: Sequence[Tags]) -> bool:
    """Whether these are tags of a scheme in which I- begins no entity. In IOB1 it usually does."""
    if not has_entities(rows):
        return False
    first_tags = [tags[start] for tags in rows for _, start, _ in entities(tags)]
    return 2 * sum(tag[0] in CONTINUING for tag in first_tags) < len(first_tags)


def best_valid_tags(scores: Float[Tensor, "words labels"], labels: Sequence[str]) -> list[int]:
    """The Viterbi algorithm: for each word and label, keep only the best path that ends there."""
    penalties = _penalties((*labels, "O"))  # a sentence begins and ends outside any entity
    best, came_from = scores[0] - penalties[-1, :-1], []
    for row in scores[1:]:
        best, previous = (best[:, None] - penalties[:-1, :-1]).max(dim=0)
        best = best + row
        came_from.append(previous)
    path = [int((best - penalties[:-1, -1]).argmax())]
    for previous in reversed(came_from):
        path.append(int(previous[path[-1]]))
    return path[::-1]


@cache
def _penalties(labels: tuple[str, ...]) -> Float[Tensor, "before after"]:
    must_close = any(label[0] in CLOSING for label in labels)

    def may_follow(before: str, after: str) -> bool:
        if after[0] in CONTINUING:
            return before[0] in OPEN and before[1:] == after[1:]
        return not (must_close and before[0] in OPEN)

    return PENALTY * torch.tensor([[not may_follow(a, b) for b in labels] for a in labels])
