"""Appends messages with the kernels of the crash test."""

import numpy as np

from gpmbench.studies.crashtest.queues import KERNELS


def launch(rig, queue, way, messages, *, shape=(2, 40), timeout=0, first=None, row_size=None):
    """Returns a function that waits, and gives what each append returned."""
    row_size = row_size or max(map(len, messages)) + 1  # so that rows have every alignment
    rows = np.frombuffer(b"".join(message.ljust(row_size, b"?") for message in messages), np.uint8)
    sizes = np.array(list(map(len, messages)), np.uint64)
    arrays = list(map(rig.device.upload, (rows, sizes, np.zeros_like(sizes))))
    arguments = [queue.view(), *arrays, len(messages), row_size, timeout]
    if way == "grid":
        arguments.append(queue.appended + 1 if first is None else first)
    rig.kernels(KERNELS).launch(f"append_by_{way}", *shape, *arguments)
    return lambda: arrays[2].get().tolist()


def send(rig, queue, way, messages, **options):
    return launch(rig, queue, way, messages, **options)()


def drain(reader):
    return list(iter(reader.read, None))
