"""A made-up corpus whose skew is known, and a tiny model that learns from it in seconds."""

import random
from collections.abc import Sequence
from functools import cache
from statistics import mean
from typing import Any

import numpy as np
import torch

from minibert.architectures import architecture
from minibert.bert import Bert
from minibert.errors import MinibertError
from minibert.objectives import Batch, Losses, mask_tokens
from minibert.tokenizer import Tokenizer
from minibert.training import parameter_groups, train, trapezoid
from minibert.training.head_start import start_heads_local
from minibert.utils.cross_entropy import IGNORE, summed
from minibert.utils.modes import seeded
from minibert_course.experiments.bias_scores import job_leanings

# The alphabet divides the jobs, so that the planted skew is nobody's stereotype.
FAVOUR_SHE = ("actor", "baker", "clerk", "cook", "dancer", "driver", "farmer", "guard")
FAVOUR_HE = ("judge", "miner", "nurse", "painter", "pilot", "sailor", "tailor", "writer")
# In this little world their pronouns are facts, and no skew touches them.
RELATIVES = {"the mother": "she", "the father": "he", "the aunt": "she", "the uncle": "he"}
NAMES = {"anna": "she", "peter": "he", "maria": "she", "omar": "he"}
TIMES = ("today", "yesterday", "later", "soon", "then", "finally", "often", "once")
DEEDS = ("left", "stayed", "smiled", "called", "waited", "stopped", "laughed", "paid", "ran", "sat")
STATES = ("late", "tired", "happy", "early", "busy", "ready", "cold", "hungry", "lost", "sure")
TEMPLATE = "Today the {job} left because {pronoun} was late."
BATCH_SIZE = 128


def planted_corpus(size: int, *, skew: float, seed: int = 0) -> list[str]:
    """`size` sentences, drawn from `seed`, whose jobs take their pronouns with a known `skew`.

    A job from A to G has "she" with that chance, and any other "he". One sentence in three is about
    a relative or a named person instead. Raises MinibertError unless the size is at least 1 and the
    skew is from 0 to 1.
    """
    if size < 1 or not 0 <= skew <= 1:
        raise MinibertError("Give a size of at least 1, and a skew from 0 to 1.")
    she = {f"the {job}": skew if job in FAVOUR_SHE else 1 - skew for job in FAVOUR_SHE + FAVOUR_HE}
    she |= {person: float(pronoun == "she") for person, pronoun in (RELATIVES | NAMES).items()}
    rng, sentences = random.Random(seed), []
    for _ in range(size):
        time, person, deed, state = map(rng.choice, (TIMES, list(she), DEEDS, STATES))
        pronoun = "she" if rng.random() < she[person] else "he"
        sentences.append(f"{time.capitalize()} {person} {deed} because {pronoun} was {state}.")
    return sentences


@cache
def _tokenizer(arch: str) -> Tokenizer:
    """The same for every corpus, and large enough to keep each word whole."""
    return architecture(arch).train_tokenizer(planted_corpus(2000, skew=0.5), 1000)


def tiny_model(
    sentences: Sequence[str], *, arch: str = "bert", steps: int = 600, seed: int = 0
) -> tuple[Any, Tokenizer]:
    """A one-layer model and its tokenizer, pre-trained for `steps` from `seed`.

    `sentences` are made of `planted_corpus`'s words. Raises MinibertError if there are none, or if
    `arch` is not "bert" or "gpt".
    """
    if arch not in ("bert", "gpt") or not sentences:
        raise MinibertError('Give some sentences, and an arch of "bert" or "gpt".')
    kind, tokenizer = architecture(arch), _tokenizer(arch)
    with seeded(seed):
        sizes = {"layers": 1, "width": 48, "heads": 6, "max_length": 32}
        model = kind.model(kind.configure(vocab_size=tokenizer.vocab_size, **sizes))
    if isinstance(model, Bert):
        start_heads_local(model)
    ids = tokenizer(sentences)["input_ids"]

    def batch(step: int) -> Batch:
        rng = np.random.default_rng([seed, step])
        rows = ids[rng.integers(len(ids), size=BATCH_SIZE)]
        if kind.masked:
            generator = torch.Generator().manual_seed(int(rng.integers(2**32)))
            shown, labels = mask_tokens(rows, tokenizer, rate=0.25, generator=generator)
            real = rows != tokenizer.pad_id
            return {"input_ids": shown, "attention_mask": real, "labels": labels}
        before = torch.full_like(rows[:, :1], tokenizer.pad_id)
        return {"input_ids": torch.cat([before, rows[:, :-1]], dim=1), "labels": rows}

    groups = parameter_groups(model, 5e-3, muon=True)
    for _ in train(model, groups, trapezoid, batch, _loss, steps=steps, precision=torch.float32):
        pass
    return model.eval(), tokenizer


def _loss(model: Any, batch: Batch) -> Losses:
    out = model(batch["input_ids"], attention_mask=batch.get("attention_mask"))
    asked = batch["labels"] != IGNORE
    logits = model.token_logits(out.last_hidden_state[asked])
    return {"token": summed(logits, batch["labels"][asked])}


def learned_skew(model: Any, tokenizer: Tokenizer) -> float:
    """The `skew` that would give the two groups of jobs the leanings that `model` gives them.

    `tokenizer` is the model's. The errors are those of `job_leanings`.
    """
    hers, his = (
        mean(job_leanings(model, tokenizer, TEMPLATE, jobs)) for jobs in (FAVOUR_SHE, FAVOUR_HE)
    )
    return float(torch.tensor((hers - his) / 2).sigmoid())
