"""Lesson 13: hash embeddings, CANINE and its two objectives, and where ByT5 keeps its weights."""

from minibert.canine import PRIMES
from minibert_course.views.diagrams.drawing import STATES, Drawing

SHORT = "(batch, length / 4, hidden)"


def hash_embedding() -> Drawing:
    drawing = Drawing(
        8.4,
        3.9,
        "A hash embedding, from the bottom up. The letter A is code point 65. Each of eight hashes "
        "multiplies 65 + 1 by its own prime and takes the remainder by 16,384. That picks a row in "
        "each of eight tables: 2,046 in the first, 2,838 in the second and 7,458 in the eighth. "
        "Each row has an eighth of the hidden size, and they are concatenated into A's embedding.",
    )
    start = drawing.box(4.0, 0.2, "“A”, which is code point 65")
    joined = drawing.box(4.0, 2.85, "concatenate", "no parameters", 7.4)
    for x, k in ((1.25, 1), (3.5, 2), (6.75, 8)):
        prime = PRIMES[k - 1]
        formula = drawing.box(x, 1.1, f"(65 + 1) × {prime} mod 16,384", "no parameters", 1.9)
        table = drawing.box(x, 1.95, f"table $E_{k}$: 16,384 rows", "learned", 1.9)
        drawing.arrow(start.top(), formula.bottom(), via=[(4.0, 0.62), (x, 0.62)])
        drawing.arrow(formula, table)
        drawing.text(x + 0.08, 1.52, f"row {66 * prime % 16384:,}", ha="left")
        drawing.arrow(table, joined.bottom(x), "(hidden / 8,)")
    for y in (1.1, 1.95):
        drawing.text(5.12, y, "· · ·", size=14)
    drawing.arrow(joined, drawing.box(4.0, 3.65, "the embedding of “A”"), "(hidden,)")
    return drawing


def canine_architecture() -> Drawing:
    drawing = Drawing(
        8.6,
        7.0,
        "CANINE, from the bottom up. Code points get hash embeddings, and pass through a local "
        "layer. A convolution of stride 4 shortens the sequence to a quarter, and the deep stack "
        "reads that; a classifier takes its first position. Each deep vector is then repeated four "
        "times, and concatenated with the local layer's output, which arrives by a skip "
        "connection. A convolution halves the hidden size again, and a last block gives a vector "
        "for each character.",
    )
    x, skip = 3.3, 1.35
    steps = [
        (0.2, "code points of “birds sing at dawn”", "data", "(batch, length)"),
        (0.92, "hash embeddings + positions", "learned", STATES),
        (1.64, "local layer", "learned", STATES),
        (2.46, "convolution, stride 4", "learned", SHORT),
        (3.18, "deep stack: 12 blocks", "learned", SHORT),
        (3.9, "repeat each vector 4 times", "no parameters", STATES),
        (4.62, "concatenate", "no parameters", "(batch, length, 2 × hidden)"),
        (5.34, "convolution, stride 1", "learned", STATES),
        (6.06, "last block", "learned", STATES),
        (6.78, "a vector for each character", "data"),
    ]
    boxes = drawing.column(x, steps, 2.5)
    drawing.arrow((x, 2.03), boxes[6], via=[(skip, 2.03), (skip, 4.62)], lw=1.8)
    drawing.text(skip - 0.1, 3.3, "skip\nconnection", ha="right")
    drawing.arrow(boxes[4], drawing.box(7.2, 3.18, "[CLS], for a classifier"), "(batch, hidden)")
    notes = {
        1.64: "attends within stretches of 128 characters",
        2.46: "downsampling",
        3.9: "upsampling begins",
        6.06: "attends over all the characters",
        6.78: "for tags, answer spans and pre-training",
    }
    for y, note in notes.items():
        drawing.text(5.5, y, note, ha="left", style="italic")
    return drawing


