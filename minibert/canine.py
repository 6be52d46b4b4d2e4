"""CANINE (Clark et al. 2022): a BERT that reads characters, and has no vocabulary.

    characters → hash embeddings → local layer ─┬→ downsample → deep stack → repeat ─┐
                                                └────────────── concatenate ←────────┘
                                                                     └→ convolution → last layer

For a text alone it computes what transformers' class does, so that canine-c's weights work. There
padding changes the result, and here it does not.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from minibert.attention import causal_mask, padding_mask
from minibert.bert import BertEmbeddings, MlmHead
from minibert.config import CanineConfig, CanineSConfig
from minibert.encoder import ACTIVATIONS, Block, Encoder, ModelOutput, initialise, layer_groups
from minibert.errors import missing_head

__all__ = ["hash_buckets", "repeat"]

PRIMES = (31, 43, 59, 61, 73, 97, 103, 113, 137, 149, 157, 173, 181, 193, 211, 223)


def hash_buckets(
    code_points: Int[Tensor, "*positions"], *, hashes: int = 8, buckets: int = 16384
) -> Int[Tensor, "*positions hashes"]:
    """The row that each of `code_points` takes in each of `hashes` tables of `buckets` rows.

    Code points that are `buckets` apart collide in all the tables, as in the authors' code.
    """
    return torch.stack([(code_points + 1) * prime % buckets for prime in PRIMES[:hashes]], dim=-1)


class HashEmbedding(nn.Module):
    """A vector for any code point: narrow slices from several tables, end to end (section 3.1)."""

    def __init__(self, config: CanineConfig) -> None:
        super().__init__()
        self.hashes, self.buckets = config.hashes, config.buckets
        self.tables = nn.Embedding(config.hashes * config.buckets, config.width // config.hashes)

    def forward(self, code_points: Int[Tensor, "*positions"]) -> Float[Tensor, "*positions width"]:
        rows = hash_buckets(code_points, hashes=self.hashes, buckets=self.buckets)
        table_starts = self.buckets * torch.arange(self.hashes, device=rows.device)
        return self.tables(table_starts + rows).flatten(-2)


class LocalLayer(Block):
    """A block that reads the text in separate stretches, so that its cost is linear in length."""

    def __init__(self, config: CanineConfig) -> None:
        super().__init__(config)
        self.stretch = config.local_length

    def read(
        self, x: Float[Tensor, "batch length width"], real: Tensor
    ) -> Float[Tensor, "batch length width"]:
        stretches = zip(x.split(self.stretch, dim=1), real.split(self.stretch, dim=1), strict=True)
        return torch.cat([self(part, mask=padding_mask(seen)) for part, seen in stretches], dim=1)


class Convolution(nn.Module):
    """One linear layer over each window of positions, and the norm that follows it."""

    def __init__(self, config: CanineConfig, inputs: int, window: int, stride: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, config.width, window, stride)
        self.activation = ACTIVATIONS[config.activation]
        self.norm = nn.LayerNorm(config.width, eps=config.norm_eps)

    def windows(
        self, x: Float[Tensor, "batch length inputs"]
    ) -> Float[Tensor, "batch windows width"]:
        return self.activation(self.conv(x.mT).mT)


def repeat(
    deep: Float[Tensor, "batch short width"], *, stride: int, length: int
) -> Float[Tensor, "batch length width"]:
    """Give each of `length` characters the vector in `deep` of its window of `stride`.

    The last vector also serves all the characters that follow it.
    """
    window = torch.arange(length, device=deep.device) // stride
    return deep[:, (1 + window).clamp(max=deep.size(1) - 1)]  # position 0 is [CLS]


class CharacterHead(nn.Module):
    """Names hidden characters one by one, each time knowing the earlier answers (section 3.2.1).

    Departures: a state and a character's embedding are added, where the paper concatenates and
    projects them, and the output weights are the hash embeddings.
    """

    def __init__(self, config: CanineConfig) -> None:
        super().__init__()
        self.block = Block(config)

    def forward(
        self,
        questions: Float[Tensor, "batch asked width"],
        answers: Float[Tensor, "batch asked width"],
    ) -> Float[Tensor, "batch asked width"]:
        """Question k attends to itself and to the answers before k, and never to answer k."""
        count = questions.size(1)
        itself = torch.eye(count, dtype=torch.bool, device=questions.device)
        earlier = causal_mask(count, device=questions.device) & ~itself
        mask = torch.cat([itself, earlier], dim=1).repeat(2, 1)  # the answers' rows are not used
        return self.block(torch.cat([questions, answers], dim=1), mask=mask)[:, :count]


class Canine(nn.Module):
    """Calling it gives `hidden_states` as in transformers, of two lengths. `config` has its sizes.

    The embeddings and the local layer have a vector for each character. The downsampled text and
    the deep layers have one for every `stride`. The upsampled text and the last layer have one for
    each character again. `attentions` are those of the deep layers alone.
    """

    def __init__(self, config: CanineConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = BertEmbeddings(config, token=HashEmbedding(config))
        self.local = LocalLayer(config)
        self.down = Convolution(config, config.width, config.stride, config.stride)
        self.encoder = Encoder(config)
        self.up = Convolution(config, 2 * config.width, config.window, 1)
        self.dropout = nn.Dropout(config.dropout)
        self.last = Block(config)
        self.pooler: nn.Linear | None = nn.Linear(config.width, config.width)
        subwords = config.vocab_size if isinstance(config, CanineSConfig) else None
        self.mlm_head: MlmHead | None = MlmHead(config, targets=subwords or config.buckets)
        self.character_head = None if subwords else CharacterHead(config)
        self.subwords = nn.Embedding(subwords, config.width) if subwords else None
        self.apply(initialise)

    def forward(
        self,
        input_ids: Int[Tensor, "batch length"],
        *,
        attention_mask: Tensor | None = None,
        token_type_ids: Int[Tensor, "batch length"] | None = None,
        output_attentions: bool = False,
        deep_only: bool = False,
        keep_padding: bool = False,
    ) -> ModelOutput:
        """`input_ids` are code points. A row gives what it would alone, without its padding.

        `deep_only` gives the deep stack's states alone. Its [CLS] is all that a classifier needs.
        `keep_padding` lets the convolutions read it, so that no window of the text is dropped.
        """
        length = input_ids.size(1)
        real = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        segments = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        if (lacking := self.config.stride - length) > 0:  # it takes one whole window
            input_ids, real, segments = (
                F.pad(x, (0, lacking)) for x in (input_ids, real, segments)
            )

        places = torch.arange(1, input_ids.size(1) + 1, device=input_ids.device)
        ends = (places * (torch.ones_like(real) if keep_padding else real)).amax(1, keepdim=True)
        windows = (ends // self.config.stride).clamp(min=1)  # that each row would have alone

        embedded = self.embeddings(input_ids, segments)
        characters = self.local.read(embedded, real)
        short, short_real = self.downsample(characters, real)
        mask = padding_mask(short_real * (places[: short.size(1)] <= windows))
        deep = self.encoder(short, mask=mask, output_attentions=output_attentions)
        if deep_only:
            return deep
        own = places[: short.size(1)].minimum(windows) - 1  # a row's last window fills its tail
        filled = deep.last_hidden_state.take_along_dim(own.long()[..., None], dim=1)
        upsampled = self.upsample(characters, filled, past_end=places > ends)
        top = self.last(upsampled, mask=padding_mask(real))
        states = (embedded, characters, *deep.hidden_states, upsampled, top)
        return replace(deep, hidden_states=tuple(state[:, :length] for state in states))

    def downsample(
        self, characters: Float[Tensor, "batch length width"], real: Tensor
    ) -> tuple[Float[Tensor, "batch short width"], Tensor]:
        """One vector for each window. [CLS] goes in front, and the last window is dropped."""
        windows = self.down.windows(characters)
        short = self.down.norm(torch.cat([characters[:, :1], windows[:, :-1]], dim=1))
        return short, real.unfold(1, self.config.stride, self.config.stride).amax(dim=-1)

    def upsample(
        self,
        characters: Float[Tensor, "batch length width"],
        deep: Float[Tensor, "batch short width"],
        past_end: Tensor | None = None,
    ) -> Float[Tensor, "batch length width"]:
        context = repeat(deep, stride=self.config.stride, length=characters.size(1))
        margins = (0, 0, (self.config.window - 1) // 2, self.config.window // 2)
        joined = self.join(characters, context)
        if past_end is not None:  # zeros, as beyond the end of a row alone
            joined = joined.masked_fill(past_end[..., None], 0)
        return self.dropout(self.up.norm(self.up.windows(F.pad(joined, margins))))

    def join(self, characters: Tensor, context: Tensor) -> Tensor:
        """Side by side, and not added: the convolution learns how much to take from each."""
        return torch.cat([characters, context], dim=-1)

    def character_logits(
        self,
        states: Float[Tensor, "batch asked width"],
        hidden: Float[Tensor, "batch asked width"],
        revealed: Float[Tensor, "batch asked width"],
    ) -> Float[Tensor, "batch asked buckets"]:
        """CANINE-C. `hidden` and `revealed` embed the asked places with and without the mask."""
        if self.mlm_head is None or self.character_head is None:
            raise missing_head("character", "canine-small")
        every_bucket = torch.arange(self.config.buckets, device=states.device)
        answered = self.character_head(states + hidden, states + revealed)
        return self.mlm_head(answered, self.embeddings.token(every_bucket))

    def subword_logits(
        self, states: Float[Tensor, "*positions width"]
    ) -> Float[Tensor, "*positions subwords"]:
        """CANINE-S. Only this head knows the subwords, and fine-tuning has no use for it."""
        if self.mlm_head is None or self.subwords is None:
            raise missing_head("subword", "one trained with --arch canine-s")
        return self.mlm_head(states, self.subwords.weight)

    def layer_groups(self) -> list[list[Tensor]]:
        """From the bottom up: embeddings, the way down, each block, the way up, the heads."""
        into_deep = nn.ModuleList([self.local, self.down])
        out_of_deep = nn.ModuleList([self.up, self.last])
        return layer_groups(self, self.embeddings, into_deep, *self.encoder.blocks, out_of_deep)
