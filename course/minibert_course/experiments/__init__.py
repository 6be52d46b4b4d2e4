"""The experiments that lessons run or show, by name."""

import pkgutil
from dataclasses import replace
from importlib import import_module

from minibert.errors import require_choice
from minibert_course.experiments import sweeps
from minibert_course.experiments.runner import Experiment

# By name, the module that holds each EXPERIMENT: sweeps/unit07_bert_ablations.py, and so on. It is
# imported only when asked for, since some need libraries that would slow every notebook's start.
RECORDED = {it.name.partition("_")[2]: it.name for it in pkgutil.iter_modules(sweeps.__path__)}


def sweep(name: str) -> Experiment:
    """The `Experiment` called `name`: one too long for a lesson, whose results were recorded.

    Raises MinibertError, with the choices, if there is none of that name.
    """
    require_choice("sweep", name, RECORDED)
    return replace(import_module(f"{sweeps.__name__}.{RECORDED[name]}").EXPERIMENT, name=name)
