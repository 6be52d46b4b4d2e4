"""Text alternatives: what a figure shows, said from its numbers. Names are always in quotes."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import pandas as pd

MOST_POINTS, MOST_CELLS, MOST_ROWS = 6, 20, 8  # that a listener can keep in mind
SLIGHT = 0.06  # of a figure's range

Lines = Mapping[str, tuple[Any, Any]]
Levels = Mapping[str, float]


def number(value: Any) -> str:
    value = round(float(value), 7)  # less is rounding error
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def quoted(name: object) -> str:
    return f"“{' '.join(str(name).split())}”"


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(quoted, names))


def describe_lines(what: str, lines: Lines, baselines: Levels) -> str:
    heights = np.concatenate([[], *(floats(y) for _, y in lines.values())])
    heights = heights[np.isfinite(heights)]
    span = float(np.ptp(heights)) if len(heights) else 0.0
    told = [f"{quoted(name)}: {describe_trend(*xy, span=span)}." for name, xy in lines.items()]
    told += [f"{quoted(name)} is level at {number(level)}." for name, level in baselines.items()]
    return " ".join([what, *told])


def describe_trend(x: Iterable[Any], y: Any, *, span: float) -> str:
    """A line's ends and its main turns. A change that is slight beside `span` is passed over."""
    points = [(a, b) for a, b in zip(x, floats(y), strict=True) if np.isfinite(b)]
    if not points:
        return "no points"
    if isinstance(points[0][0], str):
        return ", ".join(f"{number(b)} at {quoted(a)}" for a, b in points)
    xs, ys = np.array([(float(a), b) for a, b in points]).T
    order, kept = np.arange(len(ys)), {0, len(ys) - 1}
    along = xs if (np.diff(xs) > 0).all() else order
    if np.ptp(ys) > SLIGHT * span:
        kept |= {int(i) for i in (ys.argmin(), ys.argmax()) if _stands_out(ys, int(i), span)}
    while True:  # add the point that lies furthest from the line through those kept
        at = sorted(kept)
        missed = np.abs(ys - np.interp(along, along[at], ys[at]))
        if missed.max() <= SLIGHT * span or len(kept) >= MOST_POINTS:
            break
        kept.add(int(missed.argmax()))
    told = [f"{number(ys[0])} at {number(xs[0])}"]
    for before, after in pairwise(at):
        verb = "rises to" if ys[after] > ys[before] else "falls to"
        verb = "is still" if number(ys[after]) == number(ys[before]) else verb
        told.append(f"{verb} {number(ys[after])} at {number(xs[after])}")
    return ", ".join(told) + ", with more ups and downs between" * bool(missed.max() > span / 4)


def describe_seeds(runs: pd.DataFrame, measure: str, *, ranges: bool = True) -> str:
    """Each condition's mean, and its range where the seeds differ."""
    told = []
    for condition, values in runs.groupby("condition", sort=False)[measure]:
        least, most = number(values.min()), number(values.max())
        spread = f" ({least} to {most})" if ranges and least != most else ""
        told.append(f"{quoted(condition)} {number(values.mean())}{spread}")
    return "; ".join(told)


def describe_map(
    matrix: np.ndarray, rows: Sequence[str] | None, columns: Sequence[str] | None
) -> str:
    """A small matrix in full; of a larger one, its pattern and its strongest cell."""
    down = [*map(quoted, rows)] if rows else [*map(str, range(matrix.shape[0]))]
    across = [*map(quoted, columns)] if columns else [*map(str, range(matrix.shape[1]))]
    if matrix.dtype == bool:
        return _dark_cells(matrix, down, across)
    if not np.isfinite(matrix).all():
        return f"{(~np.isfinite(matrix)).sum()} of {matrix.size} cells are not finite"
    least, most = number(matrix.min()), number(matrix.max())
    if least == most:
        return f"every cell is {most}"
    if matrix.size <= MOST_CELLS:
        cells = (", ".join(map(number, row)) for row in matrix)
        told = (f"row {name} is {row}" for name, row in zip(down, cells, strict=True))
        return f"in columns {', '.join(across)}: {'; '.join(told)}"
    if _is_similarity(matrix):
        pairs = sorted(zip(*np.triu_indices(len(matrix), 1), strict=True), key=matrix.__getitem__)
        named = [f"{down[a]} with {across[b]} {number(matrix[a, b])}" for a, b in pairs]
        return f"off the diagonal, highest are {', '.join(named[:-4:-1])}; lowest is {named[0]}"
    row, column = np.unravel_index(matrix.argmax(), matrix.shape)
    least = "nearly 0" if 0 < matrix.min() < matrix.max() / 100 else least
    peak = f"from {least} to {most}, highest at row {down[row]}, column {across[column]}"
    return "; ".join([*_patterns(matrix, across), peak])


