"""Asynchronous saves, and the disk behind the pool."""

import resource
import shutil
import signal
import time
from contextlib import contextmanager

import numpy as np
import pytest

from libgpm import Checkpoint, Code, Pool
from libgpm.crash.record import DMA
from library.driver import refused
from support.checkpoints import steps
from support.made_up import used_device


@pytest.fixture
def disk(emulated, tmp_path):
    return Pool(emulated.device, tmp_path)


@pytest.mark.parametrize("size", [1001, 20 << 20])
def test_a_snapshot_holds_the_arrays_as_they_were_at_the_call(rig, pool, size):
    gpu, host = rig.device.empty(size, np.uint8), np.zeros(5, np.uint8)
    with Checkpoint("run", {"gpu": gpu, "host": host}, pool=pool) as checkpoint:
        for step in range(1, 5):
            gpu.fill_bytes(step), host.fill(step)
            checkpoint.save(step, wait=False)
            gpu.fill_bytes(99), host.fill(99)
        assert checkpoint.restore() == 4
    assert {*np.unique(gpu.get()), *host} == {4}
    assert steps(pool) == [4, 3]


def test_large_arrays_cross_before_their_slot_is_pinned_and_after(rig, pool):
    values = np.random.default_rng(1).integers(256, size=(65 << 20) + 3, dtype=np.uint8)
    state = {"small": rig.device.upload(values[:9]), "large": rig.device.upload(values)}
    state["host"] = values[:5].copy()
    with Checkpoint("run", state, pool=pool) as checkpoint:
        for step in (1, 2, 3):
            checkpoint.save(step, wait=step != 2)
    assert steps(pool) == [3, 2]
    state["small"].fill_bytes(0), state["large"].fill_bytes(0), state["host"].fill(0)
    assert Checkpoint("run", state, pool=pool).restore() == 3
    assert np.array_equal(state["large"].get(), values)
    assert (state["small"].get().tolist(), *state["host"]) == (values[:9].tolist(), *values[:5])


def test_with_no_gpu_memory_the_cpu_sums(emulated, emulator, attach, host_pool):
    array = emulated.device.upload(values := np.arange(1001).astype(np.uint8))
    emulator.limit_memory(0)
    attach({"a": array, "tied": array}).save(1)
    array.fill_bytes(0)
    assert (attach({"a": array, "tied": array}).restore(), steps(host_pool)) == (1, [1])
    assert np.array_equal(array.get(), values)


def test_an_asynchronous_save_returns_before_its_data_has_moved(emulated, emulator, attach):
    checkpoint = attach({"a": emulated.device.zeros(1000, np.uint8)})
    for call, moved in ((lambda: checkpoint.save(1, wait=False), 0), (checkpoint.wait, 1008)):
        emulator.start_record()
        call()
        stores = emulator.stop_record().stores
        assert stores["size"][stores["source"] == DMA].sum() == moved


def test_a_thread_publishes_it_with_no_further_call(rig, pool):
    with Checkpoint("run", {"a": rig.device.zeros(1000, np.uint8)}, pool=pool) as checkpoint:
        checkpoint.save(1, wait=False)
        deadline = time.monotonic() + 60
        while not steps(pool) and time.monotonic() < deadline:
            time.sleep(0.001)
        assert steps(pool) == [1]


def test_with_no_room_for_a_snapshot_it_says_so_and_blocks(emulated, emulator, attach, host_pool):
    checkpoint = attach({"a": emulated.device.zeros(1000, np.uint8)})
    emulator.limit_memory(0)
    with pytest.warns(RuntimeWarning, match="no room for a snapshot"):
        checkpoint.save(1, wait=False)
    assert steps(host_pool) == [1]


@pytest.mark.parametrize("call", ["save", "restore", "wait", "close"])
def test_a_background_failure_is_raised_at_the_next_call(
    emulated, emulator, attach, host_pool, call
):
    checkpoint = attach({"a": emulated.device.zeros(1000, np.uint8)})
    checkpoint.save(1)
    emulator.fail_next_copy()
    checkpoint.save(2, wait=False)
    with refused(Code.DEVICE):
        getattr(checkpoint, call)(*[3] * (call == "save"))
    assert steps(host_pool) == [1]


