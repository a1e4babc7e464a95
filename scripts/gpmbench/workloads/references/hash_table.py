"""Reads the table of cuda/workloads/kvs.cu as it lies in a pool."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpmbench.core import parallel
from gpmbench.core.errors import WrongAnswer
from gpmbench.harness.generated import mix

PAIR = np.dtype([("key", "u8"), ("value", "u8")])
WAYS = 8
PIECE_SLOTS = 1 << 20


def by_hash(pairs: NDArray[Any]) -> NDArray[Any]:
    return pairs.take(np.argsort(mix(pairs["key"])))


def as_rows(pairs: NDArray[Any]) -> NDArray[np.uint64]:
    """A row of key and value for each pair."""
    return pairs.view(np.uint64).reshape(-1, 2)


def home_slots(keys: NDArray[np.uint64], slots: int) -> NDArray[np.int64]:
    """The first slot of each key's set, which is the top word of its hash times the set count."""
    hashes, sets = mix(keys), np.uint64(slots // WAYS)
    homes = ((hashes >> 32) * sets + ((hashes & 0xFFFFFFFF) * sets >> 32)) >> 32
    return np.asarray(homes * WAYS, np.int64)


def contents(table: NDArray[Any]) -> NDArray[Any]:
    """The pairs in order of hash. Raises unless a lookup would reach every one of them."""
    keys, starts = table["key"], range(0, len(table), PIECE_SLOTS)

    def read(start: int) -> tuple[NDArray[Any], NDArray[Any]]:
        slots = start + np.flatnonzero(keys[start : start + PIECE_SLOTS] != 0)
        pairs = table.take(slots)
        homes = home_slots(pairs["key"], len(table))
        passed, goals = homes, slots
        while (on_the_way := passed != goals).any():
            passed, goals = passed[on_the_way], goals[on_the_way]
            if not keys[passed].all():
                raise WrongAnswer("a key lies beyond a free slot, where no lookup finds it")
            passed = (passed + 1) % len(table)
        strays = homes // PIECE_SLOTS != start // PIECE_SLOTS
        return pairs.compress(~strays), pairs.compress(strays)

    # Pieces are sorted apart, once the few pairs that spilled out of their own are handed back.
    settled, spilled = zip(*parallel.each(read, starts), strict=True)
    strays = np.concatenate(spilled)
    owners = home_slots(strays["key"], len(table)) // PIECE_SLOTS

    def sort(piece: int) -> NDArray[np.uint64]:
        return by_hash(np.concatenate([settled[piece], strays[owners == piece]])).view(np.uint64)

    return parallel.concatenate(parallel.each(sort, range(len(starts)))).view(PAIR)
