"""The entries of a log that covers several papers."""

import re
from itertools import pairwise

from minibert_course.logs.parsing import authorship
from minibert_course.logs.parsing.headings import Heading, Page
from minibert_course.logs.parsing.layout import Paragraph

POINTER = re.compile(r"(?i)\b(?:read more|(?:full|longer|detailed|my) notes|more in my)\b\W*(.*)")
CITATION = re.compile(r"(?i)\((?:[^()]{0,40} )?(?:19|20)\d\d\)|et al\b|arxiv|\bcode ?:|github")


def papers_in(page: Page, headings: list[Heading]) -> list[dict[str, str | bool]]:
    """Each with its title, and whether it breaks off before its end."""
    if titled := [h.opening.paragraph for h in headings if h.prompt.id == "paper"]:
        starts = [p for p in titled if not p.text.lower().startswith("code")]
    else:
        starts = _cited(page.paragraphs)
    pointers = [p for p in page.paragraphs if POINTER.search(p.text)]
    if len(starts) < max(2, len(pointers)) and len(pointers) > 1:
        return [_paper(POINTER.split(p.text)[1].rpartition(": ")[2], [p]) for p in pointers]
    edges = [*(start.start for start in starts), len(page.text)]
    titles = (start.text if headings else start.sentences[0].text for start in starts)
    return [
        _paper(title, [p for p in page.paragraphs if start <= p.start < end])
        for title, (start, end) in zip(titles, pairwise(edges), strict=True)
    ]


def _paper(title: str, paragraphs: list[Paragraph]) -> dict[str, str | bool]:
    text = " ".join(paragraph.text for paragraph in paragraphs)
    cut_off = re.search(r"(?i)(?:…|\.\.\.) ?(?:read more|$)", text)
    return {"title": re.sub(r"(?i)^(?:paper|title) ?: ", "", title), "cut_off": bool(cut_off)}


def _cited(paragraphs: list[Paragraph]) -> list[Paragraph]:
    """Citations that stand above some prose. In notes on one paper they come late, or as a list."""
    cited = [
        (n, p)
        for n, p in enumerate(paragraphs)
        if CITATION.search(p.sentences[0].text[:150]) and not authorship.says_i(p.sentences[0].text)
    ]
    ends = [*(n for n, _ in cited[1:]), len(paragraphs)]
    titles = [
        p
        for (n, p), end in zip(cited, ends, strict=False)
        if sum(len(it.sentences) for it in paragraphs[n:end]) > 2
    ]
    return titles if titles and titles[0].start < paragraphs[-1].end / 4 else []
