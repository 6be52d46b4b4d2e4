"""Lesson 14: a measure of bias, and a remedy."""

from minibert_course.views.diagrams.drawing import Drawing


def masked_pronoun() -> Drawing:
    drawing = Drawing(
        8.8,
        4.2,
        "The masked-pronoun measure. One BERT reads a template twice with the pronoun masked: once "
        "with the job 'nurse', and once with the job masked too. Each time the logit of 'he' at "
        "the pronoun's position is subtracted from that of 'she', which gives the log-odds. The "
        "second is the prior. The first less the prior is the job's log-odds score.",
    )
    tops = []
    for x, job, result in ((2.0, "nurse", "with the job"), (6.4, "[MASK]", "with none: the prior")):
        steps = [
            (0.2, f"The {job} said that [MASK] would be late.", "data", "(batch, length)"),
            (1.0, "BERT and its MLM head", "frozen", "(batch, length, vocabulary)"),
            (
                1.9,
                "at the pronoun's position:\nlogit(she) − logit(he)",
                "no parameters",
                "(batch,)",
            ),
            (2.8, f"log-odds {result}", "data"),
        ]
        tops.append(drawing.column(x, steps, 2.3)[-1])
    less = drawing.operator(4.2, 3.3, "−")
    for top in tops:
        drawing.arrow(top, less, via=[(top.x, less.y)])
    drawing.arrow(less, drawing.box(4.2, 3.95, "the log-odds score of “nurse”"))
    drawing.text(4.2, 1.0, "the same weights", style="italic")
    return drawing


def counterfactual_augmentation() -> Drawing:
    drawing = Drawing(
        9.2,
        3.0,
        "Counterfactual data augmentation, from left to right. The corpus has 'the pilot said he "
        "was late' and 'the aunt said she was late'. A list of pairs, she and he, aunt and uncle, "
        "turns them into 'the pilot said she was late' and 'the uncle said he was late'. The "
        "originals and the copies are pre-trained on together, so a pilot has each pronoun equally "
        "often, while an aunt is still always 'she'.",
    )
    corpus = drawing.box(1.2, 2.2, "the pilot said he was late\nthe aunt said she was late")
    swap = drawing.box(1.2, 0.75, "swap by a list:\nshe ↔ he, aunt ↔ uncle", "no parameters")
    copies = drawing.box(3.8, 0.75, "the pilot said she was late\nthe uncle said he was late")
    both = drawing.box(6.2, 2.2, "both together", "no parameters", 1.5)
    loss = drawing.box(8.3, 2.2, "pre-training,\nwith the usual loss", "loss")
    drawing.arrows(corpus, swap, copies)
    drawing.arrow(corpus, both, "(sentences, length)")
    drawing.arrow(copies, both, via=[(both.x, copies.y)])
    drawing.arrow(both, loss)
    drawing.shape(both.x, 2.5, "(2 × sentences, length)", "center")
    drawing.title(corpus.x, 2.7, "the corpus")
    drawing.title(copies.x, 1.25, "its swapped copy")
    drawing.text(
        6.4, 1.2, "a pilot: “she” as often as “he”\nan aunt: still always “she”", ha="left"
    )
    return drawing
