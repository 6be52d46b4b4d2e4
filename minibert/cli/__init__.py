"""The model commands. Each imports torch only when it runs, so that --help answers at once."""

import io
import json
import logging
import os
import sys
from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from minibert.errors import MinibertError, file_trouble

DEFAULT_MINUTES = 5.0

ModelName = Annotated[
    str,
    Argument(metavar="MODEL", help="A course checkpoint (bert-small), a folder, or a Hub name."),
]
DeviceName = Annotated[
    str | None, Option(help="cpu, cuda or mps. Default: MINIBERT_DEVICE, or else the best found.")
]
TextColumn = Annotated[str | None, Option(help="The column of texts, or several: title+body.")]
PairColumn = Annotated[str | None, Option(help="The column of second texts, or of passages.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
Treebank = Annotated[
    Path | None, Option(metavar="FILE", help="A CoNLL-U file. Default: English PUD.")
]
WithTrees = Annotated[bool, Option("--trees", help="Score each head's best trees too. Slower.")]


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


app = new_app("Pre-train, fine-tune, score, try and export BERT and its relatives.")


@app.command()
def pretrain(
    context: typer.Context,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    arch: Annotated[str, Option(help="bert, gpt, elmo, ulmfit, canine or canine-s.")] = "bert",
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
    width: Annotated[int, Option(min=1, help="Numbers in each token's vector.")] = 128,
    heads: Annotated[int, Option(min=1, help="Attention heads; must divide the width.")] = 4,
    vocab: Annotated[int, Option(min=1, help="Most tokens in the vocabulary.")] = 4096,
    batch_size: Annotated[int, Option(min=1, help="Rows in a batch, over all processes.")] = 32,
    length: Annotated[int, Option(min=8, help="Tokens in a row, and the most it will take.")] = 64,
    short_length: Annotated[
        int | None, Option(min=8, help="Cut nine batches in ten into more rows, of this length.")
    ] = None,
    mask_rate: Annotated[
        float | None, Option(help="Share of the tokens that are masked. Default: 0.15.")
    ] = None,
    rate: Annotated[float, Option(min=0, help="Peak learning rate.")] = 2e-3,
    muon: Annotated[bool, Option("--muon", help="Update the blocks' matrices by Muon.")] = False,
    seed: Annotated[
        int, Option(min=0, max=2**32, help="Decides the starting weights and the batches.")
    ] = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in DIR, if any.")] = False,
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
    from minibert.training import run

    options: dict[str, Any] = context.params | {
        "arch": arch.lower(),
        "corpus": corpus or [],
        "minutes": None if steps else minutes or DEFAULT_MINUTES,
    }
    settings = run.Settings(**{field.name: options[field.name] for field in fields(run.Settings)})
    hardware = run.Hardware(**{field.name: options[field.name] for field in fields(run.Hardware)})
    sources = {name: context.get_parameter_source(name) for name in options}
    given = [name for name, source in sources.items() if source and source.name != "DEFAULT"]
    record, signal = run.pretrain(out, settings, hardware, resume=resume, given=given)
    if record:
        ending = "Trained for" if record.finished else "Interrupted after"
        print(f"{ending} {record.steps:,} steps ({record.seconds / 60:.1f} minutes).")
        print("Held-out loss in nats per token (lower is better):")
        print(f"  frequency baseline  {record.baselines['frequency']:.2f}")
        print(f"  neighbour baseline  {record.baselines['neighbours']:.2f}")
        print(f"  this model          {record.held_out[-1][1]:.2f}")
        print(f"Saved in {out}, with the loss curve (loss.png) and the settings (run.json).")
        if signal:
            print("To go on, run the same command with --resume.")
    raise typer.Exit(128 + signal if signal else 0)


@app.command()
def finetune(
    model: ModelName,
    task: Annotated[
        str,
        Option(
            metavar="NAME|FILE",
            help="Your table, JSON, Parquet, CoNLL or SQuAD file, or one of: rotten_tomatoes, "
            "imdb, subjectivity, cad_snli, sick_entailment, sick, codah, copa, ud_english_ewt, "
            "uner, wnut17, squadshifts.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the tuned model.")],
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Score on this. Default: a fifth of your file.")
    ] = None,
    shape: Annotated[
        str | None,
        Option(
            help="single, pair, regression, similarity, choice, tagging or spans. "
            "Default: by the columns."
        ),
    ] = None,
    text: TextColumn = None,
    pair: PairColumn = None,
    label: Annotated[str | None, Option(help="The column of labels.")] = None,
    unlabelled: Annotated[
        str | None, Option(help="The label of rows to leave out, or none. Default: - and -1.")
    ] = None,
    choices_by: Annotated[
        str | None, Option(help="Labels give a choice by text, by letter, or count from 0 or 1.")
    ] = None,
    examples: Annotated[int | None, Option(min=1, help="Train on only so many.")] = None,
    epochs: Annotated[
        int | None, Option(min=1, help="Passes. Default: 3, or as many as make 60 steps.")
    ] = None,
    batch_size: Annotated[int, Option(min=1, help="Examples in a batch.")] = 16,
    rate: Annotated[
        float | None, Option(min=0, help="Peak learning rate. Default: by the kind of model.")
    ] = None,
    length: Annotated[
        int | None, Option(help="Most tokens in a row. Default: the model's.")
    ] = None,
    frozen: Annotated[bool, Option("--frozen", help="Train the new head alone.")] = False,
    scratch: Annotated[bool, Option("--scratch", help="Start from random weights.")] = False,
    seed: Annotated[
        int, Option(min=0, max=2**32, help="Decides the head, the batches and --examples.")
    ] = 0,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Tune a model for a task, and score it beside baselines."""
    from minibert.cli import finetuning
    from minibert.tasks import open_task

    columns = _given(text=text, pair=pair, label=label)
    settled = _given(shape=shape and shape.lower(), unlabelled=unlabelled, choices_by=choices_by)
    opened = open_task(task, test=test, columns=columns, **settled)
    report = finetuning.tune_and_report(
        model,
        opened.sample(train=examples, seed=seed),
        out,
        scratch=scratch,
        device=device,
        columns=columns,
        epochs=epochs,
        batch_size=batch_size,
        rate=rate,
        length=length,
        frozen=frozen,
        seed=seed,
    )
    print(json.dumps(report) if as_json else "\n".join(finetuning.report_lines(report, out)))
    raise typer.Exit(128 + report["stopped"]["signal"] if "stopped" in report else 0)


@app.command()
def predict(
    model: Annotated[
        str, Argument(metavar="MODEL", help="What finetune saved, or a fine-tuned BERT on the Hub.")
    ],
    file: Annotated[Path, Argument(help="As for finetune, or a .txt with one text a line.")],
    text: TextColumn = None,
    pair: PairColumn = None,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Apply a tuned model to a file, and print the predictions as CSV."""
    from minibert.cli import finetuning

    rows = finetuning.predict_file(model, file, columns=_given(text=text, pair=pair), device=device)
    if as_json:
        print(json.dumps(rows))
    else:
        finetuning.print_csv(rows)


def _given(**options: str | None) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}


@app.command()
def evaluate(
    models: Annotated[list[str], Argument(metavar="MODEL...", help="BERTs, ours or the Hub's.")],
    as_json: AsJson = False,
    device: DeviceName = None,
) -> None:
    """Rank BERTs by likelihood, grammar and tagging."""
    from minibert.analysis.scorecard import scorecard

    card = scorecard(models, device=device)
    if as_json:
        print(json.dumps(card))
        return
    width = max(map(len, ["model", *models]))
    print(f"rank  {'model':{width}}   parameters", *(f"{key:>12}" for key in card["measures"]))
    for row in card["models"]:
        scores = (f"{score:12.2f}" for score in row["scores"].values())
        print(f"{row['rank']:4}  {row['model']:{width}} {row['parameters']:12,}", *scores)
    print("\nHigher is better.")
    for key, about in card["measures"].items():
        print(f"{key}: {about}.")
    for key, reason in card["skipped"].items():
        print(f"{key} was left out. {reason}")


@app.command()
def probe(
    model: ModelName,
    treebank: Treebank = None,
    trees: WithTrees = False,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Measure what a BERT's attention heads do, beside baselines."""
    print_probed(model, treebank, trees=trees, device=device, as_json=as_json)


def print_probed(
    model: str, treebank: Path | None, *, trees: bool, device: str | None, as_json: bool
) -> Any:
    from minibert.analysis import report

    probed = report.probe(model, treebank, trees=trees, device=device)
    print(json.dumps(probed.report) if as_json else "\n".join(report.report_lines(probed.report)))
    return probed


@app.command()
def fill_mask(
    model: ModelName, text: Annotated[str, Argument(help='As in "the film was very [MASK]."')]
) -> None:
    """Show the likeliest tokens for each [MASK] in a text."""
    import minibert

    text = text.encode(errors="replace").decode()  # a terminal may send bytes that are not UTF-8
    for number, guesses in enumerate(minibert.fill_mask(*minibert.load(model), text), start=1):
        print(f"[MASK] {number}")
        for token, probability in guesses:
            print(f"  {probability:6.1%}  {token}")


@app.command()
def export(
    model: ModelName, folder: Annotated[Path, Argument(metavar="DIR", help="A new folder.")]
) -> None:
    """Write a model and its tokenizer in Hugging Face's format."""
    import minibert
    from minibert.tasks import storing

    if storing.is_tuned(model):
        storing.export_tuned(storing.load_tuned(model), folder)
    else:
        minibert.export(*minibert.load(model), folder)
    print(f"Exported to {folder}. Open it with transformers' Auto classes, or its pipeline.")


def run_app(commands: typer.Typer) -> None:
    """Run a command line, and show bad input as one message with no traceback."""
    if sys.getfilesystemencoding() == "ascii":  # torch could not load from a folder with an accent
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack some token's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    log, handler, told = logging.getLogger("minibert"), logging.StreamHandler(), Counter[str]()

    def is_new(record: logging.LogRecord) -> bool:  # a file may be read twice
        told.update([record.getMessage()])
        return told[record.getMessage()] == 1

    handler.addFilter(is_new)
    log.addHandler(handler)
    log.setLevel(logging.INFO)  # readers say what they took a file and its columns for
    try:
        commands(prog_name="minibert")
    except MinibertError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {file_trouble(error)}")
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
