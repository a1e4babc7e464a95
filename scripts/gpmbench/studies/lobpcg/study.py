"""The study's targets, and the cells that each report reads."""

from gpmbench.harness.study import Report, Study
from gpmbench.studies.lobpcg.settings import LobpcgSettings

STUDY = Study(
    summary="An eigensolver whose matrix is larger than its share of GPU memory",
    settings=LobpcgSettings,
    reports={
        "lobpcg": Report(
            lambda _: [("lobpcg", name) for name in ("solve", "sweep", "cupy", "scipy")],
            "The eigensolver LOBPCG with its matrix in GPU memory (resident), streamed from the "
            "pool (tiled) or read where it lies (zero-copy), beside CuPy's and SciPy's.",
        ),
        "lobpcg_eigenvalues": Report(lambda _: [("lobpcg", "solve")], plotted=False),
    },
)
