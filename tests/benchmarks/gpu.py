"""The tests that need a CUDA device, and then the speed benchmark on it.

python tests/benchmarks/gpu.py

It needs no Jupyter, no data and no network, so a bare GPU server can run it from a checkout.
"""

import os
import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).resolve().parents[2]
TESTS = ["tests/library/test_devices.py", "tests/library/test_training.py"]

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("torch sees no CUDA device. `minibert doctor` says what to do.")
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    codes = [
        subprocess.call([sys.executable, *command], cwd=ROOT, env=os.environ | {"PYTHONPATH": path})
        for command in (["-m", "pytest", "-m", "gpu", *TESTS], ["tests/benchmarks/speed.py"])
    ]
    sys.exit(any(codes))
