"""A queue's file, its writer and its reader."""

import ctypes
import operator
import time
from numbers import Real
from typing import Any, NamedTuple

from libgpm._abi import Handle, Owner
from libgpm._binding import has_gpu
from libgpm.checkpoint._process import close_in_children, own
from libgpm.checkpoint._runs import PoolLike, open_pool
from libgpm.device import Device
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool

_LONGEST_CALL = 0.05
"""Seconds. Python handles a signal only between calls."""


class Message(NamedTuple):
    number: int
    data: bytes


class QueueFile(Handle):
    """What a queue's writer and reader both know. By itself it takes no lock."""

    def __init__(self, pool: Pool, name: str, call: str = "queue_open_file", *shape: int) -> None:
        handle = pool._abi.get(call, pool._handle, name, *shape)
        super().__init__(own(pool._abi, handle, "queue_close"))
        close_in_children(self._owner, self._abi.get("queue_keep_from_children", handle))
        self.pool, self.path = pool, pool.path / name
        self.capacity, self.message_size = self._query("queue_shape", results=2)

    @property
    def appended(self) -> int:
        """The number of the last message. They are numbered from 1."""
        return self._query("queue_counts", results=2)[1]

    @property
    def acknowledged(self) -> int:
        """The number of the last message that the reader has acknowledged."""
        return self._query("queue_counts", results=2)[0]

    def verify(self) -> None:
        """Checks every message that is not acknowledged."""
        self._query("queue_verify")

    @property
    def _owner(self) -> Owner:
        if not (owner := super()._owner).is_alive:
            raise GpmError(Code.INVALID_ARGUMENT, "A forked child must open the queue for itself")
        return owner

    def _query(self, call: str, *arguments: int, results: int = 0) -> list[int]:
        owner = self._owner  # another thread may close it meanwhile
        return self._abi.query(call, owner.address, *arguments, results=results)


class Queue(QueueFile):
    """Opens the queue `name` in `pool` for kernels to append to, or creates it.

    A new queue needs both sizes: it holds `capacity` messages that are not acknowledged, each of
    up to `message_size` bytes. An existing one refuses other sizes.
    """

    def __init__(
        self,
        name: str,
        *,
        capacity: int | None = None,
        message_size: int | None = None,
        pool: PoolLike = None,
    ) -> None:
        if not isinstance(pool, Pool):
            if not ((device := Device()).emulated or has_gpu()):
                device = Device.emulator()
            pool = open_pool(pool, device)
        given = {"capacity": capacity, "message_size": message_size}
        sizes = {key: _whole(key, value) for key, value in given.items() if value is not None}
        if name in pool:
            with QueueFile(pool, name) as file:
                for key, value in sizes.items():
                    if value != (held := getattr(file, key)):
                        raise GpmError(Code.MISMATCH, f"{file.path} has {key} {held}, not {value}")
            super().__init__(pool, name, "queue_open")
        elif sizes == given:
            super().__init__(pool, name, "queue_create", *sizes.values())
        else:
            advice = "Give a capacity and a message_size to create it"
            raise GpmError(Code.NOT_FOUND, f"There is no queue {pool.path / name}. {advice}")

    def view(self) -> bytes:
        """A kernel's `gpm::QueueView` argument, valid until the queue is closed."""
        return self._abi.view("queue_view", self._handle)

    def wait(self) -> None:
        """Waits for the kernels, and raises if an append has been refused since the last call."""
        self._query("queue_wait")


class QueueReader(QueueFile):
    """A queue's one reader, which needs no GPU. It starts after the last acknowledged message."""

    def __init__(self, name: str, *, pool: PoolLike = None) -> None:
        super().__init__(open_pool(pool), name, "queue_open_reader")

    def read(self, timeout: float = 0) -> Message | None:
        """The next message, or None if `timeout` seconds pass first.

        A damaged one raises `DAMAGED_QUEUE`, again and again until it is acknowledged.
        """
        if not (isinstance(timeout, Real) and timeout >= 0):
            message = f"A timeout is 0 or more seconds, or math.inf, not {timeout!r}"
            raise GpmError(Code.INVALID_ARGUMENT, message)
        owner, deadline, left = self._owner, time.monotonic() + timeout, timeout
        while True:
            nanoseconds = int(1e9 * min(left, _LONGEST_CALL))
            number, *data = self._abi.query("queue_read", owner.address, nanoseconds, results=3)
            if number:
                return Message(number, ctypes.string_at(*data))
            if (left := deadline - time.monotonic()) <= 0:
                return None

    def acknowledge(self, number: int) -> None:
        """Durably gives up the messages up to `number`, whether or not they were read."""
        self._query("queue_acknowledge", _whole("message number", number))


def _whole(what: str, given: Any) -> int:
    try:
        return operator.index(given)
    except TypeError:
        message = f"A queue's {what} is a whole number, not {given!r}"
        raise GpmError(Code.INVALID_ARGUMENT, message) from None
