"""Queries, each with a passage that answers it: what an embedder learns from."""

import hashlib
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from minibert.data.catalogue import fetch
from minibert.data.columns import NAMES as TASK_NAMES
from minibert.data.columns import columns_named, count_known, parts_of
from minibert.data.examples import (
    FEWEST_FOR_DEV,
    FEWEST_TO_SPLIT,
    MOST_DEV,
    ONE_DEV_IN,
    ONE_TEST_IN,
)
from minibert.data.labels import as_class, as_text
from minibert.data.tables import fold, tell_columns
from minibert.data.task_files import Record, read_records
from minibert.errors import MinibertError

MOST_TEST, LARGEST_TEST = 2_000, 10_000  # pairs: each query is scored against every passage
WIKI, SENTENCE = "new_wiki_v1.0.json", re.compile(r"(?s)\S.*?(?:(?<!\b[A-Z])[.?!](?= [A-Z])|$)")
# The usual names for each role, as `fold` writes them. An earlier name wins over a later one.
NAMES = {
    "text": "query anchor question question1 sentence1 text1 texta premise text",
    "pair": "passage positive pos context document doc paragraph answer response "
    "question2 sentence2 text2 textb hypothesis pair",
    "negative": "negative neg hardnegative",
    "document": "title article documentid docid",
    "label": f"{TASK_NAMES['label'][0]} relevant relevance score similarity isduplicate",
}
IDS = {"", "id", "idx", "index", "qid", "pid", "queryid", "passageid", "unnamed0"}
YES, NO = {"1", "true", "yes", "relevant"}, {"0", "false", "no", "irrelevant"}

log = logging.getLogger(__name__)


class Pair(NamedTuple):
    """A `query`, a `passage` that answers it, perhaps a `negative` that does not, and the
    `document` that the passage is from."""

    query: str
    passage: str
    negative: str | None = None
    document: str | None = None


class Collection(NamedTuple):
    queries: list[str]
    passages: list[str]
    relevant: list[list[int]]


def collection(pairs: Sequence[Pair]) -> Collection:
    """Each query of `pairs` once, each passage once, and the passages that answer each query.

    The last are lists of positions. A pair's negative is among the passages.
    """
    texts = [*(pair.passage for pair in pairs), *(p.negative for p in pairs if p.negative)]
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    relevant: dict[str, list[int]] = {}
    for pair in pairs:
        relevant.setdefault(pair.query, []).append(numbers[pair.passage])
    return Collection(list(relevant), list(numbers), [sorted({*it}) for it in relevant.values()])


@dataclass(frozen=True, kw_only=True, repr=False)
class PairTask:
    """Pairs to learn from, and others whose queries search their passages.

    name      for reports and messages
    train     the Pairs to learn from
    test      the Pairs to be scored on
    dev       the Pairs by which `train_embedder` chooses its best epoch
    left_out  how many rows of its files say that their two texts do not belong together
    """

    name: str
    train: Sequence[Pair]
    test: Sequence[Pair] = ()
    dev: Sequence[Pair] = ()
    left_out: int = 0

    def __repr__(self) -> str:
        dev = f", {len(self.dev):,} to choose an epoch" if self.dev else ""
        sizes = f"{len(self.train):,} to train{dev}, {len(self.test):,} to test"
        return f"{self.name} (retrieval): {sizes}"

    def sample(self, *, train: int | None, seed: int = 0) -> Self:
        """The task with at most `train` pairs to learn from, which `seed` draws."""
        order = np.random.default_rng(seed).permutation(len(self.train))
        return replace(self, train=[self.train[i] for i in order[:train]]) if train else self


