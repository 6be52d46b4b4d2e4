"""What `minibert pretrain` puts around the loop: progress, held-out scores, saving and resuming."""

import io
import math
import sys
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
from minibert.checkpoints.code import Code, require_bert_interface
from minibert.checkpoints.loading import write_checkpoint
from minibert.checkpoints.sources import CODE
from minibert.checkpoints.trust import note_as_own, require_trusted
from minibert.config import is_bert
from minibert.data.samples import short_reviews
from minibert.errors import MinibertError
from minibert.gpt import Gpt
from minibert.objectives import Batch
from minibert.training import parallel
from minibert.training.corpus import open_corpus
from minibert.training.guards import SaveTimer, claimed, compiled, failures_explained, signals_noted
from minibert.training.loop import Step, train
from minibert.training.pretraining import Pretraining, recipe_of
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


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """How a run is computed. Unlike its settings, this may change when it is resumed."""

    device: str | None
    precision: str | None
    accumulate: int
    compile: bool


def pretrain(
    out: Path,
    settings: Settings,
    hardware: Hardware,
    *,
    resume: bool,
    given: Collection[str],
    trust_code: bool,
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
            file, signal = settings.code, 0
            if record:
                settings = _resumed(record.settings, settings, given, out)
            if not (record and record.finished):
                code = _code(file, record, out, trust_code=trust_code)
                record, signal = _train(out, settings, hardware, device, record, code)
            if leads and record.finished:
                (out / RESUME).unlink(missing_ok=True)
    return record if leads else None, signal


def _resumed(earlier: Settings, now: Settings, given: Collection[str], out: Path) -> Settings:
    """A corpus or a file of code may have moved, so each is compared later, by its text."""
    for name, was in vars(earlier).items():
        if name in given and name not in ("corpus", "code") and getattr(now, name) != was:
            flag = f"--{name.replace('_', '-')}" + ("" if was is True or not was else f" {was}")
            raise MinibertError(
                f"The run in {out} was started {'with' if was else 'without'} {flag}. "
                "Leave that option out to resume it, or choose another --out for a new run."
            )
    return replace(earlier, corpus=now.corpus or earlier.corpus)


def _code(file: str | None, record: Record | None, out: Path, *, trust_code: bool) -> Code | None:
    """The file that --code names, or else the run's own copy."""
    given = Code.of(file) if file else None
    stored = Code(record.source, out / CODE) if record and record.source else None
    if record and given and given != stored:
        raise MinibertError(
            f"The run in {out} was not started with the code that {file} now holds. Leave out "
            "--code to resume it as it was, or choose another --out for a new run."
        )
    if stored and not given:
        if stored.path.is_file() and Code.of(stored.path) != stored:  # the one that a user reads
            raise MinibertError(
                f"{stored.path} has been changed since the run was started. Put it back, or "
                "give the first version with --code."
            )
        if not trust_code:
            require_trusted(stored, out)
    if given:
        note_as_own(given, out)
    return given or stored


def _train(
    out: Path,
    settings: Settings,
    hardware: Hardware,
    device: torch.device,
    record: Record | None,
    code: Code | None,
) -> tuple[Record, int]:
    precision = find_precision(device, name=hardware.precision)
    if parallel.differs(int(code.checksum[:12], 16) if code else 0):
        raise MinibertError("The machines have different code. Give each the same --code.")
    task, model = _task_and_model(settings, device, code)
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
    record.settings, record.source = settings, code.source if code else None
    parallel.copy_from_first(model.parameters())

    def batch(step: int) -> Batch:
        torch.manual_seed(hash((settings.seed, step, parallel.rank())))  # dropout resumes exactly
        return task.batch(step)

    recipe = recipe_of(settings.arch, pairs=settings.bert_recipe)
    steps = train(
        model,
        recipe.groups(model, settings.rate, muon=settings.muon),
        recipe.schedule,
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


def pretraining_task(settings: Settings, device: torch.device) -> Pretraining:
    text = _chosen(settings, "column", "arch")
    corpus = open_corpus(settings.corpus, vocab_size=settings.vocab, progress=True, **text)
    rows = _chosen(settings, "batch_size", "length", "short_length", "mask_rate", "seed")
    return Pretraining(corpus, device=device, **rows)


def _task_and_model(
    settings: Settings, device: torch.device, code: Code | None
) -> tuple[Pretraining, Model]:
    shape = _chosen(settings, "layers", "width", "heads")
    sizes = {"vocab_size": settings.vocab, "max_length": settings.length, **shape}
    config: Any = architecture(settings.arch).configure(**sizes)  # refuse it early
    if code:  # before the corpus is made. `new_model` tries it again, with the true vocabulary
        require_bert_interface(code.build(config))
    task = pretraining_task(settings, device)
    start = {"head_start": settings.head_start, "pairs": settings.bert_recipe}
    return task, task.new_model(code=code, **shape, **start)


def _chosen(settings: Settings, *names: str) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names}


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
        saves = SaveTimer()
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
                if signal or step.progress == 1 or saves.is_due():
                    with saves.timed():
                        save_run(self.out, record, self.model, self.task.corpus.tokenizer, step)
                if int(EVALUATIONS * step.progress) > int(EVALUATIONS * before):
                    self._score()
                score = f", held-out loss {record.held_out[-1][1]:.2f}" if record.held_out else ""
                bar.set_postfix_str(f"step {step.number}{score}", refresh=False)
                bar.update(step.progress - bar.n)
        return signal

    def conclude(self) -> None:
        record, picture = self.record, io.BytesIO()
        self._score()
        if is_bert(self.model) and hasattr(self.model, "next_sentence_logits"):
            record.next_sentence = self.task.next_sentence_accuracy(self.model)
        loss_plot(record).savefig(picture, format="png", dpi=120)
        write_file(self.out / "loss.png", picture.getvalue())
        # Again, for a run that was killed in the middle of its last save.
        write_checkpoint(self.model, self.task.corpus.tokenizer, self.out)
        record.finished = record.progress == 1
        write_json(self.out / RECORD, record.stored())

    def _score(self) -> None:
        record, model = self.record, self.model
        record.baselines = record.baselines or self.task.baselines()
        if record.held_out and record.held_out[-1][0] == record.steps:
            return
        record.held_out.append((record.steps, self.task.held_out_loss(model)))
        if isinstance(model, Gpt) and not record.settings.corpus:
            score = zero_shot_sentiment(model.eval(), self.task.corpus.tokenizer, self._reviews)
            record.sentiment.append((record.steps, score))

    @cached_property
    def _reviews(self) -> list[tuple[str, bool]]:
        return short_reviews(SENTIMENT_REVIEWS)
