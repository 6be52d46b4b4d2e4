"""The training loop, and pre-training built on it."""

from minibert.training.head_start import start_at_frequencies, start_heads_local
from minibert.training.loop import Step, parameter_groups, train, trapezoid
from minibert.training.pretraining import Corpus, Pretraining, find_device, prepare

__all__ = [
    "Corpus",
    "Pretraining",
    "Step",
    "find_device",
    "parameter_groups",
    "prepare",
    "start_at_frequencies",
    "start_heads_local",
    "train",
    "trapezoid",
]
