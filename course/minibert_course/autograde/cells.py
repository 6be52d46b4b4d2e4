"""What can be told of a cell from its text, when its metadata cannot be trusted."""

import ast
import re
import symtable
import threading
import warnings
from dataclasses import dataclass
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
NOT_PYTHON = (SyntaxError, ValueError, RecursionError, MemoryError)
ONE_THREAD = threading.Lock()  # neither the parser nor the filter of warnings can be shared


@dataclass(frozen=True)
class Code:
    valid: bool
    shape: str  # equal for cells that differ only in layout, comments and docstrings
    defines: frozenset[str]  # top-level functions and classes
    binds: frozenset[str]  # all top-level names
    needs: frozenset[str]  # top-level names of other cells


@lru_cache(maxsize=512)
def analyse(source: str) -> Code:
    try:
        with ONE_THREAD, warnings.catch_warnings(action="ignore"):
            python = as_python(source)
            tree = ast.parse(python)
            compile(tree, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            table = symtable.symtable(python, "cell", "exec")
        binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        defines = {node.name for node in tree.body if isinstance(node, DEFINITIONS)}
        shape, needs = ast.dump(without_docstrings(tree)), _globals_used(table) - binds
        return Code(True, shape, frozenset(defines), frozenset(binds), frozenset(needs))
    except NOT_PYTHON:
        named = frozenset(re.findall(r"^(?:def|class) +(\w+)", source, re.MULTILINE))
        return Code(False, squeezed(source), named, named, frozenset())


def outline(source: str) -> str:
    """Equal for cells that also differ in the names of their variables, and in annotations."""
    if not analyse(source).valid:
        return source
    with ONE_THREAD, warnings.catch_warnings(action="ignore"):
        tree = without_docstrings(ast.parse(as_python(source)))
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = list(dict.fromkeys(node.id for node in names if isinstance(node.ctx, ast.Store)))
    for node in names:
        node.id = str(own.index(node.id)) if node.id in own else node.id
    for part in ast.walk(tree):
        for annotation in {"annotation", "returns"}.intersection(part._fields):
            setattr(part, annotation, None)
    return ast.dump(tree)


def as_python(source: str) -> str:
    """Without IPython's own syntax. The body of `%%time` and the like stays code."""
    source = re.sub(r"\A\s*%%(time|capture)\b.*", "", source)
    return TransformerManager().transform_cell(source)


def squeezed(text: str) -> str:
    return "".join(text.split())


def without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(node, DEFINITIONS) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree


def continues(head: str, tail: str) -> bool:
    """Whether `tail`, a cell that is indented, is the rest of a function that `head` begins."""
    if not analyse(head).valid or not analyse(tail).valid:
        return True
    if analyse(head).defines & analyse(tail).needs:  # it tries the function out
        return False
    if not analyse(f"{head}\n{tail}").valid:
        return True
    last = ast.parse(as_python(f"{head}\n{tail}")).body[-1:]
    if last and isinstance(last[0], ast.ClassDef):
        last = last[0].body[-1:]
    return bool(last) and isinstance(last[0], DEFINITIONS)


def top_level_parts(source: str) -> list[str]:
    """Each definition, and each stretch of code between two. A string's lines are not cut apart."""
    parts, in_definition = [""], False
    for chunk in re.split(r"(?m)^(?=[^\s#)\]}])", source):
        defines = bool(re.match(r"(def|class) |@", chunk))
        decorated = parts[-1].rstrip().rpartition("\n")[2].startswith("@")
        open_string = any(parts[-1].count(quotes) % 2 for quotes in ('"""', "'''"))
        if (defines or in_definition) and not (decorated or open_string):
            if parts[-1].strip():
                parts.append("")
            in_definition = defines
        parts[-1] += chunk
    if analyse(source).valid and not all(analyse(part).valid for part in parts):
        return [source]
    return parts


def _globals_used(table: symtable.SymbolTable) -> set[str]:
    used = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    return used.union(*map(_globals_used, table.get_children()))
