"""A student's own questions, with or without a question mark."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from minibert_course.logs.parsing import authorship, english
from minibert_course.logs.parsing.glossary import KnownQuestion, known_question, terms_asked_about
from minibert_course.logs.parsing.layout import LogSentence, Paragraph
from minibert_course.logs.parsing.phrases import STOP_WORDS, plain
from minibert_course.logs.parsing.sections import INVITING, Section

NEAR = 6  # sentences that can show a question to be rhetorical
CLOSED_AFTER = re.compile(
    r"(?i)\W*(?:(?:answer|answered|resolved|closed|settled|solved)(?: ?[:)\]]|\.?$| in\b| by\b)"
    r"|a:|because\b)|[✓✔✅]"
)
CLOSED_WITHIN = re.compile(r"(?i)[✓✔✅]|[(\[](?:answered|resolved)")
TITLE = re.compile(
    r"Read more\b|(?:^|[,:] )(?:(?:[A-Z]\S*|an?|the|of|in|for|to|and) ){4,}[A-Z]\S*$"
)
ORDINALS = ("first", "second", "third", "fourth", "fifth")


@dataclass(frozen=True)
class Question:
    sentence: str
    known: KnownQuestion | None
    terms: list[str]  # whose meaning it asks for
    closed: bool


def questions_of(sections: Sequence[Section]) -> list[Question]:
    """A question is closed too if a later section names it as answered."""
    found: dict[str, Question] = {}
    listed: list[str] = []  # under the last prompt that asked for questions
    for section in sections:
        for sentence in section.sentences:
            if settled := _settled_by(plain(sentence.text), list(found), listed):
                found[settled] = replace(found[settled], closed=True)
        asked = {question.sentence: question for question in questions_in(section)}
        found |= asked
        listed = list(asked) if section.kind == "questions" else listed
    return list(found.values())


def questions_in(section: Section) -> Iterator[Question]:
    everything = [(p, n) for p in section.paragraphs for n in range(len(p.sentences))]
    following = [*(sentence.text for sentence in section.sentences[1:]), ""]
    for (paragraph, n), after in zip(everything, following, strict=False):
        sentence = paragraph.sentences[n]
        listed = n == 0 and section.kind == "questions"
        if sentence in section.pasted or not is_question(sentence.text, listed=listed):
            continue
        own = section.kind in INVITING or authorship.says_i(sentence.text)
        if not (own or _is_meant(section, paragraph, n, after)):
            continue
        text = re.sub(r"^(?:(?i:q|question|answer) ?\d*: |>+ ?)|~~", "", sentence.text)
        before = paragraph.sentences[n - 1].text if n else ""
        closed = paragraph.ticked or _is_closed(section, paragraph, sentence, after)
        yield Question(text, known_question(text, before), terms_asked_about(text), closed)


def is_question(text: str, *, listed: bool = False) -> bool:
    """`listed`: it begins an item under a prompt that asks for questions."""
    said = plain(re.sub(r", (?:which|where|when|who)\b", ",", authorship.without_passages(text)))
    if text.rstrip("\"'”’)!~✓✔✅ ").endswith("?"):
        tag = len(said.split()) < 4 and not re.match(english.QUESTION_WORD, said)  # "Isn't it?"
        return len(said.split()) > 2 and not tag and not re.fullmatch(r"is not \w+ \w+", said)
    found = re.search(english.INDIRECT, said)
    if found and not re.search(english.ONLY_A_WORD, said[found.start() :]):
        # "The model does not know which word was masked" tells of the model, not of the student.
        no_subject = not re.sub(english.NO_SUBJECT, "", said[: found.start()]).strip()
        of_anyone = re.match(f"{english.NOT_TOLD}|curious|wondering|interesting", found[0])
        return bool(authorship.says_i(text) or no_subject or of_anyone)
    if re.match(f"{english.QUESTION_WORD} .* {english.NAMED_BEFORE}", said):
        return True
    if listed and re.match(rf"(?:{english.WHAT}|{english.AUXILIARY}) \w+ \w+", said):
        return True
    unpunctuated = text[-1:].isalnum()
    clauses = [said, *map(plain, re.split(r"[,:;] ", text)[-1:] * unpunctuated)]
    return not text.endswith(":") and any(re.match(english.DIRECT, it) for it in clauses)


def _is_meant(section: Section, paragraph: Paragraph, n: int, after: str) -> bool:
    """Not a heading or a title, not rhetorical, and not the paper's own question retold."""
    texts = [sentence.text for sentence in paragraph.sentences[max(0, n - NEAR) : n + NEAR]]
    n = min(n, NEAR)
    leading = list(takewhile(lambda text: text.endswith(("?", ":")), reversed(texts[:n])))
    reply = plain(next((text for text in texts[n + 1 :] if not text.endswith("?")), ""))
    around = plain(" ".join([*leading, texts[n]])) + " " + " ".join(reply.split()[:8])
    if re.search(english.RETOLD, around) or section.kind == "retelling":
        return bool(terms_asked_about(texts[n])) and not re.search(english.RETOLD, around)
    if re.search(r"\byourself\b|\byou\b.* paper\b", plain(texts[n])):  # a prompt of no format
        return False
    if TITLE.search(texts[n]) or re.match(english.REPLY, plain(" ".join(texts[n + 1 : n + 2]))):
        return False
    leads_on = re.match(f"so {english.QUESTION_WORD}", plain(texts[n]))
    if leads_on and reply and "i" not in reply.split():
        return False
    return bool(section.prompt) or not _is_heading(paragraph, texts, after)


def _is_heading(paragraph: Paragraph, texts: Sequence[str], after: str) -> bool:
    alone = len(texts) == 1 and paragraph.marker == "none" and len(texts[0]) < 50
    answered = len(after) > 25 and not authorship.asks(after) and not authorship.says_i(after)
    return paragraph.emphasis_end >= paragraph.end or (alone and answered and texts[0][-1] == "?")


def _settled_by(said: str, questions: Sequence[str], listed: Sequence[str]) -> str | None:
    """The one that it names: by its number, or by a word that no other question has."""
    named, *rest = re.split(english.SETTLES, said)
    if not rest or re.search(english.NOT, named):
        return None
    for ordinal, question in zip(ORDINALS, listed, strict=False):
        if re.search(f"{ordinal} (?:one|question)", named):
            return question
    telling = {word for word in named.split() if len(word) > 2} - STOP_WORDS - {"how", "why", "one"}
    fitting = [question for question in questions if telling & set(plain(question).split())]
    return fitting[0] if len(fitting) == 1 else None


def _is_closed(section: Section, paragraph: Paragraph, sentence: LogSentence, after: str) -> bool:
    struck = section.text.count("~~", paragraph.start, sentence.start + 2) % 2 == 1
    same_line = after * (sentence is not paragraph.sentences[-1])
    settled = re.search(english.SETTLED, plain(f"{sentence.text} {same_line}"))
    marked = CLOSED_AFTER.match(after) or CLOSED_WITHIN.search(sentence.text)
    return bool(struck or settled or marked)
