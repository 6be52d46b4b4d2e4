"""ELMo's tokenizer: a position is a whole word, given to the model as its spelling."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from tokenizers import PreTokenizedString
from torch import Tensor

from minibert.errors import MinibertError
from minibert.tokenizer import Inputs, Piece, Tokenizer, listed

__all__ = ["SpellingTokenizer", "spell"]

# As in the authors' code, the characters are UTF-8's bytes, and three marks.
WORD_START, WORD_END, BLANK = 256, 257, 258
ALPHABET = 259
CHARACTERS = 16  # in a spelling, with its two marks; the authors' code has 50


def spell(words: Sequence[str]) -> Tensor:
    """A row of 16 character ids for each of the `words`. A long word keeps its two ends."""
    return torch.tensor([*map(_spelling, words)], dtype=torch.long).view(-1, CHARACTERS)


def _spelling(word: str) -> list[int]:
    marked, half = [WORD_START, *word.encode(), WORD_END], CHARACTERS // 2
    return marked[:half] + marked[half:][-half:] + [BLANK] * (CHARACTERS - len(marked))


class SpellingTokenizer(Tokenizer):
    """ELMo's Tokenizer: a position is a whole word, spelled. `pairs` raise MinibertError.

    The WordPiece vocabulary, `backend`, serves only the softmax, where a word counts as its first
    piece. That is the word itself if it is common. The paper's softmax has 793,471 whole words.
    """

    def __call__(
        self, texts: str | Sequence[str], *, pairs: str | Sequence[str] | None = None
    ) -> Inputs:
        """`input_ids` is (texts, words, characters)."""
        if pairs is not None:
            raise MinibertError("ELMo reads one text at a time. Tokenize each of a pair alone.")
        rows = [[word for word, _ in self._split(text)] for text in listed(texts)]
        longest = max(1, *map(len, rows))
        inputs = Inputs()
        inputs.tokens = [row + [""] * (longest - len(row)) for row in rows]
        inputs.word_ids = [[i if i < len(row) else None for i in range(longest)] for row in rows]
        inputs["input_ids"] = torch.stack([spell(row) for row in inputs.tokens])
        inputs["attention_mask"] = (
            torch.arange(longest) < torch.tensor([[len(row)] for row in rows])
        ).long()
        return inputs

    def pieces(self, text: str) -> list[Piece]:
        return [Piece(_spelling(word), *span) for word, span in self._split(text)]

    def _split(self, text: str) -> list[tuple[str, tuple[int, int]]]:
        """Words as BERT cuts them, in lower case, and where each is in the text."""
        cut = PreTokenizedString(text)
        cut.normalize(self.backend.normalizer.normalize)
        self.backend.pre_tokenizer.pre_tokenize(cut)
        return [(word, span) for word, span, _ in cut.get_splits()]

    @cached_property
    def starts_word(self) -> np.ndarray:
        """For each id of the vocabulary, whether a word begins with it."""
        return np.array([not t.startswith("##") for t in self.tokens(range(self.vocab_size))])

    def predicted(self, ids: np.ndarray) -> np.ndarray:
        return ids[self.starts_word[ids]]

    def words(self, ids: np.ndarray) -> list[str]:
        """Put pieces together again."""
        return " ".join(self.tokens(ids.tolist())).replace(" ##", "").split(" ")
