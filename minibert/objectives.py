"""What a model is asked during pre-training, and how its answers are scored.

A batch holds the model's inputs and `labels`: the token to predict at each position, or IGNORE.
A loss is a sum and a count, never a mean, so that batches of any size add up correctly.
"""

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Int
from torch import Tensor

from minibert.bert import Bert
from minibert.data.tokenized import TokenizedText
from minibert.gpt import Gpt
from minibert.tokenizer import CLS, SEP, Tokenizer

__all__ = ["IGNORE", "bert_loss", "gpt_loss", "mask_tokens"]

Batch = dict[str, Tensor]
Losses = dict[str, tuple[Tensor, Tensor]]

IGNORE = -100
IS_NEXT, NOT_NEXT = 0, 1


def mask_tokens(
    input_ids: Int[Tensor, "batch length"],
    tokenizer: Tokenizer,
    *,
    rate: float = 0.15,
    generator: torch.Generator | None = None,
) -> tuple[Int[Tensor, "batch length"], Int[Tensor, "batch length"]]:
    """BERT's masking (section 3.1): the corrupted inputs, and the labels.

    Departures: masks are drawn afresh for every batch, where the paper's code stored ten per
    input, and the random token is never a special one.
    """
    special = torch.tensor(tokenizer.special_ids)
    selected = _select(~torch.isin(input_ids, special), rate, generator)
    vocabulary = torch.arange(tokenizer.vocab_size)
    ordinary = vocabulary[~torch.isin(vocabulary, special)]
    random_ids = ordinary[torch.randint(len(ordinary), input_ids.shape, generator=generator)]
    corrupted = corrupt(input_ids, selected, tokenizer.mask_id, random_ids, generator=generator)
    return corrupted, torch.where(selected, input_ids, IGNORE)


def corrupt(
    input_ids: Int[Tensor, "batch length"],
    selected: Bool[Tensor, "batch length"],
    mask_id: int,
    random_ids: Int[Tensor, "batch length"],
    *,
    generator: torch.Generator | None = None,
) -> Int[Tensor, "batch length"]:
    """Of the selected tokens 80% become [MASK], 10% a random token, and 10% stay as they are."""
    fate = torch.rand(input_ids.shape, generator=generator)
    masked = torch.where(selected & (fate < 0.8), mask_id, input_ids)
    return torch.where(selected & (fate >= 0.9), random_ids, masked)


def _select(
    allowed: Bool[Tensor, "batch length"], rate: float, generator: torch.Generator | None
) -> Bool[Tensor, "batch length"]:
    """A share `rate` of each row's allowed positions, and at least one."""
    quota = (allowed.sum(dim=1, keepdim=True) * rate).round().clamp(min=1)
    lottery = torch.rand(allowed.shape, generator=generator).masked_fill(~allowed, 2.0)
    rank = lottery.argsort(dim=1).argsort(dim=1)
    return allowed & (rank < quota)


def sentence_pair(
    text: TokenizedText, room: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, int]:
    """Runs of sentences A and B, `room` tokens at most. Half the time B is another document's."""
    joint = text.random_joint(rng)
    a = text.before(joint, limit=int(rng.integers(room // 4, room * 3 // 4)) + 1)
    label = IS_NEXT if rng.random() < 0.5 else NOT_NEXT
    if label == NOT_NEXT:
        joint = text.random_joint(rng, away_from=joint)
    return a, text.after(joint, limit=room - len(a)), label


def bert_batch(
    text: TokenizedText, tokenizer: Tokenizer, size: int, length: int, rng: np.random.Generator
) -> Batch:
    """Rows of [CLS] A [SEP] B [SEP], masked and padded to `length`."""
    cls, sep = tokenizer.id(CLS), tokenizer.id(SEP)
    input_ids = np.full((size, length), tokenizer.pad_id, dtype=np.int64)
    real, segments = np.zeros_like(input_ids), np.zeros_like(input_ids)
    next_labels = np.zeros(size, dtype=np.int64)
    for row in range(size):
        # As in the paper's code, one row in ten is short, because the texts of later tasks are.
        room = length - 3 if rng.random() < 0.9 else int(rng.integers(4, length - 2))
        a, b, next_labels[row] = sentence_pair(text, room, rng)
        end = len(a) + len(b) + 3
        input_ids[row, :end] = np.concatenate([[cls], a, [sep], b, [sep]])
        real[row, :end] = 1
        segments[row, len(a) + 2 : end] = 1
    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    corrupted, labels = mask_tokens(torch.from_numpy(input_ids), tokenizer, generator=generator)
    return {
        "input_ids": corrupted,
        "attention_mask": torch.from_numpy(real),
        "token_type_ids": torch.from_numpy(segments),
        "labels": labels,
        "next_sentence_labels": torch.from_numpy(next_labels),
    }


def bert_loss(model: Bert, batch: Batch) -> Losses:
    """Cross-entropy on the selected tokens ("token") and on the pairs ("next_sentence")."""
    states = model(
        batch["input_ids"],
        attention_mask=batch["attention_mask"],
        token_type_ids=batch["token_type_ids"],
    ).last_hidden_state
    selected = batch["labels"] != IGNORE
    return {
        "token": summed(model.token_logits(states[selected]), batch["labels"][selected]),
        "next_sentence": summed(model.next_sentence_logits(states), batch["next_sentence_labels"]),
    }


def gpt_batch(
    text: TokenizedText, tokenizer: Tokenizer, size: int, length: int, rng: np.random.Generator
) -> Batch:
    """Windows of running text, where each position's label is the token that follows it."""
    starts = rng.integers(len(text.tokens) - length, size=(size, 1))
    windows = torch.from_numpy(text.tokens[starts + np.arange(length + 1)].astype(np.int64))
    return {"input_ids": windows[:, :-1], "labels": windows[:, 1:]}


def gpt_loss(model: Gpt, batch: Batch) -> Losses:
    """Cross-entropy on every next token ("token")."""
    states = model(batch["input_ids"]).last_hidden_state
    return {"token": summed(model.token_logits(states).flatten(0, 1), batch["labels"].flatten())}


def summed(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Cross-entropy as a sum, and the number of labels in it."""
    total = F.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="sum")
    return total, (labels != IGNORE).sum()
