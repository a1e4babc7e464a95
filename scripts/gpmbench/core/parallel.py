"""Untimed passes over gigabytes, on all cores. NumPy releases the interpreter's lock."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")

PIECE_BYTES = 8 << 20


def each(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return list(threads.map(work, items))


def pieces(array: NDArray[Any]) -> list[NDArray[Any]]:
    """Flat views of a contiguous array. Their size does not depend on the machine."""
    flat, step = array.reshape(-1), PIECE_BYTES // array.itemsize
    return [flat[start : start + step] for start in range(0, flat.size, step)]


def fill(array: NDArray[Any], byte: int) -> None:
    each(lambda piece: piece.view(np.uint8).fill(byte), pieces(array))


def concatenate(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Of flat arrays of one type. Most of the time goes into touching the new memory."""
    ends = np.cumsum([len(part) for part in parts])
    whole = np.empty(ends[-1], parts[0].dtype)
    each(lambda pair: np.copyto(*pair), list(zip(np.split(whole, ends[:-1]), parts, strict=True)))
    return whole
