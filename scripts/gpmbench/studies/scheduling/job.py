"""The study's three cells. Their work is imported late, since its libraries are slow to load."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

from gpmbench.core.errors import Unavailable, UserError
from gpmbench.core.results import Target
from gpmbench.core.sources import cuda_sources
from gpmbench.core.timing import summarise
from gpmbench.harness.job import Needed, UserFile
from gpmbench.harness.measurement import Measurement
from gpmbench.harness.trial import Outcome
from gpmbench.harness.workload import Footprint
from gpmbench.studies.scheduling import runtime
from gpmbench.studies.scheduling.costs import Network
from gpmbench.studies.scheduling.results import Schedule, SchedulingCell
from gpmbench.studies.scheduling.settings import SchedulingSettings

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan

SHAPES = {"smoke": (4, 128), "small": (16, 256), "standard": (16, 512), "paper": (16, 512)}
"""Tiles on a side of the matrix, and the side of a tile."""
MOST_SAMPLING_SECONDS = 0.3


def _outcome(began: float, schedules: Iterable[Schedule], **details: Any) -> Outcome:
    details["schedules"] = found = list(schedules)
    whole = summarise([perf_counter() - began])
    return Outcome(whole, None, len(found), "schedules", details=details)


class MeasureCholesky(Measurement):
    result = SchedulingCell

    target: Needed
    cusolver: str
    """Its package's version, so that installing it redoes the cell."""

    @classmethod
    def of(cls, plan: "Plan") -> Self:
        sizes = dict(zip(("tiles", "side"), SHAPES[plan.settings.scale], strict=True))
        version = next((found.version for found in distributions(name="nvidia-cusolver")), "")
        return cls.for_cell(
            plan, "scheduling", "real", sizes=sizes, target=plan.target, cusolver=version
        )

    def footprint(self) -> Footprint:
        matrix = 8 * (self.sizes["tiles"] * self.sizes["side"]) ** 2
        return Footprint(pool=5 * matrix // 4, gpu=3 * matrix)

    def sources(self) -> list[Path]:
        return [*super().sources(), *cuda_sources(runtime.EXECUTOR)]

    def measure(self, pool: Path) -> Outcome:
        from gpmbench.studies.scheduling.cholesky import Problem
        from gpmbench.studies.scheduling.real import RealRuns

        began, architecture = perf_counter(), Target.read(self.target).architecture
        executor = runtime.build(runtime.EXECUTOR, architecture, self.target.parent / "tasks")
        problem = Problem(self.binding, executor, pool, self.seed, *SHAPES[self.scale])
        runs = RealRuns(problem, self.repeats, min(self.sampling_seconds, MOST_SAMPLING_SECONDS))
        return _outcome(began, runs.schedules(), profiles=runs.profiles)


class SimulateFactorisations(Measurement):
    result = SchedulingCell

    real: Needed

    @classmethod
    def of(cls, plan: "Plan") -> Self:
        real = MeasureCholesky.of(plan)
        return cls.for_cell(plan, "scheduling", "simulated", sizes=real.sizes, real=real.output)

    def measure(self, pool: Path) -> Outcome:
        from gpmbench.studies.scheduling.simulated import of_factorisations

        if (real := SchedulingCell.read(self.real)).status != "ok":
            raise Unavailable("It takes its costs from the real run, which gave none.")
        cores = max(schedule.cores for schedule in real.schedules)
        return _outcome(
            perf_counter(), of_factorisations(real.profiles, cores, *SHAPES[self.scale])
        )


@cache
def _read(file: Path) -> Network:
    from gpmbench.studies.scheduling.user_graph import read_graph

    return read_graph(file)


class ScheduleGraph(Measurement):
    result = SchedulingCell

    file: UserFile

    @classmethod
    def of(cls, plan: "Plan") -> Self:
        """Reads the graph, so that a bad one stops the run before its first job."""
        if not (file := plan.settings.section(SchedulingSettings).scheduling_graph):
            raise UserError("There is no graph to schedule.\nName one in scheduling_graph.")
        _read(file)
        return cls.for_cell(
            plan, "scheduling", "graph", input=file.name, label=file.stem, file=file
        )

    def measure(self, pool: Path) -> Outcome:
        from gpmbench.studies.scheduling.simulated import of_network

        return _outcome(perf_counter(), of_network(_read(self.file), self.file.stem))


JOBS = {
    "real": MeasureCholesky.of,
    "simulated": SimulateFactorisations.of,
    "graph": ScheduleGraph.of,
}
