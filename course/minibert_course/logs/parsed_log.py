"""One log, read: its answers by prompt, and the confusions, questions and predictions in them."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from minibert_course.logs.cards import Log, Prompt
from minibert_course.logs.parsing.guesses import Guess, read_guess
from minibert_course.logs.parsing.questions import Question, confusions_in, questions_in
from minibert_course.logs.parsing.sections import CONVINCING, STUB, Section

AMONG_EXCUSES = 6  # times the usual evidence


@dataclass
class ParsedLog:
    format: str | None
    sections: list[Section]
    prompts: list[Prompt] = field(default_factory=list)  # those that it should answer
    log: Log | None = None
    marked_out_of: int | None = None
    papers: list[dict[str, str | bool]] = field(default_factory=list)
    elsewhere: dict[str, str] = field(default_factory=dict)  # by prompt: an answer under no heading
    doubtful: dict[str, str] = field(default_factory=dict)  # by prompt: why a person should look
    problem: str = ""  # why it could not be read in full

    def under(self, prompt_id: str) -> list[Section]:
        return [it for it in self.sections if it.prompt and it.prompt.id == prompt_id]

    def answered(self, prompt_id: str) -> bool:
        """In a digest of several papers, for each of them."""
        under = [it.answered and prompt_id not in self.doubtful for it in self.under(prompt_id)]
        return prompt_id in self.elsewhere or (any(under) and (len(self.papers) < 2 or all(under)))

    @cached_property
    def needed(self) -> float:
        """The evidence that an answer needs. Among many excuses it is more."""
        written = [it.convincing for it in self.searched if it.prompt and it.own]
        return CONVINCING * (AMONG_EXCUSES if 3 * written.count(False) > len(written) else 1)

    def convincing(self, prompt_id: str) -> bool:
        """Whether a real answer stands under its heading, or a prediction that names a winner."""
        plan = [it for it in self.log.plan.predictions if it.id == prompt_id] if self.log else []
        under = [it for it in self.under(prompt_id) if it.own]
        winners = (read_guess(prediction, it.text).winner for prediction in plan for it in under)
        return any(it.evidence > self.needed for it in under) or any(winners)

    @property
    def complete(self) -> bool:
        predictions = self.log.plan.predictions if self.log else ()
        return all(self.answered(it.id) for its in (self.prompts, predictions) for it in its)

    @cached_property
    def questions(self) -> list[Question]:
        return list({q.sentence: q for it in self.searched for q in questions_in(it)}.values())

    @cached_property
    def confusions(self) -> dict[str, bool]:
        """Each with whether the glossary has it."""
        return dict(found for it in self.searched for found in confusions_in(it))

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
            it.claim: read_guess(it, self.under(it.id)[0].text.replace(STUB, ""))
            for it in (self.log.plan.predictions if self.log else ())
            if self.answered(it.id)
        }

    @property
    def mark(self) -> float | None:
        """The one that the student gives the paper."""
        if not (most := self.marked_out_of):
            return None
        lines = [sentence.text for it in self.sections for sentence in it.own]
        number, named = r"(?<![\d/.])(\d\d?(?:[.,]\d)?)", r"(?i)\b(?:score|mark|rating|overall)\b"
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
    def searched(self) -> list[Section]:
        """A prediction is a guess, and its doubts are no questions about the paper."""
        return [it for it in self.sections if self.format and not it.is_prediction]
