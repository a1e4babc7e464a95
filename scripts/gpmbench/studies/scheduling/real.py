"""The real runs of Cholesky. `cpu` and `gpu` are HEFT on that platform alone."""

from collections.abc import Iterator
from statistics import median

from gpmbench.core.timing import Stopwatch, measure
from gpmbench.studies.scheduling.cholesky import Cholesky, Problem, kill_and_resume
from gpmbench.studies.scheduling.costs import Server, Step, makespan
from gpmbench.studies.scheduling.factorisations import operations
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.results import USUAL_ALPHA, Schedule, bytes_moved
from gpmbench.studies.scheduling.runtime import worker_cores
from gpmbench.studies.scheduling.simulated import order_by
from gpmbench.studies.scheduling.simulator import simulate
from libgpm import Device, Pool

TRIALS = 3
"""Enough to outvote both older profiles and a first run, which loads the libraries' code."""
LOWER_SHARE = 17 / 32
"""Of a square, that the 16 rectangles around its lower triangle cover."""


class RealRuns:
    def __init__(self, problem: Problem, repeats: int, budget: float) -> None:
        self._problem, self._repeats, self._budget = problem, repeats, budget
        self.profiles = Profiles()
        """As the runs that save finished tiles leave them."""

    def schedules(self) -> Iterator[Schedule]:
        problem = self._problem
        yield from self._on(problem, self.profiles, "cpu", "gpu", "heft", "dada")

        every_task, profiles = (
            problem._replace(every_task=True),
            self.profiles.model_copy(deep=True),
        )
        (shared,) = self._on(every_task, profiles, "heft")
        shared.logged_at_kill, shared.run_after_kill = kill_and_resume(every_task, profiles)
        self._empty_pool()
        yield shared

        one_tile = problem._replace(tiles=1, side=problem.tiles * problem.side)
        (whole,) = self._on(one_tile, Profiles(), "gpu")
        whole.predicted_s = None  # it would only be the trials' own time
        whole.scheduler, whole.bytes_moved = "whole", int(LOWER_SHARE * (whole.bytes_moved or 0))
        yield whole

    def _on(self, problem: Problem, profiles: Profiles, *schedulers: str) -> list[Schedule]:
        cholesky = Cholesky(problem)
        saves = "tasks" if problem.every_task else "tiles"
        found = [self._measure(cholesky, profiles, name, saves) for name in schedulers]
        del cholesky  # which has the file open
        self._empty_pool()
        return found

    def _empty_pool(self) -> None:
        Pool(Device(self._problem.binding), self._problem.pool).remove("cholesky")

    def _measure(self, cholesky: Cholesky, profiles: Profiles, name: str, saves: str) -> Schedule:
        """Trial runs correct the costs. Then a new schedule is made, predicted and timed."""
        graph, alone = cholesky.graph, name in ("cpu", "gpu")
        alpha = USUAL_ALPHA if name == "dada" else None
        runs: list[tuple[list[Step], float]] = []

        def planned() -> tuple[Server, list[Step]]:
            costs = Server(graph, worker_cores() * (name != "gpu"), name != "cpu", profiles.lookup)
            return costs, simulate(costs, order_by(name, alpha, costs))

        def run() -> list[Step]:
            cholesky.runtime.restart()
            runs.append(cholesky.run(costs, steps))
            return runs[-1][0]

        def sample(clock: Stopwatch) -> None:
            clock.seconds = makespan(run())

        costs, steps = planned()
        trials = [run() for _ in range(TRIALS)]
        untried_error = makespan(steps) / median(map(makespan, trials)) - 1
        for trial in trials:
            profiles.observe(graph, trial)
        costs, steps = planned()
        timing = measure(cholesky.device, self._repeats, sample, self._budget)
        typical, _ = min(runs[TRIALS:], key=lambda run: abs(makespan(run[0]) - timing.median))
        return Schedule.of(
            costs,
            typical,
            charted=(name, saves) == ("heft", "tiles"),
            dag="cholesky",
            scheduler=name,
            alpha=alpha,
            saves=saves,
            makespan_s=timing.median,
            timing=timing,
            operations=operations(graph),
            bytes_moved=bytes_moved(costs, steps),
            predicted_s=makespan(steps),
            untried_error=None if alone else untried_error,
            residual=max(residual for _, residual in runs),
        )
