"""A sparse matrix in panels of whole rows, and three places from which a GPU can multiply by it."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gpmbench.core.errors import UserError
from gpmbench.studies.lobpcg.problem import Problem
from libgpm import Device, DeviceArray, Pool, Region
from libgpm.kernels import THREADS, Module

RESIDENT, TILED, ZERO_COPY = "resident", "tiled", "zero-copy"
ENTRY_BYTES, OFFSET_BYTES = 12, 4
LARGEST_PANEL = 16 << 30
"""Its entries can be counted in 31 bits."""
ALIGNMENT = 256


class Panel(NamedTuple):
    first: int
    rows: int
    entries: int
    start: int
    """In the pool's file."""
    size: int


def size_of(matrix: sparse.csr_array) -> int:
    return int(ENTRY_BYTES * matrix.nnz + OFFSET_BYTES * (matrix.shape[0] + 1))


def least_budget(matrix: sparse.csr_array) -> int:
    """Two panels of the fullest row."""
    return 2 * (ENTRY_BYTES * int(np.diff(matrix.indptr).max()) + 2 * OFFSET_BYTES)


def check_budget(matrix: sparse.csr_array, budget: int) -> None:
    if budget < (least := least_budget(matrix)):
        raise UserError(
            f"A budget of {budget:,} bytes cannot hold two panels of this matrix, each of at least "
            f"one row.\nRaise lobpcg_budget to {least} or more."
        )


def cut(matrix: sparse.csr_array, most_bytes: int) -> list[Panel]:
    """Each takes as many rows as fit, so all but the last have about as many entries."""
    offsets = matrix.indptr.astype(np.int64)
    before, bounds = ENTRY_BYTES * offsets + OFFSET_BYTES * np.arange(len(offsets)), [0]
    while bounds[-1] < matrix.shape[0]:
        limit = before[bounds[-1]] + min(most_bytes, LARGEST_PANEL) - OFFSET_BYTES
        bounds.append(int(before.searchsorted(limit, "right")) - 1)
    panels, start = [], 0
    for first, end in pairwise(bounds):
        size = int(before[end] - before[first]) + OFFSET_BYTES
        panels.append(Panel(first, end - first, int(offsets[end] - offsets[first]), start, size))
        start += size + -size % ALIGNMENT
    return panels


class PlacedMatrix:
    """The problem's matrix over its norm, in a file of the pool, and `variant` of its use."""

    def __init__(
        self, device: Device, pool: Pool, problem: Problem, variant: str, budget: int
    ) -> None:
        matrix, self._device, self._variant = problem.matrix, device, variant
        if variant == TILED:
            check_budget(matrix, budget)
        self.panels = cut(matrix, budget // 2 if variant == TILED else LARGEST_PANEL)
        if "matrix" in pool:
            pool.remove("matrix")
        self.region = Region.create(pool, "matrix", self.panels[-1].start + self.panels[-1].size)
        for first, rows, _, start, size in self.panels:
            offsets = matrix.indptr[first : first + rows + 1]
            own = slice(offsets[0], offsets[-1])
            indices = np.concatenate([matrix.indices[own], offsets - offsets[0]]).astype(np.uint32)
            parts = [(matrix.data[own] / problem.norm).view(np.uint8), indices.view(np.uint8)]
            np.concatenate(parts, out=self.region.data[start : start + size])
        self._mapped, self._host = self.region.pin(), self.region.data.ctypes.data
        self._copies = device.new_stream()
        self._buffers: list[DeviceArray] = []
        if variant == RESIDENT:
            self._buffers = [
                device.upload(self.region.data[p.start :][: p.size]) for p in self.panels
            ]
        elif variant == TILED:
            largest = max(panel.size for panel in self.panels)
            self._buffers = [device.empty(largest, np.uint8) for _ in self.panels[:2]]
        self.gpu_bytes = sum(buffer.nbytes for buffer in self._buffers)

    def product(self, kernels: Module, block: DeviceArray, out: DeviceArray) -> Callable[[], None]:
        """A function that queues `out = A block`."""
        quads, launches = block.shape[-1] // 4, []
        for number, (first, rows, entries, start, _) in enumerate(self.panels):
            place = self._buffer(number) if self._buffers else self._mapped + start
            arguments = (place, entries, rows, quads, block, out[first:])
            blocks = -(-rows // (THREADS // quads))
            launches.append(kernels.prepare("multiply", blocks, THREADS, *arguments))

        def multiply() -> None:
            if self._variant == TILED:
                self._fetch(0)
            for number, launch in enumerate(launches):
                if self._variant == TILED:
                    self._device.stream.follow(self._copies)
                    self._fetch(number + 1)
                launch()

        return multiply

    def _buffer(self, number: int) -> int:
        return self._buffers[number % len(self._buffers)].address

    def _fetch(self, number: int) -> None:
        """Starts once the kernels queued so far, which may still read its buffer, have ended."""
        if number < len(self.panels):
            panel = self.panels[number]
            self._copies.follow(self._device.stream)
            self._copies.copy(self._buffer(number), self._host + panel.start, panel.size)

    def copy_through(self, scratch: DeviceArray) -> None:
        """Queues plain copies of the whole file, which show what the link can do."""
        for start in range(0, self.region.size, scratch.nbytes):
            size = min(scratch.nbytes, self.region.size - start)
            self._device.stream.copy(scratch.address, self._host + start, size)
