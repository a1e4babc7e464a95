import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from libgpm import Code, Log, Region, UndoArray
from library.driver import (
    ELEMENTS,
    contents,
    create_log,
    files_in,
    overwrite,
    push,
    refused,
    scratch_pool,
    writes_of,
)


@pytest.fixture(params=["hierarchical", "conventional"])
def parts(request, rig, pool):
    """Elements 1 to 64, committed with tag 1, and room for two writes a thread."""
    region, log = Region.create(pool, "region", 8 * 64), create_log(pool, request.param, 32)
    array = UndoArray(region, log, 8)
    overwrite(rig, array, region, [(index, index + 1) for index in range(64)])
    array.commit(1)
    return array, region, log


def assert_at_first_commit(region, log):
    assert (log.tag, contents(log)) == (1, {})
    np.testing.assert_array_equal(region.data.view("u8"), np.arange(1, 65))


def test_a_full_log_aborts_and_is_rolled_back(rig, parts):
    array, region, log = parts
    overwrite(rig, array, region, [(0, 100), (0, 200), (32, 300), (5, 400)])
    assert region.data.view("u8")[[0, 32, 5]].tolist() == [200, 33, 400]
    with refused(Code.LOG_FULL):
        array.commit(2)
    assert_at_first_commit(region, log)
    overwrite(rig, array, region, [(32, 300)])
    array.commit(3)
    assert (log.tag, region.data.view("u8")[32]) == (3, 300)


def test_a_kernels_abort_is_rolled_back(rig, kernels, parts):
    array, region, log = parts
    overwrite(rig, array, region, [(index, 0) for index in range(64)])
    kernels.launch("give_up", 1, 1, array.view())
    with refused(Code.ABORTED):
        array.commit(2)
    assert_at_first_commit(region, log)


def test_rolling_back_twice_equals_once(rig, parts):
    array, region, log = parts
    overwrite(rig, array, region, [(9, 100), (9, 200), (63, 0)])
    assert [array.roll_back(), array.roll_back()] == [3, 0]
    assert_at_first_commit(region, log)


@pytest.mark.parametrize(
    "record",
    [(512, 0), (4, 0), ((1 << 64) - 8, 0), (0,)],
    ids=["past the end", "unaligned", "wraps around", "half a change"],
)
def test_a_log_of_other_changes_undoes_nothing(rig, pool, parts, record):
    array, region, log = parts
    overwrite(rig, array, region, [(0, 100)])
    push(rig, log, 7, *record)
    before = files_in(pool)
    with refused(Code.MISMATCH, "does not hold changes to"):
        array.roll_back()
    assert files_in(pool) == before


def test_a_mirror_may_end_inside_a_line_but_must_cover_the_changes(rig, pool, parts):
    array, region, log = parts
    overwrite(rig, array, region, [(3, 0), (57, 0), (58, 0)])
    before = files_in(pool)
    with refused(Code.MISMATCH):
        array.roll_back(rig.device.upload(region.data[: 8 * 58]))
    assert files_in(pool) == before
    assert array.roll_back(rig.device.upload(region.data[: 8 * 59])) == 3
    assert_at_first_commit(region, log)


def test_an_element_has_4_8_or_16_bytes(parts):
    _, region, log = parts
    with refused(Code.INVALID_ARGUMENT):
        UndoArray(region, log, 12).roll_back()


@pytest.mark.parametrize(
    ("kind", "size"),
    [("hierarchical", 4), ("hierarchical", 8), ("hierarchical", 16), ("conventional", 16)],
)
@given(data=st.data())
def test_the_region_holds_exactly_the_committed_writes(rig, kind, size, data):
    endings = st.sampled_from(["commit", "roll back", "reopen", "mirror"])
    writes = st.lists(writes_of(size, [0, 1, 32, 33, 63]), min_size=1, max_size=8)
    transactions = data.draw(st.lists(st.tuples(writes, endings), min_size=2, max_size=5))
    model, tag = np.zeros(64, ELEMENTS[size]), 0
    with scratch_pool(rig) as pool:
        region = Region.create(pool, "region", model.nbytes)
        log = create_log(pool, kind, 3 * (8 + max(size, 8)))
        for number, (writes, ending) in enumerate(transactions, 1):
            array = UndoArray(region, log, size)
            overwrite(rig, array, region, writes, size)
            per_thread = np.bincount([index % 32 for index, _ in writes])
            if ending == "reopen":
                region.close()
                log.close()
                region, log = Region.open(pool, "region"), Log.open(pool, "log")
            if ending != "commit":
                mirror = rig.device.upload(region.data) if ending == "mirror" else None
                undone = UndoArray(region, log, size).roll_back(mirror)
                assert undone == per_thread.clip(max=3).sum()
                assert mirror is None or mirror.get().tobytes() == model.tobytes()
            elif per_thread.max() > 3:
                with refused(Code.LOG_FULL):
                    array.commit(number)
            else:
                array.commit(tag := number)
                for index, value in writes:
                    model[index] = value
            assert (log.tag, region.data.tobytes()) == (tag, model.tobytes())
        region.close()
        log.close()
