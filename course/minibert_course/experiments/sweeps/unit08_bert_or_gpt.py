"""Lesson 08: BERT's table 1 in small. Does one sentence follow from another?"""

import minibert
from minibert.tasks import baselines, finetune
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.runner import Experiment, Run


def measure(*, seed: int, model: str, rate: float, examples: int, tested: int, epochs: int) -> Run:
    task = task_or_stand_in("sick_entailment").sample(train=examples, test=tested, seed=seed)
    tuned = finetune(*minibert.load(model), task, epochs=epochs, rate=rate, seed=seed)
    counted = baselines(task)
    return {
        "accuracy": tuned.score(task.test)["accuracy"],
        "majority": counted["majority"]["accuracy"],
        "bag of words": counted["bag_of_words"]["accuracy"],
        "data": task.name,
    }


EXPERIMENT = Experiment(
    name="bert_or_gpt",
    measure=measure,
    shared={"examples": 400, "tested": 500, "epochs": 3},
    # No rate was searched for. The large models have their papers', the small ones the default.
    conditions={
        "bert-small": {"model": "bert-small", "rate": 5e-4},
        "gpt-small": {"model": "gpt-small", "rate": 5e-4},
        "bert-base": {"model": "google-bert/bert-base-uncased", "rate": 5e-5},
        "GPT-2": {"model": "openai-community/gpt2", "rate": 6.25e-5},
    },
    quick={"examples": 8, "tested": 8, "epochs": 1},
    checkpoints=["bert-small", "gpt-small"],
)
