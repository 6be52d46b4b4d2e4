"""Reading a log that was kept as text: its format, and which heading stands for which prompt."""

import re
from collections.abc import Sequence
from functools import lru_cache

from minibert_course.common.syllabus import find_log
from minibert_course.data import sentence_encoder
from minibert_course.logs.cards import Cards, Format, Log, Prompt, places
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.parsing import english, meaning, structure
from minibert_course.logs.parsing.glossary import terms_in
from minibert_course.logs.parsing.headings import Found, Page, instructs
from minibert_course.logs.parsing.sections import sentences_of
from minibert_course.logs.source_notebook import source_notebook
from minibert_course.logs.unanswered import look_elsewhere

SURE_FIT, FEWEST_PROMPTS = 1.5, 3  # chosen on model-written logs
ANOTHER_GENRE = re.compile(r"(?im)^\W*(?:(?:dear|hi|hello) .{2,30},$|pip install|traceback)")


def read_document(text: str, readings: Cards, log: Log | None = None) -> ParsedLog:
    """Given no `log`, the format is guessed, and may be none."""
    formats = readings.formats()
    if not log and (named := re.match(r"\W*Log (\d\d) ·", text)):  # a copy of the notebook
        log = readings.log(find_log(named[1]))
    page = Page(text, _given(log, tuple(formats.values())))
    predictions = structure.predictions_in(page, log)
    taken = {heading.paragraph for heading in predictions}
    page.headings = [heading for heading in page.headings if heading.paragraph not in taken]
    papers = structure.papers_in(page.paragraphs, readings.cards())
    name = log.plan.format if log else _likeliest_format(page, formats, len(papers))
    if name is None:
        return ParsedLog(None, page.cut({}))
    format = log.format if log else formats[name]
    prompts = log.asked if log else format.prompts
    # A log in the course's own words needs no encoder, and so reads the same without it.
    found = _find(page, prompts, encoder=False)
    encoder = not {it for it in prompts if it.kind != "nothing"} <= set(found.values())
    problem = sentence_encoder.MISSING * (encoder and not sentence_encoder.folder())
    if encoder and not problem:
        found = _find(page, prompts, encoder=True)
        asks_all = len(prompts) == len(format.prompts)
        whole = found if asks_all else _find(page, format.prompts, encoder=True)
        if sum(bool(it.wording) and whole[it] not in prompts for it in whole) >= FEWEST_PROMPTS:
            found = whole  # it has both passes
    asked = [it for it in prompts if it.kind != "nothing"] if log else _expected(format, found)
    sections = structure.with_answer_sheets(page.cut(found | predictions), len(asked))
    papers *= format.per_paper
    reading = ParsedLog(name, sections, asked, log, format.marked_out_of, papers, problem=problem)
    is_form = 2 * len({found[it] for it in found if it.wording}) > len(asked)
    look_elsewhere(reading, formats.get(name, format), is_form=is_form)
    return reading


def _find(page: Page, prompts: Sequence[Prompt], *, encoder: bool) -> Found:
    """`prompts`, and then the places that every log has."""
    matches = meaning.match(page.headings, page.paragraphs, prompts, encoder)
    found: Found = {heading: prompt for heading, (prompt, _) in matches.items()}
    by_label = {heading.label: prompt for heading, prompt in found.items() if heading.label}
    found = {it: by_label[it.label] for it in page.headings if it.label in by_label} | found
    rest = [it for it in page.headings if it.label or instructs(it.wording)]
    ids = {prompt.id for prompt, _ in matches.values()}
    for place in (place for place in places() if place.id not in ids):
        free = [heading for heading in rest if heading not in found]
        found |= dict.fromkeys(meaning.match(free, [], [place], encoder), place)
    return found


def _likeliest_format(page: Page, formats: dict[str, Format], papers: int) -> str | None:
    fits, encoder = {}, bool(sentence_encoder.folder())
    for name, format in formats.items():
        matches = meaning.match(page.headings, page.paragraphs, format.prompts, encoder)
        found: Found = {heading: prompt for heading, (prompt, _) in matches.items()}
        wanted = len(format.prompts if format.inferred else _expected(format, found))
        if len(found) >= max(min(FEWEST_PROMPTS, len(format.prompts)), wanted / 2):
            fits[name] = sum(score for _, score in matches.values()) * len(found) / max(1, wanted)
    best, fit = max(fits.items(), key=lambda it: it[1], default=(None, 0))
    theirs = sum(english.says(english.AUTHORS, paragraph.text) for paragraph in page.paragraphs)
    is_a_paper = theirs > 1 and not english.says_i(page.text)
    if fit < SURE_FIT and (is_a_paper or ANOTHER_GENRE.search(page.text)):
        return None
    if papers > 1 and (fit < SURE_FIT / 2 or papers > 2 or best in ("digest", "notes")):
        return "digest"
    return best or ("notes" if len(terms_in(page.text[:5000])) > 2 else None)


def _expected(format: Format, found: Found) -> list[Prompt]:
    """A log may hold one pass of two. It is held to the parts of which it has something."""
    own = [prompt for prompt in format.prompts if prompt in found.values()]
    if format.inferred:  # people write it freely, so it is held only to the prompts that it has
        return own if len(own) >= FEWEST_PROMPTS else []
    parts = [prompt.part for prompt in own]
    asking = (prompt for prompt in format.prompts if prompt.kind != "nothing")
    return [prompt for prompt in asking if prompt in own or parts.count(prompt.part) > 1]


@lru_cache(maxsize=1)  # a class's files are all read for the same log
def _given(log: Log | None, formats: tuple[Format, ...]) -> frozenset[str]:
    """A student may have copied the whole notebook into their file."""
    cells = source_notebook(log).cells if log else []
    ours = [cell.source for cell in cells if not cell.metadata.nbgrader.solution]
    prompts = [*places(), *(prompt for format in formats for prompt in format.prompts)]
    return sentences_of((*ours, *(prompt.text for prompt in prompts)))
