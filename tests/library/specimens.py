"""One small file of each kind: how those in fixtures/v1 were written, and how to open them."""

import lzma
from pathlib import Path

import numpy as np

from libgpm import CheckpointGroup, Log, Region, UndoArray
from libgpm._redo import RedoLog
from library.driver import commit_batch, overwrite, push

NAMES = ("region", "hierarchical", "conventional", "redo", "checkpoint")


def stored(name):
    return lzma.decompress((Path(__file__).parent / "fixtures/v1" / f"{name}.xz").read_bytes())


def arrays(device):
    return {"weights": device.zeros(5, np.float32), "flags": device.zeros(3, np.uint8)}


def open_as(name, pool, device, file=None):
    """Opens `file` as what `name` is. The redo log is replayed into the region."""
    file = file or name
    if name == "region":
        return Region.open(pool, file)
    if name == "redo":
        with Region.open(pool, "region") as target:
            return RedoLog.open(pool, file, target, 8)
    if name == "checkpoint":
        return CheckpointGroup.open(pool, file, arrays(device))
    return Log.open(pool, file)


def write(rig, pool):
    region = Region.create(pool, "region", 64)
    region.commit(41)
    undo = UndoArray(region, Log.create_hierarchical(pool, "hierarchical", 1, 32, 32), 8)
    overwrite(rig, undo, region, [(index, 10 + index) for index in range(8)])
    undo.commit(7)
    overwrite(rig, undo, region, [(1, 101), (6, 106), (1, 201)])

    log = Log.create_conventional(pool, "conventional", 2, 512)
    log.commit(8)
    log.commit(9)
    push(rig, log, 0, 1, 2, 3)
    push(rig, log, 1, 0xFEDCBA9876543210)
    push(rig, log, 0, 4)

    redo = RedoLog.create(pool, "redo", Region.create(pool, "target", 64), 8, 4)
    commit_batch(rig, redo, 4, [(7, 47)])
    commit_batch(rig, redo, 5, [(0, 50), (2, 52)])
    commit_batch(rig, redo, 6, [(2, 62), (3, 63)])

    state = arrays(rig.device)
    group = CheckpointGroup.create(pool, "checkpoint", state)
    for step in (10, 20, 30):
        state["weights"].set(step + np.arange(5) / 4)
        state["flags"].set([step, 0, 255])
        group.save(step)
