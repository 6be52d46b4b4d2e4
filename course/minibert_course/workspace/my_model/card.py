"""The student's model as something to show: a folder with a model card, ready for the Hub."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from minibert.bert import fill_mask
from minibert.checkpoints.code import origin_of
from minibert.checkpoints.loading import export, save
from minibert.errors import MinibertError
from minibert.tokenizer import Tokenizer
from minibert_course import workspace
from minibert_course.workspace import my_code
from minibert_course.workspace.my_model import LOSSES, NAME, keep, load_my_model, my_model

FOLDER = f"{NAME}-for-the-hub"
EXAMPLES = (
    "this is one of the [MASK] films i have ever seen.",
    "we must work [MASK] the congress.",
)
# The Hub reads this part. It offers the `widget` texts to try, where it can run the model.
METADATA = """---
pipeline_tag: fill-mask
library_name: {library}
tags: [bert, minibert]
widget: {widget}
---
"""
USE = {
    "transformers": 'from transformers import pipeline\n\npipeline("fill-mask", FOLDER)(TEXT)',
    "minibert": "import minibert\n\n# This runs model.py. Read it first.\n"
    "minibert.fill_mask(*minibert.load(FOLDER, trust_code=True), TEXT)",
}
LIMITS = (
    "It is a small model, trained briefly for a course. It knows set phrases and some grammar, and "
    "few facts. It repeats the prejudices and any coarse language of the text that it read."
)


def write_model_card(scores: pd.DataFrame | None = None) -> str:
    """Write models/my-bert-for-the-hub: my-bert, and a README.md with its curve and `scores`.

    `scores` is any table of results. The weights are in transformers' format if that computes the
    same, and else in ours. Returns the card's Markdown. An earlier folder is kept beside the new.
    Raises MinibertError if there is no my-bert that loads.
    """
    source, loaded = my_model(), load_my_model()
    if not (source and loaded):
        raise MinibertError(f"A model card needs a {NAME} that loads.")
    model, tokenizer = loaded
    card = "\n\n".join(_paragraphs(model, tokenizer, source, scores))

    def write(folder: Path) -> None:
        try:
            export(model, tokenizer, folder)
            library = "transformers"
        except MinibertError:
            save(model, tokenizer, folder)
            library = "minibert"
        if (origin := origin_of(model)) and library == "transformers":
            (folder / my_code.FILE).write_bytes(origin.code.source.encode())
        curve = ""
        if (source / "loss.png").is_file():
            shutil.copyfile(source / "loss.png", folder / "loss.png")
            curve = "#### The run\n\n![The loss at each step](loss.png)\n\n"
        top = METADATA.format(library=library, widget=json.dumps([{"text": x} for x in EXAMPLES]))
        names = f'FOLDER, TEXT = ".", "{EXAMPLES[0]}"'
        use = f"#### Use it\n\n```python\n{names}\n{USE[library]}\n```\n"
        (folder / "README.md").write_bytes(f"{top}\n# {NAME}\n\n{card}\n\n{curve}{use}".encode())

    print(keep(workspace.folder("models"), FOLDER, write))
    print(f"To publish it, run there: hf auth login, and then hf upload YOUR-NAME/{NAME} .")
    return card


def _paragraphs(
    model: Any, tokenizer: Tokenizer, source: Path, scores: pd.DataFrame | None
) -> Iterator[str]:
    config, size = model.config, sum(parameter.numel() for parameter in model.parameters())
    yield (
        f"A BERT with {config.layers} layers, a hidden size of {config.width}, {config.heads} "
        f"heads and {size:,} parameters. Its vocabulary has {tokenizer.vocab_size:,} tokens, and "
        f"it reads up to {config.max_length} at once."
    )
    kinds = my_code.authorship(origin.code) if (origin := origin_of(model)) else {}
    if mine := [name for kind in ("yours", "edited by you") for name in kinds.get(kind, [])]:
        yield f"I wrote these parts of its code: {', '.join(f'`{name}`' for name in mine)}."
    if losses := _losses(source):
        steps, loss = losses["held_out"][-1]
        rows = {f"{name} baseline": it for name, it in losses["baselines"].items()}
        rows[f"after {steps:,} steps"] = loss
        yield "#### Pre-training"
        yield _table(pd.DataFrame({"held-out loss (nats)": rows}), 2)
        if (accuracy := losses.get("next_sentence")) is not None:
            yield f"It gets {accuracy:.1f}% of next sentences right, where chance is 50%."
    if scores is not None:
        yield "#### After fine-tuning"
        yield _table(scores, 1)
    yield "#### Try it"
    yield "\n".join(f"- {text} → {_guesses(model, tokenizer, text)}" for text in EXAMPLES)
    yield "#### Limits"
    yield LIMITS


def _losses(source: Path) -> dict[str, Any] | None:
    files = (source / name for name in ("run.json", LOSSES))
    losses = next((json.loads(file.read_bytes()) for file in files if file.is_file()), None)
    return losses if losses and losses["held_out"] else None


def _guesses(model: Any, tokenizer: Tokenizer, text: str) -> str:
    try:
        guesses = fill_mask(model, tokenizer, text, top=3)[0]
    except MinibertError as error:
        return str(error)
    return ", ".join(f"`{token}` {share:.0%}" for token, share in guesses)


def _table(frame: pd.DataFrame, places: int) -> str:
    def cell(value: Any) -> str:
        text = f"{value:.{places}f}" if isinstance(value, float) else str(value)
        return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")

    frame = frame.reset_index().rename(columns={"index": ""})
    rows = [frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in rows)
