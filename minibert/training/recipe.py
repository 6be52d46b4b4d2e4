"""The initialisation and optimizer settings of `minibert pretrain`'s BERT. Not the paper's.

Local heads take a small BERT off its plateau, but nothing then compares two texts, and [CLS] sees
only its neighbours. So three heads start out as a circuit for pairs:

    layer 1, last head       each token looks for itself in the other text, and notes what it found
    layer 2, last two heads  every position, [CLS] too, averages those notes over A, and over B

The hidden state begins as: waves of the position | the segment | the token | that note.
The numbers were chosen on validation text. The result is an ordinary BERT.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from minibert.training.head_start import point_at_neighbour, position_waves
from minibert.training.loop import trapezoid
from minibert.training.parts import AttentionLayer, attention_layers, token_table

MASK_RATE = 0.3
# Shares of the embeddings' variance after their LayerNorm. The tokens have the rest.
POSITION_SHARE, SEGMENT_SHARE = 0.3, 0.06
# The MLM head's gradient adds noise to every dimension of the tokens. So positions and segments
# are stored this much larger, and LayerNorm's gain scales them back.
HEADROOM = 5
# Attention scores for the neighbour, the same token, the other text, and the text to average.
NEIGHBOUR_SCORE, SAME_TOKEN_SCORE, OTHER_TEXT_SCORE, AVERAGED_SCORE = 16, 25, 3, 4
OUTPUT_GAIN = 3  # so that small embeddings can give confident logits
# A linear layer's standard deviation times the root of its inputs, by the end of its name.
SCALES = {"feed_forward.up": 1, "feed_forward.down": 0.5, "mlm_head.dense": 1}
SCALES |= {"pooler": 1, "nsp_head": 0.5}
TOKEN_DECAY, MATRIX_DECAY = 0.4, 0.1

schedule = partial(trapezoid, decay=0.8)


@torch.no_grad()
def start_for_pairs(model: Any) -> None:
    """Initialise a model that has BERT's embeddings. Parts that BERT lacks stay as they are.

    The circuit takes two layers of four heads; a smaller model has local heads alone. Positions,
    segments, the matching head and its note get no gradient from here on, because filling gaps has
    no use for that head and would undo it. A saved or fine-tuned copy trains them all.
    """
    config, layers, waves = model.config, attention_layers(model), position_waves(model.config)
    if not (reserved := waves.size(1)):
        return
    size = _start_embeddings(model.embeddings, waves)
    writers = []  # the feed-forward layers' second halves
    for name, module in model.named_modules():
        for ending, scale in SCALES.items():
            if name.endswith(ending) and isinstance(module, nn.Linear):
                _draw(module, scale)
                if ending == "feed_forward.down":
                    module.weight[: reserved + 1] = 0  # positions and segments pass unchanged
                    writers.append(module)
        if name == "mlm_head.norm" and isinstance(module, nn.LayerNorm):
            module.weight.fill_(OUTPUT_GAIN)

    for layer in layers:
        _draw(layer.out, 0.5)
        layer.out.weight[: reserved + 1] = 0
        queries, keys, values = layer.weights()
        queries.normal_(std=0.02), keys.normal_(std=0.02), values.normal_(std=config.width**-0.5)
        values[..., :reserved] = 0
        for bias in layer.biases():
            bias.zero_()
    has_circuit = len(layers) > 1 and config.heads >= 4 and len(layers[1].biases()) == 3
    in_circuit = [1, 2] if has_circuit else []  # how many heads of each layer
    gain = _gain(NEIGHBOUR_SCORE, size[:reserved], config)
    for index, layer in enumerate(layers):
        for head in range(config.heads - sum(in_circuit[index : index + 1])):
            point_at_neighbour(layer, head, reserved, gain)
    if has_circuit:
        _start_matching(layers[0], reserved, size, config)
        _start_averaging(layers[1], reserved, size, config)
        for writer in writers[:1]:  # nor may the first one write over the note
            writer.weight[-1] = 0
            _hold_last_rows(writer, 1, writer.out_features)


def _start_embeddings(embeddings: Any, waves: Tensor) -> Tensor:
    """Returns the size (root mean square) that each dimension has after the LayerNorm."""
    width, segment = embeddings.token.embedding_dim, waves.size(1)
    counts = torch.tensor([segment, 1, width - segment - 1])
    shares = torch.tensor([POSITION_SHARE, SEGMENT_SHARE, 1 - POSITION_SHARE - SEGMENT_SHARE])
    size = (shares * width / counts).sqrt().repeat_interleave(counts)
    stored = 0.02 * size / size[-1]
    stored[: segment + 1] *= HEADROOM

    embeddings.token.weight.normal_(std=0.02)
    embeddings.token.weight[:, : segment + 1] = embeddings.token.weight[:, -1] = 0
    embeddings.position.weight.zero_().requires_grad_(False)
    embeddings.position.weight[:, :segment] = 2**0.5 * stored[0] * waves
    embeddings.segment.weight.zero_().requires_grad_(False)
    embeddings.segment.weight[:, segment] = stored[segment]
    embeddings.segment.weight[0, segment] *= -1
    embeddings.norm.weight.copy_(size / stored * stored.square().mean().sqrt())
    return size


def _start_matching(layer: AttentionLayer, segment: int, size: Tensor, config: Any) -> None:
    """A token that finds no twin attends to itself, so the segment that it sees tells which."""
    query, key, value = (weights[-1] for weights in layer.weights())
    token = slice(segment + 1, segment + len(query))
    query.zero_(), key.zero_()
    centred = torch.eye(len(query) - 1) - 1 / (len(query) - 1)  # LayerNorm's mean is no part of it
    query[:-1, token] = key[:-1, token] = _gain(SAME_TOKEN_SCORE, size[token], config) * centred
    other = _gain(OTHER_TEXT_SCORE, size[segment], config)
    query[-1, segment], key[-1, segment] = other, -other
    value[-1] = layer.out.weight[-1] = layer.out.weight[:, -1] = 0
    value[-1, segment] = layer.out.weight[-1, -1] = 1
    for projection in layer.projections:
        _hold_last_rows(projection, len(query), config.width)
    _hold_last_rows(layer.out, 1, config.width)


def _hold_last_rows(linear: nn.Linear, rows: int, width: int) -> None:
    """Give no gradient to the last `rows` of every `width` outputs."""

    def without_them(gradient: Tensor) -> Tensor:
        parts = gradient.clone().unflatten(0, (-1, width))
        parts[:, -rows:] = 0
        return parts.flatten(0, 1)

    for parameter in linear.parameters():
        parameter.register_hook(without_them)


def _start_averaging(layer: AttentionLayer, segment: int, size: Tensor, config: Any) -> None:
    (queries, keys, values), query_biases = layer.weights(), layer.biases()[0]
    gain = _gain(AVERAGED_SCORE, size[segment].sqrt(), config)  # only the key reads the segment
    for head, sign in ((-2, -1), (-1, 1)):
        queries[head] /= 2
        keys[head] /= 2
        queries[head, 0] = keys[head, 0] = values[head, 0] = 0
        query_biases[head, 0], keys[head, 0, segment], values[head, 0, -1] = gain, sign * gain, 1
        layer.out.weight[:, head * queries.size(1)] *= 3


def _gain(score: float, sizes: Tensor, config: Any) -> float:
    """By which a query and a key both copy dimensions of these sizes, to get `score` when equal."""
    return float(score * (config.width // config.heads) ** 0.5 / sizes.square().sum()) ** 0.5


def _draw(linear: nn.Linear, scale: float) -> None:
    linear.weight.normal_(std=scale / linear.in_features**0.5)
    if linear.bias is not None:
        linear.bias.zero_()


def recipe_groups(model: Any, rate: float, *, muon: bool = True) -> list[dict[str, Any]]:
    """A BERT `model`'s parameters as `minibert pretrain` groups them, at the peak rate `rate`.

    The result is for `train`, or for an `Optimizer`. With `muon` the linear layers take Muon's
    step. Weight decay is strong on the token embeddings, which would otherwise drift and grow. It
    spares attention's matrices, whose starting values are meant to last.
    """
    spared = {p.weight for one in attention_layers(model) for p in (*one.projections, one.out)}
    kinds: dict[Tensor, tuple[float, bool]] = {}
    for module in model.modules():
        if isinstance(module, nn.Linear):
            if module.weight in spared:
                kinds[module.weight] = 0.0, muon
            elif module.out_features != model.config.vocab_size:  # an output layer keeps to AdamW
                kinds[module.weight] = MATRIX_DECAY, muon
    if (tokens := token_table(model)) is not None:
        kinds[tokens] = TOKEN_DECAY, False
    groups: dict[tuple[float, bool], list[Tensor]] = {}
    for parameter in model.parameters():
        if parameter.requires_grad:
            groups.setdefault(kinds.get(parameter, (0.0, False)), []).append(parameter)
    return [
        {"params": parameters, "lr": rate, "weight_decay": decay, "muon": uses_muon}
        for (decay, uses_muon), parameters in groups.items()
    ]
