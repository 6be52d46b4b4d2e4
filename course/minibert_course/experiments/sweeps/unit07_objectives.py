"""Lesson 07: BERT's table 5. Three objectives, with the recipe of `minibert pretrain`.

All read the same batches. The causal model predicts every token, as in the paper, and its local
heads all start out looking left, so that none is wasted. It tags a word at its last subword.

As in the paper, all pre-train at one learning rate, which is both bert-small's and gpt-small's.
Every model is fine-tuned at each of RATES, and the best on validation data is tested.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from minibert.bert import Bert
from minibert.data import Sentence
from minibert.data.documents import sentences_of
from minibert.data.samples import ewt
from minibert.data.treebanks import tagging_task
from minibert.tasks import Example, Task, TaskModel, finetune, task_model
from minibert.tokenizer import Tokenizer
from minibert.training import Pretraining, parameter_groups, recipe, slanted_triangle, train
from minibert.training.head_start import position_waves
from minibert.training.parts import attention_layers
from minibert.utils.modes import seeded
from minibert_course.data import stand_ins
from minibert_course.experiments.corpus import QUICK_DOCUMENTS, corpus_of
from minibert_course.experiments.runner import Experiment, Run
from minibert_course.experiments.shared.pretraining import without_next_sentence
from minibert_course.experiments.shared.supervised import batches_by_length, score_by_fold
from minibert_course.experiments.sweeps.unit07_bert_ablations import LeftToRight, next_token_loss

RATES = {"tagging": (1e-3, 2e-3, 4e-3), "pair": (2e-4, 5e-4, 1e-3)}
BATCH_SIZE = 16


@torch.no_grad()
def made_causal(bert: Bert) -> LeftToRight:
    """The same initialisation, but with the local heads at offsets -1, -2, -3."""
    model = LeftToRight(bert.config)
    model.embeddings, model.encoder, model.mlm_head = bert.embeddings, bert.encoder, bert.mlm_head
    waves = slice(position_waves(bert.config).size(1))
    for layer, local_heads in zip(attention_layers(model), (3, 2), strict=True):
        queries, keys, _ = layer.weights()
        one_back = queries[0, waves, waves] / keys[0, 0, 0]
        for head in range(1, local_heads):
            queries[head, waves, waves] = queries[head - 1, waves, waves] @ one_back
    return model


def pretrained(text: Pretraining, objective: str, *, width: int, rate: float, steps: int) -> Bert:
    model = text.new_model(width=width, pairs=True)
    model = made_causal(model) if objective == "causal" else model
    losses = {
        "both": text.loss,
        "masked": without_next_sentence(text.loss),
        "causal": next_token_loss,
    }
    groups = recipe.recipe_groups(model, rate)
    for _ in train(model, groups, recipe.schedule, text.batch, losses[objective], steps=steps):
        pass
    return model.eval()


def relations(sentence: Sentence) -> tuple[str, ...]:
    """Each word's dependency relation, such as subject or object."""
    return tuple(relation.split(":")[0] for relation in sentence.relations)


def head_offsets(sentence: Sentence) -> tuple[str, ...]:
    """Parsing as tagging: the signed distance to each word's syntactic head, up to 4 words."""
    heads = enumerate(sentence.heads)
    return tuple("root" if head is None else str(np.clip(head - i, -4, 4)) for i, head in heads)


@cache
def from_treebank(tags: Callable[[Sentence], tuple[str, ...]]) -> Task:
    name, trees = "ud_english_ewt", stand_ins.example_trees()
    parts = stand_ins.downloaded(lambda: (ewt("dev"), ewt("test")), name, stand_ins.FEW_TREES)
    taught, tested = (
        [replace(sentence, tags=tags(sentence)) for sentence in part]
        for part in parts or (trees[::2], trees[1::2])
    )
    return tagging_task(name if parts else stand_ins.STAND_IN, taught, tested)


@cache
def questions() -> Task:
    """Does this sentence answer this question? Made from SQuAD-like data, as QNLI was."""
    spans, rng = stand_ins.task_or_stand_in("squadshifts"), np.random.default_rng(0)

    def pairs(examples: Sequence[Example]) -> list[Example]:
        made = []
        for example in examples:
            sentences, answer = sentences_of(str(example.pair)), example.label[0].text
            right = [sentence for sentence in sentences if answer in sentence]
            wrong = [sentence for sentence in sentences if answer not in sentence]
            if len(right) == 1 and wrong:
                made.append(Example(text=example.text, pair=right[0], label="yes"))
                made.append(Example(text=example.text, pair=str(rng.choice(wrong)), label="no"))
        return made

    return replace(spans, shape="pair", train=pairs(spans.train), test=pairs(spans.test))


