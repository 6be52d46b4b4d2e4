"""Many documents as one long array of token ids, with the places where sentences meet."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import tokenizers

from minibert.data.documents import sentences_of
from minibert.tokenizer import END_OF_TEXT, Tokenizer

DOCUMENTS_AT_ONCE = 500


class TokenizedText:
    """A "joint" is the offset at which one sentence ends and the next of its document begins."""

    def __init__(self, documents: Sequence[str], tokenizer: Tokenizer) -> None:
        backend = tokenizers.Tokenizer.from_str(tokenizer.backend.to_str())
        backend.encode_special_tokens = True  # a "[MASK]" in the user's text is only text
        ending = [] if tokenizer.is_wordpiece else [tokenizer.id(END_OF_TEXT)]
        pieces, joints, bounds = [], [], [0]
        for first in range(0, len(documents), DOCUMENTS_AT_ONCE):
            split = [sentences_of(text) for text in documents[first : first + DOCUMENTS_AT_ONCE]]
            encoded = iter(backend.encode_batch_fast(list(chain(*split)), add_special_tokens=False))
            for document in split:
                sentences = [ids for _ in document if (ids := next(encoded).ids)]
                pieces.append(np.array([*chain(*sentences), *ending], dtype=np.int32))
                ends = np.cumsum([len(ids) for ids in sentences[:-1]], dtype=np.int64)
                joints.append(bounds[-1] + ends)
                bounds.append(bounds[-1] + len(pieces[-1]))
        self.tokens = np.concatenate(pieces)
        self.joints = np.concatenate(joints)
        self.document_bounds = np.array(bounds)

    @property
    def can_make_pairs(self) -> bool:
        """It takes joints in two documents."""
        return len(self.joints) > 0 and self.joints[-1] >= self.document_at(self.joints[0])[1]

    def document_at(self, offset: int) -> tuple[int, int]:
        """Where the document that holds `offset` starts and ends."""
        index = self.document_bounds.searchsorted(offset, side="right")
        return self.document_bounds[index - 1], self.document_bounds[index]

    def random_joint(self, rng: np.random.Generator, *, away_from: int | None = None) -> int:
        """Any joint, or any outside the document that holds `away_from`."""
        first = last = 0
        if away_from is not None:
            first, last = self.joints.searchsorted(self.document_at(away_from))
        index = rng.integers(len(self.joints) - (last - first))
        return int(self.joints[index if index < first else index + last - first])

    def before(self, joint: int, *, limit: int) -> np.ndarray:
        """The whole sentences that end at `joint` and fit in `limit`, or else the end of one."""
        earliest = joint - limit
        document_start, _ = self.document_at(joint)
        if earliest <= document_start:
            return self.tokens[document_start:joint]
        sentence_start = self.joints[self.joints.searchsorted(earliest)]
        return self.tokens[sentence_start if sentence_start < joint else earliest : joint]

    def after(self, joint: int, *, limit: int) -> np.ndarray:
        """Up to `limit` tokens from `joint` on, stopping where the document does."""
        _, document_end = self.document_at(joint)
        return self.tokens[joint : min(joint + limit, document_end)]
