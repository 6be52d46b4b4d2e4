"""The figures of course/docs/benchmarks.md. Run by hand, on an idle machine.

python tests/benchmarks/first_run.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil

MINIBERT = [sys.executable, "-m", "minibert_course"]


def seconds_for(command):
    started = time.perf_counter()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - started


def start_up():
    help_page = median(seconds_for([*MINIBERT, "--help"]) for _ in range(5))
    torch = median(seconds_for([sys.executable, "-c", "import torch"]) for _ in range(5))
    print(f"--help: {help_page:.2f} s, {help_page / torch:.2f} of the time to import torch")
    return help_page < 0.5


def three_minutes():
    with tempfile.TemporaryDirectory() as scratch:
        out, peak = Path(scratch, "run"), 0
        process = psutil.Popen([*MINIBERT, "pretrain", "--out", out, "--minutes", "3"])
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        record = json.loads((out / "run.json").read_text())
    gain = record["baselines"]["frequency"] - record["held_out"][-1][1]
    print(f"pretrain --minutes 3: {gain:.2f} nats under frequency, peak {peak / 1e9:.2f} GB")
    return gain >= 1.5 and peak < 2e9


if __name__ == "__main__":
    sys.exit(0 if all([start_up(), three_minutes()]) else "A target was missed.")
