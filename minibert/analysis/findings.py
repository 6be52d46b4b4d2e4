"""What may be said of a BERT's heads: whatever beats every baseline by more than noise.

Untrained weights are no blank. Even attention favours the word that has the most pieces, and the
course's pre-training starts each head out looking at a neighbour. So both are surveyed too. A head
that counts pieces can beat an offset in words with no grammar at all. It goes on doing so when the
vocabulary is shuffled, which makes the third control.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch

from minibert.analysis.surveying import Survey, survey
from minibert.data import Sentence
from minibert.errors import MinibertError
from minibert.tokenizer import Tokenizer
from minibert.training import untrained
from minibert.training.parts import token_table

POSITIONAL, FEWEST_HELD_OUT, LEAST_GAIN = 0.5, 25, 0.05
UNTRAINED = ("random weights", "local start")
CONTROLS = (*UNTRAINED, "shuffled vocabulary")


def margin(count: float) -> float:
    """Two standard errors, at their largest, of the difference of two shares of `count` things."""
    return max(LEAST_GAIN, math.sqrt(2 / count))


@dataclass(frozen=True)
class Comparison:
    """A model's survey, and those of its `CONTROLS` on the same sentences."""

    found: Survey
    controls: dict[str, Survey]
    distinct: float  # the share of the sentences that is no copy, since a copy is no evidence

    @classmethod
    def of(
        cls, model: Any, tokenizer: Tokenizer, sentences: Sequence[Sentence], *, trees: bool
    ) -> Self:
        found = survey(model, tokenizer, sentences, trees=trees)
        controls = {
            name: survey(control, tokenizer, sentences, trees=trees)
            for name, control in zip(CONTROLS, _controls(model, tokenizer), strict=True)
        }
        return cls(found, controls, len({tuple(s.words) for s in sentences}) / len(sentences))

    @property
    def noise(self) -> float:
        """Of a mean over the sentences."""
        return margin(self.distinct * self.found.sentences)

    def specialists(self) -> list[str]:
        return [name for name in self.found.relations if name != "all" and self._leads_on(name)]

    def findings(self) -> Iterator[str]:
        """The other measures that are ahead. A habit of position outlives a shuffle, rightly."""
        found, controls = self.found, self.controls.values()
        starts = [self.controls[name] for name in UNTRAINED]
        # A head near the line could fall on either side, so it counts against the model.
        local = _positional_heads(found, POSITIONAL + self.noise)
        if all(local > _positional_heads(c, POSITIONAL - self.noise) for c in starts):
            yield "positional heads"
        if self._ahead(_most_on_sep(found), [found.even["[SEP]"], *map(_most_on_sep, starts)]):
            yield "[SEP]"
        if "all" in found.relations and self._leads_on("all"):
            yield "all arcs"
        for way, scores in found.trees.items():
            if self._ahead(scores.max(), [found.chain, *(c.trees[way].max() for c in controls)]):
                yield f"trees, {way}"

    def _ahead(self, share: Any, baselines: Iterable[Any]) -> bool:
        return all(share - baseline > self.noise for baseline in baselines)

    def _leads_on(self, relation: str) -> bool:
        own, scored = self.found.relation(relation), self.found.held_out_arcs(relation)
        if own.held_out is None or self.distinct * scored < FEWEST_HELD_OUT:
            return False
        # A baseline may be unlucky in its choice on one half, so its score on both counts too.
        shares = [own.held_out_offset_baseline, own.offset_baseline]
        for rival in (control.relation(relation) for control in self.controls.values()):
            shares += [rival.held_out, rival.accuracy]
        best = max(share or 0 for share in shares)
        return own.held_out - best > margin(self.distinct * scored)


def _controls(model: Any, tokenizer: Tokenizer) -> Iterator[Any]:
    yield untrained(model)
    yield untrained(model, local_heads=True)
    shuffled = copy.deepcopy(model)
    order = torch.randperm(tokenizer.vocab_size, generator=torch.Generator().manual_seed(0))
    order = order[~torch.isin(order, torch.tensor(tokenizer.special_ids))]
    if (vectors := token_table(shuffled)) is None:
        raise MinibertError("The model has no nn.Embedding with a row for each token, to shuffle.")
    vectors.detach()[order] = vectors.detach()[order.roll(1)]
    yield shuffled


def _positional_heads(found: Survey, least: float) -> int:
    return int((found.shares["previous"].maximum(found.shares["next"]) >= least).sum())


def _most_on_sep(found: Survey) -> float:
    return float(found.shares["[SEP]"].mean(dim=1).max())
