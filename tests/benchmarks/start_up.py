"""How soon `minibert --help` answers. Run by hand, on an idle machine.

python tests/benchmarks/start_up.py
"""

import subprocess
import sys
import time
from statistics import median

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


if __name__ == "__main__":
    sys.exit(0 if start_up() else "A target was missed.")
