"""Skipping the last layer's unread positions changes no loss and no gradient."""

import pytest
import torch
from torch import nn

from minibert.objectives import bert_loss
from minibert.training import Pretraining


class AddsTheRowsMean(nn.Module):
    def forward(self, x):
        return x.mean(dim=1, keepdim=True).expand_as(x)


def losses_and_gradients(loss, model, batch):
    model.zero_grad()
    losses = loss(model, batch)
    sum(total for total, _ in losses.values()).backward()
    return losses, [p.grad for p in model.parameters() if p.grad is not None]


@pytest.mark.parametrize("changed", [False, True])
def test_the_result_is_bert_loss(corpora, changed):
    task = Pretraining(corpora["bert"], length=32, batch_size=16, mask_rate=0.3)
    model, batch, lengths = task.new_model(width=32).double(), task.batch(0), []
    assert (batch["positions"] == 0).any()  # a short row
    last = model.encoder.blocks[-1]
    if changed:
        last.feed_forward = AddsTheRowsMean()
    last.feed_forward.register_forward_hook(lambda _, __, x: lengths.append(x.size(1)))
    torch.testing.assert_close(
        losses_and_gradients(task.loss, model, batch), losses_and_gradients(bert_loss, model, batch)
    )
    assert lengths == [32 if changed else 1 + 9, 32]
