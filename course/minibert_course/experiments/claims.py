"""The table that closes a lesson: what the paper says, beside what we measured."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Literal

from IPython.display import HTML

Measurement = tuple[str, Sequence[float]]  # what was measured, and its value under each seed


@dataclass(frozen=True, kw_only=True)
class Claim:
    """`expect` is how `measured` should compare with `baseline` if the claim is true here.

    Differences up to `margin` count as none. `on` names the model and the data.
    """

    id: str
    text: str
    paper: str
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


def claims_table(claims: Sequence[Claim]) -> HTML:
    """Each figure is a mean over seeds, with their range."""
    rows = [["claim", "the paper", "measured", "compared with", "holds here?", "measured on"]]
    rows += [
        [c.text, c.paper, _spread(*c.measured), _spread(*c.baseline), c.verdict, c.on]
        for c in claims
    ]
    lines = []
    for row in rows:
        tag = "th" if row is rows[0] else "td"
        style = "text-align: left; vertical-align: top; white-space: pre-line"
        cells = (f'<{tag} style="{style}">{html.escape(text)}</{tag}>' for text in row)
        lines.append(f"<tr>{''.join(cells)}</tr>")
    return HTML(f"<table>{''.join(lines)}</table>")


def _spread(label: str, values: Sequence[float]) -> str:
    seeds = f"\n({min(values):.4g} to {max(values):.4g}, {len(values)} seeds)"
    return f"{label}: {mean(values):.4g}" + (seeds if len(values) > 1 else "")
