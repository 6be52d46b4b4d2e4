"""Drawings of the models."""

from itertools import groupby, pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle

from minibert.tokenizer import Inputs
from minibert_course.views.descriptions import listed
from minibert_course.views.style import PALE_BLUE, PALE_GREY, PALE_ORANGE, centred, show

Pair = tuple[float, float]


def show_transformer() -> None:
    """Display the paper's encoder and decoder, and what BERT and GPT keep. Returns nothing."""
    figure, axes = _canvas((9.4, 4.6), (-0.6, 4.55), (-0.75, 5.35))
    both, causal = "self-attention\nboth ways", "self-attention\nleft to right"
    cross, feed = "cross-attention\nto the encoder", "feed-forward"
    _tower(axes, 0, "encoder", "source text", {1: both, 3: feed}, "a vector for\neach token")
    _tower(
        axes, 1.25, "decoder", "translation\nso far", {1: causal, 2: cross, 3: feed}, "next token"
    )
    _tower(axes, 2.8, "BERT", "text with gaps", {1: both, 3: feed}, "the tokens\nin the gaps")
    _tower(axes, 3.95, "GPT", "text so far", {1: causal, 3: feed}, "next token")
    axes.plot([0.42, 0.625, 0.625], [4.2, 4.2, 2], color="black", linestyle="-", linewidth=1)
    _arrow(axes, (0.62, 2), (0.83, 2))
    axes.text(0.615, 3.1, "keys and values", rotation=90, ha="right", va="center", fontsize=8)
    axes.text(0.625, 5.25, "The Transformer (2017)", ha="center", fontweight="bold")
    axes.text(3.375, 5.25, "What each keeps", ha="center", fontweight="bold")
    axes.axvline(2.03, ymin=0.06, color="0.6", linestyle=":")
    note = "A dashed frame is one block, repeated. Each box in it has a residual and a LayerNorm."
    axes.text(2, -0.72, note, ha="center", fontsize=8.5)
    show(
        figure,
        "The Transformer's encoder has two-way self-attention. Its decoder has left-to-right "
        "self-attention and cross-attention to the encoder. BERT keeps the encoder, and GPT keeps "
        "the decoder without cross-attention.",
    )


def show_bert_input(inputs: Inputs) -> None:
    """Display the three vectors that BERT adds up at each position.

    `inputs` is what a BERT's tokenizer returns, of which the first row is drawn. Returns nothing.
    """
    tokens, segments = inputs.tokens[0], inputs["token_type_ids"][0].tolist()
    width = min(10, 1.2 + 0.72 * len(tokens))
    figure, axes = _canvas((width, 2.1), (-1.8, len(tokens) - 0.4), (-0.5, 2.5))
    for row, name in enumerate(("+ position", "+ segment", "token")):
        axes.text(-0.6, row, name, ha="right", va="center")
    for position, (token, segment) in enumerate(zip(tokens, segments, strict=True)):
        _box(axes, position, 2, token, PALE_GREY, width=0.86)
        _box(axes, position, 1, "AB"[segment], (PALE_BLUE, PALE_ORANGE)[segment], width=0.86)
        _box(axes, position, 0, str(position), PALE_GREY, width=0.86)
    told = (
        f" Segment {'AB'[segment]}: {listed(token for token, _ in pairs)}."
        for segment, pairs in groupby(zip(tokens, segments, strict=True), key=lambda pair: pair[1])
    )
    heading = "Three rows to add up: a token's vector, its segment's, and its position's"
    show(figure, f"{heading}, from 0 to {len(tokens) - 1}.{''.join(told)}")


def _canvas(size: Pair, xlim: Pair, ylim: Pair) -> tuple[Figure, Axes]:
    figure = Figure(figsize=size)
    axes = figure.add_subplot(xlim=xlim, ylim=ylim)
    axes.set_axis_off()
    return figure, axes


def _tower(
    axes: Axes, x: float, name: str, source: str, layers: dict[float, str], result: str
) -> None:
    levels = {-0.15: source, **layers, 4.2: result}
    for y, label in levels.items():
        colour = PALE_BLUE if "attention" in label else PALE_ORANGE if y in layers else PALE_GREY
        _box(axes, x, y, label, colour)
    for below, above in pairwise(levels):
        _arrow(axes, (x, below + 0.3), (x, above - 0.3))
    axes.add_patch(Rectangle((x - 0.48, 0.5), 0.96, 3, fill=False, linestyle="--", edgecolor="0.4"))
    axes.text(x, 4.7, name, ha="center")


def _box(axes: Axes, x: float, y: float, label: str, colour: str, *, width: float = 0.8) -> None:
    corner = (x - width / 2, y - 0.29)
    axes.add_patch(
        FancyBboxPatch(corner, width, 0.58, boxstyle="round,pad=0.02", fc=colour, ec="0.3")
    )
    centred(axes, x, y, label, size=8.5)


def _arrow(axes: Axes, start: Pair, end: Pair) -> None:
    axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "shrinkA": 0, "shrinkB": 0})
