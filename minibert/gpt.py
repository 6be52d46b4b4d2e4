"""GPT (Radford et al. 2018) and GPT-2 (2019): the Transformer's decoder, less cross-attention."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from minibert.attention import causal_mask, padding_mask
from minibert.config import GptConfig
from minibert.encoder import Encoder, ModelOutput, initialise, layer_groups, positions_of
from minibert.errors import MinibertError


class GptEmbeddings(nn.Module):
    """The sum of two learned vectors: which token, and where."""

    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        self.token = nn.Embedding(config.vocab_size, config.width)
        self.position = nn.Embedding(config.max_length, config.width)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, input_ids: Int[Tensor, "batch length"]
    ) -> Float[Tensor, "batch length width"]:
        positions = positions_of(input_ids, self.position.num_embeddings)
        return self.dropout(self.token(input_ids) + self.position(positions))


class Gpt(nn.Module):
    """Calling it gives hidden states; `token_logits` turns each into a guess at the next token.

    `config` has its sizes. An input longer than `config.max_length` raises MinibertError.
    """

    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        self.config = config
        self.embeddings = GptEmbeddings(config)
        self.encoder = Encoder(config)
        self.apply(initialise)
        if config.pre_norm:  # GPT-2, section 2.3: keep the sum of many residual branches small
            for name, parameter in self.named_parameters():
                if name.endswith(("attention.out.weight", "feed_forward.down.weight")):
                    nn.init.normal_(parameter, std=0.02 / math.sqrt(2 * config.layers))

    def forward(
        self,
        input_ids: Int[Tensor, "batch length"],
        *,
        attention_mask: Tensor | None = None,
        output_attentions: bool = False,
    ) -> ModelOutput:
        """`attention_mask` is 1 at real tokens and 0 at padding."""
        x = self.embeddings(input_ids)
        mask = causal_mask(x.size(1), device=x.device)
        if attention_mask is not None:
            mask = mask & padding_mask(attention_mask)
        return self.encoder(x, mask=mask, output_attentions=output_attentions)

    def token_logits(
        self, states: Float[Tensor, "*positions width"]
    ) -> Float[Tensor, "*positions vocab"]:
        """Which token comes next? The output weights are the input embeddings."""
        return F.linear(states, self.embeddings.token.weight)

    def layer_groups(self) -> list[list[Tensor]]:
        """The parameters from the bottom up: embeddings, each block, the final norm if any."""
        return layer_groups(self, self.embeddings, *self.encoder.blocks)

    @torch.no_grad()
    def generate(
        self,
        input_ids: Int[Tensor, "batch length"],
        new_tokens: int,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        generator: torch.Generator | None = None,
    ) -> Int[Tensor, "batch longer"]:
        """The unpadded prompts `input_ids`, each extended by `new_tokens` sampled tokens.

        temperature  divides the logits; 0 always takes the likeliest token
        top_k        sample from only so many of the likeliest
        generator    draws the samples

        Once the text outgrows the model, it reads only the last `max_length` tokens.
        Raises MinibertError for an empty prompt, a negative temperature or a `top_k` below 1.
        """
        if input_ids.size(1) == 0:
            raise MinibertError("The prompt is empty. Give at least one token to continue from.")
        if temperature < 0 or (top_k is not None and top_k < 1):
            raise MinibertError("Give a temperature of 0 or more, and a top_k of 1 or more.")
        for _ in range(new_tokens):
            states = self(input_ids[:, -self.config.max_length :]).last_hidden_state
            logits = self.token_logits(states[:, -1])
            if top_k is not None:
                lowest_kept = logits.topk(min(top_k, logits.size(-1))).values[:, -1:]
                logits = logits.masked_fill(logits < lowest_kept, -math.inf)
            if temperature == 0:
                chosen = logits.argmax(dim=-1, keepdim=True)
            else:
                chosen = (logits / temperature).softmax(dim=-1).multinomial(1, generator=generator)
            input_ids = torch.cat([input_ids, chosen], dim=1)
        return input_ids
