"""Lesson 15: are Clark's heads, and the pile on [SEP], still there in ModernBERT?"""

from minibert.analysis import survey
from minibert_course.experiments.probing import BERT_BASE, middle, open_model, percent, third
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.sweeps.unit10_head_roles import specialists

MODERNBERT_BASE = "answerdotai/ModernBERT-base"


def measure(*, seed: int, model: str, sentences: int) -> Run:
    bert, tokenizer = open_model(model, None, seed)
    name, drawn = third(bert, tokenizer, seed, sentences)
    found = survey(bert, tokenizer, drawn)
    scores = {"data": name, "layers": bert.config.layers} | specialists(found, {"det", "obj"})
    for token in ("[CLS]", "[SEP]"):
        scores[token] = 100 * middle(found.shares[token])
        scores[f"{token} by head"] = percent(found.shares[token])
    return scores


EXPERIMENT = Experiment(
    measure=measure,
    shared={"sentences": 334},
    conditions={"BERT-base": {"model": BERT_BASE}, "ModernBERT-base": {"model": MODERNBERT_BASE}},
    quick={"sentences": 8},
    fingerprint=[{"model": "bert-small"}],
)
