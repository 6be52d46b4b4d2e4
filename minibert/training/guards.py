"""What can end a run early, each turned into an orderly stop or a message."""

import errno
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread
from types import FrameType
from typing import Any

import torch

from minibert.errors import MinibertError
from minibert.objectives import Batch, Losses
from minibert.training.record import RESUME, read_record
from minibert.utils.folders import require_unused, sole_writer

# With a step and the next save on top, a kill costs at most 30 seconds, or ten saves' time.
SECONDS_BETWEEN_SAVES, SAVE_TIMES_BETWEEN_SAVES = 20.0, 8
MEMORY_REMEDY = (
    "again with --resume and a higher --accumulate, which runs each batch in parts, "
    "or start a smaller model."
)

Loss = Callable[[Any, Batch], Losses]


class CompileError(RuntimeError):
    """A loss fails when it is compiled, and works when it is not."""


class SaveTimer:
    """Saves come often, but never take more than a small share of the time."""

    def __init__(self) -> None:
        self.next = time.monotonic() + SECONDS_BETWEEN_SAVES

    def is_due(self) -> bool:
        return time.monotonic() >= self.next

    @contextmanager
    def timed(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        took = time.monotonic() - began
        self.next = began + max(SECONDS_BETWEEN_SAVES, SAVE_TIMES_BETWEEN_SAVES * took)


@contextmanager
def signals_noted(interrupts: Callable[[FrameType | None], bool]) -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM are only noted, however many come, so that none can break off a save.

    One also raises KeyboardInterrupt if `interrupts` says so of the frame in which it arrives.
    """
    noted: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    before = {number: signal.getsignal(number) for number in numbers}

    def note(number: int, frame: FrameType | None) -> None:
        noted.append(number)
        if interrupts(frame):
            raise KeyboardInterrupt

    try:
        for number in before:
            signal.signal(number, note)
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def claimed(out: Path, *, resume: bool) -> Iterator[None]:
    """Keep other runs out of the folder. If nothing comes to be saved, it is not left behind."""
    with sole_writer(out, "training in"):
        if not resume and (out / RESUME).exists():
            raise MinibertError(
                f"{out} holds an unfinished run. Add --resume to go on, or choose another --out."
            )
        if not (resume and out.is_dir()):
            require_unused(out)
        is_new = not out.exists()
        out.mkdir(parents=True, exist_ok=True)
        try:
            yield
        finally:
            if is_new:
                with suppress(OSError):  # as it must be, unless the folder is empty
                    out.rmdir()


def compiled(loss: Loss) -> Loss:
    """torch compiles at the first call, and has no public class for a failure to do so."""
    fast = torch.compile(loss, dynamic=False)

    def guarded(model: Any, batch: Batch) -> Losses:
        try:
            return fast(model, batch)
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            loss(model, batch)  # if this fails too, the compiler is not at fault
            raise CompileError(str(error)) from error

    return guarded


@contextmanager
def failures_explained(out: Path) -> Iterator[None]:
    """Say what went wrong, what to do, and what is kept."""
    try:
        yield
    except (FloatingPointError, MemoryError, RuntimeError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        record = read_record(out)
        kept = f"The checkpoint of step {record.steps:,} is safe in {out}." if record else ""
        raise MinibertError(f"{_explain(error)} {kept or 'Nothing had been saved yet.'}") from error


def _explain(error: Exception) -> str:
    cause = str(error).partition("\n")[0]
    if isinstance(error, FloatingPointError):
        return "The loss stopped being a number. Start a new run with a lower --rate."
    if isinstance(error, OSError):
        return "The disk is full. Free some space, and run again with --resume."
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return f"There is not enough memory. Run {MEMORY_REMEDY}"
    if isinstance(error, CompileError):
        return f"torch could not compile ({cause}). Leave out --compile."
    # On a CPU or MPS, a failed allocation is a plain RuntimeError, as an unsupported precision is.
    return (
        f"torch failed ({cause}). If there is not enough memory, run {MEMORY_REMEDY} "
        "Otherwise, leave out any --precision or --compile."
    )
