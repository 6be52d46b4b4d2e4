"""CANINE's two objectives (section 3.2). Both hide spans of characters, and differ in the answer.

As in `objectives`, `labels` has the answer at each position or IGNORE, and `positions` lists the
places that are asked. Departures: a hidden span is always masked, never kept or replaced, and
there is no next-sentence loss.
"""

import re
from collections.abc import Sequence

import numpy as np
import torch

from minibert.canine import Canine
from minibert.characters import MARKS, CharacterTokenizer
from minibert.config import CanineConfig
from minibert.data.tokenized import TokenizedText
from minibert.objectives import MASK_RATE, Batch, Losses
from minibert.tokenizer import CLS, MASK, SEP, Piece
from minibert.utils.cross_entropy import IGNORE, summed
from minibert.utils.devices import CPU, send_batch

__all__ = ["character_loss", "mask_characters", "mask_subwords", "subword_loss"]

UNKNOWN = -1  # a neighbour that the counting baseline may not see
MOST_BYTES_IN_A_CHARACTER = 4
COUNTED_CHARACTERS = 1_000_000
Row = dict[str, np.ndarray]


def mask_characters(
    texts: Sequence[str],
    tokenizer: CharacterTokenizer,
    *,
    length: int,
    rng: np.random.Generator,
    rate: float = MASK_RATE,
) -> Batch:
    """CANINE-C: a batch that hides whole words, and asks for their characters in a shuffled order.

    texts      one for each row; a word is whatever stands between spaces
    tokenizer  gives the code points
    length     rows are cut or padded to this
    rng        chooses the words and the order
    rate       the most that is hidden, as a share of `length`

    A word that is longer than all that may be hidden, as in Chinese, counts as several.
    """
    quota, rows = _quota(length, rate), []
    for text in texts:
        ids = np.array([UNKNOWN, *tokenizer.encode(text)[: length - 2], UNKNOWN])
        shape = "".join("x" if id > ord(" ") else " " for id in ids)
        words = [Piece(0, *word.span()) for word in re.finditer(rf"x{{1,{quota}}}", shape)]
        row, hidden = _masked(ids, words, length, quota, rng)
        order = rng.permutation([at for word in hidden for at in range(word.start, word.end)])
        turn = np.full(len(ids), -1)
        for number, at in enumerate(order):  # a neighbour is known unless its turn is yet to come
            turn[at] = number
        for number, at in enumerate(order):
            left, right = (ids[n] if turn[n] < number else UNKNOWN for n in (at - 1, at + 1))
            _ask(row, number, at, ids[at], left, right)
        rows.append(row)
    return _stacked(rows)


def mask_subwords(
    texts: Sequence[str],
    tokenizer: CharacterTokenizer,
    *,
    length: int,
    rng: np.random.Generator,
    rate: float = MASK_RATE,
) -> Batch:
    """CANINE-S: a batch that hides some subwords' characters, and asks for each at one of them.

    texts      one for each row
    tokenizer  gives the code points and the subwords
    length     rows are cut or padded to this
    rng        chooses the subwords and the places
    rate       the most that is hidden, as a share of `length`
    """
    quota, rows = _quota(length, rate), []
    for text in (text[: length - 2] for text in texts):
        found = tokenizer.backend.encode(text)
        subwords = [  # the space that leads a subword stays in view, as it does for CANINE-C
            Piece(id, 1 + end - len(text[start:end].lstrip()), 1 + end)
            for id, (start, end) in zip(found.ids, found.offsets, strict=True)
        ]
        ids = np.array([UNKNOWN, *tokenizer.encode(text), UNKNOWN])
        row, hidden = _masked(ids, subwords, length, quota, rng)
        shown = [UNKNOWN, *(UNKNOWN if each in hidden else each.id for each in subwords), UNKNOWN]
        for number, each in enumerate(hidden):
            index, place = subwords.index(each), int(rng.integers(each.start, each.end))
            _ask(row, number, place, each.id, *shown[index::2][:2])
        rows.append(row)
    return _stacked(rows)


def _quota(length: int, rate: float) -> int:
    return max(1, round(rate * (length - 2)))


