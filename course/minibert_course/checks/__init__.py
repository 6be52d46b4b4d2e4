"""The assignments' checks. An exercise's id is its unit's number and its top-level name.

A class keeps a copy of this folder beside each assignment, and the notebook then uses that copy.
"""

import inspect
import os
import pkgutil
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from minibert import MinibertError

from .exercise import EXERCISES, Exercise, names_replaced
from .trial import CheckFailed

VISIBLE_SEED = 0
HELD_BACK_ROUNDS = 2

for module in pkgutil.iter_modules(__path__):  # each registers its exercises
    import_module(f".{module.name}", __name__)


def check(exercise_id: str, answer: Any) -> None:
    """Raise CheckFailed, naming the mistake, unless `answer` solves `exercise_id`."""
    _find(exercise_id).examine(answer, seed=VISIBLE_SEED)
    print(f"Passed: {_find(exercise_id).name}")


def check_held_back(exercise_id: str, answer: Any, *, reference: Any = None) -> None:
    """As `check`, on shapes and cases from the class's private seed, and beside `reference`.

    It prints nothing if `answer` solves `exercise_id`.
    """
    private = int(os.environ.get("MINIBERT_CLASS_SEED", 0))
    for round_number in range(1, HELD_BACK_ROUNDS + 1):
        seed = private + round_number
        _find(exercise_id).examine(answer, seed=seed, held_back=True, reference=reference)


def passes(exercise_id: str, answer: Any) -> bool:
    """Whether `answer` passes the visible check of `exercise_id`."""
    try:
        _find(exercise_id).examine(answer, seed=VISIBLE_SEED)
    except CheckFailed:
        return False
    return True


def being_graded() -> bool:
    return "NBGRADER_EXECUTION" in os.environ


def try_out(run: Callable[[], object], *, uses: Iterable[str]) -> None:
    """Call `run`, which puts the answers to the exercises in `uses` to work. Grading skips it.

    An unfinished standard part is replaced by the course's, so that a mistake costs only once.
    """
    if being_graded():
        return
    namespace = inspect.unwrap(run).__globals__
    unfinished = [_find(i) for i in uses if not passes(i, namespace.get(_find(i).name))]
    if waiting := [exercise.name for exercise in unfinished if exercise.working is None]:
        print(f"This runs once these pass their checks: {', '.join(waiting)}.")
        return
    if unfinished:
        names = ", ".join(exercise.name for exercise in unfinished)
        print(f"Using the course's own versions of these, until yours pass: {names}.")
    with names_replaced(namespace, {exercise.name: exercise.working for exercise in unfinished}):
        run()


def _find(exercise_id: str) -> Exercise:
    if exercise_id not in EXERCISES:
        raise MinibertError(
            f"There is no exercise {exercise_id!r}. Is the notebook newer than minibert?"
        )
    return EXERCISES[exercise_id]
