"""From a file of kernels to checked programs."""

import ast
import io
import tokenize
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpmbench.core.errors import UserError
from gpmbench.studies.safe_subset.checker import BUILT_IN, MOST_ELEMENTS, Checker, Scope, refusal
from gpmbench.studies.safe_subset.language import FLOAT, Function, Program, Violation

MOST_BYTES, MOST_NAMES, MOST_INPUTS, MOST_PASSES = 256 << 10, 200, 8, 1 << 16
FAN_IN = 32
"""Of a reduction's tree."""
LEVEL = """
def {f}_level({f}_in: Gather[{size}], {f}_out: Out[{left}]):
    {f}_value = {f}_in[index(0)]
    for {f}_k in range(1, {fan_in}):
        {f}_at = index(0) + {f}_k * {left}
        {f}_next = {f}({f}_value, {f}_in[{f}_at])
        {f}_value = {f}_next if {inside} else {f}_value
    {f}_out = {f}_value
"""


def read_programs(path: Path, sizes: Mapping[str, int] = {}) -> list[Program]:
    """`sizes` replace the file's constants of those names."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise UserError(f"{path} is over {MOST_BYTES >> 10} KiB, the limit.\nSplit it.")
        encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        source = io.TextIOWrapper(io.BytesIO(content), encoding).read()
        programs = check(source, sizes)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.\nName a file that you can read.") from None
    except Violation as violation:
        raise UserError(f"{path}, line {violation.line}: {violation}") from None
    except (SyntaxError, ValueError, LookupError) as error:
        line = f", line {error.lineno}" if getattr(error, "lineno", 0) else ""  # type: ignore[union-attr]
        cause = f"it is not Python in UTF-8 ({getattr(error, 'msg', error)})"
        raise UserError(f"{path}{line}: {cause}.\nCorrect it, or save it as UTF-8.") from None
    except (RecursionError, MemoryError):
        raise UserError(f"{path} nests too deeply.\nSplit its longest expression.") from None
    if not programs:
        raise UserError(f"{path} has no kernel.\nDefine a function with an Out parameter.")
    return programs


def check(source: str, sizes: Mapping[str, int] = {}) -> list[Program]:
    with warnings.catch_warnings(action="ignore"):
        tree = _Expanded().visit(ast.parse(source))
    definitions: dict[str, ast.FunctionDef] = {}
    constants: dict[str, Any] = {}
    scope = Scope(definitions, constants)
    for node in tree.body:
        if len(definitions) + len(constants) == MOST_NAMES:
            raise Violation("limits", node, f"there are over {MOST_NAMES} functions and constants")
        match node:
            case ast.Expr(ast.Constant(str())):
                pass
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]) if (
                name in definitions or name in constants or name in (*BUILT_IN, "range")
            ):
                raise Violation("subset", node, f"{name} is defined already")
            case ast.FunctionDef(name):
                definitions[name] = node
            case ast.Assign([ast.Name(name)], value):
                constants[name] = np.int32(sizes[name]) if name in sizes else scope.constant(value)
            case _:
                raise refusal(node)
    lines, programs = source.split("\n"), []
    for name, node in definitions.items():
        if passes := _passes(scope, node):
            own = {node, *(helper.node for helper in passes[0].helpers.values())}
            text = [line.strip() for one in own for line in lines[one.lineno - 1 : one.end_lineno]]
            count = sum(line[:1] not in ("", "#") for line in text) + len(node.decorator_list)
            programs.append(Program(name, passes, count))
    return programs


def _passes(scope: Scope, node: ast.FunctionDef) -> list[Function]:
    """None for a helper."""
    match node.decorator_list:
        case []:
            count = 1
        case [ast.Call(ast.Name("repeat"), [times], [])]:
            count = scope.count(times, MOST_PASSES)
        case [ast.Call(ast.Name("reduce"), [size], [])]:
            return _tree(scope, node, scope.count(size, MOST_ELEMENTS))
        case [*_, last]:
            raise refusal(last)
    function = Checker(scope, node, passes=count).check()
    shapes = [stream.shape for stream in function.inputs.values()]
    if len(shapes) > MOST_INPUTS:
        raise Violation("limits", node, f"{node.name} reads over {MOST_INPUTS} streams")
    if node.decorator_list and shapes[:1] != [function.out.shape]:
        raise Violation("static-shapes", node, "@repeat needs a first stream of the Out's shape")
    return [function] * count if function.out_name else []


def _tree(scope: Scope, node: ast.FunctionDef, size: int) -> list[Function]:
    """A reduction is a kernel for each level, written in the subset and checked as any other."""
    helper = Checker(scope, node).check()
    kinds = [helper.variables.get(parameter.arg) for parameter in node.args.args]
    if helper.out_name or [*kinds, helper.returns] != [FLOAT] * 3:
        raise Violation("subset", node, "@reduce needs a helper from two floats to a float")
    levels: list[Function] = []
    while size > 1 or not levels:
        left, name = -(-size // FAN_IN), node.name
        inside = f"{name}_at < {size}" if size % FAN_IN else "True"
        level = ast.parse(LEVEL.format(f=name, size=size, left=left, fan_in=FAN_IN, inside=inside))
        for part in ast.walk(level):
            ast.copy_location(part, node)
        levels.append(Checker(scope, level.body[0]).check())
        size = left
    return levels


class _Expanded(ast.NodeTransformer):
    """Writes `x += y` as `x = x + y`."""

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if not isinstance(node.target, ast.Name):
            return node
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return ast.fix_missing_locations(ast.copy_location(ast.Assign([node.target], value), node))
