"""Sorting reviews with a language model that was never tuned, to watch during pre-training."""

from collections.abc import Sequence

import torch

from minibert.gpt import Gpt
from minibert.tokenizer import Tokenizer
from minibert.utils.devices import device_of


@torch.no_grad()
def zero_shot_sentiment(
    model: Gpt, tokenizer: Tokenizer, reviews: Sequence[tuple[str, bool]]
) -> float:
    """The percentage of (text, is favourable) that a language model sorts rightly, with no tuning.

    GPT's heuristic (section 5) appends "very" and compares "positive" with "negative". Departures:
    we append "It is very" and compare "good" with "bad", words that a small corpus teaches. And a
    text counts as favourable if it is above the median, since any model leans to one of the words.
    """
    good, bad = (tokenizer.encode(word)[0] for word in (" good", " bad"))
    leanings = []
    for text, _ in reviews:
        ids = tokenizer.encode(f" {text} It is very")[-model.config.max_length :]
        state = model(torch.tensor([ids], device=device_of(model))).last_hidden_state[0, -1]
        logits = model.token_logits(state)
        leanings.append(logits[good] - logits[bad])
    leaning = torch.stack(leanings).cpu()
    favourable = torch.tensor([label for _, label in reviews])
    return 100 * float(((leaning > leaning.median()) == favourable).float().mean())
