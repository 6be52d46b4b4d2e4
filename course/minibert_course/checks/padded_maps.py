"""Random attention maps of padded batches, for the checks of units 10 and 11."""

from collections.abc import Iterator

import torch
from torch import Tensor

from .trial import Trial, axes_of_one


def right_padded(trial: Trial, batch: int, length: int) -> Tensor:
    """An attention mask. Row 0 has one padded position, row 1 has none, and row 2 is mostly so."""
    lengths = [length - 1, length, 2, *trial.random.choices(range(3, length), k=batch - 3)]
    return (torch.arange(length) < torch.tensor(lengths[:batch])[:, None]).long()


def random_maps(real: Tensor, heads: int) -> Tensor:
    batch, length = real.shape
    scores = 2 * torch.randn(batch, heads, length, length)
    return scores.masked_fill(real[:, None, None] == 0, -torch.inf).softmax(dim=-1)


def edge_batches(trial: Trial) -> Iterator[tuple[str, Tensor, int]]:
    """How to name the case in `edge_case`, an attention mask, and a number of heads."""
    heads, batch, length = sorted(trial.sizes(3, least=3))
    real = right_padded(trial, batch, length)
    yield "With padding on the left", real.flip(1), heads
    yield "With padding in the middle", real.roll(-1, dims=1), heads
    short = real.clone()
    short[0, 1:] = 0
    yield "With a text of one token", short, heads
    for when, (texts, count) in axes_of_one(batch=batch, heads=heads):
        yield when, real[:texts].clone(), count
    yield "With length = 1", real[:, :1].clone(), heads
