"""The training loop, pre-training built on it, and ways to tune without forgetting."""

from minibert.training.corpus import Corpus, open_corpus, prepare
from minibert.training.loop import Step, train, trapezoid
from minibert.training.optimizer import Optimizer, parameter_groups
from minibert.training.pretraining import Pretraining
from minibert.training.recipe import recipe_groups
from minibert.training.transfer import layer_rates, slanted_triangle, unfreeze_top, untrained
from minibert.utils.devices import find_device, find_precision

__all__ = [
    "Corpus",
    "Optimizer",
    "Pretraining",
    "Step",
    "find_device",
    "find_precision",
    "layer_rates",
    "open_corpus",
    "parameter_groups",
    "prepare",
    "recipe_groups",
    "slanted_triangle",
    "train",
    "trapezoid",
    "unfreeze_top",
    "untrained",
]
