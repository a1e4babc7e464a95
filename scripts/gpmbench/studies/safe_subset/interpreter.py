"""What a checked function means, computed with NumPy for many elements at once."""

import ast
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpmbench.studies.safe_subset.language import BOOL, FLOAT, INT, LEAST, MOST, Function

Floats = NDArray[np.float32]
TYPES: dict[Any, Any] = {INT: np.int32, FLOAT: np.float32, BOOL: np.bool_}


def _fma(a: Any, b: Any, c: Any) -> Any:
    """Rounds once. The product is exact in float64, and the sum is rounded to an odd last bit."""
    product, c = np.float64(a) * np.float64(b), np.float64(c)
    total = product + c
    error = (product - (total - (total - product))) + (c - (total - product))
    is_off = (abs(error) > 0) & (total.view(np.int64) & 1 == 0)
    return np.float32(np.where(is_off, np.nextafter(total, error * np.inf), total))


_OPERATIONS: dict[Any, Callable[..., Any]] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.FloorDiv: np.floor_divide, ast.Mod: np.mod, ast.USub: np.negative},
    **{ast.BitAnd: np.bitwise_and, ast.BitOr: np.bitwise_or, ast.BitXor: np.bitwise_xor},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.Not: np.logical_not},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, "abs": np.abs, "sqrt": np.sqrt},
    ast.LShift: lambda a, b: a << (b & 31),
    ast.RShift: lambda a, b: a >> (b & 31),
    "min": lambda a, b: np.where(b < a, b, a),
    "max": lambda a, b: np.where(b > a, b, a),
    "exp": lambda a: np.float32(np.exp(np.float64(a))),
    "log": lambda a: np.float32(np.log(np.float64(a))),
    "int": lambda a: np.int32(np.clip(np.nan_to_num(np.float64(a)), LEAST, MOST)),
    "float": lambda a: a,
    "fma": _fma,
}
_OF_FLOATS = (ast.Div, "sqrt", "exp", "log", "float", "fma")


def _alike(values: Sequence[Any], as_floats: bool = False) -> Sequence[Any]:
    """Beside a float, an int becomes one."""
    if as_floats or any(value.dtype == np.float32 for value in values):
        return [value.astype(np.float32, copy=False) for value in values]
    return values


def interpret(function: Function, inputs: Sequence[Floats], step: int, elements: Any) -> Floats:
    """The output at these flat indices."""
    interpreter = Interpreter(function)
    interpreter.place = [np.int32(axis) for axis in np.unravel_index(elements, function.out.shape)]
    interpreter.step = np.int32(step)
    for (name, stream), values in zip(function.inputs.items(), inputs, strict=True):
        is_whole = stream.role == "Gather"
        interpreter.names[name] = values.reshape(stream.shape) if is_whole else values[elements]
    interpreter.run(function.node.body)
    return np.broadcast_to(interpreter.names[function.out_name], elements.shape)


class Interpreter:
    def __init__(self, function: Function) -> None:
        self._function, self.names = function, dict(function.constants)
        self.place: list[Any] = []
        self.step = np.int32(0)

    def run(self, statements: Sequence[ast.stmt], chosen: Any = np.True_) -> None:
        """Only the `chosen` elements take part."""
        for node in statements:
            match node:
                case ast.Assign([ast.Name(name)], value):
                    kind = TYPES[self._function.variables.get(name, FLOAT)]
                    new = self.evaluate(value).astype(kind)
                    self.names[name] = np.where(chosen, new, self.names.get(name, new))
                case ast.If(test, then, otherwise):
                    holds = self.evaluate(test)
                    self.run(then, chosen & holds)
                    self.run(otherwise, chosen & ~holds)
                case ast.For(ast.Name(name), _, body):
                    for turn in self._function.loops[node]:
                        self.names[name] = np.int32(turn)
                        self.run(body, chosen)

    def evaluate(self, node: ast.expr) -> Any:
        with np.errstate(all="ignore"):
            return self._value(node)

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return TYPES[type(value).__name__](value)
            case ast.Name(name):
                return self.names[name]
            case ast.Subscript(ast.Name(name), place):
                array = self.names[name]
                axes = map(self._value, place.elts if isinstance(place, ast.Tuple) else [place])
                return array[
                    *(np.clip(i, 0, n - 1) for i, n in zip(axes, array.shape, strict=True))
                ]
            case ast.IfExp(test, a, b):
                return np.where(self._value(test), *_alike([self._value(a), self._value(b)]))
            case ast.BoolOp(sign, sides):
                return reduce(_OPERATIONS[type(sign)], map(self._value, sides))
            case ast.UnaryOp(sign, a):
                return self._apply(type(sign), a)
            case ast.BinOp(a, sign, b):
                return self._apply(type(sign), a, b)
            case ast.Compare(first, signs, rest):
                pairs = map(self._apply, map(type, signs), [first, *rest], rest)
                return reduce(np.logical_and, pairs)
            case ast.Call(ast.Name("index"), [axis]):
                return self.place[self._function.values[axis].low]
            case ast.Call(ast.Name("step")):
                return self.step
            case ast.Call(ast.Name(name), arguments) if name in self._function.helpers:
                return _call(self._function.helpers[name], [*map(self._value, arguments)])
            case ast.Call(ast.Name(name), arguments):
                return self._apply(name, *arguments)
        raise AssertionError(f"{ast.unparse(node)} passed the checker")

    def _apply(self, operation: Any, *operands: ast.expr) -> Any:
        values = _alike([*map(self._value, operands)], operation in _OF_FLOATS)
        return _OPERATIONS[operation](*values)


def _call(helper: Function, arguments: list[Any]) -> Any:
    called, (*body, last) = Interpreter(helper), helper.node.body
    for (name, kind), argument in zip(helper.variables.items(), arguments, strict=False):
        called.names[name] = argument.astype(TYPES[kind])
    called.run(body)
    assert isinstance(last, ast.Return)
    assert last.value
    return called.evaluate(last.value).astype(TYPES[helper.returns])
