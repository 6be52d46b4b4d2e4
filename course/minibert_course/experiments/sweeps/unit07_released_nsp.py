"""Lesson 07: does a released NSP head know what comes next, or only what is on the same topic?

Each question is a held-out sentence and two candidates: the next sentence, and a rival from another
document or from the same one, 2 to 5 sentences away. The higher score wins. Nothing is trained.
The seeds share out the sentences. Their number was set by a pilot of 480, which was too few.
"""

import numpy as np
import torch

import minibert
from minibert.objectives import IS_NEXT
from minibert.tasks import Example, Task, task_model
from minibert.training import Corpus
from minibert.utils.devices import CPU, autocast
from minibert_course.data.stand_ins import model_or_stand_in
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.next_sentence import topic_vectors
from minibert_course.experiments.runner import Experiment, Run, mixed_precision

SEEDS = 3
SHORTEST, LONGEST = 8, 36  # tokens in a sentence
DISTANCES = (-5, -4, -3, -2, 2, 3, 4, 5)
RIVALS = {"other document": 1, "same document": 2}  # their places among the candidates


def questions(corpus: Corpus, count: int, seed: int) -> list[list[list[int]]]:
    """Each is four sentences as token ids: A, the next one, and the two rivals."""
    text, rng = corpus.held_out, np.random.default_rng(seed)
    bounds = np.union1d(text.joints, text.document_bounds)
    document = text.document_bounds.searchsorted(bounds[:-1], side="right")
    fits = np.flatnonzero((np.diff(bounds) >= SHORTEST) & (np.diff(bounds) <= LONGEST))
    found = []
    for first in rng.permutation(fits[seed % SEEDS :: SEEDS]):
        own, others = (fits[(document[fits] == document[first]) == it] for it in (True, False))
        near = own[np.isin(own - first, DISTANCES)]
        if first + 1 in own and len(near):
            chosen = (first, first + 1, rng.choice(others), rng.choice(near))
            found.append([text.tokens[bounds[i] : bounds[i + 1]].tolist() for i in chosen])
        if len(found) == count:
            break
    return found


@torch.no_grad()
def head_scores(name: str, pairs: list[Example]) -> list[float]:
    bert, tokenizer = minibert.load(name)
    task = Task(name="pairs", shape="similarity", train=pairs, test=pairs)
    reader = task_model(bert, tokenizer, task)
    scores: dict[int, float] = {}
    rows = [reader.items(pair)[0].rows[0] for pair in pairs]
    with mixed_precision():
        for some in torch.tensor([len(row.ids) for row in rows]).argsort(stable=True).split(16):
            states = bert(**reader.layout.batch([rows[i] for i in some])).last_hidden_state
            with autocast(CPU, torch.float32):  # in 16 bits, confident scores would tie
                logits = bert.next_sentence_logits(states.float()).log_softmax(dim=-1)
            odds = logits[:, IS_NEXT] - logits[:, 1 - IS_NEXT]
            scores |= dict(zip(some.tolist(), odds.tolist(), strict=True))
    return [scores[index] for index in range(len(rows))]


def measure(*, seed: int, model: str, count: int, documents: int | None) -> Run:
    corpus, model = corpus_of("bert", 4096, documents), model_or_stand_in(model)
    pairs = [(a, b) for a, *candidates in questions(corpus, count, seed) for b in candidates]
    decode, topics = corpus.tokenizer.decode, topic_vectors(corpus)
    texts = [Example(text=decode(a), pair=decode(b), label=0.0) for a, b in pairs]
    rarity = -np.log((1 + np.bincount(corpus.sample, minlength=len(topics))) / len(corpus.sample))
    judges = {
        "NSP head": head_scores(model, texts),
        "topics": [
            float(torch.cosine_similarity(topics[a].sum(0), topics[b].sum(0), dim=0))
            for a, b in pairs
        ],
        "shared words": [np.square(rarity[sorted({*a} & {*b})]).sum() / len(b) for a, b in pairs],
    }
    scores: Run = {"model": model}
    for judge, said in judges.items():
        by_candidate = np.reshape(said, (-1, 3)).T
        for rival, place in RIVALS.items():
            right = 50 + 50 * np.sign(by_candidate[0] - by_candidate[place])  # a tie is half right
            scores[f"{judge}, {rival}"] = by_fold(np.mean, right.tolist())
    return scores


EXPERIMENT = Experiment(
    measure=measure,
    shared={"count": 540, "documents": None},
    conditions={"bert-base": {"model": "google-bert/bert-base-uncased"}},
    quick={"model": "bert-small", "count": 4, "documents": QUICK_DOCUMENTS},
    seeds=range(SEEDS),
    checkpoints=["bert-small"],
)
