"""What `minibert pretrain` puts around the loop: progress, held-out scores, Ctrl-C and saving."""

import math
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from tqdm import tqdm

from minibert.architectures import Model, architecture
from minibert.checkpoints import write_checkpoint
from minibert.data.documents import default_documents, read_documents
from minibert.errors import MinibertError
from minibert.folders import new_folder, write_json
from minibert.training.loop import Step, parameter_groups, train, trapezoid
from minibert.training.pretraining import Pretraining, find_device, prepare

FORMAT = 1
EVALUATIONS = 10


@dataclass(frozen=True, kw_only=True)
class Settings:
    arch: str
    corpus: list[str]
    minutes: float | None
    steps: int | None
    layers: int
    width: int
    heads: int
    vocab: int
    batch_size: int
    length: int
    rate: float
    seed: int
    device: str | None


@dataclass
class History:
    """Losses are (step, nats per token). `training` is averaged between its entries."""

    baselines: dict[str, float]
    held_out: list[tuple[int, float]]
    training: list[tuple[int, float]] = field(default_factory=list)
    steps: int = 0
    seconds: float = 0.0
    interrupted: bool = False


def pretrain(settings: Settings, out: Path) -> History:
    """Train a new model and leave it in `out`, with run.json and loss.png. Ctrl-C saves early."""
    shape: dict[str, Any] = {
        "layers": settings.layers,
        "width": settings.width,
        "heads": settings.heads,
    }
    # Whatever can be refused is refused before the slow part begins.
    architecture(settings.arch).config(vocab_size=settings.vocab, **shape)
    device = find_device(name=settings.device)
    with new_folder(out) as draft:
        documents = read_documents(settings.corpus) if settings.corpus else default_documents()
        print("Learning a vocabulary and tokenizing the text...", file=sys.stderr)
        corpus = prepare(documents, arch=settings.arch, vocab_size=settings.vocab)
        del documents
        task = Pretraining(
            corpus, batch_size=settings.batch_size, length=settings.length, seed=settings.seed
        )
        model = task.new_model(**shape).to(device)
        size = sum(parameter.numel() for parameter in model.parameters())
        print(
            f"Training {size:,} parameters on {len(corpus.train.tokens):,} tokens, on {device}.",
            file=sys.stderr,
        )
        groups = parameter_groups(model, settings.rate)
        budget: dict[str, Any] = {"steps": settings.steps, "minutes": settings.minutes}
        steps = train(model, groups, trapezoid, task.batch, task.loss, **budget)
        history = _follow(steps, task, model)
        write_checkpoint(model, corpus.tokenizer, draft)
        ran_on = {"device": str(device), "threads": torch.get_num_threads()}
        record = {"format": FORMAT, "settings": asdict(settings), **ran_on, **asdict(history)}
        write_json(draft / "run.json", record)
        _plot(history).savefig(draft / "loss.png", dpi=120)
    return history


def _follow(steps: Iterator[Step], task: Pretraining, model: Model) -> History:
    history = History(task.baselines(), held_out=[(0, task.held_out_loss(model))])
    recent: list[float] = []
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    try:
        with tqdm(total=1.0, bar_format=layout, mininterval=1) as bar:
            for step in steps:
                history.steps, history.seconds = step.number, step.seconds
                recent.append(float(step.losses["token"]))
                if not math.isfinite(recent[-1]):
                    raise MinibertError(
                        f"The loss stopped being a number at step {step.number}. Lower --rate."
                    )
                if step.progress * 100 >= len(history.training) + 1:
                    history.training.append((step.number, sum(recent) / len(recent)))
                    recent.clear()
                if step.progress * EVALUATIONS >= len(history.held_out):
                    history.held_out.append((step.number, task.held_out_loss(model)))
                latest = f"step {step.number}, held-out loss {history.held_out[-1][1]:.2f}"
                bar.set_postfix_str(latest, refresh=False)
                bar.update(step.progress - bar.n)
    except KeyboardInterrupt:
        history.interrupted = True
    if history.held_out[-1][0] != history.steps:
        history.held_out.append((history.steps, task.held_out_loss(model)))
    return history


def _plot(history: History) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    if history.training:
        axes.plot(*zip(*history.training, strict=True), color="0.7", label="training batches")
    axes.plot(*zip(*history.held_out, strict=True), "o-", label="held-out text")
    for (name, loss), dashes in zip(history.baselines.items(), ("--", ":"), strict=True):
        axes.axhline(loss, color="black", linestyle=dashes, label=f"baseline: {name}")
    axes.set(xlabel="step", ylabel="loss (nats per predicted token)")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize="small")
    return figure
