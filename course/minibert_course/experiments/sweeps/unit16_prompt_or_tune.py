"""Lesson 16: a fine-tuned encoder against a prompted Flan-T5, on Rotten Tomatoes.

A seed draws the labelled examples, and gives a prompt one of three wordings. Neither side's
settings are searched: with so few labels, there would be none to search on.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch

import minibert
from minibert.tasks import Example, Task, finetune, open_task
from minibert_course.data.stand_ins import embedder_or_stand_in
from minibert_course.experiments.intervals import by_fold
from minibert_course.experiments.runner import Experiment, Run, mixed_precision, timed

WORDINGS = (
    "Review: {}\nIs this film review positive or negative?",
    "Is the following sentence about a film positive or negative?\n{}",
    "{}\nWhat is the critic's opinion: negative or positive?",
)
PROMPTS_AT_ONCE = 8

Classifier = Callable[[Sequence[Example]], list[str]]


def _prompted(name: str, shown: Sequence[Example], wording: str, labels: list[str]) -> Classifier:
    """It takes whichever label is the likelier first token, so no answer is unreadable."""
    import transformers  # slow to import

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    firsts = [tokenizer(label).input_ids[0] for label in labels]
    opening = "".join(f"{wording.format(it.text)}\n{it.label}\n\n" for it in shown)

    @torch.no_grad()
    def classify(examples: Sequence[Example]) -> list[str]:
        prompts, chosen = [opening + wording.format(it.text) for it in examples], []
        for first in range(0, len(prompts), PROMPTS_AT_ONCE):
            some = prompts[first : first + PROMPTS_AT_ONCE]
            start = torch.full((len(some), 1), model.config.decoder_start_token_id)
            inputs = tokenizer(some, padding=True, return_tensors="pt")
            logits = model(**inputs, decoder_input_ids=start).logits
            chosen += logits[:, 0, firsts].argmax(dim=1).tolist()
        return [labels[index] for index in chosen]

    return classify


def _tuned(name: str, task: Task, steps: int, seed: int) -> Classifier:
    minilm = embedder_or_stand_in()[1] if name == "MiniLM" else None
    parts = (minilm.body, minilm.tokenizer) if minilm else minibert.load(name)
    tuned = finetune(*parts, task, steps=steps, pooling="mean", seed=seed)
    return lambda examples: [prediction.label for prediction in tuned.predict(examples)]


def measure(*, seed: int, model: str, labels: int, steps: int, tested: int) -> Run:
    whole = open_task("rotten_tomatoes").sample(train=10**6, test=tested, seed=seed)
    by_class = [[it for it in whole.train if it.label == label] for label in whole.labels]
    shown = [it for both in zip(*by_class, strict=False) for it in both][:labels]
    if steps:
        classify = _tuned(model, replace(whole, train=shown), steps, seed)
    else:
        classify = _prompted(model, shown, WORDINGS[seed % len(WORDINGS)], whole.labels)
    test = sorted(whole.test, key=lambda example: len(example.text))
    with mixed_precision():
        guesses, seconds = timed(classify, test)
    right = [100 * (guess == it.label) for guess, it in zip(guesses, test, strict=True)]
    accuracy = by_fold(lambda some: sum(some) / len(some), right)
    return {"accuracy": accuracy, "seconds for a thousand": round(1000 * seconds / len(test), 2)}


EXPERIMENT = Experiment(
    measure=measure,
    shared={"tested": 400},
    conditions={
        f"{model}, {labels}": {"model": model, "labels": labels, "steps": steps}
        for model in ("bert-small", "MiniLM")
        for labels, steps in ((16, 40), (128, 60), (2048, 256))
    }
    | {
        f"Flan-T5-{size}, {labels}": {
            "model": f"google/flan-t5-{size}",
            "labels": labels,
            "steps": 0,
        }
        for size in ("small", "base")
        for labels in (0, 4)
    },
    quick={"model": "bert-small", "labels": 8, "steps": 2, "tested": 8},
    fingerprint=[{}],
    checkpoints=["bert-small"],
)
