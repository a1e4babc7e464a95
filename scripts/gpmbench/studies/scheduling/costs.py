"""Workers, the links between their memories, and the seconds that each takes over a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal, NamedTuple

from gpmbench.studies.scheduling.graph import Graph

HOST, POOL = "host", "pool"

Lookup = Callable[[str, bool, float], float]
"""Seconds, from a kind of task or transfer, whether a GPU does it, and its size."""


class Worker(NamedTuple):
    name: str
    memory: str
    is_gpu: bool


class Hop(NamedTuple):
    """One transfer of a datum."""

    kind: str
    source: str
    lane: str
    """What it keeps busy, if anything."""
    seconds: float


class Step(NamedTuple):
    """A line of a schedule. Its lane, a worker or one way of a link, does one step at a time."""

    action: Literal["run", "copy", "save"]
    kind: str
    subject: int
    """The task that runs, or else a datum."""
    lane: str
    source: str
    target: str
    """These two are memories. A task has its worker's for both."""
    start: float
    end: float
    needs: tuple[int, ...]
    """The earlier steps that it waits for."""

    @property
    def uses_gpu(self) -> bool:
        return not {self.source, self.target} <= {HOST, POOL}


class Costs(ABC):
    def __init__(self, graph: Graph, workers: list[Worker], seconds: list[list[float]]) -> None:
        self.graph, self.workers = graph, workers
        self.seconds = seconds
        """Of each task on each worker."""

    @abstractmethod
    def hop(self, datum: int, origin: str, target: str) -> Hop:
        """The last transfer on the way from the memory in which it was made to another."""

    def saves(self, task: int, worker: Worker) -> list[tuple[int, Hop]]:
        """Those of its outputs that go to the pool."""
        kept = self.graph.kept.intersection(self.graph.tasks[task].outputs)
        return [(datum, self.hop(datum, worker.memory, POOL)) for datum in sorted(kept)]


class Server(Costs):
    """Cores that share the host's memory, and GPUs with one link each, to the host."""

    def __init__(self, graph: Graph, cores: int, gpus: int, lookup: Lookup) -> None:
        workers = [Worker(f"cpu{n}", HOST, False) for n in range(cores)]
        workers += [Worker(f"gpu{n}", f"gpu{n}", True) for n in range(gpus)]
        kinds = {(task.kind, task.size) for task in graph.tasks}
        rows = {(kind, n): [lookup(kind, w.is_gpu, n) for w in workers] for kind, n in kinds}
        super().__init__(graph, workers, [rows[task.kind, task.size] for task in graph.tasks])
        self._lookup = lookup

    def hop(self, datum: int, origin: str, target: str) -> Hop:
        size = self.graph.data[datum].size
        if target not in (HOST, POOL):
            return Hop("upload", HOST, f"{target} in", self._lookup("upload", True, size))
        if origin != HOST:
            return Hop("download", origin, f"{origin} out", self._lookup("download", True, size))
        return Hop("flush", HOST, "", self._lookup("flush", False, size))  # the task's core does it


class Network(Costs):
    """A user's graph: each worker has its own memory, and transfers do not contend."""

    def hop(self, datum: int, origin: str, target: str) -> Hop:
        return Hop("edge", origin, "", self.graph.data[datum].size)


def makespan(steps: list[Step]) -> float:
    return max((step.end for step in steps), default=0)


def lower_bound(costs: Costs) -> float:
    """No schedule is shorter than the longest path, each task on its fastest worker, nor than any
    weighted mean of the workers' loads."""
    ends: dict[int, float] = {}
    bounds = [0.0]
    for task, row in zip(costs.graph.tasks, costs.seconds, strict=True):
        bounds.append(max((ends.get(datum, 0) for datum in task.inputs), default=0) + min(row))
        ends |= dict.fromkeys(task.outputs, bounds[-1])
    speeds = [1 / max(sum(column), 1e-12) for column in zip(*costs.seconds, strict=True)]
    for weights in ([1.0] * len(speeds), speeds):
        least = (min(w * s for w, s in zip(weights, row, strict=True)) for row in costs.seconds)
        bounds.append(sum(least) / sum(weights))
    return max(bounds)
