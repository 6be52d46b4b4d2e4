"""The training loop, and pre-training built on it."""

from minibert.devices import find_device, find_precision
from minibert.training.corpus import Corpus, open_corpus, prepare
from minibert.training.loop import Step, train, trapezoid
from minibert.training.optimizer import parameter_groups
from minibert.training.pretraining import Pretraining

__all__ = [
    "Corpus",
    "Pretraining",
    "Step",
    "find_device",
    "find_precision",
    "open_corpus",
    "parameter_groups",
    "prepare",
    "train",
    "trapezoid",
]
