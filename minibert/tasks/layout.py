"""How texts become a row of input: BERT's figure 2, and GPT's input transformations (figure 1).

BERT      [CLS] A [SEP] B [SEP], and CANINE likewise; RoBERTa has two [SEP] in the middle
GPT       start A delimiter B extract, three new tokens that are learned in fine-tuning
LSTMs     the same idea, with tokens that they know; their papers have no such layout
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from minibert.architectures import Model, architecture_of
from minibert.config import is_bert
from minibert.elmo import Elmo
from minibert.encoder import initialise
from minibert.errors import MinibertError
from minibert.gpt import Gpt
from minibert.objectives import Batch
from minibert.tokenizer import CLS, SEP, UNK, Piece, Tokenizer

GPT_SPECIAL_TOKENS = ("<start>", "<delimiter>", "<extract>")
SHORTEST_LENGTH, LONGEST_DEFAULT_LENGTH = 8, 2048


@dataclass(frozen=True)
class Row:
    ids: list[Any]
    second: int  # the position at which text B starts
    cut: bool  # was some of the text left out?


class Layout:
    def __init__(self, body: Model, tokenizer: Tokenizer, length: int | None) -> None:
        arch = architecture_of(body.config)
        self.tokenizer, masked = tokenizer, arch.masked
        self.lead = "" if is_bert(body) else tokenizer.lead  # as transformers gives it a text
        self.length = length or min(body.config.max_length, LONGEST_DEFAULT_LENGTH)
        self.margin = getattr(body.config, "reach", 0)  # padding that every row of a CANINE gets
        require_length(self.length, SHORTEST_LENGTH + self.margin, body.config.max_length)
        self.new_tokens: dict[int, str] = {}
        if masked:
            special = [tokenizer.id(token) for token in (CLS, SEP, SEP)]
        elif isinstance(body, Gpt):
            self.new_tokens = dict(enumerate(GPT_SPECIAL_TOKENS, start=tokenizer.vocab_size))
            special = list(self.new_tokens)
            _grow_vocabulary(body, special[-1] + 1)
        elif isinstance(body, Elmo):
            special = [piece.id for piece in tokenizer.pieces(". |")]
        else:
            special = [tokenizer.pad_id] * 2  # the end of the text before
        self.start, self.delimiter, *self.end = special
        self.between = [self.delimiter] * arch.separators
        self.unknown = tokenizer.id(UNK) if masked and tokenizer.is_wordpiece else self.delimiter
        self.segments = getattr(body.config, "segments", 1) > 1

    def pieces(self, text: str) -> list[Piece]:
        shift, found = len(self.lead), self.tokenizer.pieces(self.lead + text)
        return [Piece(id, max(0, start - shift), end - shift) for id, start, end in found]

    def ids(self, text: str, *, is_word: bool = False) -> list[Any]:
        """At least one, even for a text of invisible characters."""
        pieces = self.tokenizer.pieces((self.tokenizer.lead if is_word else self.lead) + text)
        return [piece.id for piece in pieces] or [self.unknown]

    def room(self, texts: int) -> int:
        """How many positions are left beside the special tokens."""
        return self.length - self.margin - 1 - (texts - 1) * len(self.between) - len(self.end)

    def row(self, first: list[Any], second: list[Any] | None = None) -> Row:
        """If they do not fit, the longer text loses its end first."""
        if second is None:
            ids = [self.start, *first[: self.room(1)], *self.end]
            return Row(ids, len(ids), len(first) > self.room(1))
        room = self.room(2)
        kept = first[: max(room // 2, room - len(second))]
        ids = [self.start, *kept, *self.between, *second[: room - len(kept)], *self.end]
        return Row(ids, 1 + len(kept) + len(self.between), len(first) + len(second) > room)

    def batch(self, rows: Sequence[Row]) -> Batch:
        """The mask hides the padding, so any id will do for it."""
        input_ids = pad_sequence([torch.tensor(row.ids) for row in rows], batch_first=True)
        input_ids = F.pad(input_ids, (0, self.margin))
        position = torch.arange(input_ids.size(1))
        real = position < torch.tensor([[len(row.ids)] for row in rows])
        batch: dict[str, Tensor] = {"input_ids": input_ids, "attention_mask": real.long()}
        if self.segments:
            in_second = position >= torch.tensor([[row.second] for row in rows])
            batch["token_type_ids"] = (real & in_second).long()
        return batch

    def tokens(self, row: Row) -> list[str]:
        if isinstance(self.start, list):  # spellings
            return [bytes(c for c in word if c < 256).decode(errors="replace") for word in row.ids]
        return [self.new_tokens.get(id) or self.tokenizer.tokens([id])[0] for id in row.ids]


def require_length(length: int, shortest: int, longest: int) -> None:
    if not shortest <= length <= longest:
        raise MinibertError(
            f"The length is {length}, and this model takes from {shortest} to {longest} tokens. "
            "Give a length between them."
        )


def batches_by_length(sizes: Sequence[tuple[int, int]], positions: int) -> list[list[int]]:
    """Indices of `sizes`, each (rows, length), in batches that waste little on padding."""
    batches: list[list[int]] = []
    rows = longest = 0
    for index, (count, length) in sorted(enumerate(sizes), key=lambda entry: -entry[1][1]):
        if not batches or (rows + count) * longest > positions:
            batches.append([])
            rows, longest = 0, length
        batches[-1].append(index)
        rows += count
    return batches


@torch.no_grad()
def _grow_vocabulary(body: Gpt, size: int) -> None:
    old = body.embeddings.token.weight
    if len(old) < size:
        body.embeddings.token = nn.Embedding(size, old.size(1)).apply(initialise).to(old.device)
        # Near the average token, or they would be the likeliest guess of a model like GPT-2.
        body.embeddings.token.weight += old.mean(dim=0)
        body.embeddings.token.weight[: len(old)] = old
        body.config = replace(body.config, vocab_size=size)
