"""Lesson 10: Clark's findings about what the heads look at."""

from statistics import mean
from typing import Any

import numpy as np
import torch

from minibert.analysis import Survey, attention_gradients, head_name, survey, word_maps
from minibert.analysis.rows import fits
from minibert.data import Sentence
from minibert.tokenizer import Tokenizer
from minibert_course.data.pronouns import attended, pronoun_cases
from minibert_course.experiments.parsing import parsing_probe
from minibert_course.experiments.probing import MODELS, enough, middle, open_model, third
from minibert_course.experiments.runner import Experiment, Run

FURTHEST = 10


def _parsing(model: Any, tokenizer: Tokenizer, sentences: list[Sentence]) -> Run:
    """The baseline is the same probe on heads that each look a fixed number of words away."""

    def fixed(count: int) -> torch.Tensor:
        offsets = torch.arange(count) - torch.arange(count)[:, None]
        return (offsets == torch.arange(1, FURTHEST + 1)[:, None, None]).float()

    maps = {
        "probe": [(word_maps(model, tokenizer, s.words).flatten(0, 1), s.heads) for s in sentences],
        "offsets probe": [(fixed(len(s.words)), s.heads) for s in sentences],
    }
    return {name: 100 * parsing_probe(each[::2], each[1::2]) for name, each in maps.items()}


def _coreference(model: Any, tokenizer: Tokenizer, seed: int) -> Run:
    """The head is chosen on half of the occupations, and scored on the others."""
    cases = enough([case for case in pronoun_cases() if fits(model, tokenizer, case.words)])
    jobs = np.random.default_rng(seed).permutation(sorted({case.occupation for case in cases}))
    chooses = torch.tensor([case.occupation in jobs[::2] for case in cases])
    hits = {who: found.float() for who, found in attended(model, tokenizer, cases).items()}
    by_head = hits["meant"][chooses].mean(dim=0)
    nearer = torch.tensor([abs(c.pronoun - c.meant) < abs(c.pronoun - c.other) for c in cases])
    return {
        "pronoun head": head_name(by_head.view(model.config.layers, -1)),
        "right person": 100 * float(hits["meant"][~chooses, by_head.argmax()].mean()),
        "wrong person": 100 * float(hits["other"][~chooses, by_head.argmax()].mean()),
        "nearer person": 100 * float(nearer[~chooses].float().mean()),
    }


def specialists(found: Survey, relations: set[str]) -> Run:
    """The best heads for a neighbour and for each of `relations`, and their baselines."""
    scores = {
        "even share": 100 * found.even["[SEP]"],
        "neighbour": 100 * mean(float(found.shares[side].max()) for side in ("previous", "next")),
    }
    for relation in sorted(relations & found.relations.keys()):
        best = found.relation(relation)
        if best.held_out is not None and best.held_out_offset_baseline is not None:
            scores[relation] = 100 * best.held_out
            scores[f"{relation} offset"] = 100 * best.held_out_offset_baseline
    return scores


def measure(*, seed: int, model: str, sentences: int, gradients: int, start: str = "") -> Run:
    bert, tokenizer = open_model(model, start, seed)
    name, drawn = third(bert, tokenizer, seed, sentences)
    found = survey(bert, tokenizer, drawn)
    sizes = attention_gradients(bert, tokenizer, [s.words for s in drawn[:gradients]], seed=seed)
    within, between = found.layer_divergences()
    scores: Run = {
        "data": name,
        "[SEP]": 100 * middle(found.shares["[SEP]"]),
        "[SEP] gradient": 100 * middle(sizes["[SEP]"] / sizes["words"]),
        "same layer": within,
        "other layers": between,
    }
    scores |= specialists(found, {"det", "obj", "all"})
    return scores | _parsing(bert, tokenizer, drawn) | _coreference(bert, tokenizer, seed)


EXPERIMENT = Experiment(
    measure=measure,
    shared={"sentences": 334, "gradients": 60},
    conditions=MODELS,
    quick={"sentences": 8, "gradients": 2},
    fingerprint=[MODELS["bert-small"], MODELS["its start"]],
    checkpoints=["bert-small"],
)
