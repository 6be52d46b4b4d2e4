"""Using a model or random numbers for a while, and leaving them as they were found."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from minibert.utils.devices import CPU


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Dropout is off inside the block, even in the middle of training."""
    was_training = model.training
    try:
        model.eval()
        yield
    finally:
        model.train(was_training)


@contextmanager
def seeded(seed: int, *, device: torch.device = CPU) -> Iterator[None]:
    """New weights and dropout follow `seed`, and the caller's random numbers are not disturbed."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield
