"""Loading, saving and exporting. Nothing is unpickled, and no code runs unless it is trusted.

A checkpoint is a folder with config.json, model.safetensors and tokenizer.json. If a user's own
file built the model, it also has that file, as model.py.
"""

import copy
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from minibert.architectures import LOADABLE, Model, architecture_of
from minibert.characters import bytes_alone
from minibert.checkpoints import huggingface
from minibert.checkpoints.code import Code, Origin, origin_of
from minibert.checkpoints.huggingface import Weights
from minibert.checkpoints.rebuilding import (
    as_library_bert,
    differences,
    drop_absent_heads,
    require_rebuildable,
)
from minibert.checkpoints.sources import CODE, INDEX, WEIGHTS, locate, shards
from minibert.checkpoints.tokenizer_files import WORDPIECE_ROLES, read_tokenizer, tokenizer_file
from minibert.checkpoints.trust import note_as_own, require_trusted
from minibert.config import Config, is_bert
from minibert.errors import MinibertError, require_choice
from minibert.gpt import Gpt
from minibert.tokenizer import CLS, END_OF_TEXT, SEP, WORDPIECE_SPECIALS, Tokenizer
from minibert.utils.folders import new_folder, write_file, write_json

PLAIN_FORMAT, FORMAT = 1, 2  # the second has code, which a reader of the first would pass over


def load(name: str | Path, *, trust_code: bool = False) -> tuple[Any, Tokenizer]:
    """A model, in eval mode and float32, and its tokenizer.

    `name` is a course checkpoint such as "bert-small", a folder in our format or transformers',
    or the name of a BERT, RoBERTa, XLM-R, DistilBERT, ModernBERT, GPT-2 or CANINE on the Hugging
    Face Hub. `trust_code` lets the folder's own code run, which your own needs only outside your
    workspace.

    Raises MinibertError if the model cannot be found, is damaged, is of a kind that we lack, or
    has code that is not trusted.
    """
    with reading(name, locate(name, weights=False) / "config.json") as path:
        stored = json.loads(path.read_text(encoding="utf-8"))
        is_ours = "minibert_format" in stored
        config: Any = _our_config(stored) if is_ours else huggingface.config_from(stored)
    folder = locate(name)  # only now, so that an unsupported model is not downloaded
    arch = architecture_of(config)
    if is_ours and stored.get("code"):
        with reading(name, folder / CODE) as path, torch.random.fork_rng(devices=[]):
            code = Code.of(path)
            if not trust_code:
                require_trusted(code, folder)
            model = code.build(config)
    else:
        with torch.device("meta"):  # shapes only: the values come from the file
            model = arch.model(config)
    weights = read_weights(name, folder)
    with reading(name, folder / "config.json"):
        if not is_ours:
            weights = huggingface.weights_from(weights, list(model.state_dict()), config)
        _fill(model, weights)
    if not hasattr(config, "vocab_size"):  # there is no vocabulary to read
        return model.eval(), arch.tokenizer(bytes_alone().backend)
    with reading(name, tokenizer_file(folder)) as path:
        tokenizer = arch.tokenizer(read_tokenizer(path).backend)
        if arch.name in ("roberta", "modernbert") and not tokenizer.has_mask:
            raise MinibertError(
                "It has no tokenizer.json. Open it with transformers and save it again."
            )
        if tokenizer.vocab_size > config.vocab_size:
            raise MinibertError("Its tokenizer is another model's. Copy the whole folder again.")
    return model.eval(), tokenizer


def read_weights(name: str | Path, folder: Path) -> Weights:
    files, weights = [WEIGHTS], Weights()
    if (folder / INDEX).is_file() and not (folder / WEIGHTS).is_file():
        with reading(name, folder / INDEX) as path:
            files = shards(path)
    for file in files:
        with reading(name, folder / file) as path:
            weights |= safetensors.torch.load_file(path)
    return weights


def save(
    model: Any,
    tokenizer: Tokenizer,
    folder: str | Path,
    *,
    half: bool = False,
    code: str | Path | None = None,
) -> None:
    """Write `model` and `tokenizer` into `folder`, as a checkpoint that `load` opens.

    `half` stores 16 bits a weight, not 32. `code` is the Python file whose `build(model.config)`
    makes the model; one that minibert built or loaded from such a file already knows it.

    Raises MinibertError unless the folder is new or empty, and the model would load as itself.
    """
    if code:
        if not is_bert(model):
            raise MinibertError(
                "Keep the BertConfig that `build` was given as the model's `config`."
            )
        model = copy.copy(model)  # shares the weights
        model.minibert_origin = Origin(Code.of(code), model.config)
    require_rebuildable(model)
    with new_folder(Path(folder)) as draft:
        write_checkpoint(model, tokenizer, draft, half=half)
    if code:
        note_as_own(model.minibert_origin.code, Path(folder))


def write_checkpoint(model: Any, tokenizer: Tokenizer, folder: Path, *, half: bool = False) -> None:
    origin, name = origin_of(model), architecture_of(model.config).name
    stored = {"minibert_format": PLAIN_FORMAT, "architecture": name, "config": asdict(model.config)}
    if origin:
        stored |= {"minibert_format": FORMAT, "config": asdict(origin.config), "code": CODE}
        write_file(folder / CODE, origin.code.source.encode())
    _write(folder, stored, model.state_dict(), tokenizer, torch.float16 if half else torch.float32)


def export(model: Any, tokenizer: Tokenizer, folder: str | Path) -> None:
    """Write `model` and `tokenizer` into `folder`, for transformers' Auto classes to open.

    Raises MinibertError unless the folder is new or empty, and the model is a BERT or a GPT for
    which transformers would compute the same.
    """
    model = exportable(model)
    weights = huggingface.weights_to(model.state_dict(), model.config)
    write_export(huggingface.config_to(model.config), weights, tokenizer, Path(folder))


