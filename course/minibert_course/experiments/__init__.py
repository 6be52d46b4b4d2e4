"""The experiments that lessons run or show, by name."""

from minibert.errors import MinibertError
from minibert_course.experiments import pretraining_recipe, transformer_parts
from minibert_course.experiments.runner import Experiment

RECORDED = {e.name: e for e in (transformer_parts.EXPERIMENT, pretraining_recipe.EXPERIMENT)}


def sweep(name: str) -> Experiment:
    """An experiment too long for a lesson, whose results were recorded ahead of time."""
    if name not in RECORDED:
        raise MinibertError(f"There is no sweep {name!r}. Choose from {', '.join(RECORDED)}.")
    return RECORDED[name]
