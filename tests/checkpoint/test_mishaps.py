"""Threads, Ctrl-C and files that vanish."""

import gc
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from libgpm import Checkpoint, Code, Region
from libgpm._abi import Abi
from libgpm.checkpoint import _opening
from library.driver import refused


def test_two_threads_take_turns(attach):
    def work(first):
        for step in range(first, 60, 2):
            checkpoint.save(step, "x" * step)
            checkpoint.restore()

    with attach({"a": np.zeros(400_000)}) as checkpoint, ThreadPoolExecutor() as threads:
        list(threads.map(work, (0, 1)))
        assert checkpoint.restore() == len(checkpoint.metadata)


@pytest.mark.parametrize("call", ["saves_open", "restorer_fill"])
def test_ctrl_c_leaves_no_lock_and_no_mixed_state(attach, monkeypatch, call):
    def interrupted(abi, name, *arguments, invoke=Abi._invoke):
        invoke(abi, name, *arguments)
        if name == call:
            signal.raise_signal(signal.SIGINT)

    with attach({"a": np.array(1), "n": 1}) as checkpoint:
        checkpoint.save(1)
    state, before = {"a": np.array(0), "n": 0}, signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    monkeypatch.setattr(Abi, "_invoke", interrupted)
    with pytest.raises(KeyboardInterrupt), attach(state) as checkpoint:
        checkpoint.restore()
    monkeypatch.undo()
    signal.signal(signal.SIGINT, before)
    assert state["a"] == state["n"]
    assert attach(state).restore() == 1


def test_a_save_into_a_deleted_file_is_refused(attach, shm):
    with attach({"a": np.ones(1)}) as checkpoint:
        (shm / "run").unlink()
        with refused(Code.NOT_FOUND, "deleted while it was open"):
            checkpoint.save(1)


def test_a_name_is_text(host_pool, shm):
    with refused(Code.INVALID_ARGUMENT, "is text"):
        Checkpoint(shm, {"a": np.ones(1)}, pool=host_pool)


def test_a_handler_runs_after_the_call_and_may_save_and_close(attach, monkeypatch):
    def interrupted(abi, name, *arguments, invoke=Abi._invoke):
        invoke(abi, name, *arguments)
        if name == "mover_begin" and not handled:
            signal.raise_signal(signal.SIGTERM)

    def last_save(*_):
        handled.append(checkpoint.steps())
        checkpoint.save(2)
        checkpoint.close()

    handled, checkpoint = [], attach({"a": np.ones(3)})
    monkeypatch.setattr(Abi, "_invoke", interrupted)
    before = signal.signal(signal.SIGTERM, last_save)
    try:
        checkpoint.save(1)
    finally:
        assert signal.signal(signal.SIGTERM, before) is last_save
    assert (handled, attach({"a": np.ones(3)}).steps()) == ([[1]], [2, 1])


def test_a_forked_child_saves_after_its_parent_has(attach, host_pool):
    state = {"a": np.ones(2 << 20)}
    with attach(state) as checkpoint:
        checkpoint.save(1)
        Region.create(host_pool, "region", 1 << 20).flush(0, 1 << 20)  # starts OpenMP's threads
        if (child := os.fork()) == 0:
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(60)
                with refused(Code.INVALID_ARGUMENT, "forked child"):
                    checkpoint.save(2)
                checkpoint.close()
                Checkpoint("child", state, pool=host_pool).save(7)
                Region.create(host_pool, "its region", 1 << 20).flush(0, 1 << 20)
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        checkpoint.save(2)
    assert Checkpoint("child", state, pool=host_pool).restore() == 7


def test_with_a_disk_a_deleted_file_is_made_again(attach, shm, tmp_path):
    with attach({"a": np.ones(1)}, disk=tmp_path) as checkpoint:
        checkpoint.save(1)
        (shm / "run").unlink()
        checkpoint.save(2)
    (tmp_path / "run.gpm").unlink()
    assert attach({"a": np.ones(1)}, disk=tmp_path).restore() == 2


def test_one_that_is_collected_in_a_cycle_still_reaches_the_disk(attach, emulated, tmp_path, shm):
    state = {"a": emulated.device.upload(np.arange(9))}
    cycle = [attach(state, disk=tmp_path)]
    cycle.append(cycle)
    cycle[0].save(5, wait=False)
    del cycle
    gc.collect()
    (shm / "run").unlink()
    assert attach(state, disk=tmp_path).restore() == 5


@pytest.mark.slow
def test_host_memory_stays_flat_over_many_saves(rig, pool, tmp_path):
    def in_use():
        gc.collect()
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return len(gc.get_objects()), len(os.listdir("/proc/self/fd")), pages * 4096  # noqa: PTH208

    state = {"host": np.zeros(1000), "history": []}
    with Checkpoint("run", state, pool=pool, disk=tmp_path, keep=2) as checkpoint:
        for step in range(1100):
            state["gpu"] = rig.device.zeros(1000 + step % 7, np.uint8)
            checkpoint.save(step, "x" * 20_000, wait=False)
            if step == 99:
                checkpoint.wait()
                before = in_use()
        checkpoint.wait()
        growth = np.subtract(in_use(), before)
    assert (growth <= (200, 0, 12 << 20)).all(), growth


def test_two_that_open_a_new_name_at_once_do_not_both_get_it(attach, monkeypatch, host_pool):
    with attach({"a": 1}):
        monkeypatch.setattr(_opening, "find_entries", lambda *_: ([], {}))  # it looked too early
        with refused(Code.BUSY):
            attach({"a": 1})
    assert host_pool.names() == ["run"]


def test_a_draft_that_a_crash_left_is_removed(attach, shm):
    attach({"a": 1}).save(1)
    (shm / ".run.draft").write_bytes(bytes(9999))
    assert (attach({"a": 1}).restore(), [file.name for file in shm.iterdir()]) == (1, ["run"])
