"""A training run in a notebook: a live loss curve, and a model that is kept whatever happens."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from IPython.display import Image, display

import minibert
from minibert.training import Pretraining
from minibert_course import workspace
from minibert_course.views.messages import PlainMessage
from minibert_course.views.plots import lines_figure
from minibert_course.views.style import png

SECONDS_BETWEEN_DRAWINGS = 10
STEPS_PER_POINT = 10


class Stopped(PlainMessage):
    """Ends the cell, so that the cells queued after it do not start."""


class _LiveCurve:
    def __init__(self, model: Any, task: Pretraining) -> None:
        self.model, self.task = model, task
        self.baselines = {f"baseline: {name}": loss for name, loss in task.baselines().items()}
        self.losses: list[float] = []
        self.unread: list[torch.Tensor] = []  # reading each at once would wait for a GPU
        self.held_out: dict[int, float] = {}
        self.handle = display(self._picture(), display_id=True)

    def log(self, loss: Any) -> None:
        self.unread.append(torch.as_tensor(loss).detach())
        if time.monotonic() - self.drawn > SECONDS_BETWEEN_DRAWINGS:
            self.read_losses()
            self.redraw()

    def read_losses(self) -> None:
        unread, self.unread = self.unread, []
        for loss in map(float, unread):
            self.losses.append(loss)
            if not math.isfinite(loss):
                raise Stopped(
                    f"The loss is {loss} at step {len(self.losses)}. Nothing was saved. "
                    "Try a lower rate."
                )

    def redraw(self) -> None:
        picture = self._picture()
        if self.handle:
            self.handle.update(picture)

    def _picture(self) -> Image:
        done = len(self.losses)
        self.held_out[done] = self.task.held_out_loss(self.model)
        ends = range(STEPS_PER_POINT, done + 1, STEPS_PER_POINT)
        lines = {
            "training batches": (
                ends,
                [mean(self.losses[end - STEPS_PER_POINT : end]) for end in ends],
            ),
            "held-out text": (list(self.held_out), list(self.held_out.values())),
        }
        figure = lines_figure(lines, xlabel="step", ylabel="loss (nats)", baselines=self.baselines)
        status = f"After {done:,} steps the held-out loss is {self.held_out[done]:.2f}"
        figure.axes[0].set_title(status)
        self.drawn = time.monotonic()
        return Image(png(figure), alt=f"Loss against step. {status}.")


@contextmanager
def training_run(
    model: Any, task: Pretraining, *, name: str = "my-bert"
) -> Iterator[Callable[[Any], None]]:
    """Gives a function to call with each step's loss, which keeps the curve up to date.

    When the block ends, or is interrupted, the model is saved as models/`name`. An earlier model
    of that name is kept beside it.
    """
    curve = _LiveCurve(model, task)
    try:
        yield curve.log
    except KeyboardInterrupt:
        curve.read_losses()
        kept = _keep(model.eval(), task, name) if curve.losses else "There was nothing to save."
        raise Stopped(f"You stopped training after {len(curve.losses):,} steps. {kept}") from None
    curve.read_losses()
    print(_keep(model.eval(), task, name))
    curve.redraw()


def my_model(*, name: str = "my-bert") -> Path | None:
    """The folder of the student's own model, if they have trained one."""
    folder = workspace.folder("models") / name
    return folder if folder.is_dir() else None


def _keep(model: Any, task: Pretraining, name: str) -> str:
    models = workspace.folder("models")
    models.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=models, prefix=".") as scratch:
        minibert.save(model, task.corpus.tokenizer, Path(scratch, name))
        old = workspace.set_aside(models / name)  # only once the new one is safely on disk
        Path(scratch, name).rename(models / name)
    return f"Saved as models/{name}." + (
        f" The one before is now models/{old.name}." if old else ""
    )
