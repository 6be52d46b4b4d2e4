"""Documents to a corpus, and a corpus to all that the training loop asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minibert.architectures import Model, architecture
from minibert.bert import Bert
from minibert.data.documents import split_documents
from minibert.data.tokenized import TokenizedText
from minibert.errors import MinibertError
from minibert.objectives import IGNORE, Batch
from minibert.tokenizer import Tokenizer
from minibert.training.baselines import Counts
from minibert.training.head_start import start_at_frequencies, start_heads_local

TOKENIZER_CHARACTERS = 10_000_000  # more text hardly changes a vocabulary of this size
HELD_OUT_TOKENS = 32_768
SHORTEST_LENGTH = 8


@dataclass(frozen=True)
class Corpus:
    """Tokenized text. Neither the model nor its tokenizer is trained on the held-out part."""

    arch: str
    tokenizer: Tokenizer
    train: TokenizedText
    held_out: TokenizedText

    @cached_property
    def token_counts(self) -> Tensor:
        """How often each token occurs in the training text."""
        return torch.from_numpy(np.bincount(self.train.tokens, minlength=self.tokenizer.vocab_size))


def prepare(documents: Sequence[str], *, arch: str = "bert", vocab_size: int = 4096) -> Corpus:
    """Hold some documents out, learn a vocabulary from the others, and tokenize both."""
    train, held_out = split_documents(documents)
    enough = np.cumsum([len(text) for text in train]).searchsorted(TOKENIZER_CHARACTERS) + 1
    tokenizer = architecture(arch).train_tokenizer(train[:enough], vocab_size)
    parts = [TokenizedText(part, tokenizer) for part in (train, held_out)]
    if not all(part.can_make_pairs for part in parts):
        raise MinibertError(
            "The corpus has too little text that can be tokenized. "
            "Give documents of ordinary prose."
        )
    return Corpus(arch, tokenizer, *parts)


class Pretraining:
    """A corpus as a task: `batch` and `loss` for the loop, and a fixed held-out test."""

    def __init__(
        self, corpus: Corpus, *, batch_size: int = 32, length: int = 64, seed: int = 0
    ) -> None:
        longest = min(len(corpus.train.tokens), len(corpus.held_out.tokens)) - 1
        if not SHORTEST_LENGTH <= length <= longest:
            raise MinibertError(
                f"A length of {length} does not suit this corpus, whose held-out part has "
                f"{len(corpus.held_out.tokens):,} tokens. Give a length from {SHORTEST_LENGTH} "
                f"to {longest:,}, or more text."
            )
        self.corpus, self.batch_size, self.length, self.seed = corpus, batch_size, length, seed
        self._arch = architecture(corpus.arch)
        self.loss = self._arch.loss

    def new_model(
        self, *, layers: int = 2, width: int = 128, heads: int = 4, head_start: bool = True
    ) -> Model:
        """An untrained model, from the seed. `head_start=False` starts BERT as the paper did."""
        config = self._arch.config(
            vocab_size=self.corpus.tokenizer.vocab_size,
            max_length=self.length,
            layers=layers,
            width=width,
            heads=heads,
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.seed)
            model = self._arch.model(config)
        if head_start and isinstance(model, Bert):
            start_heads_local(model)
            start_at_frequencies(model, self.corpus.token_counts)
        return model

    def batch(self, step: int) -> Batch:
        """The batch for `step`. It depends on the seed and the step alone."""
        return self._draw(self.corpus.train, self.batch_size, [self.seed, step])

    @torch.no_grad()
    def held_out_loss(self, model: nn.Module) -> float:
        """Nats per predicted token on text never trained on; for BERT, where it sees [MASK]."""
        was_training, device = model.training, next(model.parameters()).device
        model.eval()
        scored = [
            self.loss(model, {name: tensor.to(device) for name, tensor in batch.items()})["token"]
            for batch in self._held_out_batches
        ]
        model.train(was_training)
        return sum(float(total) for total, _ in scored) / sum(int(count) for _, count in scored)

    def baselines(self) -> dict[str, float]:
        """The held-out loss of counting, given the same inputs and questions as the model."""
        tokenizer = self.corpus.tokenizer
        shown = torch.cat([batch["input_ids"] for batch in self._held_out_batches])
        labels = torch.cat([batch["labels"] for batch in self._held_out_batches])
        if self._arch.masked:
            unknown = torch.isin(shown, torch.tensor(tokenizer.special_ids))
            padded = F.pad(shown.masked_fill(unknown, -1), (1, 1), value=-1)
            left, right = padded[:, :-2], padded[:, 2:]
        else:
            left, right = shown, torch.full_like(shown, -1)
        answers, *neighbours = (ids[labels != IGNORE].numpy() for ids in (labels, left, right))
        counts = Counts(self.corpus.train.tokens, tokenizer.vocab_size)
        return {
            "frequency": counts.frequency_loss(answers),
            "neighbours": counts.neighbour_loss(answers, *neighbours),
        }

    @cached_property
    def _held_out_batches(self) -> list[Batch]:
        """The same questions for every seed and batch size, so that runs can be compared."""
        rows = max(1, 2048 // self.length)
        tokens = min(HELD_OUT_TOKENS, 4 * len(self.corpus.held_out.tokens))
        batches = [
            self._draw(self.corpus.held_out, rows, [index])
            for index in range(max(1, tokens // (rows * self.length)))
        ]
        if self._arch.masked:  # a token left in view is too easy, and counting could not use it
            for batch in batches:
                batch["labels"][batch["input_ids"] != self.corpus.tokenizer.mask_id] = IGNORE
        return batches

    def _draw(self, text: TokenizedText, size: int, key: list[int]) -> Batch:
        rng = np.random.default_rng(key)
        return self._arch.batch(text, self.corpus.tokenizer, size, self.length, rng)


def find_device(*, name: str | None = None) -> torch.device:
    """The device called `name`, or else the best at hand: CUDA, Apple's MPS, the CPU."""
    if name is None:
        mps = "mps" if torch.backends.mps.is_available() else "cpu"
        name = "cuda" if torch.cuda.is_available() else mps
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise MinibertError(
            f"torch cannot use the device {name!r}. Use cpu, or see what `minibert doctor` says."
        ) from error
