"""The study's jobs: preparing the matrix, and measuring one cell."""

from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from gpmbench.core.errors import Unavailable
from gpmbench.core.timing import summarise
from gpmbench.harness import prepared
from gpmbench.harness.job import Needed
from gpmbench.harness.measurement import Measurement
from gpmbench.harness.preparation import Preparation
from gpmbench.harness.state import Arrays
from gpmbench.harness.trial import Outcome
from gpmbench.harness.workload import Footprint
from gpmbench.machine.cupy import NO_CUPY, cupy_version
from gpmbench.studies.lobpcg.matrix_market import read_matrix
from gpmbench.studies.lobpcg.own import Trials
from gpmbench.studies.lobpcg.panels import check_budget, size_of
from gpmbench.studies.lobpcg.peers import CUPY, SCIPY, Peer
from gpmbench.studies.lobpcg.problem import Problem, width_for
from gpmbench.studies.lobpcg.results import SOLVE, SWEEP, LobpcgCell, Run
from gpmbench.studies.lobpcg.settings import LobpcgSettings

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan

GRIDS = {
    "smoke": {SOLVE: (5, 6, 7), SWEEP: (8, 9, 11)},
    "small": {SOLVE: (16, 18, 21), SWEEP: (60, 64, 67)},
    "standard": {SOLVE: (24, 26, 29), SWEEP: (96, 100, 105)},
    "paper": {SOLVE: (48, 50, 53), SWEEP: (192, 200, 209)},
}
SWEEP_ITERATIONS = 5


class PrepareMatrix(Preparation):
    """The one that is solved. It refuses what cannot be, before any earlier result is deleted."""

    file: Path | None
    scale: str
    count: int
    budget: int | None

    @classmethod
    def of(cls, plan: "Plan") -> Self:
        own, scale = plan.settings.section(LobpcgSettings), plan.settings.scale
        file, count, budget = own.lobpcg_matrix, own.lobpcg_count, own.lobpcg_budget
        output = plan.data_from("lobpcg", [file] if file else [], scale, count, budget)
        return cls(file=file, scale=scale, count=count, budget=budget, output=output)

    def prepare(self) -> Arrays:
        if self.file:
            problem = Problem.of(read_matrix(self.file), self.count, 0)
        else:
            problem = Problem.laplacian(GRIDS[self.scale][SOLVE], self.count, 0)
        if self.budget is not None:
            check_budget(problem.matrix, self.budget)
        arrays = {name: getattr(problem.matrix, name) for name in ("data", "indices", "indptr")}
        return arrays | {"spectrum": problem.spectrum}


class MeasureLobpcg(Measurement):
    result = LobpcgCell

    kernels: Needed
    matrix: Needed
    file: str
    """The name of the user's, or empty."""
    count: int
    budget: int | None
    limit: int
    cupy: str
    """Its version, or empty where it cannot run."""

    @classmethod
    def of(cls, plan: "Plan", name: str) -> Self:
        own = plan.settings.section(LobpcgSettings)
        file = own.lobpcg_matrix.name if own.lobpcg_matrix else ""
        return cls.for_cell(
            plan,
            "lobpcg",
            name,
            input=file,
            file=file,
            kernels=plan.kernels("lobpcg/lobpcg"),
            matrix=PrepareMatrix.of(plan).output,
            count=own.lobpcg_count,
            budget=own.lobpcg_budget,
            limit=own.lobpcg_iterations,
            cupy=cupy_version(plan.settings.backend) if name == CUPY else "",
        )

    def footprint(self) -> Footprint:
        if self.file or self.mode not in (SOLVE, SWEEP):
            return Footprint(pool=0, gpu=0)
        rows, block = int(np.prod(GRIDS[self.scale][self.mode])), 8 * width_for(self.count)
        saved = 16 * block if self.mode == SOLVE else 0  # X and P, in two slots of four checkpoints
        return Footprint(pool=rows * (88 + saved), gpu=rows * (88 + 6 * block))

    def measure(self, pool: Path) -> Outcome:
        began, runs = perf_counter(), list(self._runs(pool))
        whole = summarise([perf_counter() - began])
        used = f"CuPy {self.cupy}" if self.cupy else ""
        return Outcome(whole, None, len(runs), "runs", implementation=used, details={"runs": runs})

    def _runs(self, pool: Path) -> Iterator[Run]:
        if self.mode == CUPY and not self.cupy:
            raise Unavailable(NO_CUPY)
        for part in [self.mode] if self.mode in (SOLVE, SWEEP) else [SOLVE, SWEEP]:
            problem, limit = self._problem(part), self.limit if part == SOLVE else SWEEP_ITERATIONS
            name = self.file or "laplacian-{}x{}x{}".format(*GRIDS[self.scale][part])
            size = size_of(problem.matrix)
            like = Run(
                part=part, variant=self.mode, matrix=name, rows=problem.rows, matrix_bytes=size
            )
            if self.mode != part:
                repeats = 1 if self.mode == SCIPY else self.repeats
                yield Peer(self.mode, problem).measure(like, limit, repeats)
                continue
            places = (self.binding, self.kernels, pool)
            trials = Trials(*places, problem, like, limit, self.budget, self.repeats)
            yield from trials.solves() if part == SOLVE else trials.sweep()

    def _problem(self, part: str) -> Problem:
        if part == SWEEP and not self.file:
            return Problem.laplacian(GRIDS[self.scale][SWEEP], self.count, self.seed)
        read = {name: np.array(array) for name, array in prepared.load(self.matrix).items()}
        shape = (len(read["indptr"]) - 1,) * 2
        matrix = sparse.csr_array((read["data"], read["indices"], read["indptr"]), shape=shape)
        return Problem(matrix, self.count, self.seed, read["spectrum"])


class MeasureScipy(MeasureLobpcg):
    # NumPy and SciPy each have a BLAS with a thread for every core. Idle ones must soon stop
    # spinning, or they would hold up the other's.
    environment = {"OPENBLAS_THREAD_TIMEOUT": "16"}