def checksum_of(model: Any, tokenizer: Tokenizer) -> str:
    """By content, since a student's model keeps its name when it is trained again."""
    origin = origin_of(model)
    parts = (model.config, tokenizer.backend.to_str(), origin and origin.code.source)
    digest = hashlib.sha256(ascii(parts).encode())
    for weights in model.state_dict().values():
        digest.update(weights.float().cpu().contiguous().numpy().reshape(-1))
    return digest.hexdigest()


def exportable(model: Any) -> Any:
    """`model` as a class of ours that transformers has too."""
    if is_bert(model):
        return as_library_bert(model)
    if not isinstance(model, Gpt):
        raise MinibertError(
            "Only a BERT or a GPT can be exported. Keep it in our format, with minibert.save."
        )
    with torch.device("meta"):
        if difference := next(differences(model, Gpt(model.config)), None):
            raise MinibertError(f"transformers' GPT would compute something else: {difference}.")
    return model


def write_export(
    config: dict[str, Any], weights: Weights, tokenizer: Tokenizer, folder: Path
) -> None:
    """`config` and `weights` are already under transformers' names."""
    settings: dict[str, Any] = {}
    if tokenizer.is_wordpiece:
        settings |= dict(zip(WORDPIECE_ROLES, WORDPIECE_SPECIALS, strict=True))
        settings |= {"do_lower_case": tokenizer.backend.normalizer.lowercase}
        settings |= {"strip_accents": tokenizer.backend.normalizer.strip_accents}
        settings |= {"tokenize_chinese_chars": tokenizer.backend.normalizer.handle_chinese_chars}
        settings |= {"tokenizer_class": "BertTokenizer"}
        config["pad_token_id"] = tokenizer.pad_id
    elif tokenizer.has_mask:
        own_names = map(tokenizer.own_name, WORDPIECE_SPECIALS)
        settings |= dict(zip(WORDPIECE_ROLES, own_names, strict=True))
        settings |= {"tokenizer_class": "PreTrainedTokenizerFast"}
        config["pad_token_id"] = tokenizer.pad_id
    else:
        settings |= dict.fromkeys(("bos_token", "eos_token", "pad_token"), END_OF_TEXT)
        settings |= {"tokenizer_class": "GPT2Tokenizer"}
        config |= dict.fromkeys(("bos_token_id", "eos_token_id"), tokenizer.pad_id)
    if config["model_type"] == "modernbert":  # its defaults are ids in the published vocabulary
        config |= dict.fromkeys(("bos_token_id", "cls_token_id"), tokenizer.id(CLS))
        config |= dict.fromkeys(("eos_token_id", "sep_token_id"), tokenizer.id(SEP))
    if config["model_type"] != "bert" and tokenizer.has_mask:
        settings["model_input_names"] = ["input_ids", "attention_mask"]
    settings["model_max_length"] = huggingface.config_from(config).max_length
    with new_folder(folder) as draft:
        _write(draft, config, weights, tokenizer, torch.float32)
        write_json(draft / "tokenizer_config.json", settings)


def _write(
    folder: Path, config: dict[str, Any], weights: Weights, tokenizer: Tokenizer, dtype: torch.dtype
) -> None:
    tensors = {name: _copy(weight, dtype) for name, weight in weights.items()}
    content = safetensors.torch.save(tensors, metadata={"format": "pt"})
    write_file(folder / "model.safetensors", content)
    write_file(folder / "tokenizer.json", tokenizer.backend.to_str().encode())
    write_json(folder / "config.json", config)


def _copy(weight: Tensor, dtype: torch.dtype) -> Tensor:
    """A user's buffer of integers or booleans keeps its type."""
    return weight.to("cpu", dtype if weight.is_floating_point() else None, copy=True).contiguous()


@contextmanager
def reading(name: str | Path, path: Path) -> Iterator[Path]:
    """Turn whatever goes wrong with one of a model's files into a message that names it."""
    if not path.is_file():
        remedy = "Give a folder that `minibert pretrain` or transformers wrote."
        if (path.parent / "pytorch_model.bin").exists() and path.suffix == ".safetensors":
            remedy = (
                "Its pytorch_model.bin is a pickle, which can run code, so it is not opened. "
                "If you trust it, convert it with transformers' save_pretrained."
            )
        raise MinibertError(f"Cannot load {name}: it has no {path.name}. {remedy}")
    try:
        yield path
    except MinibertError as error:
        raise MinibertError(f"Cannot load {name}. {error}") from error
    except Exception as error:  # tokenizers raises the bare class
        raise MinibertError(
            f"Cannot load {name}: its {path.name} is cut off or damaged ({error}). "
            "Copy or download the model again."
        ) from error


def _our_config(stored: dict[str, Any]) -> Config:
    if stored["minibert_format"] > FORMAT:
        raise MinibertError("A newer minibert saved it. Upgrade minibert.")
    require_choice("architecture", stored["architecture"], LOADABLE)
    return LOADABLE[stored["architecture"]].config(**stored["config"])


def _fill(model: Model, weights: Weights) -> None:
    drop_absent_heads(model, weights)
    for name, wanted in model.state_dict().items():
        if name not in weights or weights[name].shape != wanted.shape:
            raise MinibertError(
                f"Its weights do not fit its config.json: {name} should be {list(wanted.shape)}. "
                "Copy the whole folder again."
            )
    # Copies, so that the model does not depend on a memory-mapped file that may be moved.
    owned = {name: _copy(weight, torch.float32) for name, weight in weights.items()}
    # Assigning would untie the weights that a user's model shares.
    model.load_state_dict(owned, assign=not origin_of(model))
