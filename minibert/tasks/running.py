"""A run of `minibert finetune`: saving as it goes, stopping on a signal, and going on later."""

import hashlib
import json
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from tqdm import tqdm

from minibert.checkpoints.loading import reading
from minibert.errors import MinibertError
from minibert.tasks.storing import FORMAT
from minibert.training import Step
from minibert.training.guards import SaveTimer, signals_noted
from minibert.training.record import RESUME
from minibert.utils.folders import write_file, write_json

REPORT, RESUME_FORMAT = "report.json", 1
BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

Json = dict[str, Any]


def run_tuning(
    out: Path,
    task: Any,
    settings: Json,
    *,
    shape: str,
    backbone: str,
    tune: Callable[..., Any],
    results: Callable[[Any], Json],
    write: Callable[[Any, Path], None],
    resume: bool,
) -> Json:
    """A report with the `results` of the model that `tune` makes and that `write` saves.

    `task` is a Task or a PairTask, and `backbone` the checksum of the model before tuning.
    After Ctrl-C or SIGTERM the model so far is saved, and the report has "stopped" and no scores.
    """
    examples = hashlib.sha256(ascii(vars(task) | {"name": ""}).encode()).hexdigest()
    settings = settings | {"examples": examples, "backbone": backbone}
    if resume and (finished := _finished(out, settings)):
        return finished
    report = {"format": FORMAT, "task": task.name, "shape": shape, "settings": settings}
    sizes = {"train": len(task.train), "dev": len(task.dev), "test": len(task.test)}
    restore = partial(_restore_tuning, out) if (out / RESUME).exists() else None
    run = _TuningRun(out, settings)
    with signals_noted(lambda _: run.interruptible) as run.noted:
        try:
            print(f"{task}.", file=sys.stderr)
            with tqdm(total=1.0, bar_format=BAR, mininterval=1, delay=0.1) as run.bar:
                run.tuned = tune(watch=run.watch, resume=restore)
            run.interruptible = True
            report |= {"examples": sizes | {"left_out": task.left_out}} | results(run.tuned)
            run.interruptible = False
        except KeyboardInterrupt:
            run.interruptible = False
            if run.tuned is None or not run.noted:
                raise
            report["stopped"] = {"steps": run.steps, "signal": run.noted[0]}
        write(run.tuned, out)
        write_json(out / REPORT, report)
        if "stopped" not in report:
            (out / RESUME).unlink(missing_ok=True)
    return report


def _finished(out: Path, settings: Json) -> Json | None:
    """The report of a run that has ended. One that was begun must have had these `settings`."""
    if all(path.suffix == ".partial" for path in out.iterdir()):
        return None
    report = None
    if (out / REPORT).is_file() and not (out / RESUME).exists():
        with reading(out, out / REPORT) as path:
            report = json.loads(path.read_bytes())
    report = report if report and "intervals" in report else None
    earlier = (report or _read_tuning(out))["settings"]
    for name, value in settings.items():
        if earlier.get(name) != value:
            others = {"examples": "other examples", "backbone": "another model of that name"}
            was = others.get(name, f"the {name} {earlier.get(name)}")
            raise MinibertError(
                f"The run in {out} was started with {was}. Give the same command as then, with "
                "--resume, or choose another --out for a new run."
            )
    return report


class _TuningRun:
    """A signal ends the step first, and cannot break off a save."""

    noted: list[int]
    bar: tqdm

    def __init__(self, out: Path, settings: Json) -> None:
        self.out, self.settings = out, settings
        self.tuned: Any = None
        self.steps, self.interruptible, self.saves = 0, True, SaveTimer()

    def watch(self, tuned: Any, step: Step) -> None:
        self.interruptible = False
        if not math.isfinite(step.losses["task"]):
            (self.out / RESUME).unlink(missing_ok=True)  # it would only fail again
            raise MinibertError("The loss is no longer a number. Try a lower --rate.")
        self.tuned, self.steps = tuned, step.number
        if (stopping := bool(self.noted)) or step.progress == 1 or self.saves.is_due():
            with self.saves.timed():
                _save_tuning(self.out, self.settings, tuned, step)
        if stopping:
            raise KeyboardInterrupt
        self.bar.update(step.progress - self.bar.n)


def _save_tuning(folder: Path, settings: Json, tuned: Any, step: Step) -> None:
    """All in one file, so that each save is whole."""
    tensors = step.state() | {"random": torch.get_rng_state()}  # for dropout
    for kind, weights in (("model", tuned.state_dict()), ("best", tuned.best_weights)):
        tensors |= {f"{kind}.{name}": weight for name, weight in weights.items()}
    stored = {"format": RESUME_FORMAT, "settings": settings, "dev_scores": tuned.dev_scores}
    stored |= {"steps": step.number, "seconds": step.seconds, "progress": step.progress}
    copies = {name: x.to("cpu", copy=True).contiguous() for name, x in tensors.items()}
    write_file(folder / RESUME, safetensors.torch.save(copies, {"tuning": json.dumps(stored)}))


def _read_tuning(folder: Path) -> Json:
    try:
        with safetensors.safe_open(folder / RESUME, "pt") as file:
            stored = json.loads(file.metadata()["tuning"])
        if stored["format"] > RESUME_FORMAT:
            raise MinibertError(f"A newer minibert made the run in {folder}. Upgrade minibert.")
        return stored
    except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        raise MinibertError(
            f"{folder} holds no fine-tuning that can be resumed: its {RESUME} is missing or "
            "damaged. Nothing was changed. Choose another --out."
        ) from error


def _restore_tuning(folder: Path, tuned: Any) -> Step:
    # Read and not mapped, because Windows cannot replace a mapped file.
    stored, state = _read_tuning(folder), safetensors.torch.load((folder / RESUME).read_bytes())
    names = list(tuned.state_dict())
    tuned.load_state_dict({name: state.pop(f"model.{name}") for name in names})
    tuned.best_weights = {n: state.pop(f"best.{n}") for n in names if f"best.{n}" in state}
    tuned.dev_scores = stored["dev_scores"]
    torch.set_rng_state(state.pop("random"))
    return Step(stored["steps"], stored["seconds"], stored["progress"], {}, lambda: state)
