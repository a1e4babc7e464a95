"""Comparisons with a reference. NaN never passes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from gpmbench.core import parallel
from gpmbench.core.errors import WrongAnswer


def require_equal(what: str, found: ArrayLike, expected: ArrayLike) -> None:
    found, expected = _same_shape(what, found, expected)
    if found.nbytes <= parallel.PIECE_BYTES or not _equal_in_pieces(found, expected):
        _require_all(what, found == expected, found, expected)


def require_close(
    what: str, found: ArrayLike, expected: ArrayLike, *, relative: float = 0, absolute: float = 0
) -> None:
    found, expected = _same_shape(what, found, expected)
    good = np.isfinite(found) & np.isclose(found, expected, relative, absolute)
    _require_all(what, good, found, expected)


def require_no_poison(answer: Sequence[NDArray[Any]]) -> None:
    """Covers what a sampled reference does not: NaN, infinity, or an unsigned word of all ones."""

    def clean(piece: NDArray[Any]) -> bool:
        if piece.dtype.kind == "u":
            return bool(piece.max() != np.iinfo(piece.dtype).max)
        return bool(np.isfinite(piece).all())

    if not all(parallel.each(clean, [piece for part in answer for piece in parallel.pieces(part)])):
        raise WrongAnswer("the answer holds a NaN, an infinity or bytes that were never written")


def digest(answer: Sequence[NDArray[Any]]) -> str:
    pieces = [piece.view(np.uint8) for part in answer for piece in parallel.pieces(part)]
    digests = parallel.each(lambda piece: xxhash.xxh3_128_digest(piece.data), pieces)
    return xxhash.xxh3_128_hexdigest(b"".join(digests))


def _same_shape(
    what: str, found: ArrayLike, expected: ArrayLike
) -> tuple[NDArray[Any], NDArray[Any]]:
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape:
        raise WrongAnswer(f"{what}: the shape is {found.shape}, and should be {expected.shape}")
    return found, expected


def _equal_in_pieces(found: NDArray[Any], expected: NDArray[Any]) -> bool:
    count = found.nbytes // parallel.PIECE_BYTES
    cut = (np.array_split(array.reshape(-1), count) for array in (found, expected))
    return all(parallel.each(lambda pair: np.array_equal(*pair), list(zip(*cut, strict=True))))


def _require_all(
    what: str, good: NDArray[np.bool_], found: NDArray[Any], expected: NDArray[Any]
) -> None:
    if not good.all():
        first = good.argmin()
        raise WrongAnswer(
            f"{what}: {good.size - np.count_nonzero(good)} of {good.size} values are wrong, "
            f"the first being {found.flat[first]} for {expected.flat[first]}"
        )
