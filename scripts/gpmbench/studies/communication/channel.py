"""Drives transfers.cu: one method at one size, with every burst checked."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpmbench.core.errors import WrongAnswer
from gpmbench.core.timing import summarise
from gpmbench.studies.communication.results import INITIATORS, Point
from gpmbench.studies.movement.paths import amount
from libgpm import Device, Pool
from libgpm.host import HostLibrary

HOST = 2**64 - 1
"""In place of the peer's device."""
FEWEST, MOST = 4, 1024
"""Messages in a burst."""
ENERGY_SECONDS = 1.5
"""The GPU's counter moves only about ten times a second."""


class Burst(NamedTuple):
    times: NDArray[np.float64]
    """Seconds from its start to each arrival."""
    cpu: float
    senders_cpu: float


class Buffers:
    """Enough for any channel whose messages have up to `largest` bytes."""

    def __init__(self, device: Device, largest: int) -> None:
        self.largest, self.most = largest, 16 if device.emulated else MOST
        self.source = device.empty(FEWEST * largest, np.uint8)
        self.staging = device.pinned(max(largest, 1 << 20), np.uint8)
        self.answer, self.times = device.empty(1, np.uint64), device.pinned(1 + MOST, np.uint64)


class Channel:
    def __init__(
        self, library: HostLibrary, pool: Pool, buffers: Buffers, method: str, peer: int, size: int
    ) -> None:
        self.library, self.pool, self.buffers, self.size = library, pool, buffers, size
        self.count = max(FEWEST, min(buffers.largest // size, buffers.most))
        buffers.answer.set(0)
        shape = (list(INITIATORS).index(method), peer, size, self.count)
        memory = (buffers.source.address, buffers.staging, buffers.answer.address, buffers.times)
        self.handle = library.get("channel_open", pool.path, *shape, *memory)

    def close(self) -> None:
        self.library.call("channel_close", self.handle)
        for name in self.pool.names():
            self.pool.remove(name)

    def send(self, answered: bool) -> Burst:
        """If `answered`, each message waits until the last has been acknowledged."""
        cpu = self.library.call("channel_send", self.handle, answered, results=2)
        times = self.buffers.times[: 1 + self.count]
        return Burst(1e-9 * (times[1:] - times[0]), *(1e-9 * part / self.count for part in cpu))

    def check(self) -> None:
        if wrong := self.library.get("channel_wrong_words", self.handle):
            raise WrongAnswer(f"messages of {amount(self.size)} arrived with {wrong} wrong words")

    def bursts(self, answered: bool, repeats: int) -> list[Burst]:
        """After one to warm up."""
        bursts = []
        for _ in range(1 + repeats):
            bursts.append(self.send(answered))
            self.check()
        return bursts[1:]

    def measure(self, repeats: int) -> Point:
        answered, streams = self.bursts(True, repeats), self.bursts(False, repeats)
        trips = 1e6 * np.concatenate([np.diff(burst.times) for burst in answered])
        return Point(
            size=self.size,
            round_trips=len(trips),
            p50_us=float(np.median(trips)),
            p99_us=float(np.percentile(trips, 99)),
            cpu_s=float(np.median([burst.cpu for burst in answered])),
            sender_cpu_s=float(np.median([burst.senders_cpu for burst in answered])),
            streamed=summarise([burst.times[-1] / self.count for burst in streams]),
        )

    def joules(self, counter: Callable[[], float], seconds: float = ENERGY_SECONDS) -> float:
        """For each round trip. A full check of each burst would leave the GPU idle meanwhile."""
        before, deadline, bursts = counter(), time.monotonic() + seconds, 0
        while not bursts or time.monotonic() < deadline:
            self.send(True)
            bursts += 1
        used = counter() - before
        self.check()
        return used / (bursts * self.count)
