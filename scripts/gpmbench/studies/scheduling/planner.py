"""What a policy works with: forecasts of when a task would finish, given those placed so far."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpmbench.studies.scheduling.costs import HOST, POOL, Costs, Hop

Order = list[tuple[int, int]]
"""Each task with its worker, which runs its own tasks in this order."""


class Timeline:
    """When a lane is idle."""

    def __init__(self) -> None:
        self._starts, self._ends = [0.0], [math.inf]

    def fit(self, ready: float, seconds: float) -> float:
        """The first moment from `ready` on at which it is idle for that long."""
        starts, ends = self._starts, self._ends
        gap = bisect_left(ends, ready + seconds)
        while starts[gap] + seconds > ends[gap]:
            gap += 1
        return max(ready, starts[gap])

    def take(self, start: float, seconds: float) -> None:
        gap = bisect_left(self._ends, start + seconds)
        around = ((self._starts[gap], start), (start + seconds, self._ends[gap]))
        left = [(first, last) for first, last in around if last > first]
        self._starts[gap : gap + 1] = [first for first, _ in left]
        self._ends[gap : gap + 1] = [last for _, last in left]


class Move(NamedTuple):
    datum: int
    target: str
    hop: Hop
    start: float
    end: float


class Forecast(NamedTuple):
    task: int
    worker: int
    start: float
    """After waiting for the worker, and for inputs that its memory lacks."""
    seconds: float
    """For which the worker is busy."""
    done: float
    """When it has run, and what it keeps is in the pool."""
    moves: list[Move]


class Planner:
    def __init__(self, costs: Costs) -> None:
        self.costs = costs
        self.copies: dict[int, dict[str, float]] = defaultdict(lambda: {HOST: 0.0})
        """When each datum is valid in each memory. The first is the one that it was made in."""
        self.horizon = 0.0
        """When all that is placed will be done."""
        self._lanes: dict[str, Timeline] = defaultdict(Timeline)
        self._placed: list[Forecast] = []

    def forecasts(self, task: int, workers: Iterable[int] | None = None) -> list[Forecast]:
        """One for each worker. The tasks that it depends on must have been placed."""
        costs, found = self.costs, []
        fetched: dict[str, tuple[float, list[Move], list[tuple[int, Hop]]]] = {}
        for index in range(len(costs.workers)) if workers is None else workers:
            worker = costs.workers[index]
            if worker.memory not in fetched:
                fetched[worker.memory] = (
                    *self._fetch(task, worker.memory),
                    costs.saves(task, worker),
                )
            ready, moves, saves = fetched[worker.memory]
            seconds = costs.seconds[task][index] + sum(h.seconds for _, h in saves if not h.lane)
            start = self._lanes[worker.name].fit(ready, seconds)
            done = start + seconds
            for datum, hop in saves:
                if hop.lane:
                    moves = [*moves]
                    done = self._move(datum, POOL, hop, done, moves)
            found.append(Forecast(task, index, start, seconds, done, moves))
        return found

    def place(self, choice: Forecast) -> None:
        worker, end = self.costs.workers[choice.worker], choice.start + choice.seconds
        self._lanes[worker.name].take(choice.start, choice.seconds)
        for datum in self.costs.graph.tasks[choice.task].outputs:
            self.copies[datum] = {worker.memory: end}
        for move in choice.moves:
            self.copies[move.datum][move.target] = move.end
            if move.hop.lane:
                self._lanes[move.hop.lane].take(move.start, move.hop.seconds)
        self.horizon = max(self.horizon, choice.done)
        self._placed.append(choice._replace(moves=[]))

    def order(self) -> Order:
        placed = sorted(self._placed, key=lambda each: (each.start, each.start + each.seconds))
        return [(each.task, each.worker) for each in placed]

    def _fetch(self, task: int, memory: str) -> tuple[float, list[Move]]:
        """When the memory can have the task's inputs, and the transfers that this takes."""
        moves: list[Move] = []

        def arrival(datum: int, target: str) -> float:
            if target in (copies := self.copies[datum]):
                return copies[target]
            hop = self.costs.hop(datum, next(iter(copies)), target)
            return self._move(datum, target, hop, arrival(datum, hop.source), moves)

        inputs, consumed = (
            self.costs.graph.tasks[task].inputs,
            self.costs.graph.tasks[task].consumed,
        )
        times = [arrival(datum, memory) for datum in inputs]
        times += [self.copies[datum].get(POOL, 0) for datum in consumed]  # saved, then overwritten
        return max(times, default=0.0), moves

    def _move(self, datum: int, target: str, hop: Hop, ready: float, moves: list[Move]) -> float:
        if hop.lane:
            ready = max([ready, *(move.end for move in moves if move.hop.lane == hop.lane)])
            ready = self._lanes[hop.lane].fit(ready, hop.seconds)
        moves.append(Move(datum, target, hop, ready, ready + hop.seconds))
        return moves[-1].end


Policy = Callable[[Planner], None]
"""A scheduler: it places every task."""


def plan(costs: Costs, policy: Policy) -> Order:
    policy(planner := Planner(costs))
    return planner.order()
