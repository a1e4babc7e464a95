"""The queue's file: as it was first written, damaged, and under the `libgpm` command."""

import pytest

from libgpm import Code, GpmError, Pool, Queue, QueueReader
from libgpm.__main__ import main
from library import specimens
from library.layout import sealed
from queues.sending import drain, send

HELD = [(4, b""), (5, b"the fifth, 21 in size"), (6, b"sixth")]
MARK, ACKNOWLEDGED, RELEASED, HEADS, DATA = 128, 4096, 4096 + 128, 4096 + 256, 4096 + 512


def write(rig, pool):
    with Queue("queue", capacity=4, message_size=21, pool=pool) as queue:
        send(rig, queue, "grid", [b"first", b"second, and longer", b"third"])
        QueueReader("queue", pool=pool).acknowledge(3)
        for way, (_, data) in zip(("grid", "blocks", "threads"), HELD, strict=True):
            send(rig, queue, way, [data])


@pytest.fixture
def stock(emulated, shm):
    """Puts the fixture into a pool, with other bytes at some offsets."""

    def stock(changes=()):
        file = bytearray(specimens.stored(specimens.QUEUE, version=2))
        for at, data in dict(changes).items():
            file[at : at + len(data)] = data
        (shm / "queue").write_bytes(file)
        return pool

    pool = Pool(emulated.device, shm)
    return stock


def test_it_is_read_and_written_as_version_2_was(rig, pool):
    write(rig, pool)
    assert (pool.path / "queue").read_bytes() == specimens.stored(specimens.QUEUE, version=2)
    assert drain(QueueReader("queue", pool=pool)) == HELD


def test_every_flipped_bit_that_matters_is_detected(stock):
    file = specimens.stored(specimens.QUEUE, version=2)
    spans = [(MARK, 8), (ACKNOWLEDGED, 8), (RELEASED, 8)]
    for number, data in HELD:
        spans += [
            (HEADS + 16 * ((number - 1) % 4), 16),
            (DATA + 32 * ((number - 1) % 4), len(data)),
        ]
    for at in (start + i for start, length in spans for i in range(length)):
        for bit in range(8):
            pool = stock({at: bytes([file[at] ^ 1 << bit])})
            with (
                pytest.raises(GpmError, match="damaged"),
                QueueReader("queue", pool=pool) as reader,
            ):
                drain(reader)


@pytest.mark.parametrize(
    "changes",
    [{MARK: bytes(8)}, {MARK: sealed(9)}, {ACKNOWLEDGED: bytes(8)}, {ACKNOWLEDGED: sealed(11)}],
)
@pytest.mark.parametrize("end", [Queue, QueueReader])
def test_impossible_counts_are_refused(stock, end, changes):
    with pytest.raises(GpmError) as caught:
        end("queue", pool=stock(changes))
    assert caught.value.code == Code.DAMAGED_QUEUE


def test_an_old_message_does_not_pass_for_a_new_one_and_can_be_skipped(stock):
    reader = QueueReader("queue", pool=stock({MARK: sealed(8)}))
    assert [reader.read() for _ in HELD] == HELD
    for _ in range(2):
        with pytest.raises(GpmError, match=r"Message 7 of .* is damaged"):
            reader.read()
    reader.acknowledge(7)
    assert reader.read() is None


@pytest.mark.parametrize("last", [2**39 - 2, 2**48 - 4])
def test_numbers_go_on_to_their_end(emulated, stock, last):
    pool = stock({MARK: sealed(last + 1), ACKNOWLEDGED: sealed(last), RELEASED: sealed(last)})
    numbers = send(emulated, Queue("queue", pool=pool), "threads", [b"x"] * 4)
    expected = [number for number in range(last + 1, last + 5) if number < 2**48 - 1]
    assert sorted(filter(None, numbers)) == expected
    assert drain(QueueReader("queue", pool=pool)) == [(number, b"x") for number in expected]


def test_the_command(emulated, stock, shm, capsys, monkeypatch):
    monkeypatch.setattr("libgpm.device.own_binding", lambda: emulated.binding)

    def run(*words):
        status = main([*words, "--pool", str(shm)])
        return status, "".join(capsys.readouterr())

    with QueueReader("queue", pool=stock()):
        assert "queue: 6 appended, 3 acknowledged" in run("list")[1]
        assert "capacity: 4\nmessage_size: 21\n" in run("info", "queue")[1]
        assert run("verify", str(shm / "queue")) == (0, f"{shm}/queue: whole\n")
        assert run("delete", "queue")[0] == run("info", "queue", "--step", "1")[0] == 1
    assert run("export", "queue", "out") == (
        1,
        f"libgpm: {shm}/queue is a queue, and has no export\n",
    )
    stock({DATA: b"T"})
    status, printed = run("verify", "queue")
    assert (status, "Message 5" in printed) == (1, True)
    stock({RELEASED: b"?"})
    assert "queue: damaged" in run("list")[1]
    assert run("delete", "queue") == (0, "")
    assert list(shm.iterdir()) == []
