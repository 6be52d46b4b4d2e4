"""The sizes and choices that define a model.

                layers  width  heads  ffn_width  max_length  norm
Transformer     6 + 6   512    8      2048       any         after each residual sum
GPT             12      768    12     3072       512         after
BERT-base       12      768    12     3072       512         after
GPT-2 (124M)    12      768    12     3072       1024        before each sub-layer
"""

from dataclasses import dataclass
from typing import Literal

from minibert.errors import MinibertError


@dataclass(frozen=True, kw_only=True)
class TransformerConfig:
    """What a stack of Transformer blocks needs. `ffn_width` is four times `width` unless given."""

    layers: int = 2
    width: int = 128
    heads: int = 4
    ffn_width: int | None = None
    activation: Literal["gelu", "gelu_tanh", "relu"] = "gelu"
    pre_norm: bool = False
    norm_eps: float = 1e-12
    # The papers use 0.1. A model that sees its text only a few times learns faster without.
    dropout: float = 0.0

    def __post_init__(self) -> None:
        for name, size in vars(self).items():
            if type(size) is int and size < 1 and name != "dropout":
                raise MinibertError(f"{name} is {size}. Make it at least 1.")
        if self.width % self.heads:
            fitting = [n for n in range(1, 17) if self.width % n == 0]
            raise MinibertError(
                f"A width of {self.width} cannot be divided among {self.heads} heads. "
                f"Make the width a multiple of {self.heads}, or choose heads from {fitting}."
            )


@dataclass(frozen=True, kw_only=True)
class BertConfig(TransformerConfig):
    vocab_size: int
    max_length: int = 128
    segments: int = 2


@dataclass(frozen=True, kw_only=True)
class GptConfig(TransformerConfig):
    """GPT-2's arrangement by default; `pre_norm=False` gives the first GPT."""

    vocab_size: int
    max_length: int = 128
    activation: Literal["gelu", "gelu_tanh", "relu"] = "gelu_tanh"
    pre_norm: bool = True
    norm_eps: float = 1e-5
