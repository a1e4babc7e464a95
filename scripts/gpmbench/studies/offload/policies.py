"""Policies for the task runtime that place each task as it is submitted."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

from gpmbench.studies.offload.energy import Power
from gpmbench.studies.scheduling.graph import Graph
from gpmbench.studies.scheduling.planner import Forecast, Planner, Policy


def by_time(planner: Planner) -> None:
    _by_lowest(planner, lambda forecast: forecast.done)


def by_energy(planner: Planner, power: Power) -> None:
    """The GPU draws its idle power for as long as the run lasts, so waiting costs energy too."""

    def joules(forecast: Forecast) -> float:
        watts = power.gpu_busy if planner.costs.workers[forecast.worker].is_gpu else power.core
        transfers = sum(move.hop.seconds for move in forecast.moves)
        longer = max(0, forecast.done - planner.horizon)
        return watts * forecast.seconds + power.gpu_busy * transfers + power.gpu_idle * longer

    _by_lowest(planner, joules)


def _by_lowest(planner: Planner, score: Callable[[Forecast], float]) -> None:
    for task in range(len(planner.costs.graph.tasks)):
        planner.place(min(planner.forecasts(task), key=lambda each: (score(each), each.done)))


def fixed(planner: Planner, on_gpu: Sequence[bool]) -> None:
    """Each task's platform is given. Among cores it takes the one that is done first."""
    for task, wanted in enumerate(on_gpu):
        workers = [n for n, worker in enumerate(planner.costs.workers) if worker.is_gpu == wanted]
        planner.place(min(planner.forecasts(task, workers), key=lambda each: each.done))


def static_assignments(graph: Graph, chains: Sequence[int]) -> Iterator[Policy]:
    """Each choice of the kinds that go to the GPU, and each number of whole chains that do."""
    kinds = sorted({task.kind for task in graph.tasks})
    for chosen in product((False, True), repeat=len(kinds)):
        yield partial(fixed, on_gpu=[chosen[kinds.index(task.kind)] for task in graph.tasks])
    for count in range(1, max(chains) + 1):
        yield partial(fixed, on_gpu=[chain < count for chain in chains])
