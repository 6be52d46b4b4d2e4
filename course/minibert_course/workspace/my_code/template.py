"""My BERT, gathered from my answers to assignments 04 to 08.

Each section's first line says where it came from. Change whatever you like: a section that you
have edited is never touched again. To have it gathered anew, delete all but that first line.

    minibert pretrain --code my_bert.py --out models/another-bert
"""

# ---- imports ----

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import minibert
import minibert.attention
import minibert.bert
import minibert.objectives
from minibert import BertConfig
from minibert.encoder import Block, ModelOutput
from minibert.training import Optimizer, Pretraining, recipe_groups

Batch = dict[str, Tensor]
LossFn = Callable[[nn.Module, Batch], tuple[Tensor, Tensor]]


# ---- attention ----


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    return minibert.attention.attention(query, key, value, mask=mask)


# ---- MultiHeadAttention ----


class MultiHeadAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, context: Tensor, mask: Tensor | None = None) -> Tensor:
        return attend_by_head(self, x, context, mask)[0]


# ---- SelfAttention ----


class SelfAttention(MultiHeadAttention):
    """Unit 04's layer as unit 06 calls it: one input, and a mask of (batch, 1, 1, keys)."""

    maps: list[tuple[Tensor, ...]] | None = None  # a list while the model is being probed

    def forward(self, x: Tensor, mask: Tensor, **_: Any) -> Tensor:  # type: ignore[override]
        mask, kind = mask[:, 0].expand(-1, x.size(1), -1), x.device.type
        # In float16, as on older GPUs, a stand-in for minus infinity such as -1e9 overflows.
        is_half = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) == torch.half
        with torch.autocast(kind, enabled=False) if is_half else nullcontext():
            if self.maps is None:
                return super().forward(x, x, mask)
            output, *maps = attend_by_head(self, x, x, mask)
        self.maps.append(tuple(maps))
        return output


def attend_by_head(
    layer: MultiHeadAttention, x: Tensor, context: Tensor, mask: Tensor | None
) -> tuple[Tensor, ...]:
    """What the layer computes, and also the weights, queries and keys that the probes read.

    If you change the layer's steps, change these too, or the probes will refuse the model.
    """

    def by_head(vectors: Tensor) -> Tensor:
        return torch.stack(vectors.chunk(layer.heads, dim=-1), dim=1)

    query, key, value = map(by_head, (layer.query(x), layer.key(context), layer.value(context)))
    mixed, weights = attention(query, key, value, None if mask is None else mask[:, None])
    return layer.out(torch.cat(mixed.unbind(dim=1), dim=-1)), weights, query, key


# ---- Embeddings ----

Embeddings = minibert.bert.BertEmbeddings


# ---- BertLayer ----


class BertLayer(Block):
    def __init__(self, config: BertConfig) -> None:
        super().__init__(config)
        self.attention = SelfAttention(config.width, config.heads)  # type: ignore[assignment]


# ---- MlmHead ----

MlmHead = minibert.bert.MlmHead


# ---- Bert ----


class Bert(nn.Module):
    """Unit 06's MyBert, opened up: it gives every layer's states, and runs a head only if asked."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config)
        blocks = nn.ModuleList(BertLayer(config) for _ in range(config.layers))
        self.encoder: Any = nn.ModuleDict({"blocks": blocks})  # the library's names for them
        self.mlm_head = MlmHead(config)
        self.pooler = nn.Linear(config.width, config.width)
        self.nsp_head = nn.Linear(config.width, 2)
        for module in self.modules():  # the paper's initialisation
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.zeros_(module.bias)

    def forward(
        self,
        input_ids: Tensor,
        *,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_attentions: bool = False,
    ) -> ModelOutput:
        if input_ids.size(1) > (limit := self.config.max_length):
            raise minibert.MinibertError(f"This model takes at most {limit} tokens. Give fewer.")
        real = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        segments = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        with input_ids.device:  # so that torch.arange makes the positions on a GPU too
            states = [self.embeddings(input_ids, segments)]
        maps: list[tuple[Tensor, ...]] = []
        for block in self.encoder.blocks:
            block.attention.maps = maps if output_attentions else None
            states.append(block(states[-1], mask=real.bool()[:, None, None, :]))
            block.attention.maps = None
        return ModelOutput(tuple(states), *zip(*maps, strict=True))

    def token_logits(self, states: Tensor) -> Tensor:
        rows = states.reshape(1, -1, states.size(-1))  # the head takes (batch, length, width)
        logits = self.mlm_head(rows, self.embeddings.token.weight)
        return logits.reshape(*states.shape[:-1], self.config.vocab_size)

    def next_sentence_logits(self, states: Tensor) -> Tensor:
        return self.nsp_head(torch.tanh(self.pooler(states[:, 0])))

    def layer_groups(self) -> list[list[nn.Parameter]]:
        """The parameters from the bottom up, for a learning rate for each layer."""
        heads = nn.ModuleList([self.mlm_head, self.pooler, self.nsp_head])
        return [list(part.parameters()) for part in (self.embeddings, *self.encoder.blocks, heads)]


def build(config: BertConfig) -> Bert:
    """What `minibert pretrain --code` calls, and `minibert.load` after it."""
    return Bert(config)


def from_pretrained(name: str) -> tuple[Bert, Any]:
    """This model with a published BERT's weights, and its tokenizer."""
    published, tokenizer = minibert.load(name)
    weights = published.state_dict()
    for fused in [key for key in weights if ".qkv." in key]:
        parts = zip(("query", "key", "value"), weights.pop(fused).chunk(3), strict=True)
        weights.update({fused.replace("qkv", part): weight for part, weight in parts})
    model = build(published.config)
    model.load_state_dict(weights)
    return model.eval(), tokenizer


