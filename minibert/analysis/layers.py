"""What a frozen layer's vectors hold (Ma et al. 2019), in a BERT, a GPT or an ELMo.

Layer 0 is the embeddings.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from minibert.analysis.rows import Text, outputs, row_of
from minibert.errors import MinibertError
from minibert.tokenizer import Tokenizer, listed


def text_vectors(
    model: Any, tokenizer: Tokenizer, texts: Sequence[str]
) -> dict[str, Float[Tensor, "texts layers width"]]:
    """One vector for each of the `texts` at each layer, pooled by "first", "last", "mean", "max".

    `model` and `tokenizer` are a BERT's, a GPT's or an ELMo's. In a BERT the first position is
    [CLS] and the last [SEP]; the mean and max leave those out.
    Raises MinibertError if a text is empty or too long, or the model's layers differ in shape.
    """
    rows, pooled = [row_of(model, tokenizer, text) for text in listed(texts)], {}
    for index, states in outputs(model, rows):
        pieces = states[:, rows[index].in_text]
        pooled[index] = torch.stack([states[:, 0], states[:, -1], pieces.mean(1), pieces.amax(1)])
    stacked = torch.stack([pooled[index] for index in range(len(rows))], dim=1)
    return dict(zip(("first", "last", "mean", "max"), stacked, strict=True))


def word_vectors(
    model: Any, tokenizer: Tokenizer, sentences: Sequence[Text]
) -> Float[Tensor, "words layers width"]:
    """A vector at each layer for each word of `sentences`, in order: the mean of its pieces'.

    `model` and `tokenizer` are a BERT's, a GPT's or an ELMo's. A sentence is a list of words, or a
    string that is cut at its spaces.
    Raises MinibertError if a sentence is empty or too long, or the model's layers differ in shape.
    """
    rows = [row_of(model, tokenizer, words) for words in listed(sentences)]
    vectors = {}
    for index, states in outputs(model, rows):
        member = membership(rows[index].word_ids)
        vectors[index] = (member / member.sum(dim=1, keepdim=True) @ states).transpose(0, 1)
    return torch.cat([vectors[index] for index in range(len(rows))])


def membership(word_ids: Tensor) -> Float[Tensor, "words pieces"]:
    """1 where the piece belongs to the word."""
    return (word_ids == torch.arange(int(word_ids.max()) + 1)[:, None]).float()


def linear_probe(
    train: Float[Tensor, "train width"],
    train_labels: Sequence[Any],
    test: Float[Tensor, "test width"],
    test_labels: Sequence[Any],
) -> float:
    """The share of `test_labels` that a logistic regression gets right from the vectors `test`.

    It is fitted to the vectors `train` and their `train_labels`.
    Raises MinibertError unless each vector has a label, and there are two classes to learn.
    """
    from sklearn.exceptions import ConvergenceWarning  # slow to import; pre-training does without
    from sklearn.linear_model import LogisticRegression

    if (len(train), len(test)) != (len(train_labels), len(test_labels)) or not len(test):
        raise MinibertError("Give one label for each vector, and at least one vector to test on.")
    if len(set(train_labels)) < 2:
        raise MinibertError("A probe needs two different labels to learn from.")
    # On one scale, so that the penalty on the weights means the same at every layer.
    centre, spread = train.mean(dim=0), train.std(dim=0).clamp(min=1e-4)
    known, new = (((x - centre) / spread).detach().cpu().numpy() for x in (train, test))
    # Every probe gets the same number of steps, whether or not it could use more.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        probe = LogisticRegression(C=0.1, max_iter=100).fit(known, train_labels)
    return float(probe.score(new, test_labels))


def control_labels(words: Sequence[str], labels: Sequence[Any], *, seed: int = 0) -> list[Any]:
    """A label for each of the `words` that can only be learned by heart (Hewitt and Liang 2019).

    Each spelling gets one, drawn from `labels` as `seed` decides. Pass the words to train on and
    to test on together, so that they agree.
    """
    spellings = sorted({word.lower() for word in words})
    draws = np.random.default_rng(seed).integers(len(labels), size=len(spellings))
    drawn = dict(zip(spellings, draws, strict=True))
    return [labels[drawn[word.lower()]] for word in words]
