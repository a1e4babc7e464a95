"""The measurements of Figures 3 and 11b, by number of threads. Each sample is checked."""

import sys
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from gpmbench.core import parallel
from gpmbench.core.timing import Stopwatch
from gpmbench.core.verify import digest, require_equal
from gpmbench.harness.bench import BYTES, Bench, Benchmark
from gpmbench.harness.generated import mix
from gpmbench.harness.modes.store import POISON
from gpmbench.harness.trial import Outcome
from gpmbench.studies.paper.results import Point, SweepCell
from gpmbench.studies.paper.settings import PaperSettings
from libgpm import Log, Region
from libgpm.kernels import THREADS

if TYPE_CHECKING:
    from gpmbench.harness.plan import Plan

POINT_SHARE = 0.1
"""Of `sampling_seconds`, for each point of a curve."""
RECORD_WORDS = 3
FLUSHING_THREADS = (1, 2, 4, 6, 16, 32, 64)
STORING_THREADS = (32, 64, 128, 256, 512, 1024, 2048, 8192, 32768)
APPENDING_THREADS = (32, 256, 1024, 4096, 8192, 16384, 32768, 49920)


def partition_counts(headline: int) -> list[int]:
    """From a lock for a thousand of a GPU's threads, to about one for each."""
    return sorted({256, 1024, 16384, 262144, headline})


def _grid(threads: int) -> tuple[int, int]:
    return -(-threads // THREADS), min(threads, THREADS)


def _say(name: str, point: Point) -> Point:
    shared = f", {point.partitions} partitions" if point.partitions else ""
    print(f"{name} {point.series}{shared}: {point.threads} threads verified", file=sys.stderr)
    return point


def persist(bench: Bench) -> Outcome:
    """One buffer reaches the pool as cap-mm copies it, and by kernel stores of 8 bytes a fence."""
    array, region = bench.words(), Region.create(bench.pool, "persist", bench.size)
    expected = bench.refill(array, 0)

    def copy_and_flush(threads: int) -> None:
        bench.device.stream.copy(region.data.ctypes.data, array.address, bench.size)
        bench.device.stream.wait()
        with bench.device.host_threads(threads):
            region.flush(0, bench.size)

    def store_and_fence(threads: int) -> None:
        bench.kernels.launch("fence_each", *_grid(threads), array, region.pin(), bench.size // 8)

    def point(series: str, work: Callable[[int], None], threads: int) -> Point:
        def one(clock: Stopwatch) -> None:
            parallel.fill(region.data, POISON)
            with clock.running():
                work(threads)
            require_equal("the pool's digest", digest([region.data]), expected)

        timing = bench.time(one, POINT_SHARE)
        return _say("persist", Point(series=series, threads=threads, timing=timing))

    # In this order, since cap-mm's mapping must not be pinned.
    points = [point("cap-mm", copy_and_flush, threads) for threads in FLUSHING_THREADS]
    points += [point("gpm", store_and_fence, threads) for threads in STORING_THREADS]
    return Outcome(points[0].timing, bench.size, bench.size, "bytes", details={"points": points})


def _check_records(log: Log, first: int, records: int) -> None:
    """Each record is there once and whole, in whatever order the locks were won."""
    used, words = log.read(range(log.partitions))
    numbers, *rest = words[np.arange(words.shape[1]) < used[:, None]].reshape(-1, RECORD_WORDS).T
    require_equal("the records", np.sort(numbers), first + np.arange(records, dtype=np.uint64))
    require_equal("the records' contents", rest, [mixed := mix(numbers), mix(mixed)])


def _append_point(bench: Bench, inserts: int, partitions: int | None, threads: int) -> Point:
    grid, room, turns = _grid(threads), inserts * 8 * RECORD_WORDS, count(1)
    if partitions is None:
        log = Log.create_hierarchical(bench.pool, "log", *grid, room)
    else:  # those beyond the threads' would stay empty
        sharing = -(-threads // partitions)
        log = Log.create_conventional(bench.pool, "log", min(partitions, threads), sharing * room)

    def one(clock: Stopwatch) -> None:
        first = (turn := next(turns)) * threads * inserts
        launch = bench.kernels.prepare("append_many", *grid, log.view(), first, inserts)
        with clock.running():
            launch()
        clock.seconds /= inserts
        _check_records(log, first, threads * inserts)
        log.commit(turn)

    with log:
        timing = bench.time(one, POINT_SHARE)
    bench.pool.remove("log")
    series = "hcl" if partitions is None else "conventional"
    return Point(series=series, threads=threads, timing=timing, partitions=partitions)


def append(bench: Bench, partitions: int) -> Outcome:
    """What one insert of 24 bytes takes a thread, while all the others insert too."""
    inserts, points = max(2, bench.size >> 24), []
    for shared in (None, *partition_counts(partitions)):
        points += [_append_point(bench, inserts, shared, threads) for threads in APPENDING_THREADS]
        _say("append", points[-1])
    return Outcome(points[0].timing, 8 * RECORD_WORDS, 1, "inserts", details={"points": points})


class MeasureSweep(Benchmark):
    result = SweepCell

    @classmethod
    def of(cls, plan: "Plan", name: str) -> Self:
        sizes = {"bytes": BYTES[plan.settings.scale]}
        if name == "append":
            sizes["partitions"] = plan.settings.section(PaperSettings).log_partitions
        names, kernels = (
            {"workload": name, "label": name, "mode": "gpm"},
            plan.kernels("paper/sweeps"),
        )
        return cls.for_cell(plan, "sweeps", name, kernels=kernels, sizes=sizes, **names)

    def measure(self, pool: Path) -> Outcome:
        if self.workload == "append":
            return append(self.bench(pool), self.sizes["partitions"])
        return persist(self.bench(pool))
