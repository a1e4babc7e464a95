"""A queue from kernels to a process. docs/libgpm/queue.md is the manual."""

from libgpm.queue._queue import Message, Queue, QueueReader

__all__ = ["Message", "Queue", "QueueReader"]
