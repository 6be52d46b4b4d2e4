"""What every check is built from: inputs, a watched call, and comparisons that name the mistake."""

import inspect
import linecache
import math
import numbers
import random
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from types import FrameType
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

# About a thousand roundings in float32, and far below any real mistake.
TOLERANCE = 1e-4
ModuleT = TypeVar("ModuleT", bound=nn.Module)


class CheckFailed(AssertionError):
    """An answer is wrong, and the message says how."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()  # Jupyter shows these in place of a traceback


def require(condition: object, diagnosis: str) -> None:
    if not condition:
        raise CheckFailed(diagnosis)


def close(got: Any, want: Any) -> bool:
    """Equal up to float32's rounding, which grows with the typical size. Integers are exact."""
    exact = not torch.as_tensor(want).is_floating_point()
    exact = exact and not torch.as_tensor(got).is_floating_point()
    got, want = (torch.as_tensor(it, dtype=torch.float64).detach() for it in (got, want))
    if got.shape != want.shape or exact or not want.numel():
        return torch.equal(got, want)
    typical = max(0.1, want.nan_to_num(0, 0, 0).abs().mean().item())
    return torch.allclose(got, want, rtol=TOLERANCE, atol=TOLERANCE * typical)


def same(got: Any, want: Any, *, numbers_agree: Callable[[Any, Any], bool] = close) -> bool:
    """`close`, through lists, tuples and dictionaries, whatever they hold."""
    if isinstance(want, Mapping):
        keys = list(want)
        if not isinstance(got, Mapping) or got.keys() != want.keys():
            return False
        got, want = [got[key] for key in keys], [want[key] for key in keys]
    if isinstance(want, list | tuple):
        listed = isinstance(got, list | tuple) or (isinstance(got, Tensor) and got.dim() > 0)
        pairs = zip(got, want, strict=True) if listed and len(got) == len(want) else None
        return pairs is not None and all(same(*it, numbers_agree=numbers_agree) for it in pairs)
    if isinstance(want, Tensor | numbers.Real):
        return isinstance(got, Tensor | numbers.Real) and numbers_agree(got, want)
    return not isinstance(got, Tensor) and bool(got == want)


@contextmanager
def edge_case(when: str) -> Iterator[None]:
    """Say in which case a diagnosis arose. `when` is like "With a batch of one"."""
    try:
        yield
    except CheckFailed as failure:
        raise CheckFailed(f"{when}: {failure}") from None


def axes_of_one(**sizes: int) -> Iterator[tuple[str, list[int]]]:
    """The sizes with each in turn set to 1, and how to say so in `edge_case`."""
    for axis in sizes:
        yield f"With {axis} = 1", [1 if name == axis else size for name, size in sizes.items()]


def compare(got: Any, want: Any, mistakes: Mapping[str, Any], otherwise: str) -> None:
    """Pass if `got` is `want`. Else give the diagnosis of the known wrong result that it equals."""
    if not close(got, want):
        raise CheckFailed(
            next((why for why, bad in mistakes.items() if close(got, bad)), otherwise)
        )


def expect_tensor(got: Any, what: str, shape: Mapping[str, int], *, kind: str = "float") -> Tensor:
    """Type, shape and finiteness. `kind` is "float", "bool" or "integer"."""
    require(got is not None, f"You return None for {what}. Is a `return` missing?")
    require(
        isinstance(got, Tensor), f"{_upper(what)} should be a tensor, not a {type(got).__name__}."
    )
    found = "bool" if got.dtype == torch.bool else "float" if got.is_floating_point() else "integer"
    require(found == kind, f"{_upper(what)} should hold {kind} values, not {got.dtype}.")
    require(
        tuple(got.shape) == tuple(shape.values()),
        f"{_upper(what)} should have shape ({', '.join(shape)}) = {tuple(shape.values())}, "
        f"not {tuple(got.shape)}.",
    )
    require(got.isfinite().all(), f"There is a NaN or an infinity in {what}.")
    return got


def expect_number(got: Any, what: str) -> float:
    """A finite Python number, or a tensor that holds just one."""
    require(got is not None, f"You return None for {what}. Is a `return` missing?")
    single = isinstance(got, numbers.Real) or (isinstance(got, Tensor) and got.dim() == 0)
    require(single, f"{_upper(what)} should be one number, not {_describe(got)}.")
    value = got.item() if isinstance(got, Tensor) else float(got)
    require(math.isfinite(value), f"{_upper(what)} is NaN or infinite.")
    return value


def expect_tuple(got: Any, *names: str) -> Sequence[Any]:
    wanted = f"Return {len(names)} things, ({', '.join(names)})"
    require(
        isinstance(got, tuple | list) and len(got) == len(names), f"{wanted}, not {_describe(got)}."
    )
    return got


def expect_gradients(got: Tensor, want: Tensor, inputs: Mapping[str, Tensor]) -> None:
    """`got` must depend on each of `inputs` as `want` does."""
    advice = "Avoid .detach(), .data, .item() and torch.tensor(...): autograd cannot follow them."
    require(got.requires_grad, f"The values are right, but no gradient flows back. {advice}")
    direction = torch.randn_like(want)

    def gradients(out: Tensor) -> Sequence[Tensor]:
        return torch.autograd.grad(
            (out * direction).sum(), [*inputs.values()], materialize_grads=True, retain_graph=True
        )

    ours = gradients(want)
    try:
        theirs = gradients(got)
    except RuntimeError:
        raise CheckFailed(
            "The values are right, but backward() fails. Do you change a tensor in place, as += "
            "does, after an earlier step has used it?"
        ) from None
    for name, right, found in zip(inputs, ours, theirs, strict=True):
        require(
            close(found, right), f"The values are right, but {name}'s gradient is not. {advice}"
        )


