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


def missing_values(labels: list[str], given: str | None, *, numeric: bool) -> set[str]:
    """The values that stand for no label. `given` is --unlabelled.

    SNLI writes -, the Hub's data sets -1, and R writes NA. Each can be a label too.
    """
    missing = {"nan", "NaN", "#N/A", "<NA>"}
    if given is not None:
        return set() if given.lower() == "none" else missing | {given}
    if "+" not in labels:
        missing.add("-")
    numbers = {as_number(label) for label in set(labels) - {"-1"}} - {None}
    is_signed = numbers == {1} or any(number < 0 for number in numbers if number)
    ambiguous = {"NA", "N/A"}
    if not is_signed and numbers and (numeric or numbers <= {0, 1}):
        ambiguous.add("-1")
    for index, label in enumerate(labels):
        if label in ambiguous:
            raise BadRow(
                index,
                f"{label} may be a label, or mark a row that has none. "
                f"Give --unlabelled=none, or --unlabelled={label}.",
            )
    return missing if is_signed else missing | {"-1"}


def scores(labels: dict[int, str]) -> dict[int, Any]:
    commas = {index: label for index, label in labels.items() if "," in label}
    if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", label) for label in commas.values()):
        raise BadRow(min(commas), "the comma may mark thousands or decimals. Use a point, or none.")
    numbers = {index: as_number(label) for index, label in labels.items()}
    for index, number in numbers.items():
        if number is None:
            raise BadRow(index, f"the score {labels[index]!r} is not a number. Mend it.")
    return numbers


def choice_indices(
    labels: dict[int, str], choices: Sequence[Sequence[str]], by: str | None
) -> dict[int, Any]:
    """Each row's right choice. All the rows must give it in the same one of the `CHOICES_BY`."""
    require_choice("--choices-by", by or "text", CHOICES_BY)
    indices = {
        way: {row: _choice_index(label, choices[row], way) for row, label in labels.items()}
        for way in ([by] if by else CHOICES_BY)
    }
    best = min(indices.values(), key=lambda found: [*found.values()].count(None))
    possible = [way for way, found in indices.items() if None not in found.values()]
    for row, label in labels.items():
        if best[row] is None:
            raise BadRow(row, f"the label {label!r} is no choice, read as the others are. Mend it.")
        if len({indices[way][row] for way in possible}) > 1:
            ways = " or ".join(CHOICES_BY[way] for way in possible)
            raise BadRow(
                row,
                f"the label {label!r} may give the choice {ways}. "
                f"Say which with --choices-by {' or '.join(possible)}.",
            )
    return best


def _choice_index(label: str, choices: Sequence[str], way: str) -> int | None:
    if way == "text":
        names = [as_class(choice) for choice in choices]
    elif way == "letter":
        names = [chr(ord("a") + index) for index in range(len(choices))]
    else:
        names = [str(int(way) + index) for index in range(len(choices))]
    fits = [index for index, name in enumerate(names) if name.casefold() == label.casefold()]
    return max(fits, key=lambda index: names[index] == label, default=None)


def tags(labels: dict[int, Sequence[str]]) -> dict[int, Any]:
    """Among entity tags, letter case does not count, and any other tag is a typo."""
    counts = Counter(tag for row in labels.values() for tag in row)
    capitalised = {tag: tag[:1].upper() + tag[1:] for tag in counts}
    odd = [tag for tag in counts if not ENTITY_TAG.fullmatch(capitalised[tag])]
    has_prefixes = any(tag.startswith(("B-", "I-")) for tag in capitalised.values())
    if odd and (not has_prefixes or sum(counts[tag] for tag in odd) > counts.total() / 10):
        return {index: tuple(row) for index, row in labels.items()}
    if odd:
        index = next(index for index, row in labels.items() if odd[0] in row)
        raise BadRow(index, f"{odd[0]!r} is no entity tag, as the others are. Mend it.")
    usual = canonical_labels(capitalised[tag] for tag in counts.elements())
    return {index: tuple(usual[capitalised[tag]] for tag in row) for index, row in labels.items()}


def canonical_labels(labels: Iterable[str]) -> dict[str, str]:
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
        offsets = label.get("answer_start") or [0] * len(label["text"])
        label = [{"text": x, "start": at} for x, at in zip(label["text"], offsets, strict=False)]
    found, tidy = [], as_text(passage)
    for given in label if isinstance(label, list) else [label]:
        fields = given if isinstance(given, dict) else {"text": given, "start": start}
        text = as_text(fields.get("text") or "")
        stated = as_number(fields.get("answer_start", fields.get("start"))) or 0
        near = len(as_text(passage[: int(stated)] + "x")) - 1
        starts = [match.start() for match in re.finditer(f"(?={re.escape(text)})", tidy)]
        if not (text and starts):
            raise MinibertError(f"the answer {text!r} is not in the passage. Copy it from there.")
        found.append(Answer(text, min((abs(start - near), start) for start in starts)[1]))
    return tuple(found)
