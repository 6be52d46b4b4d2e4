"""What `minibert pretrain` puts around the loop: progress, held-out scores, saving and resuming."""

import io
import math
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from minibert.architectures import Model, architecture
from minibert.checkpoints.loading import write_checkpoint
from minibert.data.samples import short_reviews
from minibert.errors import MinibertError
from minibert.gpt import Gpt
from minibert.objectives import Batch
from minibert.training import parallel
from minibert.training.corpus import open_corpus
from minibert.training.guards import claimed, compiled, failures_explained, signals_noted
from minibert.training.loop import Step, train, trapezoid
from minibert.training.optimizer import parameter_groups
from minibert.training.pretraining import Pretraining
from minibert.training.record import (
    RECORD,
    RESUME,
    Record,
    Settings,
    load_run,
    loss_plot,
    read_record,
    save_run,
)
from minibert.training.zero_shot import zero_shot_sentiment
from minibert.utils.devices import describe, find_device, find_precision
from minibert.utils.folders import write_file, write_json

EVALUATIONS = 10
SENTIMENT_REVIEWS = 1000
# With a step and the next save on top, a kill costs at most 30 seconds, or ten saves' time.
SECONDS_BETWEEN_SAVES, SAVE_TIMES_BETWEEN_SAVES = 20.0, 8


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """How a run is computed. Unlike its settings, this may change when it is resumed."""

    device: str | None
    precision: str | None
    accumulate: int
    compile: bool


def pretrain(
    out: Path, settings: Settings, hardware: Hardware, *, resume: bool, given: Collection[str]
) -> tuple[Record | None, int]:
    """Train into `out`. On resuming, a setting that is not among the `given` is the run's own.

    Returns the record (in the first process only), and the signal that stopped the run, or 0.
    """
    device = find_device(name=hardware.device)
    with parallel.joined(device), failures_explained(out):
        leads = parallel.rank() == 0
        with claimed(out, resume=resume) if leads else nullcontext():
            record = read_record(out) if resume else None
            if parallel.differs(record.steps if record else 0):
                raise MinibertError(f"The machines see different runs in {out}. Share one folder.")
            if record:
                settings = _resumed(record.settings, settings, given, out)
            signal = 0
            if not (record and record.finished):
                record, signal = _train(out, settings, hardware, device, record)
            if leads and record.finished:
                (out / RESUME).unlink(missing_ok=True)
    return record if leads else None, signal


def _resumed(earlier: Settings, now: Settings, given: Collection[str], out: Path) -> Settings:
    """A corpus may have moved, so it is compared later, by its text."""
    for name, was in vars(earlier).items():
        if name in given and name != "corpus" and getattr(now, name) != was:
            flag = f"--{name.replace('_', '-')}"
            raise MinibertError(
                f"The run in {out} was started with{f' {flag} {was}' if was else f'out {flag}'}. "
                "Leave that option out to resume it, or choose another --out for a new run."
            )
    return replace(earlier, corpus=now.corpus or earlier.corpus)


def _train(
    out: Path, settings: Settings, hardware: Hardware, device: torch.device, record: Record | None
) -> tuple[Record, int]:
    precision = find_precision(device, name=hardware.precision)
    task, model = _task_and_model(settings, device)
    checksum = task.corpus.checksum
    if parallel.differs(int(checksum[:12], 16)):
        raise MinibertError("The machines have different text. Give each the same --corpus.")
    if record and record.corpus_checksum != checksum:
        raise MinibertError(
            f"The run in {out} was started on other text. Give the same --corpus to resume it, "
            "or choose another --out for a new run."
        )
    last = load_run(out, record, model) if record else None
    record = record or Record(settings=settings, corpus_checksum=checksum)
    record.settings = settings
    parallel.copy_from_first(model.parameters())

    def batch(step: int) -> Batch:
        torch.manual_seed(hash((settings.seed, step, parallel.rank())))  # dropout resumes exactly
        return task.batch(step)

    steps = train(
        model,
        parameter_groups(model, settings.rate, muon=settings.muon),
        trapezoid,
        batch,
        compiled(task.loss) if hardware.compile else task.loss,
        steps=settings.steps,
        minutes=settings.minutes,
        precision=precision,
        accumulate=hardware.accumulate,
        resume=last,
    )
    if parallel.rank() > 0:
        with _stoppable(steps) as followed:
            return record, next((signal for _, signal in followed if signal), 0)

    machine = describe(device, precision) + f", {parallel.processes()} process(es)"
    record.hardware = list(dict.fromkeys([*record.hardware, machine]))
    size = sum(parameter.numel() for parameter in model.parameters())
    print(
        f"Training {size:,} parameters on {len(task.corpus.train.tokens):,} tokens"
        f"{f', from step {last.number:,}' if last else ''}: {machine}.",
        file=sys.stderr,
    )
    monitor = _Monitor(out, record, task, model)
    with _stoppable(steps) as followed:
        signal = monitor.follow(followed)
        monitor.conclude()
    return record, signal


