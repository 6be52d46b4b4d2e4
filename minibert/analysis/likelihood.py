"""How likely a model finds a text, and what can be asked of it with that alone."""

from collections.abc import Sequence

import torch

from minibert.analysis.rows import inputs_of
from minibert.bert import Bert
from minibert.devices import device_of
from minibert.gpt import Gpt
from minibert.tokenizer import Tokenizer


@torch.no_grad()
def pseudo_log_likelihood(
    model: Bert, tokenizer: Tokenizer, text: str, *, hide_rest_of_word: bool = True
) -> float:
    """The sum of ln p(token | all the others), with one token masked at a time.

    Given "un", "[MASK]", "##able", the gap is easy, so a vocabulary that cuts words into many
    pieces would win for nothing. Each piece is therefore masked together with the later pieces of
    its word (Kauf and Ivanova 2023). `hide_rest_of_word=False` is Salazar et al.'s original (2020).
    """
    inputs = inputs_of(model, tokenizer, text)
    ids, segments = inputs["input_ids"][0], inputs["token_type_ids"]
    words = torch.tensor([-1 if word is None else word for word in inputs.word_ids[0]])
    positions = torch.arange(len(ids))
    asked = positions[words >= 0]
    if len(asked) == 0:
        return 0.0
    hidden = positions == asked[:, None]  # a row for each token that is asked for
    if hide_rest_of_word:
        word = words.unique_consecutive(return_inverse=True)[1]  # each text counts its own from 0
        hidden |= (positions > asked[:, None]) & (word == word[asked, None])
    device, rows = device_of(model), torch.arange(len(asked))
    shown = torch.where(hidden, tokenizer.mask_id, ids).to(device)
    states = model(shown, token_type_ids=segments.expand_as(shown).to(device)).last_hidden_state
    return float(model.token_logits(states[rows, asked]).log_softmax(-1)[rows, ids[asked]].sum())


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
