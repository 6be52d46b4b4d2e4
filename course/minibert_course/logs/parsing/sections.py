"""A log cut into sections: a prompt's wording, or a student's own heading, and the text below."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property

from rapidfuzz import fuzz, process

from minibert_course.logs.cards import Prompt
from minibert_course.logs.parsing.english import asks, instructs, is_placeholder, plain, says_i
from minibert_course.logs.parsing.guesses import UNTICKED
from minibert_course.logs.parsing.layout import LogSentence, Paragraph, paragraphs_of

LABEL = re.compile(r"[^:.?!\n]{2,50}?(?: ?:(?!//)| [-–—=]+>? | ?→)|\[[^\]]{2,40}\](?!\()")
BARE_LABEL = re.compile(r"(?:\S+ ){0,3}\S+:")  # "Problem:", with nothing after it
PART = re.compile(r"(?:part|section|pass|\w+ (?:pass|read\w*))\b")
RULED_OFF = re.compile(r"(?<=\n\n)(?=-{3,}\n)|(?<=\|\n\n)")  # a rule, or the end of a table
STUB = "YOUR ANSWER HERE"
LONGEST_LABEL = 7  # words


@dataclass(frozen=True)
class Section:
    prompt: Prompt | None
    text: str
    wording: str = ""  # the prompt, as the log has it
    given: Collection[str] = ()  # the course's own sentences, which are no answer
    reworded: bool = False  # so that the text may be more of the prompt

    @property
    def kind(self) -> str | None:
        return self.prompt.kind if self.prompt else None

    @cached_property
    def own(self) -> dict[LogSentence, Paragraph]:
        """The student's sentences that say something, each with its paragraph."""
        return {
            sentence: it
            for it in paragraphs_of(self.text.replace(STUB, " " * len(STUB)))
            if not (it.hidden or BARE_LABEL.fullmatch(it.text) or re.search(UNTICKED, it.marker))
            for sentence in it.sentences
            if not (is_placeholder(sentence.text) or is_given(sentence.text, self.given))
        }

    @property
    def answered(self) -> bool:
        return any(not (self.reworded and _prompts(it.text, self.prompt)) for it in self.own)


@dataclass(frozen=True, eq=False)
class Heading:
    """The start of a paragraph, up to `end`, where that could be a prompt."""

    paragraph: Paragraph
    end: int
    label: str = ""  # a few words, like "Results"
    wording: str = ""  # an instruction or a question
    ours: bool = False  # in the course's own words


Found = dict[Heading, Prompt | None]


