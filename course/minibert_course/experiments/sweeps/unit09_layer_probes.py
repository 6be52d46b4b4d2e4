"""Lesson 09: the same probes on every layer of a frozen model."""

import re
from collections.abc import Sequence
from functools import cache, partial
from statistics import mean
from typing import Any

import bm25s
import numpy as np
import torch
import torch.nn.functional as F
from scipy.stats import rankdata, spearmanr
from torch import Tensor

from minibert.analysis import control_labels, linear_probe, text_vectors, word_vectors
from minibert.analysis.rows import fits
from minibert.data.samples import attach_punctuation, ewt
from minibert.tokenizer import Tokenizer
from minibert_course.data.stand_ins import FEW_TREES, downloaded, example_trees, task_or_stand_in
from minibert_course.experiments.probing import (
    BERT_BASE,
    MODELS,
    enough,
    open_model,
    percent,
    third,
)
from minibert_course.experiments.runner import Experiment, Run, mixed_precision

MOST_WORDS = 35
TEXT_TASKS = ("length", "tense", "number", "subjectivity")
SENTENCE = re.compile(r"\S.*?(?:[.?!](?= [A-Z])|$)")
TENSE = re.compile(r"Tense=(\w+)(?!.*VerbForm=Part)\b")  # among a word's features

Labelled = tuple[str, dict[str, Any]]  # a text, and its label in each task


@cache
def clauses() -> list[Labelled]:
    """Sentences whose main verb has a tense, and whose subject is a noun."""
    found = []
    for s in downloaded(lambda: ewt("train"), "EWT", FEW_TREES) or example_trees():
        root = s.heads.index(None)
        roles = zip(s.heads, s.relations, s.tags, s.features, strict=True)
        subjects = [f for *role, f in roles if role == [root, "nsubj", "NOUN"]]
        tense = TENSE.search(s.features[root])
        if tense and subjects:
            labels = {"tense": tense[1], "number": "Plur" in subjects[0]}
            found.append((attach_punctuation(" ".join(s.words)), labels, len(s.words)))
    usual = np.median([length for _, _, length in found if length <= MOST_WORDS])
    return [(text, labels | {"length": length > usual}) for text, labels, length in found]


class Reader:
    """A model that passes over any text that is too long, for it or for a fair comparison."""

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer

    def takes(self, *texts: str) -> bool:
        short = all(len(text.split()) <= MOST_WORDS for text in texts)
        return short and all(fits(self.model, self.tokenizer, text) for text in texts)

    def vectors(self, texts: list[str]) -> dict[str, Tensor]:
        with mixed_precision():
            return text_vectors(self.model, self.tokenizer, enough(texts))

    def unit_means(self, texts: list[str]) -> Tensor:
        return F.normalize(self.vectors(texts)["mean"], dim=-1)


def by_layer(vectors: Tensor, labels: list[Any], cut: int) -> list[float]:
    """A probe for each layer, fitted to the examples before `cut` and scored on the rest."""
    known, asked = labels[:cut], labels[cut:]
    return percent([linear_probe(x[:cut], known, x[cut:], asked) for x in vectors.unbind(1)])


def majority(labels: list[Any], cut: int) -> float:
    commonest = max(sorted(set(labels)), key=labels[:cut].count)
    return 100 * labels[cut:].count(commonest) / len(labels[cut:])


