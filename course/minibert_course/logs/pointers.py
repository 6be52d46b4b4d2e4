"""What a student is told about their log: what is missing, and where their questions lead."""

from dataclasses import dataclass
from typing import Any

from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.parsing.glossary import GlossaryEntry, glossary
from minibert_course.logs.parsing.guesses import TIE
from minibert_course.logs.parsing.questions import Question

UNANSWERED = (
    "No answer to this was found in the course. If the lesson leaves it open, ask in class."
)


@dataclass(frozen=True)
class Pointer:
    about: str
    says: str
    entry: GlossaryEntry


def for_term(term: str) -> Pointer:
    return Pointer(term, glossary()[term].meaning, glossary()[term])


def for_question(question: Question) -> list[Pointer]:
    if known := question.known:
        return [Pointer(known.question, known.answer, known)]
    return [for_term(term) for term in question.terms]


def as_json(reading: ParsedLog) -> dict[str, Any]:
    def place(pointer: Pointer) -> dict[str, str]:
        return {
            "entry": pointer.about,
            "unit": pointer.entry.unit,
            "section": pointer.entry.section,
        }

    answers = {term: [for_term(term)] for term in reading.terms}
    answers |= {question.sentence: for_question(question) for question in reading.open_questions}
    return {
        "format": reading.format,
        "prompts": [{"id": p.id, "answered": reading.answered(p.id)} for p in reading.prompts],
        "confusions": reading.terms,
        "other_confusions": reading.other_confusions,
        "questions": [question.sentence for question in reading.open_questions],
        "answers": {asked: list(map(place, pointers)) for asked, pointers in answers.items()},
        "predictions": [
            {"id": claim, "winner": guess.winner, "gap": guess.gap}
            for claim, guess in reading.guesses.items()
        ],
        "mark": reading.mark,
        "papers": reading.papers,
    }


def as_lines(reading: ParsedLog) -> list[str]:
    if reading.format is None:
        return [
            "This does not look like a reading log: no format's prompts, and no notes on a paper."
        ]
    lines = [f"Kind of log: {reading.format}", *_prompts(reading), *_predictions(reading)]
    if reading.mark is not None:
        lines.append(f"Your mark for the paper: {reading.mark:g} of {reading.marked_out_of}")
    lines += [f"Paper: {p['title']}" + " (cut off)" * bool(p["cut_off"]) for p in reading.papers]
    lines += ["", "Confusions" if reading.confusions else "It names no confusions."]
    for pointer in map(for_term, reading.terms):
        lines += [f"  {pointer.about}: {pointer.says}", f"    See {pointer.entry.place}"]
    lines += [f"  Not in the glossary: {text}" for text in reading.other_confusions]
    lines += ["", "Open questions" if reading.open_questions else "It has no open questions."]
    for question in reading.open_questions:
        pointers = for_question(question)
        lines.append(f"  {question.sentence}")
        told = [
            text
            for p in pointers
            for text in (f"{p.about}: {p.says}".replace("?:", "?"), f"See {p.entry.place}")
        ]
        lines += [f"    {text}" for text in told or [UNANSWERED]]
    return lines


def _prompts(reading: ParsedLog) -> list[str]:
    if not reading.prompts:
        return ["It has no prompts, so none can be called unanswered."]
    blank = [prompt for prompt in reading.prompts if not reading.answered(prompt.id)]
    return [
        f"Answered: {len(reading.prompts) - len(blank)} of {len(reading.prompts)} prompts",
        *(
            f"  {'Unanswered' if reading.under(p.id) else 'Not found'}: {p.title} ({p.id})"
            for p in blank
        ),
    ]


def _predictions(reading: ParsedLog) -> list[str]:
    lines = []
    for number, prediction in enumerate(reading.log.plan.predictions if reading.log else (), 1):
        guess = reading.guesses.get(prediction.claim)
        if guess is None:
            read = "not made yet"
        elif guess.winner is None:
            read = "it counts, but no winner can be read from it. Write it like `B by 0.5`"
        else:
            gapless = guess.gap is None and guess.winner != TIE
            read = f"read as {guess}" + ", with no gap" * gapless
        lines.append(f"Prediction {number}: {read}.")
    return lines
