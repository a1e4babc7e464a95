"""The study's targets, and the cells that its reports read."""

from gpmbench.harness.settings import Settings
from gpmbench.harness.study import CellNames, Report, Study
from gpmbench.studies.scheduling.settings import SchedulingSettings


def _cells(settings: Settings) -> CellNames:
    has_graph = settings.section(SchedulingSettings).scheduling_graph or settings.replay
    return [("scheduling", name) for name in ("real", "simulated", *["graph"] * bool(has_graph))]


STUDY = Study(
    summary="HEFT and DADA, two schedulers of tasks on CPUs and GPUs",
    settings=SchedulingSettings,
    reports={
        "scheduling": Report(
            _cells,
            "Two schedulers on 1 to 8 simulated GPUs, and a real run that tests the simulator.",
        ),
        "scheduling_gantt": Report(_cells, "Which worker runs each task, and when."),
    },
)