def open_pairs(
    name: str | Path,
    *,
    test: str | Path | None = None,
    dev: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
) -> PairTask:
    """A PairTask from a file of queries and passages.

    name     a table, or a JSON, Parquet or SQuAD file; or "squadshifts", whose questions on
             Wikipedia each go with the sentence that holds the answer
    test     a file to score on; by default a fifth is held out, or 2,000 pairs if that is fewer
    dev      a file by which to choose the best epoch; by default a tenth of the rest, or 500
    columns  names those for "text" (the query), "pair" (the passage) or "label"

    What is held out shares no query or passage with the rest, nor a title if there are ten.
    Raises MinibertError if a file cannot be read in just one way, or has too few pairs.
    """
    if isinstance(name, str) and name.lower() == "squadshifts":
        if test or dev or columns:
            raise MinibertError(f"{name} has its own test and columns. Leave those out.")
        return _squadshifts()
    if not (path := Path(name).expanduser()).exists():
        raise MinibertError(f"There is no file {name}. Give a file of pairs, or squadshifts.")
    read = [_read(Path(file), columns or {}) if file else ([], 0) for file in (path, dev, test)]
    (train, held_for_dev, tested), title = (pairs for pairs, _ in read), Path(name).name
    if max(len(held_for_dev), len(tested)) > LARGEST_TEST:
        raise MinibertError(f"A file to score on may have {LARGEST_TEST:,} pairs. Give a part.")
    if not test:
        train, tested = _hold_out(train, ONE_TEST_IN, MOST_TEST)
        if not tested:
            raise MinibertError(
                f"{name} has under {FEWEST_TO_SPLIT} passages that share no query, too few to "
                "hold some out. Give more, or a file for --test."
            )
    if not dev and len(train) >= FEWEST_FOR_DEV:
        train, held_for_dev = _hold_out(train, ONE_DEV_IN, MOST_DEV)
    left_out = sum(count for _, count in read)
    return PairTask(name=title, train=train, test=tested, dev=held_for_dev, left_out=left_out)


def holds_pairs(name: str | Path, columns: Mapping[str, str]) -> bool:
    """Whether this is a file of two texts, with no column that might be a label."""
    if "label" in columns or not (path := Path(name).expanduser()).is_file():
        return False
    header, records = _records(path, columns)
    taken = _columns(header, columns)
    used = {name for role, names in taken.items() for name in names if role != "label"}
    if not (taken["text"] and taken["pair"]) or any(fold(n) not in IDS for n in {*header} - used):
        return False
    passages = {str(fields.get(taken["pair"][0])) for _, fields in records}
    may_be_classes = fold(taken["pair"][0]) == "answer" and "pair" not in columns
    return not may_be_classes or len(passages) > max(20, len(records) / 2)


@cache
def _squadshifts() -> PairTask:
    """The test is a fifth of its articles, and all of XQuAD's."""
    train, test = _hold_out(_by_sentence(fetch("squadshifts", file=WIKI)), ONE_TEST_IN, MOST_TEST)
    train, dev = _hold_out(train, ONE_DEV_IN, MOST_DEV)
    test += _by_sentence(fetch("xquad"))
    return PairTask(name="squadshifts", train=train, dev=dev, test=test)


def _by_sentence(path: Path) -> list[Pair]:
    """Each question, with the sentence in which its answer begins."""
    return [
        Pair(as_text(asked["question"]), as_text(sentence[0]), None, asked["title"])
        for _, asked in read_records(path, len)
        for sentence in SENTENCE.finditer(asked["context"])
        if sentence.start() <= asked["answers"][0]["answer_start"] < sentence.end()
    ]


def _records(path: Path, given: Mapping[str, str]) -> tuple[list[str], list[Record]]:
    """The columns, which lines of JSON need not all have, and the rows."""
    ours = [*given.values(), *NAMES["text"].split(), *NAMES["pair"].split()]
    records = read_records(path, lambda cells: count_known(cells, ours))
    return list(dict.fromkeys(name for _, fields in records for name in fields)), records


def _columns(header: Sequence[str], given: Mapping[str, str]) -> dict[str, list[str]]:
    """Each role's columns, or none. Those that are given may be joined, as in title+body."""
    taken: dict[str, list[str]] = {}
    for role in [*given, *(role for role in NAMES if role not in given)]:
        free = [name for name in header if not any(name in names for names in taken.values())]
        if role in given:
            found = [columns_named(part, free) for part in parts_of(given[role], header)]
            taken[role] = [alike[-1] for alike in found] if all(found) else []
        else:
            by_fold = {fold(name): name for name in free}
            taken[role] = [by_fold[name] for name in NAMES[role].split() if name in by_fold][:1]
    return taken


