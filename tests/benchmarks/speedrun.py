"""What each step to the speedrun's record gains, over three seeds. About 20 minutes of two cores.

With --fairness: the steps that a twentieth of the budget buys, as the processor is made to differ.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from statistics import fmean

from minibert.training import open_corpus
from minibert_course.experiments.intervals import paired_difference
from minibert_course.speedrun import ENTRIES
from minibert_course.speedrun.referee import RULES, Rules, speedrun

SEEDS = range(3)
PLAIN, RECORD = ((ENTRIES / f"{name}.py").read_text("utf-8") for name in ("plain", "record"))
PROCESSORS = {
    "as it is": {},
    "AVX2": {"ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"},
    "no vectors": {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"},
}


def run(source, seed=0, budget=RULES.budget):
    return speedrun(source.encode(), open_corpus(), Rules(budget), None, seed=seed)


def steps_to_the_record(pool):
    window = RECORD.replace("PAIR_COUNTS = True", "PAIR_COUNTS = False")
    ladder = {"plain": PLAIN, "window": window, "pair counts": RECORD}
    runs = {(it, seed): pool.submit(run, ladder[it], seed) for it, seed in product(ladder, SEEDS)}
    before = None
    for name in ladder:
        results = [runs[name, seed].result() for seed in SEEDS]
        losses = [it.loss for it in results]
        gain = [f"{it:.3f}" for it in paired_difference(before, losses)] if before else ""
        print(name, [round(it, 3) for it in losses], f"mean {fmean(losses):.3f}, gain", gain)
        print("   ", [(it.steps, round(it.cpu_seconds)) for it in results], flush=True)
        before = losses
    print(f"neighbours {results[0].neighbour_baseline:.3f}, {results[0].questions} questions")


def fairness():
    for name, settings in PROCESSORS.items():
        os.environ.update(settings)
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            results = pool.map(run, [PLAIN, RECORD], [0, 0], [RULES.budget / 20] * 2)
            print(name, [(it.steps, round(it.cpu_seconds, 1)) for it in results], flush=True)


if __name__ == "__main__":
    if "--fairness" in sys.argv:
        fairness()
    else:
        with ProcessPoolExecutor(2, get_context("spawn")) as processes:
            steps_to_the_record(processes)
