"""Lesson 15: ELECTRA's and GPT-BERT's objectives beside masking, on the ladder's top rung.

Their losses cannot be compared, so each model is fine-tuned to name words' dependency relations.
Both learning rates are chosen by that accuracy on validation sentences: pre-training's in runs of
half the length, with a seed of their own.

Departures: ELECTRA's generator has one layer of the full hidden size, where the paper's is
narrower. GPT-BERT masks single tokens, at a constant rate.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from minibert.objectives import IGNORE, MASK_RATE, Batch, Losses, masked_batch
from minibert.tasks import TaskModel, finetune
from minibert.tokenizer import CLS
from minibert.training import Corpus
from minibert.training.pretraining import mean_loss
from minibert.utils.cross_entropy import summed
from minibert.utils.devices import CPU
from minibert.utils.modes import seeded
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared import ladder
from minibert_course.experiments.shared.ladder import ROWS, Changes, LadderBert
from minibert_course.experiments.shared.pretraining import pretrain
from minibert_course.experiments.shared.supervised import score_by_fold
from minibert_course.experiments.sweeps.unit07_objectives import from_treebank, relations
from minibert_course.experiments.sweeps.unit15_ladder import SEARCH_SEED, TOP, new_model

CHANGES = Changes(**TOP)
DISCRIMINATOR_WEIGHT = 50
TUNING_RATES = (2e-3, 6e-3)


class Electra(nn.Module):
    def __init__(self, discriminator: LadderBert, generator: LadderBert) -> None:
        super().__init__()
        del generator.encoder.blocks[1:]
        generator.embeddings = discriminator.embeddings
        self.discriminator, self.generator = discriminator, generator
        width = discriminator.config.width
        self.head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))

    def loss(self, batch: Batch) -> Losses:
        selected = batch["labels"] != IGNORE
        logits = self.generator.token_logits(self.generator.states(batch)[selected])
        samples = logits.detach().float().softmax(dim=-1).multinomial(1)[:, 0]
        shown = batch["input_ids"].masked_scatter(selected, samples)
        replaced = selected & (shown != batch["labels"])  # a lucky sample counts as the original
        said = self.head(self.discriminator.states(batch | {"input_ids": shown}))[..., 0]
        total = F.binary_cross_entropy_with_logits(said.float(), replaced.float(), reduction="sum")
        return {
            "token": summed(logits, batch["labels"][selected]),
            "replaced": (DISCRIMINATOR_WEIGHT * total, torch.tensor(said.numel())),
        }


def hybrid_batch(text: Any, corpus: Corpus, causal_rows: int, rng: Any) -> Batch:
    """The first rows are left whole, and asked for every token. `shifted_loss` moves the labels."""
    rows = ladder.rows_of(text, corpus, CHANGES, rng)
    whole = rows["input_ids"][:causal_rows].clone()
    batch = masked_batch(rows, corpus.tokenizer, rng, CPU, CHANGES.mask_rate, specials=1)
    batch["input_ids"][:causal_rows] = whole
    batch["labels"][:causal_rows] = whole.masked_fill(whole == corpus.tokenizer.id(CLS), IGNORE)
    return batch | {"is_causal": torch.arange(ROWS) < causal_rows}


def shifted_loss(model: Any, batch: Batch) -> Losses:
    asked = batch["labels"] != IGNORE  # never a text's first position
    before = model.states(batch)[asked.roll(-1, dims=1)]
    return {"token": summed(model.token_logits(before), batch["labels"][asked])}


def pretrained(
    corpus: Corpus, objective: str, *, width: int, rate: float, gigaflops: float, seed: int
) -> tuple[LadderBert, int]:
    """The model and its steps."""
    model = new_model(corpus, CHANGES, width, seed)
    if objective == "none":
        return model.eval(), 0
    trained: nn.Module = model
    loss: Any = ladder.ladder_loss
    draw = partial(ladder.masked_rows, corpus.train, corpus, CHANGES)
    cost = ladder.operations(model, CHANGES.mask_rate)
    if objective == "electra":
        generator = new_model(corpus, CHANGES, width, seed + 1000)
        trained, loss = Electra(model, generator), Electra.loss
        changes = replace(CHANGES, mask_rate=MASK_RATE)
        draw = partial(ladder.masked_rows, corpus.train, corpus, changes)
        cost = ladder.operations(model, 0) + ladder.operations(generator, MASK_RATE)
    elif objective in ("shifted", "hybrid"):
        causal = int(objective == "hybrid")
        draw, loss = partial(hybrid_batch, corpus.train, corpus, causal), shifted_loss
        cost = ladder.operations(model, (causal + (ROWS - causal) * CHANGES.mask_rate) / ROWS)
    steps = max(2, round(1e9 * gigaflops / cost))
    pretrain(trained, ladder.by_step(draw, seed), loss, rate=rate, steps=steps, muon=True)
    return model.eval(), steps


def best_tagger(
    model: LadderBert, corpus: Corpus, *, labels: int, tuning_steps: int, seed: int
) -> tuple[float, TaskModel]:
    """Its accuracy on half as many more training sentences, and itself."""
    task = from_treebank(relations).sample(train=labels + labels // 2, seed=seed)
    taught, validation = replace(task, train=task.train[:labels]), task.train[labels:]
    tuned = (
        finetune(model, corpus.tokenizer, taught, steps=tuning_steps, rate=rate, seed=seed)
        for rate in TUNING_RATES
    )
    scored = [(tagger.score(validation)["accuracy"], tagger) for tagger in tuned]
    return max(scored, key=lambda pair: pair[0])


@cache
def validation_accuracy(
    objective: str, documents: int | None, labels: int, tuning_steps: int, **run: Any
) -> float:
    corpus = corpus_of("bert", 4096, documents)
    with seeded(SEARCH_SEED):
        model, _ = pretrained(corpus, objective, seed=SEARCH_SEED, **run)
    return best_tagger(model, corpus, labels=labels, tuning_steps=tuning_steps, seed=SEARCH_SEED)[0]


def measure(
    *,
    seed: int,
    objective: str,
    width: int,
    gigaflops: float,
    rates: list[float],
    labels: int,
    tuning_steps: int,
    tested: int,
    documents: int | None,
) -> Run:
    corpus, task = corpus_of("bert", 4096, documents), from_treebank(relations)
    search = partial(validation_accuracy, objective, documents, labels, tuning_steps, width=width)
    searched = [search(rate=rate, gigaflops=gigaflops / 2) for rate in rates]
    rate = rates[np.argmax(searched)]
    sizes: dict[str, Any] = {"width": width, "rate": rate, "gigaflops": gigaflops}
    with seeded(seed):
        model, steps = pretrained(corpus, objective, seed=seed, **sizes)
    _, tagger = best_tagger(model, corpus, labels=labels, tuning_steps=tuning_steps, seed=seed)
    scores = {
        "relations": score_by_fold(tagger, task.test[:: max(1, len(task.test) // tested)]),
        "steps": steps,
        "learning rate": rate,
        "validation accuracies": [round(accuracy, 2) for accuracy in searched],
        "data": task.name,
    }
    if objective in ("shifted", "hybrid"):
        draws = (np.random.default_rng([index]) for index in range(max(1, tested // 40)))
        test = [hybrid_batch(corpus.held_out, corpus, ROWS, rng) for rng in draws]
        scores["next token"] = mean_loss(model, test, shifted_loss)
    return scores


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "width": 64,
        "gigaflops": 2500,
        "rates": [0.001, 0.0025, 0.006],
        "labels": 400,
        "tuning_steps": 100,
        "tested": 1000,
        "documents": None,
    },
    conditions={
        "no pre-training": {"objective": "none", "rates": [0.001]},
        "MLM": {"objective": "masked"},
        "ELECTRA": {"objective": "electra"},
        "shifted MLM": {"objective": "shifted"},
        "GPT-BERT": {"objective": "hybrid"},
    },
    quick={
        "width": 16,
        "gigaflops": 0.1,
        "rates": [0.003],
        "labels": 4,
        "tuning_steps": 2,
        "tested": 4,
        "documents": QUICK_DOCUMENTS,
    },
    fingerprint=[{"objective": "electra"}, {"objective": "hybrid"}],
)
