"""Lesson 01: bert-small's frozen features against fine-tuning, on a token-level task.

BERT's table 7 reads the top four layers with a BiLSTM. The task here is POS tagging, whose 25,000
test words can tell apart scores that are under a point from each other.

Each condition has the best of three learning rates or more, a factor of 3 apart, and each best lay
between two worse ones or on a plateau. The search trained on 500 sentences for five epochs, under
seed 100, and scored 500 others of the training set. The recorded runs take 2,000 sentences, to come
nearer to the paper, which trains on all of its task's.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence, unpack_sequence

import minibert
from minibert.tasks import Example, Task
from minibert.tokenizer import Tokenizer
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.runner import Experiment, Run, mixed_precision
from minibert_course.experiments.shared.supervised import batches_by_length, updates

CHECKPOINT = "bert-small"
BATCH_SIZE, WARM_UP = 16, 0.1
LONGEST = 126  # subwords, which with [CLS] and [SEP] fill the model's positions

Reader = Callable[[Sequence[Example]], Tensor]  # sentences → a row for each of their words


@cache
def _tokenizer() -> Tokenizer:
    return minibert.load(CHECKPOINT)[1]


@cache
def _subwords(words: tuple[str, ...]) -> tuple[Tensor, list[int]]:
    """A sentence's ids, and the position of each word's first subword."""
    tokenizer = _tokenizer()
    ids, firsts = [tokenizer.id("[CLS]")], []
    for word in words:
        firsts.append(min(len(ids), LONGEST))
        ids += tokenizer.encode(word) or [tokenizer.id("[UNK]")]
    return torch.tensor([*ids[: LONGEST + 1], tokenizer.id("[SEP]")]), firsts


def _vectors(backbone: nn.Module, sentences: Sequence[Example], layers: int) -> list[Tensor]:
    """For each sentence, its words' vectors in the top `layers` layers, concatenated."""
    rows, firsts = zip(*(_subwords(sentence.words) for sentence in sentences), strict=True)
    ids = pad_sequence([*rows], batch_first=True, padding_value=_tokenizer().pad_id)
    with mixed_precision():
        states = backbone(ids, attention_mask=(ids != _tokenizer().pad_id).long()).hidden_states
    joined = torch.cat(states[-layers:], dim=-1).float()
    return [row[places] for row, places in zip(joined.unbind(), firsts, strict=True)]


def _batches(sentences: Sequence[Example]) -> list[list[Example]]:
    return batches_by_length(sentences, BATCH_SIZE, lambda it: len(_subwords(it.words)[0]))


@torch.no_grad()
def _features(
    backbone: nn.Module, sentences: Sequence[Example], layers: int
) -> dict[tuple[str, ...], Tensor]:
    return {
        sentence.words: vectors
        for batch in _batches(sentences)
        for sentence, vectors in zip(batch, _vectors(backbone, batch, layers), strict=True)
    }


def _triangle(step: int, steps: int) -> float:
    progress = (step + 0.5) / steps
    return min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP))


def _fit(model: nn.Module, logits_of: Reader, task: Task, *, epochs: int, lr: float) -> None:
    """Adam on shuffled batches. The learning rate rises for a tenth of them, then falls to zero."""
    optimizer, tags = torch.optim.Adam(model.parameters(), lr=lr, fused=True), task.labels
    batches = []
    for _ in range(epochs):
        parts = torch.randperm(len(task.train)).split(8 * BATCH_SIZE)
        epoch = [batch for part in parts for batch in _batches([task.train[i] for i in part])]
        batches += [epoch[i] for i in torch.randperm(len(epoch))]
    for batch in updates(optimizer, batches, _triangle):
        right = torch.tensor([tags.index(tag) for sentence in batch for tag in sentence.label])
        F.cross_entropy(logits_of(batch), right).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)


class Head(nn.Module):
    """A linear layer, after a BiLSTM with `hidden` units each way unless that is 0."""

    def __init__(self, size: int, hidden: int, tags: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(size, hidden, bidirectional=True) if hidden else None
        self.out = nn.Linear(2 * hidden or size, tags)

    def forward(self, sentences: list[Tensor]) -> Tensor:
        if self.lstm is not None:
            sentences = unpack_sequence(
                self.lstm(pack_sequence(sentences, enforce_sorted=False))[0]
            )
        return self.out(torch.cat(sentences))


def accuracy_by_fold(
    task: Task, *, frozen: bool, layers: int, hidden: int, epochs: int, lr: float
) -> list[float]:
    """Train a `Head` on the top `layers` layers, and score it on the task's test."""
    backbone, tags = minibert.load(CHECKPOINT)[0], task.labels
    head = Head(layers * backbone.config.width, hidden, len(tags))
    known = _features(backbone, task.train, layers) if frozen else {}

    def logits_of(batch: Sequence[Example]) -> Tensor:
        vectors = [known[it.words] for it in batch] if frozen else _vectors(backbone, batch, layers)
        return head(vectors)

    _fit(head if frozen else nn.ModuleList([backbone, head]), logits_of, task, epochs=epochs, lr=lr)
    asked = _features(backbone, task.test, layers)

    @torch.no_grad()
    def accuracy(fold: Sequence[Example]) -> float:
        said = head([asked[it.words] for it in fold]).argmax(dim=-1).tolist()
        right = [tag for sentence in fold for tag in sentence.label]
        return 100 * sum(tags[i] == tag for i, tag in zip(said, right, strict=True)) / len(right)

    return by_fold(accuracy, task.test)


def measure(*, seed: int, examples: int, tested: int | None, **settings: Any) -> Run:
    task = task_or_stand_in("ud_english_ewt").sample(train=examples, test=tested, seed=seed)
    return {"accuracy": accuracy_by_fold(task, **settings), "data": task.name}


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "examples": 2000,
        "tested": None,
        "epochs": 3,
        "frozen": True,
        "layers": 1,
        "hidden": 0,
    },
    conditions={
        "fine-tuned": {"frozen": False, "lr": 1e-3},
        "frozen: top four layers, BiLSTM": {"layers": 4, "hidden": 128, "lr": 3e-3},
        "frozen: top layer, linear head": {"lr": 3e-2},
    },
    quick={"examples": 8, "tested": 8, "epochs": 2},
    checkpoints=[CHECKPOINT],
)
