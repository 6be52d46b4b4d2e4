"""A log cut into sections: each prompt's wording, and the answer under it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from rapidfuzz import fuzz

from minibert_course.logs.cards import Prompt
from minibert_course.logs.parsing import authorship, english
from minibert_course.logs.parsing.headings import Heading, Page, cues_in
from minibert_course.logs.parsing.layout import LogSentence, Paragraph, paragraphs_of
from minibert_course.logs.parsing.phrases import plain, stems

LONGEST_PART_NAME = 100  # characters
INVITING = ("questions", "confusions")  # the kinds of prompt under which a student asks
ANSWER_MARK = re.compile(r"(?:(?i:(?:my )?(?:ans|answer|response)) ?:|A:|→|[-=>]+>)[*_]*[^\S\n]*")


@dataclass(frozen=True)
class Section:
    """`wording` is the prompt as the log has it. Text under no prompt has neither."""

    prompt: Prompt | None
    text: str
    wording: str
    paragraphs: Sequence[Paragraph]
    pasted: set[LogSentence]

    @property
    def kind(self) -> str | None:
        return self.prompt.kind if self.prompt else None

    @property
    def sentences(self) -> list[LogSentence]:
        return [sentence for paragraph in self.paragraphs for sentence in paragraph.sentences]

    @property
    def answered(self) -> bool:
        """A label with nothing after it, like "Problem:", is no answer."""
        texts = [paragraph.text for paragraph in self.paragraphs]
        return any(not (is_placeholder(t) or (t.endswith(":") and t.count(" ") < 4)) for t in texts)


def section(prompt: Prompt | None, text: str, wording: str = "") -> Section:
    paragraphs = paragraphs_of(text)
    return Section(prompt, text, wording, paragraphs, authorship.pasted(paragraphs, text))


def is_placeholder(text: str) -> bool:
    said = plain(text[mark.end() :] if (mark := ANSWER_MARK.match(text)) else text)
    return not said or bool(re.fullmatch(english.PLACEHOLDER, said))


class Cutter:
    def __init__(self, page: Page, headings: list[Heading], *, given: Sequence[str] = ()) -> None:
        """What the `given` texts say is no answer, wherever it stands."""
        self.given = {
            plain(s.text) for text in given for p in paragraphs_of(text) for s in p.sentences
        }
        self.page, self.headings = page, sorted(headings, key=lambda heading: heading.opening.index)
        self.below = True
        # Where most prompts fill their paragraph, more of the same paragraph is likely theirs too.
        whole = [self._prompt_end(h.paragraph, h, begun=False) >= h.paragraph.end for h in headings]
        self.below = _most(whole)

    def sections(self) -> list[Section]:
        """Between them they hold every character of the text."""
        text, firsts = self.page.text, list(map(self._first_paragraph, self.headings))
        edges = [*(self.page.paragraphs[first].start for first in firsts), len(text)]
        spans = list(zip(self.headings, edges[1:], strict=True))
        marks = [self._answer_mark(heading, stop) for heading, stop in spans]
        if not _most(marks):
            marks = [self._colon(heading) for heading in self.headings]
            inline = [
                m and not text[h.paragraph.end : stop].strip()
                for m, (h, stop) in zip(marks, spans, strict=True)
            ]
            marks = marks if 3 * sum(map(bool, inline)) >= len(marks) else [0] * len(marks)
        parts = zip(self.headings, firsts, edges[1:], marks, strict=True)
        sections = [section(None, text[: edges[0]]), *(self._section(*part) for part in parts)]
        return _with_answer_sheets(sections)

    def worded(self) -> set[int]:
        """The paragraphs that the prompts themselves take up."""
        taken = set()
        for heading in self.headings:
            end = heading.opening.index
            for paragraph in self.page.paragraphs[end:]:
                if self._prompt_end(paragraph, heading, begun=False) < paragraph.end:
                    break
                end += 1
            taken |= {*range(self._first_paragraph(heading), end), heading.opening.index}
        return taken

    def _section(self, heading: Heading, first: int, stop: int, mark: int) -> Section:
        text, start = self.page.text, self.page.paragraphs[first].start
        at, begun = max(start, mark), bool(mark)
        answer, wording = "", text[start:at]
        for paragraph in takewhile(lambda it: it.start < stop, self.page.paragraphs[first:]):
            if paragraph.start < at:
                continue
            if end := self._prompt_end(paragraph, heading, begun=begun):
                answer += text[at : paragraph.start]
                wording, at = f"{wording}\n{text[paragraph.start : end]}", end
            rest = text[end : paragraph.end] if end else paragraph.text
            begun = begun or not is_placeholder(rest)
        return section(heading.prompt, answer + text[at:stop], wording.strip("\n"))

    def _answer_mark(self, heading: Heading, stop: int) -> int:
        """Where the first "Answer:" or ">>" after a prompt ends, unless the student wrote first."""
        text, start = self.page.text, heading.paragraph.sentences[0].start
        for mark in ANSWER_MARK.finditer(text, start, stop):
            if text[start : mark.start()].rstrip(" \t*_-").endswith((".", "?", ":", ")", "\n")):
                wrote = re.search(r"\bI\b", text[heading.paragraph.end : mark.start()])
                return 0 if wrote else mark.end()
        return 0

    def _colon(self, heading: Heading) -> int:
        """Where a form's "List what is new here:" ends, if its answer follows on the line."""
        end = self._prompt_end(heading.paragraph, heading, begun=False)
        for sentence in takewhile(lambda it: it.start < end, heading.paragraph.sentences):
            before, colon, after = self.page.text[sentence.start : sentence.end].partition(": ")
            prompting = authorship.instructs(after.strip()) or authorship.asks(after.strip())
            if colon and authorship.instructs(before) and not prompting:
                return sentence.start + len(before) + 1
        return 0

    def _first_paragraph(self, heading: Heading) -> int:
        """A prompt may have a lead-in above it, or the name of a part."""
        first = heading.opening.index
        floor = max((h.opening.index for h in self.headings if h.opening.index < first), default=-1)
        while first - 1 > floor and _leads_in(self.page.paragraphs[first - 1], heading):
            first -= 1
        return first

    def _prompt_end(self, paragraph: Paragraph, heading: Heading, *, begun: bool) -> int:
        """Where the instructor's words end in this paragraph; 0 if it has none."""
        if paragraph.start < heading.paragraph.start:
            return paragraph.end
        own, worded = paragraph is heading.paragraph, not heading.opening.label_end
        end = max(heading.opening.label_end, paragraph.emphasis_end) if own else 0
        unmarked = paragraph.marker == "none" and not begun and heading.prompt.kind == "answer"
        for sentence in (s for s in paragraph.sentences if s.end > end):
            cut = end > sentence.start
            said = self.page.text[end : sentence.end].strip() if cut else sentence.text
            if (own and not end) or plain(said) in self.given:
                end = sentence.end
            elif sentence in self.page.pasted or ANSWER_MARK.match(said):
                break
            elif _belongs(said, heading.prompt, worded and (own or unmarked or end > 0), begun) or (
                self.below and worded and own and authorship.says_you(said)
            ):
                end = sentence.end
            else:
                later = (it.text for it in paragraph.sentences if it.start > sentence.start)
                goes_on = end and (self.below or any(map(authorship.instructs, later)))
                if authorship.says_i(said) or not goes_on:
                    break
        text = paragraph.text
        aside = re.fullmatch(r"\([^()]*\)", text) and not authorship.says_i(text)
        emphasised = end and paragraph.emphasis_end >= paragraph.end
        return paragraph.end if emphasised or (aside and worded and not begun) else end


