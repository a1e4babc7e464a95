"""Finding a run's files in a pool. Such a file is called an entry."""

import hashlib
import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from libgpm.checkpoint._directory import SUFFIX, Directory, stem_of
from libgpm.checkpoint._file import open_file
from libgpm.checkpoint._saved import UNREADABLE, File, Label, Notes, Saved
from libgpm.checkpoint._version1 import Version1File
from libgpm.device import Device
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool

Name = str | os.PathLike[str]
PoolLike = Pool | Name | None


def default_pool() -> str:
    return os.environ.get("GPM_POOL") or "/dev/shm"


def open_pool(pool: PoolLike, device: Device | None = None) -> Pool:
    if isinstance(pool, Pool):
        return pool
    return Pool(device or Device(), Path(pool or default_pool()).expanduser())


def is_path(name: Name) -> bool:
    return not isinstance(name, str) or "/" in name


def pool_and_name(name: str, pool: Path) -> tuple[Pool, str]:
    """Of a file that is given by its name in `pool`, or by its path."""
    if is_path(name):
        return open_pool(Path(name).parent), Path(name).name
    return open_pool(pool), name


def pool_beside(pool: Pool, directory: Path) -> Pool:
    return Pool(Device(pool._abi.path), directory)


class Listed(NamedTuple):
    """An entry as it was when it was looked at."""

    path: Path
    label: Label
    saves: list[Saved]
    notes: Notes
    old_layout: bytes | None
    """Its label, if it is of version 1."""

    @classmethod
    def of(cls, file: File) -> "Listed":
        layout = file.layout if isinstance(file, Version1File) else None
        return cls(file.path, file.label, file.saves(), file.notes(), layout)

    @property
    def run(self) -> tuple[str, str]:
        return self.label.run, self.label.disk

    @property
    def deletion(self) -> str:
        return f"`libgpm delete {shlex.quote(str(self.path.absolute()))}`"


def entry_name(label: Label) -> str:
    """For an entry that cannot have the checkpoint's plain name."""
    run = hashlib.sha256(os.fsencode(f"{label.run} {label.disk}")).hexdigest()[:8]
    return f"{stem_of(label.name)}@{run}" + f".rank{label.rank}of{label.world}" * (label.world > 1)


def remove_draft(pool: Pool, name: str) -> None:
    """What a writer left that was killed while it grew the entry. It may hold a whole save."""
    with suppress(OSError):
        (pool.path / f".{name}.draft").unlink()


def find_entries(
    pool: Pool, name: str, skipped: str = ""
) -> tuple[list[Listed], dict[str, GpmError]]:
    """Those of all runs with this name, and by their names the files that may be such, but cannot
    be read."""
    entries, unreadable, prefix = [], {}, stem_of(name) + "@"
    for file_name in pool.names():
        if file_name == skipped or not (file_name == name or file_name.startswith(prefix)):
            continue
        try:
            with open_file(pool, file_name) as file:
                if file.slots > 1 and (file_name == name or file.label.name == name):
                    entries.append(Listed.of(file))
        except GpmError as error:
            if error.code in UNREADABLE:
                unreadable[file_name] = error.with_traceback(None)
            elif file_name == name and error.code != Code.NOT_FOUND:
                raise
    return entries, unreadable


def only_run(entries: list[Listed], name: str) -> list[Listed]:
    """The entries that a bare name stands for."""
    used = [entry for entry in entries if entry.saves or _has_disk_copy(entry)]
    runs = {entry.run: entry for entry in used}
    if len(runs) > 1:
        lines = [
            f"  {entry.path}, with {f'the disk {disk}' if disk else 'no disk'}"
            for (_, disk), entry in runs.items()
        ]
        raise GpmError(
            Code.INVALID_ARGUMENT,
            "\n".join([f"The pool holds {len(runs)} runs called {name}:", *lines])
            + "\nChoose one by its disk directory, or by the path of its file.",
        )
    return [entry for entry in entries if entry.run in runs]


def _has_disk_copy(entry: Listed) -> bool:
    return bool(entry.label.disk) and Path(entry.label.disk, entry.label.name + SUFFIX).exists()


def directory_of(pool: Pool, label: Label) -> Directory | None:
    """An entry's disk directory, if that is still its run's."""
    with suppress(GpmError):
        if label.disk:
            directory = Directory(pool_beside(pool, Path(label.disk)), label.name)
            return directory if directory.run == label.run else None
    return None


def adoption(entry: Listed, directory: Directory) -> Notes | None:
    """The notes with which an entry that names no disk joins this one, or None if it is another
    run's."""
    if entry.label.disk:
        return None
    if directory.is_empty:
        return entry.notes._replace(synced=0, writing=0)
    if entry.old_layout is None:
        return None
    if (head := directory.head) is None:
        return None if directory.last or directory.older else Notes()
    with open_file(directory.pool, head.path.name) as copy:
        if not isinstance(copy, Version1File) or copy.layout != entry.old_layout:
            return None
    # Version 1 had no ids. A copy is this entry's if the entry holds it, or has moved past it.
    whole = [saved for saved in entry.saves if not saved.damaged]
    lags = all(head.generation < it.generation and head.step < it.step for it in whole)
    return Notes(synced=head.id) if lags or head.id in (it.id for it in whole) else Notes()
