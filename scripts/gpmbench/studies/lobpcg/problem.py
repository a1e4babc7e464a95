"""An eigenproblem, its starting vectors, and the check of an answer on the host."""

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpmbench.core.errors import UserError, WrongAnswer
from gpmbench.core.verify import require_close

Reals = NDArray[np.float64]

TOLERANCE = 1e-8
"""Of the residual: |Ax - lambda x| / |x|, over the matrix's 1-norm."""
MOST_FOR_LAPACK = 3000


@dataclass(frozen=True)
class Problem:
    matrix: sparse.csr_array
    count: int
    """How many of the lowest eigenvalues are wanted."""
    seed: int
    spectrum: Reals
    """All eigenvalues in rising order, or none if they are not known."""

    @classmethod
    def laplacian(cls, grid: tuple[int, ...], count: int, seed: int) -> "Problem":
        lines = [sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(m, m)) for m in grid]
        axes = [4 * np.sin(np.pi * np.arange(1, m + 1) / (2 * (m + 1))) ** 2 for m in grid]
        matrix = sparse.csr_array(reduce(sparse.kronsum, lines))
        matrix.eliminate_zeros()
        return cls(matrix, count, seed, np.sort(reduce(np.add.outer, axes), axis=None))

    @classmethod
    def of(cls, matrix: sparse.csr_array, count: int, seed: int) -> "Problem":
        is_small = matrix.shape[0] <= MOST_FOR_LAPACK
        spectrum = np.linalg.eigvalsh(matrix.toarray()) if is_small else np.empty(0)
        return cls(matrix, count, seed, spectrum)

    def __post_init__(self) -> None:
        if self.count > self.rows:
            raise UserError(
                f"lobpcg_count={self.count} is more eigenvalues than a matrix of {self.rows} rows "
                f"has.\nAsk for at most {self.rows}."
            )

    @property
    def rows(self) -> int:
        return int(self.matrix.shape[0])

    @cached_property
    def norm(self) -> float:
        return float(abs(self.matrix).sum(axis=0).max()) or 1

    @cached_property
    def start(self) -> Reals:
        shape = self.rows, min(width_for(self.count), self.rows)
        vectors = np.random.default_rng(self.seed).uniform(-1, 1, shape)
        return vectors @ np.linalg.inv(np.linalg.cholesky(vectors.T @ vectors)).T

    def residuals(self, values: Reals, vectors: Reals) -> Reals:
        """Of the wanted pairs, whose vectors must be orthonormal."""
        values, vectors = values[: self.count], np.ascontiguousarray(vectors[:, : self.count])
        products, identity = vectors.T @ vectors, np.eye(self.count)
        require_close("the products of the eigenvectors", products, identity, absolute=1e-6)
        misses = (self.matrix @ vectors - vectors * values) / self.norm
        return np.asarray(np.linalg.norm(misses, axis=0), np.float64)

    def verify(self, values: Reals, vectors: Reals, slack: float = 1.01) -> Reals:
        """Returns the residuals of a solve, which may be `slack` times the tolerance."""
        residuals = self.residuals(values, vectors)
        if not residuals.max() < slack * TOLERANCE:
            raise WrongAnswer(f"the residual is {residuals.max():.3g} on the host")
        if self.spectrum.size:
            found, expected = values[: self.count], self.spectrum[: self.count]
            error = TOLERANCE * self.norm * self.count**0.5  # what such residuals guarantee
            require_close("the eigenvalues", found, expected, absolute=error)
        return residuals


def width_for(count: int) -> int:
    """The columns of a block. The spare ones speed up the last wanted eigenvalue in a cluster."""
    return (count + 3) // 4 * 4 + 4
