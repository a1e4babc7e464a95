"""Writes checked programs as CUDA."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gpmbench.studies.safe_subset.interpreter import TYPES
from gpmbench.studies.safe_subset.language import FLOAT, Function, Program

HEADERS = [Path(__file__).with_name(f"{name}.cuh") for name in ("streams", "subset", "recovery")]


class Layout(NamedTuple):
    """The last four arguments of `Tile` in subset.cuh."""

    across: int
    down: int
    groups: int
    high: int


LINE, PATCH, SQUARE = Layout(256, 1, 1, 1), Layout(32, 8, 1, 4), Layout(16, 8, 2, 8)
"""For one dimension; for two; and for two with a long loop, in which sharing loads pays most."""
LONG_LOOP, SHORT_TEXT, UNROLL = 32, 100, 4

_SIGNS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.And: "&", ast.Or: "|"},
    **{ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_CALLS = {"min": "smaller", "max": "larger", "abs": "magnitude", "int": "to_int", "float": "float"}
_CALLS |= {name: f"{name}f" for name in ("sqrt", "exp", "log", "fma")}


class Launch(NamedTuple):
    name: str
    blocks: int
    threads: int
    arguments: tuple[int, ...] = ()
    """After the streams and the pass's number."""


def flags(emulated: bool) -> tuple[str, ...]:
    """Only an `fma` in the source may fuse, or results would depend on the compiler."""
    return ("-ffp-contract=off",) if emulated else ("-fmad=false",)


