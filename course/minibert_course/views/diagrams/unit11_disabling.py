"""Lesson 11: what disabling a head does."""

from collections.abc import Sequence

from minibert_course.views.diagrams.drawing import Box, Drawing

WORDS = ("not", "very", "good")
INTACT = (("0.6", "0.1", "0.3"), ("0.1", "0.1", "0.8"), ("0.7", "0.2", "0.1"))


def disabling_a_head() -> Drawing:
    drawing = Drawing(
        9.4,
        5.6,
        "One attention head on the words 'not very good', intact and disabled, from the bottom up. "
        "Intact, its queries and keys give a map in which 'good' puts 0.7 on 'not'. Disabled, its "
        "queries are zero, so every weight is a third. The values are unchanged, and the output "
        "at every position is their plain mean, which is not zero.",
    )

    def head(x: float, title: str, rows: Sequence[Sequence[str]], output: str, off: bool) -> None:
        drawing.title(x + 0.4, 5.42, title)
        states = drawing.box(x + 0.5, 0.2, "hidden states of “not very good”", width=3.3)
        query = ("queries = 0", "no parameters") if off else ("queries", "learned")
        queries, keys, values = (
            drawing.box(x + aside, 1.0, label, kind, 0.9, weight="bold" if "0" in label else None)
            for aside, (label, kind) in (
                (-0.58, query),
                (0.58, ("keys", "learned")),
                (1.75, ("values", "learned")),
            )
        )
        drawing.arrows_from(states, (keys, values) if off else (queries, keys, values))
        drawing.shape(x + 1.82, 0.6, "(batch, length,\n hidden)")
        scores = drawing.box(x, 1.7, r"softmax$(QK^\top / \sqrt{d_k})$", "no parameters", 1.7)
        drawing.arrows_into(scores, (queries, keys))

        places = [x - 0.48, x, x + 0.48]
        for i, (word, row) in enumerate(zip(WORDS, rows, strict=True)):
            y, weight = 3.2 - 0.36 * i, "bold" if word == "good" else None
            drawing.text(x - 0.8, y, word, ha="right", weight=weight)
            drawing.text(places[i], 3.5, word)
            drawing.tokens(places, y, row, width=0.44, weight=weight)
        drawing.arrow(scores, Box(x, 2.3), "(batch, length, length)")
        mix = drawing.box(x + 0.5, 4.15, "weighted mean of the values", "no parameters", 3.3)
        drawing.arrow((x, 3.62), mix.bottom(x))
        drawing.arrow(values, mix.bottom(values.x))
        result = drawing.box(x + 0.5, 4.95, f"at “good”:  {output}", width=3.3)
        drawing.arrow(mix, result, "(batch, length, head size)")

    v = [rf"v_\mathrm{{{word}}}" for word in WORDS]
    head(1.5, "Intact: it chooses", INTACT, rf"$0.7\,{v[0]} + 0.2\,{v[1]} + 0.1\,{v[2]}$", False)
    head(6.2, "Disabled: uniform attention", [["1/3"] * 3] * 3, f"$({' + '.join(v)}) / 3$", True)
    return drawing
