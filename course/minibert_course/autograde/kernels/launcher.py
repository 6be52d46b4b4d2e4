"""The grader's side: starting one kernel after another, inside a sandbox."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from minibert.errors import MinibertError
from minibert_course.autograde import pinned_checks
from minibert_course.autograde.kernels.kernel import Kernel, Limits, kill_family
from minibert_course.autograde.kernels.sandbox import Sandbox

# macOS's system libraries do not survive a fork, and Windows has none.
FORKING_IS_SAFE = sys.platform == "linux"
TRIES_TO_START = 3  # the machine may kill a kernel before it has run anything
ENVIRONMENT = {
    "MINIBERT_PROFILE": "quick",
    "MINIBERT_DEVICE": "cpu",
    "NBGRADER_EXECUTION": "autograde",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    "MPLBACKEND": "agg",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
}


class Launcher:
    """Gives one new kernel after another, each with the checks and handouts of `assignment`."""

    def __init__(self, assignment: Path, limits: Limits, sandbox: Sandbox | None) -> None:
        self.limits, self.sandbox = limits, sandbox
        self.folder = Path(tempfile.mkdtemp(prefix="minibert-")).resolve()
        self.given = self.folder / "given"
        self.given.mkdir()
        given = pinned_checks.given_with_notebook(assignment)
        for path in (path for path in assignment.iterdir() if path.name in given):
            copy = partial(shutil.copytree, ignore=shutil.ignore_patterns("__pycache__"))
            (copy if path.is_dir() else shutil.copyfile)(path, self.given / path.name)
        self.process: subprocess.Popen[bytes] | None = None
        self.control: socket.socket | None = None
        self.closed = False

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *exception: object) -> None:
        self.closed = True  # another thread may be in the middle of a notebook
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextlib.contextmanager
    def kernel(self) -> Iterator[Kernel]:
        for _ in range(TRIES_TO_START):
            if self.closed:
                raise MinibertError("Grading was stopped.")
            if not (kernel := self._fork() if FORKING_IS_SAFE else self._start_afresh()):
                self.stop()
                continue
            try:
                # This also tells its size.
                if not kernel.run(kind="own", source="", names=[], environment={}).stopped:
                    yield kernel
                    return
            finally:
                if not self._parent_cleans_up():
                    self.stop()
                kernel.executor.shutdown()
                for pipe in (kernel.requests, kernel.replies):
                    with contextlib.suppress(OSError):
                        pipe.close()
        said = (self.folder / "log").read_text("utf-8", "replace").strip().splitlines()[-4:]
        said = said or ["Python was ended as it started. Check the free memory and disk space."]
        raise MinibertError("\n".join(["The checks could not be loaded:", *said]))

    def stop(self) -> None:
        if self.process:
            kill_family(self.process.pid)
            self.process.wait()
        if self.control:
            self.control.close()
        self.process = self.control = None

    def _fork(self) -> Kernel | None:
        if self.control is None:
            self.control, theirs = socket.socketpair()
            with theirs:
                self._start("parent", theirs.fileno(), pass_fds=[theirs.fileno()])
            if not self.control.recv(1):
                return None
        assert self.process
        (their_in, requests), (replies, their_out) = os.pipe(), os.pipe()
        with contextlib.suppress(ConnectionError):  # if the parent is gone, no reply will come
            socket.send_fds(self.control, [b"."], [their_in, their_out])
        os.close(their_in)
        os.close(their_out)
        root = psutil.Process(self.process.pid)
        return Kernel(os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), root, self.limits)

    def _parent_cleans_up(self) -> bool:
        with contextlib.suppress(OSError):
            if self.control:
                self.control.settimeout(30)
                self.control.send(b".")
                return bool(self.control.recv(1))
        return False

    def _start_afresh(self) -> Kernel | None:
        self._start("kernel", os.getpid(), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process and self.process.stdin and self.process.stdout
        if not self.process.stdout.read(1):
            return None
        root = psutil.Process(self.process.pid)
        return Kernel(self.process.stdin, self.process.stdout, root, self.limits)

    def _start(self, role: str, number: int, **options: Any) -> None:
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        if self.sandbox:
            self.sandbox.open_up(self.given, scratch)
            prefix = self.sandbox.command(self.given, scratch)
            inherited = self.sandbox.environment(self.given, scratch)
        else:
            prefix = []
            inherited = {k: v for k, v in os.environ.items() if k != "MINIBERT_CLASS_SEED"}
        python = [sys.executable, "-P", "-m", str(__package__), str(scratch)]
        with (self.folder / "log").open("wb") as log:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(
                [*prefix, *python, role, str(number), str(self.limits.processes)],
                cwd=self.given,
                env=inherited | ENVIRONMENT,
                start_new_session=True,  # Ctrl-C is for the grader, and must not fail a test
                **streams | options,
            )
