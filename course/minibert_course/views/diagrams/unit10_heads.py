"""Lesson 10: from attention maps to a word's syntactic head."""

from collections.abc import Sequence

import numpy as np

from minibert_course.views.diagrams.drawing import Box, Drawing

SUBWORDS = ("[CLS]", "the", "walrus", "##es", "swim", "[SEP]")
WORDS = {"the": [1], "walruses": [2, 3], "swim": [4]}
# Made up, in hundredths. "the" prefers "swim" to either subword of "walruses", but not to both.
WEIGHTS = np.array(
    [
        [20, 10, 10, 10, 10, 40],
        [0, 10, 25, 25, 30, 10],
        [0, 10, 20, 10, 40, 20],
        [0, 10, 30, 20, 20, 20],
        [0, 5, 10, 5, 10, 70],
        [10, 0, 0, 0, 0, 90],
    ]
)
ACROSS, UP = 0.52, 0.36


def _grid(
    drawing: Drawing, left: float, top: float, names: Sequence[str], cells: np.ndarray, step: float
) -> list[list[Box]]:
    places, boxes = [left + step * column for column in range(len(names))], []
    for row, name in enumerate(names):
        y = top - UP * row
        drawing.text(left - step / 2 - 0.03, y, name, ha="right", size=8)
        drawing.text(places[row], top + 0.28, name, size=8)
        labels = [f"{cell / 100:.2f}"[1:] for cell in cells[row]]
        boxes.append(drawing.tokens(places, y, labels, width=step - 0.04, size=8))
    return boxes


def _mark(drawing: Drawing, first: Box, last: Box) -> None:
    left, right = first.x - first.width / 2, last.x + last.width / 2
    drawing.frame(left, first.y - first.height / 2, right, first.y + first.height / 2)


def map_to_syntactic_head() -> Drawing:
    drawing = Drawing(
        9.4,
        3.2,
        "From one attention head's map to a guess at each word's syntactic head, from left to "
        "right, with made-up weights. The map of '[CLS] the walrus ##es swim [SEP]' has a row and "
        "a column for each subword. The columns of 'walrus' and '##es' are summed, their rows "
        "averaged, and [CLS] and [SEP] dropped, which leaves a map of three words. In each row the "
        "largest weight off the diagonal is the guess: 'the' picks 'walruses' with 0.25 + 0.25 = "
        "0.5, and 'walruses' picks 'swim' with 0.3. 'swim' is the root, and is not scored.",
    )
    merged = np.array(
        [
            [WEIGHTS[rows][:, cols].sum(1).mean() for cols in WORDS.values()]
            for rows in WORDS.values()
        ]
    )
    subwords = _grid(drawing, 0.8, 2.3, SUBWORDS, WEIGHTS, ACROSS)
    _mark(drawing, *subwords[1][2:4])
    words = _grid(drawing, 6.25, 1.94, list(WORDS), merged, 0.62)
    drawing.title(2.1, 3.0, "1. One attention head's map")
    drawing.title(6.7, 3.0, "2. The map between words")
    drawing.title(8.7, 3.0, "3. The guess")
    drawing.shape(2.1, 0.12, "(length, length): a row looks at the columns", "center")
    drawing.shape(6.87, 0.84, "(words, words)", "center")
    how = "a word's columns:\nsum\n\nits rows: mean\n\ndrop [CLS], [SEP]"
    step = drawing.box(4.45, 1.58, how, "no parameters", size=8)
    drawing.arrows((3.63, 1.58), step, (5.32, 1.58))
    for row, guess in ((0, 1), (1, 2)):
        cell = words[row][guess]
        _mark(drawing, cell, cell)
        drawing.arrow((7.82, cell.y), drawing.box(8.7, cell.y, list(WORDS)[guess], width=1.1))
    drawing.text(8.7, 1.22, "the root: not scored", size=8)
    drawing.text(8.7, 2.45, "the row's largest,\noff the diagonal", size=8)
    return drawing


def parsing_probe() -> Drawing:
    drawing = Drawing(
        9.4,
        1.3,
        "The probe on all heads, from left to right. A frozen BERT turns a sentence into 144 maps "
        "between words. The probe adds up the maps and their transposes, with 288 learned "
        "weights, into one table of scores. A softmax over each row gives the probability that "
        "each word is that row's syntactic head, and the loss is the cross-entropy with the gold "
        "tree.",
    )
    bert = drawing.box(0.8, 0.9, "BERT-base's\n144 maps", "frozen", 1.4)
    drawing.arrow(drawing.box(0.8, 0.17, "the walruses swim"), bert)
    summed = "weighted sum of the maps,\nand of their transposes"
    steps = [
        (4.05, summed, "new, learned", "(words, words)"),
        (6.85, "softmax\nover each row", "no parameters"),
        (8.5, "cross-entropy", "loss"),
    ]
    total, _, loss = drawing.row(0.9, steps)
    drawing.arrow(bert, total, "(144, words, words)")
    drawing.arrow(drawing.box(8.5, 0.17, "gold syntactic heads"), loss)
    drawing.text(4.05, 0.4, "288 weights, and no word vectors")
    return drawing
