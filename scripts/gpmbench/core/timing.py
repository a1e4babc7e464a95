"""The one timing routine: wall time around synchronised work."""

import math
import statistics
from collections.abc import Callable
from time import perf_counter

from gpmbench.core.results import Timing
from libgpm import Device

TIE = 1.05
"""Times within this factor are a tie, and an interval whose ends are is *tight*."""
MOST_SAMPLES = 100


class Stopwatch:
    """Waits for the device whenever it starts or stops."""

    def __init__(self, device: Device) -> None:
        self._wait = device.stream.wait
        self._since: float | None = None
        self.seconds = 0.0

    def running(self) -> "_Setting":
        return _Setting(self, True)

    def paused(self) -> "_Setting":
        return _Setting(self, False)

    def set_running(self, running: bool) -> bool:
        """Returns whether it was running."""
        self._wait()
        now, since = perf_counter(), self._since
        if since is not None:
            self.seconds += now - since
        self._since = now if running else None
        return since is not None

    def count(self, blocking: Callable[[int], None], argument: int) -> None:
        """While paused, times a call that itself waits for all its work. Another wait, and the
        loop around it, would be a tenth of a checkpoint that takes 50 us."""
        self._wait()
        began = perf_counter()
        blocking(argument)
        self.seconds += perf_counter() - began


class _Setting:
    """Puts the clock back as it was, so these nest. A generator would add microseconds."""

    def __init__(self, clock: Stopwatch, running: bool) -> None:
        self._clock, self._running = clock, running

    def __enter__(self) -> None:
        self._before = self._clock.set_running(self._running)

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:  # after a fault, a wait would only raise another
            self._clock.set_running(self._before)


def measure(
    device: Device, repeats: int, sample: Callable[[Stopwatch], None], budget: float = 0
) -> Timing:
    """Runs `sample` once to warm up, and then as `take_samples` does. It times its own work."""

    def take() -> float:
        sample(clock := Stopwatch(device))
        return clock.seconds

    take()
    return take_samples(take, repeats, budget)


def take_samples(take: Callable[[], float], repeats: int, budget: float) -> Timing:
    """`repeats`, and then more for up to `budget` seconds, until the interval is tight."""
    timing, deadline = summarise([take() for _ in range(repeats)]), perf_counter() + budget
    while not _is_enough(timing) and perf_counter() < deadline:
        timing = summarise([*timing.samples, take()])
    return timing


def _is_enough(timing: Timing) -> bool:
    return timing.high <= TIE * timing.low or len(timing.samples) >= MOST_SAMPLES


def summarise(samples: list[float]) -> Timing:
    """The median, in the narrowest interval between order statistics that holds it with 95%
    confidence. That assumes no distribution. Up to 8 samples it is their whole range."""
    ordered, count = sorted(samples), len(samples)
    dropped = 0
    while 2 * sum(math.comb(count, k) for k in range(dropped + 2)) / 2**count <= 0.05:
        dropped += 1
    low, high = ordered[dropped], ordered[-1 - dropped]
    return Timing(samples=samples, median=statistics.median(samples), low=low, high=high)
