"""Lesson 12: Htut's trees from each head, before and after tuning for entailment."""

from statistics import mean

from minibert.analysis import Survey, head_name, survey
from minibert.tasks import finetune
from minibert.training import untrained
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.probing import MODELS, open_model, third
from minibert_course.experiments.runner import Experiment, Run

RELATIONS = ("nsubj", "obj", "det", "amod")


def _scores(found: Survey) -> dict[str, float]:
    """A tree's is the best head's, as in the paper. The relations' are held out, and averaged."""
    best = [found.relation(r, direction="either") for r in RELATIONS if r in found.relations]
    return {way: 100 * float(heads.max()) for way, heads in found.trees.items()} | {
        "specialists": 100 * mean(relation.held_out or 0 for relation in best),
        "offsets": 100 * mean(relation.held_out_offset_baseline or 0 for relation in best),
    }


def measure(
    *, seed: int, model: str, sentences: int, labels: int, steps: int, start: str = ""
) -> Run:
    bert, tokenizer = open_model(model, start, seed)
    name, drawn = third(bert, tokenizer, seed, sentences)
    found = survey(bert, tokenizer, drawn, trees=True)
    # Under another seed, or the model with random weights would be its own baseline.
    random = survey(untrained(bert, seed=seed + 100), tokenizer, drawn, trees=True)
    task = task_or_stand_in("sick_entailment").sample(train=labels, test=labels, seed=seed)
    tuned = finetune(bert, tokenizer, task, steps=steps, seed=seed)
    after = survey(tuned.body, tokenizer, drawn, trees=True)

    scores: Run = {"data": name, "chain": 100 * (found.chain or 0), **_scores(found)}
    for label, other in {"random": random, "tuned": after}.items():
        scores |= {f"{measure}, {label}": value for measure, value in _scores(other).items()}
    return scores | {
        "head": head_name(found.trees["parent attends"]),
        "entailment": tuned.score(task.test)["accuracy"],
        "tuning gains": scores["parent attends, tuned"] - scores["parent attends"],
    }


EXPERIMENT = Experiment(
    measure=measure,
    shared={"sentences": 200, "labels": 400, "steps": 75},
    conditions=MODELS,
    quick={"sentences": 8, "labels": 8, "steps": 1},
    fingerprint=[{"model": "bert-small", "steps": 2}],
    checkpoints=["bert-small"],
)
