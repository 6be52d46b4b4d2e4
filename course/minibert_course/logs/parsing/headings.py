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
from minibert_course.logs.parsing.phrases import FILLERS, find, plain, stems, words

LIKELY, SURE = 0.3, 0.54  # the score that a prompt needs in its usual order, and out of it
UNVOICED = 0.5  # an item of a list that does not sound like a prompt, but may stand among them
LISTS = ("number", "bullet")
LABEL = re.compile(r"([^:.?!]{2,70}?) ?(?::|(?<= )[-–—=]+>?(?= )|→)\s*")
LABEL_FILLERS = FILLERS | {
    "what",
    "main",
    "key",
    "own",
    "first",
    "thing",
    "things",
    "did",
    "optional",
}


@dataclass(eq=False)
class Opening:
    """The start of a paragraph, where that could be a prompt."""

    index: int
    paragraph: Paragraph
    text: str
    voice: float  # how much it sounds like one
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
        score = self.voice * (1 - 0.45 * 0.7 ** (weight - 1))  # one word gives 0.55
        if not self.label_end:
            return score
        # A label must be about the prompt, and about little else.
        own = set(stems(" ".join(set(words(self.text)) - LABEL_FILLERS)).split())
        covered = len(own & set(" ".join(found).split())) / len(own) if own else 1
        return score * (1 + covered) / 2 if covered >= 0.5 else 0


@dataclass(frozen=True)
class Head:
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
            if paragraph.sentences[0] not in self.pasted or paragraph.stressed_to
            for opening in _openings(index, paragraph)
        ]

    def heads(self, prompts: Sequence[Prompt], *, repeated: bool = False) -> list[Head]:
        match = _each_best if repeated else _in_order
        heads = match(self._scored(prompts, like=()), prompts)
        heads = match(self._scored(prompts, like=heads), prompts)
        parts = Counter(head.prompt.part for head in heads)
        if len(parts) > 1 and min(parts.values()) == 1 < max(parts.values()):  # a stray match
            return self.heads([prompt for prompt in prompts if parts[prompt.part] > 1])
        return heads

    def anywhere(
        self, prompts: Sequence[Prompt], taken: Collection[int], like: Sequence[Head] = ()
    ) -> list[Head]:
        """Each of `prompts` once, in any order, outside the paragraphs that are `taken`."""
        found: dict[Prompt, Head] = {}
        for head in sorted(self._scored(prompts, like), key=lambda h: -h.score):
            if head.score >= SURE and head.prompt not in found and head.opening.index not in taken:
                found[head.prompt] = head
                taken = {*taken, head.opening.index}
        return list(found.values())

    def listed(self, prompts: Sequence[Prompt], heading: str, rest: Prompt) -> list[Head]:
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
                heads = map(Head, openings, prompts, repeat(1))
                return [Head(Opening(at - 1, above, "", 1, above.end), rest, 1), *heads]
        return []

    def _scored(self, prompts: Sequence[Prompt], like: Sequence[Head]) -> list[Head]:
        everything = Counter(paragraph.style for paragraph in self.paragraphs)
        usual = {  # each with whether little else is laid out so
            style: 2 * count > everything[style]
            for style, count in Counter(head.paragraph.style for head in like).items()
            if count >= max(2, len(like) / 4)
        }
        return [Head(o, p, _in_style(o, p, usual)) for o in self.openings for p in prompts]


def cues_in(prompt: Prompt, stemmed: str, *, heading: bool = False) -> set[str]:
    cues = [*prompt.cues, *[prompt.title, *prompt.headings] * (heading or not prompt.cues)]
    return {stems(cue) for cue in cues if find(cue, stemmed)}


def _openings(index: int, paragraph: Paragraph) -> Iterator[Opening]:
    first, stressed = paragraph.sentences[0], paragraph.stressed_to >= paragraph.sentences[0].end
    label = LABEL.match(first.text)
    name = label[1] if label else first.text
    heading = stressed or not name.endswith((".", "!")) or len(words(name)) <= 3
    if labelled := heading and len(words(name)) <= 8 and not name.endswith("?"):
        end = first.end - (len(first.text) - label.end() if label else 0)
        yield Opening(index, paragraph, name, 1, end)
    texts = [sentence.text for sentence in paragraph.sentences]
    spoken = [text for text in texts if authorship.instructs(text) or authorship.asks(text)]
    instructs, impersonal = (
        any(map(authorship.instructs, spoken)),
        not authorship.says_i(first.text),
    )
    if labelled and stressed and paragraph.stressed_to < paragraph.end and not instructs:
        return  # a bold label, and then the answer
    marked = paragraph.marker != "none" or bool(paragraph.numbering)
    said = " ".join(dict.fromkeys([first.text, *spoken]))
    if (stressed and not labelled) or (instructs and first.text in spoken):
        yield Opening(index, paragraph, said, 1)
    elif first.text in spoken or (spoken and impersonal and labelled):
        yield Opening(index, paragraph, said, 0.85)
    elif impersonal and (instructs or authorship.says_you(first.text) or (spoken and marked)):
        yield Opening(index, paragraph, said, 0.7)
    elif marked and not labelled:
        yield Opening(index, paragraph, paragraph.text[:300], UNVOICED)


def _in_style(opening: Opening, prompt: Prompt, usual: Mapping[Style, bool]) -> float:
    """One that is laid out like the others can fill a gap between them with no cue at all."""
    score, paragraph = opening.score(prompt), opening.paragraph
    exclusive = usual.get(paragraph.style, False)
    if opening.voice == UNVOICED and not exclusive:
        score *= bool(paragraph.numbering) and not authorship.says_i(opening.text)
    if not usual or score == 1:
        return score
    if paragraph.style not in usual:
        return score * (0.9 if authorship.instructs(opening.text) else 0.5)
    if opening.label_end:
        in_series = exclusive and bool(paragraph.numbering)
    else:
        marked = paragraph.stressed_to or (paragraph.numbering and opening.voice > UNVOICED)
        in_series = exclusive or bool(marked) or authorship.instructs(opening.text)
    return score + 0.15 if score else LIKELY * (in_series and prompt.kind != "nothing")


def _in_order(scored: list[Head], prompts: Sequence[Prompt]) -> list[Head]:
    """The heads with the highest total, among those that keep the format's order."""
    number = {prompt.id: n for n, prompt in enumerate(prompts)}
    best: list[tuple[float, list[Head]]] = [(0, [])] * (len(prompts) + 1)  # [n]: of the first n
    before, index = best, -1
    for head in (head for head in scored if head.score >= LIKELY):
        if head.opening.index != index:  # one paragraph holds one prompt
            before, index = list(best), head.opening.index
        total, heads = before[number[head.prompt.id]]
        for n in range(number[head.prompt.id] + 1, len(best)):
            if total + head.score > best[n][0] + 1e-9:
                best[n] = total + head.score, [*heads, head]
    return best[-1][1]


def _each_best(scored: list[Head], prompts: Sequence[Prompt]) -> list[Head]:
    likely = sorted((head for head in scored if head.score >= 0.45), key=lambda head: head.score)
    return list({head.opening.index: head for head in likely}.values())
