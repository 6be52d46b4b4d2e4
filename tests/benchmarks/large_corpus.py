"""Preparing 50 and 500 MB of text, and starting a second run on it. Run by hand.

python tests/benchmarks/large_corpus.py
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from minibert.data import default_documents


def write_text(path, megabytes):
    """The default corpus over and over, numbered so that no two documents are the same."""
    with path.open("wb") as file:
        for number, text in enumerate(itertools.cycle(default_documents())):
            file.write(f"{number}. {text}\n\n".encode())
            if file.tell() >= megabytes * 10**6:
                return


def pretrain(text, out):
    """Seconds and CPU seconds until the first step is saved, and the whole run's peak memory."""
    command = [sys.executable, "-m", "minibert", "pretrain", "--out", out, "--corpus", text]
    environment, log = os.environ | {"MINIBERT_CACHE": str(text.parent)}, out.with_suffix(".log")
    started, peak, ready = time.perf_counter(), 0, None
    with log.open("wb") as messages:
        options = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": messages}
        process = psutil.Popen([*command, "--steps", "1"], **options)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            if ready is None and (out / "run.json").exists():
                ready = time.perf_counter() - started, sum(process.cpu_times()[:2])
            time.sleep(0.05)
    assert process.returncode == 0, log.read_text()
    return *ready, peak


def main():
    with tempfile.TemporaryDirectory() as scratch:
        text, cost = Path(scratch, "text.txt"), {}
        for megabytes in (50, 500):
            write_text(text, megabytes)
            _, cost[megabytes], peak = pretrain(text, Path(scratch, f"first-{megabytes}"))
            print(f"{megabytes} MB: peak {peak / 1e9:.2f} GB", flush=True)
        again, _, _ = pretrain(text, Path(scratch, "second"))
    print(f"Ten times the text takes {cost[500] / cost[50]:.1f} times the CPU time.")
    print(f"A second run on 500 MB has made and saved its first step after {again:.1f} s.")
    return peak < 2e9 and cost[500] < 11 * cost[50] and again < 10


if __name__ == "__main__":
    sys.exit(0 if main() else "A target was missed.")
