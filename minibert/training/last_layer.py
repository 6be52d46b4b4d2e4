"""BERT's loss, without the work whose result it never reads.

After the last attention no position sees another. So the last feed-forward layer need only run at
[CLS] and at the tokens to predict.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from minibert.bert import Bert
from minibert.encoder import Block, Encoder, FeedForward
from minibert.objectives import Batch, Losses, bert_loss


def bert_loss_of_asked_positions(model: Any, batch: Batch) -> Losses:
    """The same losses and gradients as `bert_loss(model, batch)`."""
    if torch.compiler.is_compiling() or "positions" not in batch or not _ends_as_bert(model):
        return bert_loss(model, batch)
    asked = F.pad(batch["positions"], (1, 0))  # and 0, for [CLS]
    # A short row lists 0 twice. Each position must be kept once, or its gradient would double.
    kept = torch.zeros_like(batch["labels"]).scatter(1, asked, 1).argsort(dim=1, descending=True)
    index = kept[:, : asked.size(1), None].expand(-1, -1, model.config.width)
    whole = (*batch["labels"].shape, model.config.width)
    layer = model.encoder.blocks[-1].feed_forward
    with (
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0].gather(1, index)),
        layer.register_forward_hook(lambda _, __, out: out.new_zeros(whole).scatter(1, index, out)),
    ):
        return bert_loss(model, batch)


def _ends_as_bert(model: Any) -> bool:
    """A part of a user's own might mix the positions again."""
    if type(model) is not Bert or type(model.encoder) is not Encoder or model.config.pre_norm:
        return False
    last: Any = model.encoder.blocks[-1]
    if type(last) is not Block:
        return False
    after = [*last.feed_forward.modules(), last.feed_forward_norm, model.encoder.final_norm]
    return all(type(part) in (FeedForward, nn.Linear, nn.LayerNorm, nn.Identity) for part in after)
