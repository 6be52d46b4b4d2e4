"""Whether a log seems to be about another paper than the one that it was set for."""

from functools import cache
from typing import Any

from minibert_course.logs.cards import Card, Cards
from minibert_course.logs.parsed_log import ParsedLog
from minibert_course.logs.parsing.english import is_english
from minibert_course.logs.search import listed_questions

SHORTEST_JUDGED, OWN_PAPER_SHARE, ANY_PAPER = 300, 0.55, 0.12  # characters; cosines
LATER = ("15_modern", "16_retrieval")


def other_paper(reading: ParsedLog) -> str:
    """Says so if a log's words fit its card badly. Marks hang on this, so it uses no encoder."""
    text = " ".join(dict.fromkeys(it.text for section in reading.searched for it in section.own))
    if not reading.log or len(text) < SHORTEST_JUDGED or not is_english(text):
        return ""
    cards, words, profiles = _card_profiles(reading.log.cards)
    alike = (profiles @ words.transform([text]).T).toarray()[:, 0]
    if alike[: len(reading.log.cards)].max() >= OWN_PAPER_SHARE * max(alike.max(), ANY_PAPER):
        return ""
    likeliest = f"“{cards[alike.argmax()].title}”" if alike.max() > ANY_PAPER else "another paper"
    return f"It seems to be about {likeliest}, and not about “{cards[0].title}”."


@cache
def _card_profiles(own: tuple[Card, ...]) -> tuple[list[Card], Any, Any]:
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    # As rivals, BERT's successors would make the words that mark its own paper seem common.
    rivals = [c for c in Cards().cards().values() if all(it.unit not in LATER for it in c.claims)]
    cards, asked = list(dict.fromkeys([*own, *rivals])), listed_questions()
    texts = [
        f"{card!r} {[asked.get(unit) for unit in {it.unit for it in card.claims}]}"
        for card in cards
    ]
    words = TfidfVectorizer(sublinear_tf=True, stop_words="english", max_df=0.6)
    return cards, words, words.fit_transform(texts)
