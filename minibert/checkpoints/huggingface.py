"""Translation between our names and layouts and those of transformers, in both directions.

CANINE is only read.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from minibert.checkpoints.their_names import (
    ACTIVATIONS,
    CLASSES,
    DROPOUTS,
    FIELDS,
    MODULES,
    PLAIN,
    ROBERTAS,
)
from minibert.config import (
    BertConfig,
    CanineConfig,
    DistilBertConfig,
    GptConfig,
    ModernBertConfig,
    RobertaConfig,
)
from minibert.errors import MinibertError

Config = BertConfig | GptConfig | CanineConfig
Weights = dict[str, Tensor]

CONFIGS: dict[str, Callable[..., Config]] = {
    "bert": BertConfig,
    "roberta": RobertaConfig,
    "xlm-roberta": partial(RobertaConfig, multilingual=True),
    "distilbert": DistilBertConfig,
    "modernbert": ModernBertConfig,
    "canine": CanineConfig,
    "gpt2": partial(GptConfig, pre_norm=True),
    "openai-gpt": partial(GptConfig, pre_norm=False),
}
POSITIONS, SEGMENTS = "embeddings.position.weight", "embeddings.segment.weight"
# RoBERTa gives padding the position of its id, 1, and counts the tokens from the next.
ROBERTA_PAD, ROBERTA_FIRST = 1, 2


def model_type(config: Config) -> str:
    match config:
        case RobertaConfig():
            return "xlm-roberta" if config.multilingual else "roberta"
        case DistilBertConfig():
            return "distilbert"
        case ModernBertConfig():
            return "modernbert"
        case BertConfig():
            return "bert"
        case CanineConfig():
            return "canine"
    return "gpt2" if config.pre_norm else "openai-gpt"


def config_from(theirs: dict[str, Any]) -> Config:
    kind = theirs.get("model_type")
    if kind not in FIELDS:
        raise MinibertError(
            f"Its model type is {kind!r}, and minibert reads only {', '.join(FIELDS)}. "
            "Open it with transformers instead."
        )
    plain = PLAIN | ({"pad_token_id": ROBERTA_PAD} if kind in ROBERTAS else {})
    if kind == "modernbert":
        theirs = _with_first_names(theirs)
        plain |= {"layer_types": None, "rope_type": "default"}
    fields = {ours: theirs[name] for ours, name in FIELDS[kind].items() if name in theirs}
    activations = {name: ours for ours, name in ACTIVATIONS[kind].items()}
    odd = [
        f"{name}={theirs[name]}" for name in plain if theirs.get(name, plain[name]) != plain[name]
    ]
    if "activation" in fields:
        odd += [] if fields["activation"] in activations else [fields["activation"]]
        fields["activation"] = activations.get(fields["activation"])
    if odd:
        raise MinibertError(
            f"It uses {', '.join(odd)}, which minibert lacks. Open it with transformers instead."
        )
    if kind in ROBERTAS:
        fields["max_length"] -= ROBERTA_FIRST
    return CONFIGS[kind](**fields)


def _with_first_names(theirs: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 saves ModernBERT's layers as a list, and its rotary bases in a table."""
    theirs = dict(theirs)
    is_global = [kind == "full_attention" for kind in theirs.get("layer_types") or []]
    every = [*is_global[1:], True].index(True) + 1
    if is_global and is_global == [index % every == 0 for index in range(len(is_global))]:
        theirs |= {"global_attn_every_n_layers": every, "layer_types": None}
    for ours, kind in {"global": "full_attention", "local": "sliding_attention"}.items():
        rope = (theirs.get("rope_parameters") or {}).get(kind) or {}
        if "rope_theta" in rope:
            theirs[f"{ours}_rope_theta"] = rope["rope_theta"]
        if rope.get("rope_type", "default") != "default":
            theirs["rope_type"] = rope["rope_type"]
    return theirs


