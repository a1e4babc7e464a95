"""What the `libgpm` command does with checkpoints. Each returns the command's status."""

import json
from collections.abc import Callable
from pathlib import Path

from libgpm.checkpoint._claim import Claim
from libgpm.checkpoint._directory import SUFFIX, Directory, is_head
from libgpm.checkpoint._export import as_json
from libgpm.checkpoint._file import open_file
from libgpm.checkpoint._reading import find_run, info
from libgpm.checkpoint._runs import (
    find_entries,
    is_path,
    only_run,
    open_pool,
    pool_and_name,
    remove_draft,
)
from libgpm.checkpoint._saved import MANIFEST, Saved
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool

_NOT_CHECKPOINTS = (Code.EMPTY_FILE, Code.FOREIGN, Code.WRONG_KIND, Code.NOT_FOUND, Code.IO)
_DAMAGED = (Code.EMPTY_FILE, Code.TRUNCATED, Code.DAMAGED_HEADER)


def printable(text: object) -> str:
    return str(text) if str(text).isprintable() else ascii(str(text))


def _step_text(saved: Saved) -> str:
    return "damaged" if saved.damaged else str(saved.step) + f"({saved.tag})" * bool(saved.tag)


def list_pool(directory: Path, other: Callable[[Pool, str], str | None]) -> int:
    """BYTES is the memory or the disk space that a file really takes. `other` gives the text for
    a file of another kind, or None to leave it out."""
    pool, rows = open_pool(directory), [("NAME", "STEPS", "BYTES", "DISK")]
    for name in pool.names():
        try:
            with open_file(pool, name) as file:
                steps = ",".join(map(_step_text, file.saves())) or "-"
                rows.append((name, steps, str(file.held_bytes()), file.label.disk))
        except GpmError as error:
            is_other = error.code in _NOT_CHECKPOINTS
            if text := other(pool, name) if is_other else error.code.name.lower():
                held = str(512 * (pool.path / name).stat().st_blocks) if pool.path.is_dir() else "-"
                rows.append((name, text, held, ""))
    shown = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for name, steps, size, disk in shown:
        cells = name.ljust(widths[0]), steps.ljust(widths[1]), size.rjust(widths[2]), disk
        print("  ".join(cells if any(row[3] for row in rows[1:]) else cells[:3]).rstrip())
    return 0


def show(name: str, pool: Path, step: int | None, tag: str | None) -> int:
    found = info(name, pool=pool, step=step, tag=tag)
    arrays = found.pop("arrays")
    for key, value in found.items():
        print(f"{key}: {json.dumps(as_json(value))}")
    for key, array in arrays.items():
        print(f"{printable(key)}  {printable(array['dtype'])}  {list(array['shape'])}")
    return 0


def _locate(name: str, pool: Path) -> tuple[Pool, list[str]]:
    """The files that a name or a path stands for. A bare name stands for none on a disk."""
    is_bare = not is_path(name)
    opened, name = pool_and_name(name, pool)
    if is_bare and (entries := find_entries(opened, name)[0]):
        return opened, [entry.path.name for entry in only_run(entries, name) or entries]
    if name not in opened and name + SUFFIX in opened:
        name += SUFFIX
    names = [name]
    if is_head(name):
        names += [kept for kept, _ in Directory(opened, name.removesuffix(SUFFIX)).kept_files()]
    return opened, names


def verify(name: str, pool: Path) -> int:
    opened, names = _locate(name, pool)
    verdicts = []
    for file_name in names:
        with open_file(opened, file_name) as file:
            for saved in file.saves():
                try:
                    if saved.damaged:
                        raise GpmError(Code.DAMAGED_CHECKPOINT, "")
                    file.read(saved)
                    file.describe(saved)
                    if saved.label.rank == MANIFEST:
                        next(find_run(file.path, opened).steps[0].copies(0, 1))
                    verdicts.append("whole")
                except GpmError as error:
                    busy = error.code == Code.BUSY
                    verdicts.append("replaced by its writer meanwhile" if busy else "DAMAGED")
                step = "unknown" if saved.damaged else saved.step
                print(f"{printable(file.path)}: step {step}: {verdicts[-1]}")
    if not verdicts:
        raise GpmError(Code.NOTHING_SAVED, f"{opened.path / names[0]} holds no checkpoint yet")
    return int("DAMAGED" in verdicts)


def delete(name: str, pool: Path) -> int:
    """A damaged checkpoint can be deleted, and no other kind of file. With a disk's head go the
    older steps that it keeps."""
    opened, names = _locate(name, pool)
    for file_name in names:
        try:
            open_file(opened, file_name).close()
        except GpmError as error:
            if error.code not in _DAMAGED:
                raise
    directory = Directory(opened, names[0].removesuffix(SUFFIX)) if is_head(names[0]) else None
    if not (directory and directory.run):
        for file_name in names:
            opened.remove(file_name)
            remove_draft(opened, file_name)
        return 0
    claim = Claim(directory)
    try:
        claim.check()
        for file_name in reversed(names):
            (opened.path / file_name).unlink()
        claim.note_head(None)
    except OSError as error:
        raise GpmError(Code.IO, f"Cannot remove {error.filename}: {error.strerror}") from error
    finally:
        claim.close()
    return 0
