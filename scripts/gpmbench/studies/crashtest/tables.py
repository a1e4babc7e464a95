"""`libgpm.Table` as a store. The state is an array with a value for each key, or zeros for none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpmbench.core.timing import Stopwatch
from gpmbench.core.verify import require_equal
from gpmbench.harness.checkpointing import Checkpointing
from gpmbench.harness.modes.store import Store
from gpmbench.harness.state import Arrays, Saved, Span, State
from gpmbench.harness.workload import Answer, Footprint, Problem
from gpmbench.studies.crashtest.library import CellSizes
from libgpm import Device, DeviceArray, Pool, Table
from libgpm.kernels import Module

NAME = "table"
CASES = [{"cells": 3, "steps": 14}, {"cells": 48, "steps": 36}, {"cells": 130, "steps": 24}]
"""In the first most records hold the whole table, and in the second slices wrap round the ring."""
KILL_SIZES = {"cells": 1 << 13, "steps": 64}
GROWS_AT, REPLACED_AT = 3, 6
VIEWED_AT = (5, 10)
"""After these steps a kernel's view is taken, which waits for the batch."""
LARGE = (1, 15, 21, 22)
"""These steps set nearly all keys. Their records would leave too little room, or not fit at all."""


class Batches(Checkpointing[CellSizes]):
    """Each step either sets some keys or erases some."""

    sizes_schema = CellSizes

    @classmethod
    def footprint(cls, sizes: CellSizes) -> Footprint:
        return Footprint(pool=128 * sizes.cells, gpu=64 * sizes.cells)

    @classmethod
    def prepare(cls, problem: Problem[CellSizes]) -> Arrays:
        random, (cells, steps) = np.random.default_rng(problem.seed), dict(problem.sizes).values()
        states = np.zeros((1 + steps, cells), np.int64)
        for step in range(1, 1 + steps):
            is_large = step in LARGE
            keys = random.integers(cells, size=3 * cells if is_large else cells // 6 + 1)
            states[step] = states[step - 1]
            states[step, keys] = 0 if step % 4 == 0 else random.integers(1, 1 << 62, len(keys))
        return {"states": states}

    def __init__(
        self, device: Device, kernels: Module, problem: Problem[CellSizes], data: Arrays
    ) -> None:
        super().__init__(device, kernels, problem, data)
        self.values = device.empty(self.sizes.cells, np.int64)
        self.plan({"values": self.values}, self.sizes.steps, interval=1)

    def reset(self) -> None:
        self.values.set(self.data["states"][0])

    def advance(self, done: int, until: int) -> None:
        self.values.set(self.data["states"][until])

    def check(self, answer: Answer) -> None:
        require_equal("values", answer[0], self.data["states"][-1])


class TableBatches(Store):
    """A commit is the one batch that takes the table to the state. One in three waits."""

    def __init__(self, device: Device, pool: Pool, state: State) -> None:
        super().__init__(device, pool, state)
        self.pool, self.array = pool, state.arrays["values"]
        self.table = Table(NAME, capacity=self.array.size, dtype=np.int64, pool=pool)
        self.operands = device.zeros(4 * self.array.size, np.int64)
        self.staged = device.pinned(self.operands.shape, np.int64)
        self.held = self._values()

    def start(self) -> None:
        pass  # it is called only when nothing was committed

    def poison(self) -> None:
        pass

    def commit(
        self, mark: int, spans: Sequence[Span] = (), *, changes: int = 0, settled: bool = False
    ) -> None:
        before, after, wait = self.held, self.array.get(), mark % 3 == 0
        keys = np.flatnonzero(before != after)
        if mark == GROWS_AT:
            self.table.close()
            self.table = Table(NAME, capacity=self.array.size + 1, pool=self.pool)
        if mark == REPLACED_AT:
            keys = np.flatnonzero(after)
            self.table.load_state_dict({"keys": keys, "values": after[keys], "sequence": mark})
        elif not after[keys].all():
            self.table.erase(keys, wait=wait)
        elif mark % 2:
            self.table.put(*self._twice(keys, before[keys], after[keys]), wait=wait)
        else:
            self.table.add(*self._twice(keys, -before[keys], after[keys]), wait=wait)
        if mark in VIEWED_AT:
            self.table.view()
        self.held, self.in_flight = after, None if wait or mark in VIEWED_AT else mark

    def _twice(self, keys: NDArray[Any], *values: NDArray[Any]) -> list[DeviceArray]:
        """Each key with two values."""
        sent = self._send(np.concatenate([keys, keys, *values]))
        return [sent[: 2 * len(keys)], sent[2 * len(keys) :]]

    def _send(self, words: NDArray[Any]) -> DeviceArray:
        """They are still on their way to the GPU when this returns."""
        self.staged[: len(words)] = words
        self.device.stream.copy(self.operands.address, self.staged.ctypes.data, words.nbytes)
        return self.operands[: len(words)]

    def finish(self) -> None:
        self.table.wait()
        self.in_flight = None

    def recover(self, clock: Stopwatch) -> int:
        self.array.set(self.held)
        return self.table.sequence

    def close(self) -> None:
        self.table.close()

    def saved(self) -> Saved:
        self.table.close()
        self.table = Table(NAME, pool=self.pool)
        return Saved(self.table.sequence, {"values": self._values()})

    def _values(self) -> NDArray[np.int64]:
        keys = np.arange(self.array.size)
        values, found = (array.get() for array in self.table.get(self._send(keys)))
        require_equal("the keys that were found", found, values != 0)
        require_equal("the number of keys", len(self.table), int(found.sum()))
        return np.asarray(values)
