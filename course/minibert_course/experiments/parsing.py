"""A parser that may read nothing but attention weights (Clark et al. 2019, section 5)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from minibert.utils.cross_entropy import IGNORE

STEPS, PENALTY = 60, 1e-4

Parsed = tuple[Float[Tensor, "maps words words"], Sequence[int | None]]  # and each word's head


def parsing_probe(train: Sequence[Parsed], test: Sequence[Parsed]) -> float:
    """The share of the test's words, roots aside, whose head the probe finds.

    It learns two numbers for each map a: word i's head is j with a probability in proportion to
    exp(Σ w·a[i, j] + u·a[j, i]). This is the paper's attention-only probe, without word vectors.
    """
    weights = torch.zeros(2, len(train[0][0]), requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=STEPS, line_search_fn="strong_wolfe")

    def scored(maps: Tensor, heads: Sequence[int | None]) -> tuple[Tensor, Tensor]:
        looks, is_looked_at = torch.tensordot(weights, maps, dims=1)
        logits = (looks + is_looked_at.T).masked_fill(torch.eye(len(heads)).bool(), -1e9)
        return logits, torch.tensor([IGNORE if head is None else head for head in heads])

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = sum(F.cross_entropy(*scored(*sentence), reduction="sum") for sentence in train)
        mean = total / sum(len(heads) for _, heads in train) + PENALTY * weights.square().sum()
        mean.backward()
        return mean

    optimizer.step(loss)
    with torch.no_grad():
        pairs = [scored(*sentence) for sentence in test]
    right = torch.cat([(logits.argmax(dim=1) == gold)[gold != IGNORE] for logits, gold in pairs])
    return float(right.float().mean())
