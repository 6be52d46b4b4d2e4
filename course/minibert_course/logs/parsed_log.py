"""One log, read: its answers by prompt, and the confusions, questions and predictions in them."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from minibert_course.logs.cards import Cards, Log, Prompt, places
from minibert_course.logs.parsing import english
from minibert_course.logs.parsing.confusions import confusions_in
from minibert_course.logs.parsing.entries import papers_in
from minibert_course.logs.parsing.formats import best_format, expected, with_others
from minibert_course.logs.parsing.guesses import Guess, read_guess
from minibert_course.logs.parsing.headings import Heading, Page
from minibert_course.logs.parsing.questions import Question, questions_of
from minibert_course.logs.parsing.sections import Cutter, Section, section
from minibert_course.logs.predictions import prediction_prompts

MOST_PREDICTIONS = 6
OTHER_PREDICTIONS = Prompt(id="predict-others", title="Predictions", text="")


@dataclass
class ParsedLog:
    format: str | None
    sections: list[Section]
    prompts: list[Prompt] = field(default_factory=list)  # those that it should answer
    log: Log | None = None
    marked_out_of: int | None = None
    papers: list[dict[str, str | bool]] = field(default_factory=list)

    def under(self, prompt_id: str) -> list[Section]:
        return [it for it in self.sections if it.prompt and it.prompt.id == prompt_id]

    def answered(self, prompt_id: str) -> bool:
        """In a digest, for every paper."""
        return all(sections := [it.answered for it in self.under(prompt_id)]) and bool(sections)

    @property
    def complete(self) -> bool:
        predictions = self.log.plan.predictions if self.log else ()
        return all(self.answered(it.id) for its in (self.prompts, predictions) for it in its)

    @cached_property
    def questions(self) -> list[Question]:
        return questions_of(self._searched)

    @cached_property
    def confusions(self) -> dict[str, bool]:
        """Each with whether the glossary has it."""
        return dict(found for it in self._searched for found in confusions_in(it))

    @property
    def open_questions(self) -> list[Question]:
        return [question for question in self.questions if not question.closed]

    @property
    def terms(self) -> list[str]:
        return [term for term, known in self.confusions.items() if known]

    @property
    def other_confusions(self) -> list[str]:
        return [text for text, known in self.confusions.items() if not known]

    @cached_property
    def guesses(self) -> dict[str, Guess]:
        """By the id of the claim."""
        return {
            prediction.claim: read_guess(prediction, self.under(prediction.id)[0].text.strip())
            for prediction in (self.log.plan.predictions if self.log else ())
            if self.answered(prediction.id)
        }

    @property
    def mark(self) -> float | None:
        """The one that the student gives the paper."""
        if not (most := self.marked_out_of):
            return None
        lines = [p.text for it in self.sections for p in it.paragraphs]
        number, named = (
            r"(?<![\d/.])(\d\d?(?:[.,]\d)?)",
            r"(?i)\b(?:score|mark|rating|grade|overall)\b",
        )
        for pattern in (
            rf"{named}.{{0,40}}?{number} ?(?:/|out of|of) ?{most}\b(?!/)",
            rf"{named}[^:]{{0,50}}: ?{number}$",
            rf"{number} ?(?:/|out of) ?{most}\b(?!/| [a-z])",
        ):
            for found in filter(None, (re.search(pattern, line) for line in lines)):
                if (mark := float(found[1].replace(",", "."))) <= most:
                    return mark
        return None

    @property
    def _searched(self) -> list[Section]:
        """A prediction is a guess, and its doubts are no questions about the paper."""
        guesses = [it for it in self.sections if it.prompt and it.prompt.id.startswith("predict-")]
        return [it for it in self.sections if self.format and it not in guesses]


def read_document(text: str, readings: Cards, log: Log | None = None) -> ParsedLog:
    """A log kept as text. If it is meant for `log`, that one's predictions are looked for too."""
    page, formats = Page(text), readings.formats() | ({log.plan.format: log.format} if log else {})
    name, heads = best_format(page, formats)
    heads = _with_predictions(page, heads, log)
    if log and not name:  # it may be too short to tell by itself
        predicts, heads = bool(heads), with_others(page, heads, log.asked)
        sure = predicts or len(heads) == len(log.asked) or any(h.score == 1 for h in heads)
        name = log.plan.format if sure else None
    if name is None:
        return ParsedLog(None, [section(None, text)], log=log)
    format, heads = formats[name], with_others(page, heads, places())
    papers = papers_in(page, heads) if format.per_paper else []
    prompts = expected(format.prompts, heads)
    prompts = [p for p in prompts if not format.inferred or any(h.prompt == p for h in heads)]
    sections = Cutter(page, heads, given=_our_texts(log)).sections()
    return ParsedLog(name, sections, prompts, log, format.marked_out_of, papers)


def _with_predictions(page: Page, heads: list[Heading], log: Log | None) -> list[Heading]:
    """They are found even with no `log` to put them in, or they would pass for the last answer."""
    prompts = prediction_prompts(log) if log else []
    numbers = range(len(prompts) + 1, MOST_PREDICTIONS + 1)
    unknown = [Prompt(id=f"predict-{n}", title=f"Prediction {n}", text="") for n in numbers]
    heads = with_others(page, heads, prompts + unknown)
    labelled = any(head.prompt in prompts for head in heads)
    listed = page.listed([] if labelled else prompts, english.PREDICTIONS, OTHER_PREDICTIONS)
    taken = {head.opening.index for head in heads}
    return heads + [head for head in listed if head.opening.index not in taken]


@lru_cache(maxsize=1)  # a class's files are all read for the same log
def _our_texts(log: Log | None) -> tuple[str, ...]:
    """A student may have copied the whole notebook into their file."""
    if not log:
        return ()
    from minibert_course.logs.source_notebook import source_notebook  # nbformat is slow to import

    return tuple(cell.source for cell in source_notebook(log).cells)
