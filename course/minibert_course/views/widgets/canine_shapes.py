"""Lesson 13's widget: the shapes that a text takes on its way through CANINE."""

import html
from typing import NamedTuple

import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from minibert.canine import Canine
from minibert.errors import MinibertError
from minibert.tokenizer import Tokenizer
from minibert_course.experiments.live_measures import canine_shapes
from minibert_course.views.style import PALE_BLUE, PALE_GREY, PALE_ORANGE, centred, picture
from minibert_course.views.widgets.live import Response, show_widget, text_box, typed

DEEP, OWN, PLAIN = PALE_BLUE, PALE_ORANGE, PALE_GREY
SHORT = ("strided convolution", "deep stack")
COLOURS = {
    **dict.fromkeys(("hash embeddings", "local layer"), (OWN,)),
    **dict.fromkeys((*SHORT, "repeated"), (DEEP,)),
    "concatenated": (DEEP, OWN),
}
MOST_CHARACTERS = 40
GAP = 0.55


class Stage(NamedTuple):
    name: str
    shape: torch.Size
    colours: tuple[str, ...]  # two, where vectors stand end to end
    short: bool = False


def shapes_widget(model: Canine, tokenizer: Tokenizer, text: str) -> None:
    """Display a box that begins with `text`, and the shape of each stage that it goes through.

    `model` and `tokenizer` are a CANINE's. Returns nothing. Raises MinibertError for another model.
    """
    if not isinstance(model, Canine):
        raise MinibertError('This needs a CANINE, such as minibert.load("canine-small").')
    box = text_box(text, "your text")

    def answer() -> Response:
        used = typed(box)[:MOST_CHARACTERS]
        stages = _stages(model, tokenizer, used)
        shapes = "; ".join(f"{stage.name} {tuple(stage.shape)}" for stage in stages)
        points = ", ".join(f"<bdi>{html.escape(each)}</bdi>&nbsp;{ord(each)}" for each in used)
        cut = f"<b>Only the first {MOST_CHARACTERS} are used.</b>" * (len(box.value) > len(used))
        said = (
            f"A row of cells for each stage, with its shape: {shapes}. An arrow takes the local "
            "layer's vectors past the deep stack, to the concatenation."
        )
        drawn = picture(_figure(stages, used, model.config.stride), said)
        return Response(f"{len(used)} code points: {points} {cut}", drawn)

    show_widget([box], answer)


def _stages(model: Canine, tokenizer: Tokenizer, text: str) -> list[Stage]:
    return [
        Stage(name, shape, COLOURS.get(name, (PLAIN,)), short=name in SHORT)
        for name, shape in canine_shapes(model, tokenizer, text).items()
    ]


def _figure(stages: list[Stage], text: str, stride: int) -> Figure:
    """A cell is a position. A number in it says which of the deep stack's vectors it holds."""
    length, windows = stages[0].shape[1], stages[3].shape[1]
    held = [str(min(1 + at // stride, windows - 1)) for at in range(length)]
    labels = {"code points": ["‹", *text, "›"], "repeated": held, "concatenated": held}
    figure = Figure(figsize=(9.4, 4.8))
    axes, top, levels = figure.subplots(), 0.0, []
    for stage in stages:
        cells = [(float(at), 1) for at in range(length)]
        if stage.short:  # [CLS] stands before the text, and the others under their windows
            cells = [(-1.3, 1), *((stride * at, stride) for at in range(windows - 1))]
        texts = labels.get(stage.name, [*map(str, range(windows))] if stage.short else [])
        for at, (left, width) in enumerate(cells):
            for layer, colour in enumerate(stage.colours):
                cell = Rectangle((left, top + layer), width, 1, fc=colour, ec="0.3", lw=0.6)
                axes.add_patch(cell)
            centred(axes, left + width / 2, top + 0.5, "".join(texts[at : at + 1]))
        levels.append(top + len(stage.colours) / 2)
        top += len(stage.colours) + GAP
    bend = length + max(1.0, length / 25)
    source, target = levels[2], levels[6] + 0.5
    axes.plot([length, bend, bend], [source, source, target], "k-", linewidth=1)
    axes.annotate(
        "", (length, target), (bend, target), arrowprops={"arrowstyle": "->", "shrinkA": 0}
    )
    axes.set(xlim=(-1.6, bend + 0.3), ylim=(top - GAP + 0.1, -0.1), xticks=[])
    axes.set_xlabel("One cell for each position. ‹ is [CLS] and › is [SEP].")
    axes.set_yticks(levels, [stage.name for stage in stages])
    shapes = axes.secondary_yaxis("right")
    shapes.set_ticks(levels, [str(tuple(stage.shape)) for stage in stages])
    for each in (axes, shapes):
        each.spines[:].set_visible(False)
        each.tick_params(length=0)
    return figure
