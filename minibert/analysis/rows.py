"""Running a model over texts that are already cut into words, in batches with no padding.

For a BERT, a [SEP] written inside a text makes it a pair: [CLS] A [SEP] B [SEP], with B in
segment 1. [CLS] and [SEP] at the two ends may be written or left out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from minibert.checkpoints.code import Code, origin_of
from minibert.config import is_bert
from minibert.errors import MinibertError
from minibert.tokenizer import CLS, MASK, SEP, UNK, WORDPIECE_SPECIALS, Inputs, Tokenizer
from minibert.utils.devices import device_of
from minibert.utils.modes import evaluating

POSITIONS_AT_ONCE = 512
NO_WORD = -1

Text = str | Sequence[str]  # a string is cut into words at its spaces


class EncodedSentence(NamedTuple):
    ids: Tensor
    word_ids: Tensor  # the word of each position, and NO_WORD at an added [CLS] or [SEP]
    segments: Tensor
    at_sep: Tensor
    in_text: Tensor  # False at every [CLS] and [SEP]


def row_of(model: Any, tokenizer: Tokenizer, text: Text) -> EncodedSentence:
    """A word that gives no piece, such as an invisible one, is read as an unknown token."""
    pieces = [
        (id, index)
        for index, word in enumerate(text.split() if isinstance(text, str) else text)
        for id in _ids_of(word, tokenizer) or _ids_of(UNK, tokenizer)
    ]
    special = [tokenizer.id(CLS), tokenizer.id(SEP)] if is_bert(model) else []
    if all(id in special for id, _ in pieces):
        raise MinibertError("A text has no words. Give at least one.")
    if special and pieces[0][0] != special[0]:
        pieces.insert(0, (special[0], NO_WORD))
    if special and pieces[-1][0] != special[1]:
        pieces.append((special[1], NO_WORD))
    ids, word_ids = map(torch.tensor, zip(*pieces, strict=True))
    at_sep = torch.tensor([id in special[1:] for id, _ in pieces])
    in_text = torch.tensor([id not in special for id, _ in pieces])
    in_second = at_sep.cumsum(dim=0) > at_sep.long()  # a [SEP] belongs to the text that it ends
    segments = (in_second & _has_segments(model)).long()
    return EncodedSentence(ids, word_ids, segments, at_sep, in_text)


def _ids_of(word: str, tokenizer: Tokenizer) -> list[Any]:
    if tokenizer.has_mask and not tokenizer.is_wordpiece and word in WORDPIECE_SPECIALS:
        return [tokenizer.id(word)]
    return [piece.id for piece in tokenizer.pieces(tokenizer.lead + word)]


def inputs_of(model: Any, tokenizer: Tokenizer, text: str) -> Inputs:
    """`tokenizer(text)`, but for reading a [CLS] or [SEP] that is written in it."""
    if not tokenizer.has_mask:
        return tokenizer(text)
    text = text.replace(MASK, tokenizer.own_name(MASK))
    first, sep, second = text.strip().removeprefix(CLS).removesuffix(SEP).partition(SEP)
    inputs = tokenizer(first.strip(), pairs=second.strip() if sep else None)
    segments = inputs.get("token_type_ids", torch.zeros_like(inputs["input_ids"]))
    inputs["token_type_ids"] = segments * _has_segments(model)
    return inputs


def _has_segments(model: Any) -> bool:
    return getattr(model.config, "segments", 1) > 1


def fits(model: Any, tokenizer: Tokenizer, text: Text) -> bool:
    return len(row_of(model, tokenizer, text).ids) <= model.config.max_length


@torch.no_grad()
def outputs(
    model: Any, rows: Sequence[EncodedSentence], *, attentions: bool = False
) -> Iterator[tuple[int, Tensor]]:
    """Each row's index, the shortest rows first, and what the model made of it, on the CPU.

    That is states (layers + 1, length, width), or maps (layers, heads, length, length).
    """
    if attentions:
        require_bert(model)
    by_length = defaultdict(list)
    for index, row in enumerate(rows):
        by_length[len(row.ids)].append(index)
    device = device_of(model)
    options: dict[str, Any] = {"output_attentions": True} if attentions else {}
    for length, indices in sorted(by_length.items()):
        for some in torch.tensor(indices).split(max(1, POSITIONS_AT_ONCE // length)):
            ids = torch.stack([rows[index].ids for index in some]).to(device)
            if is_bert(model):
                segments = torch.stack([rows[index].segments for index in some])
                options["token_type_ids"] = segments.to(device)
            with evaluating(model):
                out = model(ids, **options)
            layers = out.attentions if attentions else out.hidden_states
            if len({layer.shape for layer in layers}) > 1:
                raise MinibertError("This model's layers differ in shape. Probe another.")
            stacked = torch.stack(layers, dim=1).float().cpu()
            if not stacked.sum().isfinite():
                raise MinibertError("The model's outputs are not finite. Train it again.")
            yield from zip(some.tolist(), stacked, strict=True)


def require_bert(model: Any) -> None:
    if not is_bert(model):
        raise MinibertError(
            f"These measures are of a BERT's attention, and the model is a {type(model).__name__}. "
            "Use a BERT, such as bert-small."
        )
    if origin := origin_of(model):
        _require_attention_maps(model, origin.code)


@torch.no_grad()
def _require_attention_maps(model: Any, code: Code) -> None:
    """A user's model may compute its maps by another path, which may have been left behind."""
    config, length = model.config, min(model.config.max_length, 16)
    ids = torch.arange(length, device=device_of(model))[None] % config.vocab_size
    remedy = (
        "To be probed, a model takes output_attentions=True, and then gives the same states, and "
        "for each of config.layers a map of each of config.heads."
    )
    with evaluating(model), code.errors_located(remedy):
        plain, out = (model(ids, output_attentions=wanted) for wanted in (False, True))
        shapes = [maps.shape for maps in out.attentions or ()]
    same = torch.allclose(plain.last_hidden_state, out.last_hidden_state, 1e-3, 1e-3, True)
    if not same or shapes != [(1, config.heads, length, length)] * config.layers:
        raise MinibertError(f"{remedy} The model of {code.path} does not.")
