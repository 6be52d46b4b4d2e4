"""Lesson 00: a computation graph, the MLP, dropout, and how to read an interval."""

from itertools import pairwise, product
from typing import Any

from minibert_course.views.diagrams.drawing import Box, Drawing
from minibert_course.views.style import COLOURS, PALE_GREY

BACKWARD: dict[str, Any] = {"color": "#a34700"}
THIN: dict[str, Any] = {"arrowstyle": "-", "color": "0.55", "lw": 0.7}


def computation_graph() -> Drawing:
    drawing = Drawing(
        9.2,
        3.1,
        "The computation graph of the loss, for the one review 'a good film'. Forward, from the "
        "left: the weight w, which is 3, gives the logit z = 3, softmax gives the probability "
        "p = 0.924, and minus its logarithm gives the loss L = 0.079. Backward, from the right, "
        "each operation has its own derivative: -1.08, 0.070 and 1. By the chain rule their "
        "product, -0.076, is the derivative of the loss with respect to w.",
    )
    y = 2.2
    steps = [
        (0.6, "weight\n$w$ = 3", "learned"),
        (1.95, "x @ weights\n+ bias", "no parameters"),
        (3.3, "logit\n$z$ = 3", "data"),
        (4.6, "softmax", "no parameters"),
        (5.95, "probability\n$p$ = 0.924", "data"),
        (7.25, "− ln", "no parameters"),
        (8.5, "loss\n$L$ = 0.079", "loss"),
    ]
    boxes = drawing.row(y, steps, 0.8)
    drawing.title(4.6, 2.95, 'Forward: the loss of one review, "a good film"')
    shapes = ("entry of (5, 2)", "entry of (1, 2)", "entry of (1, 2)", "one number")
    for box, shape in zip(boxes[::2], shapes, strict=True):
        drawing.shape(box.x, y + 0.38, shape, "center")

    own = (("z", "w", "1"), ("p", "z", "0.070"), ("L", "p", "−1.08"))
    for (left, right), (top, bottom, value) in zip(pairwise(boxes[::2]), own, strict=True):
        bends = [(right.x - 0.15, 1.55), (left.x + 0.15, 1.55)]
        start, end = right.bottom(right.x - 0.15), left.bottom(left.x + 0.15)
        drawing.arrow(start, end, via=bends, **BACKWARD)
        label = rf"$\partial {top} \,/\, \partial {bottom}$ = {value}"
        drawing.text((left.x + right.x) / 2, 1.33, label, size=10, **BACKWARD)
    drawing.title(4.6, 0.75, "Backward: the chain rule multiplies the operations' own derivatives")
    total = r"$\partial L \,/\, \partial w$ = 1 × 0.070 × (−1.08) = −0.076"
    drawing.text(4.6, 0.38, f"{total}, so a larger $w$ would suit this review", size=10, **BACKWARD)
    return drawing


def _units(drawing: Drawing, x: float, middle: float, labels: list[str], gap: float) -> list[Box]:
    top = middle + gap * (len(labels) - 1) / 2
    return [drawing.box(x, top - gap * i, label, width=0.42) for i, label in enumerate(labels)]


def _connect(drawing: Drawing, left: list[Box], right: list[Box]) -> None:
    for a, b in product(left, right):
        drawing.arrow((a.x + a.width / 2, a.y), (b.x - b.width / 2, b.y), **THIN)


def mlp() -> Drawing:
    drawing = Drawing(
        7.8,
        3.7,
        "An MLP reads 'not a bad film', from left to right. Each of five word counts is joined by "
        "a weight to each of 32 hidden units, of which three are drawn. Each hidden unit, after a "
        "ReLU, is joined to both logits. The logits and the label give the cross-entropy loss.",
    )
    middle = 1.75
    counts = _units(drawing, 0.95, middle, ["1", "1", "0", "1", "1"], 0.5)
    hidden = _units(drawing, 3.0, middle, ["$h_0$", "$h_1$", "⋮", "$h_{31}$"], 0.6)
    logits = _units(drawing, 5.0, middle, ["$z_0$", "$z_1$"], 0.6)
    for box, word in zip(counts, ["not", "a", "good", "bad", "film"], strict=True):
        drawing.text(0.65, box.y, word, ha="right", style="italic")
    drawn = [*hidden[:2], hidden[3]]
    _connect(drawing, counts, drawn)
    _connect(drawing, drawn, logits)
    columns = {"bag of words": (0.95, 5), "hidden layer": (3.0, 32), "logits": (5.0, 2)}
    for name, (x, size) in columns.items():
        drawing.title(x, 3.5, name)
        drawing.shape(x, 3.22, f"(reviews, {size})", "center")
    drawing.box(1.95, 0.25, "Linear(5, 32), then ReLU", "learned")
    drawing.box(4.05, 0.25, "Linear(32, 2)", "learned")
    loss = drawing.box(6.8, middle, "softmax, then\ncross-entropy", "loss")
    for box in logits:
        drawing.arrow(box, loss)
    drawing.arrow(drawing.box(6.8, 0.7, "label: 1, favourable"), loss)
    return drawing


