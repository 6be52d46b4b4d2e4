"""What all shapes of task share: a pre-trained backbone, a new linear head, and predicting."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from minibert.architectures import architecture_of
from minibert.checkpoints.code import origin_of
from minibert.data.examples import Example
from minibert.elmo import LayerMix
from minibert.encoder import initialise
from minibert.errors import MinibertError
from minibert.modernbert import ModernBert, PredictionHead
from minibert.objectives import Batch, Losses
from minibert.tasks import metrics
from minibert.tasks.layout import Layout, Row, batches_by_length
from minibert.tokenizer import Tokenizer
from minibert.training.parts import layer_groups_of
from minibert.ulmfit import concat_pool
from minibert.utils.cross_entropy import IGNORE, summed
from minibert.utils.devices import send_batch
from minibert.utils.modes import evaluating

POOLINGS = ("first", "last", "mean", "concat")
POSITIONS_AT_ONCE = 4096


@dataclass(frozen=True)
class Prediction:
    """`label` is as in an Example, but for spans it is the answer's text.

    `confidence` is its probability: of tags, the least sure one's; of a number, None.
    """

    label: Any
    confidence: float | None


@dataclass(frozen=True)
class Item:
    """Rows that are scored together. An example is one item, or several if it is read in parts."""

    rows: list[Row]
    target: Tensor
    places: Any = None  # what the shape needs to turn positions back into words


@dataclass(frozen=True, kw_only=True)
class Spec:
    """All that it takes to build a task's model again."""

    shape: str
    labels: Sequence[Any] = ()
    pooling: str | None = None
    mix: bool = False
    length: int | None = None
    centre: float = 0.0  # of a similarity's scores, so that the head's are near 0 and 1 apart
    spread: float = 1.0
    valid_tags: bool = False


