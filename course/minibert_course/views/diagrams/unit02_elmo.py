"""Lesson 02: recurrence, the LSTM, and ELMo from its characters to its mix."""

from minibert_course.views.diagrams.drawing import Drawing


def unrolled_rnn() -> Drawing:
    drawing = Drawing(
        8.6,
        3.0,
        "An RNN unrolled over the words 'they robbed the bank'. The same cell is drawn once for "
        "each word. It reads that word's embedding from below and the last hidden state from the "
        "left, starting with zeros, and passes the new hidden state both up and to the right.",
    )
    before = drawing.box(0.6, 1.3, "$h_0$: zeros")
    for t, word in enumerate(("they", "robbed", "the", "bank"), start=1):
        x = 0.6 + 1.45 * t
        steps = [(0.3, f"$x_{t}$: {word}", "data"), (1.3, "cell", "learned")]
        _, cell, _ = drawing.column(x, [*steps, (2.3, f"$h_{t}$", "data")], 0.85)
        drawing.arrow(before, cell)
        if t > 1:
            drawing.text(x - 0.72, 1.44, f"$h_{t - 1}$")
        before = cell
    drawing.title(4.3, 2.82, "One cell, with one set of weights, used at every step")
    drawing.text(7.0, 1.3, "step 4 must wait\nfor step 3", ha="left")
    drawing.text(7.0, 2.4, "depends on all four words", ha="left", size=8)
    drawing.shape(7.0, 2.2, "(batch, hidden)")
    drawing.shape(7.0, 0.3, "(batch, hidden)")
    return drawing


def lstm_cell() -> Drawing:
    drawing = Drawing(
        9.0,
        4.1,
        "One step of an LSTM. Four linear layers read the word and the last hidden state. The old "
        "cell state runs along the top: it is multiplied by the forget gate, and the candidate "
        "times the input gate is added, which gives the new cell state. Its tanh, times the "
        "output gate, is the new hidden state. No layer lies on the cell state's own path.",
    )
    top, middle, layers, feed = 3.4, 2.35, 1.4, 0.55
    source = drawing.box(0.7, feed, "$[x_t; h_{t-1}]$", width=1.0)
    names = ("forget gate $f$", "input gate $i$", "candidate $g$", "output gate $o$")
    gates = []
    for x, name in zip((2.2, 3.6, 5.0, 6.5), names, strict=True):
        squash = "tanh" if "candidate" in name else "sigmoid"
        gates.append(drawing.box(x, layers, f"{name}\nlinear, {squash}", "learned", 1.2))
        drawing.arrow(source, gates[-1], via=[(x, feed)])
    forget, write, candidate, output = gates
    kept, written = drawing.operator(2.2, top, "×"), drawing.operator(3.6, middle, "×")
    total, shown = drawing.operator(3.6, top, "+"), drawing.operator(6.5, middle, "×")
    old, new = (
        drawing.box(x, top, f"cell state $c_{{{t}}}$", width=1.2)
        for x, t in ((0.8, "t-1"), (8.1, "t"))
    )
    drawing.arrows(old, kept, total, new, lw=2.2)
    drawing.arrows((6.5, top), drawing.box(6.5, 2.92, "tanh", "no parameters"), shown)
    drawing.arrow(forget, kept)
    drawing.arrows(write, written, total)
    drawing.arrow(candidate, written, via=[(5.0, middle)])
    drawing.arrows(output, shown, drawing.box(8.1, middle, "hidden state $h_t$", width=1.2))
    for x, y, verb in (
        (2.2, top + 0.26, "keep"),
        (3.6, top + 0.26, "write"),
        (6.05, middle, "show"),
    ):
        drawing.text(x, y, verb, style="italic")
    drawing.title(4.5, 3.95, "Along the thick line, the cell state is only scaled and added to")
    drawing.shape(0.2, 0.22, "(batch, 2 × hidden)")
    drawing.shape(8.1, top - 0.32, "(batch, hidden)", "center")
    drawing.shape(8.1, middle - 0.32, "(batch, hidden)", "center")
    return drawing


