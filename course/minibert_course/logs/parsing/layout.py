"""Text as paragraphs and sentences, however it was wrapped, numbered or marked up.

Markup is blanked and not removed, so every sentence knows its place in the original.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

BULLET = r"[-*+–—•◦▪▫■●○‣·o\uf0a7\uf0b7](?=\s)|[•◦▪●→]|[-=]+>|\[[ xX]\]"
NUMBER = (
    r"(?i:step|task|question|prompt|item|q)\s?#?(?:\d\d?[a-z]?|(?<= )[A-H])\b[.:)]?(?: [-–—] )?"
    r"|[A-D]\d\d?[.)](?=\s)"
    r"|\d\d?(?:\.\d\d?)+\.?(?=\s+[A-Z*])|\d\d?[a-z]?\\?[.):/](?!\d)|\d\d?\s[-–—](?=\s)|[①-⑳]"
    r"|[(\[](?:\d\d?[a-z]?|[a-h]|[ivx]{1,4})[)\]]|(?:[a-h]|(?i:[ivx]{1,4}))[.)](?=\s)|[A-H]\)"
)
MARKER = re.compile(f"{BULLET}|(?P<number>{NUMBER})")
COUNTER = re.compile(r"\d+[a-z]?|[①-⑳]|\b(?i:[a-h]|[ivx]+)\b")
MARKUP = re.compile(r"\*+|`+|(?<!\w)_+|_+(?!\w)|</?(?:b|i|u|em|strong|br)\s?/?>|\\(?=[^\w\s])")
RULE = re.compile(r"[\s=\-_*~|:+]+")
UNFINISHED = re.compile(
    r"(?:[,(]|\b(?:the|a|an|of|and|or|to|in|for|with|that|from|by|as|your|their|its|than|which))$"
)
SENTENCE_END = re.compile(r"(?<=\S[.?!…])[\"'”’)*_~]*(?=\s)|(?<=\w [?!])(?=\s+[A-Z])")
ABBREVIATION = re.compile(
    r"(?:\b(?:e\.?g|i\.?e|vs|cf|etc|al|figs?|eq|sec|tab|approx|pp?)|(?:^|[:,] | and )\d)\.$", re.I
)
MARGINS = range(60, 125)

Style = tuple[str, str, int, bool]


@dataclass(frozen=True)
class LogSentence:
    text: str
    start: int
    end: int


@dataclass(eq=False)
class Paragraph:
    start: int
    end: int
    indent: int  # below zero for a heading, by its level
    marker: str  # heading, number, bullet or none
    numbering: str = ""  # like "(0)", for any of (1), (2), ...
    ticked: bool = False
    emphasis_end: int = 0  # where the heading, or the bold text that it begins with, ends
    sentences: list[LogSentence] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(sentence.text for sentence in self.sentences)

    @property
    def style(self) -> Style:
        return self.marker, self.numbering, self.indent, bool(self.emphasis_end)


def paragraphs_of(text: str) -> list[Paragraph]:
    lines, bare = _lines(text)
    width = _wrapping_width(lines, bare)
    starts = [bare[b.start : b.end].lstrip() for a, b in pairwise(lines) if _ended(bare, a)]
    capitalises = 3 * sum(start[0].islower() for start in starts) <= len(starts)

    def continues(above: Paragraph, line: Paragraph, first: Paragraph) -> bool:
        between = text[above.end : line.start]
        if line.marker != "none" or above.marker == "heading" or "|" in between:
            return False
        ending, below = bare[above.start : above.end].rstrip(), bare[line.start : line.end]
        word = below.split()[0]
        if re.search(r"[a-z][-\u00ad]$", ending) or UNFINISHED.search(ending):
            return between.count("\n") == 1 or word[0].islower()
        full = between.count("\n") == 1 and _size(above) + len(word) >= width - 8
        if below.isupper():  # a heading
            return False
        if _ended(bare, above):
            return full and line.indent > first.indent
        runs_on = word[0].islower() and capitalises and _size(above) >= 30
        return above.emphasis_end < above.end and (full or runs_on)

    paragraphs = [replace(line) for line in lines[:1]]
    for above, line in pairwise(lines):
        if continues(above, line, paragraphs[-1]):
            paragraphs[-1].end = line.end
        else:
            paragraphs.append(replace(line))
    for paragraph in paragraphs:
        paragraph.sentences = list(_sentences(bare, paragraph))
    return paragraphs


def _lines(text: str) -> tuple[list[Paragraph], str]:
    """Each line that holds text, or each cell of a table; and all of `text` without its markup."""
    lines, bare = [], list(MARKUP.sub(lambda found: " " * len(found[0]), text))
    for row in re.finditer(r"[^\n]+", text):
        cells = r"[^|]+" if row[0].lstrip().startswith("|") else r".+"
        for cell in re.compile(cells).finditer(text, row.start(), row.end()):
            line, lead = _line(cell)
            bare[line.start : lead] = " " * (lead - line.start)
            rest = "".join(bare[line.start : line.end])
            if rest.strip() and not RULE.fullmatch(rest):
                lines.append(line)
            elif lines and _underlines(line, lines[-1], cell[0]):
                lines[-1].emphasis_end = lines[-1].end
    return lines, "".join(bare)


def _underlines(line: Paragraph, above: Paragraph, text: str) -> bool:
    fits = line.start - above.end == 1 and abs(_size(line) - _size(above)) < 10
    return fits and bool(re.fullmatch(r"={3,}|-{4,}", text.strip()))


def _line(cell: re.Match[str]) -> tuple[Paragraph, int]:
    """Also gives the place at which its own words begin."""
    text = cell[0].rstrip()
    indent = len(text.expandtabs(4)) - len(text.expandtabs(4).lstrip())
    line = Paragraph(cell.start(), cell.start() + len(text), indent, "none")
    rest = text.lstrip().lstrip("> ")
    line.numbering = ">" * text.lstrip().startswith(">")
    if heading := re.match(r"#{1,6}\s+", rest):
        line.marker, line.indent, line.emphasis_end = "heading", len(heading[0]) - 10, line.end
        rest = rest[heading.end() :]
    for _ in range(3):
        if bold := re.match(r"(\*\*|__|[*_](?=\w.*[*_]$))(.+?)\1", rest):
            line.emphasis_end = max(line.emphasis_end, line.end - len(rest) + bold.end())
            rest = rest[len(bold[1]) :]
        if marker := MARKER.match(rest):
            line.ticked = marker[0].lower() == "[x]"
            if line.marker in ("none", "bullet"):
                line.marker = "number" if marker["number"] else "bullet"
            if marker["number"]:
                line.numbering = COUNTER.sub("0", marker["number"])
            rest = rest[marker.end() :].lstrip()
    return line, line.end - len(rest)


def _wrapping_width(lines: list[Paragraph], bare: str) -> float:
    """The margin at which an editor broke the lines, if one did."""
    cut = Counter(_size(line) for line in lines if not _ended(bare, line))
    near = {width: sum(cut[width - n] for n in range(12)) for width in cut if width in MARGINS}
    width = max(near, key=lambda width: (near[width], width), default=0)
    longer = sum(_size(line) > width + 12 for line in lines)
    return width if near and near[width] >= max(3, 2 * longer) else math.inf


def _sentences(bare: str, paragraph: Paragraph) -> Iterator[LogSentence]:
    ends = {end.end() for end in SENTENCE_END.finditer(bare, paragraph.start, paragraph.end)}
    ends = {end for end in ends if not ABBREVIATION.search(bare[max(0, end - 12) : end])}
    bold = bare[paragraph.start : paragraph.emphasis_end].rstrip()
    if bold.endswith((":", "?", ".")):
        ends.add(paragraph.emphasis_end)
    for start, end in pairwise(sorted({paragraph.start, *ends, paragraph.end})):
        if said := _tidy(bare[start:end]):
            yield LogSentence(said, end - len(bare[start:end].lstrip()), end)


def _tidy(text: str) -> str:
    text = re.sub(r"(?<=[a-z])[-\u00ad][^\S\n]*\n\s*(?=[a-z])|\u00ad", "", text)
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return re.sub(r" (?=[,.;:?!](?:\s|$))", "", text)


def _ended(bare: str, line: Paragraph) -> bool:
    return bare[line.start : line.end].rstrip(" \t\"'”’)").endswith((".", "?", "!", ":", "…"))


def _size(line: Paragraph) -> int:
    return line.end - line.start