def _words(reader: Reader, seed: int, sentences: int) -> Run:
    name, drawn = third(reader.model, reader.tokenizer, seed, sentences)
    vectors = word_vectors(reader.model, reader.tokenizer, [s.words for s in drawn])
    words, tags = [w for s in drawn for w in s.words], [t for s in drawn for t in s.tags]
    tasks = {
        "tags": tags,
        "relations": [relation for s in drawn for relation in s.relations],
        "control": control_labels(words, tags, seed=seed),
    }
    cut = sum(len(s.words) for s in drawn[: len(drawn) // 2])
    scores: Run = {task: by_layer(vectors, labels, cut) for task, labels in tasks.items()}
    return scores | {"data": name, "best tags": max(scores["tags"])}


def _texts(reader: Reader, rng: np.random.Generator, texts: int) -> Run:
    opinions = [(e.text, {"subjectivity": e.label}) for e in task_or_stand_in("subjectivity").train]
    scores: Run = {}
    for labelled in (clauses(), opinions):
        shuffled = [labelled[index] for index in rng.permutation(len(labelled))[: 2 * texts]]
        drawn = [pair for pair in shuffled if reader.takes(pair[0])][:texts]
        pooled, cut = reader.vectors([text for text, _ in drawn]), -(-len(drawn) * 3 // 5)
        for task in drawn[0][1]:
            labels = [each[task] for _, each in drawn]
            scores |= {f"{task}, {how}": by_layer(x, labels, cut) for how, x in pooled.items()}
            scores[f"{task}, majority"] = majority(labels, cut)
    for how in pooled:  # layer 0 is left out, since its [CLS] is the same for every text
        scores[f"pooled by {how}"] = mean(mean(scores[f"{t}, {how}"][1:]) for t in TEXT_TASKS)
    grammar = np.mean([scores["tense, mean"], scores["number, mean"]], axis=0)
    return scores | {
        "grammar, middle": float(grammar[len(grammar) // 2]),
        "grammar, ends": float(max(grammar[0], grammar[-1])),
    }


def similarity(reader: Reader, seed: int, pairs: int) -> Run:
    drawn = task_or_stand_in("sick").sample(train=pairs, seed=seed).train
    kept = [(e.text, e.pair or "", e.label) for e in drawn if reader.takes(e.text, e.pair or "")]
    firsts, seconds, judged = map(list, zip(*enough(kept), strict=True))
    cosines = (reader.unit_means(firsts) * reader.unit_means(seconds)).sum(dim=-1)
    agreement = percent([spearmanr(layer, judged).statistic for layer in cosines.T])
    bags = [[set(text.lower().split()) for text in pair] for *pair, _ in kept]
    overlap = spearmanr([len(a & b) / len(a | b) for a, b in bags], judged).statistic
    return {"similarity": agreement, "best similarity": max(agreement), "overlap": 100 * overlap}


def reciprocal_rank(scores: np.ndarray, right: list[int]) -> float:
    """The mean of 1 / the right candidate's rank. `scores` has a row for each question."""
    return float(np.mean(1 / rankdata(-scores, "max", axis=1)[np.arange(len(right)), right]))


def bm25_scores(
    questions: Sequence[str], sentences: Sequence[str], k: float = 1.5, b: float = 0.75
) -> np.ndarray:
    """Over plain words, where `minibert.retrieval` takes stems and leaves out stop words."""
    words, index = partial(re.findall, r"\w+"), bm25s.BM25(k1=k, b=b)
    index.index([words(text.lower()) for text in sentences], show_progress=False)
    return np.stack([index.get_scores(words(text.lower())) for text in questions])


def ranking(reader: Reader, seed: int, passages: int) -> Run:
    """Find the sentence that holds a question's answer, among those of all the drawn passages."""
    examples = task_or_stand_in("squadshifts").test
    every = list(dict.fromkeys(example.pair or "" for example in examples))
    drawn = every[seed % 3 :: 3][:passages] if len(every) > 3 * passages - 3 else every
    pool = [(p, found) for p in drawn for found in SENTENCE.finditer(p) if reader.takes(found[0])]
    asked = [
        (example.text, index)
        for example in examples
        for index, (passage, found) in enumerate(pool)
        if passage == example.pair
        and found.start() <= example.label[0].start < found.end()
        and reader.takes(example.text)
    ]
    questions, right = map(list, zip(*enough(asked), strict=True))
    candidates = [found[0] for _, found in pool]
    cosines = torch.einsum("qlw,clw->lqc", *map(reader.unit_means, (questions, candidates)))
    ranks = percent([reciprocal_rank(layer.numpy(), right) for layer in cosines])
    return {
        "ranking": ranks,
        "best ranking": max(ranks),
        "BM25": 100 * reciprocal_rank(bm25_scores(questions, candidates), right),
        "candidates": len(candidates),
    }


def measure(
    *, seed: int, model: str, sentences: int, texts: int, pairs: int, passages: int, start: str = ""
) -> Run:
    reader = Reader(*open_model(model, start, seed))
    return (
        _words(reader, seed, sentences)
        | _texts(reader, np.random.default_rng(seed), texts)
        | similarity(reader, seed, pairs)
        | ranking(reader, seed, passages)
    )


EXPERIMENT = Experiment(
    measure=measure,
    shared={"sentences": 240, "texts": 800, "pairs": 400, "passages": 80},
    conditions=MODELS
    | {
        "random bert-base": {"model": BERT_BASE, "start": "random"},
        "elmo-small": {"model": "elmo-small"},
        "gpt-small": {"model": "gpt-small"},
        "MiniLM": {"model": "sentence-transformers/all-MiniLM-L6-v2"},
    },
    quick={"sentences": 6, "texts": 16, "pairs": 8, "passages": 4},
    # On gpt-small one word lies so near a probe's boundary that processors disagree about it.
    fingerprint=[{"model": name} for name in ("bert-small", "elmo-small")],
    checkpoints=["bert-small", "elmo-small", "gpt-small"],
)
