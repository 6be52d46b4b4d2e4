"""The work of `minibert finetune` and `minibert predict`, with results that JSON can hold."""

import json
import logging
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from minibert.checkpoints.loading import checksum_of, load, reading
from minibert.checkpoints.sources import locate
from minibert.data.examples import CLASSIFYING, SCORING, Example, Task
from minibert.data.task_examples import read_examples
from minibert.errors import MinibertError
from minibert.tasks import metrics
from minibert.tasks.counting import baseline_guesses
from minibert.tasks.model import Prediction, TaskModel
from minibert.tasks.running import REPORT, Json, run_tuning
from minibert.tasks.storing import TASK, load_tuned, write_tuned
from minibert.tasks.tuning import best_epoch, finetune
from minibert.training import untrained
from minibert.training.guards import claimed
from minibert.utils.devices import find_device

MISTAKES_KEPT = 20

log = logging.getLogger(__name__)


def tune_and_report(
    name: str,
    task: Task,
    out: Path,
    *,
    scratch: bool,
    resume: bool,
    trust_code: bool,
    device: str | None,
    columns: Json,
    **options: Any,
) -> Json:
    """Tune, score and save. `options` are `finetune`'s."""
    if not task.test:
        raise MinibertError(f"{task.name} has nothing to score on. Give examples with --test.")
    task = task.with_dev()
    with claimed(out, resume=resume):
        model, tokenizer = load(name, trust_code=trust_code)
        model = untrained(model, seed=options["seed"]) if scratch else model
        options["rate"] = options["rate"] or None
        return run_tuning(
            out,
            task,
            {"model": name, "scratch": scratch, "columns": columns, **options},
            shape=task.shape,
            backbone=checksum_of(model, tokenizer),
            tune=partial(finetune, model.to(find_device(name=device)), tokenizer, task, **options),
            results=partial(_results, task),
            write=write_tuned,
            resume=resume,
        )


def _results(task: Task, tuned: TaskModel) -> Json:
    predictions = tuned.predict(task.test)
    labels, counted = [prediction.label for prediction in predictions], baseline_guesses(task)
    classes = [e.label for e in task.train] if task.shape in CLASSIFYING else []
    score = partial(metrics.score, task.shape, task.test)
    intervals = partial(metrics.intervals, task.shape, task.test)
    dev = tuned.dev_scores
    return {
        "truncated": {"train": tuned.truncated(task.train), "test": tuned.truncated(task.test)},
        "classes": dict(Counter(classes).most_common()),
        "length": tuned.layout.length,
        "rate": tuned.peak_rate,
        "dev": {"scores": dev, "best_epoch": best_epoch(dev)} if dev else None,
        "scores": score(labels),
        "intervals": intervals(labels),
        "baselines": {name: score(guesses) for name, guesses in counted.items()},
        "baseline_intervals": {name: intervals(guesses) for name, guesses in counted.items()},
        **metrics.by_class(task.shape, task.test, labels),
        "mistakes": _worst_mistakes(task, predictions),
    }


def predict_file(
    name: str, file: Path, *, columns: Json, device: str | None, trust_code: bool
) -> list[Json]:
    """Each example of the file, with its prediction. The columns are as in tuning."""
    tuned = load_tuned(name, trust_code=trust_code).to(find_device(name=device))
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
        log.info(f"Truncated to {limit} tokens: {cut:,} of {len(examples):,} examples.")
    return [
        _inputs(example) | _outcome(example, prediction)
        for example, prediction in zip(examples, tuned.predict(examples), strict=True)
    ]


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
