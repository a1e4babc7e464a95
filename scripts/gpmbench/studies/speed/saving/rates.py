"""Saving and loading one state. Every sample is restored and checked."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gpmbench.core.errors import Unavailable
from gpmbench.core.timing import Stopwatch, summarise
from gpmbench.core.verify import require_equal
from gpmbench.harness.bench import Bench
from gpmbench.harness.generated import Integers
from gpmbench.harness.trial import Outcome
from gpmbench.machine.scratch import scratch
from gpmbench.studies.speed.peers import device_name, directory_of, imported, torch_for
from gpmbench.studies.speed.saving.model import Model
from libgpm import Checkpoint, Pool, Region

DISK_THREADS, DISK_PART = (8, 32), 8 << 20
STEP_PASSES = 64
"""Over a buffer of the state's size: more work than a snapshot takes to cross the link."""


def _outcome(model: Model, sample: Callable[[Stopwatch], None]) -> Outcome:
    bench = model.bench
    timing = bench.time(sample)
    return Outcome(timing, None, bench.size, "bytes", implementation=model.implementation)


def _check_saved(model: Model, checkpoint: Checkpoint) -> None:
    model.spoil()
    require_equal("the step", checkpoint.restore() or 0, model.turn)
    model.check()


def save(bench: Bench) -> Outcome:
    model = Model(bench)
    checkpoint = Checkpoint("state", model.state, pool=bench.pool)

    def one(clock: Stopwatch) -> None:
        step = model.renew()
        with clock.running():
            checkpoint.save(step)
        _check_saved(model, checkpoint)

    with checkpoint:
        return _outcome(model, one)


def load(bench: Bench) -> Outcome:
    model = Model(bench)
    checkpoint = Checkpoint("state", model.state, pool=bench.pool)

    def one(clock: Stopwatch) -> None:
        checkpoint.save(model.renew())
        model.spoil()
        with clock.running():
            step = checkpoint.restore()
        require_equal("the step", step or 0, model.turn)
        model.check()

    with checkpoint:
        return _outcome(model, one)


def save_stall(bench: Bench) -> Outcome:
    """The call and the snapshot from an idle stream, so that no queued work hides them, and then
    whatever the next step loses to the copy in the background."""
    model = Model(bench)
    checkpoint = Checkpoint("state", model.state, pool=bench.pool)

    def step_seconds() -> float:
        with (clock := Stopwatch(bench.device)).running():
            for _ in range(1 if bench.device.emulated else STEP_PASSES):
                Integers(bench.seed, 0, bits=31).fill(bench.kernels, model.words)
        return clock.seconds

    def one(clock: Stopwatch) -> None:
        step, alone = model.renew(), step_seconds()
        with clock.running():
            checkpoint.save(step, wait=False)
        clock.seconds += max(step_seconds() - alone, 0)
        _check_saved(model, checkpoint)

    with checkpoint:
        return _outcome(model, one)


def torch_save(bench: Bench) -> Outcome:
    torch, model = torch_for(device_name(bench.device)), Model(bench)
    path = directory_of(bench.pool) / "state.pt"

    def one(clock: Stopwatch) -> None:
        model.renew()
        path.unlink(missing_ok=True)
        with clock.running():
            torch.save(model.state, path)
        model.check(torch.load(path, map_location="cpu", mmap=True))

    return _outcome(model, one)


def safetensors_load(bench: Bench) -> Outcome:
    """It loads the same file each time, into new tensors."""
    torch_for(device := device_name(bench.device))
    safetensors, model = imported("safetensors.torch", "safetensors"), Model(bench)
    model.renew()
    safetensors.save_file(model.state, path := directory_of(bench.pool) / "state.safetensors")

    def one(clock: Stopwatch) -> None:
        with clock.running():
            loaded = safetensors.load_file(path, device=device)
        model.check(loaded)
        for tensor in loaded.values():  # PyTorch will hand this memory out again
            tensor.zero_()

    return _outcome(model, one)


def _write_directly(source: memoryview, path: Path, threads: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    try:
        os.posix_fallocate(descriptor, 0, len(source))
        with ThreadPoolExecutor(threads) as writers:
            written = writers.map(
                lambda at: os.pwrite(descriptor, source[at : at + DISK_PART], at),
                range(0, len(source), DISK_PART),
            )
            require_equal("the bytes written", sum(written), len(source))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def disk(bench: Bench) -> Outcome:
    """From the call until the disk holds the checkpoint. A disk's rate drifts, so its own limit,
    the phase `limit`, is measured in turn with the samples."""
    if Pool(bench.device, bench.disk).on_tmpfs:
        raise Unavailable(f"{bench.disk} is on tmpfs. Point disk= at a directory on a disk.")
    model, source = Model(bench, plain=True), Region.create(bench.pool, "source", bench.size)
    limits: dict[int, list[float]] = {threads: [] for threads in DISK_THREADS}

    with scratch(bench.disk) as directory:
        checkpoint = Checkpoint("state", model.state, pool=bench.pool, disk=directory)

        def one(clock: Stopwatch) -> None:
            step = model.renew()
            bench.device.stream.copy(source.data.ctypes.data, model.words.address, bench.size)
            for threads, seconds in limits.items():
                with (direct := Stopwatch(bench.device)).running():
                    _write_directly(source.data.data, directory / "direct", threads)
                seconds.append(direct.seconds)
                (directory / "direct").unlink()
                os.sync()
            with clock.running():
                checkpoint.save(step)
                checkpoint.wait()
            with Checkpoint(
                "check", model.state, pool=bench.pool, disk=_as_check(directory)
            ) as copy:
                _check_saved(model, copy)
            bench.pool.remove("check")
            (directory / "check.gpm").unlink()

        with checkpoint:
            outcome = _outcome(model, one)
    timings = (summarise(seconds[1:]) for seconds in limits.values())
    outcome.phases["limit"] = min(timings, key=lambda timing: timing.median)
    return outcome


def _as_check(directory: Path) -> Path:
    """Gives the disk's copy a second name, under which the pool holds nothing."""
    (directory / "check.gpm").hardlink_to(directory / "state.gpm")
    return directory
