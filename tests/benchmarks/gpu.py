"""The tests that need a CUDA device, and then the speed benchmark on it.

python tests/benchmarks/gpu.py

It needs the packages of the `test` extra, and no data or network.
"""

import os
import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
TESTS = ["tests/library", "tests/views/test_gpu_views.py"]

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("torch sees no CUDA device. `minibert doctor` says what to do.")
    folders = [str(ROOT), str(ROOT / "course"), os.environ.get("PYTHONPATH")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
    pytest = ["-m", "pytest", "-m", "gpu", "--continue-on-collection-errors", *TESTS]
    codes = [
        subprocess.call([sys.executable, *command], cwd=ROOT, env=environment)
        for command in (pytest, ["tests/benchmarks/speed.py"])
    ]
    sys.exit(any(codes))
