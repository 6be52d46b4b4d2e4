"""Lesson 11: Kovaleva's map types, and what tuning and disabling do to a model of film reviews."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import mean, median
from typing import Any

import torch

from minibert.analysis import disabled, head_similarity, map_types, survey
from minibert.analysis.rows import fits, require_bert
from minibert.attention import padding_mask
from minibert.checkpoints.code import origin_of
from minibert.tasks import Example, Task, TaskModel, finetune, open_task
from minibert.tokenizer import Tokenizer
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.probing import MODELS, enough, open_model, percent, third
from minibert_course.experiments.runner import Experiment, Run, mixed_precision
from minibert_course.experiments.shared.supervised import batches_by_length

KINDS = ("nouns", "verbs", "subjects", "objects", "negation", "[SEP]")
MOST_WORDS, EXAMPLES_AT_ONCE = 15, 70


@torch.no_grad()
def _types(model: Any, tokenizer: Tokenizer, seed: int, pairs: int) -> Run:
    """On pairs, since a single text has no blocks."""
    drawn = task_or_stand_in("sick_entailment").sample(train=pairs, seed=seed).train
    rows = [tokenizer(example.text, pairs=example.pair) for example in drawn]
    kept = enough([row for row in rows if len(row.tokens[0]) <= model.config.max_length])
    totals: Counter[str] = Counter()
    for inputs in kept:
        maps = torch.cat(model(**inputs, output_attentions=True).attentions)
        types = map_types(maps, segments=inputs["token_type_ids"][0])
        totals.update({name: int(found.sum()) for name, found in types.items()})
    shares = {name: 100 * count / totals.total() for name, count in totals.items()}
    return shares | {"simple": 100 - shares["heterogeneous"]}


@torch.no_grad()
def accuracies(
    tuned: TaskModel, choices: list[list[str]], examples: Sequence[Example]
) -> list[float]:
    """The score with each choice of heads disabled. The layers below a choice are run only once."""
    items, body, right = [tuned.items(e)[0] for e in examples], tuned.body, [0] * len(choices)
    for batch in map(tuned.batch, batches_by_length(items, EXAMPLES_AT_ONCE)):
        ids, real = batch["input_ids"], batch["attention_mask"]
        with mixed_precision():
            states = body(ids, attention_mask=real).hidden_states
        for index, heads in enumerate(choices):
            below = min((int(head.split("-")[0]) for head in heads), default=1) - 1
            # A new autocast each time, since it keeps its own copies of the weights.
            with disabled(body, heads), mixed_precision():
                if origin_of(body):  # only its own code knows how its layers join
                    x = body(ids, attention_mask=real).last_hidden_state
                else:
                    x = states[below]
                    for block in body.encoder.blocks[below:]:
                        x = block(x, mask=padding_mask(real))
                    x = body.encoder.final_norm(x)
            said = tuned.logits(x.float(), batch).argmax(dim=-1)
            right[index] += int((said == batch["labels"]).sum())
    return [100 * count / len(items) for count in right]


def confirmed_gains(
    tuned: TaskModel, choices: list[list[str]], first: Sequence[Example], second: Sequence[Example]
) -> tuple[list[float], float]:
    """What disabling each choice of heads gains on `first`, and the best choice on `second`."""
    intact, *without = accuracies(tuned, [[], *choices], first)
    again, winner = accuracies(tuned, [[], choices[without.index(max(without))]], second)
    return [round(score - intact, 2) for score in without], winner - again


def short_reviews(labels: int, tested: int, seed: int) -> Task:
    """Short, because every head of BERT-base costs a pass over them."""
    task = open_task("rotten_tomatoes")
    short = [e for e in (*task.train, *task.test) if len(e.text.split()) <= MOST_WORDS]
    drawn = replace(task, train=short).sample(train=labels + tested, seed=seed).train
    return replace(task, train=drawn[:labels], test=drawn[labels:])


def measure(
    *, seed: int, model: str, labels: int, steps: int, tested: int, texts: int, start: str = ""
) -> Run:
    bert, tokenizer = open_model(model, start, seed)
    require_bert(bert)
    name, sentences = third(bert, tokenizer, seed, texts)
    before = survey(bert, tokenizer, sentences)
    task = short_reviews(labels, 5 * tested, seed)
    scores: Run = {"data": name} | _types(bert, tokenizer, seed, texts)
    tuned = finetune(bert, tokenizer, task, steps=steps, seed=seed)

    after = survey(tuned.body, tokenizer, sentences)
    for kind in KINDS:  # in the top two layers, and as a multiple of the even share
        for when, found in {"before": before, "after": after}.items():
            share = float(found.shares[kind][-2:].mean())
            scores[f"{kind} {when}"] = share / found.even[kind] if share else 0.0

    first, second = task.test[:tested], task.test[tested:]
    reviews = enough([e.text for e in task.test if fits(bert, tokenizer, e.text)])
    moved = 1 - head_similarity(bert, tuned.body, tokenizer, reviews[:texts])
    top = min(2, max(1, len(moved) // 2))
    scores |= {
        "accuracy": accuracies(tuned, [[]], second)[0],
        "moved": percent(moved),
        "top moved": 100 * float(moved[-top:].mean()),
        "rest moved": 100 * float(moved[:-top].mean()),
    }

    layers = [
        [f"{layer + 1}-{head + 1}" for head in range(bert.config.heads)]
        for layer in range(bert.config.layers)
    ]
    for part, choices in {"head": [[h] for each in layers for h in each], "layer": layers}.items():
        gains, confirmed = confirmed_gains(tuned, choices, first, second)
        scores |= {
            f"{part} gains": gains,
            f"usual {part}": median(gains),
            f"cheap {part}s": 100 * mean(gain >= -1 for gain in gains),
            f"best {part}": max(gains),
            f"best {part} again": confirmed,
        }
    return scores


EXPERIMENT = Experiment(
    measure=measure,
    shared={"labels": 1000, "steps": 125, "tested": 200, "texts": 120},
    conditions=MODELS,
    quick={"labels": 16, "steps": 1, "tested": 2, "texts": 6},
    fingerprint=[{"model": "bert-small", "steps": 2}],
    checkpoints=["bert-small"],
)
