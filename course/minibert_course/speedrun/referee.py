"""Runs an entry in a process of its own, keeps its time, and scores its answers."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import torch
import torch.nn.functional as F
from tqdm import tqdm

import minibert
from minibert.data.catalogue import catalogue, places
from minibert.data.tokenized import ARRAYS
from minibert.errors import MinibertError
from minibert.objectives import IGNORE
from minibert.tokenizer import Tokenizer
from minibert.training.corpus import Corpus
from minibert_course.autograde.kernels.kernel import family_of, kill_family
from minibert_course.autograde.kernels.launcher import ENVIRONMENT
from minibert_course.autograde.kernels.sandbox import Sandbox
from minibert_course.speedrun import worker
from minibert_course.speedrun.clock import Clock
from minibert_course.speedrun.questions import TEST_BATCHES, Questions, draw, neighbour_baseline
from minibert_course.speedrun.results import Result

LARGEST_ENTRY = 20_000  # bytes: too few for weights, or for much of the held-out text
LARGEST_LOG = 10**6
CURVE_POINTS, CURVE_BATCHES = 20, 2
# Few processors are fast in bfloat16 or int8, so none may be.
SAME_ARITHMETIC = {"ONEDNN_MAX_CPU_ISA": "AVX2", "MINIBERT_PRECISION": "float32"}


@dataclass(frozen=True)
class Rules:
    """Times are in runs of the reference workload."""

    budget: float = 4000
    overtime: float = 80  # for the last step, and the test
    longest_wait: float = 80_000  # by the wall clock, for an entry that sleeps
    memory_mb: int = 4000


RULES = Rules()


class Disqualified(MinibertError):
    """The entry failed or broke a rule, and has no score."""


def off_limits() -> list[Path]:
    """The installed folders that have the held-out text, or weights that are already trained."""
    texts = [it for it in catalogue().values() if it.wheel]
    folders = [path.parent for it in texts for file in it.files for path in places(it, file)]
    return [*folders, Path(minibert.__file__).with_name("pretrained")]


def require_small(size: int) -> None:
    if size > LARGEST_ENTRY:
        raise Disqualified(f"It has {size:,} bytes, and the limit is {LARGEST_ENTRY:,}.")


def speedrun(
    source: bytes,
    corpus: Corpus,
    rules: Rules,
    sandbox: Sandbox | None,
    *,
    seed: int = 0,
    test_seed: int = 0,
) -> Result:
    """Train and score the entry `source`. `test_seed` draws the test, and is kept from it."""
    require_small(len(source))
    test = draw(corpus.held_out, corpus.tokenizer, TEST_BATCHES, test_seed)
    sample = draw(corpus.train, corpus.tokenizer, CURVE_BATCHES)
    with tempfile.TemporaryDirectory(prefix="minibert-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        with ThreadPoolExecutor(1) as pool, _started(source, corpus, sandbox, seed, folder) as it:
            entry = _Entry(it, corpus.tokenizer, folder)
            entry.receive(1)
            clock = Clock(family_of(psutil.Process(it.pid)))
            contest = pool.submit(entry.train_and_test, sample, test)
            _supervise(contest, clock, rules, folder)
            steps, curve, loss = contest.result()
        printed = entry.printed()
    return Result(
        loss=loss,
        neighbour_baseline=neighbour_baseline(corpus, test),
        questions=int((test.labels != IGNORE).sum()),
        steps=steps,
        seed=seed,
        budget=rules.budget,
        used=clock.runs,
        cpu_seconds=clock.seconds,
        confined=sandbox is not None,
        corpus=corpus.checksum,
        curve=curve,
        printed=printed,
    )


@contextmanager
def _started(
    source: bytes, corpus: Corpus, sandbox: Sandbox | None, seed: int, folder: Path
) -> Iterator[subprocess.Popen[bytes]]:
    given, scratch = folder / "given", folder / "scratch"
    (given / worker.TEXT).mkdir(parents=True)
    scratch.mkdir()
    for name in ARRAYS:
        getattr(corpus.train, name).tofile(given / worker.TEXT / name)
    (given / worker.ENTRY).write_bytes(source)
    (given / worker.TOKENIZER).write_text(corpus.tokenizer.backend.to_str(), encoding="utf-8")
    np.zeros(1).tofile(given / worker.PROGRESS)
    prefix = sandbox.command(given, scratch) if sandbox else []
    inherited = sandbox.environment(given, scratch) if sandbox else dict(os.environ)
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*prefix, sys.executable, "-P", "-u", "-m", worker.__name__, str(seed)],
            cwd=given,
            env=inherited | ENVIRONMENT | SAME_ARITHMETIC,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    with suppress(BrokenPipeError), process:
        try:
            yield process
        finally:
            kill_family(process.pid)


def _supervise(contest: Future, clock: Clock, rules: Rules, folder: Path) -> None:
    """It looks at random moments, so that no helper process can work between two looks."""
    progress = np.memmap(folder / "given" / worker.PROGRESS, np.float64, "r+")
    waited, rng = 0.0, random.SystemRandom()
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(total=1, desc="Budget", bar_format=shape, disable=None, leave=False) as bar:
        while True:
            before = time.monotonic()
            over = wait([contest], timeout=rng.uniform(0, 0.2)).done
            if over and contest.exception():
                return
            # A laptop that sleeps is not the entry's fault.
            waited += min(1.0, time.monotonic() - before) / clock.seconds_a_run
            try:
                clock.tick()
                megabytes = sum(it.memory_info().rss for it in clock.processes) / 10**6
            except psutil.NoSuchProcess:
                if wait([contest], timeout=5).done and contest.exception():
                    return
                raise Disqualified("It ended its own process.") from None
            if set(family_of(clock.processes[0])) - set(clock.processes):
                raise Disqualified("It started another process.")
            if clock.runs > rules.budget + rules.overtime:
                raise Disqualified("It ran over the budget. Let train() yield after every step.")
            if waited > rules.longest_wait:
                raise Disqualified("It spent most of its time waiting.")
            if megabytes > rules.memory_mb:
                raise Disqualified(f"It took more than {rules.memory_mb:,} MB of memory.")
            if (folder / "log").stat().st_size > LARGEST_LOG:
                raise Disqualified(f"It printed more than {LARGEST_LOG:,} bytes.")
            if over:
                return
            progress[0] = clock.runs / rules.budget
            bar.update(min(1.0, progress[0]) - bar.n)


@dataclass(frozen=True)
class _Entry:
    """Its replies are plain numbers, of a count that is known beforehand."""

    process: subprocess.Popen[bytes]
    tokenizer: Tokenizer
    folder: Path

    def train_and_test(self, sample: Questions, test: Questions) -> tuple[int, list[float], float]:
        curve = []
        for point in range(1, CURVE_POINTS + 1):
            steps = int(self.ask(point / CURVE_POINTS, 1))
            curve.append(self.loss(sample))
        return steps, curve, self.loss(test)

    def loss(self, questions: Questions) -> float:
        total, size = 0.0, self.tokenizer.vocab_size
        for batch in questions.batches():
            labels = batch.labels[batch.input_ids == self.tokenizer.mask_id]
            logits = self.ask(batch.input_ids.tolist(), len(labels) * size).view(-1, size)
            total += float(F.cross_entropy(logits.double(), labels, reduction="sum"))
        return total / int((questions.labels != IGNORE).sum())

    def ask(self, request: object, count: int) -> torch.Tensor:
        assert self.process.stdin
        with suppress(OSError):  # if it has stopped, the lack of a reply will tell
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()
        return self.receive(count)

    def receive(self, count: int) -> torch.Tensor:
        assert self.process.stdout
        if len(reply := self.process.stdout.read(4 * count)) < 4 * count:
            raise Disqualified("\n".join(["It stopped.", *self.printed().splitlines()[-8:]]))
        if not np.isfinite(values := np.frombuffer(reply, "<f4")).all():
            raise Disqualified("Its logits are not all finite. Its learning rate may be too high.")
        return torch.tensor(values)

    def printed(self) -> str:
        """Without the characters by which it could steer a terminal."""
        with (self.folder / "log").open(encoding="utf-8", errors="replace") as log:
            return "".join(it for it in log.read(LARGEST_LOG) if it.isprintable() or it == "\n")
