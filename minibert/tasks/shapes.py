"""Each shape of task: its rows, its scores and its answer (BERT's figure 4, GPT's figure 1)."""

from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from minibert.data.examples import WORD, Example
from minibert.errors import MinibertError
from minibert.objectives import Batch
from minibert.tasks.decoding import best_valid_tags
from minibert.tasks.model import Item, Prediction, TaskModel
from minibert.utils.cross_entropy import IGNORE

LONGEST_ANSWER = 30  # in tokens, as in the authors' code
LONGEST_ANSWER_IN_CHARACTERS = 150


def _second_text(example: Example) -> str:
    if example.pair is None:
        raise MinibertError("This model reads two texts. Give Example(text=..., pair=...).")
    return example.pair


class SequenceClassifier(TaskModel):
    """A class for a text, or for a pair of texts in one row."""

    def items(self, example: Example) -> list[Item]:
        pair = _second_text(example) if self.spec.shape == "pair" else example.pair
        second = None if pair is None else self.layout.ids(pair)
        row = self.layout.row(self.layout.ids(example.text), second)
        return [Item([row], torch.tensor([self.label_index(example.label)]))]

    def answer(self, example: Example, items: list[Item], logits: list[Tensor]) -> Prediction:
        probability, index = logits[0].softmax(dim=0).max(dim=0)
        return Prediction(self.spec.labels[int(index)], float(probability))


