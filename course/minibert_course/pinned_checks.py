"""A class's own copy of the checks, so that upgrading the package changes no mark."""

import re
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from minibert_course.syllabus import Work
from minibert_course.transaction import Transaction

FOLDER = "checks"
# The notebook as it was released. Named .ipynb, nbgrader would take it for a second assignment.
RELEASED = Path(FOLDER, "released.json")


def installed(unit: Work) -> dict[str, bytes]:
    """The files of this version's checks that `unit` needs: its own, and those of no unit."""
    found = {}
    for file in sorted(Path(__file__).with_name(FOLDER).glob("*.py")):
        serves = re.findall(r'@exercise\(\s*"(\w+)\.', file.read_text(encoding="utf-8"))
        if not serves or unit.name[:2] in serves:
            found[file.name] = file.read_bytes()
    return found


def pinned(beside: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (beside / FOLDER).glob("*.py")}


def pin(changes: Transaction, unit: Work, beside: Path) -> list[Path]:
    """Copy the installed checks of `unit` into the folder of its notebook, unless it has some."""
    files = {} if pinned(beside) else installed(unit)
    for name, content in files.items():
        changes.write(beside / FOLDER / name, content)
    return [beside / FOLDER / name for name in files]


def checks_in_force() -> ModuleType:
    """The checks beside the running notebook if it came from a class, else the installed ones."""
    folder = Path(FOLDER).resolve()
    if not (folder / "trial.py").is_file():
        return import_module("minibert_course.checks")
    spec = spec_from_file_location("minibert_pinned_checks", folder / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    return sys.modules[spec.name]
