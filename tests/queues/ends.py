"""`ends.py write KERNELS` or `ends.py read` runs until it is killed. It prints each message that
it knows to be appended, or has read, and the reader then prints its acknowledgement."""

import itertools
import math
import os
import sys

import numpy as np

from libgpm import Device, Queue, QueueReader
from libgpm.kernels import Module

COUNT, SIZE = 24, 200


def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\n")


def write(compiled):
    device, queue, random = Device(), Queue("q"), np.random.default_rng(os.getpid())
    kernels, rows = Module(device, compiled), device.pinned((COUNT, SIZE), np.uint8)
    sizes, receipts = device.pinned((2, COUNT), np.uint64)
    for way in itertools.cycle(["threads", "blocks", "grid"]):
        rows[:], sizes[:] = random.integers(256, size=rows.shape), random.integers(1, SIZE, COUNT)
        arguments = [queue.view(), rows, sizes, receipts, COUNT, SIZE, 60]
        first = [queue.appended + 1] if way == "grid" else []
        kernels.launch(f"append_by_{way}", 3, 4, *arguments, *first)
        queue.wait()
        for number, row, size in zip(receipts, rows, sizes, strict=True):
            say(number, row[:size].tobytes().hex())


def read():
    reader = QueueReader("q")
    while True:
        number, data = reader.read(math.inf)
        say(number, data.hex())
        if number % 3 == 0:
            reader.acknowledge(number)
            say(number, "acknowledged")


if __name__ == "__main__":
    {"write": write, "read": read}[sys.argv[1]](*sys.argv[2:])
