"""Starting weights that take a small BERT off its plateau. A departure from the paper.

From the paper's random start, a small BERT learns how common each token is and then stalls,
because it gains nothing more until some head has found the neighbouring words. So we start it
there. Only starting values change: every weight trains, and the result is an ordinary BERT.
"""

import math
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from minibert.training.parts import AttentionLayer, attention_layers

# In half-turns per position. Unrelated to each other, so their waves agree only at distance 0.
FREQUENCIES = (0.43, 0.19, 0.83, 0.05, 0.61, 0.29, 0.11, 0.02)
# Measured at width 128. With half this amplitude the model stays on the plateau.
AMPLITUDE, GAIN = 0.057, 1.4


@torch.no_grad()
def start_heads_local(model: Any) -> None:
    """Point a BERT's or a CANINE's heads at offsets -1, +1, -2, +2, ... from their own position.

    The first dimensions are kept for waves of the position. A head's keys copy the waves, and its
    queries copy them turned on by the head's offset, so a query best matches the key that far away.
    """
    config, embeddings, waves = model.config, model.embeddings, position_waves(model.config)
    if not (reserved := waves.size(1)):
        return
    (tables,) = embeddings.token.parameters()  # CANINE's are several slices of the width
    slices = torch.arange(config.width).view(-1, 1, tables.size(1))
    tables.view(len(slices), -1, tables.size(1)).masked_fill_(slices < reserved, 0)
    embeddings.segment.weight[:, :reserved] = 0
    embeddings.position.weight.zero_()
    embeddings.position.weight[:, :reserved] = AMPLITUDE * waves
    for layer in attention_layers(model):
        for head in range(config.heads):
            point_at_neighbour(layer, head, reserved, GAIN)


def position_waves(config: Any) -> Float[Tensor, "length reserved"]:
    """Sines and then cosines of the position: as many as a head can copy, up to eight of each."""
    count = min(len(FREQUENCIES), config.width // config.heads // 2, config.width // 4)
    angles = torch.arange(config.max_length)[:, None] * _frequencies(count)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def point_at_neighbour(layer: AttentionLayer, head: int, reserved: int, gain: float) -> None:
    queries, keys, _ = layer.weights()
    offset = (head // 2 + 1) * (1 if head % 2 else -1)
    queries[head, :reserved] = keys[head, :reserved] = 0
    queries[head, :reserved, :reserved] = gain * _turn(offset * _frequencies(reserved // 2))
    keys[head, :reserved, :reserved] = gain * torch.eye(reserved)


def _frequencies(count: int) -> Tensor:
    return math.pi * torch.tensor(FREQUENCIES[:count])


def _turn(angles: Float[Tensor, " waves"]) -> Float[Tensor, "2*waves 2*waves"]:
    """The matrix that takes (sin a, cos a) to (sin(a + angles), cos(a + angles))."""
    cos, sin = angles.cos().diag(), angles.sin().diag()
    return torch.cat([torch.cat([cos, sin], dim=1), torch.cat([-sin, cos], dim=1)])


@torch.no_grad()
def start_at_frequencies(output_bias: Tensor, token_counts: Tensor) -> None:
    """Set the output bias so that the untrained model already knows how common each token is."""
    smoothed = token_counts + 1.0
    output_bias.copy_((smoothed / smoothed.sum()).log())
