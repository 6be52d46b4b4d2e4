"""`minibert finetune` and `minibert predict`."""

import csv
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from minibert.cli.common import AsJson, DeviceName, ModelName, TrustCode
from minibert.cli.tuning_report import report_lines
from minibert.errors import MinibertError
from minibert.utils.text import as_text

TextColumn = Annotated[str | None, Option(help="The column of texts, or several: title+body.")]
PairColumn = Annotated[str | None, Option(help="The column of second texts, or of passages.")]


def finetune(
    context: typer.Context,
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
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the fine-tuned model.")],
    test: Annotated[
        Path | None, Option(metavar="FILE", help="Score on this. Default: a fifth of your file.")
    ] = None,
    dev: Annotated[
        Path | None,
        Option(metavar="FILE", help="Keep the epoch that is best on this. Default: a tenth."),
    ] = None,
    shape: Annotated[
        str | None,
        Option(
            help="single, pair, regression, similarity, choice, tagging, spans, or retrieval for "
            "an embedder. Default: by the columns."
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
        int | None, Option(min=1, help="Passes. Default: by the task's size.")
    ] = None,
    batch_size: Annotated[int, Option(min=1, help="Examples in a batch; for retrieval, 64.")] = 16,
    rate: Annotated[
        float | None, Option(min=0, help="Peak learning rate. Default: by the kind of model.")
    ] = None,
    length: Annotated[
        int | None, Option(help="Most tokens in a sequence. Default: the model's.")
    ] = None,
    frozen: Annotated[bool, Option("--frozen", help="Train the new head alone.")] = False,
    scratch: Annotated[bool, Option("--scratch", help="Start from random weights.")] = False,
    seed: Annotated[
        int, Option(min=0, max=2**32, help="Decides the head, the batches and --examples.")
    ] = 0,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in DIR, if any.")] = False,
    device: DeviceName = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Tune a model for a task, and score it beside baselines."""
    from minibert.retrieval.pairs import holds_pairs, open_pairs
    from minibert.retrieval.report import train_and_report
    from minibert.tasks import open_task
    from minibert.tasks.report import tune_and_report

    columns = _given(text=text, pair=pair, label=label)
    reading = _given(unlabelled=unlabelled, choices_by=choices_by)
    options: dict[str, Any] = {"epochs": epochs, "rate": rate, "length": length, "seed": seed}
    options |= {"scratch": scratch, "resume": resume, "trust_code": trust_code, "device": device}
    if shape.lower() == "retrieval" if shape else holds_pairs(task, columns):
        if frozen or reading:
            raise MinibertError("For retrieval, leave out --frozen, --unlabelled and --choices-by.")
        pairs = open_pairs(task, test=test, dev=dev, columns=columns)
        pairs = pairs.sample(train=examples, seed=seed)
        source = context.get_parameter_source("batch_size")
        size = 64 if source and source.name == "DEFAULT" else batch_size  # more negatives
        report = train_and_report(model, pairs, out, batch_size=size, **options)
    else:
        reading |= _given(shape=shape and shape.lower())
        opened = open_task(task, test=test, dev=dev, columns=columns, **reading)
        options |= {"columns": columns, "batch_size": batch_size, "frozen": frozen}
        report = tune_and_report(model, opened.sample(train=examples, seed=seed), out, **options)
    print(json.dumps(report) if as_json else "\n".join(report_lines(report, out)))
    raise typer.Exit(128 + report["stopped"]["signal"] if "stopped" in report else 0)


def predict(
    model: Annotated[
        str, Argument(metavar="MODEL", help="What finetune saved, or a fine-tuned BERT on the Hub.")
    ],
    file: Annotated[Path, Argument(help="As for finetune, or a .txt with one text a line.")],
    text: TextColumn = None,
    pair: PairColumn = None,
    device: DeviceName = None,
    trust_code: TrustCode = False,
    as_json: AsJson = False,
) -> None:
    """Apply a tuned model to a file, and print the predictions as CSV."""
    from minibert.tasks.report import predict_file

    columns = _given(text=text, pair=pair)
    rows = predict_file(model, file, columns=columns, device=device, trust_code=trust_code)
    if as_json:
        print(json.dumps(rows))
    else:
        _print_csv(rows)


def _given(**options: str | None) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}


def _print_csv(rows: list[dict[str, Any]]) -> None:
    """A row for each example, or for each word that was tagged."""
    if "words" in rows[0]:
        rows = [
            {"sentence": number, "word": word, "prediction": tag}
            for number, row in enumerate(rows, start=1)
            for word, tag in zip(row["words"], row["prediction"], strict=True)
        ]
    writer = csv.DictWriter(sys.stdout, rows[0], lineterminator="\n")
    writer.writeheader()
    for row in rows:
        cells = {k: " | ".join(v) if k == "choices" else str(v) for k, v in row.items()}
        writer.writerow({name: as_text(cell) for name, cell in cells.items()})
