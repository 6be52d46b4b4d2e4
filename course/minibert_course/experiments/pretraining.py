"""What the sweeps that pre-train a model share."""

from collections.abc import Callable
from typing import Any

from torch import nn

from minibert.objectives import Batch, Losses
from minibert.training import Pretraining, parameter_groups, train, trapezoid

Loss = Callable[[Any, Batch], Losses]


def pretrain(
    model: nn.Module,
    text: Pretraining,
    *,
    rate: float,
    steps: int,
    muon: bool = False,
    loss: Loss | None = None,
) -> None:
    """As `minibert pretrain` trains, with nothing shown or saved."""
    groups = parameter_groups(model, rate, muon=muon)
    for _ in train(model, groups, trapezoid, text.batch, loss or text.loss, steps=steps):
        pass


def without_next_sentence(loss: Loss) -> Loss:
    return lambda model, batch: {"token": loss(model, batch)["token"]}
