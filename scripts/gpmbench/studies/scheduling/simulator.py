"""Plays a policy's order event by event, and gives the steps that a real run then follows."""

from collections import defaultdict
from collections.abc import Generator
from contextlib import ExitStack
from typing import Any

import simpy

from gpmbench.studies.scheduling.check import check
from gpmbench.studies.scheduling.costs import HOST, POOL, Costs, Hop, Step
from gpmbench.studies.scheduling.planner import Order

Process = Generator[simpy.Event, Any, int]
"""Its value is the number of its step."""


def simulate(costs: Costs, order: Order) -> list[Step]:
    """The steps in the order of their ends, checked."""
    steps = _Simulation(costs, order).steps
    check(costs, steps, timed_by_costs=True)
    return steps


class _Simulation:
    """A datum leaves as soon as it is made. A link first carries what is needed first."""

    def __init__(self, costs: Costs, order: Order) -> None:
        self.steps: list[Step] = []
        self._costs, self._clock = costs, simpy.Environment()
        self._lanes: dict[str, simpy.PriorityResource] = defaultdict(
            lambda: simpy.PriorityResource(self._clock)
        )
        self._copies: dict[int, dict[str, simpy.Event | None]] = defaultdict(lambda: {HOST: None})
        """What makes each datum valid in each memory, starting with the one that it is made in."""
        last: dict[int, simpy.Event] = {}
        results = costs.graph.results()
        for turn, (index, number) in enumerate(order):
            task, worker = costs.graph.tasks[index], costs.workers[number]
            needs = [self._copy(datum, worker.memory, turn) for datum in task.inputs]
            needs += [self._copies[datum].get(POOL) for datum in task.consumed]
            work = Hop(task.kind, worker.memory, worker.name, costs.seconds[index][number])
            needs.append(last.get(number))
            last[number] = self._start("run", index, work, worker.memory, needs, turn)
            for datum in task.outputs:
                self._copies[datum] = {worker.memory: last[number]}
            for datum, hop in costs.saves(index, worker):
                urgency = turn + len(order) * (datum in results)  # no task waits for a result
                own = hop._replace(lane=hop.lane or worker.name)
                save = self._start("save", datum, own, POOL, [last[number]], urgency)
                self._copies[datum][POOL] = save
                if not hop.lane:
                    last[number] = save
        self._clock.run()

    def _copy(self, datum: int, memory: str, turn: int) -> simpy.Event | None:
        if memory not in (copies := self._copies[datum]):
            hop = self._costs.hop(datum, next(iter(copies)), memory)
            source = self._copy(datum, hop.source, turn)
            copies[memory] = self._start("copy", datum, hop, memory, [source], turn)
        return copies[memory]

    def _start(
        self, action: Any, subject: int, hop: Hop, target: str, needs: list[Any], turn: int
    ) -> simpy.Event:
        def step() -> Process:
            earlier = set()
            for event in filter(None, needs):
                earlier.add((yield event))
            with ExitStack() as held:
                if hop.lane:
                    yield held.enter_context(self._lanes[hop.lane].request(turn))
                start = self._clock.now
                yield self._clock.timeout(hop.seconds)
            where, when = (hop.lane, hop.source, target), (start, self._clock.now)
            self.steps.append(Step(action, hop.kind, subject, *where, *when, tuple(earlier)))
            return len(self.steps) - 1

        return self._clock.process(step())
