"""Lesson 11: Kovaleva's search for the best head and layer to disable, on an entailment task.

The paper's largest gains are on tasks with pairs of sentences, each chosen and scored on one set.
So BERT-base is fine-tuned on SICK, and each seed chooses on 277 pairs of its own, as many as RTE's
validation set has. The winners are then scored on twice as many others.

Every layer is tried on all 277. Every head is tried on the pairs that the model is least sure of,
and only the leaders on all, so the best head's gain may be understated, but never overstated.
A model is compared only with itself, so its learning rate is the library's default.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

import minibert
from minibert.analysis import disabled
from minibert.attention import padding_mask
from minibert.tasks import Example, TaskModel, finetune
from minibert.utils.devices import CPU, find_precision
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.probing import BERT_BASE
from minibert_course.experiments.runner import Experiment, Run, mixed_precision

SHORTEST = 1400  # of each split, which leaves pairs of up to 15 words: every head costs a pass
DOUBTFUL, LEADERS = 24, 3
PAIRS_AT_ONCE = 32

Choice = list[str]  # heads that are disabled together


class Trials:
    """A fine-tuned model's answers with heads disabled. The layers below them are run only once."""

    def __init__(self, tuned: TaskModel, examples: Sequence[Example]) -> None:
        self.tuned, self.batch = tuned, tuned.batch([tuned.items(e)[0] for e in examples])
        self.real = self.batch["attention_mask"]
        inputs = {name: self.batch[name] for name in self.batch.keys() - {"rows", "labels"}}
        shape = (tuned.body.config.layers + 1, *self.real.shape, tuned.body.config.width)
        self.states = torch.zeros(shape)
        for rows, length in self._batches(torch.arange(len(examples))):
            with mixed_precision():
                out = tuned.body(**{name: x[rows, :length] for name, x in inputs.items()})
            self.states[:, rows, :length] = torch.stack(out.hidden_states).float()
        logits = tuned.logits(self.states[-1], self.batch)
        self.right = logits.argmax(dim=-1) == self.batch["labels"]
        self.confidence = logits.softmax(dim=-1).amax(dim=-1)

    def gain(self, choice: Choice, among: Tensor) -> float:
        """The points that disabling `choice` gains, on the examples numbered in `among`."""
        encoder, count = self.tuned.body.encoder, -int(self.right[among].sum())
        below = min(int(head.split("-")[0]) for head in choice) - 1
        with disabled(self.tuned.body, choice):
            for rows, length in self._batches(among):
                x, mask = self.states[below, rows, :length], padding_mask(self.real[rows, :length])
                with mixed_precision():
                    for block in encoder.blocks[below:]:
                        x = block(x, mask=mask)
                said = self.tuned.logits(encoder.final_norm(x).float(), self.batch).argmax(dim=-1)
                count += int((said == self.batch["labels"][rows]).sum())
        return 100 * count / len(among)

    def _batches(self, among: Tensor) -> list[tuple[Tensor, int]]:
        lengths = self.real.sum(dim=1)
        batches = among[lengths[among].argsort(stable=True)].split(PAIRS_AT_ONCE)
        return [(rows, int(lengths[rows].max())) for rows in batches]


def _shortest(pairs: Sequence[Example]) -> list[Example]:
    return sorted(pairs, key=lambda e: len(f"{e.text} {e.pair}".split()))[:SHORTEST]


@torch.no_grad()
def searches(tuned: TaskModel, examples: Sequence[Example]) -> Run:
    """Chooses a head and a layer on the first third of `examples`, and tries them on the rest."""
    for module in tuned.body.encoder.modules():
        if isinstance(module, nn.Linear):
            module.to(find_precision(CPU))  # or autocast would copy its weights at every pass
    trials, config = Trials(tuned, examples), tuned.body.config
    layers = [[f"{i + 1}-{j + 1}" for j in range(config.heads)] for i in range(config.layers)]
    first, others = torch.arange(len(examples)).tensor_split([len(examples) // 3])
    doubtful = trials.confidence[first].argsort()[:DOUBTFUL]
    heads = [[head] for layer in layers for head in layer]
    leaders = sorted(heads, key=lambda choice: -trials.gain(choice, doubtful))[:LEADERS]

    scores: Run = {"accuracy": 100 * float(trials.right.float().mean())}
    for part, choices in {"head": leaders, "layer": layers}.items():
        gains = [trials.gain(choice, first) for choice in choices]
        winner = choices[gains.index(max(gains))]
        scores |= {
            f"{part} gains": [round(gain, 2) for gain in gains],
            f"winning {part}": winner[0] if part == "head" else layers.index(winner) + 1,
            f"best {part}": max(gains),
            f"best {part} again": trials.gain(winner, others),
        }
    return scores


def measure(*, seed: int, model: str, labels: int, steps: int, tested: int) -> Run:
    task = task_or_stand_in("sick_entailment")
    task = replace(task, train=_shortest(task.train), test=_shortest(task.test))
    task = task.sample(train=labels, test=SHORTEST, seed=seed)
    tuned = finetune(*minibert.load(model), task, steps=steps, seed=seed)
    own = [task.test[(seed * tested + i) % len(task.test)] for i in range(3 * tested)]
    return {"data": task.name} | searches(tuned, own)


EXPERIMENT = Experiment(
    measure=measure,
    shared={"labels": 960, "steps": 60, "tested": 277},
    conditions={"bert-base": {"model": BERT_BASE}},
    seeds=range(5),
    quick={"model": "bert-small", "labels": 16, "steps": 2, "tested": 2},
)
