"""Lesson 04: attention, the block, and the whole Transformer."""

from minibert_course.views.diagrams.drawing import STATES, Box, Drawing


def attention_flow() -> Drawing:
    drawing = Drawing(
        9.4,
        3.3,
        "Self-attention, from left to right. Three learned matrices turn the hidden states into "
        "queries, keys and values. Queries times keys, scaled, give a score for every pair of "
        "positions. A mask and a softmax turn the scores into weights. The weights times the "
        "values give one output for each position.",
    )
    start = drawing.box(0.75, 1.6, "hidden states $X$:\nthe bank of …")
    drawing.shape(0.75, 1.1, "(batch, length,\nhidden)", "center")
    made = []
    for y, letter, name in ((2.6, "Q", "queries"), (1.6, "K", "keys"), (0.6, "V", "values")):
        matrix = drawing.box(2.1, y, f"× $W^{letter}$", "learned", 0.65)
        made.append(drawing.box(3.3, y, f"{name} ${letter}$", width=0.95))
        drawing.arrow(start, matrix, via=[] if y == start.y else [(1.55, start.y), (1.55, y)])
        drawing.arrow(matrix, made[-1])
        drawing.shape(3.3, y - 0.3, "(batch, length, d_k)", "center")
    roles = ("what I look for", "what I can be found by", "what I pass on")
    for box, role in zip(made, roles, strict=True):
        drawing.text(box.x, box.y + 0.29, role, size=8, style="italic")
    queries, keys, values = made
    scores = drawing.box(4.9, 2.1, "scores\n$QK^\\top / \\sqrt{d_k}$", "no parameters")
    weights = drawing.box(6.7, 2.1, "mask, then softmax\nover the keys", "no parameters")
    average = drawing.box(6.7, 0.6, "weights × $V$", "no parameters")
    output = drawing.box(8.55, 0.6, "one output for\neach position")
    drawing.arrow(queries, scores, via=[(scores.x, queries.y)])
    drawing.arrow(keys, scores, via=[(scores.x, keys.y)])
    drawing.arrow(scores, weights)
    drawing.arrow(weights, average, "(batch, length, length)")
    drawing.arrows(values, average, output)
    drawing.shape(output.x, 0.2, "(batch, length, d_k)", "center")
    drawing.text(6.7, 2.6, "every word against every word, at once", size=8, style="italic")
    return drawing


def multi_head_attention() -> Drawing:
    drawing = Drawing(
        8.6,
        4.9,
        "Multi-head attention with a hidden size of 16, from the bottom up. The queries, keys and "
        "values are each split into four slices of 4 numbers. Four heads run attention side by "
        "side, each with its own weights. Their outputs are concatenated into 16 numbers again, "
        "and mixed by one more learned matrix.",
    )
    x, right = 3.2, 6.1
    steps = [(0.2, "hidden states", "data"), (0.9, "× $W^Q$, × $W^K$, × $W^V$", "learned")]
    below = drawing.column(x, steps, 2.0)
    above = drawing.column(x, [(4.0, "× $W^O$", "learned"), (4.65, "output", "data")], 2.0)
    for head in range(4):
        place, numbers = x + 0.95 * (head - 1.5), f"{4 * head}–{4 * head + 3}"
        apart = x + 1.4 * (head - 1.5)
        sliced = drawing.box(place, 1.6, numbers, width=0.92)
        attended = drawing.box(apart, 2.45, f"attention,\nhead {head + 1}", "no parameters", 1.1)
        joined = drawing.box(place, 3.3, numbers, width=0.92)
        drawing.arrow(sliced.top(), attended.bottom())
        drawing.arrow(attended.top(), joined.bottom())
    drawing.arrow(below[-1], (x, 1.44))
    drawing.arrow((x, 3.46), above[0])
    drawing.text(1.2, 1.6, "split $Q$, $K$, $V$", ha="right")
    drawing.text(1.2, 3.3, "concatenate", ha="right")
    for y in (0.2, 3.3, 4.65):
        drawing.shape(right, y, "(batch, length, 16)")
    drawing.shape(right, 1.6, "each (batch, 4 heads, length, 4)")
    drawing.shape(right, 2.45, "weights:\n(batch, 4 heads, length, length)")
    return drawing


def encoder_block() -> Drawing:
    drawing = Drawing(
        6.4,
        5.0,
        "One encoder block, from the bottom up. The hidden states pass through multi-head "
        "self-attention, are added to what went in by a residual connection, and are normalised. "
        "Then the same with a feed-forward network. The shape stays (batch, length, hidden).",
    )
    x = 2.9
    below = drawing.box(x, 0.2, "hidden states")
    for y, label in ((1.1, "multi-head self-attention"), (2.9, "feed-forward network")):
        sublayer = drawing.box(x, y, label, "learned", 2.1)
        total = drawing.operator(x, y + 0.52, "+")
        norm = drawing.box(x, y + 1.0, "LayerNorm", "learned", 2.1)
        drawing.arrow(below, sublayer, STATES)
        drawing.arrows(sublayer, total, norm)
        drawing.arrow((x, y - 0.45), total, via=[(x - 1.35, y - 0.45), (x - 1.35, total.y)])
        drawing.text(x - 1.45, y, "residual\nconnection", ha="right")
        below = norm
    drawing.text(x + 1.2, 1.1, "mixes the positions", ha="left")
    drawing.text(x + 1.2, 2.9, "works on each position alone", ha="left")
    drawing.arrow(below, drawing.box(x, 4.7, "to the next block"), STATES)
    return drawing


def transformer() -> Drawing:
    drawing = Drawing(
        9.4,
        4.7,
        "The Transformer's encoder has bidirectional self-attention. Its decoder has causal "
        "self-attention and cross-attention to the encoder. BERT keeps the encoder, and GPT keeps "
        "the decoder without cross-attention.",
    )

    def tower(x: float, name: str, source: str, result: str, *layers: str) -> list[Box]:
        drawing.text(x, 4.2, name)
        drawing.frame(x - 0.85, 0.85, x + 0.85, 3.25, "× N")
        steps = [(y, label, "learned") for y, label in zip((1.25, 2.0), layers, strict=False)]
        steps += [(2.75, "feed-forward", "learned"), (3.75, result, "data")]
        return drawing.column(x, [(0.3, source, "data"), *steps], 1.4)

    both, causal = "self-attention,\nbidirectional", "self-attention,\ncausal"
    encoder = tower(1.05, "encoder", "source text", "a vector for\neach token", both)
    decoder = tower(3.5, "decoder", "translation so far", "next token", causal, "cross-attention")
    tower(6.2, "BERT", "text with [MASK]", "masked tokens", both)
    tower(8.3, "GPT", "text so far", "next token", causal)
    drawing.arrow(encoder[-1], decoder[2], via=[(2.35, 3.75), (2.35, 2.0)])
    drawing.text(2.23, 2.9, "keys and values", rotation=90, size=8)
    drawing.title(2.3, 4.52, "The Transformer (2017)")
    drawing.title(7.25, 4.52, "What each keeps")
    drawing.shape(4.85, 0.66, STATES, "center")
    return drawing
