"""Every release must open the files in fixtures/v1, and find these values in them."""

import numpy as np

from libgpm import CheckpointGroup, Log, Region, UndoArray
from libgpm._redo import RedoLog
from library import specimens
from library.driver import contents, files_in, pop


def test_the_region(stocked):
    region = Region.open(stocked, "region")
    assert region.mark == 41
    assert region.data.view("u8").tolist() == [10, 201, 12, 13, 14, 15, 106, 17]


def test_the_hierarchical_log(stocked):
    log, region = Log.open(stocked, "hierarchical"), Region.open(stocked, "region")
    assert (log.partitions, log.tail_size, log.tag) == (32, 4, 7)
    assert contents(log) == {1: [8, 11, 8, 101], 6: [48, 16]}
    assert UndoArray(region, log, 8).roll_back() == 3
    assert region.data.view("u8").tolist() == [10, 11, 12, 13, 14, 15, 16, 17]


def test_the_conventional_log(rig, stocked):
    log = Log.open(stocked, "conventional")
    assert (log.partitions, log.tail_size, log.tag) == (2, 8, 9)
    assert contents(log) == {0: [1, 2, 3, 4], 1: [0xFEDCBA9876543210]}
    assert [pop(rig, log, 0, 1), pop(rig, log, 0, 3)] == [[4], [1, 2, 3]]


def test_the_redo_log(stocked):
    target = Region.create(stocked, "target", 64)
    assert RedoLog.open(stocked, "redo", target, 8).tag == 6
    assert target.data.view("u8").tolist() == [50, 0, 62, 63, 0, 0, 0, 0]


def test_the_checkpoint_group(rig, stocked):
    arrays = specimens.arrays(rig.device)
    group = CheckpointGroup.open(stocked, "checkpoint", arrays)
    listed = [(info.slot, info.generation, info.step, info.damaged) for info in group.checkpoints()]
    assert (group.slots, listed) == (2, [(0, 3, 30, False), (1, 2, 20, False)])
    assert group.restore() == 30
    assert arrays["weights"].get().tolist() == [30, 30.25, 30.5, 30.75, 31]
    assert arrays["flags"].get().tolist() == [30, 0, 255]
    np.testing.assert_array_equal(group.saved(1)["weights"], [20, 20.25, 20.5, 20.75, 21])
    np.testing.assert_array_equal(group.saved(1)["flags"], [20, 0, 255])


def test_both_back_ends_write_these_very_bytes(rig, pool):
    specimens.write(rig, pool)
    written = files_in(pool)
    assert [name for name in specimens.NAMES if written[name] != specimens.stored(name)] == []
