import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpmbench.studies.dedup import reference
from libgpm import Chunks, Code
from library.driver import refused


def noise(size, seed=1):
    return np.random.default_rng(seed).integers(256, size=size, dtype=np.uint8)


@pytest.mark.parametrize("size", [4 << 16, (4 << 20) + 1])
def test_a_large_host_array_is_staged_whole_and_read_again(rig, monkeypatch, size):
    monkeypatch.setattr("libgpm.chunks._WORTH_A_RELAY", 4 << 16)
    chunks = Chunks.fixed(data := noise(size), device=rig.device)
    digests = chunks.sha256()
    assert np.array_equal(digests, reference.digests(data, chunks.bounds))
    data[-1] ^= 1
    assert chunks.changed(digests).tolist() == [len(chunks) - 1]


def test_sha256_is_hashlib_s_at_every_length_and_alignment(rig):
    lengths, at = [], 0
    for length in [*range(330), 4095, 4096, 4097, 70_001]:
        for alignment in range(16):
            lengths += [gap := (alignment - at) % 16, length]
            at += gap + length
    data, bounds = noise(at), np.cumsum([0, *lengths])
    found = Chunks.at(rig.device.upload(data), bounds).sha256()
    assert np.array_equal(found, reference.digests(data, bounds))


@pytest.mark.slow
def test_a_length_in_bits_beyond_32_bits(emulated):
    """One thread of a GPU would take a quarter of a minute."""
    size = (1 << 29) + 3
    found = Chunks.fixed(emulated.device.zeros(size, np.uint8), size).sha256()
    assert bytes(found[0]) == hashlib.sha256(bytes(size)).digest()


@pytest.mark.parametrize(
    ("size", "bounds"), [(0, [0]), (5, [0, 5]), (16, [0, 8, 16]), (17, [0, 8, 16, 17])]
)
def test_fixed_chunks(rig, size, bounds):
    data = noise(size)
    chunks = Chunks.fixed(data.tobytes(), 8, device=rig.device)
    assert (chunks.bounds.tolist(), len(chunks)) == (bounds, len(bounds) - 1)
    assert np.array_equal(chunks.sha256(), reference.digests(data, bounds))


@given(
    size=st.integers(0, 20_000),
    period=st.sampled_from([1, 3, 50, 20_000]),
    skip=st.integers(0, 15),
    steps=st.tuples(st.integers(1, 300), st.integers(1, 300), st.integers(0, 900)),
)
def test_content_s_bounds_are_the_reference_s_wherever_it_lies(rig, size, period, skip, steps):
    data = np.resize(noise(period, size), size + skip)
    smallest, average, largest = np.cumsum(steps).tolist()
    array = rig.device.upload(data)[skip:]
    chunks = Chunks.by_content(array, average, smallest=smallest, largest=largest)
    assert chunks.bounds.tolist() == reference.content_bounds(
        data[skip:], smallest, average, largest
    )
    assert np.array_equal(chunks.sha256(), reference.digests(data[skip:], chunks.bounds))
    assert all(smallest <= length <= largest for length in np.diff(chunks.bounds)[:-1])


def test_an_insertion_changes_only_the_chunks_around_it(rig):
    data = noise(3 << 20)
    before, after = (
        Chunks.by_content(version, device=rig.device)
        for version in (data, np.insert(data, 5000, 7))
    )
    assert before.bounds.tolist() == reference.content_bounds(data, 1024, 4096, 16384)
    assert len(data) / len(before) == pytest.approx(4096, rel=0.1)
    assert 1 <= len({*map(bytes, after.sha256())} - {*map(bytes, before.sha256())}) <= 3


@pytest.mark.parametrize("on_gpu", [True, False])
def test_changed_names_the_chunks_that_differ(rig, on_gpu):
    data = noise(100_000)
    array = rig.device.upload(data) if on_gpu else data
    chunks = Chunks.fixed(array, 1000, device=rig.device)
    digests = chunks.sha256(rig.device.empty((100, 32), np.uint8)).get()
    assert chunks.changed(digests).tolist() == []
    data[[0, 41_999, 99_999]] ^= 1
    if on_gpu:
        array.set(data)
    assert chunks.changed(digests).tolist() == [0, 41, 99]


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (lambda a: Chunks.fixed(a, 0), "1 or more"),
        (lambda a: Chunks.fixed(a, 1.5), "whole number"),
        (lambda a: Chunks.fixed("text", device=a._device), "not an array"),
        (lambda a: Chunks.fixed(np.zeros(9)[::2], device=a._device), "not contiguous"),
        (lambda a: Chunks.by_content(a, 64, smallest=64), "smallest < average"),
        (lambda a: Chunks.by_content(a, 64, largest=63), "average <= largest"),
        (lambda a: Chunks.at(a, [0, 101]), "from 0 to 100"),
        (lambda a: Chunks.at(a, [-1, 4]), "in order"),
        (lambda a: Chunks.at(a, [0.5]), "whole numbers"),
        (lambda a: Chunks.fixed(a).sha256(np.zeros(31, np.uint8)), "32 bytes"),
        (lambda a: Chunks.fixed(a).changed(np.zeros((2, 32), np.uint8)), "have 1 digests"),
    ],
)
def test_bad_input_is_refused(emulated, call, why):
    with refused(Code.INVALID_ARGUMENT, why):
        call(emulated.device.zeros(100, np.uint8))


def test_a_tensor_that_outgrows_its_storage_is_refused(emulated):
    torch = pytest.importorskip("torch")
    (shrunk := torch.ones(64, dtype=torch.uint8)).untyped_storage().resize_(16)
    with refused(Code.INVALID_ARGUMENT, "no memory of its own"):
        Chunks.fixed(shrunk, device=emulated.device)
    with refused(Code.INVALID_ARGUMENT, "no memory of its own"):
        Chunks.fixed(bytes(2), 1, device=emulated.device).sha256(shrunk)
