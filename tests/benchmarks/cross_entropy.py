"""A whole training step with our cross-entropy and with torch's, by turns. Run by hand."""

import statistics
import sys
import time

import torch
import torch.nn.functional as F

from minibert import objectives
from minibert.training import Pretraining, open_corpus
from minibert.utils.cross_entropy import IGNORE, summed

ROUNDS = 30


def with_torch(logits, labels):
    total = F.cross_entropy(logits.flatten(0, -2).float(), labels.flatten(), reduction="sum")
    return total, (labels != IGNORE).sum()


def times_as_fast(arch, precision):
    """At the defaults of `minibert pretrain`."""
    task = Pretraining(open_corpus(arch=arch))
    model, ratios = task.new_model(), []
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    for step in range(ROUNDS):
        batch, seconds = task.batch(step), {}
        for function in (summed, with_torch)[:: (-1) ** step]:
            objectives.summed, start = function, time.process_time()
            with torch.autocast("cpu", precision, enabled=precision != torch.float32):
                losses = task.loss(model, batch)
            sum(total / count for total, count in losses.values()).backward()
            optimizer.step()
            optimizer.zero_grad()
            seconds[function] = time.process_time() - start
        ratios.append(seconds[with_torch] / seconds[summed])
    return statistics.median(ratios)


if __name__ == "__main__":
    found = []
    for arch in ("bert", "gpt"):
        for precision in (torch.float32, torch.bfloat16):
            found.append(times_as_fast(arch, precision))
            print(f"{arch} in {precision}: {found[-1]:.2f} times as fast as with torch's")
    sys.exit(0 if max(found) > 1.1 else "It no longer pays for its lines.")