def character_cnn() -> Drawing:
    drawing = Drawing(
        8.2,
        5.0,
        "The character CNN, from the bottom up. Each letter of 'banking' gets an embedding. "
        "Filters of sizes 1 to 5 score every run of that many letters, such as 'ban' or 'ing', "
        "and each keeps only its best score. The 256 best scores pass through two highway layers "
        "and a linear layer, which gives the word's embedding of 144 numbers.",
    )
    x = 3.3
    word = drawing.box(x, 0.2, "b  a  n  k  i  n  g", width=2.2)
    table = drawing.box(x, 0.9, "character embeddings", "learned", 2.2)
    drawing.arrow(word, table, "(words, characters)")
    top = [
        (3.3, "concatenate, ReLU", "no parameters", "(words, 256)"),
        (4.0, "two highway layers, then linear", "learned", "(words, 144)"),
        (4.7, "the embedding of 'banking'", "data"),
    ]
    together = drawing.column(x, top, 2.2)[0]
    runs = ("b, a, …, g", "ba, an, …, ng", "ban, …, ing", "bank, …, king", "banki, …, nking")
    for size, seen in enumerate(runs, start=1):
        at = x + 1.3 * (size - 3)
        steps = [(1.8, f"filters of size {size}\n{seen}", "learned"), (2.5, "max", "no parameters")]
        filters, best = drawing.column(at, steps, 1.2)
        drawing.arrow(table, filters, via=[(x, 1.28), (at, 1.28)][: 1 + (at != x)])
        drawing.arrow(best, together, via=[(at, 2.88), (x, 2.88)][at == x :])
    drawing.text(6.6, 1.9, "a score for each run", ha="left")
    drawing.shape(6.6, 1.7, "(words, filters, runs)")
    drawing.text(6.6, 2.6, "each filter's best", ha="left")
    drawing.shape(6.6, 2.4, "(words, filters)")
    return drawing


def bilm() -> Drawing:
    drawing = Drawing(
        9.4,
        5.0,
        "ELMo's biLM on 'the river bank'. One character CNN feeds two separate stacks of two LSTM "
        "layers. The forward stack reads left to right and guesses each next word: 'river', "
        "'bank', and what follows. The backward stack reads right to left and guesses each "
        "previous word. They share the softmax, their losses are added, and no arrow joins them.",
    )
    words = ("the", "river", "bank")
    lstms = [(y, "LSTM", "learned") for y in (1.8, 2.55)]
    cnn = drawing.box(4.7, 0.95, "character CNN, shared: each word by itself", "learned", 7.0)
    softmax = drawing.box(
        4.7, 3.4, "linear and softmax, shared: each position by itself", "learned", 7.0
    )
    stacks = (
        (1.65, "Forward loss: guess the next word", ("river", "bank", "…"), 1),
        (5.55, "Backward loss: guess the previous word", ("…", "the", "river"), -1),
    )
    for left, title, targets, direction in stacks:
        places = [left + 1.1 * index for index in range(3)]
        drawing.arrows_into(cnn, drawing.tokens(places, 0.25, words, width=0.65))
        columns = [drawing.column(x, lstms, 0.65) for x in places]
        lower, upper = zip(*columns, strict=True)
        drawing.arrows_from(cnn, lower)
        drawing.arrows_into(softmax, upper)
        drawing.arrows_from(softmax, drawing.tokens(places, 4.2, targets, "loss", width=0.65))
        for cells in (lower, upper):
            drawing.arrows(*cells[::direction], lw=1.8)
        drawing.title(left + 1.1, 4.7, title)
    for layer, y in enumerate((0.95, 1.8, 2.55)):
        drawing.text(0.65, y, f"layer {layer}")
    drawing.text(4.7, 2.18, "nothing\ncrosses", style="italic")
    drawing.text(4.7, 4.2, "+", size=14)
    for y, shape in ((1.35, "144"), (2.98, "144"), (3.8, "4096")):
        drawing.shape(7.83, y, f"(batch, length, {shape})")
    return drawing


def scalar_mix() -> Drawing:
    drawing = Drawing(
        9.4,
        3.5,
        "The scalar mix, from left to right. Each of the frozen biLM's three layers gives a "
        "vector for a word. Each is multiplied by its own weight, and the weights are the softmax "
        "of three learned scores. The products are added and scaled by a learned gamma. The "
        "result goes to the task's own model, beside that model's word embeddings.",
    )
    total = drawing.operator(5.0, 1.75, "+")
    layers = ("layer 0: the embedding, twice", "layer 1: [forward; backward]")
    for j, name in enumerate((*layers, "layer 2: [forward; backward]")):
        y = 1.0 + 0.75 * j
        weight = drawing.box(4.1, y, f"× $s_{j}$", "new, learned", 0.6)
        drawing.arrow(drawing.box(1.25, y, name, "frozen", 2.1), weight, "(batch, length, 288)")
        drawing.arrow(weight, total, via=[(5.0, y)] * (j != 1))
    drawing.text(4.1, 0.45, "$s$ = softmax($z$):\nthe weights sum to 1")
    scale = drawing.box(5.75, 1.75, r"× $\gamma$", "new, learned", 0.6)
    drawing.arrow(total, scale)
    steps = [
        (0.6, "the task's own\nword embeddings", "new, learned"),
        (1.75, "concatenate", "no parameters"),
        (2.6, "the task's own model", "new, learned"),
    ]
    drawing.arrow(scale, drawing.column(8.4, steps, 1.5)[1], "(batch, length, 288)")
    drawing.text(6.85, 1.58, "the ELMo vector")
    for x, title in ((1.25, "The biLM"), (4.9, "The mix: four numbers"), (8.4, "The task")):
        drawing.title(x, 3.2, title)
    return drawing
