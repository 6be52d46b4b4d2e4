"""The default `minibert pretrain`, for ten minutes under three seeds. Run on an idle machine.

python tests/benchmarks/own_bert.py DIR [SEED...]

The runs stay in DIR, for finetuning.py, and one that is already there is not made again.
"""

import json
import os
import sys
import time
from pathlib import Path

import psutil

from minibert.training import open_corpus
from minibert_course.experiments.next_sentence import accuracy_by_topic

TWO_CORES_WITHOUT_BF16 = {"OMP_NUM_THREADS": "2", "MINIBERT_PRECISION": "float32"}


def pretrained(out, seed):
    """The run's record, and the most memory that it took."""
    if not (peak_file := out.with_suffix(".bytes")).exists():
        command = ["-m", "minibert", "pretrain", "--out", out, "--minutes", "10", "--seed", seed]
        environment = os.environ | TWO_CORES_WITHOUT_BF16 | {"MINIBERT_DEVICE": "cpu"}
        process, peak = psutil.Popen([sys.executable, *command], env=environment), 0
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.2)
        assert process.returncode == 0
        peak_file.write_text(str(peak))
    return json.loads((out / "run.json").read_text()), int(peak_file.read_text())


def meets_the_targets(folder, seed, by_topic):
    record, peak = pretrained(folder / f"seed-{seed}", seed)
    loss, neighbours = record["held_out"][-1][1], record["baselines"]["neighbours"]
    print(
        f"seed {seed}: {record['steps']:,} steps; loss {loss:.2f}, neighbours {neighbours:.2f}; "
        f"NSP {record['next_sentence']:.1f}, topics {by_topic:.1f}; {peak / 1e9:.2f} GB"
    )
    return loss < neighbours and record["next_sentence"] > by_topic and peak < 2e9


if __name__ == "__main__":
    folder, seeds = Path(sys.argv[1]), sys.argv[2:] or ["0", "1", "2"]
    by_topic = accuracy_by_topic(open_corpus(), 64)
    met = [meets_the_targets(folder, seed, by_topic) for seed in seeds]
    sys.exit(0 if all(met) else "A target was missed.")
