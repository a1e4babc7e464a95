"""Checks one function against the rules. It reads the syntax tree, and runs nothing."""

import ast
import operator
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpmbench.studies.safe_subset.interpreter import Interpreter
from gpmbench.studies.safe_subset.language import (
    BOOL,
    FLOAT,
    INT,
    LEAST,
    MOST,
    Function,
    Stream,
    Value,
    Violation,
)

MOST_ELEMENTS, MOST_SIZE, MOST_OPERATIONS = 1 << 30, 2000, 1 << 20
BUILT_IN = {"min": 2, "max": 2, "fma": 3, "index": 1, "step": 0}
BUILT_IN |= dict.fromkeys(("abs", "sqrt", "exp", "log", "float", "int"), 1)
"""How many arguments each takes."""

_RANGED = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_BITWISE = (ast.LShift, ast.RShift, ast.BitAnd, ast.BitOr, ast.BitXor)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
_BROKEN_BY = {
    "no-allocation": (
        ast.List,
        ast.Tuple,
        ast.Set,
        ast.Dict,
        ast.ListComp,
        ast.SetComp,
        ast.DictComp,
    ),
    "no-pointers": (ast.Attribute, ast.Lambda, ast.Slice, ast.Starred, ast.Global, ast.Nonlocal),
    "constant-loops": (ast.While, ast.For, ast.Break, ast.Continue),
}


def refusal(node: ast.AST) -> Violation:
    rule = next((rule for rule, kinds in _BROKEN_BY.items() if isinstance(node, kinds)), "subset")
    return Violation(rule, node, f"`{ast.unparse(node).splitlines()[0][:60]}` is not allowed here")


@dataclass(frozen=True)
class Scope:
    """A file's functions and constants."""

    definitions: Mapping[str, ast.FunctionDef]
    constants: Mapping[str, Any]

    def constant(self, node: ast.expr) -> Any:
        """The value of an expression of literals and constants."""
        checker = Checker(Scope({}, self.constants), ast.parse("def f(): 0").body[0])
        checker.number(node)
        if not np.isfinite(value := Interpreter(checker.function).evaluate(node)):
            raise Violation("types", node, "this constant is not a finite float")
        return value

    def count(self, node: ast.expr, most: int) -> int:
        try:
            value = self.constant(node)
        except Violation:
            value = None
        if value is None or value.dtype != np.int32 or not 1 <= value <= most:
            what = f"`{ast.unparse(node)[:60]}` is not a constant int from 1 to {most:,}"
            raise Violation("static-shapes", node, what)
        return int(value)


