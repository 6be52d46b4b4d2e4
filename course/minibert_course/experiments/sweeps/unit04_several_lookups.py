"""Lesson 04: one head against four, where a single layer must look in several places at once.

Each position of a ring of random tokens must name the tokens at `offsets` from it.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minibert.config import TransformerConfig
from minibert.encoder import Block
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import updates

VOCAB_SIZE, LENGTH, HIDDEN_SIZE, BATCH_SIZE, TESTED = 32, 8, 32, 64, 1000


class NeighbourNamer(nn.Module):
    """Embeddings, one of the paper's blocks, and a linear layer for all of the `answers`."""

    def __init__(self, heads: int, answers: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCAB_SIZE, HIDDEN_SIZE)
        self.positions = nn.Parameter(torch.randn(LENGTH, HIDDEN_SIZE))
        self.block = Block(TransformerConfig(width=HIDDEN_SIZE, heads=heads, activation="relu"))
        self.task_head = nn.Linear(HIDDEN_SIZE, answers * VOCAB_SIZE)

    def forward(self, ids: Tensor) -> Tensor:
        """Logits as (batch × length × answers, vocabulary)."""
        states = self.block(self.tokens(ids) + self.positions)
        return self.task_head(states).reshape(-1, VOCAB_SIZE)


def rings(count: int, offsets: Sequence[int]) -> tuple[Tensor, Tensor]:
    ids = torch.randint(VOCAB_SIZE, (count, LENGTH))
    return ids, torch.stack([ids.roll(-offset, dims=1) for offset in offsets], dim=-1).flatten()


def triangle(step: int, steps: int) -> float:
    return min(10 * (step + 1) / steps, 1 - step / steps)


def measure(*, seed: int, heads: int, offsets: Sequence[int], rate: float, steps: int) -> Run:
    test_ids, test_answers = rings(TESTED, offsets)  # drawn first, so a seed's models share them
    model = NeighbourNamer(heads, len(offsets))
    optimizer = torch.optim.Adam(model.parameters(), lr=rate)
    for _ in updates(optimizer, range(steps), triangle):
        ids, answers = rings(BATCH_SIZE, offsets)
        F.cross_entropy(model(ids), answers).backward()
    with torch.no_grad():
        logits = model(test_ids)
    return {
        "loss": F.cross_entropy(logits, test_answers).item(),
        "accuracy": 100 * (logits.argmax(dim=-1) == test_answers).float().mean().item(),
    }


ONE, FOUR = {"offsets": [-1]}, {"offsets": [-2, -1, 1, 2]}

EXPERIMENT = Experiment(
    measure=measure,
    # Each condition tried learning rates of 0.01, 0.03 and 0.1 under seed 100, and has its best.
    shared={"rate": 0.03, "steps": 500},
    conditions={
        "one look-up, one head": ONE | {"heads": 1},
        "one look-up, four heads": ONE | {"heads": 4},
        "four look-ups, one head": FOUR | {"heads": 1, "rate": 0.01},
        "four look-ups, four heads": FOUR | {"heads": 4},
    },
    quick={"steps": 5},
    seeds=range(5),
)
