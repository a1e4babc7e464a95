"""The study's target, and the cells that its report reads."""

from gpmbench.harness.study import Report, Study
from gpmbench.studies.offload.job import SWEEPS
from gpmbench.studies.offload.settings import OffloadSettings

STUDY = Study(
    summary="Choosing the CPU or the GPU for each task, from forecasts",
    settings=OffloadSettings,
    reports={
        "offload": Report(
            lambda _: [("offload", app) for app in SWEEPS],
            "The size at which the GPU starts to pay, and how well forecasts choose.",
        ),
    },
)
