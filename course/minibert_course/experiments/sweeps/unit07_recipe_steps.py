"""Lesson 07: from local heads to `minibert pretrain`'s recipe, one departure at a time.

Every score is on validation data, cut from the training text and from SICK's training pairs.
"""

from dataclasses import replace

from minibert.tasks import finetune
from minibert.training import Pretraining, parameter_groups, recipe, train, trapezoid
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of, for_validation
from minibert_course.experiments.next_sentence import next_sentence_scores
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.supervised import beside_counting


def measure(
    *,
    seed: int,
    mask_rate: float,
    pairs: bool,
    muon: bool,
    width: int,
    steps: int,
    tuning_steps: int,
    documents: int | None,
) -> Run:
    corpus = for_validation(corpus_of("bert", 4096, documents))
    text = Pretraining(corpus, mask_rate=mask_rate, seed=seed)
    model = text.new_model(width=width, pairs=pairs)
    groups = recipe.recipe_groups(model, 2e-3) if muon else parameter_groups(model, 2e-3)
    schedule = recipe.schedule if muon else trapezoid
    for _ in train(model, groups, schedule, text.batch, text.loss, steps=steps):
        pass
    sick = task_or_stand_in("sick_entailment")
    learned = [pair for number, pair in enumerate(sick.train) if number % 5]
    sick = replace(sick, train=learned, test=sick.train[::5])
    tuned = finetune(model, corpus.tokenizer, sick, steps=tuning_steps, batch_size=32, seed=seed)
    scores = {"loss": text.held_out_loss(model), **text.baselines()}
    return scores | next_sentence_scores(model, corpus) | beside_counting(tuned, sick)


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "mask_rate": 0.3,
        "pairs": True,
        "muon": False,
        "width": 128,
        "steps": 1500,
        "tuning_steps": 350,
        "documents": None,
    },
    conditions={
        "local heads": {"mask_rate": 0.15, "pairs": False},
        "+ mask 30%": {"pairs": False},
        "+ heads for pairs": {},
        "+ Muon": {"muon": True},
    },
    quick={"width": 32, "steps": 3, "tuning_steps": 2, "documents": QUICK_DOCUMENTS},
    fingerprint=[{"pairs": False}, {"muon": True}],
)
