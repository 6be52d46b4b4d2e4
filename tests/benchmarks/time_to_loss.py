"""How long each side trains to reach one held-out loss. Run by hand, on an idle machine.

python tests/benchmarks/time_to_loss.py

Ours is `minibert pretrain`'s default model, start and rate. transformers' has the same shape and
batches, and its own starting weights. Each warms up for 50 steps, and scoring is not timed.
"""

import itertools
import math

import torch
from speed import DEVICE, INPUTS, now, their_model, their_steps

from minibert.training import Pretraining, find_precision, open_corpus, parameter_groups, train
from minibert.utils.devices import describe

TARGET, PATIENCE, STEPS_BETWEEN_SCORES, WARM_UP = 5.5, 5, 50, 50


def race(steps, score, limit):
    seconds = 0
    while (loss := score()) > TARGET and seconds < limit:
        started = now()
        for _ in itertools.islice(steps, STEPS_BETWEEN_SCORES):
            pass
        seconds += now() - started
    return seconds, loss


def main():
    corpus, precision = open_corpus(), find_precision(DEVICE)
    task, judge = Pretraining(corpus, device=DEVICE), Pretraining(corpus)
    ours = task.new_model()
    theirs = their_model(ours.config, "eager" if DEVICE.type == "cpu" else "sdpa")

    def their_loss(model, batch):
        count = (batch["labels"] >= 0).sum()
        mean = model(**{name: batch[name] for name in (*INPUTS, "labels")}).loss
        return {"token": (mean * count, count)}

    judge.loss = their_loss
    groups, total = parameter_groups(ours, 2e-3), 10**6
    steps = train(
        ours,
        groups,
        lambda done: min(1, (done * total + 1) / WARM_UP),
        task.batch,
        task.loss,
        steps=total,
    )
    our_seconds, _ = race(steps, lambda: task.held_out_loss(ours), math.inf)
    rates = (5e-4 * min(1, step / WARM_UP) for step in itertools.count(1))
    steps = their_steps(theirs, map(task.batch, itertools.count()), precision, rates)
    seconds, loss = race(steps, lambda: judge.held_out_loss(theirs), PATIENCE * our_seconds)
    print(describe(DEVICE, precision))
    print(f"After {seconds / our_seconds:.1f} times our time to {TARGET} nats,", end=" ")
    print(f"transformers is at {loss:.2f}.")


if __name__ == "__main__":
    torch.manual_seed(0)
    main()