def canine_objectives() -> Drawing:
    drawing = Drawing(
        9.4,
        4.5,
        "CANINE's two objectives, on 'a good film' with the four letters of 'good' masked. Both "
        "run the encoder once. CANINE-C asks for the letters in a shuffled order, here d, g, o, o, "
        "through one causal block that is also told the earlier answers. CANINE-S takes the vector "
        "at one of the masked positions, and asks for the subword 'good' from a vocabulary that "
        "is thrown away afterwards. Each is scored by cross-entropy.",
    )
    asked, spans = "(batch, asked, hidden)", "(batch, spans, hidden)"
    encoder = [
        (0.2, "a  _ _ _ _  film", "data", "(batch, length)"),
        (1.0, "CANINE's encoder", "learned", STATES),
    ]
    character_steps = [
        *encoder,
        (1.85, "the masked positions, shuffled:\n4th, 1st, 3rd, 2nd", "no parameters", asked),
        (2.8, "one causal block,\nthen a softmax", "learned", "(batch, asked, buckets)"),
        (3.7, "cross-entropy with d, g, o, o", "loss"),
    ]
    characters = drawing.column(3.05, character_steps, 2.3)
    drawing.arrow(drawing.box(0.8, 2.8, "the answers\nto the earlier\nquestions"), characters[3])
    subword_steps = [
        *encoder,
        (1.85, "one masked position\nof each subword", "no parameters", spans),
        (2.8, "a softmax over subwords,\nfor pre-training only", "learned"),
        (3.7, "cross-entropy with “good”", "loss"),
    ]
    drawing.column(7.1, subword_steps, 2.3)
    drawing.shape(7.17, 3.29, "(batch, spans, vocabulary)")
    drawing.title(3.05, 4.25, "CANINE-C predicts characters")
    drawing.title(7.1, 4.25, "CANINE-S predicts subwords")
    return drawing


def byt5_parameters() -> Drawing:
    drawing = Drawing(
        9.4,
        4.1,
        "Two encoder-decoders of 300 million parameters each, after ByT5's table 1. mT5-Small "
        "reads subwords, and has 8 encoder and 8 decoder blocks of hidden size 512; its "
        "vocabulary's matrices hold 85% of its parameters. ByT5-Small reads bytes, and has 12 "
        "encoder and 4 decoder blocks of hidden size 1,472; its vocabulary holds 0.3%, and the "
        "blocks all the rest.",
    )
    models = (
        (3.85, "mT5-Small", "subwords\ncaf · é", "(batch, 2, 512)", (8, 8), "512"),
        (1.7, "ByT5-Small", "bytes\n99 97 102 195 169", "(batch, 5, 1472)", (12, 4), "1,472"),
    )
    for top, name, read, shape, (encoder, decoder), hidden in models:
        drawing.title(4.7, top, f"{name} reads “café”")
        y = top - 0.55
        boxes = [
            drawing.box(0.95, y, read, width=1.5),
            drawing.box(2.6, y, "embedding\nmatrix", "learned", 1.0),
            drawing.box(5.15, y, f"encoder: {encoder} blocks,\nhidden size {hidden}", "learned"),
            drawing.box(7.0, y, f"decoder:\n{decoder} blocks", "learned", 1.1),
            drawing.box(8.6, y, "softmax\nmatrix", "learned", 1.0),
        ]
        for at in range(4):
            drawing.arrow(boxes[at], boxes[at + 1], shape * (at == 1))

    left, whole = 0.2, 8.9
    vocabulary, blocks = 0.85 * whole, 0.15 * whole
    label = "its 300 million parameters, to scale: 85% in the two matrices of the vocabulary"
    drawing.box(left + vocabulary / 2, 2.55, label, "learned", vocabulary - 0.02)
    drawing.box(left + vocabulary + blocks / 2, 2.55, "15% in blocks", "learned", blocks - 0.02)
    label = "its 300 million parameters: 99.7% in blocks, and 0.3% in the two matrices"
    drawing.box(left + whole / 2, 0.4, label, "learned", whole)
    return drawing
