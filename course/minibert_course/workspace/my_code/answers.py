"""Lifting one answer out of a notebook, with the imports and helpers that it uses."""

import ast
import io
import re
import tokenize
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from minibert_course.autograde.cells import DEFINITIONS, analyse, as_python
from minibert_course.autograde.rebuild import Rebuilt
from minibert_course.autograde.recognition import label

STUB = re.compile(r"^ *raise NotImplementedError\(\)", re.MULTILINE)
SOLUTION_MARKER = re.compile(r"^ *### (BEGIN|END) SOLUTION *\n?", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Statement:
    text: str
    writes: frozenset[str]  # names that it binds, or whose attributes or items it sets
    renews: frozenset[str]  # names whose earlier values no longer matter after it


def cells_above_check(notebook: Rebuilt, name: str) -> list[str]:
    """The code that has run when the grader comes to the check of `name`."""
    cells = []
    for piece in notebook.pieces:
        if piece.role == "test" and label(piece.origin) == f"{name}-check":
            break
        cells += [piece.source] * (piece.code and piece.role != "test")
    return cells


def cells_run_before_check(history: Sequence[str], exercise: str) -> list[str]:
    """The code that a kernel had run when it last checked `exercise`. Empty if it never did."""
    checks = [index for index, cell in enumerate(history) if f'course.check("{exercise}"' in cell]
    return list(history[: checks[-1] + 1]) if checks else []


def answer_in(cells: Sequence[str], name: str, provided: Collection[str]) -> list[str]:
    """The statements that leave `name` defined as `cells` do. Empty if it is still a stub.

    Names among the `provided` are not followed.
    """
    statements = [each for cell in cells if analyse(cell).valid for each in _split(cell)]
    kept, waiting, seen = set[Statement](), [name], {name, *provided}
    while waiting:
        wanted = waiting.pop()
        for statement in (it for it in reversed(statements) if wanted in it.writes):
            kept.add(statement)
            waiting += sorted(analyse(statement.text).needs - seen)
            seen.update(waiting)
            if wanted in statement.renews:
                break
    texts = [statement.text for statement in statements if statement in kept]
    return [] if any(STUB.search(text) for text in texts) else texts


def renamed(source: str, names: Mapping[str, str]) -> str:
    """Attributes, strings, comments and the keywords of other people's functions stay."""
    lines, own = source.split("\n"), analyse(source).defines
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    keywords = {
        (it.lineno, len(lines[it.lineno - 1].encode()[: it.col_offset].decode()))
        for call in calls
        for it in call.keywords
        if getattr(call.func, "id", None) not in own
    }
    tokens = [*tokenize.generate_tokens(io.StringIO(source).readline)]
    for before, token in reversed([*zip([None, *tokens], tokens, strict=False)]):
        stays = token.start in keywords or (before is not None and before.string == ".")
        if token.type == tokenize.NAME and token.string in names and not stays:
            line, (row, first), (_, last) = lines[token.start[0] - 1], token.start, token.end
            lines[row - 1] = line[:first] + names[token.string] + line[last:]
    return "\n".join(lines)


def _split(cell: str) -> list[Statement]:
    python = as_python(SOLUTION_MARKER.sub("", cell))
    lines, statements = python.split("\n"), []
    for node in ast.parse(python).body:
        if isinstance(node, DEFINITIONS):
            first, last = min(it.lineno for it in (node, *node.decorator_list)) - 1, node.end_lineno
            while first and lines[first - 1].startswith("#"):
                first -= 1
            text = "\n".join(lines[first:last])
            binds = analyse(text).binds
            statements.append(Statement(text, binds, binds))
            continue
        text = ast.get_source_segment(python, node) or ""
        binds = analyse(text).binds
        uses = [it for it in ast.walk(node) if isinstance(it, ast.Name)]
        reads = {it.id for it in uses if isinstance(it.ctx, ast.Load)}
        targets = node.targets if isinstance(node, ast.Assign) else []
        changes = {it.id for t in targets for it in ast.walk(t) if isinstance(it, ast.Name)}
        is_new = isinstance(node, ast.Assign | ast.AnnAssign | ast.Import | ast.ImportFrom)
        statements.append(
            Statement(text, binds | changes, binds - reads if is_new else frozenset())
        )
    return statements