class Regressor(TaskModel):
    """A number for a text or a pair. A pair has no order, so GPT and the LSTMs add up both."""

    def outputs(self) -> int:
        return 1

    def items(self, example: Example) -> list[Item]:
        pair = _second_text(example) if self.spec.shape == "similarity" else example.pair
        texts = [self.layout.ids(text) for text in (example.text, pair) if text is not None]
        is_ordered = self.arch.masked or self.spec.shape == "regression"
        orders = [texts] if is_ordered else [texts, texts[::-1]]
        target = ((example.label or 0.0) - self.spec.centre) / self.spec.spread
        return [Item([self.layout.row(*order) for order in orders], torch.tensor([target]))]

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        by_order = self.pooled(states, batch).unflatten(0, (len(batch["rows"]), -1))
        return self.head(by_order.sum(dim=1))[:, 0]

    def error(self, logits: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return (logits.float() - batch["labels"]).square().sum(), torch.tensor(len(logits))

    def answer(self, example: Example, items: list[Item], logits: list[Tensor]) -> Prediction:
        return Prediction(self.spec.centre + self.spec.spread * float(logits[0]), None)


class MultipleChoice(TaskModel):
    """Each choice gets a row and one score, and the softmax runs over an example's rows."""

    def outputs(self) -> int:
        return 1

    def items(self, example: Example) -> list[Item]:
        if not example.choices:
            raise MinibertError("This model chooses. Give Example(text=..., choices=(...)).")
        context = self.layout.ids(example.text)
        rows = [self.layout.row(context, self.layout.ids(choice)) for choice in example.choices]
        return [Item(rows, torch.tensor([example.label or 0]))]

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        scores = self.head(self.pooled(states, batch))[:, 0].split(batch["rows"].tolist())
        return pad_sequence(list(scores), batch_first=True, padding_value=-torch.inf)

    def answer(self, example: Example, items: list[Item], logits: list[Tensor]) -> Prediction:
        probability, index = logits[0].softmax(dim=0).max(dim=0)
        return Prediction(int(index), float(probability))


class Tagger(TaskModel):
    """A tag for each word, read at its first piece (BERT, section 5.3).

    A one-way model reads it at the last, where it has seen the whole word, and CANINE at the first
    letter. A sentence that does not fit is read in parts.
    """

    pools = False

    def items(self, example: Example) -> list[Item]:
        given = example.words or WORD.findall(example.text)
        words = [self.layout.ids(word, is_word=True) for word in given]
        ids, ends = [id for word in words for id in word], accumulate(map(len, words))
        one_way, room = self.arch.one_way, self.layout.room(1)
        space = int(self.tokenizer.by_character)  # the position that leads each word
        backs = [1 if one_way else max(1, len(word) - space) for word in words]
        places = [end - back for end, back in zip(ends, backs, strict=True)]
        tags = dict(zip(places, map(self.label_index, example.label or ()), strict=False))
        items = []
        for start in range(0, len(ids), room):
            row = self.layout.row(ids[start : start + room])
            inside = [place for place in places if start <= place < start + room]
            target = torch.full((len(row.ids),), IGNORE)
            positions = [1 + place - start for place in inside]
            target[positions] = torch.tensor([tags.get(place, IGNORE) for place in inside]).long()
            items.append(Item([row], target, positions))
        return items

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        return self.head(states)

    def error(self, logits: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return super().error(logits[batch["attention_mask"].bool()], batch)

    def answer(self, example: Example, items: list[Item], logits: list[Tensor]) -> Prediction:
        if not items:
            return Prediction((), None)
        scores = torch.cat([part[item.places] for item, part in zip(items, logits, strict=True)])
        labels, valid = self.spec.labels, self.spec.valid_tags
        chosen = best_valid_tags(scores, labels) if valid else scores.argmax(dim=-1).tolist()
        probabilities = scores.softmax(dim=-1)[range(len(chosen)), chosen]
        return Prediction(tuple(labels[index] for index in chosen), float(probabilities.min()))


class SpanFinder(TaskModel):
    """Each token is scored as the answer's start and as its end (BERT, section 4.2).

    A long passage is read in windows that overlap by half. One without the answer points at its
    first position.
    """

    pools = False

    def outputs(self) -> int:
        return 2

    def items(self, example: Example) -> list[Item]:
        question, passage = self.layout.ids(example.text), self.layout.pieces(_second_text(example))
        room = self.layout.room(2) - min(len(question), self.layout.room(2) // 2)
        text, start = example.label[0] if example.label else ("", 0)
        answer = [i for i, p in enumerate(passage) if p.end > start and p.start < start + len(text)]
        items = []
        for first in range(0, max(1, len(passage) - room + room // 2), room // 2):
            window = passage[first : first + room]
            row = self.layout.row(question, [piece.id for piece in window])
            holds = answer and first <= answer[0] and answer[-1] < first + room
            target = [row.second + answer[end] - first if holds else 0 for end in (0, -1)]
            items.append(Item([row], torch.tensor(target), window))
        return items

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        """(items, start or end, position). Padding must take no share of the softmax."""
        return self.head(states).mT.masked_fill(batch["attention_mask"][:, None] == 0, -torch.inf)

    def answer(self, example: Example, items: list[Item], logits: list[Tensor]) -> Prediction:
        candidates = [(-torch.inf, "", 0.0)]
        longest = LONGEST_ANSWER_IN_CHARACTERS if self.tokenizer.by_character else LONGEST_ANSWER
        for item, scores in zip(items, logits, strict=True):
            if not (size := len(item.places)):
                continue
            starts, ends = scores[:, item.rows[0].second :][:, :size]
            allowed = torch.ones(size, size, dtype=torch.bool).triu().tril(longest - 1)
            spans = (starts[:, None] + ends).masked_fill(~allowed, -torch.inf)
            first, last = divmod(int(spans.argmax()), size)
            text = _second_text(example)[item.places[first].start : item.places[last].end]
            probability = (spans.max() - scores.logsumexp(dim=1).sum()).exp()
            candidates.append((float(spans.max()), text.strip(), float(probability)))
        return Prediction(*max(candidates)[1:])


MODELS: dict[str, type[TaskModel]] = {
    "single": SequenceClassifier,
    "pair": SequenceClassifier,
    "regression": Regressor,
    "similarity": Regressor,
    "choice": MultipleChoice,
    "tagging": Tagger,
    "spans": SpanFinder,
}
