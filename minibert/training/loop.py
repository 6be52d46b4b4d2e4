"""The one training loop. It knows no architecture and no task, and it prints and saves nothing."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from minibert.errors import MinibertError
from minibert.objectives import Batch, Losses


@dataclass(frozen=True)
class Step:
    """The state of a run after one update."""

    number: int  # updates so far
    seconds: float  # spent in updates; what the caller does between them is not counted
    progress: float  # from 0 to 1
    losses: dict[str, Tensor]  # means over this step's batch


def train(
    model: nn.Module,
    groups: list[dict[str, Any]],
    schedule: Callable[[float], float],
    batch: Callable[[int], Batch],
    loss: Callable[[Any, Batch], Losses],
    *,
    steps: int | None = None,
    minutes: float | None = None,
) -> Iterator[Step]:
    """Train with AdamW for `steps` or for `minutes`, yielding after each update.

    Each group's "lr" is its peak rate, and `schedule(progress)` is the share of it to use.
    Progress bars, plots and saving belong in the caller's `for step in train(...)`.
    """
    if (steps is None) == (minutes is None) or not (steps or minutes or 0) > 0:
        raise MinibertError("Say how long to train: either steps or minutes, above zero.")
    optimizer = torch.optim.AdamW([dict(group) for group in groups], betas=(0.9, 0.98), fused=True)
    device = next(model.parameters()).device
    seconds = progress = 0.0
    for step in itertools.count():
        started = time.perf_counter()
        model.train()
        for group, peak in zip(optimizer.param_groups, groups, strict=True):
            group["lr"] = peak["lr"] * schedule(progress)

        inputs = {name: tensor.to(device) for name, tensor in batch(step).items()}
        means = {name: total / n.clamp(min=1) for name, (total, n) in loss(model, inputs).items()}
        optimizer.zero_grad()
        torch.stack(list(means.values())).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
        optimizer.step()

        seconds += time.perf_counter() - started
        progress = min(1.0, seconds / (60 * minutes) if minutes else (step + 1) / (steps or 1))
        yield Step(step + 1, seconds, progress, {name: x.detach() for name, x in means.items()})
        if progress == 1.0:
            return


def parameter_groups(model: nn.Module, rate: float) -> list[dict[str, Any]]:
    """BERT's weight decay of 0.01 for matrices, and none for biases and LayerNorm."""
    parameters = list(model.parameters())
    return [
        {"params": [p for p in parameters if p.dim() > 1], "lr": rate, "weight_decay": 0.01},
        {"params": [p for p in parameters if p.dim() <= 1], "lr": rate, "weight_decay": 0.0},
    ]


def trapezoid(progress: float, *, warm_up: float = 0.05, decay: float = 0.5) -> float:
    """Rise over the first `warm_up` of the run, hold, and fall to zero over the last `decay`."""
    rising = 0.01 + progress / warm_up if warm_up else 1.0  # not zero, so that step 0 counts
    falling = (1 - progress) / decay if decay else 1.0
    return min(1.0, rising, falling)
