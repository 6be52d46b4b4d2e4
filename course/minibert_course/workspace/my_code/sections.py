"""my_bert.py in sections. Each heading has a checksum of the text under it, to show an edit."""

import hashlib
import re
from dataclasses import dataclass

# The sections that are answers, by assignment. The others are given.
PARTS = {
    "04": ("attention", "MultiHeadAttention"),
    "06": ("Embeddings", "BertLayer", "MlmHead", "corrupt"),
    "07": ("masked_loss", "learning_rate", "clip_gradients", "train_step"),
    "08": ("align_tags",),
}
UNIT_OF = {name: number for number, names in PARTS.items() for name in names}
HEADING = re.compile(r"^# ---- (\w+): (.*?) \[(\w{8})\] ----[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class Section:
    name: str
    source: str  # in words: where the text came from
    text: str
    checksum: str

    @classmethod
    def new(cls, name: str, source: str, text: str) -> "Section":
        text = HEADING.sub("", text)  # an answer may have been pasted from the file
        return cls(name, source, f"\n\n{text.strip()}\n\n\n", _checksum(text))

    @property
    def edited(self) -> bool:
        """One that was emptied is to be filled again."""
        return bool(self.text.strip()) and _checksum(self.text) != self.checksum

    def __str__(self) -> str:
        return f"# ---- {self.name}: {self.source} [{self.checksum}] ----{self.text}"


def split(file: str) -> tuple[str, list[Section]]:
    """What stands above the first heading, and the sections."""
    top, *rest = HEADING.split(file)
    fields = (rest[first : first + 4] for first in range(0, len(rest), 4))
    return top, [Section(name, by, text, check) for name, by, check, text in fields]


def join(top: str, sections: list[Section]) -> str:
    return (top + "".join(map(str, sections))).rstrip() + "\n"


def _checksum(text: str) -> str:
    """Editors trim the ends of lines as they save."""
    lines = "\n".join(line.rstrip() for line in text.strip().splitlines())
    return hashlib.sha256(lines.encode()).hexdigest()[:8]
