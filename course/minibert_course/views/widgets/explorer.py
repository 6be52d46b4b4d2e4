"""The explorer: pick a head, and see its map, its arcs, and what a masked word loses without it."""

import html
import re
from collections.abc import Mapping, Sequence
from typing import Any

import ipywidgets as widgets

from minibert.analysis.rows import require_bert
from minibert.data import Sentence
from minibert.errors import MinibertError
from minibert.tokenizer import CLS, MASK, SEP, Tokenizer
from minibert_course.data.stand_ins import example_trees
from minibert_course.experiments.live_measures import MOST_TOKENS
from minibert_course.views.style import shortened
from minibert_course.views.widgets.live import Response, show_widget, slider, text_box, typed, wide
from minibert_course.views.widgets.one_head import look_at_head

MOST_CHARACTERS = 1000
FIRST_TEXT = "The old dog chased a red ball."


def explorer_widget(
    models: Mapping[str, tuple[Any, Tokenizer]],
    *,
    sentences: Sequence[Sentence] | None = None,
    head: str = "3-1",
) -> None:
    """Display a widget that shows one head's map, its arcs, and what is lost without it.

    `models` maps names to (BERT, tokenizer), and the widget begins at `head` of the first, or its
    nearest. `sentences`, by default `example_trees()`, can be picked from a list, and are shown
    with their trees. A pair of texts is typed with [SEP] between them. Returns nothing. Raises
    MinibertError if there is no model, one is no BERT, or `head` is not like "3-1".
    """
    if not models or not re.fullmatch(r"[1-9]\d*-[1-9]\d*", head):
        raise MinibertError('Give at least one model, and a head such as "3-1", counted from 1.')
    for model, _ in models.values():
        require_bert(model)
    known = {" ".join(s.words): s for s in (example_trees() if sentences is None else sentences)}
    trees = {_key(written): sentence for written, sentence in known.items()}
    text = text_box(next(iter(known), FIRST_TEXT), "sentence")
    example = widgets.Dropdown(options=list(known), description="or pick one", **wide())
    name = widgets.Dropdown(options=list(models), description="model", **wide())
    layer = slider(int(head.split("-")[0]), "layer", min=1, max=999)
    number = slider(int(head.split("-")[1]), "head", min=1, max=999)
    masked = widgets.Dropdown(description="word to mask", **wide())

    def answer() -> Response:
        model, tokenizer = models[name.value]
        layer.max, number.max = model.config.layers, model.config.heads
        gold = trees.get(_key(text.value))
        example.value = gold and " ".join(gold.words)
        words = gold.words if gold else _words(typed(text))
        _offer(masked, words)
        at = (layer.value, number.value)
        said, picture = look_at_head(model, tokenizer, words, at, masked.value, gold)
        return Response(html.escape(said), picture)

    def pick(_: object) -> None:
        if example.value and _key(example.value) != _key(text.value):
            text.value = example.value

    example.observe(pick, names="value")
    controls = [text, example, name, layer, number, masked]
    show_widget(controls, answer, ignoring=[example], scrolling=True)


def _words(text: str) -> list[str]:
    """Cut at spaces and around common punctuation and BERT's own tokens."""
    if len(text) > MOST_CHARACTERS:
        raise MinibertError(f"The text has over {MOST_CHARACTERS:,} characters. Shorten it.")
    spaced = re.sub(r"\[(CLS|SEP|MASK)]", r" \g<0> ", text)
    return re.findall(r'[^\s.,;:!?"()]+|\S', spaced)


def _key(text: str) -> tuple[str, ...]:
    """A known sentence is recognised however its capitals and punctuation are spaced."""
    return tuple(re.findall(r"\w+|\S", text.lower()))


def _offer(menu: widgets.Dropdown, words: Sequence[str]) -> None:
    """For a new sentence, begin with a [MASK] that was typed, or else with its last real word."""
    offered = {i: word for i, word in enumerate(words[:MOST_TOKENS]) if word not in (CLS, SEP)}
    options = tuple((f"{i + 1}. {shortened(word)}", i) for i, word in offered.items())
    if options != tuple(menu.options):
        menu.options = options
        ranks = [(word == MASK, word.isalnum(), i) for i, word in offered.items()]
        menu.value = max(ranks)[-1] if ranks else None