class Page:
    """A log's text, and all in it that could be a heading."""

    def __init__(self, text: str, given: Collection[str]) -> None:
        self.text, self.given, self.paragraphs = text, given, paragraphs_of(text)
        said = (it for it in self.paragraphs if not (is_placeholder(it.text) or "](#" in it.text))
        self.headings = [heading for heading in map(self._heading, said) if heading.end]

    def _heading(self, paragraph: Paragraph) -> Heading:
        first, end, label = paragraph.sentences[0], paragraph.emphasis_end, ""
        short = first.text.count(" ") < (2 if first.text.endswith(".") else LONGEST_LABEL)
        if inline := LABEL.match(self.text, first.start, first.end):
            end, label = max(end, inline.end()), inline[0]
        elif end or (short and not asks(first.text)):
            end, label = max(end, first.end), first.text
        count, ours = 0, False
        for n, it in enumerate(paragraph.sentences, start=1):
            rest = self.text[max(end, it.start) : it.end]
            follows = it.end <= end or (not inline and (n == 1 or it.start <= end + 2))
            if paragraph.hidden or is_given(it.text, self.given) or is_given(rest, self.given):
                end, count, ours = max(end, it.end), n, True
            elif not ours and asks(it.text) and (follows or instructs(it.text)):
                end, count = max(end, it.end), n
            elif not ours and instructs(it.text):  # its answer may follow a colon
                before, colon, _ = self.text[it.start : it.end].partition(": ")
                end, count = (
                    max(end, it.start + len(before + colon) if instructs(before) else it.end),
                    n,
                )
            elif says_i(it.text) or (end < it.end and n > 2):
                break
        wording = " ".join(sentence.text for sentence in paragraph.sentences[:count])
        return Heading(paragraph, end, label.partition("(")[0], wording, ours)

    def cut(self, found: Found) -> list[Section]:
        """At the headings that were `found`, and at others like them. No character is lost."""
        whole = {it.paragraph: it for it in self.headings if it.end >= it.paragraph.end}
        candidates = {it.paragraph: it for it in (*self.headings, *found)}
        starts, chosen = [], list[Heading]()
        for n, paragraph in enumerate(self.paragraphs):
            heading = candidates.get(paragraph)
            if heading and (heading in found or (chosen and _ends(chosen[-1], heading))):
                while n and (above := whole.get(self.paragraphs[n - 1])):
                    if above in chosen or not _leads_in(above, heading):
                        break
                    n -= 1
                starts.append(max(self.paragraphs[n].start, chosen[-1].end if chosen else 0))
                chosen.append(heading)
        edges = [*starts, len(self.text)]
        sections = [Section(None, self.text[: edges[0]], "", self.given)]
        for heading, start, stop in zip(chosen, starts, edges[1:], strict=True):
            sections += self._sections(heading, found.get(heading), start, stop)
        return sections

    def _sections(
        self, heading: Heading, prompt: Prompt | None, start: int, stop: int
    ) -> list[Section]:
        end, sentences = heading.end, [s for p in self.paragraphs for s in p.sentences]
        own = [it for it in sentences if start <= it.start < stop]
        quoted = any(len(it.text) > 20 and is_given(it.text, self.given) for it in own)
        ours = bool(prompt) and (quoted or (heading.ours and asks(heading.wording)))
        for it in (it for it in own if it.start >= heading.end):
            goes_on = heading.wording and not ours and _prompts(it.text, prompt)
            if not (goes_on or is_given(it.text, self.given)):
                break
            end = it.end
        body, *after = RULED_OFF.split(self.text[end:stop], maxsplit=1)
        first = Section(prompt, body, self.text[start:end], self.given, reworded=not ours)
        return [first, *(Section(None, rest, "", self.given) for rest in after)]


@cache
def sentences_of(texts: tuple[str, ...]) -> frozenset[str]:
    forms = [form for text in texts for form in {text, text.replace(STUB, "")}]
    said = (plain(s.text) for text in forms for p in paragraphs_of(text) for s in p.sentences)
    return frozenset(filter(None, said))


def is_given(text: str, given: Collection[str]) -> bool:
    said = plain(text)
    near = len(said) > 20 and process.extractOne(said, given, scorer=fuzz.ratio, score_cutoff=90)
    return said in given or bool(near)


def _prompts(text: str, prompt: Prompt | None) -> bool:
    asking = prompt is not None and prompt.kind == "answer" and asks(text) and not says_i(text)
    return asking or instructs(text)


def _ends(current: Heading, later: Heading) -> bool:
    """Whether a heading that matches no prompt is still the next of its kind."""
    above, below = current.paragraph, later.paragraph
    this, following = (ord(re.sub(r"\W", "", it.marker)[-1:] or " ") for it in (above, below))
    worded = later.wording and not current.ours and (below.marker or instructs(later.wording))
    in_series = below.emphasis_end or worded or following - this in (1, 2)
    return bool(above.style == below.style and in_series) or below.indent < min(0, above.indent + 1)


def _leads_in(above: Heading, heading: Heading) -> bool:
    """An instruction, or the name of a part, belongs to the prompt below it."""
    outer = above.paragraph.indent < heading.paragraph.indent
    ordering = instructs(above.wording) and above.paragraph.style == heading.paragraph.style
    return outer or (ordering and not heading.ours) or bool(PART.match(plain(above.label)))