def _leads_in(above: Paragraph, heading: Heading) -> bool:
    said, prompt = above.sentences[0].text, heading.paragraph
    if authorship.says_i(said):
        return False
    if re.match(english.PART, plain(said)) and len(said) < LONGEST_PART_NAME:
        return True
    on_topic, outer = bool(cues_in(heading.prompt, stems(above.text))), above.indent < prompt.indent
    if authorship.instructs(said):
        numbered_otherwise = above.numbering not in ("", prompt.numbering)
        alike = (above.indent, above.marker) == (prompt.indent, prompt.marker)
        return outer or numbered_otherwise or (alike and on_topic)
    # An unmarked paragraph that gives no order is the answer to the prompt before.
    marked = above.marker != "none" or above.emphasis_end > 0
    return outer and marked and (on_topic or authorship.says_you(above.text))


def _with_answer_sheets(sections: list[Section]) -> list[Section]:
    """Prompts may stand together, with a list of just as many answers under the last of them."""
    done: list[Section] = []
    for last in sections:
        run = [*takewhile(lambda it: it.prompt and not it.text.strip(), reversed(done))][::-1]
        prompts = [*run, last]
        before, *answers = re.split(r"(?m)^(?=\d\d?[.)](?:\s|$))", last.text)
        if len(run) > 1 and len(answers) == len(prompts):
            done[-len(run) :] = [section(None, before)]
            done += [section(p.prompt, a, p.wording) for p, a in zip(prompts, answers, strict=True)]
        else:
            done.append(last)
    return done


def _most(facts: Sequence[object]) -> bool:
    return 2 * sum(map(bool, facts)) > len(facts)


def _belongs(text: str, prompt: Prompt, directly: bool, begun: bool) -> bool:
    """Whether a sentence after a prompt is more of it. It may follow a worded prompt `directly`."""
    if len(text) > 20 and fuzz.partial_ratio(text, prompt.text) > 95:
        return True
    on_topic, invites = bool(cues_in(prompt, stems(text))), prompt.kind in INVITING
    if authorship.instructs(text) and (directly or not invites or authorship.orders(text)):
        return not begun or (on_topic and authorship.says_you(text))
    if not authorship.asks(text) or authorship.says_i(text):
        return False
    if invites:
        return on_topic and (directly or authorship.says_you(text))
    return directly or (on_topic and not begun)
