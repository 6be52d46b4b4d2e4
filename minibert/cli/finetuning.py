"""What `minibert finetune` and `minibert predict` put around the library: progress and reports."""

import csv
import json
import math
import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from minibert.checkpoints.loading import load, reading
from minibert.checkpoints.sources import locate
from minibert.data.examples import CLASSIFYING, SCORING, Example, Task
from minibert.data.task_examples import read_examples
from minibert.errors import MinibertError
from minibert.tasks import metrics
from minibert.tasks.counting import baselines
from minibert.tasks.model import Prediction, TaskModel
from minibert.tasks.storing import FORMAT, TASK, load_tuned, write_tuned
from minibert.tasks.tuning import finetune, usual_rate
from minibert.training import Step, untrained
from minibert.training.guards import signals_noted
from minibert.utils.devices import find_device
from minibert.utils.folders import new_folder, write_json
from minibert.utils.spreadsheets import as_text

REPORT = "report.json"
MISTAKES_KEPT, MISTAKES_SHOWN = 20, 5

Json = dict[str, Any]


def tune_and_report(
    name: str,
    task: Task,
    out: Path,
    *,
    scratch: bool,
    device: str | None,
    columns: Json,
    **options: Any,
) -> Json:
    """Tune, score and save. `options` are `finetune`'s.

    After Ctrl-C or SIGTERM the model so far is saved, and its report has "stopped" and no scores.
    """
    if not task.test:
        raise MinibertError(f"{task.name} has nothing to score on. Give examples with --test.")
    tuned, steps, saving = None, 0, False
    with signals_noted(lambda _: len(noted) == 1 and not saving) as noted, new_folder(out) as draft:
        model, tokenizer = load(name)
        model = untrained(model, seed=options["seed"]) if scratch else model
        options["rate"] = options["rate"] or usual_rate(model, frozen=options["frozen"])
        print(f"{task}.", file=sys.stderr)
        report = {
            "format": FORMAT,
            "task": task.name,
            "shape": task.shape,
            "settings": {"model": name, "scratch": scratch, "columns": columns, **options},
        }
        layout = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"

        def watch(so_far: TaskModel, step: Step) -> None:
            nonlocal tuned, steps
            if not math.isfinite(step.losses["task"]):
                raise MinibertError("The loss is no longer a number. Try a lower --rate.")
            tuned, steps = so_far, step.number
            if noted:  # Python drops an exception that is raised in a finalizer
                raise KeyboardInterrupt
            bar.update(step.progress - bar.n)

        try:
            with tqdm(total=1.0, bar_format=layout, mininterval=1, delay=0.1) as bar:
                tuned = finetune(
                    model.to(find_device(name=device)), tokenizer, task, watch=watch, **options
                )
            report |= _results(tuned, task)
            saving = True
        except KeyboardInterrupt:
            if tuned is None or not noted:
                raise
            report["stopped"] = {"steps": steps, "signal": noted[0]}
        write_tuned(tuned, draft)
        write_json(draft / REPORT, report)
    return report


def _results(tuned: TaskModel, task: Task) -> Json:
    predictions = tuned.predict(task.test)
    classes = [e.label for e in task.train] if task.shape in CLASSIFYING else []
    return {
        "examples": {"train": len(task.train), "test": len(task.test), "left_out": task.left_out},
        "truncated": {"train": tuned.truncated(task.train), "test": tuned.truncated(task.test)},
        "classes": dict(Counter(classes).most_common()),
        "length": tuned.layout.length,
        "scores": metrics.score(task.shape, task.test, [p.label for p in predictions]),
        "baselines": baselines(task),
        "mistakes": _worst_mistakes(task, predictions),
    }


def report_lines(report: Json, out: Path) -> Iterator[str]:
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
    yield f'Saved in {out}, with all this in {REPORT}. Use it with: minibert predict "{out}" FILE'


def predict_file(name: str, file: Path, *, columns: Json, device: str | None) -> list[Json]:
    """Each example of the file, with its prediction. The columns are as in tuning."""
    tuned = load_tuned(name).to(find_device(name=device))
    folder, shape = locate(name, weights=False), tuned.spec.shape
    if (folder / REPORT).is_file() and file.suffix.lower() != ".txt":
        with reading(name, folder / REPORT) as path:
            columns = json.loads(path.read_bytes())["settings"]["columns"] | columns
    read = partial(read_examples, file, columns=columns, labelled=False)
    if not (folder / TASK).is_file() and shape in ("single", "regression"):
        # transformers' classifiers take one text or two
        shape = (CLASSIFYING if shape == "single" else SCORING)[read()[1][0].pair is not None]
    _, examples = read(shape=shape)
    if cut := tuned.truncated(examples):
        limit = tuned.layout.length
        print(
            f"Truncated to {limit} tokens: {cut:,} of {len(examples):,} examples.", file=sys.stderr
        )
    return [
        _inputs(example) | _outcome(example, prediction)
        for example, prediction in zip(examples, tuned.predict(examples), strict=True)
    ]


def print_csv(rows: list[Json]) -> None:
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


def _inputs(example: Example) -> Json:
    return {field: value for field, value in vars(example).items() if value and field != "label"}


def _outcome(example: Example, prediction: Prediction) -> Json:
    label = example.choices[prediction.label] if example.choices else prediction.label
    if prediction.confidence is None:
        return {"prediction": round(label, 4)}
    return {"prediction": label, "confidence": round(prediction.confidence, 4)}


def _worst_mistakes(task: Task, predictions: Sequence[Prediction]) -> list[Json]:
    """The furthest from right first, and among those the surest."""
    ranked = []
    for example, prediction in zip(task.test, predictions, strict=True):
        right, guess = example.label, prediction.label
        if task.shape in SCORING:
            wrong = abs(right - guess)
        elif task.shape == "tagging":
            wrong = sum(a != b for a, b in zip(right, guess, strict=True))
        elif task.shape == "spans":
            wrong, right = 1 - max(metrics.answer_f1(a.text, guess) for a in right), right[0].text
        else:
            wrong, right = right != guess, example.choices[right] if example.choices else right
        if wrong:
            mistake = _inputs(example) | {"label": right} | _outcome(example, prediction)
            ranked.append(((wrong, prediction.confidence or 0), mistake))
    ranked.sort(key=lambda entry: entry[0], reverse=True)
    return [mistake for _, mistake in ranked[:MISTAKES_KEPT]]


def _shown(value: Any, words: Sequence[str] | None) -> str:
    if words and isinstance(value, tuple):
        tagged = zip(words, value, strict=True)
        return " ".join(word if tag == "O" else f"{word}/{tag}" for word, tag in tagged)
    return str(value)


def _short(text: str) -> str:
    """On one line, and without the characters that would steer a terminal."""
    harmless = "".join(c if c.isprintable() else " " for c in text)
    return textwrap.shorten(harmless, 160, placeholder=" ...")
