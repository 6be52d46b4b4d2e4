"""Lesson 08: the four task heads, and the layers that serve as features."""

from minibert_course.views.diagrams.drawing import STATES, Drawing

SPACING = 0.6


def task_heads() -> Drawing:
    drawing = Drawing(
        9.4,
        6.2,
        "Four tasks on the same pre-trained BERT, each with one new linear layer. For one text and "
        "for a pair, it reads the pooled state at [CLS] and gives a class. For tagging it reads "
        "every word's state and gives each a tag. For a span it gives every position a start and "
        "an end logit, and the softmax runs over positions.",
    )
    classes = "(batch, classes)"
    panels = (
        ("One text", "[CLS] a very dull film . [SEP]", {0: "bad"}, classes),
        ("A pair", "[CLS] dogs bark [SEP] animals bark [SEP]", {0: "follows"}, classes),
        (
            "Tagging",
            "[CLS] ada left new york . [SEP]",
            {1: "B-PER", 2: "O", 3: "B-LOC", 4: "I-LOC", 5: "O"},
            "(batch, length, tags)",
        ),
        (
            "A span",
            "[CLS] when [SEP] left at noon [SEP]",
            {3: "", 4: "start", 5: "end"},
            "(batch, length, 2)",
        ),
    )
    for panel, (title, text, answers, shape) in enumerate(panels):
        left, base = 4.75 * (panel % 2), 3.15 * (1 - panel // 2)
        places = [left + 0.5 + SPACING * index for index in range(7)]
        drawing.frame(left + 0.05, base + 0.05, left + 4.6, base + 3.0)
        drawing.title(places[3], base + 2.8, title)
        bert = drawing.box(places[3], base + 0.95, "pre-trained BERT", "learned", 7 * SPACING)
        tokens = drawing.tokens(places, base + 0.33, text.split(), width=0.5, size=7.5)
        drawing.arrows_into(bert, tokens)
        first, last = places[min(answers)], places[max(answers)]
        pooled = 0 in answers
        label, width = ("W", 0.5) if pooled else ("the same W at each", last - first + 0.5)
        head = drawing.box((first + last) / 2, base + 1.65, label, "new, learned", width)
        for index, answer in answers.items():
            x = places[index]
            drawing.arrow(bert.top(x), head.bottom(x))
            if answer:
                drawing.arrow(head.top(x), drawing.box(x, base + 2.4, answer, width=0.5, size=7.5))
        if pooled:
            drawing.shape(first + 0.1, base + 1.3, "pooled: (batch, hidden)")
            drawing.shape(first + 0.1, base + 2.02, shape)
        elif title == "A span":
            drawing.shape(first - 0.1, base + 1.3, STATES, "right")
            drawing.shape(places[4] - 0.1, base + 2.02, shape, "right")
        else:
            drawing.shape(left + 4.55, base + 2.8, shape, "right")
    return drawing


def feature_layers() -> Drawing:
    drawing = Drawing(
        8.0,
        3.9,
        "A frozen BERT-base, from its embeddings up to layer 12, and three choices of features for "
        "a new classifier: the embeddings alone, the last layer alone, or the last four layers "
        "concatenated, which makes each token's vector four times as long.",
    )
    names = ("embeddings", "layers 1 to 8", "layer 9", "layer 10", "layer 11", "layer 12")
    steps = [(0.8 + 0.55 * index, name, "frozen") for index, name in enumerate(names)]
    _, embeddings, _, *top = drawing.column(0.95, [(0.2, "ada left new york", "data"), *steps], 1.4)
    joined = drawing.box(3.0, 2.45, "\n\nconcatenate\n\n", "no parameters", 1.0)
    for layer, y in zip(top, (2.15, 2.35, 2.55, 2.75), strict=True):
        drawing.arrow((1.65, layer.y), (joined.x - joined.width / 2, y))
    for source, name, size in (
        (embeddings, "embeddings", "hidden"),
        (joined, "last four layers", "4 × hidden"),
        (top[-1], "last layer", "hidden"),
    ):
        probe = drawing.box(6.2, source.y, "classifier", "new, learned", 1.0)
        drawing.arrows(source, probe, drawing.box(7.5, source.y, "a tag for\neach word"))
        drawing.shape(4.6, source.y + 0.13, f"(batch, length, {size})", "center")
        drawing.text(4.6, source.y - 0.15, name)
    return drawing
