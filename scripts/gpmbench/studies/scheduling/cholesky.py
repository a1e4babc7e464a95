"""A real tiled Cholesky factorisation, which resumes if it is killed."""

import ctypes
import multiprocessing
import signal
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpmbench.core import parallel
from gpmbench.core.child import end_with_parent, exit_reason
from gpmbench.core.errors import WrongAnswer
from gpmbench.core.verify import digest
from gpmbench.studies.scheduling.blas import Blas, CudaBlas
from gpmbench.studies.scheduling.costs import Costs, Server, Step
from gpmbench.studies.scheduling.factorisations import factorisation
from gpmbench.studies.scheduling.planner import plan
from gpmbench.studies.scheduling.policies import heft
from gpmbench.studies.scheduling.profiles import Profiles
from gpmbench.studies.scheduling.runtime import GPU_LANES, Call, Runtime, worker_cores
from gpmbench.studies.scheduling.simulator import simulate
from libgpm import Device, Pool

TOLERANCE, BLOCK = 1e-13, 512
Matrix = NDArray[np.float64]


class Problem(NamedTuple):
    binding: Path
    executor: Path
    pool: Path
    seed: int
    tiles: int
    side: int
    every_task: bool = False
    """Whether each task's output is saved, or only finished tiles."""


@lru_cache(1)
def _matrix(order: int, seed: int) -> Matrix:
    """The lower triangle of a positive definite one, by columns. The upper one is noise."""
    matrix = np.random.default_rng(seed).uniform(-0.5, 0.5, (order, order)).T
    matrix[np.diag_indices(order)] += 1 + order**0.5
    return matrix


def residual(matrix: Matrix, factor: Matrix) -> float:
    """|A - LL'| / |A| in the Frobenius norm, from the lower triangles. It changes `factor`."""
    cuts = [slice(start, start + BLOCK) for start in range(0, len(matrix), BLOCK)]
    for cut in cuts:
        factor[cut, cut] = np.tril(factor[cut, cut])

    def squares(block: tuple[slice, slice]) -> list[float]:
        rows, columns = block
        product = factor[rows, : columns.stop] @ factor[columns, : columns.stop].T
        parts = [matrix[block] - product, matrix[block]]
        if rows != columns:
            return [2 * np.square(part).sum() for part in parts]
        return [np.square(np.tril(part) + np.tril(part, -1).T).sum() for part in parts]

    blocks = [(rows, columns) for n, rows in enumerate(cuts) for columns in cuts[: n + 1]]
    error, size = np.sum(parallel.each(squares, blocks[::-1]), axis=0)
    return float(np.sqrt(error / size))


class Cholesky:
    def __init__(self, problem: Problem) -> None:
        self.device, self._side = Device(problem.binding), problem.side
        self._matrix = _matrix(problem.tiles * problem.side, problem.seed)
        self._residuals: dict[str, float] = {}
        self.graph = factorisation(
            "cholesky", problem.tiles, self._side, every_task=problem.every_task
        )
        tiles = {t: np.ascontiguousarray(self._tile(self._matrix, t)) for t in self.graph.newest}
        pool = Pool(self.device, problem.pool)
        self.runtime = Runtime(self.device, problem.executor, pool, "cholesky", self.graph, tiles)
        self.kernels = Blas(self._side)
        if not self.device.emulated:
            self.kernels = CudaBlas(self._side, self.device, self.runtime.streams[GPU_LANES[0]])

    def _tile(self, matrix: Matrix, name: str) -> Matrix:
        """Transposed, so that its rows are the matrix's columns."""
        top, left = (self._side * int(number) for number in name.split(","))
        return matrix[top : top + self._side, left : left + self._side].T

    def calls(self, costs: Costs, steps: list[Step]) -> list[Call]:
        calls = self.runtime.calls(costs.graph, steps, self.kernels)
        if len(self.graph.newest) == 1:  # the matrix is one tile, half of which need not move
            for number, (step, call) in enumerate(zip(steps, calls, strict=True)):
                if step.action != "run" and step.uses_gpu:
                    to, source, _, stream = call.arguments
                    copy = self.runtime.library.step_copy_lower
                    calls[number] = Call(copy, (to, source, self._side, stream))
        return calls

    def run(self, costs: Costs, steps: list[Step]) -> tuple[list[Step], float]:
        """After the runtime's `restart` or `resume`. Returns the timed steps and the residual."""
        return self.runtime.run(costs, steps, self.calls(costs, steps)), self.verify()

    def verify(self) -> float:
        """Of the factor in the pool. The same bytes as before need no second product."""
        if not self.graph.results() <= self.runtime.logged():
            raise WrongAnswer("the log lacks a tile of the factor")
        tiles = {name: self.runtime.saved(datum) for name, datum in self.graph.newest.items()}
        if (seen := digest(list(tiles.values()))) not in self._residuals:
            factor = np.empty_like(self._matrix)
            for name, tile in tiles.items():
                self._tile(factor, name)[:] = tile.view(np.float64).reshape(self._side, -1)
            self._residuals[seen] = residual(self._matrix, factor)
        if not self._residuals[seen] <= TOLERANCE:
            raise WrongAnswer(f"the factor's residual is {self._residuals[seen]:.3g}")
        return self._residuals[seen]

    def left(self, profiles: Profiles) -> tuple[Costs, list[Step]]:
        """HEFT's schedule for what the pool does not hold yet."""
        costs = Server(self.runtime.resume(), worker_cores(), 1, profiles.lookup)
        return costs, simulate(costs, plan(costs, heft))


def _run_until_killed(problem: Problem, profiles: Profiles, share: float) -> None:
    """One lane sends the signal in place of a step, while the others are at work."""
    end_with_parent()
    cholesky = Cholesky(problem)
    costs, steps = cholesky.left(profiles)
    calls = cholesky.calls(costs, steps)
    saves = [number for number, step in enumerate(steps) if step.action == "save"]
    calls[saves[int(share * len(saves))]] = Call(ctypes.CDLL(None)["raise"], (signal.SIGKILL,))
    cholesky.runtime.execute(steps, calls)


def kill_and_resume(problem: Problem, profiles: Profiles, share: float = 0.5) -> tuple[int, int]:
    """Kills a process at that share of its saves, and finishes its work here.

    Returns how many tasks its log had, and how many were run after it.
    """
    spawn = multiprocessing.get_context("spawn")  # a fork could not use the GPU
    first = spawn.Process(target=_run_until_killed, args=(problem, profiles, share))
    first.start()
    first.join()
    if first.exitcode != -signal.SIGKILL:
        raise WrongAnswer(f"the run to be killed {exit_reason(first.exitcode or 0)}")
    cholesky = Cholesky(problem)
    logged = cholesky.runtime.logged()
    costs, steps = cholesky.left(profiles)
    if logged & costs.graph.producers().keys():
        raise WrongAnswer("a task in the log would be run again")
    cholesky.run(costs, steps)
    return len(logged), len(costs.graph.tasks)
