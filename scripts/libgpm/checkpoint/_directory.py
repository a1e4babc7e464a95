"""A run's files in its disk directory, as a reader finds them.

NAME.run                      the run's id, its writer, and the last save that was written
NAME.gpm                      the newest save, called the head
NAME@STEP.ID.gpm              an older one that is kept
NAME@STEP.ID.rankR.gpm        with several ranks, one's part; the two above are then manifests
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from libgpm.checkpoint._description import MALFORMED
from libgpm.checkpoint._file import open_file
from libgpm.checkpoint._saved import MANIFEST, UNREADABLE, Label, Notes, Saved, newest_first
from libgpm.errors import Code, GpmError
from libgpm.pool import Pool

SUFFIX = ".gpm"
_KEPT = r"@(?P<step>\d+)\.(?P<id>[0-9a-f]{12})(?P<part>\.rank\d+)?\.gpm"
RUN_FILE_BYTES = 512


def stem_of(name: str) -> str:
    """The name, or a shorter one that leaves room for what is added to it."""
    if len(encoded := os.fsencode(name)) <= 180:
        return name
    return encoded[:160].decode(errors="ignore") + hashlib.sha256(encoded).hexdigest()[:16]


def is_head(file_name: str) -> bool:
    return file_name.endswith(SUFFIX) and not re.search(_KEPT + "$", file_name)


def read_run_file(text: bytes) -> dict[str, Any]:
    """Empty if it is damaged."""
    try:
        found = json.loads(text)
        numbers = found["last"].values() if found["last"] else ()
        if re.fullmatch("[0-9a-f]{32}", found["run"]) and isinstance(found["writer"], str):
            keys_fit = not found["last"] or found["last"].keys() == {"generation", "id", "step"}
            if keys_fit and all(type(n) is int and 0 <= n < 1 << 64 for n in numbers):
                return dict(found)
    except MALFORMED:
        pass
    return {}


class Directory:
    """What it says holds as of the last `scan`."""

    def __init__(self, pool: Pool, name: str) -> None:
        self.pool, self.name = pool, name
        self.head_path, self.run_path = pool.path / (name + SUFFIX), pool.path / f"{name}.run"
        self.scan()

    def kept_path(self, saved: Saved, rank: int | None = None) -> Path:
        part = "" if rank is None else f".rank{rank}"
        return self.pool.path / f"{stem_of(self.name)}@{saved.step}.{saved.id:012x}{part}{SUFFIX}"

    def kept_files(self) -> Iterator[tuple[str, re.Match[str]]]:
        pattern = re.compile(re.escape(stem_of(self.name)) + _KEPT)
        return ((name, found) for name in self.pool.names() if (found := pattern.fullmatch(name)))

    def drafts_of_parts(self) -> list[Path]:
        """What killed ranks have left unfinished."""
        pattern = re.compile(rf"\.{re.escape(stem_of(self.name))}{_KEPT}\.draft")
        return [path for path in self.pool.path.iterdir() if pattern.fullmatch(path.name)]

    def scan(self) -> None:
        run: dict[str, Any] = {}
        with suppress(OSError), self.run_path.open("rb") as file:
            run = read_run_file(file.read(RUN_FILE_BYTES))
        self.run: str = run.get("run", "")
        last = None
        if run.get("last"):
            last = Saved(self.pool, self.head_path, Label(self.name), 0, **run["last"])
        head, trouble = None, None
        try:
            head = self._save_in(self.head_path.name)
        except GpmError as error:
            if error.code not in (*UNREADABLE, Code.NOT_FOUND, Code.DAMAGED_CHECKPOINT):
                raise
            if error.code != Code.NOT_FOUND:
                trouble = error.with_traceback(None)
        older = []
        for name, match in self.kept_files():
            if not match["part"] and int(match["id"], 16) != (head and head.id):
                with suppress(GpmError):
                    older.append(self._save_in(name))
        self.head: Saved | None = head
        self.trouble: GpmError | None = trouble
        """Why the head, which is there, cannot be read."""
        self.last: Saved | None = head or last
        """The head, or else what it was."""
        self.older = newest_first(older)

    def _save_in(self, name: str) -> Saved:
        with open_file(self.pool, name) as file:
            saves = file.saves()
        if not saves or saves[0].damaged:
            raise GpmError(Code.DAMAGED_CHECKPOINT, f"{self.pool.path / name} is damaged")
        return saves[0]

    @property
    def saves(self) -> list[Saved]:
        return [self.head, *self.older] if self.head else self.older

    @property
    def is_empty(self) -> bool:
        return not (self.last or self.trouble or self.older)

    def follows_from(self, notes: Notes) -> bool:
        """Whether the pool's file with these notes continues what is here. If it does not, another
        pool has written the disk since, or the user has put a copy there."""
        return self.last is None or self.last.id in (notes.synced, notes.writing)

    def parts_of(self, saved: Saved) -> list[Saved]:
        """One for each rank, in order. Raises unless all are there."""
        if saved.label.rank != MANIFEST:
            return [saved]
        parts = []
        for rank in range(saved.label.world):
            path = self.kept_path(saved, rank)
            try:
                parts.append(part := self._save_in(path.name))
                if (part.id, part.label.rank) != (saved.id, rank):
                    raise GpmError(Code.MISMATCH, f"{path} is of another save")
            except GpmError as error:
                message = f"Step {saved.step} in {saved.path} is damaged: {error}"
                raise GpmError(Code.DAMAGED_CHECKPOINT, message) from error
        return parts
