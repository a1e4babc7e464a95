"""The three applications: their tasks, their inputs, and their answers by NumPy and SciPy."""

import ctypes
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from gpmbench.core import parallel
from gpmbench.core.errors import WrongAnswer
from gpmbench.core.verify import require_close
from gpmbench.studies.scheduling.graph import Graph, Task
from gpmbench.studies.scheduling.runtime import Call, Runtime
from gpmbench.workloads.inputs.glyphs import generated_digits

Array = NDArray[Any]

# As in stages.cu.
CONTROL, TILES, WEAK, STRONG = 8, 4, 40, 100
FRAMES, LAYERS = 8, (784, 64, 32, 10)


class App:
    """Independent chains of tasks. Each task writes a buffer, and a chain's last one is kept."""

    def __init__(self, stages: Path) -> None:
        self.graph, self._stages = Graph(), ctypes.CDLL(str(stages))
        self.inputs: dict[str, Array] = {}
        self.expected: dict[int, Array] = {}
        self.chains: list[int] = []
        """The one that each task belongs to."""
        self._shapes: dict[str, tuple[int, int, int]] = {}

    def give(self, name: str, values: Array) -> int:
        self.inputs[name] = values
        return self.graph.declare(name, values.nbytes)

    def add(self, kind: str, shape: tuple[int, int, int], width: int, *inputs: int) -> int:
        """`width` is the bytes of each row and column of its output, which it returns."""
        name, size = f"{kind} {len(self.expected)}", shape[0] * shape[1]
        output = self.graph.declare(name, size * width)
        self.graph.tasks.append(Task(name, kind, size, inputs, (), (output,)))
        self.chains.append(len(self.expected))
        self._shapes[name] = shape
        return output

    def end_chain(self, output: int, expected: Array) -> None:
        self.expected[output] = expected
        self.graph.kept = frozenset(self.expected)

    def call(self, task: Task, operands: list[int], stream: int) -> Call:
        first, second, output = operands[0], operands[-2], operands[-1]
        arguments = (stream, *self._shapes[task.name], first, second, output)
        return Call(self._stages[f"stage_{task.kind}"], arguments)

    def verify(self, runtime: Runtime) -> None:
        """What the pool holds."""

        def compare(datum: int) -> None:
            expected, name = self.expected[datum], self.graph.data[datum].buffer
            found = runtime.saved(datum).view(expected.dtype).reshape(expected.shape)
            require_close(name, found, expected, absolute=1e-4)

        if runtime.logged() != self.expected.keys():
            raise WrongAnswer("the log does not list the results")
        parallel.each(compare, list(self.expected))


def bezier(app: App, size: int, seed: int) -> None:
    """A surface of `size` by `size` points."""
    control = np.random.default_rng(seed).uniform(-1, 1, (3, CONTROL, CONTROL)).astype(np.float32)
    given, side = app.give("control", control), size // TILES
    t, i = np.linspace(0, 1, size).reshape(TILES, side, 1), np.arange(CONTROL)
    basis = special.comb(CONTROL - 1, i) * t**i * (1 - t) ** i[::-1]
    for tile, (row, column) in enumerate(np.ndindex(TILES, TILES)):
        points = (basis[row] @ control @ basis[column].T).astype(np.float32)
        app.end_chain(app.add("surface", (side, side, tile), 12, given), points)


def edges(frame: Array) -> Array:
    """Canny's, in integers, with one pass of hysteresis and zeros outside the frame."""
    taps = np.array([1, 4, 6, 4, 1])
    blurred = (
        ndimage.correlate(frame.astype(np.int32), np.outer(taps, taps), mode="constant") // 256
    )
    dy, dx = (ndimage.sobel(blurred, axis, mode="constant") for axis in (0, 1))
    length = abs(dx) + abs(dy)
    directions = [5 * abs(dy) <= 2 * abs(dx), 5 * abs(dx) <= 2 * abs(dy), dx * dy > 0, True]
    around = np.lib.stride_tricks.sliding_window_view(np.pad(length, 1), (3, 3))
    peaks = [
        (length >= around[..., 1 + y, 1 + x]) & (length > around[..., 1 - y, 1 - x])
        for y, x in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    peak = np.select(directions, peaks, False)
    near_strong = ndimage.binary_dilation(peak & (length >= STRONG), np.ones((3, 3)))
    return np.asarray(peak & (length >= WEAK) & near_strong, np.uint8)


def canny(app: App, size: int, seed: int) -> None:
    """Frames of `size` by `size` pixels: grey squares, with noise."""
    rng = np.random.default_rng(seed)
    squares = rng.integers(224, size=(FRAMES, size // 8, size // 8), dtype=np.uint8)
    frames = squares.repeat(8, 1).repeat(8, 2) + rng.integers(
        32, size=(FRAMES, size, size), dtype=np.uint8
    )
    for number, answer in enumerate(parallel.each(edges, list(frames))):
        datum = app.give(f"frame {number}", frames[number])
        for kind, width in (("blur", 1), ("sobel", 2), ("thin", 1), ("link", 1)):
            datum = app.add(kind, (size, size, 0), width, datum)
        app.end_chain(datum, answer)


def digits(app: App, size: int, seed: int) -> None:
    """A batch of `size` images through three dense layers, whose weights are random."""
    rng, images = np.random.default_rng(seed), generated_digits(size, seed)[0]
    values = (images.reshape(size, -1) / 255).astype(np.float32)
    datum = app.give("images", values)
    for kind, (inputs, outputs) in zip(
        ("first", "second", "scores"), pairwise(LAYERS), strict=True
    ):
        weights = rng.normal(0, (2 / inputs) ** 0.5, (inputs, outputs)).astype(np.float32)
        datum = app.add(kind, (size, outputs, inputs), 4, datum, app.give(f"to {kind}", weights))
        values = np.maximum(values @ weights.astype(float), -np.inf if kind == "scores" else 0)
    app.end_chain(datum, values.astype(np.float32))


APPS: dict[str, Callable[[App, int, int], None]] = {
    "bezier": bezier,
    "canny": canny,
    "digits": digits,
}
