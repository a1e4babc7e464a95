"""Files made by hand, from the layout in docs/libgpm/heap.md."""

import struct

import pytest

from libgpm import Code, GpmError, PersistentHeap, Pool, Region
from library.layout import checksum

ROOTS, BLOCKS, PAGE = 4096, 4096 + 256, 256
OF_64_BYTES, OF_32_BYTES, OF_1_KIB = 6, 4, 22


def block(offset, size_class, owners=0):
    value = offset // 4 << 14 | owners << 7 | size_class
    return value | value % 65521 << 48


GOOD = {
    ROOTS: block(64, OF_64_BYTES, 2),
    BLOCKS + 64 + 8: block(4 * PAGE, OF_1_KIB),
    ROOTS + 16: block(PAGE + 32, OF_32_BYTES),
}


def heap_file(words=GOOD, shape=(4, 16, 8)):
    data, shape = bytearray(BLOCKS + 16 * PAGE), struct.pack(f"{len(shape)}Q", *shape)
    fields = struct.pack("2I5Q", 1, 8, len(data) - ROOTS, len(shape) // 8, 0, checksum(shape), 0)
    data[:64] = b"LibGPM\r\n" + fields + struct.pack("Q", checksum(fields))
    data[256 : 256 + len(shape)] = shape
    for at, word in words.items():
        struct.pack_into("Q", data, at, word)
    return bytes(data)


@pytest.fixture
def pool(emulated, shm):
    return Pool(emulated.device, shm)


def refusal(pool, data, kind=PersistentHeap):
    (pool.path / "heap").write_bytes(data)
    with pytest.raises(GpmError, match=str(pool.path / "heap")) as caught:
        kind.open(pool, "heap")
    assert (pool.path / "heap").read_bytes() == data
    return caught.value.code


def test_version_1_is_written_and_read_as_documented(pool):
    PersistentHeap.create(pool, "heap", 16 * PAGE, 4).close()
    assert (pool.path / "heap").read_bytes() == heap_file({})
    (pool.path / "heap").write_bytes(heap_file())
    heap = PersistentHeap.open(pool, "heap")
    assert heap.describe(heap.roots).tolist() == [(64, 64, 2), (0, 0, 0), (288, 32, 0), (0, 0, 0)]
    assert heap.used() == 64 + 1024 + 32
    assert (pool.path / "heap").read_bytes() == heap_file()


@pytest.mark.parametrize("at", [*GOOD, ROOTS + 8, BLOCKS + 64])
def test_every_flipped_bit_of_an_owner_is_refused(pool, at):
    for bit in range(64):
        damaged = heap_file(GOOD | {at: GOOD.get(at, 0) ^ 1 << bit})
        assert refusal(pool, damaged) == Code.DAMAGED_HEAP


IMPOSSIBLE = {
    "owned twice": GOOD[ROOTS + 16],
    "a cycle": GOOD[ROOTS],
    "another class in a page": block(0, OF_32_BYTES),
    "inside a span": block(5 * PAGE, OF_64_BYTES),
    "a span over a span": block(2 * PAGE, OF_1_KIB),
    "between slots": block(128 + 16, OF_64_BYTES),
    "after the last slot": block(2 * PAGE + 240, 5),
    "beyond the heap": block(16 * PAGE, OF_64_BYTES),
    "a span past the end": block(13 * PAGE, OF_1_KIB),
    "no class": block(2 * PAGE, 0),
    "an unknown class": block(2 * PAGE, 127),
    "more owners than words": block(2 * PAGE, OF_32_BYTES, 5),
}


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_a_block_that_was_never_granted_is_refused(pool, name):
    assert refusal(pool, heap_file(GOOD | {BLOCKS + 64: IMPOSSIBLE[name]})) == Code.DAMAGED_HEAP


@pytest.mark.parametrize(
    "shape", [(), (0, 17, 8), (33, 16, 8), (4, 32, 7), (4, 16, 72), (4, 16 + (1 << 56), 8)]
)
def test_an_impossible_shape_is_refused(pool, shape):
    assert refusal(pool, heap_file(shape=shape)) == Code.DAMAGED_HEADER


def test_a_short_file_and_another_kind_are_refused(pool):
    assert refusal(pool, heap_file()[:-1]) == Code.TRUNCATED
    assert refusal(pool, heap_file(), Region) == Code.WRONG_KIND
