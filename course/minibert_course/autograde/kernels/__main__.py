"""A kernel or, given a socket, a warm parent that forks one whenever it is asked.

The parent never sees a cell, so a kernel inherits nothing of the students before it.
"""

import contextlib
import gc
import os
import shutil
import signal
import socket
import sys
import threading
import time
from pathlib import Path

import psutil

from minibert_course.autograde.kernels.shell import Shell, serve, warm_up

SET_PARENT_DEATH_SIGNAL, SET_DUMPABLE, SET_CHILD_SUBREAPER = 1, 4, 36  # for prctl


def fork_kernels(shell: Shell, scratch: Path, control: socket.socket, processes: int) -> None:
    import ctypes
    import resource

    sandboxed, prctl = os.getpid() == 1, ctypes.CDLL(None).prctl  # bubblewrap makes us the first
    prctl(SET_DUMPABLE, 0)  # no kernel may write to our memory
    prctl(SET_CHILD_SUBREAPER, 1)  # nor leave a process behind that the grader cannot find
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        control.send(b".")
        _, pipes, _, _ = socket.recv_fds(control, 1, 2)
        if not pipes:
            return
        if (kernel := os.fork()) == 0:
            control.close()
            os.setsid()
            prctl(SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
            if sandboxed:
                resource.setrlimit(resource.RLIMIT_NPROC, (2 * processes, 2 * processes))
            for stream, pipe in enumerate(pipes):
                os.dup2(pipe, stream)
                os.close(pipe)
            serve(shell, scratch)
        for pipe in pipes:
            os.close(pipe)
        control.recv(1)  # the grader is done with this kernel, or is gone
        for victim in [-1] if sandboxed else [kernel, -kernel]:  # all in the sandbox, or its group
            with contextlib.suppress(ProcessLookupError):
                os.kill(victim, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        for left in [*scratch.iterdir(), *(Path("/dev/shm").iterdir() if sandboxed else [])]:
            shutil.rmtree(left) if left.is_dir() and not left.is_symlink() else left.unlink()


def end_with(grader: int) -> None:
    if sys.platform == "win32":
        psutil.Process(grader).wait()
    else:  # a sandbox hides other processes, but an orphan gets a new parent
        parent = os.getppid()
        while os.getppid() == parent:
            time.sleep(1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    scratch_folder, role, number, most_processes = sys.argv[1:]
    gc.disable()  # importing makes many objects and little garbage
    warm_shell = warm_up()
    gc.freeze()  # or the collector would touch, and so copy, every page that a fork inherits
    gc.enable()
    if role == "parent":
        link = socket.socket(fileno=int(number))
        fork_kernels(warm_shell, Path(scratch_folder), link, int(most_processes))
    else:
        threading.Thread(target=end_with, args=[int(number)], daemon=True).start()
        os.write(1, b".")
        serve(warm_shell, Path(scratch_folder))
