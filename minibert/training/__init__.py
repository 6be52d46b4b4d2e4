"""The training loop, and pre-training built on it."""

from minibert.training.loop import Step, parameter_groups, train, trapezoid
from minibert.training.pretraining import Corpus, Pretraining, find_device, prepare

__all__ = [
    "Corpus",
    "Pretraining",
    "Step",
    "find_device",
    "parameter_groups",
    "prepare",
    "train",
    "trapezoid",
]