def shared_weights(theirs: nn.Module, ours: nn.Module) -> dict[str, Tensor]:
    """Give both modules the very same parameters, so that their gradients can be compared."""
    theirs.load_state_dict(ours.state_dict(keep_vars=True), strict=False, assign=True)
    # Not the keys' bias, which the softmax cancels: its gradient is nothing but rounding.
    return {name: it for name, it in ours.named_parameters() if not name.endswith("key.bias")}


class Trial:
    """One run of a check: its random inputs, and its calls to the student's code."""

    def __init__(
        self,
        seed: int,
        namespace: dict[str, Any],
        *,
        refuse: Sequence[Callable[..., Any]],
        held_back: bool,
    ) -> None:
        self.random, self.held_back = random.Random(seed), held_back
        self.namespace = namespace
        unwrapped = [inspect.unwrap(function) for function in refuse]
        self._refused = {id(getattr(f, "__code__", f)): f.__qualname__ for f in unwrapped}

    def sizes(self, count: int, *, least: int = 2) -> list[int]:
        """All different, so that no mix-up of axes can pass by broadcasting."""
        return self.random.sample(range(least, least + count + 2), count)

    def build(self, make: Callable[..., ModuleT], *args: Any, like: nn.Module) -> ModuleT:
        """The student's module. It and `like`, the course's, are given the same random weights."""
        module = self.call(make, *args)
        require(isinstance(module, nn.Module), "Your class should be an nn.Module.")
        with torch.no_grad():
            for parameter in like.parameters():
                parameter.normal_(std=0.4)
        ours, theirs = like.state_dict(), module.state_dict()
        odd = [
            n
            for n in {*ours, *theirs}
            if n not in ours or n not in theirs or ours[n].shape != theirs[n].shape
        ]
        require(
            not odd,
            "Keep the given layers, with their names and sizes, and add none: "
            f"{min(odd, default='')} differs.",
        )
        module.load_state_dict(ours)
        return module

    def call(self, function: Callable[..., Any], *args: Any, hint: str = "") -> Any:
        """Call the student's code. `hint` is added to the message if it raises."""
        try:
            with self._watching() as used:
                result = function(*args)
        except CheckFailed:
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, NotImplementedError) and not error.args:  # torch's say why
                raise CheckFailed(
                    "Not attempted yet. Write your code in place of `raise NotImplementedError()`, "
                    "run that cell, and then run this one again."
                ) from None
            _refuse(used)
            raise CheckFailed(self._crash_report(error, args, hint)) from None
        _refuse(used)
        return result

    @contextmanager
    def untouched(self, **inputs: Any) -> Iterator[None]:
        """The block must leave these tensors and lists as they were."""
        before = {name: _snapshot(value) for name, value in inputs.items()}
        yield
        for name, value in inputs.items():
            require(
                same(value, before[name], numbers_agree=_identical),
                f"You change `{name}` in place, and the caller still needs it. Work on a copy.",
            )

    def agree(self, answer: Callable[..., Any], reference: Callable[..., Any], args: Any) -> None:
        got, want = self.call(answer, *deepcopy(args)), reference(*deepcopy(args))
        require(
            same(got, want),
            "Your answer passes the visible examples, but is wrong on other inputs. "
            "Compare it with each sentence of the docstring.",
        )

    @contextmanager
    def _watching(self) -> Iterator[list[str]]:
        used: list[str] = []

        def watch(frame: FrameType, event: str, builtin: Any) -> None:
            called = builtin if event == "c_call" else frame.f_code
            if id(called) in self._refused:
                used.append(self._refused[id(called)])

        previous = sys.getprofile()
        sys.setprofile(watch)
        try:
            yield used
        finally:
            sys.setprofile(previous)

    def _crash_report(self, error: BaseException, args: Sequence[Any], hint: str) -> str:
        frames = traceback.walk_tb(error.__traceback__)
        theirs = [
            (f.f_code.co_filename, line) for f, line in frames if f.f_globals is self.namespace
        ]
        source = linecache.getline(*theirs[-1]).strip() if theirs else ""
        parts = [
            f"Your code raised {type(error).__name__}: {error}",
            f"at the line: {source}" if source else "",
            f"It was given: {', '.join(map(_describe, args))}.",
            f"In case it helps: {hint}" if hint else "",
        ]
        return "\n".join(part for part in parts if part)


def _snapshot(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_snapshot(item) for item in value]
    return value.detach().clone() if isinstance(value, Tensor) else deepcopy(value)


def _identical(first: Any, second: Any) -> bool:
    if first is second:  # a number in a list, where making tensors would be slow
        return True
    first, second = (torch.as_tensor(it, dtype=torch.float64) for it in (first, second))
    return first.shape == second.shape and first.allclose(second, 0, 0, equal_nan=True)


def _refuse(used: list[str]) -> None:
    if used:
        name = used[0].removesuffix(".forward").lstrip("_")
        raise CheckFailed(f"You call a ready-made {name}. This exercise is to write it yourself.")


def _describe(value: Any) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of shape {tuple(value.shape)}"
    if isinstance(value, set):
        return "a set"
    return repr(value) if isinstance(value, int | float | None) else f"a {type(value).__name__}"


def _upper(text: str) -> str:
    return text[0].upper() + text[1:]