def _masked(
    ids: np.ndarray, spans: list[Piece], length: int, quota: int, rng: np.random.Generator
) -> tuple[Row, list[Piece]]:
    """Take the spans in a random order, and hide each that still fits. Nothing is asked yet."""
    input_ids = np.pad([MARKS[CLS], *ids[1:-1], MARKS[SEP]], (0, length - len(ids)))
    masked, hidden = np.zeros(length, bool), []
    for span in (spans[index] for index in rng.permutation(len(spans))):
        inside = masked[span.start : span.end]
        if 0 < len(inside) <= quota - masked.sum() and not inside.any():
            inside[:] = True
            hidden.append(span)
    return {
        "input_ids": np.where(masked, MARKS[MASK], input_ids),
        "attention_mask": np.arange(length) < len(ids),
        "labels": np.full(length, IGNORE),
        "positions": np.zeros(quota),  # those that are left over point at [CLS], which has no label
        "neighbours": np.full((length, 2), UNKNOWN),  # for the counting baseline
    }, hidden


def _ask(row: Row, number: int, position: int, label: int, left: int, right: int) -> None:
    row["positions"][number], row["labels"][position] = position, label
    row["neighbours"][position] = left, right


def _stacked(rows: list[Row]) -> Batch:
    return {
        name: torch.from_numpy(np.stack([row[name] for row in rows])).long() for name in rows[0]
    }


def span_batch(
    text: TokenizedText,
    tokenizer: CharacterTokenizer,
    size: int,
    length: int,
    rng: np.random.Generator,
    *,
    subwords: bool,
    device: torch.device = CPU,
    mask_rate: float = MASK_RATE,
) -> Batch:
    """Windows of running text, of `length` characters with [CLS] and [SEP]."""
    ahead = np.arange(length * (1 if subwords else MOST_BYTES_IN_A_CHARACTER))
    starts = rng.integers(len(text.tokens) - length, size=size)
    texts = [tokenizer.stored_text(text.tokens.take(at + ahead, mode="wrap")) for at in starts]
    mask = mask_subwords if subwords else mask_characters
    return send_batch(mask(texts, tokenizer, length=length, rng=rng, rate=mask_rate), device)


def counted_buckets(tokenizer: CharacterTokenizer, tokens: np.ndarray) -> tuple[np.ndarray, int]:
    """The start of a corpus as CANINE-C's answers, and how many answers there can be."""
    characters = tokenizer.encode(tokenizer.stored_text(tokens[:COUNTED_CHARACTERS]))
    return np.array(characters) % CanineConfig.buckets, CanineConfig.buckets


def character_loss(model: Canine, batch: Batch) -> Losses:
    """`model`'s cross-entropy on each hidden character's bucket ("token"), as a sum and a count.

    `batch` is from `mask_characters`. Raises MinibertError if the model lacks that head.
    """
    ids, labels = batch["input_ids"], batch["labels"]
    out = model(ids, attention_mask=batch["attention_mask"])
    revealed = model.embeddings(torch.where(labels == IGNORE, ids, labels), torch.zeros_like(ids))
    parts = out.last_hidden_state, out.hidden_states[0], revealed
    logits = model.character_logits(*(_asked(part, batch) for part in parts))
    buckets = torch.where(labels == IGNORE, IGNORE, labels % model.config.buckets)
    return {"token": summed(logits, _asked(buckets, batch))}


def subword_loss(model: Canine, batch: Batch) -> Losses:
    """`model`'s cross-entropy on each hidden subword ("token"), as a sum and a count.

    `batch` is from `mask_subwords`. Raises MinibertError if the model lacks that head.
    """
    states = model(batch["input_ids"], attention_mask=batch["attention_mask"]).last_hidden_state
    logits = model.subword_logits(_asked(states, batch))
    return {"token": summed(logits, _asked(batch["labels"], batch))}


def _asked(by_position: torch.Tensor, batch: Batch) -> torch.Tensor:
    rows = torch.arange(len(by_position), device=by_position.device)
    return by_position[rows[:, None], batch["positions"]]
