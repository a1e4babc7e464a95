"""Pools, logs and checkpoints that a GPU writes. docs/libgpm/README.md is the manual."""

from libgpm._binding import has_gpu
from libgpm.checkpoint import Checkpoint, CheckpointGroup, RandomState, SlotInfo, info, load
from libgpm.chunks import Chunks
from libgpm.device import Device, DeviceArray, Stream
from libgpm.errors import Code, GpmError
from libgpm.heap import Heap, PersistentHeap
from libgpm.log import Log, UndoArray
from libgpm.pool import Pool, Region
from libgpm.queue import Queue, QueueReader
from libgpm.redo import RedoLog
from libgpm.table import Table
from libgpm.toolchain import include_directory

__all__ = [
    "Checkpoint",
    "CheckpointGroup",
    "Chunks",
    "Code",
    "Device",
    "DeviceArray",
    "GpmError",
    "Heap",
    "Log",
    "PersistentHeap",
    "Pool",
    "Queue",
    "QueueReader",
    "RandomState",
    "RedoLog",
    "Region",
    "SlotInfo",
    "Stream",
    "Table",
    "UndoArray",
    "has_gpu",
    "include_directory",
    "info",
    "load",
]