def config_to(config: Config) -> dict[str, Any]:
    kind = model_type(config)
    ffn_width = config.ffn_width or 4 * config.width
    if (
        config.activation not in ACTIVATIONS[kind]
        or (isinstance(config, BertConfig) and config.pre_norm != (kind == "modernbert"))
        or (isinstance(config, DistilBertConfig) and config.segments != 1)
        or (isinstance(config, DistilBertConfig) and config.norm_eps != 1e-12)
        or (kind == "openai-gpt" and ffn_width != 4 * config.width)
    ):
        raise MinibertError(
            f"transformers' {kind} has no model with this norm, activation and feed-forward "
            "size. Keep it in minibert's format, with minibert.save."
        )
    ours = vars(config) | {
        "ffn_width": ffn_width,
        "activation": ACTIVATIONS[kind][config.activation],
        "max_length": config.max_length + ROBERTA_FIRST * (kind in ROBERTAS),
    }
    return (
        {"model_type": kind, "architectures": [CLASSES[kind]]}
        | {name: ours[field] for field, name in FIELDS[kind].items()}
        | dict.fromkeys(DROPOUTS[kind], config.dropout)
    )


def weights_from(theirs: Weights, our_names: list[str], config: Config) -> Weights:
    """Those of our parameters that their file holds."""
    found = {_plain(name): tensor for name, tensor in theirs.items()}
    weights = {}
    for name in our_names:
        parts, transposed = _their_names(name, config)
        if parts and all(_plain(part) in found for part in parts):
            tensors = [found[_plain(part)] for part in parts]
            tensor = torch.cat(tensors) if len(tensors) > 1 else tensors[0]
            weights[name] = tensor.T if transposed else tensor
    if isinstance(config, RobertaConfig) and POSITIONS in weights:
        weights[POSITIONS] = weights[POSITIONS][ROBERTA_FIRST:]
    if isinstance(config, DistilBertConfig):
        weights[SEGMENTS] = torch.zeros(1, config.width)
    return weights


def weights_to(ours: Weights, config: Config) -> Weights:
    """Less any head for which their class has no place."""
    ours, weights = dict(ours), {}
    if isinstance(config, RobertaConfig):
        ours[POSITIONS] = F.pad(ours[POSITIONS], (0, 0, ROBERTA_FIRST, 0))
    if isinstance(config, DistilBertConfig):  # fine-tuning has moved the one segment's vector
        ours[POSITIONS] = ours[POSITIONS] + ours[SEGMENTS]
    for name, tensor in ours.items():
        parts, transposed = _their_names(name, config)
        for part, piece in zip(parts, tensor.chunk(len(parts) or 1), strict=False):
            weights[part] = piece.T if transposed else piece
    return weights


def _their_names(name: str, config: Config) -> tuple[list[str], bool]:
    """The tensors that make up our parameter `name`, and whether they are stored transposed."""
    match = re.fullmatch(r"(?:(?:encoder\.)?blocks\.(\d+)\.)?(.+)\.(weight|bias)", name)
    assert match
    layer, module, leaf = match.groups()
    if (template := MODULES[model_type(config)].get(module)) is None:
        return [], False  # such as a head for CANINE's characters
    parts: Sequence[Any] = ["query", "key", "value"] if "{part" in template else [""]
    if isinstance(config, CanineConfig) and "{table}" in template:
        parts = range(config.hashes)
    transposed = leaf == "weight" and ".c_" in template  # GPT's Conv1D holds (in, out)
    names = [template.format(layer=layer, part=part, table=part) for part in parts]
    return [f"{name}.{leaf}" for name in names], transposed


def _plain(name: str) -> str:
    """Published files differ in their prefix, and old ones use TensorFlow's gamma and beta.

    RoBERTa's classifier has a pooler of its own.
    """
    name = re.sub(r"^((bert|roberta|distilbert|model|canine)\.)?(transformer\.)?", "", name)
    name = name.replace("classifier.dense.", "pooler.dense.")
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
