"""CANINE with one part changed, for lesson 13's sweeps."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from minibert.attention import padding_mask
from minibert.canine import PRIMES, Canine, Convolution, repeat
from minibert.characters import CharacterTokenizer
from minibert.config import CanineConfig
from minibert.encoder import ModelOutput, initialise, layer_groups
from minibert.tokenizer import Piece
from minibert.training.head_start import position_waves

LONGEST_NGRAM = 4
LARGE_PRIME, MIXER = 2**31 - 1, 1_000_003


class DeepAlone(Canine):
    """The characters' own vectors are left out of the way up."""

    def __init__(self, config: CanineConfig) -> None:
        super().__init__(config)
        self.up = Convolution(config, config.width, config.window, 1)

    def join(self, characters: Tensor, context: Tensor) -> Tensor:
        return context


class Added(DeepAlone):
    """A residual connection in place of the concatenation."""

    def join(self, characters: Tensor, context: Tensor) -> Tensor:
        return characters + context


class Residuals(DeepAlone):
    """Table 4's last row: the convolution reads the deep vectors alone, and both kinds skip it."""

    def upsample(self, characters: Tensor, deep: Tensor, past_end: Tensor | None = None) -> Tensor:
        context = repeat(deep, stride=self.config.stride, length=characters.size(1))
        if past_end is not None:
            context = context.masked_fill(past_end[..., None], 0)
        margins = (0, 0, (self.config.window - 1) // 2, self.config.window // 2)
        return self.up.norm(self.up.windows(F.pad(context, margins)) + characters + context)


class WithNgrams(Canine):
    """Section 3.1: a character's embedding gains those of the n-grams that begin with it.

    Departure: the hash is our own, whose tables collide independently.
    """

    def __init__(self, config: CanineConfig) -> None:
        super().__init__(config)
        shape = (LONGEST_NGRAM - 1, config.hashes, config.buckets, config.width // config.hashes)
        self.ngrams = nn.Embedding(math.prod(shape[:-1]), shape[-1]).apply(initialise)
        # As in the characters' tables, the first dimensions begin free for the position.
        dimension = torch.arange(config.width).view(config.hashes, 1, -1)
        reserved = dimension < position_waves(config).size(1)
        self.ngrams.weight.detach().view(shape).masked_fill_(reserved, 0)

    def ngram_embeddings(self, input_ids: Tensor) -> Tensor:
        hashes, buckets = self.config.hashes, self.config.buckets
        multipliers = MIXER * input_ids.new_tensor(PRIMES[:hashes])
        keys, rows = input_ids[..., None], []
        for order in range(LONGEST_NGRAM - 1):
            following = F.pad(keys[:, 1:], (0, 0, 0, 1))  # the shorter n-gram, one place on
            keys = (following + input_ids[..., None]) * multipliers % LARGE_PRIME
            keys = keys.square() % LARGE_PRIME  # or anagrams would be apt to collide
            tables = order * hashes + torch.arange(hashes, device=keys.device)
            rows.append(tables * buckets + keys % buckets)
        return self.ngrams(torch.stack(rows)).sum(dim=0).flatten(-2)

    def forward(self, input_ids: Tensor, **inputs: Any) -> ModelOutput:
        # Only the encoder gets them. In the character head they would give later answers away.
        with self.embeddings.token.register_forward_hook(
            lambda _, ids, embedded: embedded + self.ngram_embeddings(*ids)
        ):
            return super().forward(input_ids, **inputs)


class _Unread(nn.Module):
    def read(self, x: Tensor, real: Tensor) -> Tensor:
        return x


class NoLocalLayer(Canine):
    def __init__(self, config: CanineConfig) -> None:
        super().__init__(config)
        self.add_module("local", _Unread())


class ByteEncoder(Canine):
    """In ByT5's style: every layer reads every byte. With one hash, each has a row of its own."""

    def __init__(self, config: CanineConfig) -> None:
        super().__init__(config)
        del self.local, self.down, self.up, self.last

    def forward(self, input_ids: Tensor, **inputs: Any) -> ModelOutput:
        x = self.embeddings(input_ids, inputs.get("token_type_ids", torch.zeros_like(input_ids)))
        return self.encoder(x, mask=padding_mask(inputs["attention_mask"]))

    def layer_groups(self) -> list[list[Tensor]]:
        return layer_groups(self, self.embeddings, *self.encoder.blocks)


class ByteTokenizer(CharacterTokenizer):
    """Enough for pre-training and fine-tuning: a position is a byte of UTF-8."""

    def encode(self, text: str) -> list[int]:
        return [*text.encode()]

    def pieces(self, text: str) -> list[Piece]:
        return [Piece(byte, at, at + 1) for at, each in enumerate(text) for byte in each.encode()]


BACKBONES = {
    "canine": Canine,
    "add": Added,
    "neither": DeepAlone,
    "residuals": Residuals,
    "n-grams": WithNgrams,
    "no local layer": NoLocalLayer,
    "bytes": ByteEncoder,
}
