"""Lesson 15's model and batches: the paper's BERT, with a switch for each change since."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from minibert.attention import causal_mask
from minibert.bert import Bert
from minibert.config import BertConfig, ModernBertConfig
from minibert.data.tokenized import TokenizedText
from minibert.encoder import ModelOutput
from minibert.modernbert import GatedFeedForward, RotaryAttention, same_text
from minibert.objectives import (
    IGNORE,
    IS_NEXT,
    MASK_RATE,
    NOT_NEXT,
    Batch,
    Losses,
    masked_batch,
    masked_token_loss,
)
from minibert.packing import Text, packed_rows, sentences_and_pairs
from minibert.tokenizer import CLS
from minibert.training import Corpus
from minibert.utils.cross_entropy import summed
from minibert.utils.devices import CPU

ROWS, LENGTH, LAYERS, HEADS = 16, 64, 3, 2
WINDOW, BASE = 8, 10_000.0
PAPERS_WIDTH, PAPERS_SPREAD = 768, 0.02


@dataclass(frozen=True, kw_only=True)
class Changes:
    """As they stand, the paper's BERT."""

    nsp: bool = True
    mask_rate: float = MASK_RATE
    pre_norm: bool = False
    rotary: bool = False
    gated: bool = False
    local: bool = False
    packed: bool = False
    muon: bool = False


class LadderBert(Bert):
    def __init__(self, changes: Changes, *, vocab_size: int, width: int) -> None:
        sizes: dict[str, Any] = {"layers": LAYERS, "width": width, "heads": HEADS}
        sizes |= {"vocab_size": vocab_size, "max_length": 2 * LENGTH}
        super().__init__(BertConfig(pre_norm=changes.pre_norm, **sizes))
        self.changes = changes
        # A gated layer has three matrices, so at two thirds of the size it has as many weights.
        modern = ModernBertConfig(ffn_width=8 * width // 3, **sizes)
        for block in self.encoder.blocks:
            if changes.rotary:
                block.attention = RotaryAttention(modern, BASE)
            if changes.gated:
                block.feed_forward = GatedFeedForward(modern)
        for matrix in (p for p in self.parameters() if p.dim() > 1):
            # The paper's 0.02 suits its hidden size. This gives ours signals as large.
            nn.init.normal_(matrix, std=PAPERS_SPREAD * (PAPERS_WIDTH / width) ** 0.5)
        if changes.rotary:
            nn.init.zeros_(self.embeddings.position.weight).requires_grad_(False)

    def forward(  # type: ignore[override]
        self,
        input_ids: Tensor,
        *,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        is_causal: Tensor | None = None,
    ) -> ModelOutput:
        """The rows for which `is_causal` see nothing to their right."""
        positions, whole = torch.arange(input_ids.size(1)), same_text(attention_mask)
        if is_causal is not None:
            whole = whole & (causal_mask(len(positions)) | ~is_causal.view(-1, 1, 1, 1))
        near = whole & ((positions - positions[:, None]).abs() <= WINDOW // 2)
        x = self.embeddings(input_ids, token_type_ids * self.changes.nsp)
        for index, block in enumerate(self.encoder.blocks):
            x = block(x, mask=near if self.changes.local and index else whole)
        return ModelOutput((self.encoder.final_norm(x),))

    def states(self, batch: Batch) -> Tensor:
        names = {"input_ids", "attention_mask", "token_type_ids", "is_causal"} & batch.keys()
        return self(**{name: batch[name] for name in names}).last_hidden_state


def rows_of(text: TokenizedText, corpus: Corpus, changes: Changes, rng: Any) -> Batch:
    """Every rung reads one kind of text: a sentence, or two. For NSP half the Bs are swapped."""
    answers = []

    def texts() -> Iterator[Text]:
        for first, *second in sentences_and_pairs(text, 1, rng):
            swapped = changes.nsp and bool(second) and rng.random() < 0.5
            answers.append(NOT_NEXT if swapped else IS_NEXT)
            yield (first, *(next(sentences_and_pairs(text, 1, rng))[:1] if swapped else second))

    rows = packed_rows(texts(), corpus.tokenizer, ROWS, LENGTH)
    ids, numbers, segments = rows.values()
    labels = torch.full_like(ids, IGNORE)
    labels[ids == corpus.tokenizer.id(CLS)] = torch.tensor(answers)
    has_b = (same_text(numbers)[:, 0] & (segments[:, None] == 1)).any(dim=-1)
    kept = numbers == 1 if not changes.packed else numbers > 0
    rows = {name: values * kept for name, values in rows.items()}
    rows["input_ids"].masked_fill_(~kept, corpus.tokenizer.pad_id)
    asked = {"next_sentence_labels": labels.masked_fill(~(has_b & kept), IGNORE)}
    return rows | asked if changes.nsp else rows


def masked_rows(text: TokenizedText, corpus: Corpus, changes: Changes, rng: Any) -> Batch:
    rows = rows_of(text, corpus, changes, rng)
    return masked_batch(rows, corpus.tokenizer, rng, CPU, changes.mask_rate, specials=1)


def ladder_loss(model: Any, batch: Batch) -> Losses:
    states = model.states(batch)
    losses = {"token": masked_token_loss(model, states, batch)}
    if (labels := batch.get("next_sentence_labels")) is not None:
        asked = labels != IGNORE
        losses["next_sentence"] = summed(
            model.next_sentence_logits(states[asked][:, None]), labels[asked]
        )
    return losses


def operations(model: LadderBert, scored: float) -> float:
    """The floating-point operations of a step's matrix products, Muon's included.

    `scored` is the share of positions at which the vocabulary is scored. Padding costs as much as
    text does, and a window saves nothing, since it is a mask over all the scores.
    """
    config, matrices = model.config, [p for p in model.encoder.parameters() if p.dim() > 1]
    blocks = (
        sum(p.numel() for p in matrices) + len(model.encoder.blocks) * 2 * LENGTH * config.width
    )
    head = scored * config.width * (config.width + config.vocab_size)
    # Five rounds, each of two products with the matrix and one of squares.
    muon = sum(5 * 2 * config.width * (2 * p.numel() + config.width**2) for p in matrices)
    return 6 * ROWS * LENGTH * (blocks + head) + muon * model.changes.muon


def by_step(draw: Callable[[np.random.Generator], Batch], seed: int) -> Callable[[int], Batch]:
    """The batches for `train`: each is drawn from the seed and the number of its step."""
    return lambda step: draw(np.random.default_rng([seed, step]))


def test_batches(corpus: Corpus, count: int) -> list[Batch]:
    """The same for every rung: one text in a row, 15% selected, and scored at [MASK] alone."""
    batches = []
    for index in range(count):
        rng = np.random.default_rng([index])
        batch = masked_rows(corpus.held_out, corpus, Changes(nsp=False), rng)
        batch["labels"][batch["input_ids"] != corpus.tokenizer.mask_id] = IGNORE
        batches.append(batch)
    return batches
