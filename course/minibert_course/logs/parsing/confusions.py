"""The terms that a student says they did not understand."""

import re
from collections.abc import Iterator

from minibert_course.logs.parsing import authorship, english
from minibert_course.logs.parsing.glossary import terms_asked_about, terms_in
from minibert_course.logs.parsing.phrases import FILLERS, plain, words
from minibert_course.logs.parsing.questions import is_question
from minibert_course.logs.parsing.sections import Section, is_placeholder

CLAUSES = re.compile(
    r"(?i);|,? \b(?:but|although|though|whereas|while|so|therefore|because)\b"
    r"|, (?:some|probably|maybe)\b|, and (?=they |it |\w+ is )"
)
POINTS_BACK = FILLERS | {"what", "means", "how", "works", "know", "either", "both", "those"}
NO_TERM = FILLERS | {"none", "nothing", "no", "important", "most", "less", "minor"}
LONGEST_ITEM = 4  # words, for something in a list of confusions to be taken as a term
REACH = 12  # words, from "I do not understand" to the last term that it can mean


def confusions_in(section: Section) -> Iterator[tuple[str, bool]]:
    """Each term, and whether the glossary has it. What it lacks is given as typed."""
    invited = bool(section.prompt and section.prompt.kind == "confusions")
    for sentence in (s for p in section.paragraphs for s in p.sentences):
        if sentence in section.pasted or re.search(english.SETTLED, plain(sentence.text)):
            continue
        text = authorship.without_passages(sentence.text)
        if asking := is_question(text):
            yield from ((term, True) for term in terms_asked_about(text))
            # "I got lost at pooling and at how it is trained" names a term before it asks.
            text = "" if text.endswith("?") else re.split(f"(?i)(?:that )?{english.WHAT}", text)[0]
        doubted = [it for part in CLAUSES.split(text) if (it := _doubted(part, invited, asking))]
        terms = [term for about in doubted for term in terms_in(about)]
        yield from ((term, True) for term in terms)
        if invited and not re.search(english.NOT_GRASPED, plain(text)):
            yield from (
                (item, False) for it in doubted for item in _listed(it) if not terms_in(item)
            )
        elif doubted and not terms and not asking:
            yield sentence.text, False


def _doubted(clause: str, invited: bool, cut_off: bool) -> str:
    """The words that name what was not understood; none if the clause says no such thing."""
    said = plain(clause)
    doubt = re.search(english.NOT_GRASPED, said)
    if invited and not cut_off and (doubt or not re.search(english.GRASPED, said)):
        return clause
    parts = re.split(english.NAMED_BEFORE, said)
    if len(parts) > 1 and not re.search(english.NOT_GRASPED, parts[0]):
        return " ".join(word for part in parts[:-1] for word in part.split()[-REACH:])
    speaks = authorship.says_i(clause) or re.search(
        r"(?i)(?:^ ?|\()(?:still )?(?:no|not|never|do|don.?t)\b", clause
    )
    if not doubt or not speaks:
        return ""
    before, after = said[: doubt.start()].split(), said[doubt.end() :].split()
    if after[:1] == ["either"] or (
        (after or not cut_off) and set(after) <= POINTS_BACK
    ):  # as in "no idea what that is"
        return " ".join(before[-REACH:])
    return re.split(r" means? (?:beyond|other than|apart)", " ".join(after[:REACH]))[0]


def _listed(text: str) -> Iterator[str]:
    for item in re.split(r"[,;]| and ", re.sub(r"\([^()]*\)", "", text)):
        item = re.split(r":| [-–—] ", item)[0].strip(" .?!>\"'“”")
        said = words(item)
        if len(said) <= LONGEST_ITEM and NO_TERM.isdisjoint(said) and not is_placeholder(item):
            yield item
