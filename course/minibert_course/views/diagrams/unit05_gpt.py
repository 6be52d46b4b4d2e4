"""Lesson 05: GPT's objective, its input transformations, and fine-tuning with two losses."""

from minibert_course.views.diagrams.drawing import STATES, Box, Drawing


def gpt_objective() -> Drawing:
    drawing = Drawing(
        8.6,
        4.75,
        "GPT, from the bottom up, reading 'it was the best film'. Token and position embeddings "
        "pass through blocks in which each position attends to itself and those on its left. Each "
        "top hidden state is multiplied by the embedding table to give logits, and is scored on "
        "the next token: was, the, best, film, of.",
    )
    words = ["it", "was", "the", "best", "film", "of"]
    places, right = [1.9 + 1.05 * index for index in range(5)], 6.8
    embeddings = drawing.box(4.0, 0.85, "token embedding + position embedding", "learned", 5.0)
    head = drawing.box(4.0, 3.7, "× $E^\\top$, the token embeddings again", "learned", 5.0)
    drawing.arrows_into(embeddings, drawing.tokens(places, 0.2, words[:-1], width=0.8))
    lower, states = drawing.states(places, 1.5, 0.5, "x"), drawing.states(places, 3.05, 0.5)
    drawing.arrows_from(embeddings, lower)
    for index, x in enumerate(places):
        block = drawing.box(x, 2.4, "block", "learned", 0.8)
        for earlier in lower[: index + 1]:
            drawing.arrow(earlier.top(), block.bottom(x - 0.08 * (x - earlier.x)), lw=0.7)
        drawing.arrows(block, states[index], head.bottom(x))
    drawing.arrows_from(head, drawing.tokens(places, 4.45, words[1:], "loss", width=0.8))
    drawing.text(1.35, 0.2, "text", ha="right")
    drawing.text(1.35, 2.15, "causal mask: no\narrow points left", ha="right")
    drawing.text(1.35, 4.45, "cross-entropy on\nthe next token", ha="right")
    drawing.text(right, 2.4, "the same block at every\nposition, N layers deep", ha="left")
    for y, shape in ((0.2, "(batch, length)"), (1.5, STATES), (3.05, STATES)):
        drawing.shape(right, y, shape)
    drawing.shape(right, 4.07, "(batch, length, vocab)")
    return drawing


def input_transformations() -> Drawing:
    drawing = Drawing(
        9.4,
        4.3,
        "Four tasks, each from left to right, as sequences that begin with start and end with "
        "extract. Classification has one text. Entailment has two, with a delimiter between. "
        "Similarity has both orders, whose states are added before the task head. Multiple choice "
        "has a sequence for each choice, which gets one score, and a softmax runs over the scores.",
    )

    def read(y: float, *texts: str) -> Box:
        parts = [("start", "new, learned", 0.5), (texts[0], "data", 0.85 if texts[1:] else 2.56)]
        if texts[1:]:
            parts += [("delimiter", "new, learned", 0.78), (texts[1], "data", 0.85)]
        left = 1.2
        for label, kind, width in [*parts, ("extract", "new, learned", 0.65)]:
            last = drawing.box(left + width / 2, y, label, kind, width)
            left += width + 0.04
        backbone = drawing.box(5.65, y, "GPT", "learned", 0.6)
        drawing.arrow(last, backbone)
        return backbone

    def task_head(before: Box) -> Box:
        head = drawing.box(7.3, before.y, "linear", "new, learned", 0.65)
        drawing.arrow(before, head)
        return head

    def answer(y: float, label: str, *heads: Box) -> None:
        result = drawing.box(8.65, y, label, width=1.2)
        for head in heads:
            drawing.arrow(head, result)

    answer(3.65, "a class", task_head(read(3.65, "text")))
    answer(2.95, "a class", task_head(read(2.95, "text A", "text B")))
    total = drawing.operator(6.5, 2.0, "+")
    for y, texts in ((2.22, ("text A", "text B")), (1.78, ("text B", "text A"))):
        drawing.arrow(read(y, *texts), total)
    answer(2.0, "a number", task_head(total))
    choices = [task_head(read(y, "context", f"choice {n}")) for n, y in ((1, 1.05), (2, 0.61))]
    answer(0.83, "softmax over\nthe choices", *choices)
    names = {"classification": 3.65, "entailment": 2.95, "similarity": 2.0}
    for name, y in (names | {"multiple\nchoice": 0.83}).items():
        drawing.text(1.1, y, name, ha="right", weight="bold")
    drawing.shape(3.1, 4.05, "(sequences, length)", "center")
    drawing.shape(6.45, 4.08, "the state at extract:\n(sequences, hidden)", "center")
    drawing.text(6.5, 0.18, "a task's sequences share one GPT and one linear layer", size=8)
    return drawing


def auxiliary_loss() -> Drawing:
    drawing = Drawing(
        8.6,
        4.4,
        "Fine-tuning with two losses, from the bottom up. GPT reads start, a great film, extract. "
        "The hidden state at extract goes to a new task head, which is scored on the label. Every "
        "earlier state goes to the language model's head, which is scored on the next token. The "
        "total is the task's loss plus 0.5 times the language model's.",
    )
    places, right = [1.0, 2.05, 3.1, 4.15, 5.7], 6.7
    tokens = ["start", "A", "great", "film", "extract"]
    gpt = drawing.box(3.35, 1.0, "pre-trained GPT", "learned", 5.6)
    drawing.arrows_into(gpt, drawing.tokens(places, 0.2, tokens, width=0.8))
    *earlier, last = drawing.states(places, 1.8, 0.5)
    drawing.arrows_from(gpt, [*earlier, last])
    lm_steps = [
        (2.5, "× $E^\\top$, as in pre-training", "learned", "(batch, length − 1, vocab)"),
        (3.3, "$\\mathrm{loss}_\\mathrm{LM}$: each next token", "loss"),
    ]
    task_steps = [
        (2.5, "task head", "new, learned", "(batch, classes)"),
        (3.3, "$\\mathrm{loss}_\\mathrm{task}$: the label", "loss"),
    ]
    next_token, task = drawing.column(2.575, lm_steps, 3.7), drawing.column(last.x, task_steps, 1.4)
    drawing.arrows_into(next_token[0], earlier)
    drawing.arrow(last, task[0])
    total = drawing.box(4.15, 4.1, "sum", "loss", 0.8)
    for loss in (next_token[-1], task[-1]):
        drawing.arrow(loss, total, via=[(loss.x, total.y)])
    drawing.text(2.5, 3.8, "× λ = 0.5", ha="right")
    drawing.shape(right, 0.2, "(batch, length)")
    drawing.shape(right, 1.8, STATES)
    return drawing
