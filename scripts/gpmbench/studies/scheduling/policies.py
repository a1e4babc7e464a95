"""The schedulers: HEFT, DADA, and for tiny graphs the optimum."""

import math
from collections.abc import Sequence
from statistics import fmean

import networkx as nx

from gpmbench.studies.scheduling.costs import Costs
from gpmbench.studies.scheduling.planner import Order, Planner

BISECTIONS = 10
"""Of the logarithm of DADA's guess. They narrow a range of a million to 1.4%."""


def heft(planner: Planner) -> None:
    ranks = upward_ranks(planner.costs)
    for task in sorted(range(len(ranks)), key=lambda task: -ranks[task]):
        planner.place(min(planner.forecasts(task), key=lambda forecast: forecast.done))


def upward_ranks(costs: Costs) -> list[float]:
    """A task's mean seconds, plus the longest path of such tasks and transfers to the end."""
    tasks, ranks = costs.graph.tasks, []
    source, target = costs.workers[0].memory, costs.workers[-1].memory
    after: dict[int, float] = {}
    for task, row in zip(tasks[::-1], costs.seconds[::-1], strict=True):
        ranks.append(fmean(row) + max((after.get(datum, 0) for datum in task.outputs), default=0))
        for datum in task.inputs:
            transfer = costs.hop(datum, source, target).seconds if source != target else 0
            after[datum] = max(after.get(datum, 0), transfer + ranks[-1])
    return ranks[::-1]


def dada(planner: Planner, alpha: float) -> None:
    """A batch is the tasks that are ready once the batches before it have run."""
    graph, flow = planner.costs.graph, nx.DiGraph()
    producers = graph.producers()
    flow.add_nodes_from(range(len(graph.tasks)))
    for index, task in enumerate(graph.tasks):
        flow.add_edges_from((producers[d], index) for d in task.inputs if d in producers)
    for tasks in nx.topological_generations(flow):
        for index, worker in sorted(Batch(planner, sorted(tasks), alpha).assign().items()):
            planner.place(*planner.forecasts(index, [worker]))


class Batch:
    """Independent tasks, which DADA shares out by guessing how long they will take."""

    def __init__(self, planner: Planner, tasks: list[int], alpha: float) -> None:
        costs, self._alpha = planner.costs, alpha
        self._seconds = {task: costs.seconds[task] for task in tasks}
        self._gpus = [index for index, worker in enumerate(costs.workers) if worker.is_gpu]
        self._cpus = [index for index, worker in enumerate(costs.workers) if not worker.is_gpu]
        self._by_speedup = sorted(tasks, key=self._speedup, reverse=True)
        affinities = []
        for task in tasks:
            consumed = costs.graph.tasks[task].consumed
            held = [
                sum(costs.graph.data[d].size for d in consumed if w.memory in planner.copies[d])
                for w in costs.workers
            ]
            if most := max(held):
                affinities.append((most, task, [w for w, size in enumerate(held) if size == most]))
        self._by_affinity = sorted(affinities, key=lambda affinity: -affinity[0])

    def _speedup(self, task: int) -> float:
        row = self._seconds[task]
        cpu, gpu = (min((row[w] for w in kind), default=1) for kind in (self._cpus, self._gpus))
        return cpu / gpu if gpu else math.inf

    def assign(self) -> dict[int, int]:
        """Each task's worker, under the least guess that is accepted."""
        low = max(map(min, self._seconds.values()))
        high = 2 * sum(map(max, self._seconds.values()))
        if (best := self._attempt(low)) is not None:
            return best
        best = self._attempt(high)
        for _ in range(BISECTIONS):
            guess = math.sqrt(low) * math.sqrt(high)
            if (found := self._attempt(guess)) is None:
                low = guess
            else:
                best, high = found, guess
        assert best is not None
        return best

    def _attempt(self, guess: float) -> dict[int, int] | None:
        loads, chosen = [0.0] * (len(self._cpus) + len(self._gpus)), {}

        def give(task: int, workers: Sequence[int], below: float = math.inf) -> bool:
            """To the least loaded of those that run it within the guess, if one is below a load."""
            row = self._seconds[task]
            if able := [w for w in workers if row[w] <= guess and loads[w] < below]:
                chosen[task] = worker = min(able, key=loads.__getitem__)
                loads[worker] += row[worker]
            return bool(able)

        forced = []
        for kind, other in ((self._gpus, self._cpus), (self._cpus, self._gpus)):
            rows = {t: r for t, r in self._seconds.items() if all(r[w] > guess for w in other)}
            if sum(min(row[w] for w in kind) for row in rows.values()) > guess * len(kind):
                return None  # no schedule is as short as the guess
            forced += [(task, kind) for task in rows]
        for _, task, holders in self._by_affinity:
            give(task, holders, self._alpha * guess)
        for task, kind in forced:
            if task not in chosen:
                give(task, kind)
        for task in self._by_speedup:
            if task not in chosen and not give(task, self._gpus, (1 + self._alpha) * guess):
                give(task, self._cpus)
        return chosen if max(loads) <= (2 + self._alpha) * guess else None


def is_tiny(costs: Costs) -> bool:
    tasks = len(costs.graph.tasks)
    return tasks <= 8 and math.factorial(tasks) * len(costs.workers) ** tasks <= 2e7


def optimum(costs: Costs) -> Order:
    """Of a user's graph. It tries each worker and each order that could beat the best so far."""
    graph, producers = costs.graph, costs.graph.producers()
    shortest, best = math.inf, Order()

    def extend(placed: dict[int, tuple[int, float]], free: list[float], latest: float) -> None:
        nonlocal shortest, best
        if len(placed) == len(graph.tasks):
            shortest, best = max(free), [(task, worker) for task, (worker, _) in placed.items()]
        for index, task in enumerate(graph.tasks):
            if index in placed or any(producers[datum] not in placed for datum in task.inputs):
                continue
            edges = [(*placed[producers[datum]], graph.data[datum].size) for datum in task.inputs]
            for worker, seconds in enumerate(costs.seconds[index]):
                start = max([free[worker], *(end + s * (w != worker) for w, end, s in edges)])
                end = start + seconds
                if start >= latest and max(end, *free) < shortest:  # each schedule once, by starts
                    later = [*free[:worker], end, *free[worker + 1 :]]
                    extend(placed | {index: (worker, end)}, later, start)

    extend({}, [0.0] * len(costs.workers), 0)
    return best
