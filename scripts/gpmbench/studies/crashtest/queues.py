"""`libgpm.Queue`, with its reader at work while kernels append, and what its recovery must give."""

from pathlib import Path
from typing import Any

import numpy as np

from gpmbench.core.errors import WrongAnswer
from gpmbench.harness.state import Arrays
from gpmbench.harness.workload import Problem
from gpmbench.studies.crashtest.judge import Watcher
from gpmbench.studies.crashtest.library import CellSizes
from libgpm import Code, Device, GpmError, Pool, Queue, QueueReader
from libgpm.crash.run import NOTHING
from libgpm.kernels import Module
from libgpm.queue import Message

NAME = "message_queue"
KERNELS = Path(__file__).with_name("queue.cu")
CASES = [{"cells": 1, "steps": 6}, {"cells": 3, "steps": 9}, {"cells": 7, "steps": 6}]
KILL_SIZES = {"cells": 200, "steps": 24}
WAYS = ("threads", "blocks", "grid")
BLOCKS, THREADS, MESSAGE_SIZE = 3, 2, 90
"""A message may have a piece for each block."""
POLLS = 60
SHIFT = 24
"""A promise is two counts, which only rise: the messages appended, above those acknowledged."""

_VIEW, _READER, _FILE = (f"cuda/include/gpm/queue_{it}.cuh" for it in ("view", "reader", "file"))
FAULTS = {
    "queue_overwritten": (
        "a message takes the slot of one that is not acknowledged",
        _VIEW,
        "return «MUTATED || »number <= released + geometry_.capacity &&",
    ),
    "queue_mark_goes_back": (
        "a group of messages does not wait for the previous group's commit",
        _VIEW,
        "if («!MUTATED && »starts_group && committed < last)",
    ),
    "append_returns_early": (
        "an append returns before its group is committed",
        _VIEW,
        "!= 1) return «MUTATED ? void() : »await_commit(ticket.number);",
    ),
    "released_before_acknowledged": (
        "kernels hear of an acknowledgement before it is durable",
        _READER,
        "«if (MUTATED) known_.acknowledged = number, release(); »"
        "detail::Access::seal(region_, word_at(Geometry::kAcknowledgedOffset), number);",
    ),
    "reader_ahead_of_mark": (
        "a message that was acknowledged before its mark was durable does not count as appended",
        _FILE,
        "return {«MUTATED ? last : »std::max(last, acknowledged), acknowledged};",
    ),
}
"""For mutants/catalogue.py: those that are no missing fence."""


class QueueUse:
    """The queue has a slot for each cell. Each step offers it two messages more than that."""

    sizes_schema = CellSizes

    @classmethod
    def prepare(cls, problem: Problem[Any]) -> Arrays:
        return {}

    def __init__(
        self, device: Device, kernels: Module, problem: Problem[Any], data: Arrays
    ) -> None:
        self.kernels, self.capacity, self.steps = kernels, problem.sizes.cells, problem.sizes.steps
        self.offered = self.capacity + 2
        self.rows = device.pinned((self.offered, MESSAGE_SIZE), np.uint8)
        self.sizes, self.receipts = (device.pinned(self.offered, np.uint64) for _ in range(2))

    def launch(self, queue: Queue, way: str, before: int) -> None:
        for row in range(self.offered):
            data = np.frombuffer(contents(before, row), np.uint8)
            self.rows[row, : len(data)], self.sizes[row] = data, len(data)
        self.receipts[:] = 0
        messages = (self.rows, self.sizes, self.receipts, self.offered, MESSAGE_SIZE)
        arguments = (queue.view(), *messages, 0.0)
        first = [before + 1] if way == "grid" else []
        self.kernels.launch(f"append_by_{way}", BLOCKS, THREADS, *arguments, *first)


def contents(before: int, row: int) -> bytes:
    """It starts with how many messages came before its launch, and with its place in that."""
    random = np.random.default_rng([before, row])
    rest = random.bytes(int(random.integers(MESSAGE_SIZE - 7)))
    return np.array([before, row], "u4").tobytes() + rest


class QueueJudge:
    """As `Judge`."""

    def __init__(self, use: QueueUse, pool: Pool) -> None:
        self._use, self._pool = use, pool

    def recover(self, acknowledged: int) -> int:
        if NAME not in self._pool:
            if acknowledged != NOTHING:
                raise WrongAnswer("the queue is gone")
            return NOTHING
        appended, read = divmod(max(acknowledged, 0), 1 << SHIFT)
        with QueueReader(NAME, pool=self._pool) as reader:
            if reader.appended < appended:
                raise WrongAnswer(f"message {appended} was appended, but {reader.appended} is last")
            if reader.acknowledged < read:
                raise WrongAnswer(f"message {read} was acknowledged, but is to be read again")
            origins = [self._origin(message) for message in iter(reader.read, None)]
            if len(set(origins)) != reader.appended - reader.acknowledged:
                raise WrongAnswer("a message is missing, or there twice")
            return reader.appended << SHIFT | reader.acknowledged

    def finish(self, watcher: Watcher) -> None:
        sizes = {"capacity": self._use.capacity, "message_size": MESSAGE_SIZE}
        with (
            Queue(NAME, pool=self._pool, **sizes) as queue,
            QueueReader(NAME, pool=self._pool) as reader,
        ):
            watcher.acknowledged(queue.appended << SHIFT | queue.acknowledged)
            for step in range(self._use.steps):
                watcher.committing((queue.appended + 1) << SHIFT)
                self._step(queue, reader, step, watcher)

    def _step(self, queue: Queue, reader: QueueReader, step: int, watcher: Watcher) -> None:
        """The reader lags, so that the queue is often full."""
        use, before, done, seen = self._use, queue.appended, queue.acknowledged, {}
        if before - done == use.capacity:
            reader.acknowledge(done := done + 1)
        use.launch(queue, WAYS[step % len(WAYS)], before)
        # In the emulator each poll lets the kernel go on a little. With none, only `wait` does.
        for poll in range(0 if step % 4 == 3 else POLLS):
            if message := reader.read():
                seen[message.number] = self._origin(message)
            if message and (message.number + poll) % 3:
                reader.acknowledge(done := message.number)
            watcher.acknowledged(max(before, int(use.receipts.max())) << SHIFT | done)
        try:
            queue.wait()
        except GpmError as error:
            if error.code != Code.QUEUE_FULL:
                raise
        else:
            if not use.receipts.all():
                raise WrongAnswer("a message was neither appended nor reported as refused")
        sent = {int(number): (before, row) for row, number in enumerate(use.receipts) if number}
        if not sent or sorted(sent) != list(range(before + 1, queue.appended + 1)):
            raise WrongAnswer(f"appends returned {sorted(sent)}, and {queue.appended} is the last")
        if any(sent.get(number, origin) != origin for number, origin in seen.items()):
            raise WrongAnswer("a message was read under another's number")
        watcher.acknowledged(queue.appended << SHIFT | done)

    def _origin(self, message: Message) -> tuple[int, int]:
        before, row = np.frombuffer(message.data[:8].ljust(8, b"\0"), "u4").tolist()
        if message.data != contents(before, row):
            raise WrongAnswer(f"message {message.number} is torn")
        if not before < message.number <= before + self._use.offered:
            raise WrongAnswer(f"message {message.number} is out of order")
        return before, row
