"""The cells of `speed` that this package measures. Every sample is checked."""

import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from gpmbench.core import child
from gpmbench.core.errors import WrongAnswer
from gpmbench.core.timing import Stopwatch
from gpmbench.core.verify import require_equal
from gpmbench.harness.bench import Bench
from gpmbench.harness.generated import mix
from gpmbench.harness.trial import Outcome
from gpmbench.studies.speed.table import reopen
from gpmbench.studies.speed.table.load import BATCHES, FILE_PER_TABLE, NAME, Load


def put(
    bench: Bench,
    *,
    wide: bool = False,
    persisted: bool = True,
    pinned: bool = True,
    wait: bool = True,
) -> Outcome:
    """New values for keys that the table has, from the host, until the log has wrapped twice."""
    load = Load(bench, wide=wide, persisted=persisted)
    numbers, turns = load.draw(), count(1)
    rounds = -(-load.batches_for_two_laps // BATCHES)
    keys, values, written = mix(numbers), load.values(numbers), []
    if pinned:
        keys, values = load.pinned(keys), load.pinned(values)

    def one(clock: Stopwatch) -> None:
        tags = np.arange(numbers.size, dtype=np.uint64).reshape(numbers.shape)
        tags += np.uint64(next(turns) * (numbers.size + 1))
        load.tags[numbers.ravel()] = tags.ravel()  # the last of a number's tags wins
        values[...], table = load.values(tags), load.table
        before = table.written_bytes
        with clock.running():
            for index in [*range(BATCHES)] * rounds:
                table.put(keys[index], values[index], wait=wait)
            table.wait()
        written.append(table.written_bytes - before)
        if persisted and written[-1] < 2 * FILE_PER_TABLE * load.size:
            raise WrongAnswer("the log did not wrap twice")
        load.reopen()
        load.check(*numbers)

    timing, puts = bench.time(one), rounds * numbers.size
    items = (puts * load.value_size, "bytes") if wide else (puts, "SETs")
    return Outcome(timing, written[-1], *items, input_summary=load.summary)


def insert(bench: Bench) -> Outcome:
    """Keys that the table lacks, from the host. They are erased between samples."""
    load = Load(bench)
    numbers = load.held + np.arange(BATCHES * load.batch, dtype=np.uint64).reshape(BATCHES, -1)
    keys, values = load.pinned(mix(numbers)), load.pinned(load.values(numbers))

    def one(clock: Stopwatch) -> None:
        # A batch's slice matches the batch before it, so the first one is not timed.
        load.table.put(keys[0], values[0])
        with clock.running():
            for index in range(1, BATCHES):
                load.table.put(keys[index], values[index])
        load.reopen()
        require_equal("the values", load.table.get(keys)[0], values)
        for batch in keys:
            load.table.erase(batch)
        load.check()

    timing = bench.time(one)
    return Outcome(timing, None, numbers[1:].size, "SETs", input_summary=load.summary)


def get(bench: Bench) -> Outcome:
    """Keys that the table has, from the GPU, into arrays there."""
    load, device = Load(bench), bench.device
    numbers = load.draw()
    keys = [device.upload(batch) for batch in mix(numbers)]
    results = [(device.empty(load.batch, np.uint64), device.empty(load.batch, bool)) for _ in keys]

    def one(clock: Stopwatch) -> None:
        for values, found in results:
            values.fill_bytes(0)
            found.fill_bytes(0)
        with clock.running():
            for batch, out in zip(keys, results, strict=True):
                load.table.get(batch, out=out)
        for batch, (values, found) in zip(numbers, results, strict=True):
            require_equal("the values", values.get(), load.values(batch))
            require_equal("the keys found", int(found.get().sum()), load.batch)

    timing = bench.time(one)
    return Outcome(timing, None, numbers.size, "GETs", input_summary=load.summary)


def recover(bench: Bench) -> Outcome:
    """In a new process, from the longest log that a lap of the ring had."""
    load, lengths = Load(bench), []
    numbers = load.draw()
    keys, values = load.pinned(mix(numbers)), load.pinned(load.values(numbers))
    lap = load.batches_for_two_laps // 2
    for turn in range(3 * lap):
        load.table.put(keys[turn % BATCHES], values[turn % BATCHES])
        lengths.append(load.table.log_bytes)
        if turn >= 2 * lap and lengths[-1] >= 0.999 * max(lengths[lap : 2 * lap]):
            break
    some, facts = load.some(), [len(load.table), load.table.sequence]
    load.table.close()

    with TemporaryDirectory() as directory:
        expected = Path(directory, "expected.npz")
        np.savez(expected, keys=mix(some), values=load.values(some), facts=facts)
        arguments = bench.device.binding, bench.pool.path, NAME, expected

        def one(clock: Stopwatch) -> None:
            done = child.run([sys.executable, "-m", reopen.__name__, *map(str, arguments)])
            if done.returncode != 0:
                raise WrongAnswer(done.stderr.strip() or child.exit_reason(done.returncode))
            clock.seconds += float(done.stdout)

        timing = bench.time(one)
    return Outcome(timing, lengths[-1], 1, "recoveries", input_summary=load.summary)


TABLES: dict[str, Callable[[Bench], Outcome]] = {
    "table_put": put,
    "table_put_pipelined": partial(put, wait=False),
    "table_put_pageable": partial(put, pinned=False),
    "table_put_volatile": partial(put, persisted=False),
    "table_insert": insert,
    "table_put_wide": partial(put, wide=True),
    "table_get": get,
    "table_recover": recover,
}
