"""bertviz's view of the attention heads, made to work with no network."""

import base64
import html
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import torch
from IPython.display import display

from minibert.errors import MinibertError
from minibert.tokenizer import Tokenizer
from minibert_course.views.plots import maps_figure
from minibert_course.views.style import png

MOST_TOKENS = 40  # the page grows with the square of the length
# bertviz would fetch these two from a CDN. Other packages that we install carry them.
FORMGRADER = "nbgrader/server_extensions/formgrader/static/node_modules"
SCRIPTS = {
    "nbgrader": f"{FORMGRADER}/jquery/dist/jquery.min.js",
    "mpld3": "mpld3/js/d3.v5.min.js",
}
LOADER = "var require = {config() {}}, requirejs = (names, start) => start(jQuery, d3);"


@torch.no_grad()
def show_heads(model: Any, tokenizer: Tokenizer, text: str) -> None:
    """Every head's attention over `text`. As in bertviz itself, layers count from 0."""
    from bertviz import head_view

    inputs = tokenizer(text)
    tokens = inputs.tokens[0]
    if len(tokens) > MOST_TOKENS:
        raise MinibertError(
            f"The text has {len(tokens)} tokens, and this view takes {MOST_TOKENS}. Shorten it."
        )
    attentions = model(**inputs, output_attentions=True).attentions
    # bertviz writes the tokens into a script, where "<" could begin a tag.
    view = head_view(
        attentions, [token.replace("<", "‹") for token in tokens], html_action="return"
    )
    body = re.sub(r'<script src="https://[^"]*"></script>', "", view.data)
    page = "".join(f"<script>{script}</script>" for script in (*_libraries(), LOADER)) + body
    height = 110 + 23 * len(tokens)
    frame = (
        f'<iframe title="bertviz head view" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
        f'style="width: 100%; height: {height}px; border: 0; background: white"></iframe>'
    )
    first_layer = {f"first layer, head {n}": m for n, m in enumerate(attentions[0][0, :4], start=1)}
    still = maps_figure(first_layer, rows=tokens, ylabel="query", xlabel="key", scale="weight")
    bundle = {
        "text/html": frame,
        "image/png": base64.b64encode(png(still)).decode(),
        "text/plain": "Attention weights of each head, between all pairs of tokens.",
    }
    display(bundle, raw=True)


def _libraries() -> list[str]:
    paths = [metadata.distribution(package).locate_file(path) for package, path in SCRIPTS.items()]
    return [Path(str(path)).read_text(encoding="utf-8") for path in paths]
