"""Lesson 13: CANINE's ablations and n-grams, and ByT5's exchange of a vocabulary for layers.

Every model learns EWT's POS tags from the local initialisation, with no pre-training, which makes
a run cheap enough for several seeds. Under one seed all read the same sentences, once.

Each learning rate is the best of one search: on the grid 7.5e-4, 1.5e-3, 3e-3, 6e-3, 1.2e-2, try
3e-3 and 6e-3, and go on until the best has both its neighbours tried. A trial is `trained` with
seed 100 and 250 steps, scored on the validation sentences of `tagging`.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import tokenizers
import torch

from minibert.bert import Bert
from minibert.characters import CharacterTokenizer, bytes_alone
from minibert.config import BertConfig, CanineConfig
from minibert.tasks import Example, Task, TaskModel, finetune
from minibert.tokenizer import CLS, MASK, SEP, Tokenizer
from minibert.training.head_start import start_heads_local
from minibert_course.data.stand_ins import task_or_stand_in
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run, timed
from minibert_course.experiments.shared import canine_variants as variants
from minibert_course.experiments.shared.supervised import batches_by_length, score_by_fold
from minibert_course.experiments.sweeps.unit13_canine_parts import LOCAL_LENGTH, NOISES, retyped

BATCH_SIZE = 8
TIMED_SENTENCES, TIMED_AT_ONCE = 256, 32


def cased_subwords(documents: int | None) -> Tokenizer:
    """CANINE-S's BPE vocabulary, with BERT's special tokens. mBERT's and mT5's are cased too."""
    learned = corpus_of("canine-s", 4096, documents).tokenizer
    backend = tokenizers.Tokenizer.from_str(learned.backend.to_str())
    backend.add_special_tokens([CLS, SEP, MASK])
    return Tokenizer(backend)


def untrained(backbone: str, documents: int | None, **sizes: Any) -> tuple[Any, Tokenizer]:
    model: Any
    if backbone == "bert":
        tokenizer = cased_subwords(documents)
        model = Bert(BertConfig(vocab_size=tokenizer.vocab_size, max_length=64, **sizes))
    else:
        reader = variants.ByteTokenizer if backbone == "bytes" else CharacterTokenizer
        tokenizer = reader(bytes_alone().backend)
        config = CanineConfig(max_length=128, local_length=LOCAL_LENGTH, **sizes)
        model = variants.BACKBONES[backbone](config)
    start_heads_local(model)
    return model, tokenizer


@cache
def tagging() -> tuple[Task, list[Example]]:
    """The task, and the validation sentences that are held out of its training part."""
    task = task_or_stand_in("ud_english_ewt").with_dev()
    return replace(task, dev=()), list(task.dev)


def trained(*, seed: int, steps: int, rate: float, **model: Any) -> TaskModel:
    task = tagging()[0].sample(train=steps * BATCH_SIZE, seed=seed)
    return finetune(
        *untrained(**model), task, steps=steps, batch_size=BATCH_SIZE, rate=rate, seed=seed
    )


def parameters(model: Any) -> dict[str, int]:
    """Those that a tagger uses, which the heads of pre-training are not."""
    heads = ("mlm_head", "nsp_head", "character_head", "pooler")
    used = {n: p.numel() for n, p in model.named_parameters() if not n.startswith(heads)}
    tables = (size for n, size in used.items() if n.startswith(("embeddings.token", "ngrams")))
    return {"parameters": sum(used.values()), "in the tables": sum(tables)}


@torch.no_grad()
def forward_seconds(tagger: TaskModel, examples: list[Example]) -> float:
    items = [item for example in examples for item in tagger.items(example)]
    batches = [tagger.batch(some) for some in batches_by_length(items, TIMED_AT_ONCE)]
    return round(sum(timed(tagger.states, batch)[1] for batch in batches), 4)


def measure(*, tested: int, noisy: bool, **recipe: Any) -> Run:
    """Accuracies are by fold. `noisy` adds the same test with typos, and with random case."""
    tagger, task = trained(**recipe), tagging()[0].sample(test=tested)
    test = list(task.test)
    run: Run = {"data": task.name, **parameters(tagger.body), "clean": score_by_fold(tagger, test)}
    if noisy:
        run |= {name: score_by_fold(tagger, retyped(test, how)) for name, how in NOISES.items()}
        run["forward seconds"] = forward_seconds(tagger, test[:TIMED_SENTENCES])
    return run


BYTES = {"backbone": "bytes", "hashes": 1, "buckets": 256, "stride": 1}
MATCHED = {"noisy": True, "tested": 1000}
EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "backbone": "canine",
        "width": 64,
        "layers": 2,
        "steps": 500,
        "rate": 3e-3,
        "noisy": False,
        "tested": 2077,
        "documents": None,
    },
    conditions={
        "CANINE": {},
        "no local layer": {"backbone": "no local layer", "rate": 6e-3},
        "residuals": {"backbone": "residuals"},
        "CANINE + n-grams": {"backbone": "n-grams"},
        "subwords": {"backbone": "bert", "rate": 1.5e-3},  # CANINE's deep stack, as mBERT is
        # These two have as many parameters as each other, divided as in ByT5's table 1.
        "subwords, matched": MATCHED | {"backbone": "bert", "width": 32, "rate": 6e-3},
        "bytes, matched": MATCHED | BYTES | {"layers": 3, "ffn_width": 216, "rate": 3e-3},
    },
    quick={"steps": 2, "tested": 4, "documents": QUICK_DOCUMENTS},
    seeds=range(5),
)
