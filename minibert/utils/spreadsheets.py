"""Writing users' text into a CSV."""

import re


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula. An apostrophe prevents that."""
    return f"'{cell}" if re.match(r"\s*[=+@-](?![\d.]*\Z)", cell) else cell
