import gc
import math
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpmbench.studies.crashtest.queues import WAYS
from libgpm import Code, GpmError, Pool, Queue, QueueReader
from queues.sending import drain, launch, send
from support.processes import in_child


def refusal(call, *arguments, **options):
    with pytest.raises(GpmError) as caught:
        call(*arguments, **options)
    return caught.value.code


def both_ends(pool, capacity, message_size):
    queue = Queue("q", capacity=capacity, message_size=message_size, pool=pool)
    return queue, QueueReader("q", pool=pool)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("shape", "row_size"), [((1, 1), 70_001), ((3, 45), 70_001), ((5, 1024), 70_016)]
)
def test_messages_of_any_size_and_alignment_arrive(rig, pool, way, shape, row_size):
    sizes = [0, 1, 7, 8, 9, 15, 16, 17, 33, 719, 720, 721, 4096, 70_000]
    messages = [random.Random(size).randbytes(size) for size in sizes]
    queue, reader = both_ends(pool, len(sizes), 70_000)
    numbers = send(rig, queue, way, messages, shape=shape, row_size=row_size)
    queue.wait()
    assert drain(reader) == sorted(zip(numbers, messages, strict=True))
    assert (queue.appended, queue.acknowledged) == (len(sizes), 0)


@pytest.mark.parametrize("way", WAYS)
def test_writers_wait_for_a_reader_that_is_at_work(rig, pool, way):
    """On a GPU some ways have more blocks than it holds at once, and all have more than slots."""
    count, capacity = (20_000, 500) if rig.backend == "cuda" else (150, 7)
    count //= 10 if way == "grid" else 1
    shape = {"threads": (count // 64, 64), "blocks": (count // 2, 64), "grid": (count // 2, 4)}[way]
    messages = [random.Random(i).randbytes(i % 300) for i in range(count)]
    queue, reader = both_ends(pool, capacity, 300)

    def read_all():
        for _ in messages:
            yield (message := reader.read(20))
            reader.acknowledge(message.number)

    gc.collect()  # freeing GPU memory would stop the reader until the kernel has ended
    with ThreadPoolExecutor() as threads:
        read = threads.submit(list, read_all())
        numbers = launch(rig, queue, way, messages, shape=shape, timeout=20)()
    queue.wait()
    assert read.result() == sorted(zip(numbers, messages, strict=True))


@pytest.mark.parametrize("way", WAYS)
def test_a_full_queue_is_reported_and_keeps_its_messages(rig, pool, way):
    queue, reader = both_ends(pool, 5, 4)
    messages = [b"%4d" % i for i in range(99)]
    numbers = send(rig, queue, way, messages)
    assert refusal(queue.wait) == Code.QUEUE_FULL
    queue.wait()
    kept = sorted(pair for pair in zip(numbers, messages, strict=True) if pair[0])
    assert [number for number, _ in kept] == [1, 2, 3, 4, 5]
    assert drain(reader) == kept

    before = queue.path.read_bytes()
    assert send(rig, queue, way, [b"late"], timeout=0.01) == [0]  # reading makes no room
    assert queue.path.read_bytes() == before
    reader.acknowledge(2)
    assert sorted(send(rig, queue, way, [b"more"] * 3)) == [0, 6, 7]
    reader.close()
    assert drain(QueueReader("q", pool=pool)) == [*kept[2:], (6, b"more"), (7, b"more")]


@pytest.mark.parametrize("way", WAYS)
def test_a_message_that_is_too_large_is_refused(rig, pool, way):
    queue, reader = both_ends(pool, 5, 4)
    assert send(rig, queue, way, [b"four", b"seven"]) == [1, 0]
    with pytest.raises(GpmError, match="over 4 bytes"):
        queue.wait()
    assert drain(reader) == [(1, b"four")]


def test_numbered_messages_are_appended_once_and_in_turn(rig, pool):
    queue, reader = both_ends(pool, 5, 4)
    send(rig, queue, "grid", [b"a", b"b"])
    queue.close()
    queue = Queue("q", pool=pool)
    assert send(rig, queue, "grid", [b"x", b"y", b"c"], first=1) == [1, 2, 3]
    queue.wait()
    for wrong in (0, 5):
        assert send(rig, queue, "grid", [b"z"], first=wrong) == [0]
        assert refusal(queue.wait) == Code.INVALID_ARGUMENT
    assert drain(reader) == [(1, b"a"), (2, b"b"), (3, b"c")]


def test_both_ends_resume(rig, pool):
    queue, reader = both_ends(pool, 3, 1)
    send(rig, queue, "grid", [b"a", b"b", b"c"])
    reader.acknowledge(reader.read().number)
    assert reader.read() == (2, b"b")
    queue.close(), reader.close()
    queue, reader = both_ends(pool, 3, 1)
    assert (queue.appended, queue.acknowledged) == (3, 1)
    assert send(rig, queue, "threads", [b"d"]) == [4]
    assert drain(reader) == [(2, b"b"), (3, b"c"), (4, b"d")]
    reader.acknowledge(3), reader.acknowledge(2)
    assert refusal(reader.acknowledge, 5) == Code.INVALID_ARGUMENT
    assert (reader.acknowledged, reader.read(0.001)) == (3, None)


@pytest.mark.parametrize("on_device", [False, True])
def test_it_has_one_writer_and_one_reader(emulated, shm, on_device):
    (shm / "device").write_bytes(bytes(100 * 4096))
    pool = (Pool.format if on_device else Pool)(
        emulated.device, shm / "device" if on_device else shm
    )
    queue, reader = both_ends(pool, 2, 8)
    send(emulated, queue, "threads", [b"one"])
    assert refusal(Queue, "q", pool=pool) == refusal(QueueReader, "q", pool=pool) == Code.BUSY
    queue.close()
    assert refusal(pool.remove, "q") == Code.BUSY
    assert reader.read() == (1, b"one")
    reader.close()
    pool.remove("q")
    assert refusal(QueueReader, "q", pool=pool) == Code.NOT_FOUND


def test_a_forked_child_cannot_use_its_parents_reader(emulated, shm):
    _, reader = both_ends(Pool(emulated.device, shm), 2, 8)
    assert "must open the queue for itself" in in_child(lambda _: reader.read())[0]


def test_wrong_arguments(emulated, shm):
    pool = Pool(emulated.device, shm)
    assert refusal(Queue, "q", capacity=4, pool=pool) == Code.NOT_FOUND
    for capacity, size in ((0, 1), (1, 0), (-1, 1), (1.5, 1), ("4", 1), (2**24 + 1, 1), (1, 2**31)):
        assert refusal(both_ends, pool, capacity, size) == Code.INVALID_ARGUMENT
    assert refusal(both_ends, pool, 2**24, 2**30) == Code.NO_SPACE
    assert list(shm.iterdir()) == []
    queue, reader = both_ends(pool, 4, 8)
    queue.close()
    assert refusal(queue.view) == Code.INVALID_ARGUMENT
    assert refusal(Queue, "q", message_size=9, pool=pool) == Code.MISMATCH
    for timeout in (-1, math.nan, None, "1"):
        assert refusal(reader.read, timeout) == Code.INVALID_ARGUMENT
    for number in (-1, 1.0, None):
        assert refusal(reader.acknowledge, number) == Code.INVALID_ARGUMENT
