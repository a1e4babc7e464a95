"""Runs a schedule on this machine's cores and its GPU, and saves to the pool as it goes."""

import ctypes
import os
from collections.abc import Callable, Mapping
from functools import cache
from itertools import accumulate, cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpmbench.core import parallel
from gpmbench.core.builds import Builds
from gpmbench.core.errors import UserError
from gpmbench.core.sources import cuda_sources
from gpmbench.core.verify import digest
from gpmbench.harness.modes.store import POISON
from gpmbench.studies.scheduling.check import check
from gpmbench.studies.scheduling.costs import HOST, POOL, Costs, Step
from gpmbench.studies.scheduling.graph import Graph, Task
from libgpm import Device, Pool, Region
from libgpm.host import HostLibrary
from libgpm.toolchain import Toolchain

EXECUTOR = Path(__file__).with_name("executor.cu")
GPU_LANES = ("gpu0", "gpu0 in", "gpu0 out")
ALIGNMENT, MOST_ARGUMENTS = 256, 14


class Call(NamedTuple):
    """Of a C function that takes integers and pointers."""

    function: Any
    arguments: tuple[int, ...]
    returns_status: bool = True


Kernels = Callable[[Task, list[int], int], Call]
"""How to run a task, from the addresses of its inputs and outputs and a stream. 0 is the CPU."""


def worker_cores() -> int:
    """The GPU's three lanes take a core each, and one is left to the system."""
    return max(1, len(os.sched_getaffinity(0)) - len(GPU_LANES) - 1)


def build(source: Path, architecture: str | None, directory: Path) -> Path:
    """A library of host functions, for this very CPU."""
    options = ("-march=native", "-fopenmp-simd")
    flags = ("-Xcompiler=" + ",".join(options),) if architecture else options
    # nvcc puts its own -O after those for the host's compiler, so -O3 cannot be among them.
    toolchain = Toolchain(architecture, flags=("-O3", *flags))
    return Builds(toolchain, directory.resolve()).build(
        source.stem, cuda_sources(source), lambda to: toolchain.build_library(source, to)
    )


@cache
def _streams(executor: Path) -> dict[str, int]:
    return {lane: HostLibrary(executor).get("lane_stream") for lane in GPU_LANES}


