"""CANINE's tokenizer, which hardly is one: a position is a character, and its id a code point."""

import re
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from minibert.errors import MinibertError
from minibert.tokenizer import (
    CLS,
    MASK,
    PAD,
    SEP,
    Inputs,
    Piece,
    Tokenizer,
    listed,
    paired,
    train_bpe,
)

__all__ = ["CharacterTokenizer"]

# Unicode keeps the code points from E000 for private use. These are canine-c's.
MARKS = {PAD: 0, CLS: 0xE000, SEP: 0xE001, MASK: 0xE003}
NAMES = {code_point: name for name, code_point in MARKS.items()}
WORD = re.compile(r"\S+")


class CharacterTokenizer(Tokenizer):
    """CANINE's Tokenizer: a position is a character, and its id a code point.

    The byte-level vocabulary, `backend`, only stores the corpus and names the targets of CANINE-S.
    """

    by_character = True

    def __call__(
        self, texts: str | Sequence[str], *, pairs: str | Sequence[str] | None = None
    ) -> Inputs:
        """[CLS] A [SEP], or [CLS] A [SEP] B [SEP]. A word is whatever stands between spaces."""
        rows = [(text,) for text in listed(texts)] if pairs is None else paired(texts, pairs)
        ids, segments, words = [], [], []
        for row in rows:
            parts = [[*self.encode(text), MARKS[SEP]] for text in row]
            ids.append([MARKS[CLS], *(id for part in parts for id in part)])
            segments.append([0, *(index for index, part in enumerate(parts) for _ in part)])
            words.append([None, *(word for text in row for word in [*_word_ids(text), None])])
        real = [[1] * len(row) for row in ids]
        fields = {"input_ids": ids, "attention_mask": real, "token_type_ids": segments}
        inputs = Inputs(
            (name, pad_sequence([*map(torch.tensor, values)], batch_first=True))
            for name, values in fields.items()
        )
        inputs.tokens = [self.tokens(row) for row in inputs["input_ids"].tolist()]
        inputs.word_ids = [row + [None] * (max(map(len, ids)) - len(row)) for row in words]
        return inputs

    def encode(self, text: str) -> list[int]:
        return [*map(ord, text)]

    def pieces(self, text: str) -> list[Piece]:
        return [Piece(id, start, start + 1) for start, id in enumerate(self.encode(text))]

    def decode(self, ids: Sequence[int] | Tensor) -> str:
        return "".join(self.tokens(ids))

    def tokens(self, ids: Sequence[int] | Tensor) -> list[str]:
        return [NAMES.get(int(id)) or chr(id) for id in ids]

    def id(self, token: str) -> int:
        if token not in MARKS and len(token) != 1:
            raise MinibertError(f"{token!r} is not one character. Use encode() for a text.")
        return MARKS[token] if token in MARKS else ord(token)

    @property
    def pad_id(self) -> int:
        return MARKS[PAD]

    def stored_text(self, ids: np.ndarray) -> str:
        """What some tokens of a corpus say. A space stands between two documents."""
        (space,) = self.backend.encode(" ").ids
        return self.backend.decode(np.where(np.isin(ids, self.special_ids), space, ids).tolist())


def bytes_alone(texts: Sequence[str] = (), vocab_size: int = 0) -> Tokenizer:
    """Stands where other models train a tokenizer. CANINE-C learns nothing from either argument."""
    return train_bpe([], 257)


def _word_ids(text: str) -> list[int | None]:
    word_ids: list[int | None] = [None] * len(text)
    for index, word in enumerate(WORD.finditer(text)):
        word_ids[word.start() : word.end()] = [index] * len(word[0])
    return word_ids
