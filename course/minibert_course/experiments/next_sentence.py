"""Next sentence prediction, beside a baseline that only asks whether two texts share a topic."""

from functools import cache

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import svds

from minibert.bert import Bert
from minibert.objectives import IS_NEXT, Batch, sentence_pairs
from minibert.training import Corpus
from minibert_course.experiments.runner import Run

PAIRS, DOCUMENTS, TOPICS = 2000, 5000, 64


@torch.no_grad()
def next_sentence_scores(model: Bert, corpus: Corpus) -> Run:
    """The percentage of unmasked held-out pairs that the model gets right, and the baseline."""
    pairs, practice = (
        sentence_pairs(
            text, corpus.tokenizer, PAIRS, model.config.max_length, np.random.default_rng(0)
        )
        for text in (corpus.held_out, corpus.train)
    )
    is_next = pairs.pop("next_sentence_labels") == IS_NEXT
    guesses = [
        model.next_sentence_logits(
            model(**{name: rows[i : i + 100] for name, rows in pairs.items()}).last_hidden_state
        ).argmax(dim=-1)
        for i in range(0, PAIRS, 100)
    ]
    answers = {
        "nsp": torch.cat(guesses) == IS_NEXT,
        "nsp_by_topic": _likeness(pairs, corpus) > _likeness(practice, corpus).median(),
    }
    return {name: 100 * int((said == is_next).sum()) / PAIRS for name, said in answers.items()}


def _likeness(pairs: Batch, corpus: Corpus) -> torch.Tensor:
    """The cosine between A's and B's sums of topic vectors. Word order plays no part."""
    vectors, in_b = _topic_vectors(corpus)[pairs["input_ids"]], pairs["token_type_ids"][..., None]
    return torch.cosine_similarity((vectors * (1 - in_b)).sum(1), (vectors * in_b).sum(1))


@cache
def _topic_vectors(corpus: Corpus) -> torch.Tensor:
    """Latent semantic analysis: tokens that occur in the same documents get similar vectors."""
    bounds = corpus.train.document_bounds[: DOCUMENTS + 1]
    tokens = corpus.train.tokens[: bounds[-1]]
    shape = (len(bounds) - 1, corpus.tokenizer.vocab_size)
    rows = np.repeat(np.arange(shape[0]), np.diff(bounds))
    occurs = sparse.csr_array((np.ones(len(tokens)), (rows, tokens)), shape=shape).sign()
    rarity = np.log(shape[0] / (1 + occurs.sum(axis=0)))
    weighted = occurs * rarity
    weighted = weighted / np.sqrt(weighted.power(2).sum(axis=1))[:, None]
    _, _, topics = svds(weighted, k=TOPICS, random_state=0)
    return torch.from_numpy(topics.T * rarity[:, None]).float()