def _task_and_model(settings: Settings, device: torch.device) -> tuple[Pretraining, Model]:
    def chosen(*names: str) -> dict[str, Any]:
        return {name: getattr(settings, name) for name in names}

    shape = chosen("layers", "width", "heads")
    architecture(settings.arch).configure(vocab_size=settings.vocab, **shape)  # refuse it early
    corpus = open_corpus(
        settings.corpus, vocab_size=settings.vocab, progress=True, **chosen("column", "arch")
    )
    rows = chosen("batch_size", "length", "short_length", "mask_rate", "seed")
    task = Pretraining(corpus, device=device, **rows)
    return task, task.new_model(**shape)


@contextmanager
def _stoppable(steps: Iterator[Step]) -> Iterator[Iterator[tuple[Step, int]]]:
    """Each step, and the signal, if any process got one, that makes it the last.

    A second signal stops the run at once only while it has nothing to lose: compiling is slow.
    """
    begun = False

    def followed() -> Iterator[tuple[Step, int]]:
        nonlocal begun
        for step in steps:
            begun = True
            signal = int(parallel.largest(noted[0] if noted else 0))
            yield step, signal if step.progress < 1 else 0
            if signal:
                return

    with signals_noted(lambda _: len(noted) > 1 and not begun) as noted:
        yield followed()


@dataclass
class _Monitor:
    """The first process's extra work: the progress bar, the scores and the saves."""

    out: Path
    record: Record
    task: Pretraining
    model: Model

    def follow(self, steps: Iterator[tuple[Step, int]]) -> int:
        record, signal = self.record, 0
        recent: list[Tensor] = []  # left on the device: reading one would wait for its step
        save_at = time.monotonic() + SECONDS_BETWEEN_SAVES
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        bar = tqdm(total=1.0, initial=record.progress, bar_format=layout, mininterval=1)
        with bar:
            for step, signal in steps:
                before = record.progress
                record.steps, record.seconds = step.number, step.seconds
                record.progress = step.progress
                recent.append(step.losses["token"])
                if int(100 * step.progress) > int(100 * before):
                    record.training.append((step.number, float(torch.stack(recent).mean())))
                    recent.clear()
                    if not math.isfinite(record.training[-1][1]):
                        raise FloatingPointError
                if signal or step.progress == 1 or time.monotonic() >= save_at:
                    began = time.monotonic()
                    save_run(self.out, record, self.model, self.task.corpus.tokenizer, step)
                    took = time.monotonic() - began
                    save_at = began + max(SECONDS_BETWEEN_SAVES, SAVE_TIMES_BETWEEN_SAVES * took)
                if int(EVALUATIONS * step.progress) > int(EVALUATIONS * before):
                    self._score()
                score = f", held-out loss {record.held_out[-1][1]:.2f}" if record.held_out else ""
                bar.set_postfix_str(f"step {step.number}{score}", refresh=False)
                bar.update(step.progress - bar.n)
        return signal

    def conclude(self) -> None:
        record, picture = self.record, io.BytesIO()
        self._score()
        record.baselines = self.task.baselines()
        loss_plot(record).savefig(picture, format="png", dpi=120)
        write_file(self.out / "loss.png", picture.getvalue())
        # Again, for a run that was killed in the middle of its last save.
        write_checkpoint(self.model, self.task.corpus.tokenizer, self.out)
        record.finished = record.progress == 1
        write_json(self.out / RECORD, record.stored())

    def _score(self) -> None:
        record, model = self.record, self.model
        if record.held_out and record.held_out[-1][0] == record.steps:
            return
        record.held_out.append((record.steps, self.task.held_out_loss(model)))
        if isinstance(model, Gpt) and not record.settings.corpus:
            score = zero_shot_sentiment(model.eval(), self.task.corpus.tokenizer, self._reviews)
            record.sentiment.append((record.steps, score))

    @cached_property
    def _reviews(self) -> list[tuple[str, bool]]:
        return short_reviews(SENTIMENT_REVIEWS)
