"""What can be read from attention maps alone (Clark et al. 2019; Kovaleva et al. 2019).

A map has a row for each position that looks, and a column for each that is looked at.
"""

from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from minibert.analysis.layers import membership
from minibert.analysis.rows import Text, outputs, row_of
from minibert.tokenizer import Tokenizer

STRIPE, BAND, WITHIN_TEXT = 0.2, 2, 0.9  # see `map_types`


def head_name(scores: Float[Tensor, "layers heads"]) -> str:
    """The head with the highest of `scores`, such as "8-11": its layer and number, from 1."""
    layer, head = divmod(int(scores.argmax()), scores.size(1))
    return f"{layer + 1}-{head + 1}"


def shares(
    maps: Float[Tensor, "*heads length length"], kinds: dict[str, Bool[Tensor, " length"]]
) -> dict[str, Float[Tensor, "*heads"]]:
    """The mean attention of a row to its neighbours, and to each kind of position."""
    offsets, received = {"previous": -1, "itself": 0, "next": 1}, maps.mean(dim=-2)
    near = {name: maps.diagonal(k, -2, -1).sum(-1) / maps.size(-1) for name, k in offsets.items()}
    return near | {name: received[..., chosen].sum(dim=-1) for name, chosen in kinds.items()}


def entropy(maps: Float[Tensor, "*heads length length"]) -> Float[Tensor, "*heads"]:
    """Of a row, on average, in nats: 0 if it picks one position, ln(length) if it is even."""
    return -(maps * maps.clamp(min=1e-30).log()).sum(dim=-1).mean(dim=-1)


def divergences(maps: Float[Tensor, "heads length length"]) -> Float[Tensor, "heads heads"]:
    """The Jensen-Shannon divergence between each two heads' rows, on average (Clark, section 6)."""
    own, apart = entropy(maps), torch.zeros(len(maps), len(maps))
    for head in range(1, len(maps)):  # one at a time, since all pairs at once would fill memory
        apart[head, :head] = entropy((maps[:head] + maps[head]) / 2) - (own[:head] + own[head]) / 2
    return (apart + apart.T).clamp(min=0)


def map_types(
    maps: Float[Tensor, "*heads length length"], *, segments: Tensor | None = None
) -> dict[str, Bool[Tensor, "*heads"]]:
    """Which one of Kovaleva's five types each of the `maps` has. The paper trains a network for it.

    A stripe is a column that takes a fifth of the attention, and twice its even share. The band
    is the rest of the cells within two of the diagonal; it counts for what it holds above the
    level of the cells outside it. The first line that fits gives the type:

    both           the stripes hold a quarter of the attention, and so does the band
    vertical       the stripes hold half
    diagonal       the band holds half
    block          stripes aside, nine tenths stays in its own text; `segments` tells two apart
    heterogeneous  any other
    """
    length, received = maps.size(-1), maps.mean(dim=-2, keepdim=True)
    in_stripe = (received >= max(STRIPE, 2 / length)).expand_as(maps)
    position = torch.arange(length, device=maps.device)
    near = (position[:, None] - position).abs() <= BAND

    def held(cells: Tensor) -> Tensor:
        return (maps * cells).sum(dim=(-2, -1)) / length

    in_band, outside = near & ~in_stripe, ~near & ~in_stripe
    level = held(outside) / outside.sum(dim=(-2, -1)).clamp(min=1)
    stripes, band = held(in_stripe), held(in_band) - level * in_band.sum(dim=(-2, -1))
    block = torch.zeros_like(band, dtype=torch.bool)
    if segments is not None and len(segments.unique()) > 1:
        block = held((segments[:, None] == segments) & ~in_stripe) >= WITHIN_TEXT * (1 - stripes)
    rules = {
        "both": (stripes >= 0.25) & (band >= 0.25),
        "vertical": stripes >= 0.5,
        "diagonal": band >= 0.5,
        "block": block,
        "heterogeneous": torch.ones_like(block),
    }
    first = torch.stack(list(rules.values())).byte().argmax(dim=0)
    return {name: first == index for index, name in enumerate(rules)}


def word_maps(
    model: Any, tokenizer: Tokenizer, words: Text
) -> Float[Tensor, "layers heads words words"]:
    """Attention between the `words` of one sentence, in a BERT's `model` with its `tokenizer`.

    It is summed over the pieces looked at, and averaged over those that look (Clark, section 4.1).
    [CLS] and [SEP] are dropped, and the rows are not scaled up again.
    Raises MinibertError for another kind of model, or a sentence that is empty or too long.
    """
    row = row_of(model, tokenizer, words)
    ((_, maps),) = outputs(model, [row], attentions=True)
    return between_words(maps, row.word_ids)


def between_words(
    maps: Float[Tensor, "*heads length length"], word_ids: Tensor
) -> Float[Tensor, "*heads words words"]:
    """Summed over the pieces looked at, and averaged over those that look (Clark, section 4.1).

    [CLS] and [SEP] are dropped, and the rows are not scaled up again.
    """
    member = membership(word_ids)
    return member / member.sum(dim=1, keepdim=True) @ maps @ member.T


def strongest(maps: Float[Tensor, "*heads words words"]) -> Tensor:
    """For each word, the other word that it attends to most."""
    return maps.masked_fill(torch.eye(maps.size(-1), dtype=torch.bool), -1).argmax(dim=-1)
