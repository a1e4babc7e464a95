"""`gpm::detail::SaveFile`: a checkpoint's file in a pool, or its copy on a disk."""

import ctypes
import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from libgpm.checkpoint._description import Description
from libgpm.checkpoint._layout import Rows
from libgpm.checkpoint._process import close_in_children, own
from libgpm.checkpoint._saved import (
    NO_ROWS,
    Contents,
    File,
    Label,
    Notes,
    Saved,
    newest_first,
    replaced,
)
from libgpm.checkpoint._version1 import Version1File
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool

MAX_TAG = 128
_NUMBERS = ("generation", "id", "step", "image_size", "image_sum", "text_size", "text_sum")
RECORD = np.dtype([*((name, "u8") for name in _NUMBERS), ("tag", f"S{MAX_TAG}"), ("sum", "u8")])
_INFO = np.dtype([("slot", "u8"), ("damaged", "u8"), ("record", RECORD)])


def record_of(generation: int, identity: int, step: int, tag: str) -> NDArray[Any]:
    return np.array([(generation, identity, step, 0, 0, 0, 0, tag.encode(), 0)], RECORD)


def host_rows(address: int, size: int) -> Rows:
    return np.array([[address, 0, size, 1]], np.uint64)


class SaveFile(File):
    def __init__(self, pool: Pool, name: str, handle: int) -> None:
        abi = pool._abi
        super().__init__(own(abi, handle, "saves_close"))
        self.pool, self.path = pool, pool.path / name
        facts = abi.query("saves_facts", handle, results=6)
        label, label_size, self.slots, self.capacity, self._data, self._descriptor = facts
        close_in_children(self._owner, self._descriptor)
        try:
            self.label = Label.read(ctypes.string_at(label, label_size), self.path)
        except GpmError:
            self.close()
            raise

    @classmethod
    def draft(
        cls, pool: Pool, name: str, label: Label, slots: int, capacity: int, replaces: bool
    ) -> Self:
        """It has no name in the pool until it is published."""
        subject = (pool._handle, name, label.text(), slots, capacity, replaces)
        return cls(pool, name, pool._abi.get("saves_draft", *subject))

    def publish(self) -> None:
        self._abi.call("saves_publish_file", self._handle)

    def _infos(self) -> NDArray[Any]:
        infos = np.zeros(self.slots, _INFO)
        return infos[: self._abi.get("saves_list", self._handle, infos.ctypes.data)]

    def saves(self) -> list[Saved]:
        found = []
        for slot, _, record in self._infos().tolist():
            generation, identity, step, image_size, _, text_size, _, tag, _ = record
            facts = generation, identity, step, tag.decode(errors="replace"), image_size + text_size
            found.append(Saved(self.pool, self.path, self.label, slot, *facts))
        return newest_first(found)

    def info(self, saved: Saved) -> NDArray[Any]:
        """A `SaveInfo`, as an array of one."""
        infos = self._infos()
        for index, (slot, _, (_, identity, *_)) in enumerate(infos.tolist()):
            if (slot, identity) == (saved.slot, saved.id):
                return infos[index : index + 1]
        raise replaced(saved)

    def image_address(self, saved: Saved) -> int:
        return self._data + saved.slot * self.capacity

    def image(self, saved: Saved) -> NDArray[np.uint8]:
        """The mapping itself, unverified."""
        size = int(self.info(saved)["record"]["image_size"][0])
        return self._owner.host_bytes(self.image_address(saved), size)

    def text(self, saved: Saved) -> bytes:
        info = self.info(saved)
        text = np.empty(info["record"]["text_size"][0], np.uint8)
        if not self._abi.get("saves_read_text", self._handle, info.ctypes.data, text.ctypes.data):
            raise self.failure(saved)
        return text.tobytes()

    def describe(self, saved: Saved) -> Description:
        return Description.read(self.text(saved), len(self.image(saved)), self.path)

    def read(self, saved: Saved, rows: Rows = NO_ROWS) -> None:
        info, rows = self.info(saved), rows[np.argsort(rows[:, 1], kind="stable")]
        subject = (self._handle, info.ctypes.data, rows.ctypes.data, len(rows))
        if not self._abi.get("saves_read_image", *subject):
            raise self.failure(saved)

    def contents(self, saved: Saved) -> Contents:
        image, image_sum = self.image(saved), int(self.info(saved)["record"]["image_sum"][0])
        rows = host_rows(image.ctypes.data, len(image))
        return Contents(rows, len(image), image_sum, self.text(saved))

    def withdraw(self, slot: int) -> None:
        self._abi.call("saves_withdraw", self._handle, slot)

    def release(self, slot: int) -> None:
        self._abi.call("saves_release", self._handle, slot)

    def notes(self) -> Notes:
        indexes = range(len(Notes._fields))
        return Notes(*(self._abi.get("saves_note", self._handle, index) for index in indexes))

    def set_note(self, name: str, value: int) -> None:
        self._abi.call("saves_set_note", self._handle, Notes._fields.index(name), value)

    def held_bytes(self) -> int:
        if self.pool.kind in ("devdax", "image"):
            return self.slots * self.capacity
        return 512 * os.fstat(self._descriptor).st_blocks

    def close(self) -> None:
        """A view of the mapping, as in a traceback, must not keep the lock."""
        if self._open and self._open.is_alive:
            with suppress(OSError):
                fcntl.flock(self._descriptor, fcntl.LOCK_UN)
        super().close()

    def is_deleted(self) -> bool:
        """As when the end of a login session empties /dev/shm."""
        return os.fstat(self._descriptor).st_nlink == 0


def open_file(pool: Pool, name: str, to_write: bool = False) -> File:
    try:
        return SaveFile(pool, name, pool._abi.get("saves_open", pool._handle, name, to_write))
    except GpmError as error:
        if error.code != Code.WRONG_KIND:
            raise
    return Version1File(pool, name, to_write)


def reopen(saved: Saved) -> File:
    """The file that still holds it."""
    try:
        file = open_file(saved.pool, saved.path.name)
    except GpmError as error:
        if error.code == Code.NOT_FOUND:
            raise replaced(saved) from error
        raise
    if saved not in file.saves():
        file.close()
        raise replaced(saved)
    return file


class DiskNames(NamedTuple):
    path: Path
    parked: Path | None = None
    """The copy's name until it takes `path`."""
    keep_as: Path | None = None
    """The new name of what is now at `path`."""


def write_copy(names: DiskNames, label: Label, saved: Saved, contents: Contents) -> None:
    """Durable on return. Contents that fail their checksum replace nothing."""
    record = record_of(saved.generation, saved.id, saved.step, saved.tag)
    record["image_size"], record["image_sum"] = contents.image_size, contents.image_sum
    record["text_size"], rows = len(contents.text), contents.rows
    saved.pool._abi.call(
        "saves_write_copy",
        *(name or "" for name in names),
        *(label.text(), record.ctypes.data, rows.ctypes.data, len(rows), contents.text),
    )
