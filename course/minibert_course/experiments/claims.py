"""The table that closes a lesson: what the paper says, beside what we measured."""

import html
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import mean
from typing import Literal

from IPython.display import HTML

from minibert.errors import MinibertError
from minibert_course.common.pages import table
from minibert_course.common.syllabus import find_log
from minibert_course.workspace import own_logs

Measurement = tuple[str, Sequence[float]]  # what was measured, and its value under each seed


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A row of `claims_table`. `id` ties it to a log's prediction, and `text` states it.

    `measured` and `baseline` are each a label and a value for each seed. `expect` is how the first
    should compare with the second if the claim is true here: "lower", "higher" or "same".
    Differences up to `margin` count as none. `paper` is what the paper reports, and `on` names the
    model and the data.
    """

    id: str
    text: str
    paper: str = ""
    measured: Measurement
    baseline: Measurement
    expect: Literal["lower", "higher", "same"]
    on: str
    margin: float = 0.0

    @property
    def verdict(self) -> Literal["yes", "no", "unclear"]:
        """A verdict must hold for every pairing of seeds, or it is "unclear"."""
        ours, theirs = self.measured[1], self.baseline[1]
        found = {
            "same" if abs(a - b) <= self.margin else "lower" if a < b else "higher"
            for a in ours
            for b in theirs
        }
        return "yes" if found == {self.expect} else "unclear" if self.expect in found else "no"


def claims_table(claims: Sequence[Claim], *, unit: str | None = None) -> HTML:
    """An HTML table of `claims`. Each figure is a mean over seeds, with their range.

    `unit` adds that unit's log's predictions. If they cannot be read, a note says why.
    """
    columns = {
        "claim": [c.text for c in claims],
        "you predicted": [],
        "the paper": [c.paper for c in claims],
        "measured": [_spread(*c.measured) for c in claims],
        "compared with": [_spread(*c.baseline) for c in claims],
        "holds here?": [str(c.verdict) for c in claims],
        "measured on": [c.on for c in claims],
    }
    return with_predictions(columns, claims, unit)


def with_predictions(
    columns: dict[str, list[str]], claims: Sequence[Claim], unit: str | None, note: str = ""
) -> HTML:
    """Fill the column "you predicted" from the unit's log, and drop any column that is empty."""
    figures = {claim.id: asdict(claim) for claim in claims}
    try:
        predicted = own_logs.predicted(find_log(unit), figures) if unit else {}
        columns = columns | {"you predicted": [predicted.get(c.id, "") for c in claims]}
    except MinibertError as error:
        note += f"<p>Your predictions are left out: {html.escape(str(error))}</p>"
    filled = {title: map(html.escape, cells) for title, cells in columns.items() if any(cells)}
    # A stored lesson keeps the figures, and the class's digest reads them there.
    stored = {"claims": list(figures.values())}
    return HTML(table(filled, zip(*filled.values(), strict=True)) + note, metadata=stored)


def _spread(label: str, values: Sequence[float]) -> str:
    seeds = f"\n({min(values):.4g} to {max(values):.4g}, {len(values)} seeds)"
    return f"{label}: {mean(values):.4g}" + (seeds if len(values) > 1 else "")