class TaskModel(nn.Module):
    """A model for one task. Made by `finetune`, `task_model` or `load_tuned`.

    body        the pre-trained backbone
    tokenizer   the backbone's
    spec        the task's shape and labels, and the options that it was made with
    head        the new linear layer
    mix         ELMo's LayerMix, if the head reads a mix of the layers and not the top one
    dev_scores  from `finetune`: the main measure on the development set after each epoch
    """

    pools: ClassVar[bool] = True  # does the head read one vector for a row, or one for a token?

    def __init__(self, body: Any, tokenizer: Tokenizer, spec: Spec) -> None:
        super().__init__()
        self.arch = arch = architecture_of(body.config)
        self.body, self.tokenizer, self.spec = body, tokenizer, spec
        self.pooling = spec.pooling or arch.pooling
        if self.pooling not in POOLINGS or (self.pooling == "first" and not arch.masked):
            raise MinibertError(
                'Pool by "last", "mean", "concat" or, if there is a [CLS], "first".'
            )
        if spec.mix and not arch.layers_alike:
            raise MinibertError("This model's layers differ in shape, so they cannot be mixed.")
        width = body.config.width * (3 if self.pools and self.pooling == "concat" else 1)
        self.head = nn.Linear(width, self.outputs()).apply(initialise)
        self.mix = LayerMix(body.config.layers + 1) if spec.mix else None
        self.layout = Layout(body, tokenizer, spec.length)
        self.dev_scores: list[float] = []
        self.peak_rate: float | None = None
        self.best_weights: dict[str, Tensor] = {}  # while it is being tuned
        self.pooler: nn.Module | None = None  # a user's backbone must stay as its code has it
        self.added: list[Tensor] = []  # to the body, and so random: they learn even if it is frozen
        has_pooler = isinstance(getattr(body, "pooler", None), nn.Linear)
        if isinstance(body, ModernBert):
            if body.prediction_head is None:
                body.prediction_head = PredictionHead(body.config).apply(initialise)
                self.added += body.prediction_head.parameters()
        elif arch.masked and self.pools and not has_pooler:
            owner = self if origin_of(body) else body
            owner.pooler = nn.Linear(body.config.width, body.config.width).apply(initialise)
            self.added += owner.pooler.parameters()

    # Each shape gives these four.

    def outputs(self) -> int:
        return len(self.spec.labels)

    def items(self, example: Example) -> list[Item]:
        raise NotImplementedError

    def logits(self, states: Tensor, batch: Batch) -> Tensor:
        """From the states of all the rows, scores for each item."""
        return self.head(self.pooled(states, batch))

    def answer(self, example: Example, items: list[Item], logits: list[Tensor]) -> Prediction:
        raise NotImplementedError

    def batch(self, items: Sequence[Item]) -> Batch:
        batch = self.layout.batch([row for item in items for row in item.rows])
        batch["rows"] = torch.tensor([len(item.rows) for item in items])
        batch["labels"] = torch.cat([item.target for item in items])
        return send_batch(batch, self.head.weight.device)

    def states(self, batch: Batch) -> Tensor:
        inputs = {name: batch[name] for name in batch.keys() - {"rows", "labels"}}
        options = self.arch.cls_only if self.pools and self.pooling == "first" else {}
        padded = {"keep_padding": True} if self.layout.margin else {}
        out = self.body(**inputs, **options, **padded)
        states = self.mix(out.hidden_states) if self.mix else out.last_hidden_state
        return states if self.pools else self._as_the_head_reads(states)

    def pooled(self, states: Tensor, batch: Batch) -> Tensor:
        """One vector for each row."""
        if self.pooling == "first" and isinstance(self.body, ModernBert):
            return self._as_the_head_reads(states[:, 0])
        if self.pooling == "first":
            pooler = self.pooler or self.body.get_submodule("pooler")
            return self.arch.pooler_activation(pooler(states[:, 0]))
        all_three = concat_pool(states, batch["attention_mask"])
        last, _, mean = all_three.chunk(3, dim=-1)
        if self.pooling == "concat":
            return all_three
        return self._as_the_head_reads({"last": last, "mean": mean}[self.pooling])

    def _as_the_head_reads(self, vectors: Tensor) -> Tensor:
        head = self.body.prediction_head if isinstance(self.body, ModernBert) else None
        return head(vectors) if head else vectors

    def error(self, logits: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return summed(logits, batch["labels"])

    def loss(self, batch: Batch, *, lm_weight: float = 0.0) -> Losses:
        """The task's loss and, weighted, GPT's auxiliary one on each next token (equation 5)."""
        states = self.states(batch)
        losses = {"task": self.error(self.logits(states, batch), batch)}
        if lm_weight:
            follows = batch["attention_mask"][:, 1:].bool()
            logits = self.body.token_logits(states[:, :-1][follows])
            total, count = summed(logits, batch["input_ids"][:, 1:][follows])
            losses["token"] = lm_weight * total, count
        return losses

    def layer_groups(self) -> list[list[Tensor]]:
        """The body's layers from the bottom up, and last all that is above them, with the head."""
        *lower, top = layer_groups_of(self.body)
        new = [p for name, p in self.named_parameters() if not name.startswith("body.")]
        return [*lower, [*top, *new]]

    def label_index(self, label: Any) -> int:
        return self.spec.labels.index(label) if label in self.spec.labels else IGNORE

    @torch.no_grad()
    def predict(self, examples: Sequence[Example | str]) -> list[Prediction]:
        """A Prediction for each of the `examples`. A string stands for an Example of that text.

        Raises MinibertError if one lacks the second text or the choices that the shape needs.
        """
        if isinstance(examples, str):
            raise MinibertError("Give a list of texts or Examples, even if there is only one.")
        asked = [Example(text=x) if isinstance(x, str) else x for x in examples]
        items = [self.items(example) for example in asked]
        flat = list(chain(*items))
        sizes = [(len(item.rows), len(item.rows[0].ids)) for item in flat]
        logits: dict[int, Tensor] = {}
        with evaluating(self):
            for indices in batches_by_length(sizes, POSITIONS_AT_ONCE):
                batch = self.batch(group := [flat[index] for index in indices])
                scores = self.logits(self.states(batch), batch).cpu()
                logits |= dict(zip(map(id, group), scores, strict=True))
        return [
            self.answer(example, own, [logits[id(item)] for item in own])
            for example, own in zip(asked, items, strict=True)
        ]

    def score(self, examples: Sequence[Example]) -> dict[str, float]:
        """The shape's measures on `examples` by name, from 0 to 100, the main one first."""
        predicted = [prediction.label for prediction in self.predict(examples)]
        return metrics.score(self.spec.shape, examples, predicted)

    def truncated(self, examples: Sequence[Example]) -> int:
        """How many of the examples lose some of their text to the limit on length."""
        return sum(any(r.cut for item in self.items(e) for r in item.rows) for e in examples)

    def tokens(self, example: Example) -> list[list[str]]:
        """The rows that the body reads for this example."""
        return [self.layout.tokens(row) for item in self.items(example) for row in item.rows]
