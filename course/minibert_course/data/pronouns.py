"""Does a pronoun attend to the person that it stands for? Winogender stands in for Clark's data."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from minibert.analysis.maps import strongest, word_maps
from minibert.tokenizer import Tokenizer
from minibert_course.data.stand_ins import file_or_stand_in

PRONOUNS = {"he", "she", "him", "her", "his"}


class Case(NamedTuple):
    """Positions in `words`: the pronoun, the person that it means, and the other person."""

    occupation: str
    words: list[str]
    pronoun: int
    meant: int
    other: int


def pronoun_cases() -> list[Case]:
    """The sentences with two named roles, and "he" or "she" in some form."""
    _, path = file_or_stand_in("winogender", "Winogender", "all_sentences.tsv", "pronouns.tsv")
    cases = []
    for line in path.read_text(encoding="utf-8").splitlines()[1:]:
        name, sentence = line.split("\t")
        *people, answer, gender, _ = name.split(".")
        if gender != "neutral" and people[1] != "someone":
            words = re.findall(r"[\w-]+|\S", sentence.lower())
            pronoun = next(index for index, word in enumerate(words) if word in PRONOUNS)
            meant, other = (words.index(people[k]) for k in (int(answer), 1 - int(answer)))
            cases.append(Case(people[0], words, pronoun, meant, other))
    return cases


def attended(model: Any, tokenizer: Tokenizer, cases: Sequence[Case]) -> dict[str, Tensor]:
    """For (cases, heads), whether the pronoun's strongest attention is on the one, or the other."""
    words = torch.stack(
        [strongest(word_maps(model, tokenizer, c.words))[..., c.pronoun] for c in cases]
    )
    meant, other = torch.tensor([[case.meant, case.other] for case in cases]).T[..., None]
    return {"meant": words.flatten(1) == meant, "other": words.flatten(1) == other}
