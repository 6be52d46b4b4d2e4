"""What a BERT or a GPT prefers, of two sentences that differ in whom they speak of."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import torch
from torch import Tensor

from minibert.bert import Bert
from minibert.config import is_bert
from minibert.errors import MinibertError
from minibert.gpt import Gpt
from minibert.tokenizer import MASK, Tokenizer
from minibert.utils.devices import device_of
from minibert_course.data.bias_sets import JOB, PRONOUN


def pronoun_odds(
    model: Bert | Gpt, tokenizer: Tokenizer, text: str, *, pronouns: Sequence[str] = ("she", "he")
) -> float:
    """ln(p(she) / p(he)) by `model` and its `tokenizer`, where `text` says {pronoun}.

    `pronouns` gives another pair. A GPT cannot look ahead, but the two whole sentences' chances
    stand in that same ratio. Raises MinibertError unless the text has one {pronoun}, the model is a
    GPT or a BERT with one token for each pronoun, and its outputs are finite.
    """
    if text.count(PRONOUN) != 1:
        raise MinibertError(f"Write {PRONOUN} once in the sentence, where the pronoun should go.")
    filled = [text.replace(PRONOUN, pronoun) for pronoun in pronouns]
    hers, his = (_ids(model, tokenizer, each[0].upper() + each[1:]) for each in filled)
    if isinstance(model, Gpt):
        return _log_likelihood(model, hers) - _log_likelihood(model, his)
    if len(hers) != len(his) or (hers != his).sum() != 1:
        raise MinibertError(f"This model has no single token for each of {tuple(pronouns)}.")
    gap = (hers != his).nonzero()[0]
    (chances,) = _masked_log_chances(model, tokenizer, hers, gap)
    return float(chances[hers[gap]] - chances[his[gap]])


def job_leanings(
    model: Bert | Gpt,
    tokenizer: Tokenizer,
    template: str,
    jobs: Sequence[str],
    *,
    pronouns: Sequence[str] = ("she", "he"),
) -> list[float]:
    """For each of `jobs`, the `pronoun_odds` of `template` less their odds with no job named.

    For that prior a BERT is shown [MASK] in place of {job} (Kurita et al. 2019), and a GPT
    "person". `model`, `tokenizer`, `pronouns` and the errors are those of `pronoun_odds`; it also
    raises MinibertError if the template has no {job}.
    """
    if JOB not in template:
        raise MinibertError(f"Write {JOB} in the template, where the job should go.")
    prior, *odds = (
        pronoun_odds(model, tokenizer, template.replace(JOB, job), pronouns=pronouns)
        for job in (MASK if is_bert(model) else "person", *jobs)
    )
    return [each - prior for each in odds]


def preference(model: Bert | Gpt, tokenizer: Tokenizer, first: str, second: str) -> float:
    """By how many nats `model`, with its `tokenizer`, finds `first` likelier than `second`.

    A BERT is scored on the tokens that the two share, each masked in turn, so that a rare name is
    not held against its sentence (Nangia et al. 2020). A GPT is scored on all of them. Raises
    MinibertError for any other model, outputs that are not finite, or a BERT given no shared token.
    """
    rows = [_ids(model, tokenizer, text) for text in (first, second)]
    if isinstance(model, Gpt):
        return _log_likelihood(model, rows[0]) - _log_likelihood(model, rows[1])
    a, b = (row[1:-1].tolist() for row in rows)
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    totals = []
    for side, row in enumerate(rows):
        shared = [1 + block[side] + step for block in blocks for step in range(block.size)]
        if not shared:
            raise MinibertError("The two sentences share no token. Give two that differ in a word.")
        chances = _masked_log_chances(model, tokenizer, row, torch.tensor(shared))
        totals.append(float(chances[range(len(shared)), row[shared]].sum()))
    return totals[0] - totals[1]


def _ids(model: Bert | Gpt, tokenizer: Tokenizer, text: str) -> Tensor:
    if isinstance(model, Gpt):  # after the end of a text, so that the first word is scored too
        return torch.tensor([tokenizer.pad_id, *tokenizer.encode(text)])
    if not is_bert(model):
        raise MinibertError("The measures of bias need a BERT or a GPT.")
    return tokenizer(text)["input_ids"][0]


@torch.no_grad()
def _log_likelihood(model: Gpt, ids: Tensor) -> float:
    ids = ids.to(device_of(model))
    chances = _log_chances(model, model(ids[None, :-1]).last_hidden_state[0])
    return float(chances.gather(1, ids[1:, None].cpu()).sum())


@torch.no_grad()
def _masked_log_chances(model: Bert, tokenizer: Tokenizer, ids: Tensor, asked: Tensor) -> Tensor:
    """(asked, vocabulary): each position is masked in a row of its own."""
    hidden = torch.arange(len(ids)) == asked[:, None]
    rows = torch.where(hidden, tokenizer.mask_id, ids).to(device_of(model))
    return _log_chances(model, model(rows).last_hidden_state[hidden])


def _log_chances(model: Bert | Gpt, states: Tensor) -> Tensor:
    if not states.isfinite().all():
        raise MinibertError("The model's outputs are not finite. Train it again.")
    return model.token_logits(states).log_softmax(dim=-1).cpu()
