"""What the sweeps that pre-train a model share."""

from collections.abc import Callable
from typing import Any

from torch import nn

from minibert.objectives import Batch, Losses
from minibert.training import parameter_groups, train, trapezoid

Batches = Callable[[int], Batch]  # by the number of the step
Loss = Callable[[Any, Batch], Losses]


def pretrain(
    model: nn.Module, batch: Batches, loss: Loss, *, rate: float, steps: int, muon: bool = False
) -> None:
    """As `minibert pretrain` trains, with nothing shown or saved."""
    groups = parameter_groups(model, rate, muon=muon)
    for _ in train(model, groups, trapezoid, batch, loss, steps=steps):
        pass


def without_next_sentence(loss: Loss) -> Loss:
    return lambda model, batch: {"token": loss(model, batch)["token"]}
