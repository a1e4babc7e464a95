"""A table's file: as docs/libgpm/formats.md has it, damaged, and under the `libgpm` command."""

import numpy as np
import pytest
from safetensors import safe_open

from libgpm import Code, GpmError, Pool, Table
from libgpm.__main__ import main
from libgpm.table._file import TableFile
from library import specimens
from library.layout import MARK, PAYLOAD, checksum, sealed

RECORDS = (1982, 2040, 2099, 2157, 2216)
"""The positions of the stored file's needed records, and of the end of the last."""


@pytest.fixture
def stored(emulated, shm, monkeypatch):
    monkeypatch.setattr("libgpm.device.own_binding", lambda: emulated.binding)
    monkeypatch.setenv("GPM_POOL", str(shm))
    (shm / "t").write_bytes(specimens.stored(specimens.TABLE, version=2))
    return shm / "t"


def pairs(keys, values):
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def read_by_the_manual(file):
    """The pairs, the sequence, and the places in the ring of the words that were needed."""
    ring, width, rows = np.frombuffer(file[PAYLOAD:], "u8"), 3, np.zeros((64, 3), "u8")

    def words(position, count):
        return ring[(position + np.arange(count)) % len(ring)]

    last = words(int.from_bytes(file[MARK : MARK + 6], "little") - 1, 8).tolist()
    position = last[1]
    while position <= last[0]:
        head = words(position, 8)
        first, sliced, changes, keyed = head[4:6].view("u4").tolist()
        sizes = [sliced * width, -(-changes // 2), keyed, changes * (width - 1)]
        body = words(position + 8, sum(sizes))
        assert head[[0, 6, 7]].tolist() == [
            position,
            checksum(body, position + 8),
            checksum(head[:7], 0),
        ]
        part, numbers, keys, values = np.split(body, np.cumsum(sizes)[:3])
        rows[first : first + sliced] = part.reshape(-1, width)
        rows[numbers.view("u4")[:keyed], 0] = keys
        rows[numbers.view("u4")[:changes], 1:] = values.reshape(-1, width - 1)
        position += 8 + len(body)
    rows = rows[: last[3]]
    held = pairs(rows[:, 0].view("i8"), rows[:, 1:].copy().view("f4")[:, :3])
    return held, last[2], np.arange(last[1], position) % len(ring)


def test_the_stored_file_and_a_new_one_read_as_documented(pool, stored):
    expected = specimens.write_table(pool, "new")
    for name in ("t", "new"):
        held, sequence, places = read_by_the_manual((pool.path / name).read_bytes())
        assert (held, sequence) == (expected, 44)
        assert places[0] > places[-1], "its records do not wrap round the ring"
        with Table(name, pool=pool) as table:
            assert (pairs(*table.items()), table.sequence) == (expected, 44)


def test_a_flipped_bit_is_refused_or_is_in_no_record(pool, stored):
    whole = stored.read_bytes()
    expected, _, places = read_by_the_manual(whole)
    needed = {*range(8), MARK // 8, *range(32, 35), *(PAYLOAD // 8 + places).tolist()}
    for word in [*needed, *range(PAYLOAD // 8, len(whole) // 8, 7)]:
        damaged = bytearray(whole)
        damaged[8 * word + word % 7] ^= 1 << word % 8
        stored.write_bytes(damaged)
        if word not in needed:
            assert pairs(*Table("t", pool=pool).items()) == expected
            continue
        for read in (
            lambda: Table("t", capacity=99, pool=pool),
            lambda: TableFile(pool, "t").verify(),
        ):
            with pytest.raises(GpmError, match="damaged"):
                read()
        assert stored.read_bytes() == damaged


def forged(file, record, word, value):
    """The file with one word of a record replaced, under good checksums. Both count from 0."""
    ring = np.frombuffer(file[PAYLOAD:], "u8").copy()
    position, end = RECORDS[record : record + 2]
    places = np.arange(position, end) % len(ring)
    ring[places[word]] = value
    ring[places[6]] = checksum(ring[places[8:]], position + 8)
    ring[places[7]] = checksum(ring[places[:7]], 0)
    return file[:PAYLOAD] + ring.tobytes()


@pytest.mark.parametrize(
    ("record", "word", "value"),
    [
        pytest.param(1, 41, 22 | 22 << 32, id="a row twice in one word"),
        pytest.param(2, 38, 40, id="a row twice, once without a key"),
        pytest.param(3, 43, 28, id="a row twice in the last record"),
        pytest.param(3, 43, 40, id="a row outside the table"),
        pytest.param(3, 1, RECORDS[1], id="no record has the first rows"),
        pytest.param(3, 1, RECORDS[3], id="the last record alone"),
        pytest.param(3, 3, 46, id="no record has the last row"),
    ],
)
def test_records_that_describe_no_table_are_refused(pool, stored, record, word, value):
    whole = stored.read_bytes()
    assert forged(whole, record, 0, RECORDS[record]) == whole
    stored.write_bytes(wrong := forged(whole, record, word, value))
    for read in (lambda: Table("t", capacity=99, pool=pool), lambda: TableFile(pool, "t").verify()):
        with pytest.raises(GpmError, match="damaged record"):
            read()
    assert stored.read_bytes() == wrong


def test_a_row_that_is_changed_twice_is_found_among_millions(emulated, stored):
    """The check then has several threads and ranges of rows. Two records may change one row."""
    count, changes = 2**21 + 2**19, 2**20
    pool = Pool(emulated.device, stored.parent)
    Table("large", capacity=count, dtype="int64", pool=pool).close()
    rows = np.random.default_rng(1).permutation(count)[:changes].astype("u4")

    def verify(*changed):
        words = np.zeros(0, "u8")
        records = [(count, 0, np.arange(2 * count, dtype="u8"))]
        records += [(0, changes, np.append(r.view("u8"), r.astype("u8"))) for r in changed]
        for sequence, (sliced, changing, body) in enumerate(records):
            at = len(words)
            head = [at, 0, sequence, count, sliced << 32, changing, checksum(body, at + 8)]
            head.append(checksum(np.array(head, "u8"), 0))
            words = np.concatenate([words, np.array(head, "u8"), body])
        with (pool.path / "large").open("r+b") as file:
            file.seek(MARK)
            file.write(sealed(at + 1))
            file.seek(PAYLOAD)
            file.write(words)
        with TableFile(pool, "large") as file:
            file.verify()

    verify(rows, rows)
    twice = np.append(rows[:-1], rows[:-1].max())
    for changed in ((twice, rows), (rows, twice)):
        with pytest.raises(GpmError, match="damaged record"):
            verify(*changed)


def test_a_zeroed_mark_is_not_an_empty_table(pool, stored):
    whole = stored.read_bytes()
    stored.write_bytes(whole[:MARK] + bytes(8) + whole[MARK + 8 :])
    with pytest.raises(GpmError, match="damaged"):
        Table("t", pool=pool)


def test_a_reader_that_a_writer_overtakes_does_not_report_damage(emulated, stored):
    pool = Pool(emulated.device, stored.parent)
    with Table("t", pool=pool) as table, TableFile(pool, "t") as file:
        for _ in range(9):
            table.add(*table.items())
        with pytest.raises(GpmError) as caught:
            file.verify()
    assert caught.value.code == Code.BUSY


def test_the_command_lists_verifies_exports_and_deletes(stored, tmp_path, capsys):
    expected, _, places = read_by_the_manual(whole := stored.read_bytes())
    output = tmp_path / "t.safetensors"
    for words in (["list"], ["verify", "t"], ["info", stored], ["export", "t", output]):
        assert main(list(map(str, words))) == 0
    printed = capsys.readouterr().out
    for part in (f"table: {len(expected)} keys after 44 batches", "batch 44: whole", "shape: [3]"):
        assert part in printed
    with safe_open(output, "numpy") as file:
        assert pairs(file.get_tensor("keys"), file.get_tensor("values")) == expected
        assert file.metadata()["sequence"] == "44"
    assert main(["export", "t", str(stored)]) == main(["info", "t", "--step", "1"]) == 1

    output.unlink()
    at = PAYLOAD + 8 * places[-1]
    stored.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert main(["verify", "t"]) == main(["export", "t", str(output)]) == 1
    assert "DAMAGED" in capsys.readouterr().out
    assert not output.exists()
    assert main(["delete", "t"]) == 0
    assert not stored.exists()
