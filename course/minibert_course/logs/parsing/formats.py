"""Telling which format a log is in, and whether it is a log at all."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from minibert_course.logs.cards import Format, Prompt
from minibert_course.logs.parsing import authorship
from minibert_course.logs.parsing.entries import papers_in
from minibert_course.logs.parsing.glossary import terms_in
from minibert_course.logs.parsing.headings import Heading, Page
from minibert_course.logs.parsing.phrases import words
from minibert_course.logs.parsing.sections import Cutter

FEWEST_PROMPTS = 3
MISSING_PROMPT = 0.25  # what it costs a format, against up to 1 for each prompt that is found
ABOUT_RESEARCH = re.compile(
    r"\b(?:papers?|authors?|abstract|articles?|models?|train\w*|experiments?|results?|research|methods?)\b"
)
ANOTHER_GENRE = re.compile(
    r"(?im)^\W*(?:(?:dear|hi|hello) [\w .]{2,30},|subject:|(?:best|kind) (?:regards|wishes)|"
    r"attendees|present:|action items|agenda|ingredients|licen[cs]e\W*$|installation\W*$|"
    r"pip install|import \w+$|def \w+\()"
)
TOPICS_OF_NOTES = (
    r"\b(?:sizes?|layers|parameters|stack|blocks|architecture)\b",
    r"\b(?:trained|trains|pre ?train\w*|objective|predict\w*)\b",
    r"\b(?:fine ?tun\w+|frozen|zero shot|downstream|tasks?)\b",
    r"\b(?:paper|report|authors|sources|references|notes)\b",
)


def best_format(page: Page, formats: Mapping[str, Format]) -> tuple[str | None, list[Heading]]:
    """With the prompts that were found. Notes and digests may have none."""
    said, terms = " ".join(words(page.text)), len(terms_in(page.text[:5000]))
    if len(set(ABOUT_RESEARCH.findall(said))) < 2 and not terms:
        return None, []
    other_genre = ANOTHER_GENRE.search(page.text) or _is_a_paper(page)
    fitting = []
    for name, format in formats.items():
        headings = page.headings(format.prompts, repeated=format.per_paper)
        headings = with_others(page, headings, expected(format.prompts, headings), alike=True)
        fit = _fit(format, headings)
        worded = sum(not heading.opening.label_end for heading in headings) >= FEWEST_PROMPTS
        if fit and (worded or not other_genre):
            fitting.append((fit, name, headings))
    if fitting:
        return max(fitting, key=lambda it: it[0])[1:]
    if other_genre:
        return None, []
    if len(papers_in(page, [])) > 1:
        return "digest", []
    topics = sum(bool(re.search(topic, said)) for topic in TOPICS_OF_NOTES)
    return "notes" if terms > 2 and topics and topics + terms // 5 > 1 else None, []


def with_others(
    page: Page, headings: list[Heading], prompts: Sequence[Prompt], *, alike: bool = False
) -> list[Heading]:
    """Add those of `prompts` that stand anywhere; if `alike`, laid out as `headings` are."""
    found = {heading.prompt.id for heading in headings}
    lacking = [prompt for prompt in prompts if prompt.id not in found]
    taken = Cutter(page, headings).worded() if lacking else ()
    return headings + page.anywhere(lacking, taken, headings if alike else ())


def expected(prompts: Sequence[Prompt], headings: list[Heading]) -> list[Prompt]:
    """A log may hold one pass of two. It is held to the parts of which it has something."""
    parts = Counter(heading.prompt.part for heading in headings if heading.prompt in prompts)
    found = {heading.prompt for heading in headings}
    return [p for p in prompts if p.kind != "nothing" and (parts[p.part] > 1 or p in found)]


def _is_a_paper(page: Page) -> bool:
    """The paper's own text has a log's headings, and nobody in it says "I"."""
    theirs = sum(sentence.end - sentence.start for sentence in page.pasted) / len(page.text)
    return theirs > (0.9 if authorship.says_i(page.text) else 0.45)


def _fit(format: Format, headings: list[Heading]) -> float:
    best = {h.prompt: h.score for h in sorted(headings, key=lambda heading: heading.score)}
    cued = {heading.prompt for heading in headings if heading.opening.score(heading.prompt)}
    wanted = expected(format.prompts, headings)
    missing = [prompt for prompt in wanted if prompt not in best]
    if len(cued) < min(FEWEST_PROMPTS, len(format.prompts)) or 2 * len(missing) > len(wanted):
        return 0
    repeats = sum(count > 1 for count in Counter(heading.prompt for heading in headings).values())
    return sum(best.values()) - MISSING_PROMPT * len(missing) + repeats * (repeats > 2)
