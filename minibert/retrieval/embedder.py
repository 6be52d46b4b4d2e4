"""A bi-encoder (Reimers and Gurevych 2019): a BERT reads each text alone, and gives one vector."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float
from tokenizers import normalizers
from torch import Tensor, nn

from minibert.config import is_bert
from minibert.errors import MinibertError, require_choice
from minibert.tasks.layout import batches_by_length, require_length
from minibert.tokenizer import Tokenizer
from minibert.utils.devices import autocast, device_of, find_precision, send
from minibert.utils.modes import evaluating

SHORTEST_LENGTH, LONGEST_DEFAULT_LENGTH = 4, 8192
POSITIONS_ON_A_CPU = 1024  # a batch should fit its cache
POSITIONS_ON_A_GPU = 32_768
ROLES = ("text", "query", "passage")

log = logging.getLogger(__name__)


def _weighted_sum(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights[..., None]).sum(dim=1)


def _mean(states: Tensor, weights: Tensor, *, power: float = 1.0) -> Tensor:
    return _weighted_sum(states, weights) / weights.sum(dim=1, keepdim=True) ** power


# Under sentence-transformers' names and in its order. `real` is False at padding.
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, real: states[:, 0],
    "max": lambda states, real: states.masked_fill(~real[..., None], -torch.inf).amax(dim=1),
    "mean": _mean,
    "mean_sqrt_len_tokens": lambda states, real: _mean(states, real, power=0.5),
    "weightedmean": lambda states, real: _mean(states, real * real.cumsum(dim=1)),
    "lasttoken": lambda states, real: _weighted_sum(states, real.diff(append=real[:, :1] & False)),
}


@dataclass(frozen=True, kw_only=True)
class EmbedderSpec:
    """All that an Embedder is, beside its backbone."""

    pooling: Sequence[str] = ("mean",)  # several are set side by side
    normalise: bool = False
    length: int | None = None
    dimensions: int | None = None  # only the first so many are kept
    lower_case: bool = False
    prompts: Mapping[str, str] = field(default_factory=dict)  # for a role, what goes before a text
    similarity: str = "cosine"


class Row(NamedTuple):
    ids: list[int]
    cut: bool


class Embedder(nn.Module):
    """Calling it on texts gives their vectors, with gradients. `embed` gives them for use.

    body       a BERT or one of its successors, which is not copied
    tokenizer  its tokenizer
    spec       `pooling`, as a list of "mean", "cls" or "max"; `normalise`, to a length of 1; and
               `length`, the most tokens that are read. By default: the mean, as it is, of as many
               as the model takes

    Raises MinibertError for another kind of model, an unknown pooling or an impossible length.
    """

    def __init__(self, body: Any, tokenizer: Tokenizer, **spec: Any) -> None:
        super().__init__()
        if not is_bert(body):
            raise MinibertError(
                f"A {type(body).__name__} model cannot embed here. Use a BERT, such as bert-small."
            )
        self.body, self.tokenizer, self.spec = body, tokenizer, EmbedderSpec(**spec)
        for pooling in self.spec.pooling:
            require_choice("pooling", pooling, POOLINGS)
        self.length: int = self.spec.length or min(body.config.max_length, LONGEST_DEFAULT_LENGTH)
        require_length(self.length, SHORTEST_LENGTH, body.config.max_length)
        self._backend = deepcopy(tokenizer.backend) if self.spec.lower_case else tokenizer.backend
        if self.spec.lower_case:  # not of the text itself, in which [SEP] must stay as it is
            own = [it for it in [self._backend.normalizer] if it is not None]
            self._backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *own])
        whole = body.config.width * len(self.spec.pooling)
        self.dimensions: int = min(whole, self.spec.dimensions or whole)
        self.precision = torch.float32  # of `embed`'s matrix products
        self.dev_scores: list[float] = []
        self.best_weights: dict[str, Tensor] = {}  # while it is being trained

    def rows(self, texts: Sequence[str], role: str = "text") -> list[Row]:
        """A text that is too long loses its end, and keeps its [SEP]."""
        require_choice("role", role, ROLES)
        if isinstance(texts, str):
            raise MinibertError("Give a list of texts, even if there is only one.")
        prompt, length = self.spec.prompts.get(role, ""), self.length
        given = [(prompt + text).encode(errors="replace").decode() for text in texts]
        whole = (encoding.ids for encoding in self._backend.encode_batch_fast(given))
        return [Row([*ids[:-1][: length - 1], ids[-1]], len(ids) > length) for ids in whole]

    def forward(self, texts: Sequence[str], *, role: str = "text") -> Float[Tensor, "texts size"]:
        return self._vectors(self.rows(texts, role))

    def embed(self, texts: Sequence[str], *, role: str = "text") -> Float[Tensor, "texts size"]:
        """A row for each of the `texts`, in order, on the CPU.

        Some models put other words before a text whose `role` is "query" or "passage".
        """
        return self.embed_rows(self.rows(texts, role))

    @torch.no_grad()
    def embed_rows(self, rows: Sequence[Row]) -> Float[Tensor, "texts size"]:
        arithmetic = torch.float32 if self.precision == torch.int8 else self.precision
        with evaluating(self), autocast(device_of(self), arithmetic):
            return self._vectors(rows).cpu()

    def token_vectors(
        self, texts: Sequence[str]
    ) -> tuple[Float[Tensor, "texts length width"], Bool[Tensor, "texts length"]]:
        """For late interaction: each token's vector, of length 1, and False where it is padding."""
        rows, found = self.rows(texts), dict[int, Tensor]()
        for indices, states, real in self._states(rows):
            found |= dict(zip(indices, F.normalize(states, dim=-1) * real[..., None], strict=True))
        kept = [found[index][: len(row.ids)] for index, row in enumerate(rows)]
        vectors = nn.utils.rnn.pad_sequence(kept, batch_first=True)
        return vectors, vectors.any(dim=-1)

    def truncated(self, texts: Sequence[str]) -> int:
        """How many of the `texts` lose their end to the limit on length."""
        return sum(row.cut for row in self.rows(texts))

    def faster(self) -> Self:
        """A copy whose `embed` multiplies in 16 bits, or in int8 on a CPU that has no bf16."""
        copy, device = deepcopy(self), device_of(self)
        copy.precision = find_precision(device)
        if copy.precision == torch.float32 and device.type == "cpu":
            try:
                _round_to_int8(copy.body)
            except (AttributeError, RuntimeError):
                log.info("This torch has no int8 for this processor, so float32 is used.")
                return self
            copy.precision = torch.int8
        return copy

    def _vectors(self, rows: Sequence[Row]) -> Tensor:
        order, pooled = [], [torch.zeros(0, self.dimensions, device=device_of(self))]
        for indices, states, real in self._states(rows):
            order += indices
            vectors = torch.cat([POOLINGS[name](states, real) for name in self.spec.pooling], dim=1)
            vectors = F.normalize(vectors, dim=1) if self.spec.normalise else vectors
            pooled.append(vectors[:, : self.dimensions])
        return torch.cat(pooled)[sorted(range(len(order)), key=order.__getitem__)]

    def _states(self, rows: Sequence[Row]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
        """Texts of like length are read together, so that little is spent on padding."""
        device = device_of(self)
        positions = POSITIONS_ON_A_CPU if device.type == "cpu" else POSITIONS_ON_A_GPU
        for indices in batches_by_length([(1, len(row.ids)) for row in rows], positions):
            some, padding = [rows[index].ids for index in indices], [self.tokenizer.pad_id]
            longest = len(some[0])
            ids = torch.tensor([row + padding * (longest - len(row)) for row in some])
            real = send(torch.arange(longest) < torch.tensor([[len(row)] for row in some]), device)
            states = self.body(send(ids, device), attention_mask=real.long()).last_hidden_state
            yield indices, states.float(), real


def _round_to_int8(body: nn.Module) -> None:
    """A feed-forward network's last layer is left: a few of its inputs dwarf all the others."""
    layers = [name for name, it in body.named_modules() if isinstance(it, nn.Linear)]
    with warnings.catch_warnings(action="ignore"):  # torch is moving this to another package
        by_row = torch.ao.quantization.per_channel_dynamic_qconfig
        chosen = {name: by_row for name in layers if not name.endswith("down")}
        torch.ao.quantization.quantize_dynamic(body, chosen, inplace=True)
