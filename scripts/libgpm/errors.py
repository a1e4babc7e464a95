"""The library's one exception."""

from enum import IntEnum

USE_EMULATOR = "backend=emulated (in Python: Device.emulator())"


class Code(IntEnum):
    """`gpm::Errc`, and the causes that only Python meets."""

    INVALID_ARGUMENT = 1
    NOT_FOUND = 2
    EXISTS = 3
    BUSY = 4
    NO_SPACE = 5
    IO = 6
    DURABILITY = 7
    CANNOT_PIN = 8
    OUT_OF_DEVICE_MEMORY = 9
    DEVICE = 10
    EMPTY_FILE = 11
    TRUNCATED = 12
    FOREIGN = 13
    NEWER_VERSION = 14
    WRONG_KIND = 15
    DAMAGED_HEADER = 16
    DAMAGED_LOG = 17
    DAMAGED_CHECKPOINT = 18
    MISMATCH = 19
    NOTHING_SAVED = 20
    LOG_FULL = 21
    ABORTED = 22
    DAMAGED_TABLE = 23
    DDIO = 24
    DAMAGED_HEAP = 25
    TABLE_FULL = 26
    QUEUE_FULL = 27
    DAMAGED_QUEUE = 28
    TOOLCHAIN = 100


class GpmError(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])
