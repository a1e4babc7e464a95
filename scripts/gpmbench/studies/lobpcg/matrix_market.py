"""Reads a real symmetric matrix from a Matrix Market file."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gpmbench.workloads.inputs.declared_graphs import MATRIX_MARKET
from gpmbench.workloads.inputs.text import (
    STARTS_WITH_NUMBER,
    Rejected,
    Text,
    open_text,
    require,
    spaced,
    table,
)

MOST_ROWS, MOST_ENTRIES, MOST_EMPTY_ROWS = 1 << 28, 1 << 32, 1 << 20
ASYMMETRY = 1e-12
"""Of the largest entry. A smaller difference between mirrored entries is taken for rounding."""

_KIND = r"matrix (coordinate|array) (real|double|integer|pattern) (general|symmetric|hermitian)\b"


def read_matrix(path: Path) -> sparse.csr_array:
    with open_text(path) as text:
        banner = text.find(MATRIX_MARKET)
        if not banner or not (kind := re.search(_KIND, " ".join(banner.fields))):
            raise text.error(
                "expected a banner such as '%%MatrixMarket matrix coordinate real symmetric'. "
                "Give a real symmetric matrix, not a complex or a skew-symmetric one.",
                banner,
            )
        dense, halved = kind[1] == "array", kind[3] != "general"
        size = text.find(STARTS_WITH_NUMBER, after=banner.number)
        counts = ["ROWS", "COLUMNS"] if dense else ["ROWS", "COLUMNS", "ENTRIES"]
        if not size or not re.fullmatch(
            " ".join([r"\d{1,30}"] * len(counts)), " ".join(size.fields)
        ):
            raise text.error(f"expected '{' '.join(counts)}' below the banner. Add that.", size)
        rows, columns, *listed = map(int, size.fields)
        if rows != columns:
            raise text.error("the matrix is not square. Give a symmetric one.", size)
        entries = listed[0] if listed else rows * (rows + 1) // 2 if halved else rows * rows
        if not 1 <= rows <= min(MOST_ROWS, 2 * entries + MOST_EMPTY_ROWS) or entries > MOST_ENTRIES:
            raise text.error(
                f"a matrix has 1 to {MOST_ROWS:,} rows, at most {MOST_EMPTY_ROWS:,} of them empty, "
                f"and at most {MOST_ENTRIES:,} entries. Correct the line, or use a smaller matrix.",
                size,
            )
        fields = [*([] if dense else ["ROW", "COLUMN"]), *["VALUE"] * (kind[2] != "pattern")]
        found = _entries(text, size.number + 1, fields or ["VALUE"], rows, entries)
        if dense:
            where = np.triu_indices(rows) if halved else np.divmod(np.arange(entries), rows)
        else:
            where = tuple(found[:, :2].astype(np.int32).T - 1)
        matrix = sparse.csr_array((found[:, -1], where), shape=(rows, rows))
        if kind[2] == "pattern" and not dense:
            matrix.data[:] = 1
        return _symmetric(text, matrix, halved)


def _entries(
    text: Text, start: int, fields: list[str], rows: int, declared: int
) -> NDArray[np.float64]:
    def parse(block: str) -> NDArray[np.float64]:
        lines = table(spaced(block).lower().replace("d", "e"), np.float64)  # Fortran writes 1D+00
        if not np.isfinite(lines).all():
            raise Rejected("it holds a NaN or an infinity. Correct the entry.")
        require(lines.shape[1] == len(fields))
        places = lines[:, : 2 * ("ROW" in fields)]
        require((places >= 1) & (places <= rows) & (places == np.floor(places)))
        return lines

    expected = f"'{' '.join(fields)}' of a matrix of {rows:,} rows, with no decimal comma"
    wrong = "it declares {:,} entries but holds {}. Correct the count, or fetch the file again."
    found = text.join(text.parts(start, parse, expected), declared, wrong.format(declared, "more"))
    if len(found) != declared:
        raise text.error(wrong.format(declared, f"{len(found):,}"))
    return found.reshape(declared, len(fields)).astype(np.float64, copy=False)


def _symmetric(text: Text, matrix: sparse.csr_array, halved: bool) -> sparse.csr_array:
    """`halved` says that the file lists one of each two mirrored entries."""
    with np.errstate(over="ignore"):
        if not np.isfinite(2 * abs(matrix).sum()):
            raise text.error("its entries add up to more than float64 holds. Scale them down.")
    if halved:
        above = sparse.triu(matrix, 1)
        row, column = above.astype(bool).multiply(matrix.T.astype(bool)).nonzero()
        if row.size:
            raise text.error(
                f"its banner says symmetric, but it lists both ({row[0] + 1}, {column[0] + 1}) and "
                "its mirror image. List one triangle, or write general in the banner."
            )
        return sparse.csr_array(matrix + above.T + sparse.tril(matrix, -1).T)
    row, column = (abs(matrix - matrix.T) > ASYMMETRY * abs(matrix).max()).nonzero()
    if row.size:
        i, j = row[0], column[0]
        raise text.error(
            f"the matrix is not symmetric: ({i + 1}, {j + 1}) is {matrix[i, j]}, but "
            f"({j + 1}, {i + 1}) is {matrix[j, i]}. Give a symmetric matrix; if the file lists "
            "only one triangle, write symmetric in its banner."
        )
    return sparse.csr_array((matrix + matrix.T) / 2)
