"""Knowing a task's test text when it turns up in a corpus, so that it is never pre-trained on.

Most tasks are downloads, and a corpus must not depend on which of them a computer has. So the
package holds a hash of each test text, which `python -m minibert.data.task_catalogue` writes.
"""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

HASHES = Path(__file__).with_name("tested.bin")
HASH_BYTES = 8
FEWEST_LETTERS = 25  # anybody may write "Thanks for your help"

_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())


def is_test_text(text: str) -> bool:
    """Whether this is one whole test text, whatever its capitals, spaces and punctuation."""
    return _hash(text) in _tested()


def hashes_of(texts: Iterable[str]) -> bytes:
    """The content of `HASHES`."""
    return b"".join(sorted(set(map(_hash, texts))))


def _hash(text: str) -> bytes:
    letters = text.replace("<br />", "").encode("ascii", "ignore").translate(None, _NOT_LETTERS)
    if len(letters) < FEWEST_LETTERS:
        return b""
    return hashlib.sha256(letters.lower()).digest()[:HASH_BYTES]


@cache
def _tested() -> frozenset[bytes]:
    stored = HASHES.read_bytes()
    return frozenset(stored[at : at + HASH_BYTES] for at in range(0, len(stored), HASH_BYTES))
