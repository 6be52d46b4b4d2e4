"""Plots of one number for each attention head. Layers and heads count from 1."""

import math
from collections.abc import Mapping

import matplotlib
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from torch import Tensor

from minibert.analysis.maps import head_name
from minibert.errors import MinibertError
from minibert_course.experiments.live_measures import in_a_plane
from minibert_course.views.descriptions import SLIGHT, describe_trend, number, quoted
from minibert_course.views.style import COLOURS, centred, show

PANELS_IN_A_ROW, MOST_WIDTH = 4, 9.0
EVEN = "uniform attention"

ByHead = Mapping[str, Float[Tensor, "layers heads"]]


def show_by_layer(
    measures: ByHead, *, ylabel: str, even: Mapping[str, float] | None = None, level: str = EVEN
) -> None:
    """Display a dot for each head, and a line through each layer's mean.

    `measures` maps each panel's title to a (layers, heads) tensor, and `ylabel` names the axis. A
    measure that `even` names gets a line at that value, which the legend calls `level`. Returns
    nothing. Raises MinibertError if there is no measure, or one of another shape.
    """
    figure = by_layer_figure(measures, ylabel=ylabel, even=even, level=level)
    show(figure, describe_heads(measures, ylabel, even=even, level=level))


def show_head_grid(grids: ByHead, *, scale: str) -> None:
    """Display a heat map for each title's (layers, heads) tensor in `grids`.

    All share a colour scale, named `scale`, which diverges if a value is negative. Returns nothing.
    Raises MinibertError if there is no grid, or one of another shape.
    """
    show(head_grid_figure(grids, scale=scale), describe_heads(grids, scale))


def show_head_clusters(divergences: Float[Tensor, "all all"], *, heads: int) -> None:
    """Display each head as its layer's number, near to those that attend alike.

    `divergences` has a row and a column for each head of the model, and a layer has `heads` of
    them. Returns nothing. Raises MinibertError if the two do not fit.
    """
    figure = head_clusters_figure(divergences, heads=heads)
    show(figure, describe_clusters(divergences, heads=heads))


def describe_heads(
    measures: ByHead,
    what: str,
    *,
    even: Mapping[str, float] | None = None,
    level: str = EVEN,
    tolerance: float = 0,
) -> str:
    """A difference within `tolerance` is not told."""
    told = [f"A value for each head, of {quoted(what)}."]
    for name, values in _arrays(measures).items():
        grid, layers = measures[name], range(1, len(values) + 1)
        means, span = values.mean(axis=1), float(np.ptp(values))
        trend = describe_trend(layers, means, span=max(span, tolerance / SLIGHT))
        if np.ptp(means) < tolerance:
            trend = f"about {number(means.mean())} throughout"
        told.append(
            f"{quoted(name)}: about {number(values.mean())} at every head."
            if span < tolerance
            else f"{quoted(name)}: highest {number(values.max())} at head {head_name(grid)}, "
            f"lowest {number(values.min())} at head {head_name(-grid)}; the mean by layer is "
            f"{trend}."
        )
        if even and name in even:
            count = (values > float(even[name]) + tolerance).sum()
            clearly = "clearly " * (tolerance > 0)
            above = f"{clearly}above {quoted(level)}, which is {number(even[name])}"
            told.append(f"{count} of {values.size} heads are {above}.")
    return " ".join(told)


def describe_clusters(divergences: Tensor, *, heads: int) -> str:
    count = len(divergences)
    others = divergences.detach().cpu().numpy() + np.diag(np.full(count, np.inf))
    apart = np.abs(others.argmin(axis=1) // heads - np.arange(count) // heads)
    return (
        f"{count} heads in a plane, marked by layer, where those that attend alike lie close. The "
        f"most similar head is in the same layer for {(apart == 0).sum()} of them, in the layer "
        f"above or below for {(apart == 1).sum()}, and further off for {(apart > 1).sum()}. By "
        f"chance, it would be in the same layer for {count * (heads - 1) / max(1, count - 1):.0f}."
    )


def by_layer_figure(
    measures: ByHead, *, ylabel: str, even: Mapping[str, float] | None = None, level: str = EVEN
) -> Figure:
    arrays = _arrays(measures)
    figure, panels = _panels(len(arrays), widest=5.0, tallest=2.9, sharey=True)
    for axes, (name, values) in zip(panels, arrays.items(), strict=True):
        layers, heads = np.arange(1, len(values) + 1), values.shape[1]
        spread = layers[:, None] + 0.4 * ((np.arange(heads) + 0.5) / heads - 0.5)
        (dots,) = axes.plot(spread.ravel(), values.ravel(), "o", linestyle="", label="a head")
        dots.set(color=COLOURS[0], alpha=0.55, markersize=4, markeredgewidth=0)
        axes.plot(layers, values.mean(axis=1), "k", linestyle="-", label="the layer's mean")
        if even and name in even:
            ends, height = [0.6, len(values) + 0.4], [even[name]] * 2
            axes.plot(ends, height, color=COLOURS[1], linestyle="--", lw=1, label=level)
        axes.set(title=name, xlabel="layer", xticks=_ticks(len(values), 8))
        if axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            axes.set_ylabel(ylabel)
    entries = {str(line.get_label()): line for axes in panels for line in axes.lines}
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=3)
    return figure


