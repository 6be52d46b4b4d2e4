"""What a task yields with no network. A score means little until it stands beside these."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import median
from typing import Any

from minibert.data.examples import SCORING, WORD, Example, Task
from minibert.tasks.metrics import score

NEARBY_WORDS = 8


def baselines(task: Task) -> dict[str, dict[str, float]]:
    """The scores on `task.test` of two methods that use no network, by name.

    "majority" ignores the text, and "bag_of_words" its order. They learn from `task.dev` too.
    """
    return {name: score(task.shape, task.test, its) for name, its in baseline_guesses(task).items()}


def baseline_guesses(task: Task) -> dict[str, list[Any]]:
    task = replace(task, train=[*task.train, *task.dev])
    guess = {"tagging": _usual_tags, "spans": _near_the_question}.get(task.shape, _linear_model)
    return {"majority": _majority(task), "bag_of_words": guess(task)}


def _commonest(labels: Iterable[Any]) -> Any:
    return Counter(sorted(labels)).most_common(1)[0][0]


def _majority(task: Task) -> list[Any]:
    """The commonest label. For spans, the passage's first words."""
    if task.shape == "tagging":
        tag = _commonest(tag for example in task.train for tag in example.label)
        return [[tag] * len(example.words) for example in task.test]
    if task.shape == "spans":
        size = _answer_size(task)
        return [" ".join(str(example.pair).split()[:size]) for example in task.test]
    return [_commonest(example.label for example in task.train)] * len(task.test)


def _usual_tags(task: Task) -> list[Any]:
    """Each word's commonest tag, and for a new word the commonest of all."""
    seen = defaultdict(list)
    for example in task.train:
        for word, tag in zip(example.words, example.label, strict=True):
            seen[word.lower()].append(tag)
    usual = {word: _commonest(tags) for word, tags in seen.items()}
    otherwise = _commonest(tag for tags in seen.values() for tag in tags)
    return [[usual.get(word.lower(), otherwise) for word in e.words] for e in task.test]


def _answer_size(task: Task) -> int:
    return round(median(len(example.label[0].text.split()) for example in task.train))


def _near_the_question(task: Task) -> list[Any]:
    """The words that are not the question's, but have most of its rarer words around them."""
    size, answers = _answer_size(task), []
    for example in task.test:
        words, asked = str(example.pair).split(), _words(example.text)
        bare = [re.sub(r"\W", "", word.lower()) for word in words]
        counts = Counter(bare)
        weights = [(word in asked) / counts[word] for word in bare]
        merits = [
            sum(weights[max(0, i - NEARBY_WORDS) : i + size + NEARBY_WORDS])
            - 3 * sum(weights[i : i + size])
            for i in range(len(words))
        ]
        answers.append(" ".join(words[merits.index(max(merits)) :][:size]))
    return answers


def _words(text: str) -> set[str]:
    return set(WORD.findall(text.lower()))


def _features(text: str, other: str | None) -> dict[str, float]:
    """Which words occur; of two texts, also in which, and what share of each is in the other."""
    first, second = _words(text), _words(other or "")
    parts = {"first": first - second, "second": second - first, "both": first & second}
    features = {f"{part} {word}": 1.0 for part, words in parts.items() for word in words}
    shares = {"first": len(first) or 1, "second": len(second) or 1}
    return features | {part: 4 * len(parts["both"]) / size for part, size in shares.items()}


def _linear_model(task: Task) -> list[Any]:
    from sklearn.feature_extraction import DictVectorizer  # slow to import
    from sklearn.linear_model import LogisticRegression, Ridge

    def rows(examples: Iterable[Example]) -> list[dict[str, float]]:
        return [_features(e.text, other) for e in examples for other in e.choices or [e.pair]]

    labels = [example.label for example in task.train]
    if task.shape == "choice":
        labels = [index == e.label for e in task.train for index in range(len(e.choices))]
    if len(set(labels)) == 1:
        return _majority(task)
    columns = DictVectorizer().fit(rows(task.train))
    model = Ridge(alpha=10) if task.shape in SCORING else LogisticRegression(max_iter=1000)
    model.fit(columns.transform(rows(task.train)), labels)
    if task.shape != "choice":
        return model.predict(columns.transform(rows(task.test))).tolist()
    merits = model.decision_function(columns.transform(rows(task.test)))
    bounds = accumulate((len(example.choices) for example in task.test), initial=0)
    return [int(merits[start:end].argmax()) for start, end in pairwise(bounds)]
