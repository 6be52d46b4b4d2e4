"""MINIBERT_PROFILE sizes the notebooks: quick (seconds), laptop (the default) or gpu."""

import os
from typing import TypeVar

from minibert.errors import MinibertError

PROFILES = ("quick", "laptop", "gpu")
T = TypeVar("T")


def profile() -> str:
    """The name of the profile in use. Raises MinibertError if MINIBERT_PROFILE names none."""
    name = os.environ.get("MINIBERT_PROFILE", "").strip().lower() or "laptop"
    if name not in PROFILES:
        raise MinibertError(f"MINIBERT_PROFILE is {name!r}. Set it to {' or '.join(PROFILES)}.")
    return name


def sized(*, quick: T, laptop: T, gpu: T | None = None) -> T:
    """`quick`, `laptop` or `gpu`, by the profile in use. `gpu` is as `laptop` unless given."""
    return {"quick": quick, "laptop": laptop, "gpu": laptop if gpu is None else gpu}[profile()]
