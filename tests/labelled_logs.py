"""The example logs, and how a reading of one differs from its labels."""

import re
import tomllib
from copy import deepcopy

import docx

from helpers import ROOT, cell
from minibert_course.logs.cards import Cards
from minibert_course.logs.parsed_log import read_document
from minibert_course.logs.parsing.glossary import known_questions, terms_asked_about

EXAMPLES = ROOT / "tests" / "logs" / "examples"
LABELS = tomllib.loads((EXAMPLES / "expected.toml").read_text("utf-8"))
PREDICTIONS = """
Prediction 1: B by 0.3, because one wide head can hold more.
Prediction 2: tie
Prediction 3: sine waves will win by about 1,5
"""


def example(name):
    return (EXAMPLES / name).read_text("utf-8")


def read(text, log=None):
    return read_document(text, Cards(), log)


def facts_labelled(label):
    answers = label.get("answers", {})
    return {
        ("format", label["format"]),
        *(("answered", prompt) for prompt in label.get("answered", [])),
        *(("unanswered", prompt) for prompt in label.get("unanswered", [])),
        *(
            ("confusion", term)
            for c in label.get("confusions", [])
            for term in terms_asked_about(c)
        ),
        *(("question", piece) for piece in label.get("questions", [])),
        *(("pointer", f"{piece} -> {entry}") for piece, entry in answers.items()),
        *[("mark", f"{label.get('mark', 0):g}")] * ("mark" in label),
    }


def facts_read(reading, label):
    """In the labels' terms: a question goes by its labelled piece, if it has one."""
    ids = {known.question: name for name, known in known_questions().items()}
    facts = {("format", reading.format or "none"), *(("confusion", t) for t in reading.terms)}
    for prompt in (prompt.id for prompt in reading.prompts if reading.under(prompt.id)):
        facts.add(("answered" if reading.answered(prompt) else "unanswered", prompt))
    for question in reading.open_questions:
        pieces = [piece for piece in label.get("questions", []) if piece in question.sentence]
        for piece in pieces or [question.sentence[:40]]:
            facts.add(("question", piece))
            if question.known:
                facts.add(("pointer", f"{piece} -> {ids[question.known.question]}"))
    return facts | ({("mark", f"{reading.mark:g}")} if reading.mark is not None else set())


def differences(name):
    labelled, found = facts_labelled(LABELS[name]), facts_read(read(example(name)), LABELS[name])
    lists = {"missed": labelled - found, "extra": found - labelled}
    return {f"{way} {kind}: {it}" for way, facts in lists.items() for kind, it in facts}


def write_word(path, text, *, styled=True):
    """As it would be typed into Word: with real headings, lists and bold text."""
    document, indents = docx.Document(), []
    for line in text.splitlines():
        indent, body = len(line) - len(line.lstrip()), line.strip()
        style = None
        if styled and (heading := re.match(r"(#+) (.*)", body)):
            style, body = f"Heading {len(heading[1])}", heading[2]
        elif styled and (item := re.match(r"(\d+[.)]|[-*•])(?:\s+|$)(.*)", body)):
            indents = [*(other for other in indents if other < indent), indent]
            level = "" if len(indents) == 1 else f" {min(3, len(indents))}"
            style, body = f"List {'Number' if item[1][0].isdigit() else 'Bullet'}{level}", item[2]
        paragraph = document.add_paragraph(style=style)
        for n, part in enumerate(body.split("**") if styled else [line]):
            paragraph.add_run(part).bold = n % 2 == 1
    document.save(path)
    return path


def typed(notebook, **answers):
    """A copy of a log notebook with these answers. An underscore stands for an id's hyphen."""
    notebook = deepcopy(notebook)
    for name, text in answers.items():
        cell(notebook, name.replace("_", "-")).source = text
    return notebook
