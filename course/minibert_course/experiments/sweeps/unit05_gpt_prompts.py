"""Lesson 05: the same reviews sorted zero-shot, with a prompt and without.

A frozen model has nothing to draw, so a seed picks one of three disjoint parts of the test set.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

import minibert
from minibert.tasks import open_task
from minibert.utils.devices import CPU, autocast
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.runner import Experiment, Run, mixed_precision

SMALL, GPT2 = "gpt-small", "openai-community/gpt2"
PROMPT, VERBALISER = " It is very", (" good", " bad")
PARTS, BATCH_SIZE = 3, 16


@torch.no_grad()
def log_odds(
    name: str, texts: list[str], words: Sequence[str], *, prompt: str = "", batch_size: int
) -> Tensor:
    """ln p(the first of two `words` comes next) - ln p(the second does), in a row for each text.

    The first column is for straight after the text, and the second for after the `prompt`, if any.
    """
    model, tokenizer = minibert.load(name)
    (first,), (second,) = map(tokenizer.encode, words)
    added, limit = tokenizer.encode(prompt), model.config.max_length
    rows = [torch.tensor([*tokenizer.encode(f" {text}"), *added][-limit:]) for text in texts]
    from_end = torch.tensor([len(added), 0] if prompt else [0])
    lengths, found = torch.tensor([len(row) for row in rows]), torch.zeros(len(rows), len(from_end))
    for batch in lengths.argsort().split(batch_size):
        # The causal mask hides the prompt and the padding from the text, so one pass serves both.
        states = model(pad_sequence([rows[i] for i in batch], batch_first=True)).last_hidden_state
        last = states[torch.arange(len(batch))[:, None], lengths[batch, None] - 1 - from_end]
        with autocast(CPU, torch.float32):
            logits = model.token_logits(last.float())
        found[batch] = logits[..., first] - logits[..., second]
    return found


def measure(*, seed: int, model: str, each_kind: int) -> Run:
    reviews, texts = open_task("rotten_tomatoes").test, []
    for kind in ("positive", "negative"):
        texts += [it.text for it in reviews if it.label == kind][seed % PARTS :: PARTS][:each_kind]
    favourable = torch.arange(len(texts)) < each_kind
    with mixed_precision():
        both = log_odds(model, texts, VERBALISER, prompt=PROMPT, batch_size=BATCH_SIZE)
    run: Run = {}
    for way, odds in zip(("no prompt", "prompt"), both.T, strict=True):
        hits = {
            "calibrated": (odds > odds.median()) == favourable,
            "cut at zero": (odds > 0) == favourable,
            "called favourable": odds > 0,
        }
        for name, hit in hits.items():
            run[f"{way}, {name}"] = by_fold(lambda fold: 100 * fold.float().mean(), hit)
    return run


EXPERIMENT = Experiment(
    measure=measure,
    shared={"each_kind": 280},  # the test set has 853 of each kind
    conditions={"gpt-small": {"model": SMALL}, "GPT-2": {"model": GPT2}},
    quick={"each_kind": 5},
    seeds=range(PARTS),
    fingerprint=[{"model": SMALL, "each_kind": 20}],
    checkpoints=[SMALL],
)
