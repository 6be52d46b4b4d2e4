"""Lesson 01: a neural language model, and the two ways to use a pre-trained one."""

from minibert_course.views.diagrams.drawing import Drawing


def window_model() -> Drawing:
    drawing = Drawing(
        7.6,
        5.3,
        "The window model and its next-token objective, from the bottom up. In the text 'it is "
        "one of the best films', the window holds 'is one of the'. Each of those four tokens picks "
        "its row of the embedding matrix. The rows are concatenated, and an MLP turns them into a "
        "guess. The guess times the transposed matrix gives a logit for every token. The loss is "
        "minus the logarithm of the probability of the token that really came next, 'best'.",
    )
    places = [0.5 + 0.95 * i for i in range(7)]
    text = ["it", "is", "one", "of", "the", "best", "films"]
    words = drawing.tokens(places, 0.5, text, width=0.7)
    drawing.frame(places[1] - 0.45, 0.05, places[4] + 0.45, 0.76)
    x = (places[1] + places[4]) / 2
    drawing.text(x, 0.18, "the window, which slides along the text →", size=8, style="italic")
    steps = [
        (1.3, "look up rows of the embedding matrix $E$", "learned", "(batch, 4, 64)"),
        (2.0, "concatenate: lay the four rows end to end", "no parameters", "(batch, 4 × 64)"),
        (2.7, "MLP, with dropout", "learned", "guess g: (batch, 64)"),
        (3.4, r"score all tokens: $g\,E^\top + b$", "learned", "logits: (batch, V)"),
        (4.1, "softmax", "no parameters", "probabilities: (batch, V)"),
        (4.9, "loss: − ln $p$(best | is one of the)", "loss"),
    ]
    lookup, *_, loss = drawing.column(x, steps, 3.7)
    drawing.arrows_into(lookup, words[1:5])
    drawing.shape(places[1] - 0.1, 0.95, "ids: (batch, 4)", "right")
    drawing.arrow(words[5], loss, via=[(places[5], loss.y)])
    drawing.text(
        places[5] + 0.12, 2.7, "The label is the next token,\nso nobody has to write it.", ha="left"
    )
    return drawing


def pretrain_then_transfer() -> Drawing:
    drawing = Drawing(
        9.4,
        4.3,
        "Three towers. On the left, pre-training: a backbone and a head learn to guess a masked "
        "token in plain text. The backbone's weights are copied to the other two, and the head is "
        "thrown away. In the feature-based approach the copy is frozen, and only a new task head "
        "learns from labelled reviews. In fine-tuning the copy and the new head both learn.",
    )

    def tower(x: float, text: str, kind: str, head: tuple[str, str], shape: str, loss: str) -> None:
        backbone = f"\nbackbone\n{'stays as it is' if kind == 'frozen' else 'learns'}\n"
        steps = [
            (0.25, text, "data", "(batch, length)"),
            (1.25, backbone, kind, "(batch, length, 192)"),
            (2.35, *head, shape),
            (3.15, loss, "loss"),
        ]
        drawing.column(x, steps, 2.0)

    guess, task = ("head that guesses tokens", "learned"), ("mean, then task head", "new, learned")
    tower(
        1.15, "I would not [MASK] it.", "learned", guess, "(masked, V)", "loss (label: recommend)"
    )
    tower(4.85, "A dull film.", "frozen", task, "(batch, 2)", "loss (label: unfavourable)")
    tower(7.7, "A dull film.", "learned", task, "(batch, 2)", "loss (label: unfavourable)")
    drawing.arrow((2.2, 1.25), (3.55, 1.25), lw=2, mutation_scale=14)
    drawing.text(2.85, 1.0, "copy the weights")
    drawing.frame(3.65, 0.02, 9.35, 3.85)
    drawing.title(1.4, 4.1, "1. Pre-train once, on plain text")
    drawing.title(6.5, 4.1, "2. For each downstream task, learn from a few labelled examples")
    drawing.text(4.85, 3.6, "feature-based approach", size=10)
    drawing.text(6.4, 3.6, "or", size=10, style="italic")
    drawing.text(7.7, 3.6, "fine-tuning", size=10)
    return drawing
