"""A pre-training run's settings and history, and the folder in which it is kept.

resume.safetensors holds all that is needed to go on, so one replaced file is one whole save. The
checkpoint and run.json beside it follow it, and it is deleted once run.json says "finished".
"""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from matplotlib.figure import Figure
from torch import Tensor

from minibert.architectures import Model
from minibert.checkpoints.loading import write_checkpoint
from minibert.errors import MinibertError
from minibert.tokenizer import Tokenizer
from minibert.training.loop import Step
from minibert.utils.folders import write_file, write_json

FORMAT = 2
RESUME, RECORD = "resume.safetensors", "run.json"
Curve = list[tuple[int, float]]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What decides a run's result, and so cannot change when it is resumed."""

    arch: str
    corpus: list[str]
    column: str
    minutes: float | None
    steps: int | None
    layers: int
    width: int
    heads: int
    vocab: int
    batch_size: int
    length: int
    short_length: int | None
    mask_rate: float | None
    rate: float
    muon: bool
    seed: int
    # A run in format 1 has none of these.
    code: str | None = None
    head_start: bool = True
    bert_recipe: bool = False  # recipe.py's start, groups and schedule


@dataclass(kw_only=True)
class Record:
    """The content of run.json. Curves are (step, value); `training` is a mean between entries."""

    settings: Settings
    corpus_checksum: str
    hardware: list[str] = field(default_factory=list)
    steps: int = 0
    seconds: float = 0.0
    progress: float = 0.0
    finished: bool = False
    baselines: dict[str, float] = field(default_factory=dict)
    held_out: Curve = field(default_factory=list)
    training: Curve = field(default_factory=list)
    sentiment: Curve = field(default_factory=list)
    next_sentence: float | None = None  # the percentage of held-out pairs
    source: str | None = None  # of --code. Only the resume file holds it: model.py is its copy

    def stored(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(replace(self, source=None))}


def read_record(folder: Path) -> Record | None:
    """The run in `folder` as it was last saved whole, or None if nothing was saved there yet."""
    if not folder.is_dir() or all(path.suffix == ".partial" for path in folder.iterdir()):
        return None
    try:
        stored = json.loads((folder / RECORD).read_bytes()) if (folder / RECORD).exists() else {}
        if not stored.get("finished"):
            with safetensors.safe_open(folder / RESUME, "pt") as file:
                stored = json.loads(file.metadata()["record"])
        if stored.pop("format") > FORMAT:
            raise MinibertError(f"A newer minibert made the run in {folder}. Upgrade minibert.")
        return Record(**stored | {"settings": Settings(**stored["settings"])})
    except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        raise MinibertError(
            f"{folder} holds no run that can be resumed: its {RESUME} or {RECORD} is missing or "
            "damaged. Nothing was changed. Choose another --out."
        ) from error


def save_run(folder: Path, record: Record, model: Model, tokenizer: Tokenizer, step: Step) -> None:
    weights = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    tensors = {
        name: x.to("cpu", copy=True).contiguous() for name, x in (weights | step.state()).items()
    }
    buffers = {f"model.{name}" for name, _ in model.named_buffers()}  # a mask may hold infinities
    if not all(tensors[name].isfinite().all() for name in tensors.keys() - buffers):
        raise FloatingPointError
    metadata = {"record": json.dumps(record.stored() | {"source": record.source})}
    write_file(folder / RESUME, safetensors.torch.save(tensors, metadata))
    write_checkpoint(model, tokenizer, folder)
    write_json(folder / RECORD, record.stored())


def load_run(folder: Path, record: Record, model: Model) -> Step:
    """Put the saved weights into `model`, and give the step to go on from."""
    # Read and not mapped, because Windows cannot replace a mapped file.
    state: dict[str, Tensor] = safetensors.torch.load((folder / RESUME).read_bytes())
    model.load_state_dict({name: state.pop(f"model.{name}") for name in model.state_dict()})
    return Step(record.steps, record.seconds, record.progress, {}, lambda: state)


def loss_plot(record: Record) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*torch.tensor(record.training).view(-1, 2).T, color="0.7", label="training batches")
    axes.plot(*zip(*record.held_out, strict=True), "o-", label="held-out text")
    for (name, loss), dashes in zip(record.baselines.items(), ("--", ":"), strict=True):
        axes.axhline(loss, color="black", linestyle=dashes, label=f"baseline: {name}")
    axes.set(xlabel="step", ylabel="loss (nats per predicted token)")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize="small")
    return figure
