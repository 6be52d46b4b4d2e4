"""Finding BERT's parts by their names, in our class or in a user's own."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from minibert.architectures import architecture_of
from minibert.config import is_bert


@dataclass(frozen=True)
class AttentionLayer:
    """A module with the linear layers `out`, and either `qkv` or `query`, `key` and `value`."""

    projections: list[nn.Linear]
    out: nn.Linear
    heads: int

    def weights(self) -> list[Tensor]:
        """Views of the queries', keys' and values' weights: (heads, head_width, width) each."""
        return self._by_head([projection.weight for projection in self.projections])

    def biases(self) -> list[Tensor]:
        """Likewise, (heads, head_width) each. The list is empty if there are none."""
        return self._by_head([p.bias for p in self.projections if p.bias is not None])

    def _by_head(self, parameters: list[Any]) -> list[Tensor]:
        parts = [part for p in parameters for part in p.detach().chunk(3 // len(self.projections))]
        return [part.unflatten(0, (self.heads, -1)) for part in parts]


def attention_layers(model: Any) -> list[AttentionLayer]:
    """Those of `model` that have BERT's shapes, in the order in which they were made."""
    width, found = model.config.width, []
    for module in model.modules():
        names = ["qkv"] if hasattr(module, "qkv") else ["query", "key", "value"]
        layers: list[Any] = [getattr(module, name, None) for name in (*names, "out")]
        shapes = [layer.weight.shape if isinstance(layer, nn.Linear) else None for layer in layers]
        if shapes == [(3 * width // len(names), width)] * len(names) + [(width, width)]:
            found.append(AttentionLayer(layers[:-1], layers[-1], model.config.heads))
    return found


def takes_head_start(model: Any) -> bool:
    """A CANINE does, and a BERT unless its user's code has changed the embeddings."""
    return _has_bert_embeddings(model) if is_bert(model) else architecture_of(model.config).masked


def _has_bert_embeddings(model: Any) -> bool:
    """Whether `model.embeddings` has BERT's `token`, `position` and `segment` tables and `norm`."""
    config, parameters = model.config, dict(model.named_parameters())
    shapes = {
        "token": (config.vocab_size, config.width),
        "position": (config.max_length, config.width),
        "segment": (config.segments, config.width),
        "norm": (config.width,),
    }
    return all(
        getattr(parameters.get(f"embeddings.{name}.weight"), "shape", None) == shape
        for name, shape in shapes.items()
    )


def token_table(model: Any) -> Tensor | None:
    """The token embeddings: the first table with a row for each token."""
    tables = (module.weight for module in model.modules() if isinstance(module, nn.Embedding))
    return next((table for table in tables if len(table) == model.config.vocab_size), None)


def layer_groups_of(model: Any) -> list[list[Tensor]]:
    """`model.layer_groups()`, with any parameter that it leaves out in the top group."""
    *lower, _ = model.layer_groups() if hasattr(model, "layer_groups") else [[]]
    groups, seen = [], set[Tensor]()
    for group in (*lower, model.parameters()):
        groups.append([parameter for parameter in group if parameter not in seen])
        seen.update(groups[-1])
    return groups