def head_grid_figure(grids: ByHead, *, scale: str) -> Figure:
    arrays = _arrays(grids)
    every = np.concatenate([values[np.isfinite(values)] for values in arrays.values()])
    most, signed = np.abs(every).max(initial=0) or 1, bool((every < 0).any())
    cmap, norm = "RdBu" if signed else "Blues", Normalize(-most * signed, most)
    figure, panels = _panels(len(arrays), widest=3.9, tallest=3.6)
    side = figure.get_figwidth() / panels[0].get_gridspec().ncols - 0.8  # type: ignore[union-attr]
    for axes, (name, values) in zip(panels, arrays.items(), strict=True):
        layers, heads = values.shape
        extent = (0.5, heads + 0.5, layers + 0.5, 0.5)
        image = axes.imshow(values, extent=extent, aspect="auto", cmap=cmap, norm=norm)
        axes.set(title=name, xlabel="head", ylabel="layer")
        axes.set(xticks=_ticks(heads, int(side / 0.22)), yticks=_ticks(layers, 12))
        axes.spines[:].set_visible(True)
        roomy = side / max(layers, heads) >= 0.33
        decimals = 0 if most >= 20 else 1 if most >= 2 else 2 if most >= 0.05 else 3
        for (layer, head), value in np.ndenumerate(values):
            # In grey, red and blue look alike. So a cell with no room for its number has its sign.
            if roomy or value < -0.05 * most:
                label = f"{value:z.{decimals}f}".replace("-", "−") if roomy else "−"
                ink = "white" if abs(value) > 0.6 * most else "black"
                centred(axes, head + 1, layer + 1, label, size=7, color=ink)
    figure.colorbar(image, ax=panels, label=scale, shrink=0.9)
    return figure


def head_clusters_figure(divergences: Tensor, *, heads: int) -> Figure:
    count = len(divergences)
    if divergences.shape != (count, count) or heads < 1 or count % heads:
        raise MinibertError(
            f"Divergences of shape {tuple(divergences.shape)} are not those of layers of {heads} "
            "heads. Give a row and a column for each head of the model."
        )
    points = in_a_plane(divergences)
    figure, layers = Figure(figsize=(6.4, 5.0)), np.arange(count) // heads
    axes, depth = figure.subplots(), layers / max(1, layers[-1])
    for order, ((x, y), layer, deep) in enumerate(zip(points, layers, depth, strict=True)):
        # A disc and its number share a `zorder`, so that the next disc covers both.
        fill, ink = matplotlib.colormaps["viridis_r"](deep), "white" if deep > 0.45 else "black"
        axes.plot(x, y, "o", markersize=14, color=fill, markeredgecolor="white", zorder=order)
        label = axes.text(x, y, str(layer + 1), ha="center", va="center_baseline", zorder=order)
        label.set(fontsize=8, color=ink)
    axes.set(xticks=[], yticks=[], title="Each head, shown by the number of its layer")
    axes.set_xlabel("Heads that attend alike lie close. The directions mean nothing.")
    axes.set_aspect("equal", adjustable="datalim")
    axes.spines[:].set(visible=True, color="0.8")
    return figure


def _arrays(grids: ByHead) -> dict[str, np.ndarray]:
    if not grids or any(grid.ndim != 2 for grid in grids.values()):
        raise MinibertError("Give at least one measure, and each as a (layers, heads) tensor.")
    return {name: grid.detach().cpu().float().numpy() for name, grid in grids.items()}


def _panels(
    count: int, *, widest: float, tallest: float, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / PANELS_IN_A_ROW)
    columns = math.ceil(count / rows)
    width = min(widest, MOST_WIDTH / columns)
    figure = Figure(figsize=(width * columns + 0.7, min(tallest, width) * rows + 0.3))
    panels = list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _ticks(count: int, most: int) -> range:
    return range(1, count + 1, math.ceil(count / most))
