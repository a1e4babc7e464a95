"""LOBPCG: the GPU passes over the vectors, and the host solves one small problem an iteration.

X holds the best vectors so far, W their residuals, and P the direction of the last step.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gpmbench.core.errors import UserError
from gpmbench.studies.lobpcg.panels import PlacedMatrix
from gpmbench.studies.lobpcg.problem import TOLERANCE, Problem, Reals, width_for
from libgpm import Checkpoint, Device, Pool
from libgpm.kernels import THREADS, Argument, Module

DEPENDENT = 1e-9
"""A direction is dropped if less of its squared length lies outside the basis so far."""
THREADS_PER_MULTIPROCESSOR = 512
"""Of `project`: as many as its registers allow."""


class Solver:
    def __init__(
        self, device: Device, kernels: Module, problem: Problem, matrix: PlacedMatrix
    ) -> None:
        self._device, self._kernels, self._problem = device, kernels, problem
        rows, width = problem.rows, width_for(problem.count)
        quads, side = width // 4, 3 * width
        self.blocks = device.empty((6 * rows, width), np.float64)
        x, p, w, ax, ap, aw = (self.blocks[i * rows : (i + 1) * rows] for i in range(6))
        self._x, self._values = x, np.zeros(width)
        self.iteration, self.residual = 0, np.inf

        self._renew_ax, self._renew_ap = (
            matrix.product(kernels, x, ax),
            matrix.product(kernels, p, ap),
        )
        self.multiply = matrix.product(kernels, w, aw)
        self._state = {"x": x, "p": p, "eigenvalues": self._values}

        tiles = 3 * quads * (3 * quads + 1) // 2
        shares = min(THREADS_PER_MULTIPROCESSOR * device.multiprocessors // tiles, rows // 32) or 1
        partial = device.zeros((shares, 2, side, side), np.float64)
        self._sums = device.pinned((2, side, side), np.float64)
        self._factors = device.pinned((side + 1, 2, width), np.float64)
        self._gpu_factors = device.empty(self._factors.shape, np.float64)
        self.gpu_bytes = self.blocks.nbytes + partial.nbytes + self._gpu_factors.nbytes

        def launch(name: str, threads: int, *arguments: Argument) -> Callable[[], None]:
            return self._kernels.prepare(name, -(-threads // THREADS), THREADS, *arguments)

        shape, size = (self.blocks, rows, quads), self._sums.size
        self._project = launch("project", shares * tiles, *shape, shares, partial)
        self._add_shares = launch("add_shares", size, partial, size, shares, self._sums)
        threads = -(-rows // (THREADS // quads)) * THREADS
        self._combine = launch("update", threads, *shape, self._gpu_factors)

    def checkpoint(self, pool: Pool, name: str) -> Checkpoint:
        """Of X, P and the eigenvalues. Save it under the number of the iteration."""
        return Checkpoint(name, self._state, pool=pool)

    def reset(self, checkpoint: Checkpoint | None = None) -> None:
        """Goes back to the checkpoint if it holds a save, or else to the starting vectors."""
        self.blocks.fill_bytes(0)
        step = checkpoint.restore() if checkpoint else None
        self.iteration = step or 0
        if step is None:
            start = self._problem.start
            self._x.set(np.pad(start, [(0, 0), (0, self._values.size - start.shape[1])]))
            self._values[:] = 0

    def iterate(self, limit: int, after_each: Callable[[], None] = lambda: None) -> bool:
        """Goes on up to iteration `limit`, and returns whether it has converged."""
        renewed = self._renew()
        width, columns = self._values.size, self._problem.start.shape[1]
        while True:
            self.multiply()
            self._project()
            self._add_shares()
            self._device.stream.wait()
            gram, projected = np.triu(self._sums) + np.triu(self._sums, 1).mT
            squares = gram.diagonal().reshape(3, width)[:, :columns]
            residuals = np.sqrt(squares[2] / squares[0])
            self.residual = float(residuals[: self._problem.count].max())
            if self.residual < TOLERANCE:
                if renewed == self.iteration:
                    return True
                renewed = self._renew()
            elif self.iteration >= limit:
                return False
            else:
                unconverged = 2 * width + np.flatnonzero(residuals >= TOLERANCE)
                others = np.r_[width + np.flatnonzero(squares[1]), unconverged]
                self._update(*rayleigh_ritz(gram, projected, columns, others))
                self.iteration += 1
                after_each()

    def solve(self, limit: int, after_each: Callable[[], None] = lambda: None) -> None:
        if not self.iterate(limit, after_each):
            raise UserError(
                f"The solve did not converge: after {self.iteration:,} iterations the residual is "
                f"{self.residual:.3g}, and should be below {TOLERANCE:g}.\n"
                "Raise lobpcg_iterations, or raise lobpcg_count past a cluster of eigenvalues."
            )

    def answer(self) -> tuple[Reals, Reals]:
        """The eigenvalues and their vectors, the spare ones too."""
        return self._values * self._problem.norm, self._x.get()

    def _renew(self) -> int:
        """Forms AX, AP and the residuals anew, free of the rounding that updates gather."""
        self._renew_ax()
        if self.iteration:
            self._renew_ap()
        width = self._values.size
        self._update(self._values, np.eye(3 * width, width), np.eye(3 * width, width, -width))
        return self.iteration

    def _update(self, values: Reals, x: Reals, p: Reals) -> None:
        """The stream has been waited for since the last call, so the pinned factors are free."""
        self._factors[:] = 0
        self._factors[:-1, 0, : x.shape[1]], self._factors[:-1, 1, : p.shape[1]] = x, p
        self._factors[-1, 0, : len(values)] = self._values[: len(values)] = values
        factors = self._gpu_factors
        self._device.stream.copy(factors.address, self._factors.ctypes.data, factors.nbytes)
        self._combine()


def rayleigh_ritz(
    gram: Reals, projected: Reals, count: int, others: NDArray[np.intp]
) -> tuple[Reals, Reals, Reals]:
    """From S'S and S'AS: the next eigenvalues, and the factors that make the next X and P of S.

    X, the first `count` columns of S, is made orthonormal, and then the `others`. That happens in
    the factors, with no pass over the vectors. P and W are taken together: one after the other,
    the first one's rounding would hide that the second depends on it.
    """
    basis = np.empty((len(gram), 0))
    for columns in (np.arange(count), others):
        new = np.eye(len(gram))[:, columns] / np.sqrt(gram.diagonal()[columns])
        new -= basis @ (basis.T @ (gram @ new))
        squares, directions = np.linalg.eigh(new.T @ gram @ new)
        kept = squares > DEPENDENT
        basis = np.hstack([basis, new @ (directions[:, kept] / np.sqrt(squares[kept]))])
    values, vectors = np.linalg.eigh(basis.T @ projected @ basis)
    # The part of the old X that is orthogonal to the new one spans the same space as the step.
    step = np.linalg.qr(vectors[:count, count:].T)[0]
    return values[:count], basis @ vectors[:, :count], basis @ (vectors[:, count:] @ step)
