"""From a model's name to a folder on this computer: a course checkpoint, a path, or the Hub."""

import re
from pathlib import Path
from typing import Any

from tqdm import tqdm

from minibert.errors import MinibertError, UnavailableError

PRETRAINED = Path(__file__).parent / "pretrained"
WEIGHTS = "model.safetensors"
MODEL_FILES = (
    WEIGHTS,
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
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
    if path.is_file():
        raise MinibertError(f"{name} is a file. Give the folder that holds the model's files.")
    is_hub_name = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name, re.ASCII)
    if not is_hub_name or (path.parent != Path() and path.parent.is_dir()):
        raise MinibertError(f"There is no folder {name}. {_choices()}")
    return _download(str(name), ["config.json", *(MODEL_FILES if weights else ())])


class _NoBar(tqdm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options | {"disable": True})


def _download(name: str, files: list[str]) -> Path:
    import huggingface_hub as hub  # slow to import, and seldom needed

    try:
        slow = WEIGHTS in files and not hub.try_to_load_from_cache(name, WEIGHTS)
        bar = None if slow else _NoBar
        return Path(hub.snapshot_download(name, allow_patterns=files, tqdm_class=bar))
    except Exception as error:  # the client's errors share no base class with its HTTP library's
        raise UnavailableError(
            f"There is no folder {name}, and it could not be downloaded from the Hugging Face "
            f"Hub. Check the name and the network. {_choices()}"
        ) from error


def _choices() -> str:
    return (
        f"A model is a course checkpoint ({', '.join(course_checkpoints())}), a folder, "
        "or a Hub name such as google-bert/bert-base-uncased."
    )
