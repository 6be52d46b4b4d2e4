"""An exercise, and the conditions under which its answer is run."""

import inspect
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import torch

from .trial import CheckFailed, Trial

Checker = Callable[[Any, Trial], None]
Cases = Callable[[Trial], Iterable[tuple[Any, ...]]]


@dataclass(frozen=True)
class Exercise:
    """`working` is the course's own answer. Standard parts have one; variants never do.

    `refuse` lists functions that would do the student's work. `cases` draws the arguments on
    which a held-back test compares the answer with its reference, or else with `working`.
    """

    id: str
    checker: Checker
    working: Any
    refuse: Sequence[Callable[..., Any]]
    cases: Cases | None

    @property
    def name(self) -> str:
        return self.id.split(".")[1]

    def examine(
        self, answer: Any, *, seed: int, held_back: bool = False, reference: Any = None
    ) -> None:
        if not callable(answer):
            raise CheckFailed(
                f"{self.name} is not a function or class. Run the cell that defines it."
            )
        own = getattr(self.working, "forward", self.working)
        refuse = [*self.refuse, *([own] if own else [])]
        trial = Trial(seed, _namespace_of(answer), refuse=refuse, held_back=held_back)
        with names_replaced(trial.namespace, self._other_working_parts()), _laboratory(seed):
            self.checker(answer, trial)
            assert self.cases or not reference, f"{self.id} draws no cases to compare on"
            if held_back and self.cases and (reference := reference or self.working):
                for arguments in self.cases(trial):
                    trial.agree(answer, reference, arguments)

    def _other_working_parts(self) -> dict[str, Any]:
        unit = self.id.split(".")[0]
        return {
            other.name: other.working
            for other in EXERCISES.values()
            if other.id == f"{unit}.{other.name}" and other is not self and other.working
        }


EXERCISES: dict[str, Exercise] = {}


def exercise(
    exercise_id: str,
    *,
    working: Any = None,
    refuse: Sequence[Callable[..., Any] | str] = (),
    cases: Cases | None = None,
) -> Callable[[Checker], Checker]:
    """Register the decorated function as the check of an exercise.

    A private function in `refuse` is given by name, since a class's copy of this may outlive it.
    """
    functions = []
    for function in refuse:
        with suppress(ImportError, AttributeError):
            functions.append(resolve_name(function) if isinstance(function, str) else function)

    def register(checker: Checker) -> Checker:
        EXERCISES[exercise_id] = Exercise(exercise_id, checker, working, functions, cases)
        return checker

    return register


@contextmanager
def names_replaced(namespace: dict[str, Any], replacements: dict[str, Any]) -> Iterator[None]:
    originals = {name: namespace[name] for name in replacements if name in namespace}
    namespace.update(replacements)
    try:
        yield
    finally:
        for name in replacements:
            del namespace[name]
        namespace.update(originals)


def _namespace_of(answer: Any) -> dict[str, Any]:
    """The notebook's globals, unless the answer is only another name for something of ours."""
    function = inspect.unwrap(getattr(answer, "forward", answer))
    namespace = getattr(function, "__globals__", {})
    return {} if namespace.get("__name__", "").startswith(("minibert", "torch")) else namespace


@contextmanager
def _laboratory(seed: int) -> Iterator[None]:
    """float32, a silent stderr, and the student's own random state left as it was."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with (
            torch.random.fork_rng(devices=[]),
            torch.enable_grad(),
            warnings.catch_warnings(action="ignore"),
            redirect_stderr(io.StringIO()),
        ):
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_default_dtype(dtype)
