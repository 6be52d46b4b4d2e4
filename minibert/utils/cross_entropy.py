"""Cross-entropy over a vocabulary, with its gradient written out.

The logits are the largest tensor of a small model's step. torch's own function widens them to 32
bits and then makes three more tensors of that size, which takes a quarter of the step on a CPU.
"""

from typing import Any

import torch
from torch import Tensor

IGNORE = -100


def summed(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Cross-entropy as a sum, and the number of labels in it. IGNORE is no label."""
    counted = labels.flatten() != IGNORE
    with torch.autocast(logits.device.type, enabled=False):
        total = _CrossEntropy.apply(logits.flatten(0, -2), labels.flatten().clamp(min=0), counted)
    return total, counted.sum()


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor, counted: Tensor) -> Tensor:
        probabilities = logits.softmax(dim=1)
        ctx.save_for_backward(probabilities, labels, counted)
        # The label's probability may round to 0, so reach it from the largest, which cannot.
        wide = torch.promote_types(logits.dtype, torch.float32)
        behind = logits.amax(dim=1).to(wide) - logits.gather(1, labels[:, None])[:, 0]
        losses = behind - probabilities.amax(dim=1).to(wide).log()
        return (losses * counted).sum()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        """The probabilities, less 1 at the label."""
        probabilities, labels, counted = ctx.saved_tensors
        weights = (upstream * counted).to(probabilities.dtype)
        gradient = probabilities * weights[:, None]
        gradient[torch.arange(len(labels), device=labels.device), labels] -= weights
        return gradient, None, None
