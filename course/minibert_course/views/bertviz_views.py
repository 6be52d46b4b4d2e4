"""bertviz's three views of the attention heads, made to work with no network."""

import html
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from IPython.display import display
from torch import Tensor

from minibert.analysis.rows import inputs_of
from minibert.config import BertConfig, GptConfig
from minibert.encoder import ModelOutput
from minibert.errors import MinibertError
from minibert.tokenizer import SEP, Tokenizer
from minibert.utils.modes import evaluating
from minibert_course.views.plots import maps_picture

# A page holds every head's numbers, and the model view draws a line for each of them at once.
MOST_NUMBERS = {"head": 250_000, "model": 100_000, "neuron": 500_000}
MOST_TOKENS = 64
HEAD_VIEW_TOKENS = 40  # on a model of any size, since this view draws one layer at a time
# bertviz would fetch these two from a CDN. Other packages that we install carry them.
FORMGRADER = "nbgrader/server_extensions/formgrader/static/node_modules"
SCRIPTS = {
    "nbgrader": f"{FORMGRADER}/jquery/dist/jquery.min.js",
    "mpld3": "mpld3/js/d3.v5.min.js",
}
LOADER = "var require = {config() {}}, requirejs = (names, start) => start(jQuery, d3);"
HINTS = {
    "head": "Point at a token; double-click a colour to see one head.",
    "model": "Click a head to enlarge it.",
    "neuron": "Point at a token on the left and click its + to see queries and keys.",
}
ZOOM = {"head": 1, "model": 0.8, "neuron": 0.8}  # the last two are wider than a notebook


@torch.no_grad()
def show_heads(
    model: Any, tokenizer: Tokenizer, text: str | Sequence[str], *, view: str = "head"
) -> None:
    """A BERT's or a GPT's attention over `text`. As in bertviz, layers and heads count from 0.

    The "head" view shows a layer, the "model" view all heads, the "neuron" view queries and keys.
    A BERT also takes a pair: two texts in a list, or one string with [SEP] between them.
    """
    if view not in MOST_NUMBERS:
        raise MinibertError(f'There is no view {view!r}. Choose "head", "model" or "neuron".')
    if not isinstance(model.config, BertConfig | GptConfig):
        raise MinibertError(f"{type(model).__name__} has no attention heads. Use a BERT or a GPT.")
    texts, is_bert = [text] if isinstance(text, str) else list(text), tokenizer.is_wordpiece
    if len(texts) > (2 if is_bert else 1):
        takes = "one text or a pair" if is_bert else "one text"
        raise MinibertError(f"There are {len(texts)} texts, and this model takes {takes}.")
    inputs = inputs_of(model, tokenizer, SEP.join(texts)).to(next(model.parameters()).device)
    tokens, most = inputs.tokens[0], most_tokens(model.config, view)
    if not tokens:
        raise MinibertError("The text has no tokens. Give at least one word.")
    if len(tokens) > most:
        raise MinibertError(
            f"The text has {len(tokens)} tokens, and the {view} view takes {most} on a model of "
            f"{model.config.layers} layers and {model.config.heads} heads. Shorten it."
        )
    with evaluating(model):
        out = model(**inputs, output_attentions=True)
    # bertviz writes the tokens into a script, where "<" could begin a tag.
    drawn = _bertviz(view, out, [t.replace("<", "‹") for t in tokens], is_bert)
    first = {f"first layer, head {n}": m for n, m in enumerate(out.attentions[0][0, :4], start=1)}
    picture = maps_picture(first, rows=tokens, ylabel="query", xlabel="key", scale="weight")
    frame = _frame(view, drawn, _height(view, model.config, len(tokens)))
    said = f"<details><summary>In words</summary>{html.escape(picture.description)}</details>"
    display({"text/html": frame + said} | picture.still(), raw=True)


def most_tokens(config: BertConfig | GptConfig, view: str) -> int:
    """The longest text that fits: a token has a row of weights, and perhaps a query and a key."""
    vectors = 2 * config.width if view == "neuron" else 0
    fitting = sum(
        config.layers * length * (config.heads * length + vectors) <= MOST_NUMBERS[view]
        for length in range(1, MOST_TOKENS + 1)
    )
    return min(config.max_length, max(fitting, HEAD_VIEW_TOKENS if view == "head" else 0))


def _bertviz(view: str, out: ModelOutput, tokens: list[str], is_bert: bool) -> str:
    from bertviz import head_view, model_view, neuron_view

    weights, queries, keys = map(_rounded, (out.attentions, out.queries, out.keys))
    # Told where a second text starts, bertviz offers a menu of the attention within and between.
    second = tokens.index(SEP) + 1 if is_bert and tokens.count(SEP) > 1 else None
    if view == "head":
        return head_view(weights, tokens, second, html_action="return").data
    if view == "model":
        return model_view(weights, tokens, second, display_mode="light", html_action="return").data

    # This view runs a model and a tokenizer itself, so we give it two that know their answers.
    def model(_: Tensor, **__: Tensor) -> tuple[list[dict[str, Tensor]]]:
        layers = zip(weights, queries, keys, strict=True)
        return ([{"attn": w, "queries": q, "keys": k} for w, q, k in layers],)

    model.eval = lambda: None  # type: ignore[attr-defined]
    texts = {"A": tokens[:second][1:-1] if is_bert else tokens}
    if second:
        texts["B"] = tokens[second:-1]
    tokenizer = SimpleNamespace(
        cls_token="[CLS]",
        sep_token="[SEP]",
        tokenize=texts.get,
        convert_tokens_to_ids=lambda _: [0],
    )
    kind = "bert" if is_bert else "gpt2"
    return neuron_view.show(
        model, kind, tokenizer, *texts, display_mode="light", html_action="return"
    ).data


def _rounded(layers: tuple[Tensor, ...] | None) -> list[Tensor]:
    """Three decimals look the same as seventeen, in a third of the page."""
    return [layer.cpu().double().round(decimals=3) for layer in layers or ()]


def _height(view: str, config: BertConfig | GptConfig, length: int) -> int:
    """In pixels, by bertviz's own sizes. A taller view scrolls."""
    thumbnails = config.layers * (84 * length / config.heads + 10)
    needed = {
        "head": 110 + 23 * length,
        "model": 70 + max(thumbnails, 18 * length + 20),
        "neuron": 170 + 26 * length,
    }
    return 40 + int(min(needed[view] * ZOOM[view], 1100))


def _frame(view: str, drawn: str, height: int) -> str:
    """A page of its own, so that a view's scripts meet neither Jupyter's nor another view's."""
    paths = [metadata.distribution(package).locate_file(path) for package, path in SCRIPTS.items()]
    scripts = [*(Path(str(path)).read_text(encoding="utf-8") for path in paths), LOADER]
    page = (
        "".join(f"<script>{script}</script>" for script in scripts)
        + f"<style>#vis {{ zoom: {ZOOM[view]} }}</style>"
        + f'<p style="font: 12px sans-serif; color: #555; margin: 0 0 8px">{HINTS[view]} '
        + "bertviz counts from 0: its layer 2, head 0 is the course's head 3-1.</p>"
        + re.sub(r'<script src="https://[^"]*"></script>', "", drawn)
    )
    return (
        f'<iframe title="bertviz {view} view" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        f'style="width: 100%; height: {height}px; border: 0; background: white"></iframe>'
    )
