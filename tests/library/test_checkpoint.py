import gc

import numpy as np
import pytest

from libgpm import CheckpointGroup, Code, GpmError
from library import layout
from library.driver import files_in, refused, skip_without_room

both_transfers = pytest.mark.parametrize("dma", [False, True], ids=["stores", "dma"])
MIB = 1 << 20
# (misalignment, size). The large image has three pieces, whose edges fall inside buffers.
SMALL = [(0, 0), (1, 1), (0, 8), (3, 9), (0, 0), (8, 16), (0, 17), (15, 40_001), (0, 0)]
LARGE = [(0, 3), (5, 2 * MIB + 7), (0, 0), (0, 15 * MIB + 9), (2, 11)]


class Buffers:
    """Views of one allocation of random bytes, with gaps that a restore must leave alone."""

    def __init__(self, device, extents):
        self.spans, end = [], 0
        for misalignment, size in extents:
            start = (end // 16 + 1) * 16 + misalignment
            self.spans.append(slice(start, end := start + size))
        self.memory = device.empty(end + 16, np.uint8)
        self.arrays = {str(at): self.memory[span] for at, span in enumerate(self.spans)}

    def scramble(self, seed):
        values = np.frombuffer(np.random.default_rng(seed).bytes(self.memory.size), np.uint8)
        self.memory.set(values)
        return values

    def assert_restores(self, restore, step, saved):
        expected = self.scramble(999).copy()
        for span in self.spans:
            expected[span] = saved[span]
        assert restore() == step
        assert np.array_equal(self.memory.get(), expected)

    def assert_refuses(self, restore, code, match=None):
        before = self.scramble(999)
        with refused(code, match):
            restore()
        assert np.array_equal(self.memory.get(), before)


@both_transfers
@pytest.mark.parametrize("slots", [2, 3, 70])
def test_the_oldest_slot_is_replaced(rig, pool, slots, dma):
    array = rig.device.zeros(3, np.uint64)
    steps = [(1 << 64) - 1, *range(slots, -1, -1)]  # their order is not the checkpoints'
    with CheckpointGroup.create(pool, "group", {"a": array}, slots) as group:
        for step in steps:
            array.set([step, 1, 2])
            group.save(step, dma=dma)
    group = CheckpointGroup.open(pool, "group", {"a": array})
    listed = group.checkpoints()
    assert [(info.generation, info.step) for info in listed] == [*enumerate(steps, 1)][:1:-1]
    assert [info.slot for info in listed] == [(info.generation - 1) % slots for info in listed]
    assert all(group.saved(info.slot)["a"].tolist() == [info.step, 1, 2] for info in listed)
    assert group.restore() == 0


@pytest.mark.parametrize("extents", [SMALL, LARGE], ids=["small", "large"])
def test_both_transfers_write_the_documented_image(rig, pool, extents):
    skip_without_room(pool, 100 * MIB)
    buffers = Buffers(rig.device, extents)
    saved = buffers.scramble(1)
    image, checksum = b"", 0
    for span in buffers.spans:
        checksum += layout.checksum(saved[span], len(image) // 8)
        image += saved[span].tobytes() + bytes(-len(saved[span]) % 16)
    for name in ("stores", "dma"):
        with CheckpointGroup.create(pool, name, buffers.arrays) as group:
            group.save(5, dma=name == "dma")
    files = files_in(pool)
    same = files["stores"] == files["dma"], files["dma"].startswith(image, layout.slot_data(0, 0))
    assert same == (True, True)
    group = CheckpointGroup.open(pool, "dma", buffers.arrays)
    assert [info.checksum for info in group.checkpoints()] == [checksum % (1 << 64)]
    buffers.assert_restores(group.restore, 5, saved)


def test_every_piece_of_a_large_image_is_verified_before_any_is_restored(rig, pool):
    skip_without_room(pool, 50 * MIB)
    buffers = Buffers(rig.device, LARGE)
    buffers.scramble(1)
    group = CheckpointGroup.create(pool, "group", buffers.arrays)
    group.save(1)
    for key in ("0", "3", "4"):
        group.saved(0)[key][2] ^= 1
        buffers.assert_refuses(group.restore, Code.DAMAGED_CHECKPOINT)
        group.saved(0)[key][2] ^= 1


def leave_room(emulator, device, room):
    """Finds how much memory is in use, and allows `room` bytes more."""
    gc.collect()
    in_use = 0
    for bit in reversed(range(40)):
        emulator.limit_memory(in_use + (1 << bit))
        try:
            device.empty(1, np.uint8)
        except GpmError:
            in_use += 1 << bit
    emulator.limit_memory(in_use + room)
    with refused(Code.OUT_OF_DEVICE_MEMORY):
        device.empty(room + 1, np.uint8)


@pytest.mark.parametrize(
    ("extents", "room"),
    [(SMALL, 1024), (LARGE, 1024), (LARGE, 16 * MIB + 1024)],
    ids=["small", "large", "large, with room for its start"],
)
def test_restore_needs_no_room_for_staging(emulated, emulator, emulated_pool, extents, room):
    skip_without_room(emulated_pool, 50 * MIB)
    buffers = Buffers(emulated.device, extents)
    saved = buffers.scramble(1)
    leave_room(emulator, emulated.device, room)
    group = CheckpointGroup.create(emulated_pool, "group", buffers.arrays)
    group.save(1, dma=True)
    buffers.assert_restores(group.restore, 1, saved)
    group.saved(0)["3"][-1] ^= 1
    buffers.assert_refuses(group.restore, Code.DAMAGED_CHECKPOINT)


def test_nothing_is_saved_before_the_first_save_or_after_a_clear(rig, pool):
    buffers = Buffers(rig.device, SMALL)
    group = CheckpointGroup.create(pool, "group", buffers.arrays)
    buffers.assert_refuses(group.restore, Code.NOTHING_SAVED, "no checkpoint yet")
    group.save(1)
    group.save(2)
    group.clear()
    assert group.checkpoints() == []
    buffers.assert_refuses(group.restore, Code.NOTHING_SAVED)


@pytest.mark.parametrize("slots", [2, 3])
@pytest.mark.parametrize("part", ["data", "record", "generation", "record and generation"])
def test_the_next_save_spares_the_checkpoint_that_was_fallen_back_on(rig, pool, slots, part):
    buffers = Buffers(rig.device, [(0, 100)])
    saved = []
    with CheckpointGroup.create(pool, "group", buffers.arrays, slots) as group:
        for step in range(slots):
            saved.append(buffers.scramble(step))
            group.save(step)
    for slot in range(1, slots):
        head = layout.slot_head(slot)
        places = {"data": layout.slot_data(slot, 112), "record": head + 16, "generation": head}
        for name in part.split(" and "):
            layout.flip(pool.directory / "group", 8 * places[name] + 5)

    group = CheckpointGroup.open(pool, "group", buffers.arrays)
    buffers.assert_refuses(group.restore, Code.DAMAGED_CHECKPOINT, "an older one can be taken")
    buffers.assert_restores(lambda: group.restore(take_older=True), 0, saved[0])
    newest = buffers.scramble(50)
    group.save(50)
    assert (0, 0, False) in [(info.slot, info.step, info.damaged) for info in group.checkpoints()]
    assert np.array_equal(group.saved(0)["0"], saved[0][buffers.spans[0]])
    buffers.assert_restores(group.restore, 50, newest)


def test_impossible_groups_are_refused(rig, pool):
    array = rig.device.zeros(4, np.uint8)
    for arrays, slots in [({"a": array}, 1), ({"a": array}, 1025), ({}, 2), ({"a": array[:0]}, 2)]:
        with refused(Code.INVALID_ARGUMENT):
            CheckpointGroup.create(pool, "group", arrays, slots)
    assert files_in(pool) == {}
    group = CheckpointGroup.create(pool, "group", {"a": array})
    with refused(Code.INVALID_ARGUMENT):
        group.save(-1)
    with refused(Code.INVALID_ARGUMENT):
        group.saved(2)
