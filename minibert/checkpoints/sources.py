"""From a model's name to a folder on this computer: a course checkpoint, a path, or the Hub."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from minibert.errors import MinibertError, UnavailableError
from minibert.utils.folders import cache_folder, enclosing_workspace

PRETRAINED = Path(__file__).parents[1] / "pretrained"
MIRRORED_MODELS = "models"
WEIGHTS, CODE = "model.safetensors", "model.py"
INDEX = f"{WEIGHTS}.index.json"  # of weights that are split over several files
OLDER_TOKENIZER_FILES = (
    "tokenizer_config.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
)


def course_checkpoints() -> list[str]:
    return sorted(path.parent.name for path in PRETRAINED.glob("*/config.json"))


def locate(name: str | Path, *, weights: bool = True) -> Path:
    """The folder that holds the model. With `weights=False` only its config is downloaded.

    The name of a course checkpoint always means that checkpoint; ./bert-small means a folder.
    """
    if name in course_checkpoints():
        return PRETRAINED / name
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if (root := enclosing_workspace()) and path.parent != Path() and (root / path).is_dir():
        return root / path  # models/my-bert, from a lesson's folder
    if path.is_file():
        raise MinibertError(f"{name} is a file. Give the folder that holds the model's files.")
    is_hub_name = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name, re.ASCII)
    is_local = path.parent != Path() and any(
        (it / path.parent).is_dir() for it in (Path(), root or Path())
    )
    if not is_hub_name or is_local:
        raise MinibertError(f"There is no folder {name}. {_choices()}")
    return mirrored(str(name)) or _download(str(name), weights=weights)


def optional_files(name: str | Path) -> Callable[[str], Path | None]:
    """A function that finds a file that only some models have, and downloads it if need be."""
    from huggingface_hub import errors, hf_hub_download

    folder = locate(name, weights=False)
    on_hub = folder.parent.name == "snapshots" and not Path(name).is_dir()
    offline = on_hub and not _hub_answers(str(name))

    def find(file: str) -> Path | None:
        if on_hub and not (folder / file).is_file():
            with suppress(errors.EntryNotFoundError, errors.HfHubHTTPError):
                hf_hub_download(str(name), file, revision=folder.name, local_files_only=offline)
        return folder / file if (folder / file).is_file() else None

    return find


def shards(index: Path) -> list[str]:
    """The files that an index names. They lie beside it, whatever it says."""
    return sorted({Path(it).name for it in json.loads(index.read_bytes())["weight_map"].values()})


def mirrored(name: str) -> Path | None:
    """A copy of a Hub model: in the folder that a lab shares, or where set-up puts the encoder."""
    roots = [os.environ.get("MINIBERT_DATA_MIRROR"), cache_folder() if "/" in name else None]
    return next(filter(Path.is_dir, (Path(it, MIRRORED_MODELS, name) for it in roots if it)), None)


def _download(name: str, *, weights: bool) -> Path:
    """File by file, as transformers does: a mirror of the Hub may not list a model's files."""
    from huggingface_hub import errors, hf_hub_download  # slow to import, and seldom needed

    get = partial(hf_hub_download, name, local_files_only=not _hub_answers(name))

    def offers(file: str, absent: type[Exception] = errors.EntryNotFoundError) -> bool:
        with suppress(absent):  # `load` says what the model lacks
            return bool(get(file))
        return False

    try:
        folder = Path(get("config.json")).parent
        if weights:
            for file in () if offers("tokenizer.json") else OLDER_TOKENIZER_FILES:
                offers(file)
            if b'"code"' in (folder / "config.json").read_bytes():
                offers(CODE)
            # The weights come last, so that they mark a whole copy.
            absent = errors.RemoteEntryNotFoundError
            is_split = (folder / INDEX).exists() or not offers(WEIGHTS, absent)
            for file in shards(folder / INDEX) if is_split and offers(INDEX) else ():
                get(file)
        return folder
    except Exception as error:  # the client's errors share no base class with its HTTP library's
        raise UnavailableError(
            f"There is no folder {name}, and it could not be downloaded from the Hugging Face "
            f"Hub. Check the name and the network. {_choices()}"
        ) from error


def _hub_answers(name: str) -> bool:
    """One try. With no network, a download would retry for half a minute, and print warnings."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"))
    except Exception as error:
        return isinstance(error, errors.HfHubHTTPError)  # a refusal is an answer too
    return True


def _choices() -> str:
    return (
        f"A model is a course checkpoint ({', '.join(course_checkpoints())}), a folder, "
        "or a Hub name such as google-bert/bert-base-uncased."
    )
