"""One small file of each kind: how those in fixtures/ were written, and how to open them."""

import lzma
from pathlib import Path

import numpy as np

from libgpm import Checkpoint, CheckpointGroup, Log, Pool, Region, Table, UndoArray
from libgpm.redo import RedoLog
from library.driver import commit_batch, overwrite, push

NAMES = ("region", "hierarchical", "conventional", "redo", "checkpoint")
"""Those that `write` makes and `open_as` opens."""
COPIES_AND_DEVICES = ("checkpoint.gpm", "device")
OF_THE_PAPER_S_API = ("bytes_hierarchical", "bytes_conventional", "set")
STATES = ("state", "state.gpm")
HEAP = "heap"
"""What `heap_file()` of tests/library/heap/test_format.py gave."""
TABLE = "table"
"""Of version 2, from `write_table`."""
QUEUE = "queue"
"""Of version 2, from `write` in tests/queues/test_file.py."""


def stored(name, version=1):
    return lzma.decompress((Path(__file__).parent / f"fixtures/v{version}/{name}.xz").read_bytes())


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
    group.keep_on_disk(pool.path / "checkpoint.gpm")
    group.restore()
    group.wait()


def write_device(rig, path):
    """Its first entry is withdrawn, and has left a gap."""
    path.write_bytes(bytes(96 * 4096))
    pool = Pool.format(rig.device, path)
    Region.create(pool, "removed", 8).close()
    with Region.create(pool, "größe", 24) as region:
        region.data.view("u8")[:] = [5, 6, 7]
        region.commit(3)
    with Log.create_conventional(pool, "log", 2, 64) as log:
        push(rig, log, 1, 8, 9)
    pool.remove("removed")


def write_with_the_paper_s_api(api):
    hierarchical, _ = api.gpmlog_create_hcl("bytes_hierarchical", 3 * 24, 1, 3)
    conventional = api.gpmlog_create_conv("bytes_conventional", 2 * 601, 2)
    text = api.put(b"persistent memory")
    for log in (hierarchical, conventional):
        api.kernel("gpmlog_insert", log, text, 17, 0)
        api.kernel("gpmlog_remove", log, 7, 0)
        api.kernel("gpmlog_insert", log, text + 11, 3, 1)

    cp = api.gpmcp_create("set", 100, 3, 3)
    for group, start, size in ((0, 0, 10), (1, 0, 3), (0, 0, 0), (0, 11, 6)):
        api.gpmcp_register(cp, text + start, size, group)
    api.gpmcp_checkpoint(cp, 0, 10)
    api.gpmcp_checkpoint(cp, 1, 11)
    api.put(b"PERSISTENT MEMORY", text)
    api.gpmcp_checkpoint(cp, 0, 20)


def state(step):
    tied = step + np.arange(6, dtype=np.float32).reshape(2, 3)
    return {
        "model": {"in": tied, "out": tied, "größe": np.array([step, 1], ">i2")},
        "moments": {0: (np.arange(step, step + 6).reshape(3, 2).T, step), 1: [np.array(step > 10)]},
        "empty": np.zeros((0, 3)),
        "records": np.array([(step, 0.5)], [("n", "u1"), ("x", "f8")]),
        "groups": [{"lr": step / 8, "betas": (0.9, step), "fused": None, 7: float("inf")}],
    }


def write_state(pool, disk):
    """The pool's file has no disk, whose path and id would be in it."""
    for directory in (None, disk):
        with Checkpoint("state", saved := state(0), pool=pool, disk=directory) as checkpoint:
            for step in (10, 20):
                saved |= state(step)
                checkpoint.save(step, {"note": f"é{step}", "best": (step, True)})
        if directory is None:
            (pool.path / "state").rename(pool.path / "first")
    (pool.path / "first").replace(pool.path / "state")


def write_table(pool, name):
    """Returns what it holds."""
    held = {}
    with Table(name, capacity=64, value_shape=3, pool=pool) as table:
        for turn in range(22):
            new = {5 * turn - i: [turn, i, 0.5] for i in range(7)}
            gone = [5 * turn - 40 - i for i in range(5)]
            table.put([*new], [*new.values()])
            table.erase(gone)
            held = {key: value for key, value in (held | new).items() if key not in gone}
    return held
