"""The simulated schedules, made on all cores."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any

from gpmbench.core.child import end_with_parent
from gpmbench.studies.scheduling import policies
from gpmbench.studies.scheduling.costs import Costs, Network, Server, lower_bound
from gpmbench.studies.scheduling.factorisations import (
    FACTORISATIONS,
    LIKE,
    WORK,
    factorisation,
    operations,
)
from gpmbench.studies.scheduling.planner import Order, plan
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.results import USUAL_ALPHA, Schedule, bytes_moved
from gpmbench.studies.scheduling.simulator import simulate

SCHEDULERS = [("heft", None), *(("dada", alpha) for alpha in (0, 0.25, 0.5, 0.75, 1))]
GPUS, CHARTED = range(1, 9), ("cholesky", 4)


def order_by(scheduler: str, alpha: float | None, costs: Costs) -> Order:
    if scheduler == "optimum":
        return policies.optimum(costs)
    return plan(costs, policies.heft if alpha is None else partial(policies.dada, alpha=alpha))


def _schedule(costs: Costs, dag: str, scheduler: str, alpha: float | None) -> Schedule:
    began = perf_counter()
    order = order_by(scheduler, alpha, costs)
    fields: dict[str, Any] = {"planning_s": perf_counter() - began, "bound_s": lower_bound(costs)}
    steps, charted = simulate(costs, order), alpha in (None, USUAL_ALPHA)
    if isinstance(costs, Server):
        fields |= {"operations": operations(costs.graph), "bytes_moved": bytes_moved(costs, steps)}
        fields["saves"] = "tiles"
        charted &= (dag, sum(worker.is_gpu for worker in costs.workers)) == CHARTED
    names = {"dag": dag, "scheduler": scheduler, "alpha": alpha}
    return Schedule.of(costs, steps, charted=charted, **names, **fields)


def _each(cases: list[tuple[Costs, str, str, float | None]]) -> Iterator[Schedule]:
    count = min(len(cases), len(os.sched_getaffinity(0)))
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), end_with_parent) as forks:
        yield from forks.map(_schedule, *zip(*cases, strict=True))


def _scaled(profiles: Profiles, kind: str, on_gpu: bool, size: float) -> float:
    if kind in LIKE:
        return profiles.lookup(LIKE[kind], on_gpu, size) * WORK[kind] / WORK[LIKE[kind]]
    return profiles.lookup(kind, on_gpu, size)


def of_factorisations(profiles: Profiles, cores: int, tiles: int, side: int) -> Iterator[Schedule]:
    graphs = {dag: factorisation(dag, tiles, side) for dag in FACTORISATIONS}
    lookup = partial(_scaled, profiles)
    servers = [(Server(graphs[dag], cores, n, lookup), dag) for dag in graphs for n in GPUS]
    return _each([(*server, *scheduler) for server in servers for scheduler in SCHEDULERS])


def of_network(costs: Network, dag: str) -> Iterator[Schedule]:
    exact = [("optimum", None)] if policies.is_tiny(costs) else []
    return _each([(costs, dag, *scheduler) for scheduler in (*SCHEDULERS, *exact)])
