"""Lesson 08: ELMo, ULMFiT, GPT and BERT, pre-trained on like budgets and tuned on three tasks."""

from typing import Any

import minibert
from minibert.architectures import Model
from minibert.tasks import baselines, finetune
from minibert.tokenizer import Tokenizer
from minibert.training import Pretraining
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.pretraining import pretrain

# The widths give each about a million parameters. The rates are the course checkpoints'.
MODELS = {
    "ELMo": {"arch": "elmo", "width": 192, "rate": 5e-3},
    "ULMFiT": {"arch": "ulmfit", "width": 128, "rate": 6e-3},
    "GPT": {"arch": "gpt", "width": 128, "rate": 2e-3},
    "BERT": {"arch": "bert", "width": 128, "rate": 2e-3},
}
# For each, the catalogue's name and the number of labelled examples.
TASKS = {
    "subjectivity": ("subjectivity", 400),
    "tagging": ("ud_english_ewt", 100),
    "entailment": ("sick_entailment", 400),
}


def pretrained(
    *, seed: int, arch: str, width: int, rate: float, steps: int, documents: int | None
) -> tuple[Model, Tokenizer]:
    corpus = corpus_of(arch, 4096, documents)
    text = Pretraining(corpus, batch_size=32, length=64, seed=seed)
    model = text.new_model(layers=2, width=width)
    if steps:
        pretrain(model, text.batch, text.loss, rate=rate, steps=steps, muon=True)
    return model.eval(), corpus.tokenizer


def measure(
    *, seed: int, checkpoint: str | None, tuning_steps: int, tested: int, **recipe: Any
) -> Run:
    model, tokenizer = minibert.load(checkpoint) if checkpoint else pretrained(seed=seed, **recipe)
    scores: Run = {"parameters": sum(p.numel() for p in model.parameters())}
    for title, (name, examples) in TASKS.items():
        task = task_or_stand_in(name).sample(train=examples, test=tested, seed=seed)
        tuned = finetune(model, tokenizer, task, steps=tuning_steps, seed=seed)
        scores[title] = tuned.score(task.test)["accuracy"]
        scores[f"{title}, bag of words"] = baselines(task)["bag_of_words"]["accuracy"]
        scores[f"{title}, data"] = task.name
    return scores


def starts(recipe: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        "from scratch": {"steps": 0},
        "like budgets": {"steps": 500},
        "course checkpoint": {"checkpoint": f"{recipe['arch']}-small"},
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={"checkpoint": None, "documents": None, "tuning_steps": 75, "tested": 400},
    conditions={
        f"{name}, {start}": recipe | settings
        for name, recipe in MODELS.items()
        for start, settings in starts(recipe).items()
    },
    quick={"steps": 2, "tuning_steps": 2, "tested": 8, "documents": QUICK_DOCUMENTS},
    checkpoints=[f"{recipe['arch']}-small" for recipe in MODELS.values()],
)