def _read(path: Path, given: Mapping[str, str]) -> tuple[list[Pair], int]:
    """The pairs, and how many rows are labelled as none."""
    header, records = _records(path.expanduser(), given)
    taken = _columns(header, given)
    for role in ("text", "pair", *given):
        if not taken[role]:
            what = {"text": "queries", "pair": "passages", "label": "labels"}[role]
            raise MinibertError(
                f"{path} has no column {repr(given[role]) if role in given else f'of {what}'}; "
                f"it has {', '.join(map(repr, header))}. Name it with --{role}."
            )
    roles = dict(zip(NAMES, ("query", "passage", "negative", "document", "label"), strict=True))
    tell_columns(path, header, {said: taken[role] for role, said in roles.items()})
    pairs = []
    for place, fields in records:
        try:
            pairs.append(_pair(fields, taken))
        except MinibertError as error:
            raise MinibertError(f"In {place} of {path}, {error}") from error
    if not any(pairs):
        raise MinibertError(f"No row of {path} is labelled as a pair that belongs together.")
    return list(filter(None, pairs)), pairs.count(None)


def _pair(fields: dict[str, Any], taken: Mapping[str, list[str]]) -> Pair | None:
    def text(role: str) -> str:
        cells = [fields[name] for name in taken[role] if fields.get(name) is not None]
        return " ".join(filter(None, map(as_text, cells)))

    if taken["label"]:
        label = as_class(fields.get(taken["label"][0], "")).lower().removesuffix(".0")
        if label in NO:
            return None
        if label not in YES:
            raise MinibertError(
                f"the label is {label!r}. For an embedder it must be 1 where the two texts belong "
                "together, and else 0. Or leave only such rows, and delete that column."
            )
    for role in ("text", "pair"):
        if not text(role):
            raise MinibertError(f"{taken[role][0]!r} is empty. Fill it in, or remove the pair.")
    return Pair(text("text"), text("pair"), text("negative") or None, text("document") or None)


def _hold_out(pairs: Sequence[Pair], one_in: int, most: int) -> tuple[list[Pair], list[Pair]]:
    """The pairs that stay, and whole groups of the others, whatever their order in the file."""
    by_document = _groups([(p.query, p.passage, p.document) for p in pairs])
    has_enough = len(set(by_document)) >= FEWEST_TO_SPLIT
    groups = by_document if has_enough else _groups([(p.query, p.passage) for p in pairs])
    members: dict[int, list[Pair]] = {}
    for group, pair in sorted(zip(groups, pairs, strict=True), key=lambda it: _hash(it[1])):
        members.setdefault(group, []).append(pair if has_enough else pair._replace(document=None))
    if len(members) < FEWEST_TO_SPLIT:
        return list(pairs), []
    wanted = min(most, len(pairs) / one_in)
    kept: list[Pair] = []
    held: list[Pair] = []
    for own in sorted(members.values(), key=lambda own: _hash(own[0])[::-1]):
        (held if len(held) + len(own) / 2 <= wanted else kept).extend(own)
    unseen = {_folded(pair.passage) for pair in held}
    return [p._replace(negative=None) if _folded(p.negative) in unseen else p for p in kept], held


def _groups(rows: Iterable[tuple[str | None, ...]]) -> list[int]:
    """A number for each row. Rows that share a text, even by way of others, share it."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import

    joined, firsts = DisjointSet(), []
    for row in rows:
        texts = [_folded(text) for text in row if text]
        for text in texts:
            joined.add(text)
            joined.merge(texts[0], text)
        firsts.append(texts[0])
    numbers: dict[str, int] = {}
    return [numbers.setdefault(joined[text], len(numbers)) for text in firsts]


def _folded(text: str | None) -> str:
    return " ".join((text or "").casefold().split())


def _hash(pair: Pair) -> bytes:
    return hashlib.sha256(ascii(pair[:3]).encode()).digest()
