"""Lesson 09: a probe on a frozen layer, pooling, and a ranker on two pooled vectors."""

from minibert_course.views.diagrams.drawing import STATES, Drawing


def layer_probe() -> Drawing:
    drawing = Drawing(
        8.6,
        4.0,
        "A linear probe on layer 2. On the left, 'The old dog chased a ball' goes up through a "
        "frozen model: the embeddings, which are layer 0, and blocks 1 to 6. The hidden states "
        "that leave block 2 are taken aside to the right, and averaged over each word's subwords. "
        "One new linear layer and a softmax turn each word's vector into probabilities of tags, "
        "and the loss is their cross-entropy with the true tags. Its gradient reaches the linear "
        "layer alone. Each layer gets a probe of its own.",
    )
    left, right = 1.5, 5.6
    model_steps = [
        (0.25, "The old dog chased a ball", "data"),
        (0.95, "embeddings: layer 0", "frozen"),
        (1.6, "block 1", "frozen"),
        (2.25, "block 2", "frozen"),
        (3.2, "blocks 3 to 6", "frozen"),
    ]
    model = drawing.column(left, model_steps, 2.0)
    drawing.title(left, 3.8, "The model never changes")
    drawing.title(right, 3.8, "The probe: a new one for each layer")
    probe_steps = [
        (0.95, "mean over each word's subwords", "no parameters", "(words, hidden)"),
        (1.7, "linear layer", "new, learned", "(words, tags)"),
        (2.45, "softmax", "no parameters"),
        (3.2, "cross-entropy", "loss"),
    ]
    probe = drawing.column(right, probe_steps, 2.3)
    tap = model[3].y + 0.45
    drawing.arrow((left, tap), probe[0], via=[(3.6, tap), (3.6, probe[0].y)])
    drawing.shape(left + 0.1, tap + 0.12, "layer 2: " + STATES)
    drawing.arrow(
        drawing.box(7.85, 3.2, "true tags:\nDET ADJ NOUN\nVERB DET NOUN", size=8), probe[3]
    )
    drawing.text(6.9, 1.7, "the only weights that\nthe gradient reaches", ha="left")
    return drawing


def pooling() -> Drawing:
    drawing = Drawing(
        7.4,
        3.3,
        "Four ways to pool. '[CLS] birds sing loudly [SEP]' goes up through a frozen BERT, and one "
        "layer gives the hidden states h0 to h4. [CLS] pooling takes h0, and [SEP] pooling h4. "
        "Mean and max pooling each combine h1, h2 and h3, number by number. Each of the four turns "
        "(batch, length, hidden) into (batch, hidden).",
    )
    places = [0.7 + 1.1 * index for index in range(5)]
    bert = drawing.box(places[2], 0.9, "BERT, up to the chosen layer", "frozen", 5.4)
    tokens = ["[CLS]", "birds", "sing", "loudly", "[SEP]"]
    drawing.arrows_into(bert, drawing.tokens(places, 0.25, tokens, width=0.8))
    states = drawing.states(places, 1.6, 0.8)
    drawing.arrows_from(bert, states)
    ways = {
        "take [CLS]": (places[0], states[:1]),
        "mean": (places[2] - 0.7, states[1:4]),
        "max": (places[2] + 0.7, states[1:4]),
        "take [SEP]": (places[4], states[4:]),
    }
    for label, (x, sources) in ways.items():
        way = drawing.box(x, 2.6, label, "no parameters", 1.0)
        for index, source in enumerate(sources):
            drawing.arrow(source.top(), way.bottom(x + 0.25 * (index - len(sources) // 2)))
        drawing.arrow(way, (x, 3.2))
    drawing.shape(5.7, 0.25, "(batch, length)")
    drawing.shape(5.7, 1.6, STATES)
    drawing.shape(5.7, 3.05, "(batch, hidden)")
    return drawing


def pair_ranker() -> Drawing:
    drawing = Drawing(
        7.7,
        4.6,
        "The pair ranker, from the bottom up. The question 'When does the ferry go?' and the "
        "candidate 'It leaves at seven.' pass separately through the same frozen BERT. The means "
        "of its first and last layers are joined into u for the question and v for the candidate. "
        "A new linear layer reads u, v, their product and their absolute difference, and gives one "
        "score. The hinge loss wants the right candidate's score to lead a wrong one's by 1.",
    )
    pooled = "(batch, 2 × hidden)"
    middle = 3.5
    features = r"concatenate:   $u, \;\; v, \;\; u \odot v, \;\; |u - v|$"
    joined = drawing.box(middle, 2.7, features, "no parameters", 4.6)
    for x, text, bert, name in (
        (1.7, "question: When does the ferry go?", "BERT", "u"),
        (5.3, "candidate: It leaves at seven.", "the same BERT", "v"),
    ):
        steps = [
            (0.25, text, "data"),
            (0.95, bert, "frozen", STATES),
            (1.75, "mean pooling of layer 1\nand of layer 12", "no parameters"),
        ]
        tower = drawing.column(x, steps, 2.5)
        drawing.arrow(tower[-1], joined.bottom(x), f"{name}: {pooled}")
    steps = [(3.5, "linear layer", "new, learned", "(batch,)"), (4.3, "score $s$", "data")]
    head, score = drawing.column(middle, steps, 1.6)
    drawing.arrow(joined, head, "(batch, 8 × hidden)")
    hinge = "hinge loss\n" + r"$\max(0,\; 1 - s_\mathrm{right} + s_\mathrm{wrong})$"
    loss = drawing.box(6.6, 4.3, hinge, "loss")
    drawing.arrow(score, loss)
    drawing.arrow(drawing.box(6.6, 3.5, "a wrong candidate's score"), loss)
    return drawing
