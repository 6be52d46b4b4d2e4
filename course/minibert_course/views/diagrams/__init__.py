"""Drawings of the models and their objectives. Each public function of a unit's module is one."""

import inspect
import pkgutil
from collections.abc import Callable
from importlib import import_module
from itertools import groupby

from minibert.errors import require_choice
from minibert.tokenizer import Inputs
from minibert_course.views.descriptions import listed
from minibert_course.views.diagrams.drawing import Drawing


def diagrams() -> dict[str, Callable[[], Drawing]]:
    units = (it.name for it in pkgutil.iter_modules(__path__) if it.name.startswith("unit"))
    return {
        name: draw
        for module in (import_module(f"{__name__}.{unit}") for unit in units)
        for name, draw in vars(module).items()
        if inspect.isfunction(draw) and draw.__module__ == module.__name__ and name[0] != "_"
    }


def show_diagram(name: str) -> None:
    """Display the diagram called `name`, such as "encoder_block". Returns nothing.

    Raises MinibertError, with the choices, if there is none of that name.
    """
    require_choice("diagram", name, known := diagrams())
    known[name]().show()


def show_transformer() -> None:
    """Display the paper's encoder and decoder, and what BERT and GPT keep. Returns nothing."""
    show_diagram("transformer")


def show_bert_input(inputs: Inputs) -> None:
    """Display the three embeddings that BERT adds up at each position.

    `inputs` is what a BERT's tokenizer returns, of which the first sequence is drawn. Returns
    nothing.
    """
    tokens, segments = inputs.tokens[0], inputs["token_type_ids"][0].tolist()
    pairs = list(zip(tokens, segments, strict=True))
    told = (
        f" Segment {'AB'[segment]}: {listed(token for token, _ in group)}."
        for segment, group in groupby(pairs, key=lambda pair: pair[1])
    )
    heading = "Three rows to add up: a token's vector, its segment's, and its position's"
    widths = [0.2 + 0.08 * max(3, len(token)) for token in tokens]
    drawing = Drawing(
        max(4, 1.1 + sum(widths) + 0.06 * len(widths)),
        1.5,
        f"{heading}, from 0 to {len(tokens) - 1}.{''.join(told)}",
    )
    heights, left = (1.25, 0.8, 0.35), 1.0
    for y, name in zip(heights, ("token", "+ segment", "+ position"), strict=True):
        drawing.text(0.9, y, name, ha="right")
    for position, ((token, segment), width) in enumerate(zip(pairs, widths, strict=True)):
        for y, label in zip(heights, (token, "AB"[segment], str(position)), strict=True):
            drawing.box(left + width / 2, y, label, "learned", width, parse_math=False)
        left += width + 0.06
    drawing.shape(1.0, 0.05, "each box is one learned vector: (hidden,)")
    drawing.show()
