"""`minibert doctor`: what this computer has, and what to do about each gap."""

import platform
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from minibert.errors import MinibertError
from minibert_course.common.files import bundled
from minibert_course.common.profiles import profile
from minibert_course.workspace.my_model import my_model

PACKAGES = ("minibert-course", "torch", "transformers", "jupyterlab", "ipywidgets", "nbgrader")
REINSTALL = "Delete the folder .venv and run `python course/start.py` again."


@dataclass(frozen=True)
class Observation:
    """The course runs in spite of a "note", but not of a "problem"."""

    level: Literal["ok", "note", "problem"]
    text: str


def examine() -> Iterator[Observation]:
    yield Observation("ok", f"Python {platform.python_version()} on {platform.system()}")
    for examination in (_packages, _profile, _device, _data, _models):
        try:
            yield from examination()
        except MinibertError as error:
            yield Observation("problem", str(error))
        except (ImportError, OSError) as error:
            yield Observation("problem", f"The installation is damaged ({error}). {REINSTALL}")


def _packages() -> Iterator[Observation]:
    yield Observation("ok", ", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES))
    if bundled() is not None:
        yield Observation(
            "ok", "This is your class's bundle. `minibert add` brings its later releases."
        )


def _profile() -> Iterator[Observation]:
    yield Observation("ok", f"Notebooks run in the {profile()} profile (set by MINIBERT_PROFILE).")


def _device() -> Iterator[Observation]:
    import torch

    from minibert.training import find_device

    card = _nvidia_card()
    try:
        card_works = torch.cuda.is_available() and find_device(name="cuda").type == "cuda"
    except MinibertError:  # torch sees the card, but this build has no code for it
        card_works = False
    if card and not card_works:
        cause = (
            f"this torch is built for CUDA {torch.version.cuda}, which does not suit the card or "
            "its driver. Update the driver from nvidia.com."
            if torch.version.cuda
            else "this torch is a CPU build."
        )
        yield Observation("note", f"torch cannot use your {card}: {cause} {REINSTALL}")
    device = find_device()
    cores = f"the CPU, with {torch.get_num_threads()} thread(s), which is all the course needs"
    yield Observation(
        "ok", f"Training runs on {cores if device.type == 'cpu' else card or device}."
    )


def _nvidia_card() -> str | None:
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    query = [tool, "--query-gpu=name", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, errors="replace", check=False)
    if answer.returncode or not answer.stdout.strip():
        return "NVIDIA card, whose driver does not answer"
    return answer.stdout.splitlines()[0].strip()


def _data() -> Iterator[Observation]:
    from minibert.data.catalogue import catalogue, fetch, places

    absent = []
    for data in catalogue().values():
        if data.wheel:
            fetch(data.name)
        elif not all(any(path.exists() for path in places(data, file)) for file in data.files):
            absent.append(data.name)
    yield Observation("ok", "The default corpus is installed and matches its checksums.")
    if absent:
        yield Observation(
            "note",
            f"Not downloaded: {', '.join(absent)}. A lesson downloads what it needs, or uses a "
            "stand-in with no network. `minibert fetch` gets them all now.",
        )


def _models() -> Iterator[Observation]:
    from huggingface_hub import try_to_load_from_cache

    from minibert.checkpoints.loading import load
    from minibert.checkpoints.sources import WEIGHTS, course_checkpoints, mirrored
    from minibert_course.data import sentence_encoder
    from minibert_course.data.downloads import MODEL_MB

    if not course_checkpoints():
        yield Observation(
            "problem", "The course checkpoints are missing. Download the course again."
        )
    for name in course_checkpoints():
        load(name)
        yield Observation("ok", f"{name} loads.")
    for name, size in MODEL_MB.items():
        if mirrored(name) or isinstance(try_to_load_from_cache(name, WEIGHTS), str):
            yield Observation("ok", f"{name} is downloaded.")
        else:
            yield Observation(
                "note",
                f"{name} ({size} MB) is not downloaded. A lesson downloads it, or uses a course "
                "checkpoint with no network. `minibert fetch` gets it now.",
            )
    if sentence_encoder.folder():
        yield Observation("ok", "The sentence encoder, for logs and questions, is downloaded.")
    else:
        yield Observation("note", sentence_encoder.MISSING)
    if my_model():
        yield Observation("ok", "Your own model is in models/my-bert.")
