"""Uses of four ambiguous words, each labelled with its sense (CoarseWSD-20)."""

from collections.abc import Iterator

import pandas as pd

from minibert.data import fetch
from minibert_course.data.stand_ins import FEW_EXAMPLES, STAND_IN, downloaded, stand_in_lines

# Our short names for the set's classes, in the order of their numbers.
SENSES = {
    "apple": ("company", "fruit"),
    "bank": ("money", "river"),
    "seal": ("animal", "musician", "emblem", "gasket"),
    "spring": ("water", "season", "coil"),
}
PARTS = ("train", "test")
COLUMNS = ["word", "sense", "part", "sentence", "position"]

Use = tuple[str, str, str, list[str], int]


def word_senses() -> tuple[str, pd.DataFrame]:
    """The data's name for a table, and a row for each use of an ambiguous word.

    The columns are `word`, `sense`, `part` ("train" or "test"), `sentence` (a list of words) and
    the word's `position` in it. The real sentences are Wikipedia's, for non-commercial use. With no
    download, it says so and gives a stand-in.
    """
    uses = downloaded(lambda: list(_published()), "coarsewsd20", FEW_EXAMPLES)
    return "CoarseWSD-20" if uses else STAND_IN, pd.DataFrame(uses or _stand_in(), columns=COLUMNS)


def _published() -> Iterator[Use]:
    for word, senses in SENSES.items():
        for part in PARTS:
            lines, numbers = (
                fetch("coarsewsd20", file=f"{word}/{part}.{kind}.txt").read_text(encoding="utf-8")
                for kind in ("data", "gold")
            )
            for line, number in zip(lines.strip().split("\n"), numbers.split(), strict=True):
                position, sentence = line.split("\t")
                yield word, senses[int(number)], part, sentence.split(" "), int(position)


def _stand_in() -> Iterator[Use]:
    for number, line in enumerate(stand_in_lines("senses.tsv")):
        word, sense, sentence = line.split("\t")
        words = sentence.split()
        yield word, sense, PARTS[number % 2], words, words.index(word)
