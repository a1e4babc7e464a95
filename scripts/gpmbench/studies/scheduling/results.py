"""The study's raw JSON."""

from typing import Any, Self

from pydantic import BaseModel

from gpmbench.core.results import Cell, Timing
from gpmbench.studies.scheduling.costs import Costs, Step, makespan
from gpmbench.studies.scheduling.profiles import Profiles

USUAL_ALPHA = 0.5
"""DADA's in the real run and the Gantt charts."""


class Schedule(BaseModel):
    """docs/gpmbench/scheduling.md explains the fields, which are the table's columns."""

    dag: str
    scheduler: str
    alpha: float | None = None
    saves: str = ""
    cores: int
    gpus: int
    tasks: int
    gpu_share: float
    makespan_s: float
    timing: Timing | None = None
    """Of a real run. A schedule without one is simulated."""
    operations: float | None = None
    bytes_moved: int | None = None
    bound_s: float | None = None
    planning_s: float | None = None
    predicted_s: float | None = None
    untried_error: float | None = None
    residual: float | None = None
    logged_at_kill: int | None = None
    run_after_kill: int | None = None
    spans: list[tuple[str, str, str, float, float]] = []
    """Each task's name, kind, worker, start and end, if it has a Gantt chart."""

    @classmethod
    def of(cls, costs: Costs, steps: list[Step], *, charted: bool, **fields: Any) -> Self:
        graph, runs = costs.graph, [step for step in steps if step.action == "run"]
        gpus = {worker.name for worker in costs.workers if worker.is_gpu}
        spans = [(graph.tasks[s.subject].name, s.kind, s.lane, s.start, s.end) for s in runs]
        known = {
            "cores": len(costs.workers) - len(gpus),
            "gpus": len(gpus),
            "tasks": len(runs),
            "gpu_share": sum(step.lane in gpus for step in runs) / len(runs),
            "makespan_s": makespan(steps),
            "spans": spans if charted else [],
        }
        return cls(**known | fields)


def bytes_moved(costs: Costs, steps: list[Step]) -> int:
    """Over the GPUs' links, either way."""
    transfers = (step for step in steps if step.action != "run" and step.uses_gpu)
    return int(sum(costs.graph.data[step.subject].size for step in transfers))


class SchedulingCell(Cell):
    """`raw/scheduling/NAME.json`. Its `timing` is the whole job's."""

    schedules: list[Schedule] = []
    profiles: Profiles = Profiles()
    """The measured costs, which the simulated schedules use."""