def floats(values: Any) -> np.ndarray:
    """From a list, a series, a tensor or a masked array, whose gaps become NaN."""
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float), np.nan)
    return np.array([float(value) for value in values])


def _stands_out(ys: np.ndarray, index: int, span: float) -> bool:
    return min(abs(ys[index] - ys[0]), abs(ys[index] - ys[-1])) > SLIGHT * span / 4


def _is_similarity(matrix: np.ndarray) -> bool:
    symmetric = matrix.shape == matrix.T.shape and np.allclose(matrix, matrix.T, atol=1e-5)
    return symmetric and np.allclose(matrix.diagonal(), 1) and len(np.unique(matrix)) > 2


def _patterns(matrix: np.ndarray, across: Sequence[str]) -> list[str]:
    height, width = matrix.shape
    zero, told = matrix == 0, []
    triangular = height == width and zero.all(axis=0).sum() <= 1
    if triangular and zero[np.triu_indices(height, 1)].all():
        told.append("0 above the diagonal")
    elif triangular and zero[np.tril_indices(height, -1)].all():
        told.append("0 below the diagonal")
    elif zero.all(axis=0).any():
        told.append(f"0 in {_runs(zero.all(axis=0), across)}")
    elif zero.mean() > 0.2:
        told.append(f"{zero.sum()} of {matrix.size} cells are 0")
    peaks = np.isclose(matrix, matrix.max(axis=1, keepdims=True))
    peaks &= peaks.sum(axis=1, keepdims=True) <= 2  # a level row has no peak
    counts = {f"in column {name}": peaks[:, at].sum() for at, name in enumerate(across)}
    if height == width:
        sides = {-1: "just left of", 0: "on", 1: "just right of"}
        counts |= {f"{side} the diagonal": peaks.trace(at) for at, side in sides.items()}
    told += [f"{n} of {height} rows peak {at}" for at, n in counts.items() if n > 0.4 * height]
    half, peaked = height // 2, max(counts.values()) > 0.4 * height
    if height == width and not peaked and matrix.min() >= 0:
        inside = (matrix[:half, :half].sum() + matrix[half:, half:].sum()) / matrix.sum()
        told += [f"the top left and bottom right quarters hold {inside:.0%}"] * int(inside > 0.8)
    steady = np.ptp(matrix, axis=0) < SLIGHT * np.ptp(matrix)
    if not told and steady[-(width // 4 + 1) :].all():
        told.append(f"the rows hardly differ in {_runs(steady, across)}")
    return told


def _dark_cells(dark: np.ndarray, down: Sequence[str], across: Sequence[str]) -> str:
    shapes = {
        "every cell is dark": np.ones(dark.shape),
        "no cell is dark": np.zeros(dark.shape),
        "dark on and below the diagonal": np.tri(*dark.shape),
        "dark everywhere but on the diagonal": 1 - np.eye(*dark.shape),
    }
    for said, shape in shapes.items():
        if (dark == shape).all():
            return said
    if (dark == dark[:, :1]).all():
        return f"{dark[:, 0].sum()} of {len(dark)} rows are dark all the way, and the rest nowhere"
    if len(dark) > MOST_ROWS:
        return f"{dark.sum()} of {dark.size} cells are dark, and the columns differ"
    return "; ".join(
        f"row {name} is dark in {_runs(row, across)}" for name, row in zip(down, dark, strict=True)
    )


def _runs(chosen: np.ndarray, names: Sequence[str]) -> str:
    runs = [[*run] for on, run in groupby(range(len(names)), chosen.__getitem__) if on]
    told = (names[run[0]] + f" to {names[run[-1]]}" * (len(run) > 1) for run in runs)
    return f"column{'s' * int(chosen.sum() > 1)} {', '.join(told)}" if runs else "no column"
