"""One pass over a treebank, which feeds every measure of attention, and is cached."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import safetensors.torch
import torch
from torch import Tensor
from tqdm import tqdm

from minibert.analysis.maps import head_name
from minibert.analysis.rows import outputs, require_bert, row_of
from minibert.analysis.tallies import DIRECTIONS, FURTHEST_OFFSET, tally
from minibert.checkpoints.loading import checksum_of
from minibert.data.treebanks import Sentence
from minibert.errors import MinibertError, require_choice
from minibert.tokenizer import Tokenizer
from minibert.utils.folders import cache_folder, write_file

FORMAT = 2  # raise it whenever a tally changes, and the old cache is passed over


@dataclass(frozen=True, kw_only=True)
class Relation:
    """`head` is the best on all `arcs`, so its `accuracy` flatters it, as the offset's does.

    The held-out figures choose on sentences 0, 2, 4, ... and score on the rest. They are None
    if either half lacks the relation.
    """

    arcs: int
    head: str
    accuracy: float
    offset: int
    offset_baseline: float
    held_out: float | None
    held_out_offset_baseline: float | None


class Survey:
    """Made by `survey`. A measure is a (layers, heads) tensor, and a score lies from 0 to 1.

    sentences    how many were read; `too_long` counts the others
    shares       a position's mean attention to "previous", "itself", "next", "[CLS]", "[SEP]",
                 "punctuation" (. and ,), "nouns", "verbs", "subjects", "objects" and "negation"
    entropy      of a position's attention, in nats
    even         what even attention would give, for each share and for "entropy"
    types        how often a head's map is of each of `map_types`
    divergences  between each two heads, layer by layer, on every tenth sentence
    relations    the number of arcs of "all" and of each relation, the commonest first
    trees        if asked for, the gold arcs that a head's best trees have, either way round,
                 where the "parent attends" (Htut's way), the "child attends", or "undirected"
    chain        the same for linking each word to the next, or None without `trees`
    """

    def __init__(self, totals: dict[str, Tensor], given: int) -> None:
        """`totals` are sums over the sentences that were read, out of so many `given`."""
        self._sums: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, total in totals.items():
            group, _, name = key.partition("/")
            self._sums[group][name] = total
        count = {name: int(total) for name, total in self._sums["count"].items()}
        self.sentences, self.too_long = count["sentences"], given - count["sentences"]
        self.shares = self._means("shares", count["positions"])
        self.entropy = self.shares.pop("entropy")
        self.even = {k: float(v) for k, v in self._means("even", count["positions"]).items()}
        self.types = self._means("types", self.sentences)
        self.divergences = self._means("pairs", count["compared"])["divergences"]
        arcs = {name: int(halves.sum()) for name, halves in self._sums["arcs"].items()}
        self.relations = dict(sorted(arcs.items(), key=lambda item: (-item[1], item[0])))
        self.trees = self._means("trees", count.get("tree arcs", 0))
        self.chain = count["adjacent"] / count["tree arcs"] if self.trees else None

    def layer_divergences(self) -> tuple[float, float]:
        """The mean for two heads of one layer, and of different layers; NaN if there are none."""
        layer = torch.arange(len(self.divergences)) // self.entropy.size(1)
        same, itself = layer[:, None] == layer, torch.eye(len(layer), dtype=torch.bool)
        return float(self.divergences[same & ~itself].mean()), float(self.divergences[~same].mean())

    def accuracies(self, relation: str, *, direction: str = "to head") -> Tensor:
        """How often each head's strongest attention follows the relation's arc.

        to head    the dependent attends most to its head
        from head  the head attends most to this dependent
        column     of all words, the head attends most to the dependent (Clark's reverse)
        either     one of the first two (Htut's MAX)
        """
        return (self._hits(relation, direction).sum(dim=0) / self.relations[relation]).float()

    def relation(self, name: str, *, direction: str = "to head") -> Relation:
        """The best head for a relation, beside its commonest offset from dependent to head."""
        hits, offsets = self._hits(name, direction).flatten(1), self._sums["offsets"][name]
        accuracies, arcs = self.accuracies(name, direction=direction), self._sums["arcs"][name]

        def held_out(halves: Tensor) -> float | None:
            return float(halves[1, halves[0].argmax()] / arcs[1]) if arcs.all() else None

        return Relation(
            arcs=self.relations[name],
            head=head_name(accuracies),
            accuracy=float(hits.sum(dim=0).max() / arcs.sum()),
            offset=int(offsets.sum(dim=0).argmax()) - FURTHEST_OFFSET,
            offset_baseline=float(offsets.sum(dim=0).max() / arcs.sum()),
            held_out=held_out(hits),
            held_out_offset_baseline=held_out(offsets),
        )

    def held_out_head(self, relation: str) -> str:
        """The head that the held-out figure is of."""
        return head_name(self._hits(relation, "to head")[0])

    def held_out_arcs(self, relation: str) -> int:
        return int(self._sums["arcs"][relation][1])

    def _hits(self, relation: str, direction: str) -> Tensor:
        if relation not in self.relations:
            raise MinibertError(f"No arc is marked {relation!r}. Choose from {[*self.relations]}.")
        require_choice("direction", direction, DIRECTIONS)
        return self._sums["hits"][relation][:, DIRECTIONS.index(direction)]

    def _means(self, group: str, count: int) -> dict[str, Tensor]:
        return {name: (total / count).float() for name, total in sorted(self._sums[group].items())}


def survey(
    model: Any, tokenizer: Tokenizer, sentences: Sequence[Sentence], *, trees: bool = False
) -> Survey:
    """Measure every head of a BERT's `model`, with its `tokenizer`, on a treebank's `sentences`.

    `trees` also finds each head's best tree for each sentence, which takes longer. A sentence that
    is too long for the model is counted, and not read. The result is cached.
    Raises MinibertError for another kind of model, or if no sentence fits.
    """
    require_bert(model)
    inputs = ascii((FORMAT, trees, checksum_of(model, tokenizer), *sentences)).encode()
    path = cache_folder() / "surveys" / f"{hashlib.sha256(inputs).hexdigest()[:32]}.safetensors"
    with suppress(OSError, safetensors.SafetensorError):
        return Survey(safetensors.torch.load(path.read_bytes()), len(sentences))
    rows = ((sentence, row_of(model, tokenizer, sentence.words)) for sentence in sentences)
    read = [(sentence, row) for sentence, row in rows if len(row.ids) <= model.config.max_length]
    if not read:
        raise MinibertError(
            f"None of the {len(sentences):,} sentences fits in the model's "
            f"{model.config.max_length} tokens. Give shorter ones, or another model."
        )
    totals: dict[str, Tensor] = {}
    each = outputs(model, [row for _, row in read], attentions=True)
    for number, maps in tqdm(each, "Sentences", total=len(read), delay=3, leave=False):
        sentence, row = read[number]
        for key, amount in tally(sentence, row, maps, number=number, trees=trees):
            totals[key] = totals.get(key, 0) + amount.double()
    with suppress(OSError):  # a result is worth having even where it cannot be kept
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, safetensors.torch.save({k: v.contiguous() for k, v in totals.items()}))
    return Survey(totals, len(sentences))
