"""The study's raw JSON."""

from pydantic import BaseModel

from gpmbench.core.results import Cell, Timing

POLICIES = ("cpu", "gpu", "time", "energy", "best")


class Point(BaseModel):
    """docs/gpmbench/offload.md explains the fields, which are the table's columns."""

    size: int
    policy: str
    timing: Timing
    share_offloaded: float
    forecast_s: float
    planning_s: float
    cpu_joules: float | None = None
    gpu_joules: float | None = None


class OffloadCell(Cell):
    """`raw/offload/APP.json`. Its `timing` is the whole job's."""

    points: list[Point] = []
    no_energy: str = ""
    """Why the GPU's energy could not be measured. Then the policy `energy` did not run."""
    gpu_idle_watts: float | None = None

    def timings(self) -> list[Timing | None]:
        return [self.timing, *(point.timing for point in self.points)]
