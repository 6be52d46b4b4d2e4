"""Finding a format's prompts in a log that words them its own way.

Each paragraph that sounds like a prompt is scored against each prompt's cues. The matches that
keep the format's order show how this log lays a prompt out, and a second round favours that.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat, takewhile

from rapidfuzz import fuzz

from minibert_course.logs.cards import Prompt
from minibert_course.logs.parsing import authorship
from minibert_course.logs.parsing.layout import Paragraph, Style, paragraphs_of
from minibert_course.logs.parsing.phrases import STOP_WORDS, find, plain, stems, words

LIKELY, SURE = 0.3, 0.54  # the score that a prompt needs in its usual order, and out of it
LIST_ITEM = 0.5  # an item of a list that does not sound like a prompt, but may stand among them
LISTS = ("number", "bullet")
LABEL = re.compile(r"([^:.?!]{2,70}?) ?(?::|(?<= )[-–—=]+>?(?= )|→)\s*")
LABEL_STOP_WORDS = STOP_WORDS | set(words("what main key own first thing things did optional"))


@dataclass(eq=False)
class Opening:
    """The start of a paragraph, where that could be a prompt."""

    index: int
    paragraph: Paragraph
    text: str
    prior: float  # how likely it is one, going by who seems to have written it
    label_end: int = 0  # if it is a heading or a label, and not a sentence
    scores: dict[Prompt, float] = field(default_factory=dict)

    @cached_property
    def stemmed(self) -> str:
        return stems(self.text)

    def score(self, prompt: Prompt) -> float:
        if prompt not in self.scores:
            self.scores[prompt] = self._score(prompt)
        return self.scores[prompt]

    def _score(self, prompt: Prompt) -> float:
        ours = prompt.text[:200]
        if ours and fuzz.ratio(ours, self.paragraph.text[: len(ours)]) > 88:
            return 1
        found = cues_in(prompt, self.stemmed, heading=bool(self.label_end))
        if not found:
            return 0
        weight = sum(min(2, len(cue.split())) for cue in found)
        score = self.prior * (1 - 0.45 * 0.7 ** (weight - 1))  # one word gives 0.55
        if not self.label_end:
            return score
        # A label must be about the prompt, and about little else.
        own = set(stems(" ".join(set(words(self.text)) - LABEL_STOP_WORDS)).split())
        covered = len(own & set(" ".join(found).split())) / len(own) if own else 1
        return score * (1 + covered) / 2 if covered >= 0.5 else 0


@dataclass(frozen=True)
class Heading:
    opening: Opening
    prompt: Prompt
    score: float

    @property
    def paragraph(self) -> Paragraph:
        return self.opening.paragraph


class Page:
    """A log's text, ready to be tried against each format."""

    def __init__(self, text: str) -> None:
        self.text, self.paragraphs = text, paragraphs_of(text)
        self.pasted = authorship.pasted(self.paragraphs, text)
        self.openings = [
            opening
            for index, paragraph in enumerate(self.paragraphs)
            if paragraph.sentences[0] not in self.pasted or paragraph.emphasis_end
            for opening in _openings(index, paragraph)
        ]

    def headings(self, prompts: Sequence[Prompt], *, repeated: bool = False) -> list[Heading]:
        match = _each_best if repeated else _in_order
        headings = match(self._scored(prompts, like=()), prompts)
        headings = match(self._scored(prompts, like=headings), prompts)
        parts = Counter(heading.prompt.part for heading in headings)
        if len(parts) > 1 and min(parts.values()) == 1 < max(parts.values()):  # a stray match
            return self.headings([prompt for prompt in prompts if parts[prompt.part] > 1])
        return headings

    def anywhere(
        self, prompts: Sequence[Prompt], taken: Collection[int], like: Sequence[Heading] = ()
    ) -> list[Heading]:
        """Each of `prompts` once, in any order, outside the paragraphs that are `taken`."""
        found: dict[Prompt, Heading] = {}
        for heading in sorted(self._scored(prompts, like), key=lambda h: -h.score):
            free = heading.prompt not in found and heading.opening.index not in taken
            if free and heading.score >= SURE:
                found[heading.prompt] = heading
                taken = {*taken, heading.opening.index}
        return list(found.values())

    def listed(self, prompts: Sequence[Prompt], heading: str, rest: Prompt) -> list[Heading]:
        """`prompts` as the items of a list under `heading`, which itself stands for `rest`."""
        for at, above in enumerate(self.paragraphs, start=1):
            if re.match(heading, plain(above.text)):
                items = list(takewhile(lambda it: it.marker in LISTS, self.paragraphs[at:]))
                outer = [(n, it) for n, it in enumerate(items, at) if it.indent == items[0].indent]
                numbers = [self.text[it.start : it.end].lstrip("( \t")[0] for _, it in outer]
                by_number = {str(n): prompt for n, prompt in enumerate(prompts, start=1)}
                if len(outer) != len(prompts):  # some were skipped, so only numbers can tell
                    told = len(set(numbers) & set(by_number)) == len(outer)
                    prompts = [by_number[number] for number in numbers] if told else []
                openings = [Opening(n, it, "", 1, it.sentences[0].start) for n, it in outer]
                headings = map(Heading, openings, prompts, repeat(1))
                return [Heading(Opening(at - 1, above, "", 1, above.end), rest, 1), *headings]
        return []

    def _scored(self, prompts: Sequence[Prompt], like: Sequence[Heading]) -> list[Heading]:
        everything = Counter(paragraph.style for paragraph in self.paragraphs)
        usual = {  # each with whether little else is laid out so
            style: 2 * count > everything[style]
            for style, count in Counter(heading.paragraph.style for heading in like).items()
            if count >= max(2, len(like) / 4)
        }
        return [Heading(o, p, _in_style(o, p, usual)) for o in self.openings for p in prompts]


