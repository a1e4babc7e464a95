import shutil

import numpy as np
import pytest

from libgpm import Code, Log, Region, UndoArray
from library.driver import (
    files_in,
    overwrite,
    refused,
    skip_without_room,
    store_words,
    writer_killed_afterwards,
)


@pytest.mark.parametrize("size", [0, 1, 4097, (4 << 20) + 3])
def test_a_new_region_is_zeros(pool, size):
    Region.create(pool, "region", size).close()
    region = Region.open(pool, "region")
    assert (region.size, region.data.size, region.mark) == (size, size, 0)
    assert not region.data.any()
    assert [path.name for path in pool.directory.iterdir()] == ["region"]


def test_a_kernels_stores_and_mark_outlive_the_mapping(rig, kernels, pool):
    arrived = rig.device.zeros(1, np.uint32)
    with Region.create(pool, "region", 8 * 500) as region:
        for value in (1000, 7000):
            kernels.launch(
                "fill_then_commit", 5, 100, region.pin(), region.mark_view(), value, arrived
            )
        rig.device.stream.wait()
    region = Region.open(pool, "region")
    assert region.mark == 7000
    np.testing.assert_array_equal(region.data.view("u8"), 7000 + np.arange(500))


def test_the_mark_holds_48_bits(pool):
    with Region.create(pool, "region", 8) as region:
        region.commit((1 << 48) - 1)
        for mark in (1 << 48, -1):
            with refused(Code.INVALID_ARGUMENT):
                region.commit(mark)
    assert Region.open(pool, "region").mark == (1 << 48) - 1


def test_the_host_writes_only_inside_the_region(pool):
    region = Region.create(pool, "region", 6)
    region.pwrite(4, np.array([7, 8], np.uint8))
    with refused(Code.INVALID_ARGUMENT):
        region.pwrite(5, np.array([1, 2], np.uint8))
    with refused(Code.INVALID_ARGUMENT):
        region.flush(0, 7)
    assert region.data.tolist() == [0, 0, 0, 0, 7, 8]


def test_no_space_leaves_nothing_behind(pool):
    for size in (shutil.disk_usage(pool.directory).total + (1 << 30), (1 << 64) - 1):
        with refused(Code.NO_SPACE, "MiB free, and region needs"):
            Region.create(pool, "region", size)
    assert files_in(pool) == {}


def test_creating_never_replaces_a_file(pool):
    (pool.directory / "notes").write_bytes(b"mine")
    with refused(Code.EXISTS, "notes"):
        Region.create(pool, "notes", 8)
    assert files_in(pool) == {"notes": b"mine"}


def test_the_draft_of_a_killed_creator_is_started_afresh(pool):
    (pool.directory / ".region.draft").write_bytes(b"\xff" * 9000)
    with refused(Code.NOT_FOUND):
        Region.open(pool, "region")
    assert not Region.create(pool, "region", 100).data.any()
    assert list(files_in(pool)) == ["region"]


def test_another_process_is_refused_until_the_writer_is_killed(emulated, emulated_pool):
    with writer_killed_afterwards(emulated, emulated_pool), refused(Code.BUSY, "another writer"):
        Region.open(emulated_pool, "region")
    assert Region.open(emulated_pool, "region").mark == 5


def test_an_array_keeps_a_closed_region_mapped(pool):
    with Region.create(pool, "region", 8) as region:
        data = region.data
    data[3] = 9
    with refused(Code.INVALID_ARGUMENT, "closed"):
        region.commit(1)
    with refused(Code.BUSY):
        Region.open(pool, "region")
    del data
    assert Region.open(pool, "region").data[3] == 9


@pytest.mark.slow
def test_offsets_reach_beyond_4_gib(rig, pool):
    far = (1 << 32) // 8 + 3
    size = 8 * far + 4096
    skip_without_room(pool, size + (1 << 30))
    with (
        Region.create(pool, "region", size) as region,
        Log.create_hierarchical(pool, "log", 1, 32, 16) as log,
    ):
        store_words(rig, region, {3: 1, far: 2})
        overwrite(rig, UndoArray(region, log, 8), region, [(far + 1, 3)])
        log.commit(1)
        overwrite(rig, UndoArray(region, log, 8), region, [(far, 4)])

    with Region.open(pool, "region") as region, Log.open(pool, "log") as log:
        near = [3, 4, far, far + 1]  # an offset cut to 32 bits would land on the first two
        assert region.data.view("u8")[near].tolist() == [1, 0, 4, 3]
        assert UndoArray(region, log, 8).roll_back() == 1
        assert region.data.view("u8")[near].tolist() == [1, 0, 2, 3]
