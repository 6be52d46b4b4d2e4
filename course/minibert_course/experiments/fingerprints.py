"""A sweep's fingerprint: a few tiny runs, whose numbers move when its code's results do."""

import io
import json
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from minibert.utils.modes import seeded
from minibert_course.data import stand_ins

# Processors round differently, and some measures are stored to three decimals.
RELATIVE, ABSOLUTE = 2e-4, 1.5e-3

Fingerprint = list[dict[str, Any]]  # for each run, its "settings" and what it "measured"


def take(measure: Callable[..., Any], runs: Sequence[Mapping[str, Any]]) -> Fingerprint:
    """Run `measure` once with each of the settings in `runs`. Timings are left out."""
    fingerprint = []
    with _same_on_every_machine():
        for settings in runs:
            with seeded(0), _training_watched() as training:
                measured = measure(seed=0, **settings)
            kept = {name: value for name, value in measured.items() if "seconds" not in name}
            fingerprint.append({"settings": dict(settings), "measured": kept | training})
    return json.loads(json.dumps(fingerprint))


def differences(measure: Callable[..., Any], stored: Fingerprint) -> list[str]:
    """Repeat the runs of `stored`, and give a line for each measure that comes out otherwise."""
    repeated = take(measure, [run["settings"] for run in stored])
    pairs = [(a["measured"], b["measured"]) for a, b in zip(stored, repeated, strict=True)]
    return [
        f"run {number}, {name}: was {then.get(name)}, is {now.get(name)}"
        for number, (then, now) in enumerate(pairs, start=1)
        for name in then | now
        if not _agree(then.get(name), now.get(name))
    ]


def _agree(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_agree(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(_agree, a, b))
    if isinstance(a, float) and isinstance(b, float):
        both_nan = math.isnan(a) and math.isnan(b)
        return both_nan or math.isclose(a, b, rel_tol=RELATIVE, abs_tol=ABSOLUTE)
    return a == b


@contextmanager
def _training_watched() -> Iterator[dict[str, list[float]]]:
    """Gains two sums for each optimizer, since a few steps seldom change an accuracy."""
    starts: dict[torch.optim.Optimizer, dict[torch.Tensor, torch.Tensor]] = {}

    def remember(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        # Where L-BFGS stops depends on rounding.
        if optimizer not in starts and not isinstance(optimizer, torch.optim.LBFGS):
            weights = (p for group in optimizer.param_groups for p in group["params"])
            starts[optimizer] = {p: p.detach().clone() for p in weights}

    def size(tensors: Iterator[torch.Tensor | None]) -> float:
        return sum(float(x.detach().double().abs().sum()) for x in tensors if x is not None)

    sums: dict[str, list[float]] = {}
    with register_optimizer_step_pre_hook(remember):
        yield sums
    sums["weights moved"] = [size(p - was for p, was in it.items()) for it in starts.values()]
    sums["last gradients"] = [size(p.grad for p in it) for it in starts.values()]


@contextmanager
def _same_on_every_machine() -> Iterator[None]:
    """One thread, float32, the stand-in data, and nothing that earlier code left in a cache."""
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        stack.enter_context(patch.object(stand_ins, "DOWNLOADS", False))
        stack.enter_context(redirect_stdout(io.StringIO()))  # the stand-ins announce themselves
        folder = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        settings = {"MINIBERT_CACHE": folder, "MINIBERT_PRECISION": "float32"}
        stack.enter_context(patch.dict(os.environ, settings))
        _clear_caches()
        stack.callback(_clear_caches)  # or a recorded run would be given the stand-ins
        yield


def _clear_caches() -> None:
    ours = ("minibert_course.data", "minibert_course.experiments")
    for module in [module for name, module in [*sys.modules.items()] if name.startswith(ours)]:
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()
