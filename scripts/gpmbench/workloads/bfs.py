"""BFS: breadth-first search, committing each level's new frontier."""

from itertools import count
from pathlib import Path

import numpy as np
from pydantic import Field

from gpmbench.core import parallel
from gpmbench.core.errors import WrongAnswer
from gpmbench.core.timing import Stopwatch
from gpmbench.core.verify import require_equal
from gpmbench.harness.modes.store import Store
from gpmbench.harness.state import Appends, Arrays, Saved, Span, State
from gpmbench.harness.workload import Answer, Footprint, Problem, Sizes, Task, Workload
from libgpm import Device
from libgpm.kernels import THREADS, Module

STARTS_LEVEL = 1 << 31
AHEAD = 16
"""Launches kept in the queue, in every mode, so that the GPU does not wait for the host."""


class BfsSizes(Sizes, frozen=True):
    vertices: int = Field(ge=30, le=1 << 30)


class BfsTask(Task[BfsSizes]):
    def __init__(self, problem: Problem[BfsSizes], data: Arrays) -> None:
        super().__init__(problem, data)
        self.vertices = len(data["levels"])
        self.final_mark = int(np.count_nonzero(data["levels"] >= 0))
        self.items = int(data["levels"].max()) + 1

    def answer(self, saved: Saved) -> Answer:
        pieces = parallel.pieces(saved.arrays["queue"][: saved.mark])
        begun = parallel.each(lambda piece: int(np.count_nonzero(piece >= STARTS_LEVEL)), pieces)
        before = np.cumsum([0, *begun], dtype=np.int32)
        levels = np.empty(self.vertices, np.int32)
        parallel.fill(levels, 0xFF)  # which is -1

        def place(index: int) -> None:
            vertices = pieces[index] & np.uint32(STARTS_LEVEL - 1)
            if vertices.max() >= self.vertices:
                raise WrongAnswer("the queue holds a vertex that is not in the graph")
            starts = pieces[index] >= STARTS_LEVEL
            levels[vertices] = np.cumsum(starts, dtype=np.int32) + (before[index] - 1)

        parallel.each(place, range(len(pieces)))
        return [levels]

    def check(self, answer: Answer) -> None:
        require_equal("levels", answer[0], self.data["levels"])


class Bfs(Workload[BfsSizes], BfsTask):
    label = "BFS"
    kind = "native"
    source = "bfs"
    sizes_schema = BfsSizes
    crash_sizes = {"vertices": 300}
    settings = ("bfs_graph", "bfs_source", "graph_format", "graph_undirected")
    item_unit = "levels"

    @classmethod
    def footprint(cls, sizes: BfsSizes) -> Footprint:
        return Footprint(pool=4 * sizes.vertices, gpu=20 * sizes.vertices)

    @classmethod
    def prepare(cls, problem: Problem[BfsSizes]) -> Arrays:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        from gpmbench.workloads.inputs.graphs import read_graph
        from gpmbench.workloads.inputs.roads import road_graph

        options = problem.options
        if "bfs_graph" in options:
            undirected = options.get("graph_undirected", False)
            graph = read_graph(Path(options["bfs_graph"]), options.get("graph_format"), undirected)
        else:
            graph = road_graph(problem.sizes.vertices, problem.seed)
        source = graph.default_source
        if "bfs_source" in options:
            source = graph.index_of(options["bfs_source"])
        arcs = (np.ones(len(graph.targets)), graph.targets, graph.offsets)
        hops = dijkstra(csr_array(arcs, (len(graph.ids),) * 2), indices=source, unweighted=True)
        reached = f"BFS reaches {np.isfinite(hops).sum():,} from vertex {graph.ids[source]}"
        return {
            "input_summary": np.array(f"{graph.describe()}; {reached}" if graph.origin else ""),
            "offsets": graph.offsets,
            "targets": graph.targets,
            "source": np.array(source),
            "levels": np.where(np.isfinite(hops), hops, -1).astype(np.int32),
        }

    def __init__(
        self, device: Device, kernels: Module, problem: Problem[BfsSizes], data: Arrays
    ) -> None:
        super().__init__(device, kernels, problem, data)
        self.graph = (device.upload(data["offsets"]), device.upload(data["targets"]))
        self.queue = device.empty(self.vertices, np.uint32)
        self.visited = device.empty(-(-self.vertices // 32), np.uint32)
        self.search = device.empty(5, np.uint32)
        self.lengths = device.pinned(AHEAD, np.uint32)
        self.state = State({"queue": self.queue}, Appends())

    def reset(self) -> None:
        self.queue.fill_bytes(0)

    def run(self, store: Store, clock: Stopwatch, start: int = 0) -> None:
        queue = (self.queue, store.address("queue"), store.mark_view())
        length = start
        if length == 0:
            source = int(self.data["source"])
            self.kernels.launch(f"enqueue_source_{store.policy}", 1, 1, source, *queue)
            store.commit(length := 1, [Span("queue", 0, 1)])
        self.visited.fill_bytes(0)
        self.search.fill_bytes(0)
        self.kernels.map("resume", length, self.queue, length, self.visited, self.search)

        self.lengths.fill(0)
        lengths = self.lengths.data
        expand = self.kernels.prepare(
            f"expand_{store.policy}",
            min(self.kernels.blocks_for(self.vertices), self.device.multiprocessors),
            THREADS,
            *(*self.graph, self.visited, *queue, self.search, self.lengths, AHEAD),
        )
        for _ in range(AHEAD):
            expand()
        committed = length
        for launch in count():
            entry = launch % AHEAD
            if lengths[entry] == 0:
                self.device.stream.wait()
            grown, lengths[entry] = lengths[entry], 0
            if grown <= length:
                return
            expand()
            length = grown
            # Levels that have already ended go together, at most once around the ring.
            if store.merges_steps and entry + 1 < AHEAD and lengths[entry + 1] > length:
                continue
            store.commit(length, [Span("queue", committed, length)], settled=True)
            committed = length


WORKLOAD = Bfs
