"""Which of a task file's columns are its texts, its choices and its labels."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from minibert.data.tables import fold
from minibert.errors import MinibertError

# The usual names for each role, as `fold` writes them. An earlier group wins over a later one.
NAMES = {
    "label": (
        "label labels goldlabel",
        "answer answers answerkey nertags",
        "class category sentiment target tags score similarity relatednessscore rating quality "
        "isduplicate",
    ),
    "text": (
        "text sentence sentence1 sentencea text1 texta premise question1 question startphrase ctx "
        "1string claim prompt query review reviewtext tweet message content body",
        "comment",
        "tokens words",
    ),
    "pair": (
        "pair textpair sentence2 sentenceb text2 textb hypothesis question2 2string context "
        "passage article evidence response answer",
    ),
}
# The text and the pair of sets whose columns say less: MultiRC, WiC, WSC and QNLI.
LAYOUTS = (
    ("paragraph", "question answer"),
    ("word sentence1", "sentence2"),
    ("text", "span1text span2text"),
    ("question", "sentence"),
)
USUAL = {name for groups in NAMES.values() for group in groups for name in group.split()}
CHOICE = re.compile(r"(?:choice|option|ending|answer)(\d+|[a-h])|choices|options|endings")


class Columns:
    def __init__(
        self, path: Path, header: Iterable[str], given: Mapping[str, str], *, paired: bool
    ) -> None:
        """`given` may join columns, as "title+text". Unless `paired`, no second text is wanted."""
        self.path, self.header = path, list(header)
        self.found = {role: self._named(role, name) for role, name in given.items()}
        self.unclear: dict[str, list[str]] = {}
        letters = self._free(*"abcdefgh")
        choices = [
            name for name in self._free(*map(fold, self.header)) if CHOICE.fullmatch(fold(name))
        ]
        choices = choices or (letters if len(letters) > 2 else [])
        self.found["choices"] = sorted(choices, key=lambda name: (len(fold(name)), fold(name)))
        for layout in LAYOUTS if paired and not choices else ():
            self._take_layout(dict(zip(("text", "pair"), map(str.split, layout), strict=True)))
        for role in NAMES:
            groups = (self._free(*group.split()) for group in NAMES[role])
            if (
                role not in self.found
                and len(self.found.setdefault(role, next(filter(None, groups), []))) > 1
            ):
                self.unclear[role] = self.found[role]
        if choices:  # the model chooses after all that there is to read, the question last
            second = [name for name in self.found["pair"] if fold(name) != "answer"]
            second = second if "pair" in given or "text" not in given else []
            texts = second + self.found["text"]
            self.found["text"] = sorted(texts, key=lambda name: fold(name) == "question")
            self.unclear.pop("text", None)

    def of(self, role: str) -> list[str]:
        if names := self.unclear.get(role):
            both = f", or join them: --{role} {'+'.join(names)}" * (role != "label")
            raise MinibertError(
                f"In {self.path}, the {role} may be {' or '.join(map(repr, names))}. "
                f"Name one with --{role}{both}."
                + " Name a second text with --pair."
                * (role == "text")
            )
        if not self.found[role]:
            raise self._missing(role, f"for the {role}")
        return self.found[role]

    def _take_layout(self, layout: dict[str, list[str]]) -> None:
        wanted = {
            role: self._free(*names) or self.found.get(role, []) for role, names in layout.items()
        }
        if all([*map(fold, self.found.get(r, wanted[r]))] == names for r, names in layout.items()):
            self.found |= wanted

    def _free(self, *names: str) -> list[str]:
        taken = [name for found in self.found.values() for name in found]
        return [
            n
            for name in dict.fromkeys(names)
            for n in self.header
            if fold(n) == name and n not in taken
        ]

    def _named(self, role: str, name: str) -> list[str]:
        found = []
        for part in [name] if name in self.header else name.split("+"):
            fits = (
                [part] if part in self.header else [n for n in self.header if fold(n) == fold(part)]
            )
            if len(fits) != 1:
                raise self._missing(role, repr(part))
            found += fits
        return found

    def _missing(self, role: str, wanted: str) -> MinibertError:
        remedy = "Call them choice1, choice2..." if role == "choices" else f"Name it with --{role}."
        has = ", ".join(map(repr, self.header))
        return MinibertError(f"{self.path} has no column {wanted}; it has {has}. {remedy}")


def count_known(cells: list[str], given: Iterable[str]) -> int:
    """How many of a row's cells name a column that a task can use."""
    named = {fold(part) for name in given for part in (name, *name.split("+"))} - {""}
    return sum(fold(cell) in USUAL or fold(cell) in named for cell in cells)