def tagger(
    model: Bert, tokenizer: Tokenizer, task: Task, *, rate: float, steps: int, seed: int
) -> TaskModel:
    """In place of `finetune`, which cannot tell that a `LeftToRight` is causal."""
    with seeded(seed):
        tuned = task_model(model, tokenizer, task).requires_grad_(True)
        tuned.arch = replace(tuned.arch, one_way=isinstance(model, LeftToRight))
        items = [item for example in task.train for item in tuned.items(example)]
        by_length = batches_by_length(items, BATCH_SIZE, lambda item: len(item.target))
        batches = [tuned.batch(some) for some in by_length]
        order = [batches[i] for _ in range(steps) for i in torch.randperm(len(batches))]
        groups, loss = parameter_groups(tuned, rate), TaskModel.loss
        for _ in train(tuned, groups, slanted_triangle, order.__getitem__, loss, steps=steps):
            pass
    return tuned.eval()


def searched(
    tune: Callable[..., TaskModel], task: Task, *, labels: int, tested: int, seed: int
) -> tuple[float, list[float]]:
    """The best learning rate, on 300 more training examples, and its score on each test fold."""
    task = task.sample(train=labels + min(300, tested), test=tested, seed=seed)
    labels = min(labels, len(task.train) - 1)
    taught, validation = replace(task, train=task.train[:labels]), task.train[labels:]
    models = {rate: tune(taught, rate=rate, seed=seed) for rate in RATES[task.shape]}
    best = max(models, key=lambda rate: models[rate].score(validation)["accuracy"])
    return best, score_by_fold(models[best], task.test)


def measure(
    *,
    seed: int,
    objective: str,
    width: int,
    rate: float,
    steps: int,
    tuning_steps: int,
    tasks: dict[str, list[int]],
    documents: int | None,
) -> Run:
    corpus = corpus_of("bert", 4096, documents)
    text = Pretraining(corpus, mask_rate=recipe.MASK_RATE, seed=seed)
    model = pretrained(text, objective, width=width, rate=rate, steps=steps)
    scores: Run = {} if objective == "causal" else {"nsp": text.next_sentence_accuracy(model)}
    data: dict[str, Callable[[], Task]] = {
        "parts of speech": partial(stand_ins.task_or_stand_in, "ud_english_ewt"),
        "relations": partial(from_treebank, relations),
        "parsing": partial(from_treebank, head_offsets),
        "questions": questions,
    }
    for name, (labels, tested) in tasks.items():
        task = data[name]()
        method: Callable[..., TaskModel] = tagger if task.shape == "tagging" else finetune
        tune = partial(method, model, corpus.tokenizer, steps=tuning_steps)
        best, folds = searched(tune, task, labels=labels, tested=tested, seed=seed)
        scores |= {name: folds, f"{name}, learning rate": best, f"{name}, data": task.name}
    return scores


# For each task, the labelled examples and the tested ones. The first is as in `four_models`.
TAGGING = {"parts of speech": [100, 400], "relations": [400, 1000]}
PARSING = {"parsing": [400, 1000]}

EXPERIMENT = Experiment(
    measure=measure,
    shared={
        "width": 128,
        "rate": 2e-3,
        "steps": 500,
        "tuning_steps": 75,
        "tasks": TAGGING | {"questions": [1200, 2000]},
        "documents": None,
    },
    conditions={
        "MLM + NSP": {"objective": "both"},
        "MLM": {"objective": "masked"},
        "causal LM": {"objective": "causal", "tasks": TAGGING},
        # The same models again. Added when they had tied on relations, with nothing else changed.
        "MLM, parsing": {"objective": "masked", "tasks": PARSING},
        "causal LM, parsing": {"objective": "causal", "tasks": PARSING},
    },
    quick={
        "width": 32,
        "steps": 2,
        "tuning_steps": 2,
        "tasks": {name: [4, 4] for name in (*TAGGING, *PARSING, "questions")},
        "documents": QUICK_DOCUMENTS,
    },
    fingerprint=[
        {"objective": "both", "tasks": {"questions": [4, 4]}},
        {"objective": "causal", "tasks": {"relations": [4, 4]}},
    ],
)
