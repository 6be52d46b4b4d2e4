"""From a model's name to a folder on this computer: a course checkpoint, a path, or the Hub."""

import re
from pathlib import Path

from minibert.errors import MinibertError, UnavailableError

PRETRAINED = Path(__file__).parent / "pretrained"
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json", "merges.txt")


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
    return _download(str(name), ["model.safetensors", *TOKENIZER_FILES] if weights else [])


def _download(name: str, files: list[str]) -> Path:
    from huggingface_hub import hf_hub_download  # slow to import, and seldom needed
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    try:
        folder = Path(hf_hub_download(name, "config.json")).parent
        for file in files:
            try:
                hf_hub_download(name, file, revision=folder.name)
            except EntryNotFoundError as error:
                # Models differ in which tokenizer files they have; the loader says what it lacks.
                if isinstance(error, LocalEntryNotFoundError) and file == "model.safetensors":
                    raise
    except Exception as error:  # the client's errors share no base class with its HTTP library's
        unreached = isinstance(error, LocalEntryNotFoundError)
        cause = "could not be reached" if unreached else f"did not give it ({type(error).__name__})"
        raise UnavailableError(
            f"There is no folder {name}, and the Hugging Face Hub {cause}. "
            f"Check the name and the network. {_choices()}"
        ) from error
    return folder


def _choices() -> str:
    return (
        f"A model is a course checkpoint ({', '.join(course_checkpoints())}), a folder, "
        "or a Hub name such as google-bert/bert-base-uncased."
    )
