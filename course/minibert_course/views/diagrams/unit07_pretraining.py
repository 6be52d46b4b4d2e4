"""Lesson 07: one training step, and the three objectives of the ablation."""

from minibert_course.views.diagrams.drawing import Drawing


def training_step() -> Drawing:
    drawing = Drawing(
        9.4,
        3.5,
        "One step of pre-training. A batch of masked pairs goes through BERT. The MLM head scores "
        "the selected positions and the NSP head scores [CLS]. Their two mean losses are added. "
        "Then backward gives a gradient for each parameter, the gradient is clipped, and AdamW "
        "updates the weights, at the learning rate that the schedule gives.",
    )
    batch = drawing.box(0.75, 2.3, "[CLS] a [MASK]\nfilm [SEP]\nsee it [SEP]")
    drawing.shape(0.75, 1.8, "(batch, length)", "center")
    bert = drawing.box(2.15, 2.3, "BERT's\nencoder", "learned", 1.0)
    drawing.arrow(batch, bert)
    total = drawing.operator(8.75, 2.3, "+")
    for y, states, name, logits, loss in (
        (2.85, "(batch, selected, hidden)", "MLM", "(batch, selected, vocab)", "which token?"),
        (1.75, "(batch, hidden)", "NSP", "(batch, 2)", "does B follow?"),
    ):
        head = drawing.box(5.1, y, f"{name} head", "learned", 0.9)
        error = drawing.box(7.9, y, f"mean loss:\n{loss}", "loss", 1.1)
        drawing.arrow(bert, head, states, via=[(2.8, 2.3), (2.8, y)])
        drawing.arrow(head, error, logits)
        drawing.arrow(error, total, via=[(8.75, y)])
    steps = [
        (7.9, "2. backward():\nthe gradient", "no parameters", "(parameters,)"),
        (5.1, "3. clip its norm\nto at most 1", "no parameters", "(parameters,)"),
        (2.15, "4. AdamW:\nupdate the weights", "no parameters"),
    ]
    backward, _, adam = drawing.row(0.85, steps, 1.5)
    drawing.arrow(total, backward, via=[(9.2, 2.3), (9.2, 0.85)])
    drawing.arrow(adam, bert, linestyle="--")
    drawing.arrow(drawing.box(0.6, 0.85, "scheduled\nlearning rate"), adam)
    drawing.text(0.15, 3.25, "1. The forward pass, to the loss", ha="left")
    drawing.text(5.1, 0.3, "Then again, with the next batch. The heads are updated too.")
    return drawing


def three_objectives() -> Drawing:
    drawing = Drawing(
        9.4,
        3.3,
        "The ablation's three models read 'the dog bit him'. With MLM and NSP, the masked position "
        "attends to every token and predicts 'dog', and [CLS] predicts whether B follows A. With "
        "MLM alone only the masked position is scored. The causal model predicts every next token, "
        "and its state at 'dog' attends only to [CLS], 'the' and 'dog'.",
    )
    masked, plain = (["[CLS]", "the", second, "bit", "him"] for second in ("[MASK]", "dog"))
    panels = (
        ("MLM + NSP", masked, {0: "follows?", 2: "dog"}, 5),
        ("MLM", masked, {2: "dog"}, 5),
        ("causal LM", plain, dict(enumerate([*plain[1:], "."])), 3),
    )
    for panel, (title, tokens, targets, seen) in enumerate(panels):
        places = [0.4 + 3.13 * panel + 0.585 * index for index in range(len(tokens))]
        drawing.title(places[2], 3.1, title)
        drawing.frame(places[0] - 0.34, 0.3, places[-1] + 0.3, 2.9)
        states = drawing.states(places, 1.75, 0.4)
        below = drawing.tokens(places, 0.6, tokens, width=0.42, size=7.5)
        for index, token in enumerate(below[:seen]):
            drawing.arrow(token.top(), states[2].bottom(places[2] + 0.07 * (index - 2)))
        for index, target in targets.items():
            box = drawing.box(places[index], 2.55, target, "loss", 0.42, size=7.5)
            drawing.arrow(states[index], box)
    drawing.text(0.1, 0.1, "The lower arrows show what $h_2$ may attend to.", ha="left")
    drawing.shape(9.3, 0.1, "the states h: (batch, length, hidden)", "right")
    return drawing
