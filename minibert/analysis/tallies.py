"""What one sentence adds to a survey. Every value is a sum, so sentences can come in any order."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from minibert.analysis.maps import between_words, divergences, entropy, map_types, shares, strongest
from minibert.analysis.rows import EncodedSentence
from minibert.analysis.trees import best_trees, linked
from minibert.data.treebanks import Sentence

NEGATIONS = {"not", "n't", "n’t", "no", "never", "neither", "nor", "none", "nobody", "nothing"}
DIRECTIONS = ("to head", "from head", "column", "either")
DIVERGENCE_EVERY = 10  # sentences; it costs as much as the model's own pass
FURTHEST_OFFSET = 32

Tally = Iterator[tuple[str, Tensor]]


def tally(
    sentence: Sentence, row: EncodedSentence, maps: Tensor, *, number: int, trees: bool
) -> Tally:
    length, kinds = len(row.ids), _kinds(sentence, row)
    yield "count/sentences", torch.tensor(1)
    yield "count/positions", torch.tensor(length)
    for group, these in {"shares": maps, "even": torch.full((length, length), 1 / length)}.items():
        for name, mean in (shares(these, kinds) | {"entropy": entropy(these)}).items():
            yield f"{group}/{name}", length * mean
    for name, is_of_type in map_types(maps).items():
        yield f"types/{name}", is_of_type
    if number % DIVERGENCE_EVERY == 0:
        yield "count/compared", torch.tensor(length)
        yield "pairs/divergences", length * divergences(maps.flatten(0, 1))

    if arcs := [(word, head) for word, head in enumerate(sentence.heads) if head is not None]:
        dependents, heads = torch.tensor(arcs).T
        words = between_words(maps, row.word_ids)
        yield from _relations(sentence, words, dependents, heads, half=number % 2)
        if trees and len(arcs) == len(sentence.words) - 1:
            yield from _trees(words, dependents, heads, root=sentence.heads.index(None))


def _kinds(sentence: Sentence, row: EncodedSentence) -> dict[str, Tensor]:
    relations = [relation.partition(":")[0] for relation in sentence.relations]
    of_words = {
        "punctuation": [word in (".", ",") for word in sentence.words],
        "nouns": [tag.upper() in ("NOUN", "PROPN") for tag in sentence.tags],
        "verbs": [tag.upper() == "VERB" for tag in sentence.tags],
        "subjects": [relation == "nsubj" for relation in relations],
        "objects": [relation == "obj" for relation in relations],
        "negation": [word.lower() in NEGATIONS for word in sentence.words],
    }
    return {"[CLS]": torch.arange(len(row.ids)) == 0, "[SEP]": row.at_sep} | {
        kind: torch.tensor([*is_one, False])[row.word_ids]  # NO_WORD takes the last entry
        for kind, is_one in of_words.items()
    }


def _relations(
    sentence: Sentence, words: Tensor, dependents: Tensor, heads: Tensor, *, half: int
) -> Tally:
    """Hits are (2 halves of the treebank, directions, layers, heads); offsets (2, offsets)."""
    looks_at, looked_at_by = strongest(words), strongest(words.mT)
    up, down = looks_at[..., dependents] == heads, looks_at[..., heads] == dependents
    hits = torch.stack([up, down, looked_at_by[..., dependents] == heads, up | down])
    offsets = (heads - dependents)[:, None] == torch.arange(-FURTHEST_OFFSET, FURTHEST_OFFSET + 1)
    names = [sentence.relations[word] for word in dependents]
    side = F.one_hot(torch.tensor(half), 2)
    for name in {*names, "all"}:
        chosen = torch.tensor([name in (own, "all") for own in names])
        yield f"arcs/{name}", side * chosen.sum()
        yield f"hits/{name}", side.view(2, 1, 1, 1) * hits[..., chosen].sum(dim=-1)
        yield f"offsets/{name}", side.view(2, 1) * offsets[chosen].sum(dim=0)


def _trees(words: Tensor, dependents: Tensor, heads: Tensor, *, root: int) -> Tally:
    yield "count/tree arcs", torch.tensor(len(dependents))
    yield "count/adjacent", ((dependents - heads).abs() == 1).sum()
    ways = {"parent attends": words.mT, "child attends": words, "undirected": words + words.mT}
    for name, scores in ways.items():
        yield f"trees/{name}", linked(best_trees(scores, root), dependents, heads).sum(dim=-1)