def dropout() -> Drawing:
    drawing = Drawing(
        9.0,
        3.2,
        "Dropout with p = 0.5, on four hidden units whose values are 1, 3, 2 and 4. One training "
        "step drops the second and third, and passes on 2, 0, 0, 8. The next drops the first and "
        "fourth, and passes on 0, 6, 4, 0. In evaluation all four pass unchanged.",
    )
    values = [1, 3, 2, 4]
    panels = {
        "one training step": [2, 0, 0, 2],
        "the next step": [0, 2, 2, 0],
        "after .eval()": [1, 1, 1, 1],
    }
    for index, (name, factors) in enumerate(panels.items()):
        left = 0.1 + 3.0 * index
        drawing.frame(left, 0.1, left + 2.8, 2.8)
        drawing.title(left + 1.4, 3.0, name)
        hidden = _units(drawing, left + 0.4, 1.5, [str(value) for value in values], 0.55)
        passed = [str(value * factor) for value, factor in zip(values, factors, strict=True)]
        after = _units(drawing, left + 1.4, 1.5, passed, 0.55)
        logits = _units(drawing, left + 2.4, 1.5, ["$z_0$", "$z_1$"], 0.55)
        for before, box, factor in zip(hidden, after, factors, strict=True):
            colour = {} if factor else BACKWARD
            drawing.arrow(before, box, ls="-" if factor else ":", **colour)
            drawing.text(left + 0.88, box.y + 0.14, f"× {factor}", size=8, **colour)
        _connect(drawing, [box for box, kept in zip(after, factors, strict=True) if kept], logits)
        for x, heading in ((0.4, "hidden"), (1.4, "passed on"), (2.4, "logits")):
            drawing.text(left + x, 2.65, heading, size=8, style="italic")
        drawing.shape(left + 0.9, 0.3, "(batch, hidden)", "center")
    return drawing


def verdicts() -> Drawing:
    drawing = Drawing(
        8.6,
        3.3,
        "Five made-up intervals for A less B, beside zero and a margin of 1 on each side of it. "
        "From -0.4 to 0.7 is negligible, and so is 0.2 to 0.8, which is real but too small to "
        "matter. From 0.6 to 3 is supported, -3 to -1.4 is reversed, and -0.8 to 2.6 is "
        "inconclusive.",
    )
    zero, unit = 3.5, 0.62  # inches
    rows = [
        ("negligible", -0.4, 0.7, "nothing, or too small to matter"),
        ("negligible", 0.2, 0.8, "real, but too small to matter"),
        ("supported", 0.6, 3.0, "A is better"),
        ("reversed", -3.0, -1.4, "B is better"),
        ("inconclusive", -0.8, 2.6, "perhaps nothing, perhaps a lot"),
    ]
    drawing.axes.fill_between([zero - unit, zero + unit], 0.55, 2.9, color=PALE_GREY, lw=0)
    drawing.axes.plot([zero, zero], [0.55, 2.9], color="0.3", ls="--", lw=0.8)
    drawing.text(zero, 3.05, "within the margin", style="italic")
    for row, (verdict, low, high, meaning) in enumerate(rows):
        y, ends = 2.55 - 0.44 * row, [zero + unit * end for end in (low, high)]
        drawing.text(0.15, y, verdict, ha="left", weight="bold")
        drawing.axes.plot(ends, [y, y], color=COLOURS[0], ls="-", lw=2)
        drawing.axes.plot(sum(ends) / 2, y, "o", color=COLOURS[0])
        x, side = (ends[1] + 0.08, "left") if high > 0 else (sum(ends) / 2, "center")
        drawing.shape(x, y + 0.15 * (high < 0), f"({low:g}, {high:g})", side)
        drawing.text(6.25, y, meaning, ha="left")
    for tick in range(-3, 4):
        drawing.text(zero + unit * tick, 0.4, f"{tick:+}".replace("-", "−") if tick else "0")
    drawing.text(zero, 0.13, "A less B, in points, with its 95% confidence interval")
    return drawing
