"""Boxes and arrows, in the one style that all the diagrams share. Places are in inches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import Circle, FancyArrowPatch, FancyBboxPatch, Patch
from matplotlib.path import Path
from matplotlib.text import Text

from minibert_course.views.style import PALE_BLUE, PALE_GREY, PALE_ORANGE, bare_axes, show

Point = tuple[float, float]
Step = tuple[Any, ...]  # a place, a label, a kind, and perhaps the shape of what leaves the box

# A kind of box differs in its outline as well as its colour, and the key names those in use.
KINDS: dict[str, dict[str, Any]] = {
    "data": {"fc": PALE_GREY, "ec": PALE_GREY},
    "no parameters": {"fc": "white", "ec": "0.3"},
    "learned": {"fc": PALE_BLUE, "ec": "0.15", "lw": 1.3},
    "new, learned": {"fc": "#cdeee0", "ec": "0.15", "lw": 2.2},
    "frozen": {"fc": PALE_BLUE, "ec": "0.3", "ls": "--"},
    "loss": {"fc": PALE_ORANGE, "ec": "#a34700", "ls": ":", "lw": 1.5},
}
SHAPE: dict[str, Any] = {"size": 8, "color": "#7a3b69", "family": "monospace"}
STATES = "(batch, length, hidden)"
PADDING, KEY_HEIGHT = 0.08, 0.35


@dataclass(frozen=True)
class Box:
    x: float
    y: float
    width: float = 0.0
    height: float = 0.0

    def edge(self, toward: Point) -> Point:
        """Where a line from the centre to `toward` leaves the box."""
        dx, dy = toward[0] - self.x, toward[1] - self.y
        reach = min(size / 2 / abs(d) for size, d in ((self.width, dx), (self.height, dy)) if d)
        return self.x + reach * dx, self.y + reach * dy

    def top(self, x: float | None = None) -> Point:
        return self.x if x is None else x, self.y + self.height / 2

    def bottom(self, x: float | None = None) -> Point:
        return self.x if x is None else x, self.y - self.height / 2


class Drawing:
    """(0, 0) is the bottom left. `description` is the text alternative."""

    def __init__(self, width: float, height: float, description: str) -> None:
        self.figure, self.axes = bare_axes()
        FigureCanvasAgg(self.figure)  # to measure text with
        self.figure.set_size_inches(width, height + KEY_HEIGHT)
        self.axes.set(xlim=(0, width), ylim=(-KEY_HEIGHT, height))
        self.description = description
        self.boxes: list[Box] = []
        self.lines: list[tuple[Point, Point]] = []
        self._kinds: set[str] = set()

    def text(self, x: float, y: float, text: str, **style: Any) -> Text:
        """Centred unless `style` says otherwise. $...$ is mathematics."""
        usual: dict[str, Any] = {"ha": "center", "va": "center", "size": 9, "parse_math": True}
        return self.axes.text(x, y, text, **usual | style)

    def title(self, x: float, y: float, text: str) -> None:
        self.text(x, y, text, size=10, weight="bold")

    def shape(self, x: float, y: float, shape: str, ha: str = "left") -> None:
        """A tensor's axes, such as "(batch, length, hidden)"."""
        self.text(x, y, shape, ha=ha, **SHAPE)

    def box(
        self, x: float, y: float, label: str, kind: str = "data", width: float = 0, **style: Any
    ) -> Box:
        """Centred on (x, y). It fits its label, and is at least `width` wide."""
        extent = self.text(x, y, label, **style).get_window_extent()
        across, up = (pixels / self.figure.dpi + 2 * PADDING for pixels in extent.size)
        box = Box(x, y, max(width, across), max(0.32, up))
        self._outline(box, **KINDS[kind])
        self.boxes.append(box)
        self._kinds.add(kind)
        return box

    def tokens(
        self, xs: Iterable[float], y: float, labels: Iterable[str], kind: str = "data", **style: Any
    ) -> list[Box]:
        """A box at each of `xs`, unless its label is empty. `style` is as for `box`."""
        pairs = zip(xs, labels, strict=True)
        return [self.box(x, y, label, kind, **style) for x, label in pairs if label]

    def states(self, xs: Iterable[float], y: float, width: float, letter: str = "h") -> list[Box]:
        """A numbered vector at each of `xs`: h0, h1 and so on."""
        return [self.box(x, y, f"${letter}_{n}$", width=width) for n, x in enumerate(xs)]

    def operator(self, x: float, y: float, symbol: str) -> Box:
        """A small circle, for a sum or a product."""
        self.axes.add_patch(Circle((x, y), 0.12, fc="white", ec="0.3"))
        self.text(x, y, symbol, size=10)
        self.boxes.append(Box(x, y, 0.24, 0.24))
        return self.boxes[-1]

    def arrow(
        self,
        start: Box | Point,
        end: Box | Point,
        shape: str = "",
        *,
        via: Sequence[Point] = (),
        **style: Any,
    ) -> None:
        """Bends at `via`. `shape` stands beside its last stretch, and `style` is matplotlib's."""
        first, last = (it if isinstance(it, Box) else Box(*it) for it in (start, end))
        centres = [(first.x, first.y), *via, (last.x, last.y)]
        points = [first.edge(centres[1]), *via, last.edge(centres[-2])]
        usual: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "color": "0.2", "lw": 1}
        self.axes.add_patch(FancyArrowPatch(path=Path(points), **usual | style))
        self.lines += pairwise(points)
        if shape:
            (x0, y0), (x1, y1) = points[-2:]
            x, y, level = (x0 + x1) / 2, (y0 + y1) / 2, abs(x1 - x0) > abs(y1 - y0)
            self.shape(*((x, y + 0.12, shape, "center") if level else (x + 0.07, y, shape)))

    def arrows(self, *stops: Box | Point, **style: Any) -> None:
        """From each stop to the next."""
        for start, end in pairwise(stops):
            self.arrow(start, end, **style)

    def arrows_into(self, wide: Box, below: Iterable[Box]) -> None:
        """Straight up, from each box to the wide one over them."""
        for box in below:
            self.arrow(box, wide.bottom(box.x))

    def arrows_from(self, wide: Box, above: Iterable[Box]) -> None:
        """Straight up, from the wide box to each of those over it."""
        for box in above:
            self.arrow(wide.top(box.x), box)

    def column(self, x: float, steps: Sequence[Step], width: float = 0.0) -> list[Box]:
        """Boxes joined by arrows. A step's place is its y."""
        boxes = [self.box(x, y, label, kind, width) for y, label, kind, *_ in steps]
        return self._joined(boxes, steps)

    def row(self, y: float, steps: Sequence[Step], width: float = 0.0) -> list[Box]:
        """Boxes joined by arrows. A step's place is its x."""
        boxes = [self.box(x, y, label, kind, width) for x, label, kind, *_ in steps]
        return self._joined(boxes, steps)

    def frame(self, left: float, bottom: float, right: float, top: float, label: str = "") -> None:
        """A thin line round a group, with `label` inside its top left corner."""
        area = Box((left + right) / 2, (bottom + top) / 2, right - left, top - bottom)
        self._outline(area, fill=False, ec="0.55", lw=0.8)
        if label:
            self.text(left + 0.07, top - 0.06, label, ha="left", va="top", size=8, style="italic")

    def show(self) -> None:
        key = [Patch(label=kind, **KINDS[kind]) for kind in KINDS if kind in self._kinds]
        if len(key) > 1:
            self.figure.legend(handles=key, loc="lower center", ncols=len(key), fontsize=8)
        show(self.figure, self.description)

    def _joined(self, boxes: list[Box], steps: Sequence[Step]) -> list[Box]:
        for (start, end), step in zip(pairwise(boxes), steps, strict=False):
            self.arrow(start, end, *step[3:])
        return boxes

    def _outline(self, box: Box, **style: Any) -> None:
        corner = (box.x - box.width / 2, box.y - box.height / 2)
        rounded = "round,pad=0,rounding_size=0.05"
        self.axes.add_patch(FancyBboxPatch(corner, box.width, box.height, rounded, **style))