# ---- corrupt ----


def corrupt(
    input_ids: Tensor, selected: Tensor, mask_id: int, vocab_size: int
) -> tuple[Tensor, Tensor]:
    random_ids = torch.randint_like(input_ids, vocab_size)
    inputs = minibert.objectives.corrupt(input_ids, selected, mask_id, random_ids)
    return inputs, input_ids.masked_fill(~selected, -100)


# ---- masked_loss ----


def masked_loss(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    total = F.cross_entropy(logits.flatten(0, -2), labels.flatten(), reduction="sum")
    return total, labels.ne(-100).sum()


# ---- learning_rate ----


def learning_rate(step: int, total_steps: int, warm_up_steps: int, peak: float) -> float:
    rising = (step + 1) / warm_up_steps if warm_up_steps else math.inf
    return peak * min(rising, (total_steps - step) / (total_steps - warm_up_steps))


# ---- clip_gradients ----


def clip_gradients(parameters: Iterable[nn.Parameter], max_norm: float) -> float:
    return float(nn.utils.clip_grad_norm_(list(parameters), max_norm))


# ---- train_step ----


def train_step(
    model: nn.Module, optimizer: torch.optim.Optimizer, batch: Batch, loss_fn: LossFn, rate: float
) -> float:
    model.train().zero_grad()
    mean = torch.div(*loss_fn(model, batch))
    mean.backward()
    clip_gradients(model.parameters(), 1.0)
    for group in optimizer.param_groups:
        group.update(lr=rate)
    optimizer.step()
    return float(mean.detach())


# ---- pretrain ----


def token_loss(model: Any, batch: Batch) -> tuple[Tensor, Tensor]:
    inputs = {name: batch[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    selected = batch["labels"] != -100  # scoring the vocabulary is slow, so do it only here
    states = model(**inputs).last_hidden_state[selected]
    return masked_loss(model.token_logits(states), batch["labels"][selected])


def pretrain(
    model: nn.Module, task: Pretraining, steps: int, peak: float, warm_up_share: float
) -> Iterator[float]:
    """Train on masked tokens, and yield each step's loss. `task` selects them, on the CPU."""
    optimizer, tokenizer = Optimizer(recipe_groups(model, peak)), task.corpus.tokenizer
    device = next(model.parameters()).device
    for step in range(steps):
        batch = task.batch(step)
        selected = batch["labels"] != -100
        text = torch.where(selected, batch["labels"], batch["input_ids"])  # as it was written
        batch["input_ids"], batch["labels"] = corrupt(
            text, selected, tokenizer.mask_id, tokenizer.vocab_size
        )
        batch = {name: rows.to(device) for name, rows in batch.items()}
        rate = learning_rate(step, steps, int(warm_up_share * steps), peak)
        yield train_step(model, optimizer, batch, token_loss, rate)


# ---- align_tags ----


def align_tags(word_ids: list[list[int | None]], tags: list[list[int]]) -> Tensor:
    labels = torch.full((len(word_ids), len(word_ids[0])), -100)
    for row, words in enumerate(word_ids):
        for word in filter(lambda word: word is not None, set(words)):
            labels[row, words.index(word)] = tags[row][word or 0]
    return labels


# ---- Tagger ----


class Tagger(nn.Module):
    """A pre-trained BERT under one new layer, which scores each of `tags` at each position."""

    def __init__(self, bert: Any, tokenizer: Any, tags: int) -> None:
        super().__init__()
        self.bert, self.tokenizer = bert, tokenizer
        self.head = nn.Linear(bert.config.width, tags)

    def forward(self, batch: Batch) -> Tensor:
        out = self.bert(batch["input_ids"], attention_mask=batch["attention_mask"])
        return self.head(out.last_hidden_state)

    def batch(self, sentences: list[list[str]], tags: list[list[int]]) -> Batch:
        """Each word is tokenized alone, since the corpus has decided what a word is."""
        first, last = ((self.tokenizer.id(token), None) for token in ("[CLS]", "[SEP]"))
        rows = []
        for words in sentences:
            pieces = [(id, n) for n, word in enumerate(words) for id in self.tokenizer.encode(word)]
            rows.append([first, *pieces[: self.bert.config.max_length - 2], last])
        padding = (self.tokenizer.pad_id, None)
        rows = [row + [padding] * (max(map(len, rows)) - len(row)) for row in rows]
        ids = torch.tensor([[id for id, _ in row] for row in rows])
        labels = align_tags([[word for _, word in row] for row in rows], tags)
        return {"input_ids": ids, "attention_mask": (ids != padding[0]).long(), "labels": labels}

    def finetune(self, batches: list[Batch], epochs: int, peak: float) -> None:
        def tag_loss(model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
            return masked_loss(model(batch), batch["labels"])

        optimizer = torch.optim.AdamW(self.parameters())
        order = [index for _ in range(epochs) for index in torch.randperm(len(batches))]
        for step, index in enumerate(order):
            rate = learning_rate(step, len(order), len(order) // 10, peak)
            train_step(self, optimizer, batches[index], tag_loss, rate)
        self.eval()
