"""The cards, formats, glossary and predictions agree with the lessons."""

import re

import pytest

from helpers import ROOT, read
from labelled_logs import read as read_text
from minibert_course.common.syllabus import find_unit, units
from minibert_course.logs.cards import Cards
from minibert_course.logs.parsing.glossary import (
    glossary,
    known_question,
    known_questions,
    squashed,
    terms_in,
)
from minibert_course.logs.predictions import recorded_claims

FORMATS, CARDS = Cards().formats(), Cards().cards()


@pytest.mark.parametrize("entries", [glossary(), known_questions()], ids=["terms", "questions"])
def test_each_entry_leads_to_a_section_or_to_the_capstone(entries):
    for name, entry in entries.items():
        unit = find_unit(entry.unit)
        if unit.lesson:
            text = "\n".join(cell.source for cell in read(ROOT / unit.lesson).cells)
            assert re.search(rf"(?m)^## \d+\. {re.escape(entry.section)}$", text), name
            assert entry.unit == unit.name and entry.place.endswith(entry.section)
        else:
            assert entry.unit == "capstone" and not entry.section, name


def test_terms_have_two_sentences_and_spellings_of_their_own():
    assert len(glossary()) >= 60
    for name, term in glossary().items():
        assert len(re.findall(r"[.?][\"']?(?: [A-Z\[\"']|$)", term.meaning)) == 2, name
        for spelling in (name, *term.spellings):
            assert terms_in(spelling) == [name], squashed(spelling)


def test_each_known_question_leads_to_itself():
    assert [
        name for name, it in known_questions().items() if known_question(it.question) != it
    ] == []


def test_the_cards_claims_are_rows_of_the_lessons():
    assert CARDS
    for card in CARDS.values():
        assert card.format in FORMATS and card.skip and card.inherits and card.claims
        for claim in card.claims:
            assert recorded_claims(claim.unit)[claim.id]["paper"] == claim.figure


@pytest.mark.parametrize("unit", [u for u in units() if u.log], ids=lambda unit: unit.name)
def test_predictions_are_about_rows_of_the_lesson(unit):
    predictions, claims = Cards().log(unit.log).plan.predictions, recorded_claims(unit.name)
    assert len(predictions) >= 2 and f'unit="{unit.name}"' in str(read(ROOT / unit.lesson).cells)
    for prediction in predictions:
        assert prediction.margin == claims[prediction.claim]["margin"]


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_known_by_our_own_prompts(name):
    prompts = [prompt for prompt in FORMATS[name].prompts if prompt.kind != "nothing"]
    answers = ["The paper trains a model.", *[""] * (len(prompts) - 1)]
    reading = read_text("\n".join(f"{p.text}\n{a}" for p, a in zip(prompts, answers, strict=True)))
    assert (reading.format, reading.prompts) == (name, prompts) and len(FORMATS[name].rubric) == 3
    assert [reading.answered(prompt.id) for prompt in prompts] == list(map(bool, answers))
