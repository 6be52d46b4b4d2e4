"""What the explorer shows of one head on one sentence: a picture, and the same in words."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from minibert.analysis import disabled
from minibert.analysis.maps import between_words, strongest
from minibert.analysis.rows import outputs, row_of
from minibert.data import Sentence
from minibert.errors import MinibertError
from minibert.tokenizer import MASK, Tokenizer
from minibert.utils.devices import device_of
from minibert.utils.modes import evaluating
from minibert_course.views.arcs import Parents, describe_tree, tree_figure
from minibert_course.views.descriptions import describe_map, quoted
from minibert_course.views.style import COLOURS, Picture, png, shortened

MOST_TOKENS, TOP_K = 40, 4

Probabilities = dict[str, tuple[float, float]]  # of a token, with the head on and disabled


def look_at_head(
    model: Any,
    tokenizer: Tokenizer,
    words: Sequence[str],
    at: tuple[int, int],
    masked: int,
    gold: Sentence | None,
) -> tuple[str, Picture]:
    """`at` is a layer and a head, from 1. The map and the arcs are of the unmasked sentence."""
    row, most = row_of(model, tokenizer, words), min(MOST_TOKENS, model.config.max_length)
    if len(row.ids) > most:
        raise MinibertError(
            f"The text has {len(row.ids)} tokens, and this view takes {most} here. Shorten it."
        )
    ((_, maps),) = outputs(model, [row], attentions=True)
    name, weights = f"{at[0]}-{at[1]}", maps[at[0] - 1, at[1] - 1]
    plain = row.word_ids[row.in_text].unique()  # a written [SEP] has no arcs, like the last one
    picked = strongest(between_words(weights, row.word_ids)[plain][:, plain]).tolist()
    joined = [words[index] for index in plain]
    on_sep, count = weights[:, row.at_sep].sum(dim=1).mean(), int(row.at_sep.sum())
    seps = "[SEP]" if count == 1 else f"the {count} [SEP] tokens"
    said = f"Head {name} gives {on_sep:.0%} of its attention to {seps}. "
    arcs: dict[str, Parents] = {f"strongest attention of head {name}": picked}
    gold = gold if len(joined) == len(words) else None
    if gold:
        arcs = {"gold tree, from parent to child": gold.heads} | arcs
        found = [a == b for a, b in zip(picked, gold.heads, strict=True) if b is not None]
        said += f"{sum(found)} of {len(found)} words attend most to their parent. "
    probs: Probabilities = {}
    if model.mlm_head is None:
        said += "This model was saved without its masked-token head, so it fills no masks."
    else:
        probs = mask_predictions(model, tokenizer, words, masked, name)
        on, off = (max(probs, key=lambda token: probs[token][i]) for i in (0, 1))
        said += (
            f"In place of {shortened(words[masked])!r} the model expects {on!r} "
            f"({probs[on][0]:.1%}), and with the head disabled {off!r} ({probs[off][1]:.1%})."
        )
    figure = Figure(figsize=(8.2, 4.0))
    figure.set_layout_engine("none")  # placing by hand is faster
    tokens = tokenizer.tokens(row.ids)
    _draw_map(figure.add_axes((0.125, 0.23, 0.335, 0.7)), weights, tokens, name)
    told = [f"The map of head {name}: {describe_map(weights.numpy(), tokens, tokens)}."]
    if probs:
        _draw_predictions(figure.add_axes((0.7, 0.23, 0.27, 0.7)), probs, words[masked])
        bars = ", ".join(f"{quoted(t)} {a:.1%} and {b:.1%}" for t, (a, b) in probs.items())
        told.append(f"In place of {quoted(words[masked])}, head on and disabled: {bars}.")
    trees = tree_figure(joined, arcs, relations=gold.relations if gold else None)
    told.append(describe_tree(joined, arcs))
    return said, Picture(_stacked(figure, trees), " ".join(told))


@torch.no_grad()
def mask_predictions(
    model: Any, tokenizer: Tokenizer, words: Sequence[str], masked: int, head: str
) -> Probabilities:
    """The likeliest tokens either way, and the word itself if it is one token."""
    row = row_of(model, tokenizer, [*words[:masked], MASK, *words[masked + 1 :]])
    ids, segments = (part[None].to(device_of(model)) for part in (row.ids, row.segments))

    def guess() -> Tensor:
        states = model(ids, token_type_ids=segments).last_hidden_state
        logits = model.token_logits(states[0, row.word_ids == masked])[0]
        return logits.softmax(dim=0)[: tokenizer.vocab_size].cpu()

    with evaluating(model):
        on = guess()
        with disabled(model, [head]):
            off = guess()
    if not (on + off).isfinite().all():
        raise MinibertError("The model's outputs are not finite. Train it again.")
    own = [i for i in tokenizer.encode(words[masked]) if i != tokenizer.mask_id]
    likeliest = {*on.topk(TOP_K).indices.tolist(), *off.topk(TOP_K).indices.tolist()}
    shown = sorted(likeliest.union(own if len(own) == 1 else []), key=lambda i: -on[i])
    return {tokenizer.tokens([i])[0]: (float(on[i]), float(off[i])) for i in shown}


def _draw_map(axes: Axes, weights: Tensor, tokens: list[str], name: str) -> None:
    image = axes.imshow(weights.numpy(), vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    labels, size = [shortened(token, 11) for token in tokens], min(9, 200 / len(tokens))
    axes.set(xticks=[], yticks=[])  # plain text is drawn several times as fast as ticks
    for i, label in enumerate(labels):
        middle = (i + 0.5) / len(labels)
        style: dict[str, Any] = {"size": size, "transform": axes.transAxes}
        axes.text(-0.02, 1 - middle, label, ha="right", va="center", **style)
        axes.text(middle, -0.02, label, ha="center", va="top", rotation=90, **style)
    axes.set_title(f"head {name}: each row looks at the columns", y=1)
    axes.spines[:].set_visible(True)
    axes.figure.text(0.005, 0.58, "query", rotation=90, va="center")
    axes.figure.text(0.29, 0.01, "key", ha="center")
    bar = axes.inset_axes((1.03, 0, 0.04, 1))
    axes.figure.colorbar(image, cax=bar, ticks=[0, 1]).set_label("weight", labelpad=-4)


def _draw_predictions(axes: Axes, probs: Probabilities, word: str) -> None:
    places, (on, off) = np.arange(len(probs)), zip(*probs.values(), strict=True)
    axes.barh(places - 0.2, on, height=0.4, color=COLOURS[0], label="head on")
    axes.barh(places + 0.2, off, height=0.4, fc="w", ec=COLOURS[1], hatch="////", label="disabled")
    axes.set_yticks(places, [shortened(token, 13) for token in probs])
    axes.set_title(f"in place of {shortened(word, 13)!r}", y=1)
    axes.set(xlabel="probability", ylim=(len(probs) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=4)
    axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.17), ncols=2)


def _stacked(*figures: Figure) -> bytes:
    """One picture, since a saved notebook keeps only one."""
    parts = [Image.open(io.BytesIO(png(figure))) for figure in figures]
    size = (max(part.width for part in parts), sum(part.height for part in parts))
    whole, top, buffer = Image.new("RGB", size, "white"), 0, io.BytesIO()
    for part in parts:
        whole.paste(part, (0, top))
        top += part.height
    whole.save(buffer, format="png", compress_level=3)
    return buffer.getvalue()
