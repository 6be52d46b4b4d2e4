"""Who wrote a sentence: the instructor, the student, or the paper."""

import re
from functools import lru_cache

from minibert_course.logs.parsing import english
from minibert_course.logs.parsing.layout import LogSentence, Paragraph
from minibert_course.logs.parsing.phrases import plain

QUOTATION = re.compile(r"(?<!\w)[\"“](?=\S)[^\"“”]{1,2000}[\"”]")
SHORTEST_PASSAGE = 40  # characters; less between quotation marks is a term or an example
BROKEN_WORD = re.compile(r"[a-z]-[^\S\n]*\n[\s>]*[a-z]")


def says_i(text: str) -> bool:
    own = QUOTATION.sub("", text)
    return bool(re.search(r"\b(?:[Ii](?![.)\w-])|[Ii]m|[Ii]dk|[Mm]y|me)(?=[\s'’,.?]|$)", own))


def says_you(text: str) -> bool:
    return bool(re.search(r"\b(?:you|your|yourself)\b", plain(text)))


def orders(text: str) -> bool:
    """As "Tell me what you think" does, and "Read it twice, I am lost" does not."""
    starts = [text, *[text.partition(", ")[2]] * bool(re.match(english.LEAD_IN, plain(text)))]
    begins = any(re.match(english.ORDER, plain(start)) for start in starts)
    return begins and (says_you(text) or not re.search(r"\bI\b", text))


@lru_cache(maxsize=4096)
def instructs(text: str) -> bool:
    addressed = "your" in plain(text) or (says_you(text) and (asks(text) or text.endswith(":")))
    about_the_answer = re.search(english.ABOUT_THE_ANSWER, plain(text))
    return orders(text) or (not says_i(text) and bool(addressed or about_the_answer))


def asks(text: str) -> bool:
    opens = re.match(english.QUESTION_WORD, plain(text)) and not text.endswith(".")
    return bool(opens) or text.rstrip("\"'”’):").endswith("?")


def without_passages(text: str) -> str:
    return QUOTATION.sub(lambda found: found[0] * (len(found[0]) < SHORTEST_PASSAGE), text)


def pasted(paragraphs: list[Paragraph], text: str) -> set[LogSentence]:
    """What stands between quotation marks, reads like a paper, or is broken as a PDF is."""
    passages = [q.span() for q in QUOTATION.finditer(text) if len(q[0]) >= SHORTEST_PASSAGE]
    found = set()
    for paragraph in paragraphs:
        theirs, begun = _is_copied(paragraph, text), False
        for sentence in paragraph.sentences:
            opens = next((a for a, b in passages if a < sentence.end <= b + 1), None)
            if says_i(without_passages(text[sentence.start : opens or sentence.end])):
                theirs = theirs and not begun  # a remark after the passage ends it
            elif theirs or opens is not None:
                found.add(sentence)
                begun = True
    return found


def _is_copied(paragraph: Paragraph, text: str) -> bool:
    typed, first = without_passages(text[paragraph.start : paragraph.end]), paragraph.sentences[0]
    broken = BROKEN_WORD.search(typed) and len(typed.split()) > 20
    impersonal = not (says_i(typed) or asks(first.text) or instructs(first.text))
    authors = re.search(english.AUTHORS, plain(without_passages(paragraph.text)))
    return bool(authors or (broken and impersonal))
