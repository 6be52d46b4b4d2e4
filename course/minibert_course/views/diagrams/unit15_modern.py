"""Lesson 15: ModernBERT's block beside BERT's, and ELECTRA's and GPT-BERT's objectives."""

from minibert_course.views.diagrams.drawing import STATES, Drawing


def modern_block() -> Drawing:
    drawing = Drawing(
        9.2,
        6.2,
        "Two blocks, from the bottom up. In BERT's, attention is added to its input and the sum "
        "goes through a LayerNorm; the feed-forward network follows in the same way. In "
        "ModernBERT's, the stream runs straight from bottom to top. A first branch has a LayerNorm "
        "and attention with rotated queries and keys, and is added to the stream. A second has a "
        "LayerNorm and a linear layer whose output is cut in two: one half goes through GELU and "
        "multiplies the other, and a last linear layer's output is added to the stream.",
    )
    drawing.title(1.8, 6.0, "BERT: post-norm")
    stream, branch = 1.0, 2.35
    below = drawing.box(stream, 0.2, "tokens + positions")
    drawing.shape(1.1, 0.53, STATES)
    for y, label in ((1.35, "attention"), (3.65, "linear, GELU,\nlinear")):
        part = drawing.box(branch, y, label, "learned", 1.2)
        plus = drawing.operator(stream, y + 0.6, "+")
        norm = drawing.box(stream, y + 1.15, "LayerNorm", "learned")
        drawing.arrows(below, plus, norm, lw=1.8)
        drawing.arrow((stream, y - 0.58), part, via=[(branch, y - 0.58)])
        drawing.arrow(part, plus, via=[(branch, plus.y)])
        below = norm
    drawing.arrow(below, drawing.box(stream, 5.55, "to the next block"), lw=1.8)

    drawing.title(6.3, 6.0, "ModernBERT: pre-norm, rotary, gated")
    stream, branch = 4.6, 6.3
    first, second = drawing.operator(stream, 2.2, "+"), drawing.operator(stream, 5.05, "+")
    start = drawing.box(stream, 0.2, "tokens alone")
    drawing.arrows(start, first, second, drawing.box(stream, 5.55, "to the next block"), lw=1.8)
    label = "attention, global or in a window,\nwith its queries and keys rotated"
    steps = [(0.95, "LayerNorm", "learned"), (1.65, label, "learned")]
    norm, attention = drawing.column(branch, steps)
    drawing.arrow((stream, 0.55), norm, via=[(branch, 0.55)])
    drawing.arrow(attention, first, via=[(branch, first.y)])
    steps = [(2.9, "LayerNorm", "learned"), (3.45, "linear", "learned")]
    norm, up = drawing.column(branch, steps, 1.0)
    drawing.arrow((stream, 2.5), norm, via=[(branch, 2.5)])
    gate = drawing.box(5.4, 3.9, "GELU", "no parameters")
    times = drawing.operator(branch, 4.35, "×")
    down = drawing.box(branch, 5.05, "linear", "learned", 1.0)
    drawing.arrow(up, gate, via=[(gate.x, up.y)])
    drawing.arrow(gate, times, via=[(gate.x, times.y)])
    drawing.arrow(up, times, "(batch, length, inner)")
    drawing.arrow(times, down, "(batch, length, inner)")
    drawing.arrow(down, second)
    drawing.text(6.9, up.y, "its output is cut in two", ha="left", style="italic")
    return drawing


def electra_objective() -> Drawing:
    drawing = Drawing(
        8.4,
        4.7,
        "ELECTRA, from the bottom up. In 'we liked the old film', 'we' and 'film' are masked. A "
        "small generator, trained as a masked language model, samples 'we' and 'house'. The "
        "discriminator reads 'we liked the old house', and says of each token whether it was "
        "replaced. Only 'house' was: the lucky 'we' counts as original. No gradient passes back "
        "through the samples.",
    )
    steps = [
        (0.2, "[MASK] liked the old [MASK]", "data", "(batch, length)"),
        (0.9, "generator: a small BERT", "learned", "(batch, masked, vocabulary)"),
        (1.6, "sample each masked token", "no parameters"),
        (2.3, "we liked the old house", "data", "(batch, length)"),
        (3.0, "discriminator: the model we keep", "learned", STATES),
        (3.7, "one logit for each token", "learned", "(batch, length)"),
        (4.4, "replaced?  no, no, no, no, yes", "loss"),
    ]
    boxes = drawing.column(2.2, steps, 2.6)
    drawing.arrow(boxes[1], drawing.box(6.4, 0.9, "cross-entropy with “we”, “film”", "loss"))
    notes = {
        0.2: "the text was “we liked the old film”",
        1.6: "no gradient passes back through this",
        2.3: "“we” was a lucky draw, and counts as original",
        4.4: "this loss is weighted by 50",
    }
    for y, note in notes.items():
        drawing.text(4.6, y, note, ha="left", style="italic")
    return drawing


def gpt_bert_objective() -> Drawing:
    drawing = Drawing(
        9.4,
        2.9,
        "GPT-BERT's two kinds of row, through one model with one output layer. A masked row reads "
        "'[CLS] we liked [MASK] film' with attention both ways, and the position of 'liked' is "
        "asked for the hidden 'the'. A causal row reads '[CLS] we liked the film' with a causal "
        "mask, and every position is asked for the next token. In both, an answer stands one "
        "place to the left of its token.",
    )
    masked, plain = (["[CLS]", "we", "liked", fourth, "film"] for fourth in ("[MASK]", "the"))
    rows = (
        (2.3, "a masked row: 15 of 16", masked, "both ways", ["", "", "the", "", ""]),
        (7.1, "a causal row: 1 of 16", plain, "to the left", [*plain[1:], "[SEP]"]),
    )
    for centre, title, tokens, sight, answers in rows:
        drawing.title(centre, 2.7, title)
        label = f"the same model and output layer; it attends {sight}"
        model = drawing.box(centre, 1.25, label, "learned", 4.2)
        places = [centre + 0.85 * index for index in range(-2, 3)]
        drawing.arrows_into(model, drawing.tokens(places, 0.5, tokens, width=0.7))
        drawing.arrows_from(model, drawing.tokens(places, 2.1, answers, "loss", width=0.7))
        drawing.shape(centre, 0.15, "(batch, length)", "center")
    drawing.shape(2.4, 1.68, "(asked, vocabulary)")
    return drawing
