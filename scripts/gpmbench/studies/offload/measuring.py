"""One application at one size, under every policy."""

from functools import partial
from statistics import median
from time import perf_counter
from typing import NamedTuple

from gpmbench.core.timing import summarise
from gpmbench.studies.offload import policies
from gpmbench.studies.offload.apps import App
from gpmbench.studies.offload.energy import Power
from gpmbench.studies.offload.results import Point
from gpmbench.studies.scheduling.costs import Costs, Server, Step, makespan
from gpmbench.studies.scheduling.planner import Order, Planner, Policy
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.runtime import Call, Runtime, worker_cores
from gpmbench.studies.scheduling.simulator import simulate

LESSONS, FINALISTS = 3, 3
SAMPLE_SECONDS, METERED_SECONDS, MOST_ROUNDS = 0.004, 0.05, 2000


class Placement(NamedTuple):
    """An order that has given the right answer, ready to be timed."""

    costs: Costs
    steps: list[Step]
    calls: list[Call]
    runs: list[list[Step]]
    """The median round of each sample."""

    def seconds(self) -> list[float]:
        return list(map(makespan, self.runs))


class Decision(NamedTuple):
    placement: Placement
    forecast: float
    planning: float


class Contest:
    def __init__(
        self, app: App, runtime: Runtime, profiles: Profiles, sample_seconds: float
    ) -> None:
        self._app, self._runtime, self._profiles = app, runtime, profiles
        self._sample_seconds, self._cores = sample_seconds, worker_cores()
        self._known: dict[tuple[tuple[int, int], ...], Placement] = {}
        self._alone = {
            name: partial(policies.fixed, on_gpu=[name == "gpu"] * len(app.chains))
            for name in ("cpu", "gpu")
        }
        for policy in self._alone.values():
            self._learn(policy)

    def _decide(self, policy: Policy) -> Decision:
        """Policies that give each worker the same tasks in the same order share a placement."""
        began = perf_counter()
        planner = Planner(Server(self._app.graph, self._cores, 1, self._profiles.lookup))
        policy(planner)
        order, planning = planner.order(), perf_counter() - began
        if (key := tuple(sorted(order, key=lambda pair: pair[1]))) not in self._known:
            self._known[key] = self._verified(planner.costs, order)
        return Decision(self._known[key], planner.horizon, planning)

    def _verified(self, costs: Costs, order: Order) -> Placement:
        steps = simulate(costs, order)
        calls = self._runtime.calls(self._runtime.restart(), steps, self._app.call)
        first = self._runtime.run(costs, steps, calls)
        self._app.verify(self._runtime)
        return Placement(costs, steps, calls, [first])

    def _rounds(self, placement: Placement, seconds: float) -> int:
        return min(MOST_ROUNDS, 3 + int(seconds / min(placement.seconds()))) if seconds else 1

    def _sample(self, placement: Placement) -> list[Step]:
        costs, steps, calls, runs = placement
        rounds = self._rounds(placement, self._sample_seconds)
        runs.append(self._runtime.run(costs, steps, calls, rounds))
        return runs[-1]

    def _learn(self, policy: Policy) -> None:
        for _ in range(LESSONS):
            self._profiles.observe(self._app.graph, self._sample(self._decide(policy).placement))

    def gpu_work(self) -> float:
        """Runs all tasks on the GPU for a while. Returns the seconds that its lanes were busy."""
        placement = self._decide(self._alone["gpu"]).placement
        rounds = self._rounds(placement, METERED_SECONDS)
        times = self._runtime.execute(placement.steps, placement.calls, rounds)
        return float((times[..., 1] - times[..., 0]).sum())

    def points(self, size: int, repeats: int, power: Power | None) -> list[Point]:
        adaptive: dict[str, Policy] = {"time": policies.by_time}
        if power:
            adaptive["energy"] = partial(policies.by_energy, power=power)
        for policy in adaptive.values():
            self._learn(policy)
        chosen = {name: self._decide(policy) for name, policy in (self._alone | adaptive).items()}

        static = list(
            map(self._decide, policies.static_assignments(self._app.graph, self._app.chains))
        )
        static.sort(key=lambda decision: makespan(self._sample(decision.placement)))
        finalists = [chosen["cpu"], chosen["gpu"], *static[:FINALISTS]]

        # Fresh samples, in turns, so that neither luck in the search nor drift favours one.
        timed = {id(d.placement): d.placement for d in (*chosen.values(), *finalists)}.values()
        for placement in [*timed] * repeats:
            self._sample(placement)
        self._app.verify(self._runtime)
        for placement in timed:
            del placement.runs[:-repeats]
        chosen["best"] = min(finalists, key=lambda each: median(each.placement.seconds()))
        return [_point(size, name, decision, power) for name, decision in chosen.items()]


def _point(size: int, policy: str, decision: Decision, power: Power | None) -> Point:
    runs = sorted(decision.placement.runs, key=makespan)
    typical = runs[(len(runs) - 1) // 2]
    tasks = [step for step in typical if step.action == "run"]
    cpu_joules, gpu_joules = power.joules(typical) if power else (None, None)
    return Point(
        size=size,
        policy=policy,
        timing=summarise(decision.placement.seconds()),
        share_offloaded=sum(step.uses_gpu for step in tasks) / len(tasks),
        forecast_s=decision.forecast,
        planning_s=decision.planning,
        cpu_joules=cpu_joules,
        gpu_joules=gpu_joules,
    )
