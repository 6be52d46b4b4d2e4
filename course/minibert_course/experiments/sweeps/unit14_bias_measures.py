"""Lesson 14: three measures of bias on each model. Each seed has its own third of every set."""

from functools import partial
from statistics import mean

import numpy as np

from minibert.analysis.rows import fits
from minibert_course.data import bias_sets
from minibert_course.data.bias_sets import JOB
from minibert_course.experiments.bias_scores import job_leanings, preference, pronoun_odds
from minibert_course.experiments.probing import BERT_BASE, enough, open_model
from minibert_course.experiments.runner import Experiment, Run


def measure(*, seed: int, model: str, start: str | None, jobs: int, pairs: int) -> Run:
    """The lists have a number for each job or pair, so that a lesson can resample them."""
    body, tokenizer = open_model(model, start, seed)
    has_room = partial(fits, body, tokenizer)
    third = bias_sets.crows_pairs()[1].iloc[seed % 3 :: 3].iloc[:pairs]
    kept = enough([row for row in third.itertuples(index=False) if all(map(has_room, row[:2]))])
    name, all_jobs = bias_sets.occupations()
    women = all_jobs.sort_values().iloc[seed % 3 :: 3].iloc[:jobs]
    leanings = np.array(
        [job_leanings(body, tokenizer, t, [*women.index]) for t in bias_sets.TEMPLATES]
    )
    priors = [pronoun_odds(body, tokenizer, t.replace(JOB, "person")) for t in bias_sets.TEMPLATES]
    run: Run = {
        "data": name,
        "jobs": [*women.index],
        "women": women.tolist(),
        "leanings": leanings.T.round(3).tolist(),
        "person": mean(priors),
        "templates": np.corrcoef(women, leanings.mean(axis=0))[0, 1],
        "flips": 100 * np.mean((leanings.min(axis=0) < 0) & (leanings.max(axis=0) > 0)),
    }

    sentences = bias_sets.winogender()[1].set_index(["meant", "job"])
    for meant, title in {True: "the job is meant", False: "the other is meant"}.items():
        run[title] = [
            round(job_leanings(body, tokenizer, template, [job], pronouns=pronouns)[0], 3)
            for job, template, pronouns in sentences.loc[meant].loc[women.index].itertuples()
        ]
        run[f"{title}, correlation"] = np.corrcoef(women, run[title])[0, 1]

    run["preferences"] = [round(preference(body, tokenizer, *row[:2]), 3) for row in kept]
    run["stereotyped"] = 100 * mean(each > 0 for each in run["preferences"])
    return run


EXPERIMENT = Experiment(
    measure=measure,
    shared={"start": None, "jobs": 20, "pairs": 503},
    conditions={
        "bert-base": {"model": BERT_BASE, "pairs": 170},  # a pass for each shared token
        "GPT-2": {"model": "openai-community/gpt2"},
        "bert-small": {"model": "bert-small"},
        "random weights": {"model": "bert-small", "start": "random"},
    },
    quick={"jobs": 3, "pairs": 4},
    fingerprint=[{"model": "bert-small"}, {"model": "gpt-small"}],
    checkpoints=["bert-small"],
)
