"""The cards, formats, glossary and predictions agree with the lessons."""

import re
import tomllib

import pytest

from helpers import ROOT, read
from labelled_logs import read as read_text
from minibert_course.common.syllabus import find_unit, units
from minibert_course.logs.cards import Cards
from minibert_course.logs.glossary_page import glossary_page
from minibert_course.logs.parsing.glossary import glossary, terms_in
from minibert_course.logs.parsing.roles import examples
from minibert_course.logs.predictions import recorded_claims
from minibert_course.logs.search import passages

FORMATS, CARDS = Cards().formats(), Cards().cards()


def test_each_passage_leads_to_a_section_or_to_the_capstone():
    for unit, section, place in {(p.unit, p.section, p.place) for _, p in passages() if p}:
        if unit[0].isdigit():
            text = "\n".join(cell.source for cell in read(ROOT / find_unit(unit).lesson).cells)
            assert re.search(rf"(?m)^## \d+\. {re.escape(section)}$", text) and section in place
        else:
            assert (unit, bool(section)) in {("capstone", False), ("after_bert", True)}


def test_each_listed_question_is_under_a_section_that_exists():
    listed = tomllib.loads((ROOT / "course/readings/questions.toml").read_text("utf-8"))
    places = {(unit, it) for unit in listed.keys() - {"elsewhere"} for it in listed[unit]}
    assert places <= {(pointer.unit, pointer.section) for _, pointer in passages() if pointer}


def test_each_topic_of_a_prompt_has_examples():
    assert {t for it in FORMATS.values() for p in it.prompts for t in p.topics} <= set(examples())


def test_the_glossarys_page_is_current_and_has_every_term_that_is_linked_to():
    assert (ROOT / "lessons/glossary.md").read_text("utf-8") == glossary_page()
    anchors = {name.replace(" ", "-") for name in glossary()}  # as JupyterLab makes them
    for path in [*ROOT.glob("lessons/*_*.*"), *ROOT.glob("assignments/*/*.ipynb")]:
        linked = set(re.findall(r"glossary\.md#([^)]+)", path.read_text("utf-8")))
        assert linked <= anchors and (linked or path.parent.name != "lessons"), path.name


def test_terms_have_two_sentences_and_spellings_of_their_own():
    assert len(glossary()) >= 60
    for name, term in glossary().items():
        assert len(re.findall(r"[.?][\"']?(?: [A-Z\[\"']|$)", term.meaning)) == 2, name
        for spelling in (name, *term.spellings):
            assert terms_in(spelling) == [name], spelling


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
