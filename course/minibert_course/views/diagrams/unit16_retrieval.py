"""Lesson 16: three ways to score a query with a passage, and contrastive training."""

from minibert_course.views.diagrams.drawing import Drawing, Step


def three_rankers() -> Drawing:
    drawing = Drawing(
        9.4,
        4.1,
        "Three rankers, from the bottom up. A bi-encoder's BERT reads the query and the passage "
        "apart, takes the mean of each one's states, and scores them by a cosine. Late interaction "
        "reads them apart too, but keeps a vector for each token, and averages each query token's "
        "best cosine. In both, the passage's side is computed once and stored. A cross-encoder's "
        "BERT reads the two in one row, and a linear layer on [CLS] gives the score, so nothing "
        "can be stored.",
    )
    apart = {
        "bi-encoder": (1.5, "mean", "(hidden)", "cosine"),
        "late interaction": (4.9, "every token", "(length, hidden)", "best cosines, averaged"),
    }
    for title, (centre, kept, shape, compared) in apart.items():
        drawing.title(centre, 3.95, title)
        top, _ = drawing.column(centre, [(2.85, compared, "no parameters"), (3.5, "score", "data")])
        for x, text in ((centre - 0.7, "query"), (centre + 0.75, "passage")):
            steps = [(0.65, text, "data"), (1.3, "BERT", "learned"), (1.95, kept, "no parameters")]
            drawing.arrow(drawing.column(x, steps, 1.0)[-1], top)
        drawing.shape(centre + 0.62, 2.42, shape)
        drawing.frame(centre + 0.1, 0.05, centre + 1.4, 2.22)
        drawing.text(centre + 0.75, 0.24, "done once, stored", size=8, style="italic")
    drawing.title(8.3, 3.95, "cross-encoder")
    joint: list[Step] = [
        (0.65, "[CLS] query [SEP] passage", "data"),
        (1.3, "BERT", "learned"),
        (2.1, "the state at [CLS]", "no parameters", "(hidden)"),
        (2.85, "linear", "learned"),
        (3.5, "score", "data"),
    ]
    drawing.column(8.3, joint, 1.0)
    drawing.text(8.3, 0.24, "again for every pair", size=8, style="italic")
    return drawing


def contrastive_batch() -> Drawing:
    drawing = Drawing(
        8.6,
        3.2,
        "A batch as a table of cosines, with a row for each of three queries and a column for each "
        "of four passages. Each query's own passage is on the diagonal, and is to be raised. The "
        "other queries' passages are its in-batch negatives. The fourth passage, about the "
        "ferry's price, is a hard negative. Each row goes through a softmax and a cross-entropy.",
    )
    queries = ("when does the ferry leave?", "what do bees eat?", "how old is the bridge?")
    passages = ("it sails\nat seven", "they live\non nectar", "it was built\nin 1911")
    places = [3.0 + 1.1 * column for column in range(4)]
    drawing.tokens(places, 2.5, [*passages, "the ferry\ncosts a pound"], width=1.0)
    drawing.text(4.1, 3.0, "the batch's passages", style="italic")
    drawing.text(6.3, 3.0, "a hard negative", style="italic")
    for row, query in enumerate(queries):
        y = 1.8 - 0.55 * row
        drawing.box(1.25, y, query, width=2.1)
        for column, x in enumerate(places):
            label, kind = ("raise", "loss") if row == column else ("lower", "no parameters")
            last = drawing.box(x, y, label, kind, 1.0)
        drawing.arrow(last, drawing.box(7.85, y, "cross-entropy", "loss"))
    drawing.shape(4.65, 0.25, "cosines: (queries, passages)", "center")
    return drawing
