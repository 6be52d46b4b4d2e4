"""Lesson 12: from an attention map to a tree, and its score."""

from collections.abc import Sequence

from minibert_course.views.diagrams.drawing import Drawing

WORDS = ("the", "dog", "chased", "a", "ball")
WEIGHTS = (
    (0.1, 0.7, 0.1, 0.0, 0.1),
    (0.5, 0.1, 0.3, 0.0, 0.1),
    (0.1, 0.3, 0.2, 0.1, 0.3),
    (0.0, 0.1, 0.1, 0.1, 0.7),
    (0.0, 0.4, 0.3, 0.2, 0.1),
)
BEST, GOLD = (1, 2, None, 4, 1), (1, 2, None, 4, 2)  # each word's head


def map_to_tree() -> Drawing:
    drawing = Drawing(
        9.4,
        4.2,
        "From left to right, for 'the dog chased a ball'. In one attention map each row "
        "scores a word's possible heads. 'The' and 'dog' score each other highest, so the maximum "
        "spanning tree from the gold root, 'chased', gives 'dog' its second choice. The tree hangs "
        "'ball' on 'dog', where the gold tree hangs it on 'chased'. Its other three arcs are in "
        "the gold tree, so its UUAS is 3 of 4, or 75%.",
    )
    drawing.title(1.75, 4.02, "1. One attention map")
    drawing.text(2.0, 3.62, "its possible syntactic heads", style="italic")
    drawing.text(0.12, 2.25, "dependent", style="italic", rotation=90)
    for i, (word, row) in enumerate(zip(WORDS, WEIGHTS, strict=True)):
        y = 3.0 - 0.37 * i
        drawing.text(0.76, y, word, ha="right")
        drawing.text(1.04 + 0.48 * i, 3.32, word, size=8.5)
        for j, weight in enumerate(row):
            style = {"weight": "bold"} if j == BEST[i] else {"color": "0.4"}
            drawing.box(1.04 + 0.48 * j, y, f"{weight:.1f}", width=0.44, **style)
    drawing.shape(2.0, 1.17, "(words, words)", "center")
    note = "Bold: the arcs of the best tree.\n“dog” prefers “the”, but that\nwould close a cycle."
    drawing.text(1.75, 0.6, note)
    search = drawing.box(4.1, 2.63, "Chu-Liu-\nEdmonds,\nfrom the\ngold root", "no parameters")
    drawing.arrows((3.22, 2.63), search, (5.05, 2.63))

    def tree(y: float, heads: Sequence[int | None]) -> None:
        boxes = [drawing.box(5.3 + 0.6 * i, y, w, width=0.46, size=8) for i, w in enumerate(WORDS)]
        for dependent, head in enumerate(heads):
            if head is not None:
                aside = 0.13 / (dependent - head) * (abs(dependent - head) == 1)  # so none cross
                start = boxes[head].top(boxes[head].x + aside)
                end = boxes[dependent].top(boxes[dependent].x - aside)
                top = y + 0.22 + 0.2 * abs(dependent - head)
                style = {} if head == GOLD[dependent] else {"ls": "--", "color": "#a34700"}
                drawing.arrow(start, end, via=[(start[0], top), (end[0], top)], **style)

    drawing.title(6.5, 4.02, "2. Its maximum spanning tree")
    tree(2.63, BEST)
    drawing.text(6.9, 3.6, "not in the gold tree", color="#a34700")
    drawing.shape(6.5, 2.3, "each word's head: (words,)", "center")
    drawing.title(6.5, 1.6, "The gold tree")
    tree(0.7, GOLD)
    drawing.text(6.5, 0.3, "Arrows run from head to dependent.", style="italic")

    drawing.title(8.75, 4.02, "3. Its score")
    compare = drawing.box(
        8.75, 2.63, "count the\narcs in both,\neither way\nround", "no parameters"
    )
    drawing.arrow((7.96, 2.63), compare)
    drawing.arrow((7.96, 0.7), compare, via=[(8.75, 0.7)])
    drawing.arrow(compare, drawing.box(8.75, 3.55, "UUAS\n3 / 4 = 75%", weight="bold"))
    return drawing
