"""Sentences with their grammar marked, from Universal Dependencies' CoNLL-U files."""

import re
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import mode

from conllu.exceptions import ParseException
from conllu.parser import parse_id_value, parse_int_value

from minibert.data.examples import Example, Task
from minibert.data.text_files import read_text
from minibert.errors import MinibertError


@dataclass(frozen=True)
class Sentence:
    """A sentence of a treebank. Each field has an entry for each word.

    words      as they are written
    tags       the parts of speech
    heads      the position of the word's head, from 0; None at the root or where unmarked
    relations  of the word to its head, such as "nsubj"
    features   as in the file, such as "Number=Sing|Tense=Past"
    """

    words: tuple[str, ...]
    tags: tuple[str, ...]
    heads: tuple[int | None, ...]
    relations: tuple[str, ...]
    features: tuple[str, ...] = ()


def read_treebank(path: str | Path) -> list[Sentence]:
    """The sentences of the CoNLL-U file at `path`.

    A contraction counts as its parts, and an implied word is left out.
    Raises MinibertError, with the line, if the file is not CoNLL-U.
    """
    lines = [line.strip() for line in read_text(Path(path).expanduser()).split("\n")]
    rows = [(n, line) for n, line in enumerate(lines, start=1) if not line.startswith("#")]
    # Some programs leave out the last two fields, which we do not read. Then every line must.
    fields = max(8, mode([len(_fields(line)) for _, line in rows if line] or [0]))
    try:
        blocks = (list(block) for filled, block in groupby(rows, lambda r: bool(r[1])) if filled)
        sentences = [sentence for block in blocks if (sentence := _sentence(block, fields))]
    except MinibertError as error:
        raise MinibertError(f"{path} is not CoNLL-U at {error}") from error
    if not sentences:
        raise MinibertError(f"{path} holds no sentences. Give a CoNLL-U file.")
    return sentences


def _fields(line: str) -> list[str]:
    """An editor may have turned the tabs into spaces."""
    return [field.strip(" ") for field in re.split(r"\t" if "\t" in line else r" {2,}", line)]


def _sentence(block: list[tuple[int, str]], fields: int) -> Sentence | None:
    words: dict[int, tuple[str, str, int | None, str, str]] = {}
    for number, line in block:
        row = _fields(line)
        if len(row) != fields:
            raise MinibertError(
                f"line {number}, which has {len(row)} field(s). "
                "Each word needs a line of ten fields with tabs between them."
            )
        try:
            position, head = parse_id_value(row[0]), parse_int_value(row[6])
        except ParseException as error:
            raise MinibertError(
                f"line {number}. Its first and seventh fields must be the numbers of the word and "
                f"of its head, not {row[0][:20]!r} and {row[6][:20]!r}."
            ) from error
        if isinstance(position, tuple):
            continue
        if position != len(words) + 1:
            raise MinibertError(
                f"line {number}, where word {len(words) + 1} should come. Number a sentence's "
                "words from 1, with a blank line after the last and none before."
            )
        words[number] = row[1], row[3], head - 1 if head else None, row[7].lower(), row[5]
    for index, (number, (_, _, head, *_)) in enumerate(words.items()):
        if head is not None and (head == index or not 0 <= head < len(words)):
            raise MinibertError(
                f"line {number}, whose head is {head + 1}. A head is another of the sentence's "
                f"{len(words)} words, or 0 for the root. Is the file cut off?"
            )
    return Sentence(*zip(*words.values(), strict=True)) if words else None


def tagging_task(name: str, train: list[Sentence], test: list[Sentence]) -> Task:
    """Parts of speech."""
    taught, tested = (
        [Example(words=s.words, label=s.tags) for s in part] for part in (train, test)
    )
    return Task(name=name, shape="tagging", train=taught, test=tested)
