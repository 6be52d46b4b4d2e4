"""Lesson 05: sorting reviews by which word a language model expects next, with no tuning."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

import minibert
from minibert.tasks import open_task
from minibert_course.experiments.runner import Experiment, Run

SMALL, GPT2 = "gpt-small", "openai-community/gpt2"
BATCH_SIZE = 10


@torch.no_grad()
def leanings(name: str, texts: list[str], words: list[str]) -> Tensor:
    """For each text, ln p(the first of two words comes next) - ln p(the second does)."""
    model, tokenizer = minibert.load(name)
    (first,), (second,) = map(tokenizer.encode, words)
    rows = [torch.tensor(tokenizer.encode(text)[-model.config.max_length :]) for text in texts]
    lengths, found = torch.tensor([len(row) for row in rows]), torch.zeros(len(rows))
    for batch in lengths.argsort().split(BATCH_SIZE):
        # Padding comes after a text, where the causal mask already hides it.
        states = model(pad_sequence([rows[i] for i in batch], batch_first=True)).last_hidden_state
        logits = model.token_logits(states[torch.arange(len(batch)), lengths[batch] - 1])
        found[batch] = logits[:, first] - logits[:, second]
    return found


def measure(*, seed: int, model: str, cue: str, words: list[str], each_kind: int) -> Run:
    reviews, rng = open_task("rotten_tomatoes").test, np.random.default_rng(seed)
    texts = []
    for kind in ("positive", "negative"):
        of_kind = [review.text for review in reviews if review.label == kind]
        texts += [f" {of_kind[i]}{cue}" for i in rng.permutation(len(of_kind))[:each_kind]]
    leaning, favourable = leanings(model, texts, words), torch.arange(len(texts)) < each_kind
    shares = {
        "accuracy": (leaning > leaning.median()) == favourable,
        "accuracy, cut at zero": (leaning > 0) == favourable,
        "called favourable": leaning > 0,
    }
    return {name: 100 * int(hits.sum()) / len(hits) for name, hits in shares.items()}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"model": GPT2, "cue": " It is very", "words": [" good", " bad"], "each_kind": 100},
    conditions={
        "gpt-small, no cue": {"model": SMALL, "cue": ""},
        "gpt-small, our cue": {"model": SMALL},
        "GPT-2, no cue": {"cue": ""},
        "GPT-2, our cue": {},
        "GPT-2, the paper's cue": {"cue": " very", "words": [" positive", " negative"]},
    },
    quick={"each_kind": 5},
    fingerprint=[{"model": SMALL, "cue": cue, "each_kind": 40} for cue in ("", " It is very")],
    checkpoints=[SMALL],
)
