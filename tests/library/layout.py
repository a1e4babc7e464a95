"""The file formats, written again from docs/libgpm/formats.md, to find bytes and to damage them."""

import struct

import numpy as np

VERSION, MARK, SHAPE, PAYLOAD = 8, 128, 256, 4096
TAILS = PAYLOAD + 256


def checksum(data, first=0):
    data = bytes(data)
    words = np.frombuffer(data + bytes(-len(data) % 8), np.uint64)
    positions = np.arange(first + 1, first + 1 + len(words), dtype=np.uint64)
    x = words + positions * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> 27) * np.uint64(0x94D049BB133111EB)
    return int((x ^ x >> 31).sum())


def sealed(value):
    return struct.pack("<Q", value | value % 65521 << 48)


def described_size(file):
    shape_count, label_size = struct.unpack_from("<2Q", file, 24)
    return 8 * shape_count + label_size


def rewritten(file, offset, form, value):
    """The file with another value in its header or shape, and checksums that agree."""
    file = bytearray(file)
    described = described_size(file)
    struct.pack_into(form, file, offset, value)
    struct.pack_into("<Q", file, 40, checksum(file[SHAPE : SHAPE + described]))
    struct.pack_into("<Q", file, 56, checksum(file[8:56]))
    return bytes(file)


def log_records(partitions, tail_size):
    return TAILS + -(-partitions * tail_size // 256) * 256


def slot_head(slot):
    """Its first word is the published generation, and the next five are the record."""
    return PAYLOAD + 64 * slot


def slot_data(slot, capacity):
    return PAYLOAD + 4096 + slot * -(-capacity // 4096) * 4096


def bits(offset, size):
    return range(8 * offset, 8 * (offset + size))


def flip(path, bit):
    with path.open("r+b") as file:
        file.seek(bit // 8)
        (byte,) = file.read(1)
        file.seek(bit // 8)
        file.write(bytes([byte ^ 1 << bit % 8]))
