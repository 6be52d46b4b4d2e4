"""`minibert pretrain`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from minibert.cli.common import DeviceName, TrustCode
from minibert.errors import MinibertError

DEFAULT_MINUTES = 5.0


def pretrain(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    arch: Annotated[
        str, Option(help="bert, modernbert, gpt, elmo, ulmfit, canine or canine-s.")
    ] = "bert",
    code: Annotated[
        str | None,
        Option(metavar="FILE", help="Python whose build(config) makes the model, in Bert's place."),
    ] = None,
    corpus: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Text, CSV, JSON Lines or Parquet, a folder of them, or a Hub data set; repeat "
            "for more. Default: reviews and speeches.",
        ),
    ] = None,
    column: Annotated[str, Option(help="The column of a table that holds the text.")] = "text",
    minutes: Annotated[
        float | None, Option(help=f"Time to train, after preparing. Default: {DEFAULT_MINUTES:g}.")
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="Updates to make, instead of a time.")] = None,
    layers: Annotated[int, Option(min=1, help="Transformer blocks, or LSTM layers.")] = 2,
    width: Annotated[int, Option(min=1, help="The hidden size.")] = 128,
    heads: Annotated[int, Option(min=1, help="Attention heads; must divide the hidden size.")] = 4,
    vocab: Annotated[int, Option(min=1, help="Most tokens in the vocabulary.")] = 4096,
    batch_size: Annotated[int, Option(min=1, help="Sequences a batch, in all processes.")] = 32,
    length: Annotated[int, Option(min=8, help="Sequence length, and the model's longest.")] = 64,
    short_length: Annotated[
        int | None, Option(min=8, help="Cut nine batches in ten into more sequences, this long.")
    ] = None,
    mask_rate: Annotated[
        float | None, Option(help="Fraction of tokens that are masked. Default: 0.3; CANINE 0.15.")
    ] = None,
    rate: Annotated[float, Option(min=0, help="Peak learning rate.")] = 2e-3,
    muon: Annotated[
        bool | None, Option(help="Update the matrices by Muon. Default: only for the two BERTs.")
    ] = None,
    head_start: Annotated[
        bool, Option(help="Use the course's local initialisation, not the paper's.")
    ] = True,
    seed: Annotated[
        int, Option(min=0, max=2**32, help="Decides the initialisation and the batches.")
    ] = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in DIR, if any.")] = False,
    trust_code: TrustCode = False,
    device: DeviceName = None,
    precision: Annotated[
        str | None, Option(help="float32, bf16 or fp16. Default: the fastest here.")
    ] = None,
    accumulate: Annotated[
        int, Option(min=1, help="Run each batch in this many parts, to save memory.")
    ] = 1,
    compile: Annotated[bool, Option("--compile", help="Use torch.compile.")] = False,
) -> None:
    """Pre-train a model from nothing, and score it beside counting baselines."""
    if minutes is not None and steps is not None:
        raise MinibertError("Both --minutes and --steps were given. Give one of them.")
    if minutes is not None and not 0 < minutes < float("inf"):
        raise MinibertError(f"--minutes is {minutes:g}. Give a time above zero.")
    is_bert = arch.lower() == "bert"
    if code and not is_bert:
        raise MinibertError("--code builds a model that is trained as BERT is. Leave out --arch.")
    from minibert.training import pretraining, run

    recipe = pretraining.recipe_of(arch.lower(), pairs=is_bert)
    options: dict[str, Any] = context.params | {
        "arch": arch.lower(),
        "corpus": corpus or [],
        "minutes": None if steps else minutes or DEFAULT_MINUTES,
        "bert_recipe": is_bert,
        "muon": recipe.muon if muon is None else muon,
        "mask_rate": recipe.mask_rate if mask_rate is None else mask_rate,
    }
    settings = run.Settings(**{field.name: options[field.name] for field in fields(run.Settings)})
    hardware = run.Hardware(**{field.name: options[field.name] for field in fields(run.Hardware)})
    sources = {name: context.get_parameter_source(name) for name in options}
    given = [name for name, source in sources.items() if source and source.name != "DEFAULT"]
    record, signal = run.pretrain(
        out, settings, hardware, resume=resume, given=given, trust_code=trust_code
    )
    if record:
        ending = "Trained for" if record.finished else "Interrupted after"
        print(f"{ending} {record.steps:,} steps ({record.seconds / 60:.1f} minutes).")
        print("Held-out loss in nats per token (lower is better):")
        print(f"  frequency baseline  {record.baselines['frequency']:.2f}")
        print(f"  neighbour baseline  {record.baselines['neighbours']:.2f}")
        print(f"  this model          {record.held_out[-1][1]:.2f}")
        if record.next_sentence is not None:
            print(f"Next sentence prediction: {record.next_sentence:.1f}% right (chance is 50%).")
        print(f"Saved in {out}, with the loss curve (loss.png) and the settings (run.json).")
        if signal:
            print("To go on, run the same command with --resume.")
    raise typer.Exit(128 + signal if signal else 0)
