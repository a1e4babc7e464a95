"""Tests that run side by side share the GPU, but one that fills its memory must have it alone."""

import fcntl
from contextlib import contextmanager

QUEUE, GPU = 0, 1
"""The byte of the file that locks each. Unlike `flock`, such locks do not pass to a fork."""


@contextmanager
def turn_on_gpu(path, alone):
    with path.open("a+") as file:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, QUEUE)  # so nobody overtakes one that waits
        fcntl.lockf(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, 1, GPU)
        fcntl.lockf(file, fcntl.LOCK_UN, 1, QUEUE)
        yield
