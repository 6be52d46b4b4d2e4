"""Reading a log that was kept as text. A prompt is answered, surely blank, or left to a person."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from minibert_course.common.syllabus import find_log
from minibert_course.data import sentence_encoder
from minibert_course.logs.cards import Cards, Format, Log, Prompt, places
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.parsing import english, meaning, structure
from minibert_course.logs.parsing.glossary import terms_in
from minibert_course.logs.parsing.sections import Found, Page, sentences_of
from minibert_course.logs.source_notebook import source_notebook

# Chosen on model-written logs. The first three are of `meaning`'s scores.
LIKELY_ANSWER, LIKELY_HEADING, SURE_FIT, FEWEST_PROMPTS = 0.14, 0.45, 1.5, 3
MOST_SENTENCES = 60
SHORTEST_SENTENCE, SHORTEST_LOG, LONGEST_QUOTE = 20, 400, 300  # characters
ANOTHER_GENRE = re.compile(r"(?im)^\W*(?:(?:dear|hi|hello) .{2,30},$|pip install|traceback)")
PREDICTS = english.either(r"""
    pred(?:iction)?s?(?! the| a); bets?; wagers?; forecasts?; (?:my|the) guess(?:es)?; tie; [ab] by
    i ... (?:expect|predict|guess); nats?; in (?:the )?(?:lab|class); will win; should (?:win|beat)
""")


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
    _look_elsewhere(reading, formats.get(name, format), is_form=is_form)
    return reading


def _find(page: Page, prompts: Sequence[Prompt], *, encoder: bool) -> Found:
    """`prompts`, and then the places that every log has."""
    matches = meaning.match(page.headings, page.paragraphs, prompts, encoder)
    found: Found = {heading: prompt for heading, (prompt, _) in matches.items()}
    by_label = {heading.label: prompt for heading, prompt in found.items() if heading.label}
    found = {it: by_label[it.label] for it in page.headings if it.label in by_label} | found
    rest = [it for it in page.headings if it.label or english.instructs(it.wording)]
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


def _look_elsewhere(reading: ParsedLog, with_topics: Format, *, is_form: bool) -> None:
    """For the prompts with no answer under a heading. In a form, a section answers only its own."""
    topics = {prompt.id: prompt for prompt in with_topics.prompts}
    lacking = [topics.get(it.id, it) for it in reading.prompts if not reading.answered(it.id)]
    free = [it for it in reading.searched if not (it.prompt and is_form)]
    passages = [(s.text, paragraph.text) for it in free for s, paragraph in it.own.items()]
    passages = [it for it in passages if len(it[0]) >= SHORTEST_SENTENCE]
    passages = passages[:: 1 + len(passages) // (MOST_SENTENCES + 1)]
    sentences, scores = [it for it, _ in passages], np.zeros((len(passages), len(lacking)))
    in_english = english.is_english(said := " ".join(sentences))
    if scores.size and in_english and sentence_encoder.folder() and not meaning.is_excuse(said):
        scores = meaning.answer_scores(sentences, lacking)
        # A heading with nothing under it shows that its prompt was seen, and left.
        unmatched = [it for it in free if it.wording and not it.prompt]
        bare = [it.wording for it in unmatched if not it.own or meaning.is_excuse(it.text)]
        left = meaning.best_pairs(meaning.likeness(bare, lacking), LIKELY_HEADING).values()
        unseen = [not (reading.under(it.id) or n in left) for n, it in enumerate(lacking)]
        for row, column in meaning.best_pairs(scores * unseen, LIKELY_ANSWER).items():
            reading.elsewhere[lacking[column].id] = passages[row][1]
    likeliest = {
        it.id: passages[own.argmax()][1]
        for it, own in zip(lacking, scores.T, strict=True)
        if passages
    }
    _leave_to_a_person(
        reading,
        likeliest,
        "No answer was found for sure." if in_english else "It may not be in English.",
    )


def _leave_to_a_person(reading: ParsedLog, likeliest: dict[str, str], why: str) -> None:
    """An answer is surely absent from an empty log, or if nothing in a whole form could be it."""
    said = [p.text for it in reading.sections for p in dict.fromkeys(it.own.values())]
    whole = all(reading.under(prompt.id) for prompt in reading.prompts)
    as_given = whole and not any(
        it.reworded for it in reading.sections if it.prompt in reading.prompts
    )
    # Under unknown headings, a few words that name nothing may be a template's own.
    hollow = not (as_given or len("".join(said)) > SHORTEST_LOG or terms_in(" ".join(said)))
    for above, it in pairwise(reading.sections):  # one answer may cover two prompts
        if it.prompt and len(above.own) > 2 and not it.text.strip():
            likeliest.setdefault(it.prompt.id, above.text)
    loose = [it for it in reading.sections[1:] if it.prompt in (None, structure.PREDICTIONS)]
    hints = [it.text.strip() for it in loose if it.own]
    hints += [text for text in said if english.says(PREDICTS, text)]
    sure = dict.fromkeys((prompt.id for prompt in reading.prompts), as_given)
    for prompt in reading.log.prediction_prompts if reading.log else ():
        likeliest[prompt.id], sure[prompt.id] = " … ".join(dict.fromkeys(hints[-4:])), whole
    for name in sure:
        near = next((it.text for it in reading.under(name) if it.own), likeliest.get(name, ""))
        lacks = not reading.answered(name) or (hollow and reading.under(name))
        if said and lacks and (near or not sure[name]):
            quote = f" The likeliest passage: “{near.strip()[:LONGEST_QUOTE]}”"
            reading.doubtful[name] = why + quote * bool(near)


@lru_cache(maxsize=1)  # a class's files are all read for the same log
def _given(log: Log | None, formats: tuple[Format, ...]) -> frozenset[str]:
    """A student may have copied the whole notebook into their file."""
    cells = source_notebook(log).cells if log else []
    ours = [cell.source for cell in cells if not cell.metadata.nbgrader.solution]
    prompts = [*places(), *(prompt for format in formats for prompt in format.prompts)]
    return sentences_of((*ours, *(prompt.text for prompt in prompts)))
