"""The one training loop. It knows no architecture and no task, and it prints and saves nothing."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from minibert.errors import MinibertError
from minibert.objectives import Batch, Losses, label_count
from minibert.training import parallel
from minibert.training.optimizer import Optimizer, restore, state_of
from minibert.utils.devices import autocast, device_of, find_precision, send_batch


@dataclass(frozen=True)
class Step:
    """A run after one update. With the weights, it is all that `resume` needs."""

    number: int  #: updates so far
    seconds: float  #: since the first update ended: compiling and warming up are not counted
    progress: float  #: from 0 to 1
    losses: dict[str, Tensor]  #: means over this step's batch
    state: Callable[[], dict[str, Tensor]]  #: the optimizer's memory; ask before the next step


def train(
    model: nn.Module,
    groups: list[dict[str, Any]],
    schedule: Callable[[float], float],
    batch: Callable[[int], Batch],
    loss: Callable[[Any, Batch], Losses],
    *,
    steps: int | None = None,
    minutes: float | None = None,
    precision: torch.dtype | None = None,
    accumulate: int = 1,
    resume: Step | None = None,
) -> Iterator[Step]:
    """Train `model` for `steps` or `minutes` (else a MinibertError), yielding after each update.

    It lowers `loss(model, batch(step))`, at each of the `groups`' "lr" times `schedule(progress)`.
    `precision` suits the hardware unless given. `accumulate` runs each batch in that many parts.
    `resume` is a Step to go on from. Progress bars, plots and saving belong in the caller's loop.
    """
    if (steps is None) == (minutes is None) or not (steps or minutes or 0) > 0:
        raise MinibertError("Say how long to train: either steps or minutes, above zero.")
    device = device_of(model)
    precision = precision or find_precision(device)
    optimizer = Optimizer(groups)
    scaler = torch.GradScaler(device.type, enabled=precision == torch.float16)
    step = resume or Step(number=0, seconds=0.0, progress=0.0, losses={}, state=dict)
    restore(optimizer, scaler, step.state())
    started = None
    while step.progress < 1:
        model.train()
        for group, peak in zip(optimizer.param_groups, groups, strict=True):
            group["lr"] = peak["lr"] * schedule(step.progress)

        whole = send_batch(batch(step.number), device)
        means: dict[str, Tensor] = {}
        optimizer.zero_grad()
        for part in parallel.my_parts(whole, accumulate):
            with autocast(device, precision):
                losses = loss(model, part)
            shares = {  # of the whole batch's mean, so that the parts' gradients just add up
                name: total / (count if part is whole else label_count(whole, name)).clamp(min=1)
                for name, (total, count) in losses.items()
            }
            scaler.scale(torch.stack([*shares.values()]).sum()).backward()
            means = {name: means.get(name, 0) + share.detach() for name, share in shares.items()}
        gradients = [p.grad for p in model.parameters() if p.grad is not None]
        parallel.add_up([*gradients, *means.values()])

        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=1.0)
        scaler.step(optimizer)
        scaler.update()

        started = time.perf_counter() - step.seconds if started is None else started
        number, seconds = step.number + 1, parallel.largest(time.perf_counter() - started)
        progress = min(1.0, seconds / (60 * minutes) if minutes else number / (steps or 1))
        step = Step(number, seconds, progress, means, partial(state_of, optimizer, scaler))
        yield step


def trapezoid(progress: float, *, warm_up: float = 0.05, decay: float = 0.5) -> float:
    """The share of the peak rate at `progress`: rise over `warm_up`, hold, fall over `decay`."""
    rising = 0.01 + progress / warm_up if warm_up else 1.0  # not zero, so that step 0 counts
    falling = (1 - progress) / decay if decay else 1.0
    return min(1.0, rising, falling)
