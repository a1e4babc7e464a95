"""The study's raw JSON."""

from pydantic import BaseModel

from gpmbench.core.results import Cell, Timing

SOLVE, SWEEP = "solve", "sweep"


class Run(BaseModel):
    """One variant under one budget. With a `reason` it could not run, and has no timing."""

    part: str
    variant: str
    matrix: str
    rows: int
    matrix_bytes: int
    budget_bytes: int | None = None
    reason: str = ""
    timing: Timing | None = None
    iterations: int | None = None
    residual: float | None = None
    matrix_gpu_bytes: int | None = None
    vector_gpu_bytes: int | None = None
    link_share: float | None = None
    checkpoints: int | None = None
    checkpoint_share: float | None = None
    resumed_from: int | None = None
    eigenvalues: list[float] = []
    residuals: list[float] = []


class LobpcgCell(Cell):
    """`raw/lobpcg/NAME.json`. Its `timing` is the whole job's."""

    runs: list[Run] = []
