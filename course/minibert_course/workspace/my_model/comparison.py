"""Whether one BERT is worse than another, though their vocabularies and lengths differ."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from minibert.analysis.likelihood import pseudo_log_likelihood
from minibert.config import fills_masks, is_bert
from minibert.data.documents import held_out_sentences
from minibert.data.samples import spread
from minibert.tokenizer import UNK, Tokenizer
from minibert.training import Corpus

SENTENCES, MOST_WORDS = 100, 24
TIE = 1.01  # two seeds of one recipe differ by nearly as much

Loaded = tuple[Any, Tokenizer]


def shortcoming(new: Loaded, old: Loaded, corpus: Corpus | None) -> str | None:
    """Why `new` should not take the place of `old`, if it should not.

    Each model is at home in its own kind of text. So `new` must do as well on the text held out
    from its `corpus`, and, unless `old` learned its vocabulary there too, on the course's.
    """
    if not is_bert(old[0]) or not _finite(old[0]):
        return None
    if not is_bert(new[0]) or not _finite(new[0]):
        return "this one is not a working BERT"
    if not (fills_masks(new[0]) and fills_masks(old[0])):
        return "the two cannot be compared, since one has no MLM head"
    compared = False
    for text, sentences in _texts(old[1], corpus):
        new_loss, old_loss = _losses([new, old], sentences)
        if math.isinf(new_loss) and math.isfinite(old_loss):
            return f"this one's vocabulary cannot spell {text}"
        if not new_loss <= TIE * old_loss:
            return f"on {text} its loss is {old_loss:.2f} a word, and this one's is {new_loss:.2f}"
        compared |= math.isfinite(new_loss)
    return None if compared else "the two cannot be compared, since neither reads our English text"


def _finite(model: Any) -> bool:
    return all(parameter.isfinite().all() for parameter in model.parameters())


def _texts(old: Tokenizer, corpus: Corpus | None) -> Iterator[tuple[str, list[str]]]:
    if corpus:
        text = corpus.held_out
        spans = spread(list(pairwise(text.joints[: 100 * SENTENCES].tolist())), SENTENCES)
        sentences = [corpus.tokenizer.decode(text.tokens[a:b].tolist()) for a, b in spans]
        yield "this run's held-out text", sentences
    if not corpus or corpus.tokenizer.backend.get_vocab() != old.backend.get_vocab():
        yield "held-out reviews and speeches", spread(held_out_sentences(), SENTENCES)


def _losses(models: Sequence[Loaded], sentences: list[str]) -> list[float]:
    """Nats a word, since a token is each model's own. Infinite for one that cannot read most."""
    counts = [[_words_read(it, sentence) for sentence in sentences] for it in models]
    reads = [2 * sum(map(bool, each)) > len(sentences) for each in counts]
    shared = map(min, zip(*(c for c, can in zip(counts, reads, strict=True) if can), strict=True))
    texts = [" ".join(s.split()[:n]) for s, n in zip(sentences, shared, strict=False) if n]
    words = sum(len(text.split()) for text in texts)
    return [
        -sum(pseudo_log_likelihood(*it, text) for text in texts) / words if can else math.inf
        for it, can in zip(models, reads, strict=True)
    ]


def _words_read(loaded: Loaded, sentence: str) -> int:
    """How many of its first words fit the model. None do with an [UNK], which is easy to guess."""
    model, tokenizer = loaded
    words = sentence.split()[:MOST_WORDS]
    if UNK in tokenizer(" ".join(words)).tokens[0]:
        return 0
    while words and len(tokenizer(" ".join(words)).tokens[0]) > model.config.max_length:
        words.pop()
    return len(words)
