"""Fine-tuning: a new layer on a pre-trained model, trained through the one loop."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from minibert.bert import Bert
from minibert.cross_entropy import IGNORE, summed
from minibert.data.treebanks import Sentence
from minibert.devices import send
from minibert.encoder import initialise
from minibert.objectives import Batch, Losses
from minibert.tokenizer import CLS, SEP, UNK, Tokenizer
from minibert.training import parameter_groups, train, trapezoid

Row = tuple[Tensor, Tensor]  # token ids, and their labels


class Tagger(nn.Module):
    """A label for each word, read from the state of its first piece (BERT, section 5.3)."""

    def __init__(self, body: Bert, tokenizer: Tokenizer, tags: Sequence[str]) -> None:
        super().__init__()
        self.body, self.tokenizer, self.tags = body, tokenizer, list(tags)
        self.head = nn.Linear(body.config.width, len(tags)).apply(initialise)

    def forward(self, batch: Batch) -> Tensor:
        out = self.body(batch["input_ids"], attention_mask=batch["attention_mask"])
        return self.head(out.last_hidden_state)

    def rows(self, sentence: Sentence) -> list[Row]:
        """One row, or several if the sentence is longer than the model takes."""
        cls, sep, unknown = map(self.tokenizer.id, (CLS, SEP, UNK))
        ids, labels = [], []
        for word, tag in zip(sentence.words, sentence.tags, strict=True):
            pieces = self.tokenizer.encode(word) or [unknown]
            ids += pieces
            labels += [self.tags.index(tag) if tag in self.tags else IGNORE]
            labels += [IGNORE] * (len(pieces) - 1)
        room = self.body.config.max_length - 2
        return [
            (
                torch.tensor([cls, *ids[start : start + room], sep]),
                torch.tensor([IGNORE, *labels[start : start + room], IGNORE]),
            )
            for start in range(0, len(ids), room)
        ]

    def batch(self, rows: Sequence[Row]) -> Batch:
        ids, labels = map(list, zip(*rows, strict=True))
        pad = partial(pad_sequence, batch_first=True)
        batch = {
            "input_ids": pad(ids, padding_value=self.tokenizer.pad_id),
            "attention_mask": pad([torch.ones_like(row) for row in ids]),
            "labels": pad(labels, padding_value=IGNORE),
        }
        return {name: send(tensor, self.head.weight.device) for name, tensor in batch.items()}


def tagging_loss(tagger: Tagger, batch: Batch) -> Losses:
    return {"tag": summed(tagger(batch), batch["labels"])}


def tune_tagger(
    model: Bert,
    tokenizer: Tokenizer,
    sentences: Sequence[Sentence],
    *,
    steps: int = 60,
    batch_size: int = 16,
    rate: float = 1e-3,
    frozen: bool = False,
    seed: int = 0,
) -> Tagger:
    """Train a tagger on a copy of `model`. With `frozen`, only the new layer learns."""
    tags = sorted({tag for sentence in sentences for tag in sentence.tags})
    device = next(model.parameters()).device
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        tagger = Tagger(copy.deepcopy(model), tokenizer, tags).to(device)
        tagger.body.requires_grad_(not frozen)
        rows = [row for sentence in sentences for row in tagger.rows(sentence)]

        def batch(step: int) -> Batch:
            chosen = np.random.default_rng([seed, step]).permutation(len(rows))[:batch_size]
            return tagger.batch([rows[index] for index in chosen])

        groups, linear = parameter_groups(tagger, rate), partial(trapezoid, warm_up=0, decay=1)
        for _ in train(
            tagger, groups, linear, batch, tagging_loss, steps=steps, precision=torch.float32
        ):
            pass
    return tagger.eval()


@torch.no_grad()
def tagging_accuracy(tagger: Tagger, sentences: Sequence[Sentence]) -> float:
    """The percentage of words tagged rightly. A tag that was never taught counts as a miss."""
    rows = sorted((row for s in sentences for row in tagger.rows(s)), key=lambda row: len(row[0]))
    batches = (tagger.batch(rows[first : first + 64]) for first in range(0, len(rows), 64))
    right = sum(int((tagger(batch).argmax(dim=-1) == batch["labels"]).sum()) for batch in batches)
    return 100 * right / sum(len(sentence.words) for sentence in sentences)
