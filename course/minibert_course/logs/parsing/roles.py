"""What a sentence does in a log: set a task, answer one, ask, or only fill the space.

Linear classifiers on words, which learn from roles.toml. They need no encoder, and so read a
notebook alike on every computer.
"""

import re
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from minibert_course.logs.cards import Cards, read_readings

# Words, the marks that show a stance, and 0 for a whole number.
TOKEN = re.compile(r"[^\W\d_]+|[0?:%<\[({]|___|\.\.\.")
UNKNOWN_IDF = 5
# The sentences of examples.toml's other topics are statements too.
NOT_STATEMENTS = ("other", "questions", "confusions", "figures", "asks")


def score(sentence: str, *roles: str) -> float:
    """About 1 if it has one of these roles, about -1 if not, and 0 if no word of it is known."""
    columns, values = _vector(sentence)
    return float(values @ _weights(roles)[columns])


def examples(file: str = "examples.toml") -> dict[str, list[str]]:
    """Sentences by their topic, or by their role."""
    return read_readings(file, dict[str, list[str]])


def _features(sentence: str) -> set[str]:
    spelled_out = re.sub(r"n['’]t\b", " not", sentence.lower())
    words = TOKEN.findall(re.sub(r"\d+", "0", re.sub(r"\d+\.\d+", " decimal ", spelled_out)))
    return {*words, *map(" ".join, pairwise(["^", *words, "$"]))}


@lru_cache(maxsize=4096)
def _vector(sentence: str) -> tuple[list[int], np.ndarray]:
    """TF-IDF. Unknown words count in the length, so they weaken what the known ones show."""
    features, (words, _, _) = _features(sentence), _examples()
    columns = sorted(words.vocabulary_[it] for it in features if it in words.vocabulary_)
    values, unknown = words.idf_[columns], len(features) - len(columns)
    return columns, values / np.sqrt(values @ values + unknown * UNKNOWN_IDF**2)


@cache
def _examples() -> tuple[Any, Any, list[str]]:
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    topics = {name: its for name, its in examples().items() if name not in NOT_STATEMENTS}
    cues = [cue for it in Cards().formats().values() for p in it.prompts for cue in p.wordings]
    known = [
        *topics.items(),
        *examples("roles.toml").items(),
        ("prompt", [it for it in cues if it.count(" ") > 3]),
    ]
    words = TfidfVectorizer(analyzer=_features)
    counts = words.fit_transform(sentence for _, its in known for sentence in its)
    return words, counts, [role for role, its in known for _ in its]


@cache
def _weights(roles: tuple[str, ...]) -> np.ndarray:
    from sklearn.svm import LinearSVC

    _, counts, labels = _examples()
    model = LinearSVC(C=0.7, fit_intercept=False, random_state=0)
    return model.fit(counts, np.isin(labels, roles)).coef_[0]
