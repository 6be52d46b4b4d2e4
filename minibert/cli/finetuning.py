"""`minibert finetune` and `minibert predict`."""

import csv
import json
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from minibert.cli.common import AsJson, DeviceName, ModelName
from minibert.utils.spreadsheets import as_text

MISTAKES_SHOWN = 5

TextColumn = Annotated[str | None, Option(help="The column of texts, or several: title+body.")]
PairColumn = Annotated[str | None, Option(help="The column of second texts, or of passages.")]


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
    from minibert.tasks import open_task
    from minibert.tasks.report import tune_and_report

    columns = _given(text=text, pair=pair, label=label)
    options = _given(shape=shape and shape.lower(), unlabelled=unlabelled, choices_by=choices_by)
    opened = open_task(task, test=test, columns=columns, **options)
    report = tune_and_report(
        model,
        opened.sample(train=examples, seed=seed),
        out,
        progress_bar=_progress_bar,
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
    print(json.dumps(report) if as_json else "\n".join(_report_lines(report, out)))
    raise typer.Exit(128 + report["stopped"]["signal"] if "stopped" in report else 0)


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
    from minibert.tasks.report import predict_file

    rows = predict_file(model, file, columns=_given(text=text, pair=pair), device=device)
    if as_json:
        print(json.dumps(rows))
    else:
        _print_csv(rows)


def _given(**options: str | None) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}


@contextmanager
def _progress_bar(title: str) -> Iterator[Callable[[float], object]]:
    from tqdm import tqdm

    print(title, file=sys.stderr)
    layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, mininterval=1, delay=0.1) as bar:
        yield lambda progress: bar.update(progress - bar.n)


def _report_lines(report: dict[str, Any], out: Path) -> Iterator[str]:
    if stopped := report.get("stopped"):
        yield f"Interrupted after {stopped['steps']:,} steps. The model is in {out}, not scored."
        return
    counts, cut = report["examples"], report["truncated"]
    yield f"{report['task']}, scored on {counts['test']:,} held-out examples (higher is better):"
    yield " " * 14 + "".join(f"{measure:>13}" for measure in report["scores"])
    for name, scores in (report["baselines"] | {"this model": report["scores"]}).items():
        yield f"  {name.replace('_', ' '):12}" + "".join(f"{x:13.1f}" for x in scores.values())
    yield (
        f"Truncated to {report['length']} tokens: {cut['train']:,} of {counts['train']:,} training "
        f"examples and {cut['test']:,} of {counts['test']:,} test examples."
    )
    if classes := [f"{label} {count:,}" for label, count in report["classes"].items()]:
        yield _short(f"Examples of each class in training: {', '.join(classes)}.")
    if counts["left_out"]:
        yield f"Left out for having no label or answer: {counts['left_out']:,}."
    if report["shape"] == "tagging" and "entity_f1" not in report["scores"]:
        yield "There is no entity F1, since these are not tags such as B-PER, I-PER and O."
    yield "The worst mistakes:" if report["mistakes"] else "It made no mistakes."
    for mistake in report["mistakes"][:MISTAKES_SHOWN]:
        for index, (field, value) in enumerate(mistake.items()):
            shown = " | ".join(value) if field == "choices" else _shown(value, mistake.get("words"))
            if field != "words":
                yield f"  {' ' if index > ('words' in mistake) else '-'} {field:11}{_short(shown)}"
    command = f'minibert predict "{out}" FILE'
    yield f"Saved in {out}, with all this in report.json. Use it with: {command}"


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


def _shown(value: Any, words: Sequence[str] | None) -> str:
    if words and isinstance(value, tuple):
        tagged = zip(words, value, strict=True)
        return " ".join(word if tag == "O" else f"{word}/{tag}" for word, tag in tagged)
    return str(value)


def _short(text: str) -> str:
    """On one line, and without the characters that would steer a terminal."""
    harmless = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.shorten(harmless, 160, placeholder=" ...")
