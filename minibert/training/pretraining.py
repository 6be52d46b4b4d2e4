"""A corpus as a task: all that the training loop asks for, and a fixed held-out test."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minibert.architectures import BERT, MODERNBERT, architecture
from minibert.checkpoints.code import Code, require_bert_interface
from minibert.checkpoints.rebuilding import require_rebuildable
from minibert.data.tokenized import TokenizedText
from minibert.errors import MinibertError
from minibert.objectives import IGNORE, Batch, Losses, sentence_pairs
from minibert.spans import UNKNOWN
from minibert.tokenizer import Tokenizer
from minibert.training.baselines import Counts
from minibert.training.corpus import Corpus
from minibert.training.head_start import start_at_frequencies, start_heads_local
from minibert.training.last_layer import bert_loss_of_asked_positions
from minibert.training.loop import trapezoid
from minibert.training.modern_recipe import modern_groups, start_modern
from minibert.training.optimizer import parameter_groups
from minibert.training.parts import takes_head_start
from minibert.training.recipe import MASK_RATE, recipe_groups, schedule, start_for_pairs
from minibert.utils.devices import device_of, send_batch
from minibert.utils.modes import evaluating, seeded

HELD_OUT_TOKENS, HELD_OUT_PAIRS = 32_768, 2_000
SHORTEST_LENGTH = 8


class Recipe(NamedTuple):
    """A model's head start, its optimizer's settings, and the defaults of `minibert pretrain`."""

    start: Callable[[Any], None]
    groups: Callable[..., list[dict[str, Any]]]
    schedule: Callable[[float], float]
    muon: bool = True
    mask_rate: float | None = MASK_RATE
    can_start: Callable[[Any], bool] = takes_head_start


def recipe_of(arch: str, *, pairs: bool) -> Recipe:
    if arch == MODERNBERT.name:
        return Recipe(start_modern, modern_groups, schedule, can_start=lambda _: True)
    if pairs:
        return Recipe(start_for_pairs, recipe_groups, schedule)
    return Recipe(start_heads_local, parameter_groups, trapezoid, muon=False, mask_rate=None)


class Pretraining:
    """Gives `batch` and `loss` for `train`, and a fixed held-out test.

    corpus        the text, which also says which architecture
    batch_size    rows in a batch
    length        tokens in a row
    short_length  nine batches in ten hold as many tokens in more rows of this length, where
                  attention costs less (the paper puts its short nine tenths first)
    mask_rate     the share of tokens that BERT predicts in training; the test keeps to 15%
    seed          decides the batches and a new model's weights
    device        where batches and new models are made

    Raises MinibertError if a length does not suit the corpus, or `mask_rate` the architecture.
    """

    def __init__(
        self,
        corpus: Corpus,
        *,
        batch_size: int = 32,
        length: int = 64,
        short_length: int | None = None,
        mask_rate: float | None = None,
        seed: int = 0,
        device: torch.device | str = "cpu",
    ) -> None:
        longest = min(len(corpus.train.tokens), len(corpus.held_out.tokens)) - 1
        if not SHORTEST_LENGTH <= length <= longest:
            raise MinibertError(
                f"A length of {length} does not suit this corpus, whose held-out part has "
                f"{len(corpus.held_out.tokens):,} tokens. Give a length from {SHORTEST_LENGTH} "
                f"to {longest:,}, or more text."
            )
        if short_length is not None and not SHORTEST_LENGTH <= short_length <= length:
            raise MinibertError(
                f"The short length is {short_length}. Give one from {SHORTEST_LENGTH} to {length}."
            )
        self.corpus, self.batch_size, self.length, self.seed = corpus, batch_size, length, seed
        self.short_length, self.device = short_length or length, torch.device(device)
        self._arch = architecture(corpus.arch)
        self.loss = bert_loss_of_asked_positions if self._arch is BERT else self._arch.loss
        self._draw = partial(self._arch.batch, corpus.train, corpus.tokenizer, device=self.device)
        if mask_rate is not None:
            if not (self._arch.masked and 0 < mask_rate < 1):
                raise MinibertError("A masking rate is for BERT or CANINE, between 0 and 1.")
            self._draw = partial(self._draw, mask_rate=mask_rate)

    def new_model(
        self,
        *,
        layers: int = 2,
        width: int = 128,
        heads: int = 4,
        head_start: bool = True,
        pairs: bool = False,
        code: str | Path | Code | None = None,
    ) -> Any:
        """An untrained model from the seed, with `layers`, the hidden size `width` and `heads`.

        head_start  heads start on their neighbours; False starts BERT as the paper did
        pairs       the head start of `minibert pretrain`, which also has a head that matches tokens
        code        a Python file whose `build(config)` makes the model, in place of `Bert`

        Raises MinibertError unless the last two are for a BERT, or if the file's model is none.
        """
        if (pairs or code) and self._arch is not BERT:
            raise MinibertError(
                "Only a BERT can have code of its own, or an initialisation for pairs."
            )
        config: Any = self._arch.configure(
            vocab_size=self.corpus.tokenizer.vocab_size,
            max_length=self.length,
            layers=layers,
            width=width,
            heads=heads,
        )
        with seeded(self.seed):
            model = Code.of(code).build(config) if code else self._arch.model(config)
        if code:
            require_bert_interface(model)
            require_rebuildable(model)
        if head_start:
            self._give_head_start(model, pairs=pairs)
        return model.to(self.device)

    def _give_head_start(self, model: Any, *, pairs: bool) -> None:
        """A user's model gets as much of it as it has the parts for."""
        recipe = recipe_of(self._arch.name, pairs=pairs)
        if recipe.can_start(model):
            with seeded(self.seed):
                recipe.start(model)
        if (bias := dict(model.named_parameters()).get(self._arch.output_bias)) is not None:
            answers, kinds = self._arch.answers(self.corpus.tokenizer, self.corpus.sample)
            start_at_frequencies(bias, torch.tensor(np.bincount(answers, minlength=kinds)))

    def batch(self, step: int) -> Batch:
        """The batch for `step`. It depends on the seed and the step alone."""
        length = self.short_length if step % 10 else self.length
        rows = self.batch_size * self.length // length
        return self._draw(rows, length, np.random.default_rng([self.seed, step]))

    def held_out_loss(self, model: nn.Module) -> float:
        """`model`'s nats per predicted token on held-out text; for BERT, where it sees [MASK]."""
        return mean_loss(model, self._held_out_batches, self.loss)

    @torch.no_grad()
    def next_sentence_accuracy(self, model: Any) -> float:
        """The percentage of 2,000 held-out pairs, with nothing masked, that `model` gets right."""
        pairs, right = fixed_pairs(self.corpus.held_out, self.corpus.tokenizer, self.length), 0
        for rows in torch.arange(HELD_OUT_PAIRS).split(max(1, 2048 // self.length)):
            batch = send_batch({name: pairs[name][rows] for name in pairs}, device_of(model))
            labels = batch.pop("next_sentence_labels")
            with evaluating(model):
                logits = model.next_sentence_logits(model(**batch).last_hidden_state)
            right += int((logits.argmax(dim=-1) == labels).sum())
        return 100 * right / HELD_OUT_PAIRS

    def baselines(self) -> dict[str, float]:
        """The held-out loss of counting, given the same inputs and questions as the model."""
        counted, kinds = self._arch.answers(self.corpus.tokenizer, self.corpus.sample)
        questions = [
            torch.stack([batch["labels"], *self._neighbours(batch)])[:, batch["labels"] != IGNORE]
            for batch in self._held_out_batches
        ]
        # A character counts as its bucket. Any other id is below `kinds`, and UNKNOWN stays.
        answers, *neighbours = torch.cat(questions, dim=1).fmod(kinds).numpy()
        counts = Counts(counted, kinds)
        return {
            "frequency": counts.frequency_loss(answers),
            "neighbours": counts.neighbour_loss(answers, *neighbours),
        }

    def _neighbours(self, batch: Batch) -> tuple[Tensor, ...]:
        """What the model is shown to the left and the right of each position."""
        if "neighbours" in batch:
            return batch["neighbours"].unbind(dim=-1)
        shown = batch.get("word_ids", batch["input_ids"])
        if not self._arch.masked:
            return shown, torch.full_like(shown, UNKNOWN)
        special = torch.isin(shown, torch.tensor(self.corpus.tokenizer.special_ids))
        padded = F.pad(shown.masked_fill(special, UNKNOWN), (1, 1), value=UNKNOWN)
        return padded[:, :-2], padded[:, 2:]

    @cached_property
    def _held_out_batches(self) -> list[Batch]:
        """The same questions for every seed and batch size, so that runs can be compared."""
        text, tokenizer = self.corpus.held_out, self.corpus.tokenizer
        rows, tokens = max(1, 2048 // self.length), min(HELD_OUT_TOKENS, 4 * len(text.tokens))
        draw = self._arch.test_batch or self._arch.batch
        batches = [
            draw(text, tokenizer, rows, self.length, np.random.default_rng([index]))
            for index in range(max(1, tokens // (rows * self.length)))
        ]
        if self._arch.masked:  # a token left in view is too easy, and counting could not use it
            for batch in batches:
                batch["labels"][batch["input_ids"] != tokenizer.mask_id] = IGNORE
        return batches


@torch.no_grad()
def mean_loss(model: nn.Module, batches: list[Batch], loss: Callable[..., Losses]) -> float:
    with evaluating(model):
        scored = [loss(model, send_batch(batch, device_of(model)))["token"] for batch in batches]
    return sum(float(total) for total, _ in scored) / sum(int(count) for _, count in scored)


def fixed_pairs(text: TokenizedText, tokenizer: Tokenizer, length: int) -> Batch:
    return sentence_pairs(text, tokenizer, HELD_OUT_PAIRS, length, np.random.default_rng(0))