class Checker:
    def __init__(self, scope: Scope, node: Any, callers: tuple[str, ...] = (), passes: int = 1):
        self._scope, self._callers, self._passes = scope, (*callers, node.name), passes
        names = (name for name in ast.walk(node) if isinstance(name, ast.Name))
        self._stores = Counter(name.id for name in names if isinstance(name.ctx, ast.Store))
        self._stores.update(parameter.arg for parameter in node.args.args)
        constants = {name: c for name, c in scope.constants.items() if name not in self._stores}
        self.function = Function(node, constants)
        self._known: dict[str, Value] = {}
        """The names that have a value on every path to the present statement."""
        self._counters: list[str] = []
        self._repeats = 1
        """How often an element reaches the present statement."""

    def check(self) -> Function:
        function, node = self.function, self.function.node
        given = node.args
        names = {parameter.arg for parameter in given.args}
        if given.posonlyargs or given.kwonlyargs or given.vararg or given.kwarg:
            raise Violation("subset", node, f"{node.name} has other than plain parameters")
        if len(names) < len(given.args):
            raise Violation("subset", node, f"{node.name} has two parameters of one name")
        defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults
        is_helper = node.returns is not None and ast.unparse(node.returns) != "None"
        for parameter, default in zip(given.args, defaults, strict=True):
            self._declare(parameter, default, is_helper)
        if is_helper:
            assert node.returns
            function.returns, last = _scalar(node.returns, node), node.body[-1]
            self._block(node.body[:-1])
            if not isinstance(last, ast.Return) or not last.value:
                raise Violation("subset", last, "a helper must end with its only return")
            self._fit(last.value, function.returns)
        elif len(self._callers) > 1:
            raise Violation("subset", node, f"{node.name} is called, but has no `-> float`")
        else:
            self._block(node.body)
            if function.out_name not in self._known:
                raise Violation("own-element", node, f"{node.name} may leave its element unwritten")
            for name, stream in function.inputs.items():
                if stream.role == "In" and stream.shape != function.out.shape:
                    raise Violation("static-shapes", node, f"the In {name} differs from the Out")
        return function

    def _declare(self, parameter: ast.arg, default: ast.expr | None, is_helper: bool) -> None:
        function, name = self.function, parameter.arg
        match parameter.annotation:
            case ast.Subscript(ast.Name("In" | "Gather" | "Out" as role), sizes) if not default:
                if is_helper:
                    raise Violation("no-pointers", parameter, f"the helper takes a stream, {name}")
                axes = sizes.elts if isinstance(sizes, ast.Tuple) else [sizes]
                stream = Stream(role, tuple(self._scope.count(n, MOST_ELEMENTS) for n in axes))
                if not 1 <= len(axes) <= 2:
                    raise Violation("static-shapes", parameter, f"{name} has {len(axes)} sizes")
                if stream.size > MOST_ELEMENTS:
                    raise Violation("limits", parameter, f"{name} has over 2^30 elements")
                if role != "Out":
                    function.inputs[name] = stream
                elif function.out_name:
                    raise Violation("own-element", parameter, f"{name} is a second Out")
                else:
                    function.out_name, function.out = name, stream
            case annotation:
                kind = _scalar(annotation, parameter)
                if is_helper == bool(default):
                    what = "a kernel's constant needs a default, and a helper's parameter has none"
                    raise Violation("subset", parameter, what)
                if default:
                    value = self._scope.constant(default)
                    if kind != FLOAT and (kind, value.dtype) != (INT, np.int32):
                        raise Violation("types", parameter, f"the default of {name} is no {kind}")
                    function.constants[name] = np.float32(value) if kind == FLOAT else value
                else:
                    function.variables[name], self._known[name] = kind, Value(kind)

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._spend(statement, 1, 1)
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        function = self.function
        match node:
            case ast.Pass() | ast.Expr(ast.Constant(str())):
                pass
            case ast.Assign([ast.Name(name)], value):
                self._assign(node, name, value)
            case ast.Assign([ast.Subscript()]) | ast.AugAssign(ast.Subscript()):
                raise Violation("own-element", node, "it writes to an element of its choice")
            case ast.If(test, body, otherwise):
                self._fit(test, BOOL)
                before = dict(self._known)
                self._block(body)
                then, self._known = self._known, before
                self._block(otherwise)
                self._known = {name: value for name, value in self._known.items() if name in then}
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), bounds, []), body, []):
                limits = [self._fit(bound, INT) for bound in bounds]
                numbers = [limit.low for limit in limits if limit.low == limit.high]
                if not 1 <= len(numbers) == len(limits) <= 3 or numbers[2:] == [0]:
                    raise Violation("constant-loops", node, "its range is not a constant one")
                turns = function.loops[node] = range(*numbers)
                if name in {*self._known, *function.variables} or self._is_fixed(name):
                    raise Violation("constant-loops", node, f"its counter {name} has another use")
                outer, before = self._repeats, dict(self._known)
                ends = (turns[0], turns[-1]) if turns else (0, 0)
                self._known[name], self._repeats = _between(*ends), outer * len(turns)
                self._counters.append(name)
                function.turns += self._repeats
                self._block(body)
                del self._known[name]
                self._known, self._repeats = self._known if turns else before, outer
            case _:
                raise refusal(node)

    def _is_fixed(self, name: str) -> bool:
        function = self.function
        return name in {*function.inputs, *function.constants, function.out_name}

    def _assign(self, node: ast.stmt, name: str, expression: ast.expr) -> None:
        function = self.function
        if name in self._counters:
            raise Violation("constant-loops", node, f"it assigns to a loop's counter, {name}")
        if name == function.out_name:
            self._known[name] = self._fit(expression, FLOAT)
        elif self._is_fixed(name):
            raise Violation("read-or-write", node, f"it writes to {name}, which is only read")
        else:
            value = self.value(expression)
            _require(expression, value, kind := function.variables.setdefault(name, value.kind))
            self._known[name] = value if self._stores[name] == 1 else Value(kind)

    def _spend(self, node: ast.AST, size: int, operations: int) -> None:
        self.function.size += size
        self.function.operations += operations * self._repeats
        if self.function.size > MOST_SIZE or self.function.operations > MOST_OPERATIONS:
            what = f"{MOST_SIZE:,} terms, helpers included, or {MOST_OPERATIONS:,} for an element"
            raise Violation("limits", node, f"the function has over {what}")

    def _fit(self, node: ast.expr, kind: str) -> Value:
        return _require(node, self.value(node), kind)

    def number(self, node: ast.expr) -> Value:
        return self._fit(node, FLOAT)

    def value(self, node: ast.expr) -> Value:
        self._spend(node, 1, 1)
        self.function.values[node] = value = self._infer(node)
        return value

    def _infer(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(bool()):
                return Value(BOOL)
            case ast.Constant(int(number)) if number <= MOST:
                return Value(INT, number, number)
            case ast.Constant(float(real)) if real <= float(np.finfo(np.float32).max):
                return Value(FLOAT)
            case ast.Constant(int() | float()):
                raise Violation("types", node, "this number does not fit 32 bits")
            case ast.Name(name):
                return self._read(node, name)
            case ast.Subscript(ast.Name(name), place):
                stream = self.function.inputs.get(name)
                axes = place.elts if isinstance(place, ast.Tuple) else [place]
                if name == self.function.out_name:
                    self._read(node, name)
                if not stream or stream.role != "Gather" or len(axes) != len(stream.shape):
                    raise Violation("clamped-gather", node, f"{name} cannot be indexed so")
                if any(self.value(axis).kind != INT for axis in axes):
                    raise Violation("clamped-gather", node, f"an index of {name} is no int")
                return Value(FLOAT)
            case ast.UnaryOp(ast.Not(), operand):
                return self._fit(operand, BOOL)
            case ast.UnaryOp(ast.USub(), operand):
                value = self.number(operand)
                return _between(-value.low, -value.high) if value.kind == INT else Value(FLOAT)
            case ast.BinOp(left, _, right):
                return self._arithmetic(node, self.number(left), self.number(right))
            case ast.Compare(left, signs, rest) if all(isinstance(s, _COMPARISONS) for s in signs):
                for side in (left, *rest, *rest[:-1]):  # those in the middle are used twice
                    self.number(side)
                return Value(BOOL)
            case ast.BoolOp(_, sides):
                return [self._fit(side, BOOL) for side in sides][0]  # noqa: RUF015
            case ast.IfExp(test, then, otherwise):
                self._fit(test, BOOL)
                return Value(_common(self.number(then), self.number(otherwise)))
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(node, name, arguments)
        raise refusal(node.func if isinstance(node, ast.Call) and not node.keywords else node)

    def _read(self, node: ast.expr, name: str) -> Value:
        function = self.function
        if name == function.out_name:
            raise Violation("read-or-write", node, f"it reads {name}, which is written")
        if name in self._known:
            return self._known[name]
        if name in function.constants:
            constant = function.constants[name]
            return _between(int(constant)) if constant.dtype == np.int32 else Value(FLOAT)
        if name in function.inputs and function.inputs[name].role == "In":
            return Value(FLOAT)
        if name in function.inputs or name in self._scope.definitions:
            raise Violation("no-pointers", node, f"{name} itself is used as a value")
        raise Violation("subset", node, f"{name} may have no value here")

    def _arithmetic(self, node: ast.BinOp, a: Value, b: Value) -> Value:
        sign, are_ints = type(node.op), a.kind == b.kind == INT
        if sign is ast.Div or (sign in _RANGED and not are_ints):
            return Value(FLOAT)
        if sign in _RANGED:
            return _between(*(_RANGED[sign](x, y) for x in a[1:3] for y in b[1:3]))
        if sign not in (*_BITWISE, ast.FloorDiv, ast.Mod):
            raise refusal(node)
        if not are_ints:
            raise Violation("types", node, "this operator takes ints")
        if sign in _BITWISE:
            is_shift = sign is ast.LShift and 0 <= b.low <= b.high < 32
            shifts = (x << y for x in a[1:3] for y in b[1:3])
            return _between(*shifts) if is_shift else Value(INT, wraps=True)
        if not 0 < b.low == b.high:
            raise Violation("types", node, "// and % take a positive constant on the right")
        if sign is ast.Mod and a.low < a.high:
            return Value(INT, 0, b.low - 1)
        return _between(*(divmod(x, b.low)[sign is ast.Mod] for x in a[1:3]))

    def _call(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> Value:
        function = self.function
        if name in self._callers and name in self._scope.definitions:
            raise Violation("no-recursion", node, " calls ".join([*self._callers, name]))
        if name in self._scope.definitions:
            definition = self._scope.definitions[name]
            helper = Checker(self._scope, definition, self._callers).check()
            if len(arguments) != len(definition.args.args):
                raise Violation("subset", node, f"{name} takes {len(definition.args.args)} numbers")
            for argument, kind in zip(arguments, helper.variables.values(), strict=False):
                self._fit(argument, kind)
            self._spend(node, helper.size, helper.operations)
            function.helpers |= helper.helpers | {name: helper}
            function.turns += helper.turns * self._repeats
            function.is_exact &= helper.is_exact
            return Value(helper.returns)
        if name in ("list", "dict", "set", "tuple", "bytearray"):
            raise Violation("no-allocation", node, f"{name}() allocates")
        if BUILT_IN.get(name) != len(arguments):
            raise Violation("subset", node, f"no function {name} takes {len(arguments)} numbers")
        values = [self.number(argument) for argument in arguments]
        if name in ("index", "step"):
            sizes = function.out.shape if values else (self._passes,)
            kind, axis, other, _ = values[0] if values else _between(0)
            if not (function.out_name and kind == INT and 0 <= axis == other < len(sizes)):
                what = "only a kernel has step(), and index() of a constant axis of its Out"
                raise Violation("static-shapes", node, what)
            return Value(INT, 0, sizes[axis] - 1)
        function.is_exact &= name not in ("exp", "log")
        if name in ("min", "max", "abs"):
            return Value(_common(*values))
        return Value(INT if name == "int" else FLOAT)


def _between(*ends: int) -> Value:
    low, high = min(ends), max(ends)
    return Value(INT, low, high) if low >= LEAST and high <= MOST else Value(INT, wraps=True)


def _common(*values: Value) -> str:
    return INT if all(value.kind == INT for value in values) else FLOAT


def _require(node: ast.expr, value: Value, kind: str) -> Value:
    """An int may stand for a float."""
    if value.kind != kind and (value.kind, kind) != (INT, FLOAT):
        raise Violation("types", node, f"the type here is {value.kind}, and should be {kind}")
    return value


def _scalar(annotation: ast.expr | None, owner: ast.AST) -> str:
    match annotation:
        case ast.Name("int" | "float" | "bool" as kind):
            return kind
    raise Violation("static-shapes", owner, "a type here is not a stream's, nor int, float or bool")
