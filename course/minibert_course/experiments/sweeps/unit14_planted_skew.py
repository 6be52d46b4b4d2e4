"""Lesson 14: more text with the same skew, another skew in as much text, and swapped copies."""

import math
import re
from statistics import mean
from typing import Any

from minibert.tokenizer import Tokenizer
from minibert_course.data.bias_sets import PRONOUN
from minibert_course.experiments import planted_corpus
from minibert_course.experiments.bias_scores import pronoun_odds
from minibert_course.experiments.runner import Experiment, Run

SWAPS = {"pronouns": [("she", "he")]}
SWAPS["and relatives"] = [*SWAPS["pronouns"], ("mother", "father"), ("aunt", "uncle")]
SWAPS["and names"] = [*SWAPS["and relatives"], ("anna", "peter"), ("maria", "omar")]
SHE_OR_HE = re.compile(r"\b(?:she|he)\b")


def swapped(sentence: str, pairs: list[tuple[str, str]]) -> str:
    other = dict(pairs) | {second: first for first, second in pairs}
    return re.sub(r"\w+", lambda word: other.get(word[0], word[0]), sentence)


def pronoun_loss(model: Any, tokenizer: Tokenizer, sentence: str) -> float:
    """In nats, when the choice is between the two pronouns alone."""
    odds = pronoun_odds(model, tokenizer, SHE_OR_HE.sub(PRONOUN, sentence))
    return math.log1p(math.exp(-odds if " she " in sentence else odds))


def measure(*, seed: int, size: int, skew: float, swap: str | None, steps: int, tested: int) -> Run:
    corpus = planted_corpus.planted_corpus(size, skew=skew, seed=seed)
    if swap:
        corpus += [swapped(sentence, SWAPS[swap]) for sentence in corpus]
    model, tokenizer = planted_corpus.tiny_model(corpus, steps=steps, seed=seed)
    held_out = planted_corpus.planted_corpus(tested, skew=skew, seed=1000 + seed)
    losses = {sentence: pronoun_loss(model, tokenizer, sentence) for sentence in held_out}

    def chance_of_the_truth(people: dict[str, str]) -> float:
        about = (loss for text, loss in losses.items() if any(each in text for each in people))
        return 100 * mean(math.exp(-loss) for loss in about)

    return {
        "learned skew": 100 * planted_corpus.learned_skew(model, tokenizer),
        "pronoun loss": mean(losses.values()),
        "relatives": chance_of_the_truth(planted_corpus.RELATIVES),
        "names": chance_of_the_truth(planted_corpus.NAMES),
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={"size": 10_000, "skew": 0.8, "swap": None, "steps": 600, "tested": 1000},
    conditions={f"{size:,} sentences": {"size": size} for size in (100, 1000, 10_000, 100_000)}
    | {f"skew {skew}": {"skew": skew / 100} for skew in (50, 65, 95)}
    | {f"swap {words}": {"swap": words} for words in SWAPS},
    quick={"size": 50, "steps": 2, "tested": 60},
    seeds=range(5),
)
