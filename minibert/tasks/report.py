"""The work of `minibert finetune` and `minibert predict`, with results that JSON can hold."""

import json
import logging
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from minibert.checkpoints.loading import load, reading
from minibert.checkpoints.sources import locate
from minibert.data.examples import CLASSIFYING, SCORING, Example, Task
from minibert.data.task_examples import read_examples
from minibert.errors import MinibertError
from minibert.tasks import metrics
from minibert.tasks.counting import baselines
from minibert.tasks.model import Prediction, TaskModel
from minibert.tasks.storing import FORMAT, TASK, load_tuned, write_tuned
from minibert.tasks.tuning import default_rate, finetune
from minibert.training import Step, untrained
from minibert.training.guards import signals_noted
from minibert.utils.devices import find_device
from minibert.utils.folders import new_folder, write_json

REPORT = "report.json"
MISTAKES_KEPT = 20

log = logging.getLogger(__name__)

Json = dict[str, Any]


def tune_and_report(
    name: str,
    task: Task,
    out: Path,
    *,
    progress_bar: Callable[[str], AbstractContextManager[Callable[[float], object]]],
    scratch: bool,
    device: str | None,
    columns: Json,
    **options: Any,
) -> Json:
    """Tune, score and save. `options` are `finetune`'s, and `progress_bar` takes a title.

    After Ctrl-C or SIGTERM the model so far is saved, and its report has "stopped" and no scores.
    """
    if not task.test:
        raise MinibertError(f"{task.name} has nothing to score on. Give examples with --test.")
    tuned, steps, saving = None, 0, False
    with signals_noted(lambda _: len(noted) == 1 and not saving) as noted, new_folder(out) as draft:
        model, tokenizer = load(name)
        model = untrained(model, seed=options["seed"]) if scratch else model
        options["rate"] = options["rate"] or default_rate(model, frozen=options["frozen"])
        report = {
            "format": FORMAT,
            "task": task.name,
            "shape": task.shape,
            "settings": {"model": name, "scratch": scratch, "columns": columns, **options},
        }

        def watch(so_far: TaskModel, step: Step) -> None:
            nonlocal tuned, steps
            if not math.isfinite(step.losses["task"]):
                raise MinibertError("The loss is no longer a number. Try a lower --rate.")
            tuned, steps = so_far, step.number
            if noted:  # Python drops an exception that is raised in a finalizer
                raise KeyboardInterrupt
            show_progress(step.progress)

        try:
            with progress_bar(f"{task}.") as show_progress:
                model = model.to(find_device(name=device))
                tuned = finetune(model, tokenizer, task, watch=watch, **options)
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
