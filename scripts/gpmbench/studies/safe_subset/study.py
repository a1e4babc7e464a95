"""The study's targets, and the cells that each report reads."""

from gpmbench.harness.settings import Settings
from gpmbench.harness.study import CellNames, Report, Study
from gpmbench.studies.safe_subset.results import BUILT_IN, LIBRARIES, USER_FILE
from gpmbench.studies.safe_subset.settings import SafeSubsetSettings


def _cells(settings: Settings) -> CellNames:
    """A recording says by itself which it has."""
    names = [BUILT_IN, LIBRARIES, USER_FILE] if settings.replay else [BUILT_IN, LIBRARIES]
    has_own = settings.section(SafeSubsetSettings).safe_subset_kernels
    return [("safe_subset", name) for name in ([USER_FILE] if has_own else names)]


STUDY = Study(
    summary="Kernels in a subset of Python that can be checked, beside hand-written CUDA",
    settings=SafeSubsetSettings,
    reports={
        "safe_subset": Report(
            _cells,
            "Kernels generated from a checked subset of Python, without and with every pass saved "
            "to the pool (subset and durable), beside hand-written CUDA and libraries.",
        ),
    },
)
