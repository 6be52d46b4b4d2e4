"""The terms that a student says they did not understand."""

import re
from collections.abc import Iterator

from minibert_course.logs.parsing import authorship, english
from minibert_course.logs.parsing.glossary import terms_asked_about, terms_in
from minibert_course.logs.parsing.phrases import STOP_WORDS, plain, words
from minibert_course.logs.parsing.questions import is_question
from minibert_course.logs.parsing.sections import Section, is_placeholder

CLAUSES = re.compile(
    r"(?i);|,? \b(?:but|although|though|whereas|while|so|therefore|because)\b"
    r"|, (?:some|probably|maybe)\b|, and (?=they |it |\w+ is )"
)
IMPLIED_I = re.compile(r"(?i)(?:^ ?|\()(?:still )?(?:no|not|never|do|don.?t)\b")
POINTS_BACK = STOP_WORDS | {"what", "means", "how", "works", "know", "either", "both", "those"}
NO_TERM = STOP_WORDS | {"none", "nothing", "no", "important", "most", "less", "minor"}
LONGEST_ITEM = 4  # words, for something in a list of confusions to be taken as a term
REACH = 12  # words, from "I do not understand" to the last term that it can mean


def confusions_in(section: Section) -> Iterator[tuple[str, bool]]:
    """Each term, and whether the glossary has it. What it lacks is given as typed."""
    invited = section.kind == "confusions"
    for sentence in section.sentences:
        if sentence in section.pasted or re.search(english.SETTLED, plain(sentence.text)):
            continue
        text = authorship.without_passages(sentence.text)
        if asking := is_question(text):
            yield from ((term, True) for term in terms_asked_about(text))
            # "I got lost at pooling and at how it is trained" names a term before it asks.
            text = "" if text.endswith("?") else re.split(f"(?i)(?:that )?{english.WHAT}", text)[0]
        unclear = [
            it for part in CLAUSES.split(text) if (it := _unclear_part(part, invited, asking))
        ]
        terms = [term for about in unclear for term in terms_in(about)]
        yield from ((term, True) for term in terms)
        if invited and not re.search(english.NOT_GRASPED, plain(text)):
            items = (item for about in unclear for item in _listed(about))
            yield from ((item, False) for item in items if not terms_in(item))
        elif unclear and not terms and not asking:
            yield sentence.text, False


def _unclear_part(clause: str, invited: bool, cut_off: bool) -> str:
    """The words that name what was not understood; none if the clause says no such thing."""
    said = plain(clause)
    confusion = re.search(english.NOT_GRASPED, said)
    if invited and not cut_off and (confusion or not re.search(english.GRASPED, said)):
        return clause
    parts = re.split(english.NAMED_BEFORE, said)
    if len(parts) > 1 and not re.search(english.NOT_GRASPED, parts[0]):
        return " ".join(word for part in parts[:-1] for word in part.split()[-REACH:])
    if not confusion or not (authorship.says_i(clause) or IMPLIED_I.search(clause)):
        return ""
    before, after = said[: confusion.start()].split(), said[confusion.end() :].split()
    points_back = (after or not cut_off) and set(after) <= POINTS_BACK  # "no idea what that is"
    if points_back or after[:1] == ["either"]:
        return " ".join(before[-REACH:])
    return re.split(r" means? (?:beyond|other than|apart)", " ".join(after[:REACH]))[0]


def _listed(text: str) -> Iterator[str]:
    for item in re.split(r"[,;]| and ", re.sub(r"\([^()]*\)", "", text)):
        item = re.split(r":| [-–—] ", item)[0].strip(" .?!>\"'“”")
        said = words(item)
        if len(said) <= LONGEST_ITEM and NO_TERM.isdisjoint(said) and not is_placeholder(item):
            yield item
