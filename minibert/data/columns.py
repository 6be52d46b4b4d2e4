"""Which of a task file's columns are its texts, its choices and its labels."""

import re
from collections.abc import Iterable, Mapping, Sequence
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
    {"text": ["paragraph"], "pair": ["question", "answer"]},
    {"text": ["word", "sentence1"], "pair": ["sentence2"]},
    {"text": ["text"], "pair": ["span1text", "span2text"]},
    {"text": ["question"], "pair": ["sentence"]},
)
USUAL = {name for groups in NAMES.values() for group in groups for name in group.split()}
CHOICE = re.compile(r"(?:choice|option|ending|answer)(\d+|[a-h])|choices|options|endings")


class Columns:
    """`found` has the columns for each role: "text", "pair", "choices" and "label"."""

    def __init__(
        self, path: Path, header: Iterable[str], given: Mapping[str, str], *, paired: bool
    ) -> None:
        """`given` may join columns, as "title+text". Unless `paired`, no second text is wanted."""
        self.path, self.header = path, list(header)
        self.found = {role: self._named(role, name) for role, name in given.items()}
        self.found["choices"] = self._choices()
        if paired and not self.found["choices"]:
            for layout in LAYOUTS:
                self._try_layout(layout)
        guessed = [role for role in NAMES if role not in self.found]
        for role in guessed:
            candidates = (self._unused(group.split()) for group in NAMES[role])
            self.found[role] = next(filter(None, candidates), [])
        self.ambiguous = {role for role in guessed if len(self.found[role]) > 1}
        if self.found["choices"]:  # the model chooses after all there is to read, the question last
            texts = self.found["text"]
            if "pair" in given or "text" not in given:
                texts = [name for name in self.found["pair"] if fold(name) != "answer"] + texts
            self.found["text"] = sorted(texts, key=lambda name: fold(name) == "question")
            self.ambiguous.discard("text")

    def of(self, role: str) -> list[str]:
        """The role's columns. It is an error if it has none, or rivals."""
        names = self.found[role]
        if role in self.ambiguous:
            join = "" if role == "label" else f", or join them: --{role} {'+'.join(names)}"
            pair = " Name a second text with --pair." if role == "text" else ""
            raise MinibertError(
                f"In {self.path}, the {role} may be {' or '.join(map(repr, names))}. "
                f"Name one with --{role}{join}.{pair}"
            )
        if not names:
            raise self._missing(role)
        return names

    def _choices(self) -> list[str]:
        """Columns such as choice1, choice2, or else three or more called a, b, c."""
        choices = self._unused(filter(CHOICE.fullmatch, map(fold, self.header)))
        if not choices and len(letters := self._unused("abcdefgh")) > 2:
            choices = letters
        return sorted(choices, key=lambda name: (len(fold(name)), fold(name)))

    def _try_layout(self, layout: dict[str, list[str]]) -> None:
        """Take it if all its columns are there, and none of its roles has other columns."""
        columns = {role: self.found.get(role, self._unused(layout[role])) for role in layout}
        if all([*map(fold, columns[role])] == layout[role] for role in layout):
            self.found |= {role: self._unused(layout[role]) or columns[role] for role in layout}

    def _unused(self, folded: Iterable[str]) -> list[str]:
        """The columns of those names that have no role yet."""
        taken = [name for names in self.found.values() for name in names]
        free = [name for name in self.header if name not in taken]
        return [name for wanted in dict.fromkeys(folded) for name in free if fold(name) == wanted]

    def _named(self, role: str, given: str) -> list[str]:
        found = []
        for part in parts_of(given, self.header):
            if len(alike := columns_named(part, self.header)) != 1:
                raise self._missing(role, part)
            found += alike
        return found

    def _missing(self, role: str, name: str | None = None) -> MinibertError:
        wanted = f"for the {role}" if name is None else repr(name)
        remedy = "Call them choice1, choice2..." if role == "choices" else f"Name it with --{role}."
        if role == "label" and name is None and self.found["pair"]:
            remedy += " To train an embedder on pairs with no label, give --shape retrieval."
        has = ", ".join(map(repr, self.header))
        return MinibertError(f"{self.path} has no column {wanted}; it has {has}. {remedy}")


def parts_of(given: str, header: Sequence[str]) -> list[str]:
    """An option may join columns, as in title+body."""
    return [given] if given in header else given.split("+")


def columns_named(name: str, header: Sequence[str]) -> list[str]:
    """Those of just that name, or else those that differ from it only as `fold` allows."""
    return [it for it in header if it == name] or [it for it in header if fold(it) == fold(name)]


def count_known(cells: list[str], given: Iterable[str]) -> int:
    """How many of a row's cells name a column that a task can use."""
    named = {fold(part) for name in given for part in (name, *name.split("+"))} - {""}
    return sum(fold(cell) in USUAL or fold(cell) in named for cell in cells)
