"""Measures the LOBPCG of SciPy or CuPy, from our starting vectors and to our tolerance."""

import warnings
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np

from gpmbench.core.errors import Unavailable, WrongAnswer
from gpmbench.core.timing import summarise
from gpmbench.studies.lobpcg.problem import TOLERANCE, Problem
from gpmbench.studies.lobpcg.results import SOLVE, Run

SCIPY, CUPY = "scipy", "cupy"
MODULES = {SCIPY: ("numpy", "scipy.sparse"), CUPY: ("cupy", "cupyx.scipy.sparse")}
MOST_SECONDS = 120


class Peer:
    """Both libraries go on until the spare columns have converged too, which ours does not. So they
    get a preconditioner that only notes the time, and are charged up to where ours would stop."""

    def __init__(self, name: str, problem: Problem) -> None:
        self._problem = problem
        self._arrays, sparse = map(import_module, MODULES[name])
        self._linalg = import_module(f"{sparse.__name__}.linalg")
        self._on_host = getattr(self._arrays, "asnumpy", np.asarray)
        self._matrix = sparse.csr_matrix(problem.matrix)

    def measure(self, like: Run, limit: int, repeats: int) -> Run:
        """A peer that gives no answer is a gap, and no failure of ours."""
        run = like.model_copy()
        try:
            if self._problem.rows < 5 * self._problem.start.shape[1]:
                raise Unavailable("It does not iterate on so small a matrix.")
            if run.variant == CUPY:  # it compiles its kernels on first use
                self._solve(run, limit)
                limit = min(limit, (run.iterations or 0) + 10)
            run.timing = summarise([self._solve(run, limit) for _ in range(repeats)])
        except Unavailable as error:
            return like.model_copy(update={"reason": str(error)})
        # CuPy raises the last of these when its residuals come to depend on each other.
        except (WrongAnswer, MemoryError, ValueError, AttributeError) as error:
            return like.model_copy(update={"reason": f"It gave no answer: {error}"})
        return run

    def _solve(self, run: Run, limit: int) -> float:
        problem, times = self._problem, list[float]()

        def note_time(residuals: Any) -> Any:
            times.append(perf_counter() - began)
            if times[-1] > MOST_SECONDS:
                raise Unavailable(f"It was stopped after {MOST_SECONDS} s.")
            return residuals

        shape, tolerance = problem.matrix.shape, TOLERANCE * problem.norm
        noting = self._linalg.LinearOperator(shape, note_time, matmat=note_time, dtype=np.float64)
        start = self._arrays.array(problem.start)
        float(start[0, 0])  # waits for the copy
        began = perf_counter()
        with warnings.catch_warnings(action="ignore"):  # of the limit, which is judged below
            values, vectors, history = self._linalg.lobpcg(
                self._matrix,
                start,
                M=noting,
                tol=tolerance,
                maxiter=limit,
                largest=False,
                retResidualNormsHistory=True,
            )
        times.append(perf_counter() - began)
        worst = np.array([self._on_host(norms)[: problem.count].max() for norms in history])
        stop = int(min([*np.flatnonzero(worst < tolerance), limit, len(worst) - 1, len(times) - 1]))
        run.iterations, run.residual = stop, float(worst[stop] / problem.norm)
        values, vectors = self._on_host(values), self._on_host(vectors)
        if run.part != SOLVE:
            problem.residuals(values, vectors)
        elif run.residual < TOLERANCE:
            problem.verify(values, vectors, slack=10)
        else:
            raise Unavailable(f"After {stop:,} iterations its residual was {run.residual:.3g}.")
        return times[stop]
