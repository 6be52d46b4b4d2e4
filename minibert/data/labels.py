"""Reading a task file's labels. What one of them means is decided once, for the whole file."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from minibert.data.examples import Answer
from minibert.data.task_files import ENTITY_TAG
from minibert.errors import MinibertError, require_choice

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
CHOICES_BY = {"text": "by its text", "letter": "by its letter", "0": "from 0", "1": "from 1"}


class BadRow(MinibertError):
    """Of the example at `index`, whose place in the file the caller knows."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def as_text(value: Any) -> str:
    if isinstance(value, list | dict) or value != value:  # only NaN differs from itself
        raise MinibertError(f"{str(value)[:40]} stands where a text should. Mend it.")
    whole = str(value).encode(errors="replace").decode()  # JSON can hold half a character
    return " ".join(unicodedata.normalize("NFC", whole).split())


def as_class(value: Any) -> str:
    """As it is written, but pandas writes 1.0 for 1 in a column that has gaps."""
    return re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", as_text(value).replace("−", "-"))


def as_number(value: Any) -> float | None:
    written = str(value).strip().replace("−", "-")
    number = float(written.replace(",", ".")) if NUMBER.fullmatch(written) else math.nan
    return number if math.isfinite(number) else None


def are_scores(labels: Sequence[Any]) -> bool:
    numbers = [number for number in map(as_number, labels) if number is not None]
    return len(numbers) > len(labels) / 2 and any(number % 1 for number in numbers)


def marks_of_no_label(labels: list[str], given: str | None, are_scores: bool) -> set[str]:
    """SNLI writes -, the Hub's data sets -1, and R writes NA. Each can be a label too."""
    marks = {"nan", "NaN", "#N/A", "<NA>"}
    if given is not None:
        return set() if given.lower() == "none" else marks | {given}
    marks |= set() if "+" in labels else {"-"}
    numbers = {as_number(label) for label in set(labels) - {"-1"}} - {None}
    is_signed = numbers == {1} or any(number < 0 for number in numbers if number)
    unclear = {"NA", "N/A"}
    if not is_signed and numbers and (are_scores or numbers <= {0, 1}):
        unclear.add("-1")
    for index, label in enumerate(labels):
        if label in unclear:
            raise BadRow(
                index,
                f"{label} may be a label, or mark a row that has none. "
                f"Give --unlabelled=none, or --unlabelled={label}.",
            )
    return marks if is_signed else marks | {"-1"}


def scores(labels: dict[int, str]) -> dict[int, Any]:
    commas = {index: label for index, label in labels.items() if "," in label}
    if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", label) for label in commas.values()):
        raise BadRow(min(commas), "the comma may mark thousands or decimals. Use a point, or none.")
    for index, label in labels.items():
        if as_number(label) is None:
            raise BadRow(index, f"the score {label!r} is not a number. Mend it.")
    return {index: as_number(label) for index, label in labels.items()}


def choice_indices(
    labels: dict[int, str], choices: Sequence[Sequence[str]], by: str | None
) -> dict[int, Any]:
    def index_of(row: int, way: str) -> int | None:
        names = [as_class(choice) for choice in choices[row]]
        if way != "text":
            first = "a" if way == "letter" else None
            names = [chr(ord(first) + i) if first else str(i + int(way)) for i in range(len(names))]
        fits = [i for i, name in enumerate(names) if name.casefold() == labels[row].casefold()]
        return max(fits, key=lambda i: names[i] == labels[row], default=None)

    require_choice("--choices-by", by or "text", CHOICES_BY)
    ways = {
        way: {row: index_of(row, way) for row in labels} for way in ([by] if by else CHOICES_BY)
    }
    best = min(ways.values(), key=lambda found: [*found.values()].count(None))
    whole = [way for way, found in ways.items() if None not in found.values()]
    for row, label in labels.items():
        if best[row] is None:
            raise BadRow(row, f"the label {label!r} is no choice, read as the others are. Mend it.")
        if len({ways[way][row] for way in whole}) > 1:
            readings = " or ".join(CHOICES_BY[way] for way in whole)
            raise BadRow(
                row,
                f"the label {label!r} may give the choice {readings}. "
                f"Say which with --choices-by {' or '.join(whole)}.",
            )
    return best


def tags(labels: dict[int, Sequence[str]]) -> dict[int, Any]:
    """Among entity tags, letter case does not count, and any other tag is a slip."""
    counts = Counter(tag for row in labels.values() for tag in row)
    raised = {tag: tag[:1].upper() + tag[1:] for tag in counts}
    odd = [tag for tag in counts if not ENTITY_TAG.fullmatch(raised[tag])]
    has_prefixes = any(tag.startswith(("B-", "I-")) for tag in raised.values())
    if odd and (not has_prefixes or sum(counts[tag] for tag in odd) > counts.total() / 10):
        return {index: tuple(row) for index, row in labels.items()}
    if odd:
        index = next(index for index, row in labels.items() if odd[0] in row)
        raise BadRow(index, f"{odd[0]!r} is no entity tag, as the others are. Mend it.")
    usual = usual_spellings(raised[tag] for tag in counts.elements())
    return {index: tuple(usual[raised[tag]] for tag in row) for index, row in labels.items()}


def usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the commonest of those that differ only in letter case or a full stop."""

    def same(label: str) -> str:
        return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")

    counts = Counter(sorted(labels))
    usual = {same(label): label for label, _ in reversed(counts.most_common())}
    return {label: usual[same(label)] for label in counts}


def answers(label: Any, passage: str, start: Any) -> tuple[Answer, ...]:
    """Each is looked for near where the file says: tools differ in how they count characters.

    `passage` is as in the file, and the answers' starts are in it as `as_text` gives it.
    """
    if isinstance(label, dict) and isinstance(label.get("text"), list):  # the Hub's layout
        pairs = zip(
            label["text"], label.get("answer_start") or [0] * len(label["text"]), strict=False
        )
        label = [{"text": text, "answer_start": start} for text, start in pairs]
    found, tidy = [], as_text(passage)
    for given in label if isinstance(label, list) else [label]:
        fields = given if isinstance(given, dict) else {"text": given, "start": start}
        text = as_text(fields.get("text") or "")
        said = as_number(fields.get("answer_start", fields.get("start"))) or 0
        near = len(as_text(passage[: int(said)] + "x")) - 1
        starts = [match.start() for match in re.finditer(f"(?={re.escape(text)})", tidy)]
        if not (text and starts):
            raise MinibertError(f"the answer {text!r} is not in the passage. Copy it from there.")
        found.append(Answer(text, min((abs(start - near), start) for start in starts)[1]))
    return tuple(found)
