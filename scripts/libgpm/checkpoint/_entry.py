"""One rank's file in the pool, as its writer holds it: making it, and growing it."""

from collections.abc import Collection

from libgpm.checkpoint._file import SaveFile, open_file, record_of
from libgpm.checkpoint._mover import Link, Mover
from libgpm.checkpoint._process import warn
from libgpm.checkpoint._runs import Listed, entry_name, remove_draft
from libgpm.checkpoint._saved import File, Label, Notes, Saved
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool

_HEADS = 4 << 20
"""More than a large file's header and rounding take."""


def _amount(size: int) -> str:
    return f"{size / (1 << 30):.1f} GiB" if size >> 30 else f"{size / (1 << 20):.1f} MiB"


class Entry:
    """`file` is None while the pool has no room for one."""

    def __init__(self, pool: Pool, link: Link, label: Label, name: str | None) -> None:
        """`name` is that of the file that it has already."""
        self.pool, self.label, self._link = pool, label, link
        self.file: File | None = open_file(pool, name, to_write=True) if name else None
        if name:
            remove_draft(pool, name)
        self.notes = self.file.notes() if self.file else Notes()
        self._mover: Mover | None = None
        self.wanted_slots = 3 if label.disk else 2  # the third is the one that the disk is reading

    @property
    def mover(self) -> Mover:
        if self._mover is None:
            assert isinstance(self.file, SaveFile)
            self._mover = Mover(self._link, self.file)
        return self._mover

    @property
    def is_current(self) -> bool:
        """Whether its file is of today's version, and has its label."""
        return isinstance(self.file, SaveFile) and self.file.label == self.label

    def saves(self) -> list[Saved]:
        return self.file.saves() if self.file else []

    def listed(self) -> list[Listed]:
        return [Listed.of(self.file)._replace(notes=self.notes)] if self.file else []

    def note(self, **values: int) -> None:
        for name, value in values.items():
            if getattr(self.notes, name) != value and isinstance(self.file, SaveFile):
                self.file.set_note(name, value)
            self.notes = self.notes._replace(**{name: value})

    def withdraw(self, saved: Saved) -> None:
        assert isinstance(self.file, SaveFile)
        self.file.withdraw(saved.slot)

    def is_deleted(self) -> bool:
        return isinstance(self.file, SaveFile) and self.file.is_deleted()

    def holds(self, size: int) -> bool:
        return isinstance(self.file, SaveFile) and self.is_current and size <= self.file.capacity

    def _room(self) -> int:
        return self.pool.free_bytes + (self.file.held_bytes() if self.file else 0)

    def check_room(self, size: int) -> None:
        """For two saves of `size` bytes."""
        if 2 * size > self._room():
            raise GpmError(
                Code.NO_SPACE,
                f"The pool {self.pool.path} has {_amount(self._room())} for {self.label.name}, "
                f"which needs {_amount(self.wanted_slots * size)}: {self.wanted_slots} saves of "
                f"{_amount(size)}.\nPoint pool= at a larger tmpfs (Docker: --shm-size), or see "
                "what else is there with `libgpm list`.",
            )

    def _shape_for(self, size: int) -> tuple[int, int]:
        """The count of slots and their capacity, with room to grow if the pool has that."""
        self.check_room(size)
        room = self._room() if self.pool.path.is_dir() else self.pool.free_bytes
        room -= min(_HEADS, size // 2) + (32 << 10)
        if self.wanted_slots * size > room and self.wanted_slots > 2:
            warn(
                f"The pool {self.pool.path} has room for only two saves of {self.label.name}, "
                "so a save may wait for the disk."
            )
        slots = self.wanted_slots if self.wanted_slots * size <= room else 2
        return slots, max(size, min(size + size // 4 + (64 << 10), room // slots))

    def rehouse(self, size: int, needed: Collection[Saved], wanted: Collection[Saved] = ()) -> None:
        """Replaces the file, atomically, by a new one whose slots hold `size` bytes.

        It takes along the `needed` saves, and as many of the `wanted` ones as it has room for. A
        damaged one is left behind.
        """
        old = self.file
        size = max([size, *(saved.size for saved in needed)])
        slots, capacity = self._shape_for(size)
        saves = [*needed, *(it for it in wanted if it not in needed and it.size <= capacity)][
            :slots
        ]
        if old and sum(saved.size for saved in saves) + _HEADS > self.pool.free_bytes:
            self._mover = None  # pinned pages cannot be given back
            saves = list(needed)
            for slot in set(range(old.slots)) - {saved.slot for saved in saves}:
                old.release(slot)
        new = self._draft(slots, capacity)
        try:
            self._copy(saves, new)
            for name, value in self.notes._asdict().items():
                new.set_note(name, value)
            new.publish()
        except BaseException:
            new.close()
            raise
        self.close()
        self.file = new

    def _draft(self, slots: int, capacity: int) -> SaveFile:
        if self.file and not self.is_deleted():
            return SaveFile.draft(self.pool, self.file.path.name, self.label, slots, capacity, True)
        names = [self.label.name] if self.label.world == 1 else []
        for name in (*names, entry_name(self.label)):
            try:
                return SaveFile.draft(self.pool, name, self.label, slots, capacity, False)
            except GpmError as error:
                if error.code not in (Code.EXISTS, Code.BUSY):
                    raise
            if not self._is_another_run_s(name):
                break
        message = f"{self.pool.path / name} is open in another writer; close that one first"
        raise GpmError(Code.BUSY, message)

    def _is_another_run_s(self, name: str) -> bool:
        """A run with a disk has one writer already, by its lock there. One with none may have been
        opened by two at once."""
        try:
            with open_file(self.pool, name) as file:
                return bool(self.label.run) or file.label[1:] != self.label[1:]
        except GpmError as error:
            return bool(self.label.run) or error.code != Code.NOT_FOUND

    def _copy(self, saves: list[Saved], new: SaveFile) -> None:
        mover = Mover(self._link, new)
        try:
            for slot, saved in enumerate(saves):
                assert self.file
                try:
                    contents = self.file.contents(saved)
                except GpmError as error:
                    if error.code != Code.DAMAGED_CHECKPOINT:
                        raise
                    continue
                record = record_of(saved.generation, saved.id, saved.step, saved.tag)
                mover.put(slot, contents, record)
                if record["image_sum"] != contents.image_sum:
                    new.withdraw(slot)
        finally:
            mover.close()

    def close(self) -> None:
        if self._mover:
            self._mover.close()
        self._mover = None
        if self.file:
            self.file.close()
