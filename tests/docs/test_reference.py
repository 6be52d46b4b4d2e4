"""The docstrings are the reference, so each names all that its function or class takes."""

import inspect
import re
from dataclasses import is_dataclass
from importlib import import_module

import pytest

from manual import DOCS

MODULES = re.findall(
    r"^\| `(minibert(?:\.\w+)?)` \|", (DOCS / "library.md").read_text("utf-8"), re.M
)


def docstring(thing):
    """A class's includes its constructor's, and a config's those of the configs that it extends."""
    if not inspect.isclass(thing):
        return thing.__doc__ or ""
    assert thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}("), thing  # generated
    parts = [base for base in thing.__mro__ if is_dataclass(base)] or [thing, thing.__init__]
    commented = re.findall(r"(?m)^ +(\w+): .*  #: ", inspect.getsource(thing))  # autodoc shows them
    return "\n\n".join([*(part.__doc__ or "" for part in parts), *(f"`{n}`" for n in commented)])


def named_in(text):
    """The words in backticks or in a table. In prose alone, "model" or "rate" may be chance."""
    tables = [part for part in inspect.cleandoc(text).split("\n\n") if re.search(r"\w  +\S", part)]
    return set(re.findall(r"\w+", " ".join([*re.findall(r"`([^`]+)`", text), *tables])))


@pytest.mark.parametrize("module", MODULES)
def test_each_public_docstring_names_each_parameter(module):
    public, lacking = import_module(module), {}
    for name in public.__all__:
        if not callable(thing := getattr(public, name)):
            continue
        text = docstring(thing)
        assert text, name
        if inspect.isclass(thing) and issubclass(thing, Exception | dict):
            continue  # their constructors are Python's
        if unnamed := set(inspect.signature(thing).parameters) - named_in(text):
            lacking[name] = unnamed
    assert not lacking


def test_the_modules_are_found():
    assert {"minibert", "minibert.tasks"} < set(MODULES)
