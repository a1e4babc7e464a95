"""Both logs. Up to 504 bytes a partition has a narrow tail, and beyond that a wide one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from libgpm import Code, Log
from library import layout
from library.driver import (
    ABORT,
    BYTES_USED,
    OWN,
    POP,
    append,
    contents,
    create_log,
    files_in,
    pop,
    push,
    read,
    refused,
    request,
    scratch_pool,
    serve,
)

both_kinds = pytest.mark.parametrize("kind", ["hierarchical", "conventional"])
both_tails = pytest.mark.parametrize("room", [504, 512], ids=["narrow", "wide"])


def records_in_file(pool, log, count):
    offset = layout.log_records(log.partitions, log.tail_size)
    return np.fromfile(pool.directory / "log", np.uint64, count, offset=offset)


@both_tails
def test_a_warps_records_are_interleaved(rig, pool, room):
    log = Log.create_hierarchical(pool, "log", 1, 64, room)
    serve(rig, log, [append(OWN, thread, 100 + thread) for thread in range(64)], threads=64)
    warps = records_in_file(pool, log, 64 * room // 8).reshape(2, room // 8, 32)
    np.testing.assert_array_equal(warps[:, 0].ravel(), np.arange(64))
    np.testing.assert_array_equal(warps[:, 1].ravel(), 100 + np.arange(64))
    assert not warps[:, 2:].any()


def test_a_conventional_partition_is_contiguous(rig, pool):
    log = Log.create_conventional(pool, "log", 2, 17)
    serve(rig, log, [append(0, 1, 2), append(1, 3, 4, 5)])
    assert records_in_file(pool, log, 6).tolist() == [1, 2, 0, 3, 4, 5]


def test_each_block_starts_a_new_warp_of_partitions(rig, pool):
    log = Log.create_hierarchical(pool, "log", 2, 40, 8)
    serve(rig, log, [append(OWN, thread) for thread in range(80)], threads=40)
    assert log.partitions == 128
    assert contents(log) == {thread // 40 * 64 + thread % 40: [thread] for thread in range(80)}


def test_a_record_is_padded_with_zeros(rig, kernels, pool):
    log = create_log(pool, "hierarchical", 8)
    kernels.launch("append_five_bytes", 1, 1, log.view())
    rig.device.stream.wait()
    assert contents(log) == {0: [0x0504030201]}


@both_kinds
@both_tails
def test_an_append_is_all_or_nothing_up_to_the_last_word(rig, pool, kind, room):
    words = list(range(1, room // 8 + 1))
    with create_log(pool, kind, room) as log:
        assert log.tail_size == (4 if room == 504 else 8)
        assert all(push(rig, log, 30, word) for word in words[:-1])
        before = files_in(pool)
        assert not push(rig, log, 30, 7, 7)
        assert files_in(pool) == before
        assert push(rig, log, 30, words[-1])
    assert contents(Log.open(pool, "log")) == {30: words}


@both_kinds
@pytest.mark.parametrize(
    ("last", "code"),
    [
        (append(0, 2, 3), Code.LOG_FULL),
        (append(32, 2), Code.LOG_FULL),
        (request(ABORT, 0), Code.ABORTED),
    ],
    ids=["full", "no such partition", "by a kernel"],
)
def test_an_aborted_transaction_cannot_commit_until_it_is_cleared(rig, pool, kind, last, code):
    log = create_log(pool, kind, 16)
    log.commit(4)
    push(rig, log, 0, 1)
    serve(rig, log, [last])
    for _ in range(2):
        with refused(code, "aborted"):
            log.commit(5)
    assert (log.tag, contents(log)) == (4, {0: [1]})
    log.clear()
    assert (log.tag, contents(log)) == (4, {})
    log.commit(6)
    assert log.tag == 6


def test_a_tag_that_is_too_large_commits_nothing(rig, pool):
    log = create_log(pool, "hierarchical", 8)
    push(rig, log, 0, 1)
    with refused(Code.INVALID_ARGUMENT, "2\\^48"):
        log.commit(1 << 48)
    assert (log.tag, contents(log)) == (0, {0: [1]})


@pytest.mark.parametrize(("threads", "tail_size"), [(60, 4), (192, 8)])
def test_contending_threads_lose_and_mix_no_records(rig, pool, threads, tail_size):
    records = [[thread, 1000 + thread, 2000 + thread] for thread in range(threads)]
    with Log.create_conventional(pool, "log", 3, 24 * threads // 3) as log:
        assert log.tail_size == tail_size
        serve(rig, log, [append(OWN, *record) for record in records], threads=64)
    log = Log.open(pool, "log")
    held = {at: sorted(np.reshape(words, (-1, 3)).tolist()) for at, words in contents(log).items()}
    assert held == {at: records[at::3] for at in range(3)}
    popped = serve(rig, log, [request(POP, OWN, 3)] * threads, threads=64)
    assert sorted(popped) == [(1, record) for record in records]
    assert contents(log) == {}


def test_contending_threads_fill_a_partition_exactly(rig, pool):
    log = Log.create_conventional(pool, "log", 1, 80)
    results = serve(rig, log, [append(0, thread) for thread in range(64)])
    winners = [word for stored, (word,) in results if stored]
    assert len(winners) == 10
    assert sorted(contents(log)[0]) == winners


@both_kinds
@both_tails
def test_a_stale_tail_does_not_return_when_its_generation_does(rig, pool, kind, room):
    log = create_log(pool, kind, room)
    written_in = [0, 1, 30, 31, 32, 62, 63, 64, 95]
    for generation in range(200):
        if generation in written_in:
            partition = written_in.index(generation)
            push(rig, log, partition, generation)
            assert contents(log) == {partition: [generation]}
        log.commit(generation)
        if generation % 32 in (0, 29, 30, 31):
            log.close()
            log = Log.open(pool, "log")
        assert (log.tag, contents(log)) == (generation, {})


def test_the_last_generation_is_followed_by_the_first(rig, pool):
    create_log(pool, "hierarchical", 8).close()
    with (pool.directory / "log").open("r+b") as file:
        file.seek(layout.MARK)
        file.write(layout.sealed((1 << 48) - 1))
    with Log.open(pool, "log") as log:
        push(rig, log, 0, 1)
        log.commit(5)
    log = Log.open(pool, "log")
    assert (log.tag, contents(log)) == (5, {})


def test_impossible_shapes_are_refused(pool):
    for shape in [(0, 32, 8), (1, 0, 8), (1, 1025, 8), (1 << 59, 32, 8), (1, 32, 0)]:
        with refused(Code.INVALID_ARGUMENT):
            Log.create_hierarchical(pool, "log", *shape)
    for shape in [(0, 8), ((1 << 32) + 1, 8), (1, 1 << 31), (1, (1 << 64) - 1)]:
        with refused(Code.INVALID_ARGUMENT):
            Log.create_conventional(pool, "log", *shape)
    assert files_in(pool) == {}


partitions = st.sampled_from([0, 1, 31])
lengths = st.integers(1, 3)
steps = st.one_of(
    st.tuples(st.just("append"), partitions, st.lists(st.integers(0, OWN), min_size=1, max_size=3)),
    st.tuples(st.just("append"), partitions, st.sampled_from([[0], [OWN] * 3, [65521, 65520]])),
    st.tuples(st.just("pop"), partitions, lengths),
    st.tuples(st.just("read"), partitions, lengths, st.sampled_from([0, 4, 8, 24, OWN - 7])),
    st.tuples(st.sampled_from(["commit", "clear", "reopen"]), st.integers(0, (1 << 48) - 1)),
)


@both_kinds
@pytest.mark.parametrize("room", [32, 512])
@given(steps=st.lists(steps, min_size=15, max_size=30))
def test_a_log_is_a_set_of_stacks(rig, kind, room, steps):
    stacks, tag, full = {0: [], 1: [], 31: []}, 0, False
    with scratch_pool(rig) as pool:
        log = create_log(pool, kind, room)
        for step in steps:
            match step:
                case "append", at, record:
                    fits = 8 * len(stacks[at] + record) <= room
                    assert push(rig, log, at, *record) == fits
                    stacks[at] += record if fits else []
                    full |= not fits
                case "pop", at, words if words <= len(stacks[at]):
                    assert pop(rig, log, at, words) == stacks[at][-words:]
                    del stacks[at][-words:]
                case "pop", at, words:
                    assert pop(rig, log, at, words) is None
                case "read", at, words, offset:
                    record = stacks[at][offset // 8 :][:words]
                    exists = offset % 8 == 0 and len(record) == words
                    assert read(rig, log, at, words, offset) == (record if exists else None)
                case "commit", new if full:
                    with refused(Code.LOG_FULL):
                        log.commit(new)
                case "commit", tag:
                    log.commit(tag)
                    stacks = {at: [] for at in stacks}
                case "clear", _:
                    log.clear()
                    stacks, full = {at: [] for at in stacks}, False
                case "reopen", _:
                    log.close()
                    log, full = Log.open(pool, "log"), False
            assert log.tag == tag
            assert contents(log) == {at: words for at, words in stacks.items() if words}
        used = serve(rig, log, [request(BYTES_USED, at) for at in stacks])
        assert [size for size, _ in used] == [8 * len(words) for words in stacks.values()]
        log.close()
