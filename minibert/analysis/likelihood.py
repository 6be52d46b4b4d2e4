"""How likely a masked language model finds a text."""

from typing import Any

import torch

from minibert.analysis.rows import inputs_of
from minibert.tokenizer import Tokenizer
from minibert.utils.devices import device_of


@torch.no_grad()
def pseudo_log_likelihood(
    model: Any, tokenizer: Tokenizer, text: str, *, hide_rest_of_word: bool = True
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
