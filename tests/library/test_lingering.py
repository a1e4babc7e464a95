"""Locks that outlive their process. Here a child keeps one, as on a GPU the driver does."""

import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from libgpm import Checkpoint, Code, Log, Pool, Queue, QueueReader, Region, Table
from library.driver import refused
from support.made_up import used_device


@contextmanager
def locked_by_the_dead(file):
    """Yields what frees the lock."""
    program = (
        "import fcntl, os, sys; fcntl.flock(file := open(sys.argv[1], 'a'), fcntl.LOCK_EX);"
        "os.fork() or sys.stdin.read()"
    )
    with subprocess.Popen([sys.executable, "-c", program, file], stdin=subprocess.PIPE) as writer:
        assert writer.wait() == 0
        yield writer.stdin.close


def soon(work):
    threading.Timer(0.1, work).start()


def checkpoint(pool):
    return Checkpoint("file", {"a": 1}, pool=pool)


def saved(pool):
    (made := checkpoint(pool)).save(1)
    return made


def table(pool):
    return Table("file", capacity=64, dtype=np.uint64, pool=pool)


def queue(pool):
    return Queue("file", capacity=2, message_size=8, pool=pool)


KINDS = {
    "region": (lambda pool: Region.create(pool, "file", 8), lambda pool: Region.open(pool, "file")),
    "log": (
        lambda pool: Log.create_conventional(pool, "file", 1, 64),
        lambda pool: Log.open(pool, "file"),
    ),
    "table": (table, table),
    "queue": (queue, queue),
    "checkpoint": (saved, checkpoint),
}


@pytest.mark.parametrize(("create", "reopen"), KINDS.values(), ids=KINDS)
def test_opening_waits_for_a_dead_writer_and_refuses_a_live_one(emulated_pool, shm, create, reopen):
    create(emulated_pool).close()
    with locked_by_the_dead(shm / "file") as free:
        soon(free)
        with reopen(emulated_pool), refused(Code.BUSY, "close that one first$"):
            reopen(emulated_pool)


def test_a_checkpoint_that_waited_restores_its_step(emulated_pool, shm):
    saved(emulated_pool).close()
    with locked_by_the_dead(shm / "file") as free:
        soon(free)
        with checkpoint(emulated_pool) as reopened:
            assert reopened.restore() == 1


def test_creating_and_removing_wait_too(emulated_pool, shm):
    with locked_by_the_dead(shm / ".file.draft") as free:
        soon(free)
        Region.create(emulated_pool, "file", 8).close()
    with locked_by_the_dead(shm / "file") as free:
        soon(free)
        emulated_pool.remove("file")
    assert list(shm.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["region", "checkpoint"])
def test_the_wait_ends_with_advice(emulated_pool, shm, kind):
    create, reopen = KINDS[kind]
    create(emulated_pool).close()
    with locked_by_the_dead(shm / "file"), refused(Code.BUSY, "forked children"):
        reopen(emulated_pool)


def test_a_lock_that_names_no_process_gets_a_moment(emulated, shm):
    device = used_device(shm / "device", 1 << 20)
    pool = Pool.format(emulated.device, device)
    soon(queue(pool).close)
    queue(pool).close()
    soon(QueueReader("file", pool=pool).close)
    soon(QueueReader("file", pool=pool).close)
    pool.remove("file")
    soon(queue(pool).close)
    pool.remove("file")
    soon(queue(pool).close)
    assert Pool.format(emulated.device, device).names() == []
