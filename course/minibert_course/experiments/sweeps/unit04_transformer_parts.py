"""Lesson 04: rows of the Transformer's table 3, repeated on next-token prediction."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from minibert.attention import causal_mask
from minibert.config import TransformerConfig
from minibert.encoder import Encoder, ModelOutput, sinusoidal_positions
from minibert.training import Pretraining
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.pretraining import pretrain


class NextTokenModel(nn.Module):
    """The paper's embeddings and post-norm blocks, under a causal mask."""

    def __init__(
        self, config: TransformerConfig, vocab_size: int, length: int, positions: str
    ) -> None:
        super().__init__()
        self.scale = math.sqrt(config.width)  # section 3.4
        self.tokens = nn.Parameter(torch.randn(vocab_size, config.width) / self.scale)
        starts = {
            "sinusoidal": sinusoidal_positions(length, config.width),
            "learned": torch.randn(length, config.width),  # as large as the token vectors
            "none": torch.zeros(length, config.width),
        }
        learned = positions == "learned"
        self.positions = nn.Parameter(starts[positions] / self.scale, requires_grad=learned)
        self.encoder = Encoder(config)

    def forward(self, input_ids: Tensor) -> ModelOutput:
        x = nn.functional.embedding(input_ids, self.tokens) + self.positions
        return self.encoder(self.scale * x, mask=causal_mask(input_ids.size(1)))

    def token_logits(self, states: Tensor) -> Tensor:
        return states @ self.tokens.T


def measure(
    *,
    seed: int,
    positions: str,
    vocab_size: int,
    batch_size: int,
    length: int,
    rate: float,
    steps: int,
    documents: int | None,
    **sizes: Any,
) -> Run:
    corpus = corpus_of("gpt", vocab_size, documents)
    task = Pretraining(corpus, batch_size=batch_size, length=length, seed=seed)
    config = TransformerConfig(activation="relu", **sizes)
    model = NextTokenModel(config, corpus.tokenizer.vocab_size, length, positions)
    pretrain(model, task.batch, task.loss, rate=rate, steps=steps)
    return {"loss": task.held_out_loss(model), **task.baselines()}


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "layers": 2,
        "width": 96,
        "heads": 4,
        "positions": "sinusoidal",
        "vocab_size": 1024,
        "batch_size": 32,
        "length": 32,
        "rate": 4e-3,
        "steps": 1800,
        "documents": None,
    },
    conditions={
        "four heads, sinusoids": {},
        "one head": {"heads": 1},
        "learned positions": {"positions": "learned"},
        "no positions": {"positions": "none"},
    },
    quick={"steps": 5, "documents": QUICK_DOCUMENTS},
)
