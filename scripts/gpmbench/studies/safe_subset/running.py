"""Runs a program's passes on the device, durably or not, and compares them with the interpreter."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from gpmbench.core.errors import WrongAnswer
from gpmbench.studies.safe_subset.generator import Launch
from gpmbench.studies.safe_subset.interpreter import Floats, interpret
from gpmbench.studies.safe_subset.language import Program
from libgpm import Device, Pool, Region
from libgpm.kernels import Module

Passes = list[Callable[[], None]]

POISON = 0x7E
"""The bytes of an output that nothing has written: a finite float, unlike any result."""
INEXACT = 1e-4
"""The error allowed where two sides round differently."""
INTERPRETED, FEWEST_ELEMENTS, SAMPLED_PASSES = 1 << 26, 1024, 6
"""A program of more operations than the first has a sample of its passes and elements compared."""


def require_alike(what: str, found: Floats, expected: Floats, allowed: float) -> float:
    """Returns the largest error, relative to the expected value or to their mean if that is larger.
    A kernel may mean an infinity or a NaN, which then must be one on both sides."""
    differ = found != expected
    if not differ.any():
        return 0
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(abs(expected), posinf=0)
        errors = abs(found - expected) / np.maximum(sizes, np.float32(sizes.mean(dtype=np.float64)))
    np.maximum(errors, np.finfo(np.float32).tiny, out=errors)  # none may round to 0
    errors[~differ | (np.isnan(found) & np.isnan(expected))] = 0
    worst = errors.argmax()  # a NaN, if there is one
    if not errors[worst] <= allowed:
        raise WrongAnswer(f"{what} gives {found[worst]} for {expected[worst]}")
    return float(errors[worst])


class Loaded:
    """A program's seeded inputs, above 0 and up to 1, and the buffers for its outputs."""

    def __init__(self, device: Device, program: Program, seed: int) -> None:
        self.device, self.program, self._random = device, program, np.random.default_rng(seed)
        sizes = [stream.size for stream in program.passes[0].inputs.values()]
        self.inputs: list[Floats] = [self._random.random(size, np.float32) for size in sizes]
        for values in self.inputs:
            np.subtract(1, values, out=values)
        self._inputs = [device.upload(values) for values in self.inputs]
        self.buffers = [device.empty(size, np.float32) for size in program.buffer_sizes]

    def poison(self) -> None:
        for buffer in self.buffers:
            buffer.fill_bytes(POISON)

    def prepare(
        self, kernels: Module, launches: Sequence[Launch], saved: "Saved | None" = None
    ) -> Passes:
        passes, streams = [], np.zeros(12, np.uint64)  # as in streams.cuh
        streams[: len(self._inputs)] = [array.address for array in self._inputs]
        for step, (name, blocks, threads, more) in enumerate(launches):
            streams[0] = streams[8 if step else 0]
            streams[8] = self.buffers[step % 2].address
            streams[9:] = saved.addresses(step) if saved else 0
            passes.append(kernels.prepare(name, blocks, threads, streams.tobytes(), step, *more))
        return passes

    def output(self, step: int = -1) -> Floats:
        step %= len(self.program.passes)
        return self.buffers[step % 2][: self.program.passes[step].out.size].get()

    def verify(self, passes: Passes) -> float:
        """Runs them. Each is interpreted on the input that the device gave it."""
        functions, output = self.program.passes, cache(self.output)
        steps = set(range(len(functions)))
        if sum(function.operations * function.out.size for function in functions) > INTERPRETED:
            steps = {0, max(steps), *self._random.permutation(len(steps))[:SAMPLED_PASSES]}
        self.poison()
        error = 0.0
        for step, (function, launch) in enumerate(zip(functions, passes, strict=True)):
            launch()
            if step not in steps:
                continue
            size = function.out.size
            count = max(FEWEST_ELEMENTS, INTERPRETED // len(steps) // function.operations)
            elements = np.arange(min(size, count))
            if count < size:
                elements = np.r_[0, size - 1, self._random.integers(size, size=min(count, 1 << 16))]
            inputs = [output(step - 1), *self.inputs[1:]] if step else self.inputs
            expected = interpret(function, inputs, step, elements)
            what = f"{self.program.name}, in pass {step} and against the interpreter,"
            allowed = 0 if function.is_exact else INEXACT
            error = max(error, require_alike(what, output(step)[elements], expected, allowed))
        return error


class Saved:
    """A file in the pool with a program's output buffers, and then a mark for each tile."""

    def __init__(self, pool: Pool, name: str, loaded: Loaded, tiles: int) -> None:
        self._loaded = loaded
        self._starts = np.cumsum(
            [0, *(b.nbytes + -b.nbytes % 256 for b in loaded.buffers)]
        ).tolist()
        size = self._starts[-1] + 4 * tiles
        self._region = Region.open(pool, name) if name in pool else Region.create(pool, name, size)
        self._address = self._region.pin()
        self.marks = self._region.data[self._starts[-1] : size].view(np.uint32)
        self._done = loaded.device.empty(tiles, np.uint32)

    def addresses(self, step: int) -> list[int]:
        start, marks = self._starts[step % 2], self._starts[-1]
        return [self._address + start, self._address + marks, self._done.address]

    def recover(self) -> None:
        """After this, running every pass computes just the tiles that are not done."""
        for number, buffer in enumerate(self._loaded.buffers):
            buffer.set(self._floats(number, buffer.size))
        self._done.set(self.marks)

    def clear(self) -> None:
        self.marks[:] = 0
        self._region.flush(self._starts[-1], self.marks.nbytes)
        self._done.set(self.marks)

    def output(self) -> Floats:
        passes = self._loaded.program.passes
        return self._floats((len(passes) - 1) % 2, passes[-1].out.size)

    def _floats(self, buffer: int, count: int) -> Floats:
        return self._region.data[self._starts[buffer] :][: 4 * count].view(np.float32)
