"""The subset's rules, and what the checker knows of a program that keeps them."""

import ast
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

RULES = {
    "no-pointers": "A stream is not a value. Read its elements, and pass only numbers.",
    "no-allocation": "Keep numbers in variables, and declare every array as a parameter.",
    "no-recursion": "Use a loop over a constant range.",
    "constant-loops": "Loop over range() of constants, and skip turns with an if.",
    "static-shapes": "Declare a stream as In, Gather or Out, with one or two constant sizes.",
    "own-element": "Have one Out, and assign to its name on every path, as in `out = x`.",
    "read-or-write": "Work in a variable and assign it to the Out last. For passes, use @repeat.",
    "clamped-gather": "Declare it as Gather, and give one int for each of its sizes.",
    "types": "Convert with float() or int(), compare to get a condition, or start a sum at 0.0.",
    "subset": "Use only what docs/gpmbench/safe_subset.md lists.",
    "limits": "Make it smaller, or split it into several kernels.",
}
"""The way out of breaking each."""

INT, FLOAT, BOOL = "int", "float", "bool"
LEAST, MOST = -(2**31), 2**31 - 1


class Violation(Exception):
    def __init__(self, rule: str, node: ast.AST, what: str) -> None:
        self.line = getattr(node, "lineno", 1)
        super().__init__(f"[{rule}] {what}.\n{RULES[rule]}")


class Value(NamedTuple):
    """What is known of an expression: its type and, for an int, its range."""

    kind: str
    low: int = LEAST
    high: int = MOST
    wraps: bool = False
    """Whether computing it may overflow."""


class Stream(NamedTuple):
    role: str
    """`In`, `Gather` or `Out`."""
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(eq=False)
class Function:
    """A kernel, or a helper: a function from numbers to a number."""

    node: ast.FunctionDef
    constants: dict[str, Any]
    inputs: dict[str, Stream] = field(default_factory=dict)
    out_name: str = ""
    out: Stream = field(default=Stream("Out", ()))
    returns: str = FLOAT
    variables: dict[str, str] = field(default_factory=dict)
    """The type of each, a helper's parameters first."""
    values: dict[ast.AST, Value] = field(default_factory=dict)
    loops: dict[ast.For, range] = field(default_factory=dict)
    helpers: dict[str, "Function"] = field(default_factory=dict)
    """All that it reaches, each after those that it calls."""
    # These count its helpers in.
    is_exact: bool = True
    """False with exp or log, which a GPU rounds in its own way."""
    size: int = 0
    """Expressions and statements in its text."""
    operations: int = 0
    """The most of those that one element evaluates."""
    turns: int = 0
    """The most turns of loops that one element takes."""


@dataclass(frozen=True)
class Program:
    """Each pass after the first takes the output of the one before as its first input."""

    name: str
    passes: list[Function]
    source_lines: int

    @property
    def loop_bound(self) -> int:
        return sum(max(1, function.turns) for function in self.passes)

    @property
    def buffer_sizes(self) -> list[int]:
        """Elements of the outputs, between which the passes alternate."""
        return [function.out.size for function in self.passes[:2]]

    @property
    def static_bytes(self) -> int:
        inputs = self.passes[0].inputs.values()
        return 4 * (sum(stream.size for stream in inputs) + sum(self.buffer_sizes))
