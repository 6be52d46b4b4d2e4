"""The claims table of units 09 to 12, where each claim is tried on several models."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean
from typing import Literal

import pandas as pd
from IPython.display import HTML

from minibert.errors import MinibertError
from minibert_course.experiments.claims import Claim, with_predictions
from minibert_course.experiments.probing import MODELS
from minibert_course.experiments.runner import Experiment, Results
from minibert_course.workspace.my_model import NAME as MINE
from minibert_course.workspace.my_model import my_model


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A `Claim` about each model, with the same `id`, `text`, `paper`, `expect` and `margin`.

    `measured` names a measure of the sweep. `baseline` is a fixed level, or a measure of the same
    model, or of the model that `against` names. `scores` says what the two are, in words.
    """

    id: str
    text: str
    paper: str = ""
    scores: str
    measured: str
    baseline: str | float
    against: str | None = None
    expect: Literal["lower", "higher", "same"]
    margin: float = 0.0

    def of(self, results: Results, model: str) -> Claim:
        if isinstance(self.baseline, str):
            levels = results.values(self.against or model, self.baseline)
        else:
            levels = [self.baseline]
        return Claim(
            id=self.id,
            text=self.text,
            paper=self.paper,
            measured=(self.measured, results.values(model, self.measured)),
            baseline=(self.against or str(self.baseline), levels),
            expect=self.expect,
            margin=self.margin,
            on=f"{model} ({results.source})",
        )


def with_my_model(experiment: Experiment, results: Results) -> Results:
    """`results`, with one live run of `experiment` on the student's own model added.

    If that run cannot be made, it prints why and returns `results` as they were.
    """
    if not (folder := my_model()):
        print(f"There is no models/{MINE} here. Train one in unit 07, and it joins the table.")
        return results
    try:
        own = replace(experiment, conditions={MINE: {"model": str(folder)}}).run(seeds=[0])
    except MinibertError as error:
        print(f"{MINE} is left out. {error}")
        return results
    runs = pd.concat([results.runs, own.runs.assign(source=own.source)], ignore_index=True)
    return Results(runs, results.source)


def findings_table(
    results: Results, findings: Sequence[Finding], *, unit: str, data: str = ""
) -> HTML:
    """An HTML table of `findings`, with a column for each model in `results`.

    The predictions in `unit`'s log are about the first, bert-base. `data` says what the findings
    were measured on, if not on the runs' treebank.
    """
    columns = {
        "claim": [finding.text for finding in findings],
        "you predicted": [],
        "the paper": [finding.paper for finding in findings],
        "we measure": [finding.scores for finding in findings],
    }
    notes = []
    for model, runs in results.only(*MODELS, MINE).runs.groupby("condition", sort=False):
        columns[str(model)] = [_cell(finding.of(results, str(model))) for finding in findings]
        source = runs["source"].iloc[0] if model == MINE else results.source
        notes.append(f"{model}: {len(runs)} run(s), {source}, {data or runs['data'].iloc[0]}")
    note = (
        'Each cell answers "holds here?", and then gives the mean, its range over the runs, and '
        f"the baseline. {'; '.join(notes)}."
    )
    first = [finding.of(results, next(iter(MODELS))) for finding in findings]
    return with_predictions(columns, first, unit, f"<p>{html.escape(note, quote=False)}</p>")


def _cell(claim: Claim) -> str:
    ours, theirs = claim.measured[1], claim.baseline[1]
    if any(math.isnan(value) for value in (*ours, *theirs)):  # as with one layer, or one head
        return "not measured"
    places = 2 if 0 < claim.margin < 0.5 else 1
    spread = f"\n({min(ours):.{places}f} to {max(ours):.{places}f})" * (len(ours) > 1)
    return f"{claim.verdict}\n{mean(ours):.{places}f}{spread}\nagainst {mean(theirs):.{places}f}"
