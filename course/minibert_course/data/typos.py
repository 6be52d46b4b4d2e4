"""Text as it is typed in a hurry. The result depends on the text and the seed alone."""

import random
import re

LONG_WORD = re.compile(r"[^\W\d_]{4,}")


def with_typos(text: str, *, rate: float = 0.5, seed: int = 0) -> str:
    """`text` with slips in about `rate` of its words of four letters or more, drawn from `seed`.

    A slip drops, doubles or swaps an inner letter.
    """
    rng = random.Random(f"{seed} {text}")

    def mistype(match: re.Match[str]) -> str:
        word = match[0]
        if rng.random() >= rate:
            return word
        at = rng.randrange(1, len(word) - 2)
        first, second = word[at], word[at + 1]
        slip = rng.choice([second, first + first + second, second + first])
        return word[:at] + slip + word[at + 2 :]

    return LONG_WORD.sub(mistype, text)


def with_odd_capitals(text: str, *, seed: int = 0) -> str:
    """Each letter is a capital or not by the toss of a coin."""
    rng = random.Random(f"{seed} {text}")
    return "".join(rng.choice([letter.lower(), letter.upper()]) for letter in text)
