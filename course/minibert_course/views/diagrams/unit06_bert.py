"""Lesson 06: BERT's two pre-training heads, and how it differs from GPT and ELMo."""

from itertools import pairwise, product

from minibert_course.views.diagrams.drawing import STATES, Box, Drawing


def bert_objectives() -> Drawing:
    drawing = Drawing(
        9.4,
        4.9,
        "BERT's pre-training, from the bottom up. The encoder reads [CLS] she [MASK] bread [SEP] "
        "it was good [SEP], and gives a hidden state for each token. The state at [CLS] goes "
        "through the pooler to the NSP head, which should say 'is next'. The state at [MASK] goes "
        "to the MLM head, which should say 'baked'. The two losses are added.",
    )
    tokens = ["[CLS]", "she", "[MASK]", "bread", "[SEP]", "it", "was", "good", "[SEP]"]
    places = [0.95 + 0.76 * index for index in range(len(tokens))]
    label = "embeddings, then the encoder:\nevery position attends to every other"
    encoder = drawing.box(places[4], 1.0, label, "learned", 6.8)
    drawing.arrows_into(encoder, drawing.tokens(places, 0.2, tokens, width=0.68))
    states = drawing.states(places, 1.8, 0.5)
    drawing.arrows_from(encoder, states)
    nsp_steps = [
        (2.6, "pooler: linear, tanh", "learned"),
        (3.2, "linear", "learned", "(batch, 2)"),
        (4.0, "NSP: “is next”", "loss"),
    ]
    mlm_steps = [
        (2.6, "linear, GELU, LayerNorm", "learned"),
        (3.2, "× $E_\\mathrm{token}^\\top$, + bias", "learned", "(selected, vocab)"),
        (4.0, "MLM: “baked”", "loss"),
    ]
    nsp, mlm = drawing.column(places[0], nsp_steps, 1.5), drawing.column(3.3, mlm_steps, 2.1)
    drawing.arrow(states[0], nsp[0])
    drawing.arrow(states[2], mlm[0].bottom(places[2]))
    total = drawing.box(2.125, 4.62, "sum", "loss", 0.8)
    for loss in (nsp[-1], mlm[-1]):
        drawing.arrow(loss, total, via=[(loss.x, total.y)])
    note = "The MLM head reads every selected position.\nThe other states are not scored."
    drawing.text(4.6, 2.9, note, ha="left")
    drawing.shape(7.55, 0.2, "(batch, length)")
    drawing.shape(7.55, 1.8, STATES)
    return drawing


def bert_gpt_elmo() -> Drawing:
    drawing = Drawing(
        9.4,
        4.0,
        "Three models of two layers read 'the bank lent'. In BERT every position reads every "
        "position of the layer below. In GPT it reads itself and those on its left. ELMo has a "
        "forward LSTM and a backward LSTM that never read each other, and concatenates their "
        "hidden states only at the top.",
    )
    text = ("the", "bank", "lent")

    def layers(places: list[float]) -> list[list[Box]]:
        return [[drawing.box(x, y, " ", "learned", 0.3) for x in places] for y in (1.35, 2.15)]

    for middle, causal in ((1.25, False), (3.95, True)):
        places = [middle - 0.8, middle, middle + 0.8]
        rows = [drawing.tokens(places, 0.5, text, width=0.55), *layers(places)]
        for below, above in pairwise(rows):
            for key, query in product(below, above):
                if key.x <= query.x or not causal:
                    drawing.arrow(key.top(), query.bottom(query.x + (key.x - query.x) / 16), lw=0.7)
        for block, output in zip(rows[-1], drawing.states(places, 2.95, 0.55), strict=True):
            drawing.arrow(block, output)

    places = [6.5, 7.3, 8.1]
    words = drawing.tokens(places, 0.5, text, width=0.55)
    joined = drawing.states(places, 2.95, 0.55)
    for middle, step in ((6.3, 1), (8.3, -1)):
        first, second = layers([middle - 0.6, middle, middle + 0.6])
        for cells in (first, second):
            drawing.arrows(*cells[::step], lw=0.7)
        for word, lower, upper, output in zip(words, first, second, joined, strict=True):
            drawing.arrow(word.top(), lower.bottom(), lw=0.7)
            drawing.arrow(lower, upper, lw=0.7)
            drawing.arrow(upper.top(), output.bottom(output.x - 0.1 * step), lw=0.7)

    for x, name, how in (
        (1.25, "BERT", "Transformer blocks: both\ndirections in every layer"),
        (3.95, "GPT", "Transformer blocks:\nthe left context only"),
        (7.3, "ELMo", "a forward and a backward LSTM,\nconcatenated at the end"),
    ):
        drawing.title(x, 3.82, name)
        drawing.text(x, 3.45, how)
    drawing.shape(4.7, 0.1, f"in: (batch, length)    out: {STATES}", "center")
    return drawing
