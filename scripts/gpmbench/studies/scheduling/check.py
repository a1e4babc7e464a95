"""Judges a schedule, simulated or measured, by its times alone. It trusts no step's `needs`."""

import math
from collections import Counter, defaultdict

from gpmbench.core.errors import WrongAnswer
from gpmbench.studies.scheduling.costs import HOST, POOL, Costs, Step


def check(costs: Costs, steps: list[Step], *, timed_by_costs: bool = False) -> None:
    """Raises `WrongAnswer` unless the steps could happen, and do all the work."""
    graph, workers = costs.graph, {worker.name: n for n, worker in enumerate(costs.workers)}
    runs = Counter(step.subject for step in steps if step.action == "run")
    _require(runs == Counter(range(len(graph.tasks))), "it does not run each task once")

    made = {datum for task in graph.tasks for datum in task.outputs}
    valid = {(datum, HOST): 0.0 for datum in range(len(graph.data)) if datum not in made}
    free: dict[str, float] = defaultdict(float)
    for step in sorted(steps, key=lambda step: (step.start, step.end)):
        if step.action == "run":
            task, worker = graph.tasks[step.subject], workers[step.lane]
            name, seconds, written = task.name, costs.seconds[step.subject][worker], task.outputs
            memory = costs.workers[worker].memory
            _require(step.source == step.target == memory, f"{name} is not in its worker's memory")
            read = [(datum, memory) for datum in task.inputs]
            read += [(datum, POOL) for datum in task.consumed if datum in graph.kept]
        else:
            hop = costs.hop(step.subject, step.source, step.target)
            name = f"the {step.action} of {graph.data[step.subject].buffer} to {step.target}"
            on_link = hop.source == step.source and hop.lane in ("", step.lane)
            _require(on_link, f"{name} takes a link that does not exist")
            seconds, read, written = hop.seconds, [(step.subject, step.source)], (step.subject,)
        for datum, memory in read:
            is_there = valid.get((datum, memory), math.inf) <= step.start
            _require(is_there, f"{name} starts before {graph.data[datum].buffer} is in {memory}")
        is_free = not step.lane or free[step.lane] <= step.start
        _require(is_free, f"{name} starts while {step.lane} is busy")
        lasts = not timed_by_costs or math.isclose(step.start + seconds, step.end)
        _require(lasts, f"{name} does not take its time")
        free[step.lane] = step.end
        valid |= {(datum, step.target): step.end for datum in written}
    _require(all((datum, POOL) in valid for datum in graph.kept), "a result is never saved")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise WrongAnswer(f"the schedule is invalid: {fault}")
