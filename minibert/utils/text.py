"""Writing users' text where it could be taken for a command: a CSV, or a terminal."""

import re


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe prevents that."""
    return f"'{cell}" if re.match(r"\s*[=+@-](?![\d.]*\Z)", cell) else cell


def printable(line: str) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in line)