def launches(program: Program) -> list[Launch]:
    """Of each pass."""
    found = {}
    for level, function in enumerate(dict.fromkeys(program.passes)):
        (rows, columns), (across, down, groups, high) = _shape(function), _layout(function)
        tiles = -(-rows // (down * high)) * -(-columns // (4 * groups * across))
        found[function] = Launch(f"level{level}_{_name(program.name)}", tiles, across * down)
    return [found[function] for function in program.passes]


def generate(programs: Sequence[Program], with_main: bool = False) -> str:
    """One file for `libgpm.kernels`, or `with_main` for `libgpm check`."""
    lines = [header.read_text() for header in HEADERS[: 2 + with_main]]
    helpers = {name: h for one in programs for name, h in one.passes[0].helpers.items()}
    for name, helper in helpers.items():
        lines += _Writer(helper).helper(f"call_{_name(name)}")
    checks = []
    for program in programs:
        counts, passes = Counter(program.passes), []
        for function, launch in dict(zip(program.passes, launches(program), strict=True)).items():
            lines += [*_Writer(function).kernel(launch.name), f"GPM_EXPORT({launch.name})\n"]
            numbers = _listed([counts[function], launch.blocks, launch.threads, function.out.size])
            passes.append(f"{{as_kernel<{launch.name}>, {numbers}}}")
        inputs = _listed(stream.size for stream in program.passes[0].inputs.values())
        checks.append(f'resumes("{program.name}", {{{inputs}}}, {{{_listed(passes)}}})')
    if with_main:
        lines += ["int main() {", *(f"  if (!{check}) return 1;" for check in checks), "}"]
    return "\n".join(lines) + "\n"


def _listed(items: Any) -> str:
    return ", ".join(map(str, items))


def _name(name: str) -> str:
    """One that C++ takes, and has no other use for."""
    return f"v_{name}" if name.isascii() else f"u_{name.encode().hex()}"


def _shape(function: Function) -> tuple[int, ...]:
    return (1, *function.out.shape)[-2:]


def _layout(function: Function) -> Layout:
    if _shape(function)[0] == 1:
        return LINE
    if function.size > SHORT_TEXT:
        return PATCH._replace(high=1)
    return SQUARE if function.turns >= LONG_LOOP else PATCH


def _literal(value: Any) -> str:
    if value.dtype == np.float32:
        return f"({value!s}f)"
    return str(value).lower() if value >= 0 else f"int({value})"


class _Writer:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._lane = "[e]" if function.out_name else ""

    def helper(self, name: str) -> Iterator[str]:
        function, count = self._function, len(self._function.node.args.args)
        variables = [f"{kind} {_name(own)}" for own, kind in function.variables.items()]
        yield f"__device__ inline {function.returns} {name}({_listed(variables[:count])}) {{"
        yield from (f"  [[maybe_unused]] {variable}{{}};" for variable in variables[count:])
        yield from self._block(function.node.body, "  ", "")
        yield "}\n"

    def kernel(self, name: str) -> Iterator[str]:
        function = self._function
        yield f"__device__ __forceinline__ void {name}(Streams streams, int step) {{"
        yield f"  using Place = Tile<{_listed([*_shape(function), *_layout(function)])}>;"
        yield "  if (Place::is_done(streams, step)) return;\n  const Place place{};"
        for number, (own, stream) in enumerate(function.inputs.items()):
            start, variable = f"aligned(streams.in[{number}])", _name(own)
            if stream.role == "Gather":
                yield f"  [[maybe_unused]] const float* {variable} = {start};"
            else:
                yield f"  [[maybe_unused]] float {variable}[Place::kLanes];"
                yield f"  EACH(e) {variable}[e] = {start}[place.offset(e)];"
        for own, kind in {**function.variables, function.out_name: FLOAT}.items():
            yield f"  [[maybe_unused]] {kind} {_name(own)}[Place::kLanes]{{}};"
        yield from self._block(function.node.body, "  ", "EACH(e) ")
        yield f"  place.finish(streams, step, {_name(function.out_name)});\n}}"

    def _block(self, statements: Sequence[ast.stmt], indent: str, each: str) -> Iterator[str]:
        """Lanes share a loop, but each takes an `if` by itself."""
        for node in statements:
            match node:
                case ast.Assign([ast.Name(name)], value):
                    yield f"{indent}{each}{_name(name)}{self._lane} = {self._text(value)};"
                case ast.Return(value) if value:
                    yield f"{indent}return {self._text(value)};"
                case ast.If(test, then, otherwise):
                    yield f"{indent}{each}if ({self._text(test)}) {{"
                    yield from self._block(then, indent + "  ", "")
                    yield f"{indent}}} else {{"
                    yield from self._block(otherwise, indent + "  ", "")
                    yield f"{indent}}}"
                case ast.For(ast.Name(name), _, body) if turns := self._function.loops[node]:
                    is_innermost = sum(isinstance(one, ast.For) for one in ast.walk(node)) == 1
                    is_unrolled = is_innermost or self._function.turns < LONG_LOOP
                    yield f"#pragma unroll {min(UNROLL, len(turns)) if is_unrolled else 1}"
                    yield f"{indent}for (int turn = 0; turn < {len(turns)}; ++turn) {{"
                    counter = f"int({turns.start} + turn * {turns.step}ll)"
                    yield f"{indent}  [[maybe_unused]] const int {_name(name)} = {counter};"
                    yield from self._block(body, indent + "  ", each)
                    yield f"{indent}}}"

    def _as(self, kind: str, node: ast.expr) -> str:
        is_same = self._function.values[node].kind == kind
        return self._text(node) if is_same else f"{kind}({self._text(node)})"

    def _clamped(self, node: ast.expr, size: int) -> str:
        """A side on which the checker has proved it to be in range needs no clamp."""
        text, value = self._text(node), self._function.values[node]
        text = f"larger({text}, 0)" if value.low < 0 else text
        return f"smaller({text}, {size - 1})" if value.high >= size else text

    def _text(self, node: ast.expr) -> str:
        function, text = self._function, self._text
        kind, _, _, wraps = function.values[node]
        match node:
            case ast.Constant(value):
                return _literal(TYPES[kind](value))
            case ast.Name(name) if name in function.constants:
                return _literal(function.constants[name])
            case ast.Name(name):
                return _name(name) + self._lane * (name in function.variables | function.inputs)
            case ast.Subscript(ast.Name(name), ast.Tuple([row, column])):
                rows, columns = function.inputs[name].shape
                start = f"{self._clamped(row, rows)} * {columns}"
                return f"{_name(name)}[{start} + {self._clamped(column, columns)}]"
            case ast.Subscript(ast.Name(name), ast.Tuple([at]) | at):
                return f"{_name(name)}[{self._clamped(at, function.inputs[name].size)}]"
            case ast.UnaryOp(ast.Not(), a):
                return f"(!{text(a)})"
            case ast.UnaryOp(_, a):
                return f"int(0u - {text(a)})" if wraps else f"(-{text(a)})"
            case ast.BinOp(a, ast.FloorDiv() | ast.Mod() as sign, b):
                called = "modulo" if isinstance(sign, ast.Mod) else "quotient"
                return f"{called}({text(a)}, {text(b)})"
            case ast.BinOp(a, ast.LShift() | ast.RShift() as sign, b):
                left = f"unsigned({text(a)})" if isinstance(sign, ast.LShift) else text(a)
                return f"int({left} {_SIGNS[type(sign)]} ({text(b)} & 31))"
            case ast.BinOp(a, sign, b) if wraps:
                return f"int(unsigned({text(a)}) {_SIGNS[type(sign)]} {text(b)})"
            case ast.BinOp(a, sign, b):
                return f"({self._as(kind, a)} {_SIGNS[type(sign)]} {self._as(kind, b)})"
            case ast.Compare(first, signs, rest):
                pairs = zip([first, *rest], signs, rest, strict=False)
                tests = (f"({text(a)} {_SIGNS[type(sign)]} {text(b)})" for a, sign, b in pairs)
                return f"bool({' & '.join(tests)})"
            case ast.BoolOp(joint, sides):
                return f"bool({f' {_SIGNS[type(joint)]} '.join(map(text, sides))})"
            case ast.IfExp(test, a, b):
                return f"choose({text(test)}, {self._as(kind, a)}, {self._as(kind, b)})"
            case ast.Call(ast.Name("index"), [axis]):
                is_last = function.values[axis].low == len(function.out.shape) - 1
                return "place.column(e)" if is_last else "place.row(e)"
            case ast.Call(ast.Name("step")):
                return "step"
            case ast.Call(ast.Name("int" | "float" as name), [a]):
                return f"{_CALLS[name]}({text(a)})"
            case ast.Call(ast.Name(name), arguments) if name in _CALLS:
                return f"{_CALLS[name]}({_listed(self._as(kind, a) for a in arguments)})"
            case ast.Call(ast.Name(name), arguments):
                return f"call_{_name(name)}({_listed(map(text, arguments))})"
        raise AssertionError(f"{ast.unparse(node)} passed the checker")