@pytest.mark.parametrize("wait", [True, False])
def test_the_disk_serves_when_the_pool_is_gone(rig, pool, disk, wait):
    values = np.random.default_rng(1).random(2_500_001)
    state = {"gpu": rig.device.upload(values), "host": values[:9].copy()}
    with Checkpoint("run", state, pool=pool, disk=disk.path) as checkpoint:
        for step in range(6):
            checkpoint.save(step, {"at": step}, wait=wait)
        checkpoint.wait()
        assert steps(disk, "run.gpm") == [5]
    assert sorted(file.name for file in disk.path.iterdir()) == ["run.gpm", "run.run"]
    pool.remove("run")
    state = {"host": np.zeros(9), "gpu": rig.device.zeros(len(values), float)}
    with Checkpoint("run", state, pool=pool, disk=disk.path) as checkpoint:
        assert (checkpoint.restore(), checkpoint.metadata) == (5, {"at": 5})
    assert np.array_equal(state["gpu"].get(), values)
    assert np.array_equal(state["host"], values[:9])


def test_the_pool_may_be_a_device(rig, shm, disk):
    pool = Pool.format(rig.device, used_device(shm / "device", 2 << 20))
    with Checkpoint(
        "run", {"a": rig.device.upload(np.arange(9))}, pool=pool, disk=disk.path
    ) as saver:
        saver.save(4, wait=False)
    assert steps(pool) == steps(disk, "run.gpm") == [4]
    assert Checkpoint("run", {"a": (found := np.zeros(9, int))}, pool=pool).restore() == 4
    assert found.tolist() == list(range(9))


def test_a_slow_disk_skips_steps(attach, disk, emulator, host_pool):
    """While the emulator records, the disk writes only when it is waited for."""
    checkpoint = attach({"a": np.zeros(3)}, disk=disk.path)
    emulator.start_record()
    for step in range(5):
        checkpoint.save(step)
    assert (steps(host_pool), disk.names()) == ([4, 3, 2], ["run.run"])
    checkpoint.wait()
    assert [file.name for file in emulator.stop_record().files].count("/run.gpm") == 1
    assert steps(disk, "run.gpm") == [4]


@pytest.mark.parametrize("slots", [2, 3])
def test_saves_never_tear_what_the_disk_is_reading(attach, disk, slots):
    state = {"a": np.zeros(1 << 19)}
    with attach(state, disk=disk.path if slots == 3 else None) as checkpoint:
        checkpoint.save(0)
    with attach(state, disk=disk.path) as checkpoint:
        checkpoint.restore()
        checkpoint.wait()
        for step in range(1, 40):
            state["a"][:] = step
            checkpoint.save(step)
            assert steps(disk, "run.gpm")[0] <= step
    assert steps(disk, "run.gpm") == [39]


@contextmanager
def full_disk():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_keeps_the_last_good_copy(attach, disk, host_pool):
    checkpoint = attach({"a": np.zeros(3)}, disk=disk.path)
    checkpoint.save(1)
    checkpoint.wait()
    with full_disk():
        checkpoint.save(2)
        for _ in range(2):  # it never claims what it has not done
            with refused(Code.NO_SPACE, "run.gpm"):
                checkpoint.wait()
    assert sorted(file.name for file in disk.path.iterdir()) == ["run.gpm", "run.run"]
    assert (steps(disk, "run.gpm"), steps(host_pool)[0]) == ([1], 2)
    checkpoint.wait()
    assert steps(disk, "run.gpm") == [2]


def test_another_state_s_copy_or_a_foreign_file_is_left_alone(attach, shm, disk):
    with attach({"a": np.ones(3)}, disk=disk.path) as checkpoint:
        checkpoint.save(1)
    (shm / "run").unlink()
    with refused(Code.MISMATCH):
        attach({"b": np.ones(3)}, disk=disk.path).save(2)
    (disk.path / "run.run").unlink()
    (disk.path / "run.gpm").write_text("someone's notes")
    with refused(Code.FOREIGN):
        attach({"a": np.ones(3)}, disk=disk.path)
    with refused(Code.IO, "disk's directory"):
        attach({"a": np.ones(3)}, disk=disk.path / "run.gpm")


def test_a_disk_on_tmpfs_does_not_pass_for_one(attach, shm):
    state = {"a": np.ones(3)}
    assert attach(state, disk=shm / "disk").durability == "process"
    with refused(Code.DURABILITY):
        attach(state, disk=shm / "disk", needed="power")
    shutil.rmtree(shm / "disk")