def _offsets(sizes: Mapping[Any, float], start: int = 0) -> tuple[dict[Any, int], int]:
    rounded = (-(-int(size) // ALIGNMENT) * ALIGNMENT for size in (start, *sizes.values()))
    *starts, end = accumulate(rounded)
    return dict(zip(sizes, starts, strict=True)), end


class Runtime:
    """Each buffer has a place on the host and one on the GPU. The pool's file `name` holds a log,
    with a word for each datum that says it is saved, and then the data.

    If the file exists, it must be of the same graph and inputs.
    """

    def __init__(
        self,
        device: Device,
        executor: Path,
        pool: Pool,
        name: str,
        graph: Graph,
        inputs: Mapping[str, NDArray[Any]],
    ) -> None:
        self.graph, self._device, self._inputs = graph, device, inputs
        self._places, size = _offsets(dict(graph.data))
        self._host, self._gpu = device.pinned(size, np.uint8), device.empty(size, np.uint8)
        self._executor, self.library = HostLibrary(executor), ctypes.CDLL(str(executor))
        self.streams = _streams(executor)

        # A buffer's versions alternate between two slots, so a torn save spoils no newest one.
        turns = {buffer: cycle((0, 1)) for buffer in graph.newest}
        slots = {d: (graph.data[d], next(turns[graph.data[d].buffer])) for d in sorted(graph.kept)}
        starts, size = _offsets({s: s[0].size for s in slots.values()}, 8 * len(graph.data))
        self._slots = {datum: starts[slot] for datum, slot in slots.items()}

        layout = repr((graph.tasks, graph.data, sorted(graph.kept))).encode()
        identity = 1 + int(digest([np.frombuffer(layout, np.uint8), *inputs.values()])[:11], 16)
        region = Region.open(pool, name) if name in pool else Region.create(pool, name, size)
        if region.mark not in (0, identity) or region.size != size:
            raise UserError(f"{name} in {pool.path} is of other work.\nRemove it, or use another.")
        region.commit(identity)
        region.pin()
        self._region, self._pool = region, region.data
        self._log = self._pool[: 8 * len(graph.data)].view(np.uint64)

    def logged(self) -> set[int]:
        return set(np.flatnonzero(self._log).tolist())

    def saved(self, datum: int) -> NDArray[np.uint8]:
        return self._pool[self._slots[datum] :][: int(self.graph.data[datum].size)]

    def restart(self) -> Graph:
        """Forgets all that was saved, so that a step which does nothing gives a wrong answer."""
        self._log[:] = 0
        self._region.flush(0, self._log.nbytes)
        parallel.fill(self._pool[self._log.nbytes :], POISON)
        return self.resume()

    def resume(self) -> Graph:
        """Returns the tasks that are left, with what they start from on the host."""
        logged = self.logged()
        left = self.graph.remaining(logged)

        def load(datum: int) -> None:
            buffer = self.graph.data[datum].buffer
            source = self.saved(datum) if datum in logged else self._inputs[buffer]
            place = self._host[self._places[buffer] :][: source.nbytes]
            place[:] = source.reshape(-1).view(np.uint8)

        self._gpu.fill_bytes(POISON)
        parallel.fill(self._host, POISON)
        read = {datum for task in left.tasks for datum in task.inputs}
        parallel.each(load, list(read - left.producers().keys()))
        self._device.stream.wait()
        return left

    def calls(self, graph: Graph, steps: list[Step], kernels: Kernels) -> list[Call]:
        def address(datum: int, memory: str) -> int:
            if memory == POOL:
                return self._pool.ctypes.data + self._slots[datum]
            start = self._host.ctypes.data if memory == HOST else self._gpu.address
            return start + self._places[graph.data[datum].buffer]

        def call(step: Step) -> Call:
            stream = self.streams.get(step.lane, 0)
            if step.action == "run":
                task = graph.tasks[step.subject]
                operands = [address(datum, step.target) for datum in task.inputs + task.outputs]
                return kernels(task, operands, stream)
            ends = (address(step.subject, step.target), address(step.subject, step.source))
            function = self.library.step_copy if stream else self.library.step_flush
            return Call(function, (*ends, int(graph.data[step.subject].size), stream))

        return list(map(call, steps))

    def execute(self, steps: list[Step], calls: list[Call], rounds: int = 1) -> NDArray[np.float64]:
        """Each step's start and end in each round, in seconds from that round's start."""
        lanes = {lane: n for n, lane in enumerate(dict.fromkeys(step.lane for step in steps))}
        table = np.zeros((len(steps), 7 + MOST_ARGUMENTS), np.uint64)
        needs: list[int] = []
        for row, step, (function, arguments, returns_status) in zip(
            table, steps, calls, strict=True
        ):
            entry = self._log.ctypes.data + 8 * step.subject if step.action == "save" else 0
            address, stream = ctypes.cast(function, ctypes.c_void_p), self.streams.get(step.lane, 0)
            row[:5] = lanes[step.lane], address.value or 0, returns_status, stream, entry
            row[5 : 7 + len(arguments)] = len(needs), len(needs) + len(step.needs), *arguments
            needs += step.needs
        # A lane has the same core in every run. With too few cores, lanes sleep and do not spin.
        every = [*GPU_LANES, *(f"cpu{n}" for n in range(worker_cores()))]
        cores = dict(zip(every, sorted(os.sched_getaffinity(0), reverse=True), strict=False))
        spins = lanes.keys() <= cores.keys() and not self._device.emulated
        own = np.array([cores[lane] for lane in lanes], np.uint64) if spins else 0
        times = np.full((rounds, len(steps), 2), np.nan)
        waits = np.array(needs, np.uint64)
        self._executor.call("execute", table, len(steps), waits, len(lanes), own, rounds, times)
        return times

    def run(
        self, costs: Costs, steps: list[Step], calls: list[Call], rounds: int = 1
    ) -> list[Step]:
        """The steps with the times of the round of median length, checked."""
        times = self.execute(steps, calls, rounds)
        middle = times[times.max(axis=(1, 2), initial=0).argsort()[(rounds - 1) // 2]].tolist()
        measured = [s._replace(start=a, end=b) for s, (a, b) in zip(steps, middle, strict=True)]
        check(costs, measured)
        return measured
