"""Lesson 13: CANINE's ablations, and characters against word pieces and bytes.

Every model has the same width, reads about as much text in as many batches, and is tuned alike.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from minibert.tasks import Example, Task, finetune
from minibert.tokenizer import Tokenizer
from minibert.training import Pretraining
from minibert.training.head_start import start_heads_local
from minibert_course.data.stand_ins import foreign_tagging, task_or_stand_in
from minibert_course.data.typos import with_odd_capitals, with_typos
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run, timed
from minibert_course.experiments.shared import canine_variants as variants
from minibert_course.experiments.shared.pretraining import pretrain, without_next_sentence

NOISES: dict[str, Callable[..., str]] = {
    "typos": partial(with_typos, rate=1),
    "capitals": with_odd_capitals,
}
LOCAL_LENGTH = 32  # less than a row, so that the local layer is local
SHORTEST_CUT = 110  # characters of a sentence that every model has room for


def pretrained(
    *,
    seed: int,
    arch: str,
    body: str,
    width: int,
    layers: int,
    steps: int,
    documents: int | None,
    **sizes: int,
) -> tuple[Any, Tokenizer, Run]:
    corpus = corpus_of(arch, 4096, documents)
    if body == "bytes":
        corpus = replace(corpus, tokenizer=variants.ByteTokenizer(corpus.tokenizer.backend))
    rows, length = (10, 64) if arch == "bert" else (16, 128)  # a piece is nearly four characters
    text = Pretraining(
        corpus, batch_size=rows, length=length, short_length=length // 2, mask_rate=0.25, seed=seed
    )
    model: Any = text.new_model(layers=layers, width=width)
    if arch != "bert":
        head = model.mlm_head  # which starts at the corpus's frequencies
        model = variants.BACKBONES[body](replace(model.config, local_length=LOCAL_LENGTH, **sizes))
        model.mlm_head = head
        start_heads_local(model)

    loss = without_next_sentence(text.loss)
    _, seconds = timed(pretrain, model, text.batch, loss, rate=5e-3, steps=steps, muon=True)
    scores = {"training seconds": seconds, "loss": text.held_out_loss(model)}
    return model.eval(), corpus.tokenizer, scores | {"counting": text.baselines()["neighbours"]}


def retyped(examples: list[Example], change: Callable[..., str]) -> list[Example]:
    """Each word on its own, so that it keeps its tag."""
    return [
        replace(example, words=tuple(change(word, seed=seed) for word in example.words))
        for seed, example in enumerate(examples)
    ]


def spaced_by(space: str, task: Task) -> Task:
    train, test = (
        [replace(each, text=each.text[:SHORTEST_CUT].replace(" ", space)) for each in part]
        for part in (task.train, task.test)
    )
    return replace(task, train=train, test=test)


def measure(*, seed: int, tuning_steps: int, tested: int, abroad: bool, **recipe: Any) -> Run:
    """`abroad` adds the tests of text unlike the corpus: two languages, and no spaces."""
    model, tokenizer, scores = pretrained(seed=seed, **recipe)
    tune = partial(finetune, model, tokenizer, steps=tuning_steps, rate=5e-3, seed=seed)

    english = task_or_stand_in("ud_english_ewt").sample(train=2000, test=tested, seed=seed)
    tagger, test = tune(english, steps=2 * tuning_steps), list(english.test)
    scores |= {"data": english.name, "English": tagger.score(test)["accuracy"]}
    for name, change in NOISES.items():
        scores[name] = tagger.score(retyped(test, change))["accuracy"]
    for language in ("Finnish", "Arabic") * abroad:
        task = foreign_tagging(language).sample(test=tested // 2, seed=seed)
        scores[language] = tune(task).score(task.test)["accuracy"]

    opinions = task_or_stand_in("subjectivity").sample(train=3200, test=tested, seed=seed)
    for name, space in ({"opinions": " "} | ({"no spaces": ""} if abroad else {})).items():
        task = spaced_by(space, opinions)
        scores[name] = tune(task, rate=2e-3, pooling="mean").score(task.test)["accuracy"]
    return scores


EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "arch": "canine",
        "body": "canine",
        "width": 64,
        "layers": 2,
        "steps": 1500,
        "tuning_steps": 200,
        "abroad": False,
        "tested": 800,
        "documents": None,
    },
    conditions={
        "CANINE-C": {"abroad": True},
        "add": {"body": "add"},
        "neither": {"body": "neither"},
        "no local layer": {"body": "no local layer"},
        "stride 2": {"stride": 2},
        "stride 1": {"stride": 1},
        "CANINE-S": {"arch": "canine-s"},
        # Four layers each, as CANINE has with its first and its last.
        "word pieces": {"arch": "bert", "layers": 4, "abroad": True},
        "bytes": {"body": "bytes", "layers": 4, "hashes": 1, "stride": 1, "abroad": True},
    },
    quick={"steps": 2, "tuning_steps": 1, "tested": 4, "documents": QUICK_DOCUMENTS},
)
