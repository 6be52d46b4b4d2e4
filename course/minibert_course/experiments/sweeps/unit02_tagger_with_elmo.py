"""Lesson 02: a tagger with its own word vectors and LSTM, with and without ELMo's vectors."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_sequence, unpack_sequence

import minibert
from minibert.elmo import LayerMix
from minibert.spelling import spell
from minibert.tasks import Example, Task
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import updates

CHECKPOINT = "elmo-small"
UNKNOWN = 0
WIDTH, DROPOUT, BATCH_SIZE = 64, 0.3, 16
WORD_DROPOUT = 0.1  # so that the vector for unknown words is trained too

Sentence = tuple[Tensor, Tensor]  # word ids (words,), and ELMo's states (words, layers, width)


class LstmTagger(nn.Module):
    """As in section 3.3, a mix of the frozen layers is set beside each word's own vector."""

    def __init__(self, words: int, tags: int, training_states: Tensor) -> None:
        super().__init__()
        _, layers, elmo_width = training_states.shape
        # Standardised, as in the lesson's probes, so that no layer or model wins by its scale.
        self.mean = training_states.mean(dim=0)
        self.spread = (training_states - self.mean).square().mean(dim=0).sqrt() + 1e-6
        self.table = nn.Embedding(words, WIDTH)
        nn.init.normal_(self.table.weight, std=0.1)
        self.mix = LayerMix(layers) if layers else None
        self.lstm = nn.LSTM(WIDTH + elmo_width, WIDTH, bidirectional=True)
        self.head, self.dropout = nn.Linear(2 * WIDTH, tags), nn.Dropout(DROPOUT)

    def forward(self, sentences: Sequence[Sentence]) -> Tensor:
        """Logits for all the words, one sentence after another."""
        ids, states = (torch.cat(part) for part in zip(*sentences, strict=True))
        if self.training:
            ids = ids.masked_fill(torch.rand(len(ids)) < WORD_DROPOUT, UNKNOWN)
        x = self.table(ids)
        if self.mix:
            standard = (states - self.mean) / self.spread
            x = torch.cat([x, self.mix(standard.unbind(dim=1))], dim=-1)
        rows = self.dropout(x).split([len(words) for words, _ in sentences])
        read, _ = self.lstm(pack_sequence(list(rows), enforce_sorted=False))
        return self.head(self.dropout(torch.cat(unpack_sequence(read))))


@torch.no_grad()
def frozen_states(elmo: nn.Module, examples: Sequence[Example], layers: int) -> list[Tensor]:
    """The lowest `layers` layers, as (words, layers, width) for each sentence."""
    states = [torch.empty(len(example.words), 0, 0) for example in examples]
    by_length = torch.tensor([len(example.words) for example in examples]).argsort()
    for rows in by_length.split(64) if layers else ():
        spellings = [spell([word.lower() for word in examples[row].words]) for row in rows]
        real = pad_sequence([torch.ones(len(words)) for words in spellings], batch_first=True)
        out = elmo(pad_sequence(spellings, batch_first=True), attention_mask=real)
        for row, found in zip(rows, torch.stack(out.hidden_states[:layers], dim=2), strict=True):
            states[row] = found[: len(examples[row].words)]
    return states


def accuracy_on(task: Task, elmo: nn.Module, *, layers: int, steps: int, rate: float) -> float:
    known = sorted({word.lower() for example in task.train for word in example.words})
    word_id = {word: number for number, word in enumerate(known, start=UNKNOWN + 1)}
    tag_id = {tag: number for number, tag in enumerate(task.labels)}

    def encoded(examples: Sequence[Example]) -> tuple[list[Sentence], list[Tensor]]:
        ids = [torch.tensor([word_id.get(w.lower(), UNKNOWN) for w in e.words]) for e in examples]
        tags = [torch.tensor([tag_id.get(tag, -1) for tag in e.label]) for e in examples]
        return list(zip(ids, frozen_states(elmo, examples, layers), strict=True)), tags

    sentences, tags = encoded(task.train)
    tagger = LstmTagger(len(known) + 1, len(tag_id), torch.cat([states for _, states in sentences]))
    optimizer = torch.optim.Adam(tagger.parameters(), lr=rate)
    for _ in updates(optimizer, range(steps)):
        rows = torch.randperm(len(sentences))[:BATCH_SIZE].tolist()
        logits = tagger([sentences[row] for row in rows])
        F.cross_entropy(logits, torch.cat([tags[row] for row in rows])).backward()

    sentences, tags = encoded(task.test)
    with torch.no_grad():
        said = tagger.eval()(sentences).argmax(dim=-1)
    return 100 * (said == torch.cat(tags)).float().mean().item()


def measure(*, seed: int, layers: int, sentences: int, tested: int, steps: int, rate: float) -> Run:
    task = task_or_stand_in("ud_english_ewt").sample(train=sentences, test=tested, seed=seed)
    elmo, _ = minibert.load(CHECKPOINT)
    accuracy = accuracy_on(task, elmo, layers=layers, steps=steps, rate=rate)
    return {"accuracy": accuracy, "data": task.name}


# Each rate is the best of 0.003, 0.01 and 0.03 on EWT's dev part; 3,000 sentences take 500's.
EXPERIMENT = Experiment(
    measure=measure,
    shared={"tested": 1000},
    conditions={
        f"{sentences} sentences, {name}": {
            "layers": layers,
            "sentences": sentences,
            "steps": steps,
            "rate": 0.03 if layers and sentences > 50 else 0.01,
        }
        for sentences, steps in ((50, 100), (500, 200), (3000, 500))
        for name, layers in (("no ELMo", 0), ("layer 0", 1), ("all layers", 3))
    },
    quick={"sentences": 10, "tested": 10, "steps": 2},
    checkpoints=[CHECKPOINT],
)
