"""Dependency trees, as arcs over a sentence. Everything here is measured in inches."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from minibert.errors import MinibertError
from minibert_course.views.descriptions import quoted
from minibert_course.views.style import COLOURS, bare_axes, centred, shortened, show

LETTER, BARE_WORD, LABELLED_WORD, LEAST_WIDTH = 0.085, 0.5, 0.76, 6.0
STEP, TITLE, WORDS = 0.21, 0.42, 0.32  # the heights of a level of arcs, a title and the words

Parents = Sequence[int | None]
Arc = tuple[int, int]  # from a parent to its child


def show_tree(
    words: Sequence[str], arcs: Mapping[str, Parents], *, relations: Sequence[str] | None = None
) -> None:
    """Display dependency trees over `words`, with an arrow to each word from its parent.

    `arcs` maps each panel's title to each word's parent, counted from 0; None, or the word itself,
    draws no arrow. `relations` labels the first panel. In the others an arc is solid if the first
    has it, either way round, and otherwise dashed. Returns nothing. Raises MinibertError if there
    is no tree, or a tree or `relations` does not fit the words.
    """
    figure = tree_figure(words, arcs, relations=relations)
    show(figure, describe_tree(words, arcs, relations=relations))


def describe_tree(
    words: Sequence[str], arcs: Mapping[str, Parents], *, relations: Sequence[str] | None = None
) -> str:
    """The first panel in full, and of the others the arrows that it lacks."""

    def arrow(parent: int, child: int) -> str:
        return f"{quoted(words[parent])} to {quoted(words[child])}"

    (title, first), *others = ((title, _arcs(parents)) for title, parents in arcs.items())
    named = (arrow(a, b) + (f" ({relations[b]})" if relations else "") for a, b in first)
    told = [f"Arrows from parent to child. {quoted(title)}: {', '.join(named) or 'none'}."]
    for title, own in others:
        lacking = [arrow(a, b) for a, b in own if (a, b) not in first and (b, a) not in first]
        rest = f"; not {', '.join(lacking)}" * bool(lacking)
        matching = f"{len(own) - len(lacking)} of {len(own)} match the first tree, direction aside"
        told.append(f"{quoted(title)}: {matching}{rest}.")
    return " ".join(told)


def tree_figure(
    words: Sequence[str], arcs: Mapping[str, Parents], *, relations: Sequence[str] | None = None
) -> Figure:
    _require_trees(words, arcs, relations)
    shown = [shortened(word) for word in words]
    narrowest = LABELLED_WORD if relations else BARE_WORD
    widths = [max(narrowest, LETTER * len(word) + 0.2) for word in shown]
    centres = [end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]
    panels = {title: _levels(_arcs(parents)) for title, parents in arcs.items()}
    first = {frozenset(arc) for arc in next(iter(panels.values()))}
    figure, axes = bare_axes()
    floor = 0.0
    for index, (title, levels) in enumerate(panels.items()):
        labels = None if index else relations
        if index:
            agreeing = sum(frozenset(arc) in first for arc in levels)
            title += f": {agreeing} of {len(levels)} match the top tree, direction aside (solid)"
        axes.text(0.05, floor - 0.2, title, fontweight="bold")
        top = max(levels.values(), default=0) + (0.6 if labels else 0)
        floor -= TITLE + STEP * top
        for centre, word in zip(centres, shown, strict=True):
            axes.text(centre, floor - 0.18, word, ha="center", fontsize=10.5)
        for (parent, child), level in levels.items():
            # Higher arcs leave nearer to the word's middle, so that nested ones do not cross.
            start = centres[parent] + (0.05 + 0.14 / level) * (1 if child > parent else -1)
            agrees = frozenset((parent, child)) in first
            colour = COLOURS[0 if agrees else 1] if index else "0.2"
            _arrow(axes, start, centres[child], floor, STEP * level, colour, solid=agrees)
            if labels:
                _label(axes, (start + centres[child]) / 2, floor + STEP * level, labels[child])
        if labels:
            for word in {*range(len(words))} - {child for _, child in levels}:
                if labels[word] == "root":
                    _arrow(axes, centres[word], centres[word], floor, STEP * top, "0.2", solid=True)
                    _label(axes, centres[word], floor + STEP * top, "root")
        floor -= WORDS
    width = max(sum(widths), LEAST_WIDTH, *(LETTER * (len(title) + 50) for title in arcs))
    axes.set(xlim=(0, width), ylim=(floor, 0))
    figure.set_size_inches(width, -floor)
    return figure


def _require_trees(
    words: Sequence[str], arcs: Mapping[str, Parents], relations: Sequence[str] | None
) -> None:
    if not arcs or (relations is not None and len(relations) != len(words)):
        raise MinibertError("Give at least one tree, and if any relations, one for each word.")
    for title, parents in arcs.items():
        if len(parents) != len(words) or not all(0 <= a < len(words) for a, _ in _arcs(parents)):
            raise MinibertError(
                f"{title!r} does not fit the {len(words)} words. Give each word a parent from 0 to "
                f"{len(words) - 1}, or None."
            )


def _arcs(parents: Parents) -> list[Arc]:
    return [(int(p), child) for child, p in enumerate(parents) if p is not None and p != child]


def _levels(arcs: list[Arc]) -> dict[Arc, int]:
    """The shortest first, each arc goes one level above those that it overlaps."""
    levels: dict[Arc, int] = {}
    for arc in sorted(arcs, key=lambda arc: abs(arc[0] - arc[1])):
        under = (
            n for other, n in levels.items() if min(arc) < max(other) and min(other) < max(arc)
        )
        levels[arc] = 1 + max(under, default=0)
    return levels


def _arrow(
    axes: Axes, start: float, end: float, floor: float, height: float, colour: str, *, solid: bool
) -> None:
    """Up, across and down, with rounded corners."""
    top, turn = floor + height, max(-0.13, min(0.13, (end - start) / 2))
    rise = [(start, floor), (start, top - abs(turn)), (start, top), (start + turn, top)]
    fall = [(end - turn, top), (end, top), (end, top - abs(turn)), (end, floor + 0.03)]
    corner = [Path.LINETO, Path.CURVE3, Path.CURVE3]
    path = Path(rise + fall, [Path.MOVETO, *corner, *corner, Path.LINETO])
    dashes = "-" if solid else (0, (3, 2))
    axes.add_artist(PathPatch(path, fill=False, ec=colour, lw=1.2, ls=dashes))
    axes.plot(end, floor + 0.03, marker="v", markersize=5, color=colour)


def _label(axes: Axes, x: float, y: float, text: str) -> None:
    centred(axes, x, y, shortened(text), size=7.5, bbox={"fc": "white", "ec": "none", "pad": 0.8})
