"""Lesson 03: ULMFiT's network, its classifier's head and its three stages."""

from itertools import pairwise

from minibert_course.views.diagrams.drawing import Drawing


def awd_lstm() -> Drawing:
    drawing = Drawing(
        7.4,
        5.9,
        "The AWD-LSTM, from the bottom up: an embedding table and three LSTMs, each followed by "
        "locked dropout. Whole tokens are dropped from the table, and hidden-to-hidden weights "
        "from each LSTM. At the top, the same table scores the next token at every position.",
    )
    x = 3.6
    below = drawing.box(x, 0.2, "the  jokes  fall", width=2.0)
    drawing.shape(4.7, 0.2, "(batch, length)")
    layers = (("embedding table", 128), ("LSTM 1", 256), ("LSTM 2", 256), ("LSTM 3", 128))
    for number, (name, size) in enumerate(layers):
        y = 0.75 + 1.08 * number
        steps = [(y, name, "learned"), (y + 0.54, "locked dropout", "no parameters")]
        layer, dropout = drawing.column(x, steps, 2.0)
        drawing.arrow(below, layer)
        inside = "weight dropout: on the\nhidden-to-hidden matrix"
        label = inside if number else "embedding dropout:\nwhole tokens"
        drawing.arrow(drawing.box(1.1, y, label, "no parameters", 1.8), layer)
        drawing.shape(4.7, y, f"(batch, length, {size})")
        below = dropout
    steps = [(5.07, "the table again, and softmax", "learned"), (5.65, "jokes  fall  flat", "loss")]
    drawing.arrow(below, drawing.column(x, steps, 2.0)[0])
    drawing.shape(4.7, 5.07, "(batch, length, 4096)")
    drawing.text(4.7, 5.65, "the next token, at every position", ha="left")
    return drawing


def ulmfit_stages() -> Drawing:
    drawing = Drawing(
        9.4,
        3.9,
        "ULMFiT's three stages, from left to right. Pre-training teaches a backbone to predict "
        "the next token of general text. Its weights are copied to language model fine-tuning, "
        "which does the same on the task's unlabelled text. They are copied again to classifier "
        "fine-tuning, where a new task head predicts the labels. The backbone learns in all three.",
    )
    next_token = ("language model head", "learned", "(batch, length, 4096)")
    stages = (
        ("1. Pre-training", "once, for all tasks", "general text", next_token),
        ("2. Language model fine-tuning", "no labels needed", "the task's text", next_token),
        (
            "3. Classifier fine-tuning",
            "a few labels may do",
            "labelled examples",
            ("concat pooling, task head", "new, learned", "(batch, classes)"),
        ),
    )
    backbones = []
    for number, (title, remark, text, head) in enumerate(stages):
        x = 1.2 + 3.25 * number
        steps = [
            (0.25, text, "data", "(batch, length)"),
            (1.15, "backbone:\nembeddings, 3 LSTMs", "learned", "(batch, length, 128)"),
            (2.05, *head),
            (2.85, "the next token" if head is next_token else "the label", "loss"),
        ]
        backbones.append(drawing.column(x, steps, 1.8)[1])
        drawing.title(x, 3.65, title)
        drawing.text(x, 3.4, remark, style="italic")
    for earlier, later in pairwise(backbones):
        drawing.arrow(earlier, later, lw=2.2)
        drawing.text((earlier.x + later.x) / 2, 1.0, "copy the weights")
    return drawing


def concat_pooling_head() -> Drawing:
    drawing = Drawing(
        7.6,
        4.4,
        "The classifier's head, from the bottom up. The top LSTM gives a hidden state for each "
        "token of 'the jokes fall flat' and for two positions of padding, which are left out. The "
        "last real state, the maximum and the mean are concatenated into one vector of 384 "
        "numbers, and a new linear layer scores the two classes.",
    )
    x = 2.4
    for t, token in enumerate(("the", "jokes", "fall", "flat", "padding", "padding"), start=1):
        drawing.box(0.15 + 0.9 * t + 0.2 * (t > 4), 0.5, f"$h_{t}$\n{token}", width=0.75)
    drawing.frame(0.55, 0.15, 4.25, 0.85)
    drawing.text(5.3, 1.0, "mask is 0: left out", style="italic")
    drawing.shape(6.2, 0.5, "(batch, length,\n 128)")
    steps = [
        (2.5, "concatenate", "no parameters", "(batch, 384)"),
        (3.3, "linear", "new, learned", "(batch, 2)"),
        (4.1, "subjective or objective", "loss"),
    ]
    together = drawing.column(x, steps, 3.6)[0]
    for at, name in ((1.15, "last: $h_4$"), (2.4, "maximum"), (3.65, "mean")):
        pool = drawing.box(at, 1.6, name, "no parameters", 0.9)
        drawing.arrows((at, 0.85), pool, together.bottom(at))
    drawing.shape(4.3, 1.6, "each (batch, 128)")
    return drawing
