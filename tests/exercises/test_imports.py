"""A class keeps its copy of the checks for good, so they may use public names only."""

import ast
import re
from pkgutil import resolve_name

from helpers import ROOT
from minibert_course.autograde.pinned_checks import INSTALLED

SOURCES = {path.name: path.read_text(encoding="utf-8") for path in INSTALLED.glob("*.py")}


def used_in(source):
    """Each name that is imported from our packages, or reached through their modules."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("minibert"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
    yield from re.findall(r"""(?<!["'\w])(?<!from )(?<!import )(minibert\.\w+\.\w+)""", source)


def test_the_checks_use_public_names_only():
    listed = (ROOT / "tests" / "released" / "public.txt").read_text(encoding="utf-8")
    public = set(re.findall(r"(?m)^[\w.]+", listed))
    used = {name for source in SOURCES.values() for name in used_in(source)}
    assert "minibert.objectives.IGNORE" in used
    assert used - public == set()


def test_each_private_function_that_is_refused_by_name_exists():
    names = re.findall(r'"(minibert\.[\w.]+)"', "".join(SOURCES.values()))
    assert names and all(map(resolve_name, names))
