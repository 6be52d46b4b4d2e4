"""Small changes to a model solution, one at a time. Each that the checks accept is a gap in them,
unless it keeps the stub's contract and is listed under EQUIVALENT with the reason.

General mutation tools know operators, but not the slips that tensors invite: a bare squeeze, a
change in place, a dropped keyword. To list the survivors of some units:

    PYTHONPATH=tests python -m exercises.mutants 04 06
"""

import ast
import contextlib
import copy
import io
import re
import signal
import sys
from collections import Counter

from exercises.answers import IDS, mistakes, sit, solution

CPU_SECONDS = 5  # beyond which a mutant is taken to be endless
OPERATORS = {
    **{ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt], ast.Gt: [ast.GtE, ast.Lt], ast.GtE: [ast.Gt]},
    **{ast.Eq: [ast.NotEq, ast.GtE, ast.LtE], ast.NotEq: [ast.Eq, ast.Gt], ast.In: [ast.NotIn]},
    **{ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add]},
    **{ast.Div: [ast.FloorDiv], ast.FloorDiv: [ast.Div], ast.Mod: [ast.FloorDiv]},
    **{ast.BitAnd: [ast.BitOr], ast.BitOr: [ast.BitAnd, ast.BitXor]},
    **{ast.And: [ast.Or], ast.Or: [ast.And], ast.Pow: [ast.Mult]},
}  # fmt: skip
OPPOSITES = "min max, amin amax, argmin argmax, any all, sum mean, floor ceil, tril triu, sin cos"
OPPOSITE = {a: b for pair in OPPOSITES.split(", ") for a, b in (pair.split(), pair.split()[::-1])}
OPPOSITE |= {"round": "int", "reshape": "view", "log": "log2", "log2": "log"}
IN_PLACE = {"masked_fill", "clamp", "scatter", "scatter_add", "index_add", "fill_diagonal"}


def _with(node, **fields):
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _parsed(text):
    return ast.parse(text).body[0].value


def _changed_calls(node):
    function, text = node.func, ast.unparse
    name = getattr(function, "attr", getattr(function, "id", ""))
    for dropped in node.keywords:
        yield _with(node, keywords=[word for word in node.keywords if word is not dropped])
    if len(node.args) > 1 and not any(re.fullmatch(r"-?\d+", text(a)) for a in node.args[:2]):
        yield _with(node, args=[node.args[1], node.args[0], *node.args[2:]])
    if node.args and not isinstance(node.args[0], ast.Constant | ast.Starred | ast.GeneratorExp):
        yield node.args[0]
    if name in OPPOSITE:
        yield _with(node, func=_with(function, attr=OPPOSITE[name], id=OPPOSITE[name]))
    if not isinstance(function, ast.Attribute):
        return
    yield function.value
    if name in IN_PLACE:
        yield _with(node, func=_with(function, attr=f"{name}_"))
    if name == "squeeze":
        yield _with(node, args=[], keywords=[])
    if name == "pop" and not node.args:
        yield _parsed(f"{text(function.value)}.remove({text(function.value)}[-1])")
    if name == "log_softmax":
        yield _parsed(f"{text(node).replace('log_softmax', 'softmax')}.log()")


def _changes(node):
    """What might stand in place of `node`."""
    match node:
        case ast.Compare(ops=[ast.IsNot()], left=left):
            yield left
        case ast.Compare(ops=[ast.Is()], left=left):
            yield ast.UnaryOp(ast.Not(), left)
        case ast.Compare(ops=ops):
            for at, op in enumerate(ops):
                for other in OPERATORS.get(type(op), []):
                    yield _with(node, ops=[*ops[:at], other(), *ops[at + 1 :]])
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op):
            yield from (_with(node, op=other()) for other in OPERATORS.get(type(op), []))
            yield from getattr(node, "values", [])
            if isinstance(node, ast.BinOp):
                yield from (node.left, node.right)
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)) if value < 100:
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(value=int(value) | float(value)):
            yield ast.Constant(2 * value or 1.0)
        case ast.Slice():
            ends = (end for end, bound in ast.iter_fields(node) if bound and _shown(bound) != "0")
            yield from (_with(node, **{end: None}) for end in ends)
        case ast.IfExp() | ast.If():
            yield from (_with(node, test=ast.Constant(always)) for always in (True, False))
        case ast.comprehension(ifs=[_, *_]):
            yield _with(node, ifs=[])
        case ast.With(body=body):
            yield ast.If(ast.Constant(True), body, [])
        case ast.Call():
            yield from _changed_calls(node)
        case ast.Break():
            yield ast.Continue()
        case ast.Continue():
            yield ast.Break()
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.BinOp(left=ast.Name(id=left))) if (
            name == left
        ):
            yield ast.AugAssign(node.targets[0], node.value.op, node.value.right)
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign):
        yield ast.Pass()


def _slots(parent):
    """Each node below `parent`, with its parent and a function that puts another in its place."""
    for field, value in ast.iter_fields(parent):
        holder = value if isinstance(value, list) else vars(parent)
        for key, child in enumerate(value) if isinstance(value, list) else [(field, value)]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield parent, child, lambda new, h=holder, k=key: h.__setitem__(k, new)
                yield from _slots(child)


def _shown(node):
    return ast.unparse(ast.fix_missing_locations(node)).strip().splitlines()[0]


def mutants(source):
    """The code of each mutant of the solution regions, by a name that says what changed."""
    inside, lines = False, set()
    for number, line in enumerate(source.splitlines(), start=1):
        inside = "BEGIN SOLUTION" in line or (inside and "END SOLUTION" not in line)
        lines |= {number} if inside else set()
    tree, found, repeats = ast.parse(source), {}, Counter()
    seen = {ast.unparse(tree)}
    for parent, node, put in list(_slots(tree)):
        if getattr(node, "lineno", getattr(parent, "lineno", 0)) not in lines:
            continue
        alone = not isinstance(node, ast.Constant | ast.Slice)
        for change in _changes(node):
            before = _shown(node if alone else parent)
            put(change)
            name, code = f"{before} -> {_shown(change if alone else parent)}", ast.unparse(tree)
            put(node)
            if code not in seen:
                seen.add(code)
                repeats[name] += 1
                found[name + f" #{repeats[name]}" * (repeats[name] > 1)] = code
    return found


class _Endless(BaseException):
    pass


def _stop(*_):
    raise _Endless


def survivors(exercise_id):
    """The names of the mutants that pass the whole test cell, its hidden part included."""
    with contextlib.redirect_stdout(io.StringIO()):
        namespace, test = sit(exercise_id, None)
    previous, passed = signal.signal(signal.SIGVTALRM, _stop), []
    try:
        for name, code in mutants(solution(exercise_id)).items():
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
            with (
                contextlib.suppress(AssertionError, SyntaxError, _Endless),
                contextlib.redirect_stdout(io.StringIO()),
            ):
                exec(f"{code}\n{test}", dict(namespace))
                passed.append(name)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    return passed


if __name__ == "__main__":
    for each in (it for it in IDS if re.match("|".join(sys.argv[1:]), it)):
        excused = getattr(mistakes(each), "EQUIVALENT", {}).get(each[3:], {})
        left = [name for name in survivors(each) if name not in excused]
        print(f"{each}: {len(left)} of {len(mutants(solution(each)))}", *left, sep="\n    ")