def cues_in(prompt: Prompt, stemmed: str, *, heading: bool = False) -> set[str]:
    cues = [*prompt.cues, *[prompt.title, *prompt.headings] * (heading or not prompt.cues)]
    return {stems(cue) for cue in cues if find(cue, stemmed)}


def _openings(index: int, paragraph: Paragraph) -> Iterator[Opening]:
    first, emphasised = paragraph.sentences[0], paragraph.emphasis_end >= paragraph.sentences[0].end
    label = LABEL.match(first.text)
    name = label[1] if label else first.text
    heading = emphasised or not name.endswith((".", "!")) or len(words(name)) <= 3
    if labelled := heading and len(words(name)) <= 8 and not name.endswith("?"):
        end = first.end - (len(first.text) - label.end() if label else 0)
        yield Opening(index, paragraph, name, 1, end)
    texts = [sentence.text for sentence in paragraph.sentences]
    prompting = [text for text in texts if authorship.instructs(text) or authorship.asks(text)]
    instructs = any(map(authorship.instructs, prompting))
    impersonal = not authorship.says_i(first.text)
    if labelled and emphasised and paragraph.emphasis_end < paragraph.end and not instructs:
        return  # a bold label, and then the answer
    marked = paragraph.marker != "none" or bool(paragraph.numbering)
    said = " ".join(dict.fromkeys([first.text, *prompting]))
    if (emphasised and not labelled) or (instructs and first.text in prompting):
        yield Opening(index, paragraph, said, 1)
    elif first.text in prompting or (prompting and impersonal and labelled):
        yield Opening(index, paragraph, said, 0.85)
    elif impersonal and (instructs or authorship.says_you(first.text) or (prompting and marked)):
        yield Opening(index, paragraph, said, 0.7)
    elif marked and not labelled:
        yield Opening(index, paragraph, paragraph.text[:300], LIST_ITEM)


def _in_style(opening: Opening, prompt: Prompt, usual: Mapping[Style, bool]) -> float:
    """One that is laid out like the others can fill a gap between them with no cue at all."""
    score, paragraph = opening.score(prompt), opening.paragraph
    exclusive = usual.get(paragraph.style, False)
    if opening.prior == LIST_ITEM and not exclusive:
        score *= bool(paragraph.numbering) and not authorship.says_i(opening.text)
    if not usual or score == 1:
        return score
    if paragraph.style not in usual:
        return score * (0.9 if authorship.instructs(opening.text) else 0.5)
    if opening.label_end:
        in_series = exclusive and bool(paragraph.numbering)
    else:
        marked = paragraph.emphasis_end or (paragraph.numbering and opening.prior > LIST_ITEM)
        in_series = exclusive or bool(marked) or authorship.instructs(opening.text)
    return score + 0.15 if score else LIKELY * (in_series and prompt.kind != "nothing")


def _in_order(scored: list[Heading], prompts: Sequence[Prompt]) -> list[Heading]:
    """The headings with the highest total, among those that keep the format's order."""
    number = {prompt.id: n for n, prompt in enumerate(prompts)}
    best: list[tuple[float, list[Heading]]] = [(0, [])] * (len(prompts) + 1)  # [n]: of the first n
    before, index = best, -1
    for heading in (heading for heading in scored if heading.score >= LIKELY):
        if heading.opening.index != index:  # one paragraph holds one prompt
            before, index = list(best), heading.opening.index
        total, headings = before[number[heading.prompt.id]]
        for n in range(number[heading.prompt.id] + 1, len(best)):
            if total + heading.score > best[n][0] + 1e-9:
                best[n] = total + heading.score, [*headings, heading]
    return best[-1][1]


def _each_best(scored: list[Heading], prompts: Sequence[Prompt]) -> list[Heading]:
    likely = sorted((it for it in scored if it.score >= 0.45), key=lambda it: it.score)
    return list({heading.opening.index: heading for heading in likely}.values())
